//! Loads of scalars, and of vectors whose lanes lie close together.

use super::{FLAGS, pieces, vector_of};
use crate::codegen::emitter::{Chunk, Emitter, Register, Width, scalar_type};
use crate::codegen::vector::{constant_vector, reinterpret, shuffle};
use crate::loops::{Address, Cell, Expr, Signedness, Type, Value};
use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::{self, InstBuilder, types};
use smallvec::SmallVec;

/// The most elements from a vector's first lane to its last. Lanes further apart may belong to different arrays.
const MAX_LOADED_SPAN: usize = 16;

impl Emitter<'_> {
    pub fn load_scalar(&mut self, address: Address, cell: Cell) -> Register {
        let (Register { value: pointer, depth, .. }, offset) = self.locate(address);
        self.emit(depth, |cursor| match cell {
            Cell::Whole(ty) => cursor.ins().load(scalar_type(ty), FLAGS, pointer, offset),
            Cell::Byte(Signedness::Signed) => cursor.ins().sload8(types::I32, FLAGS, pointer, offset),
            Cell::Byte(Signedness::Unsigned) => cursor.ins().uload8(types::I32, FLAGS, pointer, offset),
            Cell::Half(Signedness::Signed) => cursor.ins().sload16(types::I32, FLAGS, pointer, offset),
            Cell::Half(Signedness::Unsigned) => cursor.ins().uload16(types::I32, FLAGS, pointer, offset),
            Cell::HighHalf => {
                let half = cursor.ins().uload16(types::I32, FLAGS, pointer, offset);
                cursor.ins().ishl_imm_u(half, 16)
            }
        })
    }

    /// One or two loads and perhaps a shuffle, if the lanes are loads that lie close together. Only memory between
    /// the lanes is read besides.
    pub fn load_vector(&mut self, lanes: &[Value], width: Width) -> Option<Register> {
        let &Expr::Load { address: Address { pointer, .. }, cell, .. } = self.values.expr(lanes[0]) else {
            return None;
        };
        let displacement = |&lane: &Value| match self.values.expr(lane) {
            Expr::Load { address, cell: own, .. } if (address.pointer, *own) == (pointer, cell) => {
                Some(address.displacement)
            }
            _ => None,
        };
        let displacements: SmallVec<[i64; 4]> = lanes.iter().map(displacement).collect::<Option<_>>()?;
        let first = *displacements.iter().min()?;
        let places: SmallVec<[usize; 4]> =
            displacements.iter().map(|at| at.abs_diff(first) as usize / cell.size()).collect();
        let span = places.iter().max()? + 1;
        let count = span.min(width.lanes());
        let second = span - count;
        let is_near = span <= count || lanes.len() > 2 && span <= MAX_LOADED_SPAN;
        if span == 1 || !is_near || places.iter().any(|place| (count..second).contains(place)) {
            return None;
        }
        let start = Address { pointer, displacement: first };
        let low = self.load_run(start, cell, count, width);
        if places.iter().copied().eq(0..lanes.len()) {
            return Some(low);
        }
        let high = if second == 0 { low } else { self.load_run(start.plus(second * cell.size()), cell, count, width) };
        let order = std::array::from_fn(|byte| {
            let place = places[(byte / width.bytes()).min(lanes.len() - 1)];
            let lane = if place < count { place } else { place - second + width.lanes() };
            (lane * width.bytes() + byte % width.bytes()) as u8
        });
        Some(self.emit_from(&[low, high], |cursor, runs| {
            let picked = shuffle(cursor, runs[0], runs[1], order);
            reinterpret(cursor, picked, width.vector_type(cell.value_type()))
        }))
    }

    /// The first address and the cell, if the lanes are loads of consecutive cells.
    pub(super) fn loaded_run(&self, lanes: &[Value]) -> Option<(Address, Cell)> {
        let &Expr::Load { address: first, cell, .. } = self.values.expr(lanes[0]) else { return None };
        let is_next = |(number, &lane): (usize, &Value)| {
            matches!(*self.values.expr(lane), Expr::Load { address, cell: own, .. }
                if own == cell && address == first.plus(number * cell.size()))
        };
        lanes.iter().enumerate().all(is_next).then_some((first, cell))
    }

    /// Lets two registers share each load, where the lanes are runs of bytes or high halves.
    pub fn load_register_pairs(&mut self, lanes: &[Value]) {
        let width = Width::Narrow;
        for pair in lanes.chunks_exact(2 * width.lanes()) {
            let Some((first, cell @ (Cell::Byte(_) | Cell::HighHalf))) = self.loaded_run(pair) else { continue };
            let keys = [0, width.lanes()].map(|start| (Chunk::from_slice(&pair[start..][..width.lanes()]), width));
            if self.assembled.get(&keys[0]).is_some_and(|register| self.is_usable(register)) {
                continue;
            }
            let (pointer, offset) = self.locate(first);
            let registers = self.emit_several(pointer.depth, |cursor| load_eight(cursor, pointer.value, offset, cell));
            self.assembled.extend(keys.into_iter().zip(registers));
        }
    }

    fn load_run(&mut self, first: Address, cell: Cell, count: usize, width: Width) -> Register {
        let (Register { value: pointer, depth, .. }, offset) = self.locate(first);
        let vector_type = width.vector_type(cell.value_type());
        self.emit(depth, |cursor| {
            let vector = match (cell, count * cell.size()) {
                (_, 16) => cursor.ins().load(vector_type, FLAGS, pointer, offset),
                (Cell::Half(Signedness::Signed), 8) => cursor.ins().sload16x4(FLAGS, pointer, offset),
                (Cell::Half(Signedness::Unsigned) | Cell::HighHalf, 8) => {
                    cursor.ins().uload16x4(FLAGS, pointer, offset)
                }
                (_, bytes) => {
                    let packed = load_bytes(cursor, pointer, offset, bytes);
                    widen(cursor, packed, cell, vector_type)
                }
            };
            match cell {
                Cell::Whole(Type::Bool) => cursor.ins().ineg(vector),
                Cell::HighHalf => cursor.ins().ishl_imm_u(vector, 16),
                _ => reinterpret(cursor, vector, vector_type),
            }
        })
    }
}

