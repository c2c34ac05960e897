//! Moves lanes between registers.

use super::Legalizer;
use crate::loops::{Primitive, Signedness, Type};
use crate::vector::{Op, Register, RegisterType};
use smallvec::smallvec;

impl Legalizer<'_> {
    /// A shuffle of lanes, as one of bytes. Unused lanes repeat the last, which keeps them harmless.
    pub(super) fn shuffle(&mut self, sources: [Register; 2], picks: &[u8], ty: RegisterType) -> Register {
        let [first, second] = sources.map(|source| self.code.ty(source));
        let byte = |at: usize| {
            let pick = usize::from(picks[(at / ty.lane_bytes()).min(picks.len() - 1)]);
            let (start, size) = match pick.checked_sub(first.lanes()) {
                None => (pick * first.lane_bytes(), first.lane_bytes()),
                Some(lane) => (first.bytes() + lane * second.lane_bytes(), second.lane_bytes()),
            };
            // Every byte of a mask's lane is the same, so picking bytes also changes its size.
            start + at % ty.lane_bytes() % size
        };
        self.pick_bytes(sources, byte, ty)
    }

    /// Takes each byte of the result from its number in the two sources together.
    pub(super) fn pick_bytes(
        &mut self,
        [first, second]: [Register; 2],
        byte: impl Fn(usize) -> usize,
        ty: RegisterType,
    ) -> Register {
        let bytes = ty.divided_into(Type::I8);
        let a = self.code.reinterpret(first, bytes);
        let b = if second == first { a } else { self.code.reinterpret(second, bytes) };
        let picks = (0..bytes.lanes()).map(|at| byte(at) as u8).collect();
        let picked = self.code.compute(Op::Shuffle([a, b], picks), bytes);
        self.code.reinterpret(picked, ty)
    }

    /// Smaller scalars reach a vector as 32 bits.
    pub(super) fn first(&mut self, scalar: Register, ty: RegisterType) -> Register {
        if ty.lane_bytes() >= Type::I32.bytes() {
            return self.code.compute(Op::First(scalar), ty);
        }
        let word = self.resize_scalar(scalar, Type::I32);
        let words = self.code.compute(Op::First(word), ty.divided_into(Type::I32));
        self.code.reinterpret(words, ty)
    }

    /// `op` puts its last operand, a `Bool`, into a mask.
    pub(super) fn mask_from_scalar(&mut self, mut op: Op, ty: RegisterType) -> Register {
        let (scalar, others) = op.operands_mut().split_last_mut().expect("the op has a scalar");
        let byte = self.code.reinterpret(*scalar, RegisterType::scalar(Type::I8));
        let number = self.resize_scalar(byte, ty.integers().element);
        *scalar = self.code.apply(Primitive::Negate, &[number]);
        others.iter_mut().for_each(|mask| *mask = self.code.reinterpret(*mask, ty.integers()));
        let integers = self.legal(op, ty.integers());
        self.code.reinterpret(integers, ty)
    }

    pub(super) fn scalar_from_mask(&mut self, mask: Register, lane: u8) -> Register {
        let number = self.extract(mask, self.code.ty(mask).integers().element, lane.into());
        let byte = self.resize_scalar(number, Type::I8);
        let bit = self.code.apply_with(Primitive::And, byte, 1);
        self.code.reinterpret(bit, RegisterType::scalar(Type::Bool))
    }

    /// A lane of the vector, were it one of `element`.
    pub(super) fn extract(&mut self, vector: Register, element: Type, lane: usize) -> Register {
        let vector = self.code.reinterpret(vector, self.code.ty(vector).divided_into(element));
        self.code.compute(Op::Extract(vector, lane as u8), RegisterType::scalar(element))
    }

    fn resize_scalar(&mut self, number: Register, element: Type) -> Register {
        if self.code.ty(number).element == element {
            return number;
        }
        let op = Op::Apply(Primitive::Convert(Signedness::Unsigned), smallvec![number]);
        self.code.compute(op, RegisterType::scalar(element))
    }
}
