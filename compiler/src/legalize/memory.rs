//! Loads and stores. No access touches a byte beyond its cells.

use super::Legalizer;
use crate::loops::{Cell, NARROW_REGISTER_BYTES, Primitive, Signedness, Type};
use crate::vector::{Access, Instruction, Op, Register, RegisterType};
use hlojit_ir::op::Direction;

const HALF_BITS: u64 = 16;

/// Up to this many plain accesses beat a masked one, whose data cannot pass straight from a store to a load.
const MAX_UNMASKED_PIECES: u32 = 2;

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
            Cell::Whole(Type::Bool) if self.capabilities.has_avx512 => {
                let cells = ty.divided_into(Type::I8).holding(access.count);
                let bytes = self.load(Access { cell: Cell::Whole(Type::I8), ..access }, cells);
                let zero = self.code.constant(cells, 0);
                let mask = self.compare(Direction::Ne, Signedness::Unsigned, bytes, zero);
                self.shuffle([mask; 2], &Vec::from_iter(0..access.count as u8), ty)
            }
            Cell::Whole(Type::Bool) => {
                let cell = if ty.lane_bytes() == 1 { Cell::Whole(Type::I8) } else { Cell::Byte(Signedness::Unsigned) };
                let bits = self.load(Access { cell, ..access }, ty.integers());
                let negated = self.expand(Primitive::Negate, &[bits]);
                self.code.reinterpret(negated, ty)
            }
            Cell::Whole(_) if is_full || self.is_masked(access) => self.code.compute(Op::Load(access), ty),
            Cell::Whole(_) if ty.bytes() > NARROW_REGISTER_BYTES => self.load_halves(access, ty),
            Cell::Whole(_) => self.load_pieces(access, ty),
            // Cranelift can double the size of the cells as it fills a register.
            cell if is_full && ty.lane_bytes() == 2 * cell.size() && !self.capabilities.is_wide() => {
                self.code.compute(Op::Load(access), ty)
            }
            cell @ (Cell::Byte(signedness) | Cell::Half(signedness)) => {
                let element = Type::integer_of(cell.size());
                let cells = ty.divided_into(element).holding(ty.lanes());
                let packed = self.load(part(access, 0, element, access.count), cells);
                self.widen(packed, 0, signedness, ty)
            }
        }
    }

    fn is_masked(&self, access: Access) -> bool {
        self.capabilities.has_avx512 && access.bytes().count_ones() > MAX_UNMASKED_PIECES
    }

    fn load_halves(&mut self, access: Access, ty: RegisterType) -> Register {
        let half = ty.with_bytes(ty.bytes() / 2);
        let low = self.load(Access { count: access.count.min(half.lanes()), ..access }, half);
        if access.count <= half.lanes() {
            return self.code.reinterpret(low, ty);
        }
        let rest = access.count - half.lanes();
        let high = self.load(part(access, half.bytes(), ty.element, rest), half.holding(rest));
        self.join([low, high], ty)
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
            let packed = self.packed_cells(value, access);
            return self.store_bytes(access, packed);
        }
        if access.cell != Cell::HighHalf {
            return self.code.push(Instruction::Store(access, value));
        }
        let half = self.code.apply_with(Primitive::ShiftRight(Signedness::Unsigned), value, HALF_BITS);
        self.code.push(Instruction::Store(Access { cell: Cell::Half(Signedness::Unsigned), ..access }, half));
    }

    /// The cells of the lanes, side by side.
    fn packed_cells(&mut self, mut vector: Register, Access { cell, count, .. }: Access) -> Register {
        let ty = self.code.ty(vector);
        if ty.is_mask() {
            let integers = self.code.reinterpret(vector, ty.integers());
            vector = self.expand(Primitive::Negate, &[integers]);
        }
        let (size, start) = (cell.size(), if cell == Cell::HighHalf { cell.size() } else { 0 });
        if size == ty.lane_bytes() {
            return vector;
        }
        let byte = |at: usize| (at / size < count).then(|| at / size * ty.lane_bytes() + start + at % size);
        self.pick_bytes([vector; 2], byte, ty.divided_into(Type::I8).holding(count * size))
    }

    fn store_bytes(&mut self, access: Access, vector: Register) {
        let ty = self.code.ty(vector);
        let bytes = access.bytes();
        if bytes == ty.bytes() || self.is_masked(access) {
            return self.code.push(Instruction::Store(part(access, 0, ty.element, bytes / ty.lane_bytes()), vector));
        }
        if ty.bytes() > NARROW_REGISTER_BYTES {
            let half = ty.bytes() / 2;
            for at in (0..bytes).step_by(half) {
                let piece = self.bytes_from(vector, at, half);
                self.store_bytes(part(access, at, Type::I8, half.min(bytes - at)), piece);
            }
            return;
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
