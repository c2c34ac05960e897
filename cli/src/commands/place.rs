//! `hlojit place`

use crate::args::NamedDevices;
use crate::console;
use crate::error::Error;
use crate::source::Source;
use hlojit::{Options, Placement, Transfer};
use std::io::{self, Write};
use std::path::Path;

/// A longer name does not widen the column for all the others.
const MAX_WIDTH: usize = 40;

pub fn place(path: &Path, devices: &NamedDevices) -> Result<(), Error> {
    let source = Source::read(path)?;
    let placement = source.explain(source.parse()?.place(&Options::new().devices(devices.set())))?;
    console::print(|out| write_tables(out, &placement))
}

fn write_tables(out: &mut dyn Write, placement: &Placement) -> io::Result<()> {
    let width = placement.instructions().map(|(name, _)| name.len()).max().unwrap_or(0).min(MAX_WIDTH);
    placement.instructions().try_for_each(|(name, device)| writeln!(out, "{name:width$}  {device}"))?;
    writeln!(out)?;
    for Transfer { instruction, from, to, bytes, .. } in placement.transfers() {
        writeln!(out, "send {instruction}: {bytes} bytes, {from} -> {to}")?;
    }
    let total: u128 = placement.transfers().map(|transfer| transfer.bytes as u128).sum();
    writeln!(out, "{total} bytes cross between devices")
}
