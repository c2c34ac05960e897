//! Changes the size of lanes.

use super::Legalizer;
use crate::loops::{Primitive, Signedness, Type};
use crate::vector::{Op, Register, RegisterType, Registers};
use smallvec::{SmallVec, smallvec};

/// No instruction joins mask registers with fewer lanes.
const MIN_JOINED_MASK_LANES: usize = 8;

impl Legalizer<'_> {
    pub(super) fn widen(
        &mut self,
        source: Register,
        first: usize,
        signedness: Signedness,
        ty: RegisterType,
    ) -> Register {
        let from = self.code.ty(source);
        if self.capabilities.is_wide() {
            let part = self.bytes_from(source, first * from.lane_bytes(), ty.lanes() * from.lane_bytes());
            return self.widen_at_once(part, signedness, ty);
        }
        if ty.element.is_float() {
            return self.widen_to_floats(source, first, signedness, ty);
        }
        let doubled = from.divided_into(Type::integer_of(2 * from.lane_bytes()));
        let rest = first % doubled.lanes();
        // The steps before the last serve several results.
        let half = self.code.compute_once(Op::Widen { source, first: (first - rest) as u8, signedness }, doubled);
        if doubled == ty { half } else { self.widen(half, rest, signedness, ty) }
    }

    fn widen_at_once(&mut self, source: Register, signedness: Signedness, ty: RegisterType) -> Register {
        let from_element = self.code.ty(source).element;
        let mut widen = |ty| self.code.compute(Op::Widen { source, first: 0, signedness }, ty);
        let (between, signedness) = match (from_element, ty.element, signedness) {
            (Type::F32, Type::I64, _) => (widen(ty.with_element(Type::F64)), signedness),
            (Type::I32, Type::F64, Signedness::Unsigned) => (widen(ty.integers()), Signedness::Signed),
            _ => return widen(ty),
        };
        self.apply(Primitive::Convert(signedness), smallvec![between], ty)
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

    /// The parts are no narrower than the result.
    pub(super) fn narrow(&mut self, mut parts: Registers, ty: RegisterType) -> Register {
        let from = self.code.ty(parts[0]);
        if ty.element.is_float() || from.element.is_float() {
            return self.convert_to_words(&parts, ty);
        }
        if ty.is_mask() && self.capabilities.has_avx512 && from.lanes() >= MIN_JOINED_MASK_LANES {
            return self.join_masks(parts, ty);
        }
        let mut from = from.integers();
        parts.iter_mut().for_each(|part| *part = self.code.reinterpret(*part, from));
        // Packing saturates, which leaves alone both a mask and a number that has lost its high bits.
        let signedness = if ty.is_mask() { Signedness::Signed } else { Signedness::Unsigned };
        let mut is_in_range = ty.is_mask();
        while from.lane_bytes() > ty.lane_bytes() {
            let size = from.lane_bytes() / 2;
            from = from.divided_into(Type::integer_of(size));
            // No instruction packs lanes of 64 bits.
            if size == Type::I32.bytes() || !is_in_range && self.capabilities.permutes(ty.lane_bytes()) {
                let low_halves = |at: usize| Some(at / size * 2 * size + at % size);
                parts = pairs(&parts).map(|pair| self.pick_bytes(pair, low_halves, from)).collect();
                continue;
            }
            if !std::mem::replace(&mut is_in_range, true) {
                parts
                    .iter_mut()
                    .for_each(|part| *part = self.code.apply_with(Primitive::And, *part, ty.element.mask()));
            }
            parts = pairs(&parts).map(|pair| self.code.compute(Op::Pack(pair, signedness), from)).collect();
        }
        self.code.reinterpret(parts[0], ty)
    }

    fn join_masks(&mut self, mut masks: Registers, ty: RegisterType) -> Register {
        while masks.len() > 1 {
            let from = self.code.ty(masks[0]);
            let joined = RegisterType::vector(Type::Bool, from.lane_bytes() / 2, from.bytes());
            masks = pairs(&masks).map(|pair| self.code.compute(Op::Narrow(pair.as_slice().into()), joined)).collect();
        }
        let lanes = self.code.ty(masks[0]).lanes() as u8;
        self.shuffle([masks[0]; 2], &Vec::from_iter(0..lanes), ty)
    }

    /// From 64 bits to 32, where one of the types is a float.
    fn convert_to_words(&mut self, parts: &[Register], ty: RegisterType) -> Register {
        let half = ty.holding(self.code.ty(parts[0]).lanes());
        let convert = |&part: &Register| match ty.element {
            Type::I32 => self.saturate_to_words(part, half),
            _ => self.code.compute(Op::Narrow(smallvec![part]), half),
        };
        match *parts.iter().map(convert).collect::<Registers>() {
            [low, high] => self.join([low, high], ty),
            ref only => only[0],
        }
    }
}

/// The last is paired with itself if it is left over.
fn pairs(registers: &[Register]) -> impl Iterator<Item = [Register; 2]> {
    registers.chunks(2).map(|pair| [pair[0], pair[pair.len() - 1]])
}
