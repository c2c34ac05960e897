//! Loads and stores. No access touches a byte beyond its cells.

use super::Legalizer;
use crate::loops::{Cell, Primitive, Signedness, Type};
use crate::vector::{Access, Instruction, Op, Register, RegisterType};

const HALF_BITS: u64 = 16;

/// Splits the bytes of a partial vector into scalars, the largest first, each with its offset.
fn pieces(bytes: usize) -> impl Iterator<Item = (usize, Type)> {
    let piece_at = move |at: usize| (at < bytes).then(|| (at, Type::integer_of(1 << (bytes - at).min(8).ilog2())));
    std::iter::successors(piece_at(0), move |&(at, piece)| piece_at(at + piece.bytes()))
}

/// `count` whole values that lie `at` bytes into the access.
fn part(access: Access, at: usize, element: Type, count: usize) -> Access {
    Access { offset: access.offset + at as i64, cell: Cell::Whole(element), count, ..access }
}

impl Legalizer<'_> {
    /// The same access, with offsets that fit an instruction up to its last byte.
    fn within_reach(&mut self, access: Access) -> Access {
        let fits = |offset: i64| i32::try_from(offset).is_ok();
        if fits(access.offset) && fits(access.offset + access.bytes() as i64) {
            return access;
        }
        let pointer = self.code.apply_with(Primitive::Add, access.pointer, access.offset as u64);
        Access { pointer, offset: 0, ..access }
    }

    pub(super) fn load(&mut self, access: Access, ty: RegisterType) -> Register {
        let access = self.within_reach(access);
        let is_full = access.count == ty.lanes();
        match access.cell {
            Cell::HighHalf => {
                let half = self.load(Access { cell: Cell::Half(Signedness::Unsigned), ..access }, ty);
                self.code.apply_with(Primitive::ShiftLeft, half, HALF_BITS)
            }
            _ if !ty.is_vector() => self.code.compute(Op::Load(access), ty),
            Cell::Whole(Type::Bool) => {
                let cell = if ty.lane_bytes() == 1 { Cell::Whole(Type::I8) } else { Cell::Byte(Signedness::Unsigned) };
                let bits = self.load(Access { cell, ..access }, ty.integers());
                let negated = self.code.apply(Primitive::Negate, &[bits]);
                self.code.reinterpret(negated, ty)
            }
            // One instruction fills a register, and can double the size of the cells as it does.
            cell if is_full && ty.lane_bytes() <= 2 * cell.size() => self.code.compute(Op::Load(access), ty),
            Cell::Whole(_) => self.load_pieces(access, ty),
            cell @ (Cell::Byte(signedness) | Cell::Half(signedness)) => {
                let packed = self.load_pieces(access, ty.divided_into(Type::integer_of(cell.size())));
                self.widen(packed, 0, signedness, ty)
            }
        }
    }

    fn load_pieces(&mut self, access: Access, ty: RegisterType) -> Register {
        let mut vector = None;
        for (at, element) in pieces(access.bytes()) {
            let piece = self.code.compute(Op::Load(part(access, at, element, 1)), RegisterType::scalar(element));
            let lanes = ty.divided_into(element);
            let op = match vector {
                None => Op::First(piece),
                Some(lower) => Op::Insert([self.code.reinterpret(lower, lanes), piece], (at / element.bytes()) as u8),
            };
            vector = Some(self.legal(op, lanes));
        }
        self.code.reinterpret(vector.expect("at least one cell is loaded"), ty)
    }

    pub(super) fn store(&mut self, access: Access, value: Register) {
        let access = self.within_reach(access);
        if self.code.ty(value).is_vector() {
            let packed = self.packed_cells(value, access.cell);
            return self.store_bytes(access, packed);
        }
        if access.cell != Cell::HighHalf {
            return self.code.push(Instruction::Store(access, value));
        }
        let half = self.code.apply_with(Primitive::ShiftRight(Signedness::Unsigned), value, HALF_BITS);
        self.code.push(Instruction::Store(Access { cell: Cell::Half(Signedness::Unsigned), ..access }, half));
    }

    /// The cells of the lanes, side by side.
    fn packed_cells(&mut self, mut vector: Register, cell: Cell) -> Register {
        let ty = self.code.ty(vector);
        if ty.is_mask() {
            let integers = self.code.reinterpret(vector, ty.integers());
            vector = self.code.apply(Primitive::Negate, &[integers]);
        }
        let (size, start) = (cell.size(), if cell == Cell::HighHalf { cell.size() } else { 0 });
        if size == ty.lane_bytes() {
            return vector;
        }
        // `size` bytes from each lane; past the last lane, any will do.
        let byte = |at: usize| (at / size * ty.lane_bytes() + start + at % size) % ty.bytes();
        self.pick_bytes([vector; 2], byte, ty.divided_into(Type::I8))
    }

    fn store_bytes(&mut self, access: Access, vector: Register) {
        let ty = self.code.ty(vector);
        if access.bytes() == ty.bytes() {
            return self.code.push(Instruction::Store(part(access, 0, ty.element, ty.lanes()), vector));
        }
        for (at, element) in pieces(access.bytes()) {
            // The first lane is stored by a cheaper instruction if it is a float.
            let element = match (at, element) {
                (0, Type::I64) => Type::F64,
                (0, Type::I32) => Type::F32,
                _ => element,
            };
            let piece = self.extract(vector, element, at / element.bytes());
            self.code.push(Instruction::Store(part(access, at, element, 1), piece));
        }
    }
}
