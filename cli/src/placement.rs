//! A placement as two tables.

use hlojit::{Placement, Transfer};
use std::io::{self, Write};

/// A longer name does not widen the column for all the others.
const MAX_WIDTH: usize = 40;

pub fn write_tables(out: &mut dyn Write, placement: &Placement) -> io::Result<()> {
    let width = placement.instructions().map(|(name, _)| name.len()).max().unwrap_or(0).min(MAX_WIDTH);
    placement.instructions().try_for_each(|(name, device)| writeln!(out, "{name:width$}  {device}"))?;
    writeln!(out)?;
    for Transfer { instruction, from, to, bytes, .. } in placement.transfers() {
        writeln!(out, "send {instruction}: {bytes} bytes, {from} -> {to}")?;
    }
    let total: u128 = placement.transfers().map(|transfer| transfer.bytes as u128).sum();
    writeln!(out, "{total} bytes cross between devices")
}