pub(super) fn load_bytes(cursor: &mut FuncCursor<'_>, pointer: ir::Value, offset: i32, bytes: usize) -> ir::Value {
    if bytes == 16 {
        return cursor.ins().load(types::I8X16, FLAGS, pointer, offset);
    }
    let mut vector = None;
    for (at, ty) in pieces(bytes) {
        let piece = cursor.ins().load(ty, FLAGS, pointer, offset + at as i32);
        vector = Some(match vector {
            None => cursor.ins().scalar_to_vector(vector_of(ty), piece),
            Some(lower) => {
                let lower = reinterpret(cursor, lower, vector_of(ty));
                cursor.ins().insertlane(lower, piece, (at / ty.bytes() as usize) as u8)
            }
        });
    }
    vector.expect("at least one lane is loaded")
}

/// Spreads cells that lie side by side over the lanes of `vector_type`.
fn widen(cursor: &mut FuncCursor<'_>, packed: ir::Value, cell: Cell, vector_type: ir::Type) -> ir::Value {
    let cell_type = ir::Type::int_with_byte_size(cell.size() as u16).expect("cells have the sizes of integers");
    let mut vector = reinterpret(cursor, packed, vector_of(cell_type));
    while cursor.func.dfg.value_type(vector).lane_bits() < vector_type.lane_bits() {
        vector = match cell {
            Cell::Byte(Signedness::Signed) | Cell::Half(Signedness::Signed) => cursor.ins().swiden_low(vector),
            _ => cursor.ins().uwiden_low(vector),
        };
    }
    vector
}

/// Eight bytes or high halves, in the 32-bit lanes of two registers.
fn load_eight(cursor: &mut FuncCursor<'_>, pointer: ir::Value, offset: i32, cell: Cell) -> [ir::Value; 2] {
    if cell == Cell::Byte(Signedness::Signed) {
        let halves = cursor.ins().sload8x8(FLAGS, pointer, offset);
        return [cursor.ins().swiden_low(halves), cursor.ins().swiden_high(halves)];
    }
    let zero = constant_vector(cursor, types::I8X16, 0);
    let (low, high) = match cell {
        Cell::HighHalf => (zero, load_bytes(cursor, pointer, offset, 16)),
        Cell::Byte(_) => (cursor.ins().uload8x8(FLAGS, pointer, offset), zero),
        Cell::Whole(_) | Cell::Half(_) => unreachable!("one instruction loads a register of {cell:?}"),
    };
    [0, 8].map(|start| {
        let interleaving = std::array::from_fn(|at| (start + at / 4 * 2 + at % 2 + at / 2 % 2 * 16) as u8);
        let lanes = shuffle(cursor, low, high, interleaving);
        reinterpret(cursor, lanes, types::I32X4)
    })
}
