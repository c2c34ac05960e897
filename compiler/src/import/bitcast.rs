//! `bitcast`, the one instruction to which layouts matter: it reads the same memory under another shape.

use super::{Imported, Importer, Tree};
use hlojit_ir::{ArrayShape, Diagnostic, Dims, Instruction};

/// The axes from the slowest varying to the fastest.
fn memory_order(shape: &ArrayShape) -> Dims {
    match &shape.layout {
        Some(layout) => layout.minor_to_major.iter().rev().copied().collect(),
        None => (0..shape.rank()).collect(),
    }
}

fn sizes_in_memory(shape: &ArrayShape) -> Dims {
    memory_order(shape).iter().map(|&axis| shape.dims[axis]).collect()
}

/// The tiles of a layout as written, after the first bracket: `8,128)(2,1)`.
fn tiles(shape: &ArrayShape) -> Option<&str> {
    let (_, rest) = shape.layout.as_ref()?.details.as_ref()?.split_once("T(")?;
    rest.split(char::is_alphabetic).next()
}

/// Whether tiling, which moves and pads the fastest axes, puts each element in the same place in both arrays.
fn tiles_agree(from: &ArrayShape, to: &ArrayShape) -> bool {
    let (Some(tile), Some(other)) = (tiles(from), tiles(to)) else { return tiles(from) == tiles(to) };
    let sizes: Vec<_> = tile.split(')').next().unwrap_or(tile).split(',').map(str::trim).collect();
    let tiled_sizes =
        |shape| Dims::from_iter(sizes_in_memory(shape).into_iter().rev().chain(std::iter::repeat(1)).take(sizes.len()));
    let (old, new) = (tiled_sizes(from), tiled_sizes(to));
    // The slowest tiled axis may join those before it, if it holds whole tiles.
    let holds_whole_tiles = |dims: &Dims| sizes[0].parse().is_ok_and(|size| dims[dims.len() - 1].is_multiple_of(size));
    let joins = old[..old.len() - 1] == new[..new.len() - 1] && holds_whole_tiles(&old) && holds_whole_tiles(&new);
    tile == other && from.element.bits() == to.element.bits() && (old == new || joins)
}

impl Importer<'_> {
    pub(super) fn bitcast(&mut self, instruction: &Instruction, operand: &Tree) -> Imported<Tree> {
        let source = &self.computation()[instruction.operands[0]];
        let [from, to] = [source, instruction].map(|instruction| instruction.shape.leaves()[0]);
        if to.element_count() > 1 && !tiles_agree(from, to) {
            let message =
                format!("`{}` reads `{}` under other tiles, which is not supported", instruction.name, source.name);
            return Err(Diagnostic::unsupported(instruction.position, message));
        }
        let memory = operand.map(&mut |part| self.builder.transpose(part, &memory_order(from)));
        let sizes = sizes_in_memory(to);
        let memory = match from.element == to.element {
            true => memory.map(&mut |part| self.builder.reshape(part, &sizes)),
            false => self.reinterpreted(&memory, &ArrayShape::new(to.element, &sizes)),
        };
        let mut places = Dims::from_elem(0, to.rank());
        for (place, axis) in memory_order(to).into_iter().enumerate() {
            places[axis] = place;
        }
        Ok(memory.map(&mut |part| self.builder.transpose(part, &places)))
    }
}
