//! Conversions between integers and floats in wide code, whose instructions are signed and do not saturate.

use super::Legalizer;
use crate::loops::Primitive::*;
use crate::loops::Signedness::{self, Signed, Unsigned};
use crate::loops::Type;
use crate::vector::{Op, Register, RegisterType};
use hlojit_ir::op::Direction;
use smallvec::smallvec;

impl Legalizer<'_> {
    /// Between scalars, or vectors with lanes of one size.
    pub(super) fn convert(&mut self, x: Register, signedness: Signedness, to: RegisterType) -> Register {
        let from = self.code.ty(x);
        match (from.element.is_float(), to.element.is_float(), signedness) {
            (true, false, Signed) => self.saturate_to_signed(x, to),
            (true, false, Unsigned) => self.saturate_to_unsigned(x, to),
            (false, true, Unsigned) if from == RegisterType::scalar(Type::I32) => {
                let long = self.resize_scalar(x, Unsigned, Type::I64);
                self.convert(long, Signed, to)
            }
            (false, true, Unsigned) => self.unsigned_to_float(x, to),
            _ => self.code.compute(Op::Apply(Convert(signedness), smallvec![x]), to),
        }
    }

    fn float_like(&mut self, model: Register, number: f64) -> Register {
        let ty = self.code.ty(model);
        self.code.constant(ty, ty.element.float_bits(number))
    }

    fn is_at_least(&mut self, x: Register, bound: f64) -> Register {
        let bound = self.float_like(x, bound);
        self.compare(Direction::Ge, Signed, x, bound)
    }

    /// `bits` where the condition holds.
    fn constant_if(&mut self, condition: Register, bits: u64, otherwise: Register) -> Register {
        let constant = self.code.constant(self.code.ty(otherwise), bits);
        self.choose(condition, constant, otherwise)
    }

    /// Zero unless the condition holds.
    fn only_if(&mut self, condition: Register, x: Register) -> Register {
        let zero = self.code.constant(self.code.ty(x), 0);
        self.choose(condition, x, zero)
    }

    fn saturate_to_signed(&mut self, x: Register, to: RegisterType) -> Register {
        let sign_bit = to.element.sign_bit();
        let truncated = self.code.compute(Op::TruncateInRange(x), to);
        let is_too_large = self.is_at_least(x, sign_bit as f64);
        let limited = self.constant_if(is_too_large, sign_bit - 1, truncated);
        let is_number = self.compare(Direction::Ge, Signed, x, x);
        self.only_if(is_number, limited)
    }

    /// From `F64`, which holds the greatest `I32` exactly and so can be limited before it loses its lanes' size.
    pub(super) fn saturate_to_words(&mut self, x: Register, to: RegisterType) -> Register {
        let is_number = self.compare(Direction::Ge, Signed, x, x);
        let number = self.only_if(is_number, x);
        let greatest = self.float_like(x, i32::MAX.into());
        let limited = self.expand(Minimum(Signed), &[number, greatest]);
        self.code.compute(Op::TruncateInRange(limited), to)
    }

    /// A number in the upper half of the range is converted without its top bit.
    fn saturate_to_unsigned(&mut self, x: Register, to: RegisterType) -> Register {
        let top_bit = to.element.sign_bit();
        let top = self.float_like(x, top_bit as f64);
        let lowered = self.code.apply(Subtract, &[x, top]);
        let [low, rest] = [x, lowered].map(|float| self.code.compute(Op::TruncateInRange(float), to));
        let high = self.code.apply_with(Xor, rest, top_bit);
        let is_high = self.is_at_least(x, top_bit as f64);
        let in_range = self.choose(is_high, high, low);
        let is_too_large = self.is_at_least(x, 2.0 * top_bit as f64);
        let limited = self.constant_if(is_too_large, to.element.mask(), in_range);
        let is_not_negative = self.is_at_least(x, 0.0);
        self.only_if(is_not_negative, limited)
    }

    /// A number with its top bit set is halved first. Its lowest bit stays, which is all that rounding needs of it.
    fn unsigned_to_float(&mut self, x: Register, to: RegisterType) -> Register {
        let parts = [self.code.apply_with(ShiftRight(Unsigned), x, 1), self.code.apply_with(And, x, 1)];
        let halved = self.code.apply(Or, &parts);
        let [small, half] = [x, halved].map(|integer| self.convert(integer, Signed, to));
        let large = self.code.apply(Add, &[half, half]);
        let zero = self.code.constant(self.code.ty(x), 0);
        let is_large = self.compare(Direction::Lt, Signed, x, zero);
        self.choose(is_large, large, small)
    }
}
