//! Moves lanes between registers.

use super::Legalizer;
use crate::loops::{NARROW_REGISTER_BYTES, Primitive, Signedness, Type};
use crate::vector::{ANY_LANE, Op, Register, RegisterType};
use smallvec::{SmallVec, smallvec};

impl Legalizer<'_> {
    /// A shuffle of lanes, as one of bytes.
    pub(super) fn shuffle(&mut self, sources: [Register; 2], picks: &[u8], ty: RegisterType) -> Register {
        let [first, second] = sources.map(|source| self.code.ty(source));
        let is_run = picks.iter().map(|&pick| usize::from(pick)).eq((picks[0].into()..first.lanes()).take(picks.len()));
        if ty.is_mask() && self.capabilities.has_avx512 && is_run {
            return self.code.compute(Op::Shuffle([sources[0]; 2], picks.into()), ty);
        }
        let is_wide = self.capabilities.is_wide();
        let byte = |at: usize| {
            let pick = match picks.get(at / ty.lane_bytes()) {
                Some(&ANY_LANE) | None if is_wide => return None,
                // Cranelift must be given whole lanes, and one that is in use is harmless.
                Some(&ANY_LANE) => 0,
                None => usize::from(picks[picks.len() - 1]) % usize::from(ANY_LANE),
                Some(&pick) => usize::from(pick),
            };
            let (start, size) = match pick.checked_sub(first.lanes()) {
                None => (pick * first.lane_bytes(), first.lane_bytes()),
                Some(lane) => (first.bytes() + lane * second.lane_bytes(), second.lane_bytes()),
            };
            // Every byte of a mask's lane is the same, so picking bytes also changes its size.
            Some(start + at % ty.lane_bytes() % size)
        };
        self.pick_bytes(sources, byte, ty)
    }

    /// Takes each byte of the result that matters from its number in the two sources together.
    pub(super) fn pick_bytes(
        &mut self,
        sources: [Register; 2],
        byte: impl Fn(usize) -> Option<usize>,
        ty: RegisterType,
    ) -> Register {
        let first_bytes = self.code.ty(sources[0]).bytes();
        let in_source = |byte: usize| byte.checked_sub(first_bytes).map_or((0, byte), |byte| (1, byte));
        let places: SmallVec<[_; 64]> = (0..ty.bytes()).map(|at| byte(at).map(in_source)).collect();
        // The narrowest vectors that hold all the bytes that move have the quickest shuffles.
        let reach = places.iter().enumerate().filter_map(|(at, place)| place.map(|(_, byte)| at.max(byte) + 1)).max();
        let bytes = self.capabilities.vector(Type::I8).holding(reach.unwrap_or(0));
        let pick = |at: usize| match places.get(at) {
            Some(&Some((source, byte))) => (source * bytes.lanes() + byte) as u8,
            _ if self.capabilities.is_wide() => ANY_LANE,
            _ => at as u8,
        };
        let picks = (0..bytes.lanes()).map(pick).collect();
        let a = self.code.reinterpret(sources[0], bytes);
        let b = if sources[1] == sources[0] { a } else { self.code.reinterpret(sources[1], bytes) };
        let picked = self.code.compute(Op::Shuffle([a, b], picks), bytes);
        self.code.reinterpret(picked, ty)
    }

    /// The vector that starts with `count` of the source's bytes from `first` on.
    pub(super) fn bytes_from(&mut self, source: Register, first: usize, count: usize) -> Register {
        let ty = self.code.ty(source);
        let part = ty.holding(count / ty.lane_bytes());
        if first == 0 {
            return self.code.reinterpret(source, part);
        }
        // The lanes of one part are often wanted one after another.
        let key = (source, first, count);
        if let Some(&known) = self.parts.get(&key).filter(|&&known| self.code.is_usable(known)) {
            return known;
        }
        let moved = self.pick_bytes([source; 2], |at| (at < count).then_some(first + at), part);
        self.parts.insert(key, moved);
        moved
    }

    /// The low half of the result from one vector, and the high half from another.
    pub(super) fn join(&mut self, halves: [Register; 2], ty: RegisterType) -> Register {
        let [first, second] = halves.map(|half| self.code.ty(half).bytes());
        let half = ty.bytes() / 2;
        self.pick_bytes(
            halves,
            |at| at.checked_sub(half).map_or(Some(at), |at| (at < second).then_some(first + at)),
            ty,
        )
    }

    /// Smaller scalars reach a vector as 32 bits.
    pub(super) fn first(&mut self, scalar: Register, ty: RegisterType) -> Register {
        if ty.lane_bytes() >= Type::I32.bytes() {
            return self.code.compute(Op::First(scalar), ty);
        }
        let word = self.resize_scalar(scalar, Signedness::Unsigned, Type::I32);
        let words = self.code.compute(Op::First(word), ty.divided_into(Type::I32));
        self.code.reinterpret(words, ty)
    }

    /// `op` puts its last operand, a `Bool`, into a mask.
    pub(super) fn mask_from_scalar(&mut self, mut op: Op, ty: RegisterType) -> Register {
        let (scalar, others) = op.operands_mut().split_last_mut().expect("the op has a scalar");
        let byte = self.code.reinterpret(*scalar, RegisterType::scalar(Type::I8));
        let number = self.resize_scalar(byte, Signedness::Unsigned, ty.integers().element);
        *scalar = self.code.apply(Primitive::Negate, &[number]);
        others.iter_mut().for_each(|mask| *mask = self.code.reinterpret(*mask, ty.integers()));
        let integers = self.legal(op, ty.integers());
        self.code.reinterpret(integers, ty)
    }

    pub(super) fn scalar_from_mask(&mut self, mask: Register, lane: u8) -> Register {
        let number = self.extract(mask, self.code.ty(mask).integers().element, lane.into());
        let byte = self.resize_scalar(number, Signedness::Unsigned, Type::I8);
        let bit = self.code.apply_with(Primitive::And, byte, 1);
        self.code.reinterpret(bit, RegisterType::scalar(Type::Bool))
    }

    /// A lane of the vector, were it one of `element`.
    pub(super) fn extract(&mut self, vector: Register, element: Type, lane: usize) -> Register {
        let vector = self.code.reinterpret(vector, self.code.ty(vector).divided_into(element));
        let (at, size) = (lane * element.bytes(), NARROW_REGISTER_BYTES);
        let block = self.bytes_from(vector, at / size * size, size);
        self.code.compute(Op::Extract(block, (at % size / element.bytes()) as u8), RegisterType::scalar(element))
    }

    pub(super) fn resize_scalar(&mut self, number: Register, signedness: Signedness, element: Type) -> Register {
        if self.code.ty(number).element == element {
            return number;
        }
        let op = Op::Apply(Primitive::Convert(signedness), smallvec![number]);
        self.code.compute(op, RegisterType::scalar(element))
    }
}
