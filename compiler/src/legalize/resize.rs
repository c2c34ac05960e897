//! Changes the size of lanes, by a factor of two at a time.

use super::Legalizer;
use crate::loops::{Primitive, Signedness, Type};
use crate::vector::{Op, Register, RegisterType, Registers};
use smallvec::{SmallVec, smallvec};

impl Legalizer<'_> {
    pub(super) fn widen(
        &mut self,
        source: Register,
        first: usize,
        signedness: Signedness,
        ty: RegisterType,
    ) -> Register {
        let from = self.code.ty(source);
        if ty.element.is_float() {
            return self.widen_to_floats(source, first, signedness, ty);
        }
        let doubled = from.divided_into(Type::integer_of(2 * from.lane_bytes()));
        let rest = first % doubled.lanes();
        // The steps before the last serve several results.
        let half = self.code.compute_once(Op::Widen { source, first: (first - rest) as u8, signedness }, doubled);
        if doubled == ty { half } else { self.widen(half, rest, signedness, ty) }
    }

    fn widen_to_floats(
        &mut self,
        source: Register,
        first: usize,
        signedness: Signedness,
        ty: RegisterType,
    ) -> Register {
        let from = self.code.ty(source);
        let picks: SmallVec<[u8; 16]> = (first as u8..).take(ty.lanes()).collect();
        let source = if first == 0 { source } else { self.shuffle([source; 2], &picks, from) };
        if from.element.is_float() {
            return self.code.compute(Op::Widen { source, first: 0, signedness }, ty);
        }
        let integers = self.widen(source, 0, signedness, ty.integers());
        self.code.compute(Op::Apply(Primitive::Convert(signedness), smallvec![integers]), ty)
    }

    pub(super) fn narrow(&mut self, mut parts: Registers, ty: RegisterType) -> Register {
        if ty.element.is_float() {
            return self.narrow_floats(&parts, ty);
        }
        let mut from = self.code.ty(parts[0]).integers();
        parts.iter_mut().for_each(|part| *part = self.code.reinterpret(*part, from));
        if from.element == Type::I64 {
            // No instruction packs lanes of this size, so bytes 0 to 3 of each are picked.
            from = from.divided_into(Type::I32);
            parts = pairs(&parts).map(|pair| self.pick_bytes(pair, |at| at / 4 * 8 + at % 4, from)).collect();
        }
        // Packing saturates, which leaves alone both a mask and a number that has lost its high bits.
        let signedness = if ty.is_mask() { Signedness::Signed } else { Signedness::Unsigned };
        if !ty.is_mask() && from != ty {
            parts.iter_mut().for_each(|part| *part = self.code.apply_with(Primitive::And, *part, ty.element.mask()));
        }
        while from.lane_bytes() > ty.lane_bytes() {
            from = from.divided_into(Type::integer_of(from.lane_bytes() / 2));
            parts = pairs(&parts).map(|pair| self.code.compute(Op::Pack(pair, signedness), from)).collect();
        }
        self.code.reinterpret(parts[0], ty)
    }

    fn narrow_floats(&mut self, parts: &[Register], ty: RegisterType) -> Register {
        let halves: Registers = parts.iter().map(|&part| self.code.compute(Op::Narrow(smallvec![part]), ty)).collect();
        let [low, high] = halves[..] else { return halves[0] };
        // The first half of each.
        let half = ty.bytes() / 2;
        self.pick_bytes([low, high], |at| at / half * ty.bytes() + at % half, ty)
    }
}

/// The last is paired with itself if it is left over.
fn pairs(registers: &[Register]) -> impl Iterator<Item = [Register; 2]> {
    registers.chunks(2).map(|pair| [pair[0], pair[pair.len() - 1]])
}
