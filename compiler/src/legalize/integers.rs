//! What wide code lacks for vectors of integers.

use super::Legalizer;
use crate::loops::Primitive::{self, *};
use crate::loops::Signedness::{self, Signed, Unsigned};
use crate::loops::Type;
use crate::vector::{Op, Register, RegisterType, Registers};
use hlojit_ir::op::Direction;

const WORD_BITS: u64 = 32;

impl Legalizer<'_> {
    pub(super) fn apply_to_integers(
        &mut self,
        primitive: Primitive,
        operands: Registers,
        ty: RegisterType,
    ) -> Register {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let has_avx512 = self.capabilities.has_avx512;
        let is_missing = ty.element == Type::I64 && !has_avx512;
        match primitive {
            Negate => {
                let zero = self.code.constant(ty, 0);
                self.code.apply(Subtract, &[zero, a])
            }
            Minimum(_) | Maximum(_) | Abs if is_missing => self.by_comparison(primitive, a, b),
            Multiply if is_missing => self.multiply_long(a, b),
            MultiplyHigh(signedness) if ty.element == Type::I32 => self.multiply_high_words(a, b, signedness),
            Compare(direction, signedness) if !has_avx512 => self.compare_by_greater(direction, signedness, a, b),
            ShiftLeft | ShiftRight(_) => self.shift(primitive, a, b),
            _ => self.code.compute(Op::Apply(primitive, operands), ty),
        }
    }

    /// The minimum, maximum or magnitude of integers, as a choice.
    pub(super) fn by_comparison(&mut self, primitive: Primitive, a: Register, b: Register) -> Register {
        let (direction, signedness, other) = match primitive {
            Minimum(signedness) => (Direction::Gt, signedness, b),
            Maximum(signedness) => (Direction::Lt, signedness, b),
            _ => (Direction::Lt, Signed, self.expand(Negate, &[a])),
        };
        let takes_other = self.compare(direction, signedness, a, other);
        self.choose(takes_other, other, a)
    }

    /// AVX2 asks only whether signed integers are equal or greater.
    fn compare_by_greater(
        &mut self,
        direction: Direction,
        signedness: Signedness,
        a: Register,
        b: Register,
    ) -> Register {
        let (asked, operands, is_negated) = match direction {
            Direction::Eq => (Direction::Eq, [a, b], false),
            Direction::Ne => (Direction::Eq, [a, b], true),
            Direction::Gt => (Direction::Gt, [a, b], false),
            Direction::Le => (Direction::Gt, [a, b], true),
            Direction::Lt => (Direction::Gt, [b, a], false),
            Direction::Ge => (Direction::Gt, [b, a], true),
        };
        let sign_bit = self.code.ty(a).element.sign_bit();
        let is_signed = signedness == Signed || asked == Direction::Eq;
        let [a, b] = operands.map(|x| if is_signed { x } else { self.code.apply_with(Xor, x, sign_bit) });
        let answer = self.code.compare(asked, Signed, a, b);
        if is_negated { self.expand(Not, &[answer]) } else { answer }
    }

    fn high_halves(&mut self, lanes: Register) -> Register {
        self.code.apply_with(ShiftRight(Unsigned), lanes, WORD_BITS)
    }

    /// Of 64-bit lanes, from their halves.
    fn multiply_long(&mut self, a: Register, b: Register) -> Register {
        let ty = self.code.ty(a);
        let [a_high, b_high] = [a, b].map(|factor| self.high_halves(factor));
        let [low, first, second] = [[a, b], [a_high, b], [a, b_high]]
            .map(|factors| self.code.compute(Op::MultiplyEven(factors, Unsigned), ty));
        let middle = self.code.apply(Add, &[first, second]);
        let raised = self.code.apply_with(ShiftLeft, middle, WORD_BITS);
        self.code.apply(Add, &[low, raised])
    }

    /// The even and the odd lanes take one multiplication each.
    fn multiply_high_words(&mut self, a: Register, b: Register, signedness: Signedness) -> Register {
        let ty = self.code.ty(a);
        let pairs = ty.divided_into(Type::I64);
        let even = [a, b].map(|factor| self.code.reinterpret(factor, pairs));
        let is_uniform = self.code.uniform_bits(b).is_some();
        let odd = [self.high_halves(even[0]), if is_uniform { even[1] } else { self.high_halves(even[1]) }];
        let products = [even, odd].map(|factors| self.code.compute(Op::MultiplyEven(factors, signedness), pairs));
        let high_half = |at: usize| Some(at / 4 % 2 * ty.bytes() + at / 8 * 8 + 4 + at % 4);
        self.pick_bytes(products, high_half, ty)
    }

    /// The instructions shift everything out by a count that is too large, where the primitive wraps the count.
    fn shift(&mut self, shift: Primitive, a: Register, count: Register) -> Register {
        let ty = self.code.ty(a);
        let last_bit = u64::from(ty.element.bits()) - 1;
        let Some(count) = self.code.uniform_bits(count).map(|count| count & last_bit) else {
            let wrapped = self.code.apply_with(And, count, last_bit);
            return self.code.apply(shift, &[a, wrapped]);
        };
        let lacks_signed = ty.element == Type::I8 || ty.element == Type::I64 && !self.capabilities.has_avx512;
        if shift == ShiftRight(Signed) && lacks_signed {
            // Flipping the shifted sign and taking it away again spreads it upwards.
            let sign = ty.element.sign_bit() >> count;
            let shifted = self.expand_with(ShiftRight(Unsigned), a, count);
            let flipped = self.code.apply_with(Xor, shifted, sign);
            return self.code.apply_with(Subtract, flipped, sign);
        }
        if ty.element != Type::I8 {
            return self.code.apply_with(shift, a, count);
        }
        // Bytes are shifted in pairs, and then lose the bits of their neighbours.
        let pairs = self.code.reinterpret(a, ty.divided_into(Type::I16));
        let shifted = self.code.apply_with(shift, pairs, count);
        let bytes = self.code.reinterpret(shifted, ty);
        let kept = if shift == ShiftLeft { u8::MAX << count } else { u8::MAX >> count };
        self.code.apply_with(And, bytes, kept.into())
    }
}
