//! Stores, with as many cells in each as lie side by side.

use super::load::load_bytes;
use super::{FLAGS, pieces, vector_of};
use crate::codegen::emitter::{Emitter, Register, Width};
use crate::codegen::vector::{reinterpret, shuffle};
use crate::loops::{Address, Cell, Type, Value};
use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::{self, InstBuilder, types};

/// What one store writes.
enum Write {
    Scalar(Register),
    /// That many bytes from the start of a vector.
    Packed(Register, usize),
}

impl Emitter<'_> {
    pub fn store(&mut self, cell: Cell, addresses: &[Address], lanes: &[Value]) {
        self.require(lanes);
        // All lanes are read before any is written, since a kernel may overwrite its input.
        let writes =
            self.copied(cell, addresses, lanes).unwrap_or_else(|| self.computed_writes(cell, addresses, lanes));
        for (address, write) in writes {
            self.require(&[address.pointer]);
            let (Register { value: pointer, .. }, offset) = self.locate(address);
            let cursor = &mut self.builder.cursor();
            match write {
                Write::Scalar(register) => store_scalar(cursor, register.value, pointer, offset, cell),
                Write::Packed(register, bytes) => store_bytes(cursor, register.value, pointer, offset, bytes),
            }
        }
    }

    /// Narrow cells that only move from one run of memory to another need no lane each.
    fn copied(&mut self, cell: Cell, addresses: &[Address], lanes: &[Value]) -> Option<Vec<(Address, Write)>> {
        if cell.size() >= Width::Narrow.bytes() || lanes.len() == 1 || !are_consecutive(addresses, cell) {
            return None;
        }
        let (first, _) = self.loaded_run(lanes).filter(|&(_, own)| own == cell)?;
        let total = lanes.len() * cell.size();
        let copy = |start: usize| {
            let ((pointer, offset), bytes) = (self.locate(first.plus(start)), (total - start).min(16));
            let run = self.emit(pointer.depth, |cursor| load_bytes(cursor, pointer.value, offset, bytes));
            (addresses[0].plus(start), Write::Packed(run, bytes))
        };
        Some((0..total).step_by(16).map(copy).collect())
    }

    fn computed_writes(&mut self, cell: Cell, addresses: &[Address], lanes: &[Value]) -> Vec<(Address, Write)> {
        let (width, mut writes) = (self.natural_width(lanes), Vec::new());
        for (addresses, lanes) in addresses.chunks(width.lanes()).zip(lanes.chunks(width.lanes())) {
            if lanes.len() > 1 && are_consecutive(addresses, cell) && self.prefers_vector(lanes, cell) {
                let vector = self.vector(lanes, width);
                let packed = self.emit(vector.depth, |cursor| narrow(cursor, vector.value, cell, width));
                writes.push((addresses[0], Write::Packed(packed, lanes.len() * cell.size())));
            } else {
                writes.extend(addresses.iter().zip(lanes).map(|(&at, &lane)| (at, Write::Scalar(self.scalar(lane)))));
            }
        }
        writes
    }

    /// Integers in general registers are cheaper to store one by one. Floats are packed, because a later vector load
    /// of separate stores would wait for them to reach the cache.
    fn prefers_vector(&self, lanes: &[Value], cell: Cell) -> bool {
        let is_computed_alone = |&lane: &Value| self.scalar_of(lane).is_some() && self.slot_of(lane).is_none();
        cell.value_type().is_float()
            || lanes.iter().all(|&lane| lane == lanes[0])
            || !lanes.iter().any(is_computed_alone)
    }
}

fn are_consecutive(addresses: &[Address], cell: Cell) -> bool {
    addresses.windows(2).all(|pair| pair[1] == pair[0].plus(cell.size()))
}

fn store_bytes(cursor: &mut FuncCursor<'_>, vector: ir::Value, pointer: ir::Value, offset: i32, bytes: usize) {
    if bytes == 16 {
        cursor.ins().store(FLAGS, vector, pointer, offset);
        return;
    }
    for (at, ty) in pieces(bytes) {
        // The first lane is stored by a cheaper instruction if it is a float.
        let ty = match (at, ty) {
            (0, types::I64) => types::F64,
            (0, types::I32) => types::F32,
            _ => ty,
        };
        let vector = reinterpret(cursor, vector, vector_of(ty));
        let piece = cursor.ins().extractlane(vector, (at / ty.bytes() as usize) as u8);
        cursor.ins().store(FLAGS, piece, pointer, offset + at as i32);
    }
}

fn store_scalar(cursor: &mut FuncCursor<'_>, value: ir::Value, pointer: ir::Value, offset: i32, cell: Cell) {
    match cell {
        Cell::Whole(_) => cursor.ins().store(FLAGS, value, pointer, offset),
        Cell::Byte(_) => cursor.ins().istore8(FLAGS, value, pointer, offset),
        Cell::Half(_) => cursor.ins().istore16(FLAGS, value, pointer, offset),
        Cell::HighHalf => {
            let half = cursor.ins().ushr_imm_u(value, 16);
            cursor.ins().istore16(FLAGS, half, pointer, offset)
        }
    };
}

/// Moves the lanes' cells side by side.
fn narrow(cursor: &mut FuncCursor<'_>, vector: ir::Value, cell: Cell, width: Width) -> ir::Value {
    let (size, start) = (cell.size(), if cell == Cell::HighHalf { 2 } else { 0 });
    if size == width.bytes() {
        return vector;
    }
    let vector = if cell == Cell::Whole(Type::Bool) { cursor.ins().ineg(vector) } else { vector };
    let order = std::array::from_fn(|at| ((at / size * width.bytes() + start + at % size) % 16) as u8);
    shuffle(cursor, vector, vector, order)
}
