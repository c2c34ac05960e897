//! Expands the primitives that have no instruction, or a slow one.

use super::Legalizer;
use crate::loops::Primitive::{self, *};
use crate::loops::{Signedness, Type};
use crate::vector::{Op, Register, RegisterType, Registers};
use hlojit_ir::op::Direction;
use hlojit_runtime::Symbol;
use smallvec::smallvec;

impl Legalizer<'_> {
    pub(super) fn apply(&mut self, primitive: Primitive, operands: Registers, ty: RegisterType) -> Register {
        let a = operands[0];
        let element = ty.element;
        let sign_bit = 1 << (element.bits() - 1);
        match primitive {
            Bitcast => self.code.reinterpret(a, ty),
            Math(function) => {
                self.code.compute(Op::Evaluate(Symbol::MathScalar(function, element.precision()), operands), ty)
            }
            MultiplyAdd if !self.capabilities.has_fma => {
                self.code.compute(Op::Evaluate(Symbol::MultiplyAdd(element.precision()), operands), ty)
            }
            Not if ty == RegisterType::scalar(Type::Bool) => self.code.apply_with(Xor, a, 1),
            _ if !ty.is_vector() => self.code.compute(Op::Apply(primitive, operands), ty),
            // As bitwise operations, their constant leaves the loop.
            Negate if element.is_float() => self.code.apply_with(Xor, a, sign_bit),
            Abs if element.is_float() => self.code.apply_with(And, a, sign_bit - 1),
            Select => self.select(a, operands[1], operands[2]),
            Minimum(_) | Maximum(_) if element.is_float() && !self.capabilities.has_float_extremes => {
                self.float_extreme(matches!(primitive, Minimum(_)), a, operands[1])
            }
            Multiply if element == Type::I8 => self.multiply_bytes(a, operands[1]),
            MultiplyHigh(signedness) => self.multiply_high(a, operands[1], signedness),
            PopulationCount => self.population_count(a),
            _ => self.code.compute(Op::Apply(primitive, operands), ty),
        }
    }

    /// A general choice takes up to three instructions, but one with all bits set or none takes one.
    fn select(&mut self, mask: Register, yes: Register, no: Register) -> Register {
        let ty = self.code.ty(yes);
        let (primitive, other, is_inverted) = match [yes, no].map(|side| self.code.uniform_bits(side)) {
            [_, Some(0)] => (And, yes, false),
            [Some(0), _] => (And, no, true),
            [Some(bits), _] if bits == ty.element.mask() => (Or, no, false),
            _ => return self.code.compute(Op::Apply(Select, smallvec![mask, yes, no]), ty),
        };
        let bits = self.code.reinterpret(mask, ty);
        let bits = if is_inverted { self.code.apply(Not, &[bits]) } else { bits };
        self.code.apply(primitive, &[other, bits])
    }

    fn compare(&mut self, direction: Direction, a: Register, b: Register) -> Register {
        let mask = self.code.ty(a).with_element(Type::Bool);
        self.code.compute(Op::Apply(Compare(direction, Signedness::Signed), smallvec![a, b]), mask)
    }

    /// On x86, a comparison that picks between its own operands is one instruction. That gives its second operand for
    /// NaN and for equal zeros, so both orders are combined unless a constant rules those out.
    fn float_extreme(&mut self, is_minimum: bool, a: Register, b: Register) -> Register {
        let ty = self.code.ty(a);
        match self.code.uniform_bits(b).map(|bits| ty.element.float_value(bits)) {
            Some(bound) if bound.to_bits() == 0 && !is_minimum => {
                let vanishes = self.compare(Direction::Le, a, b);
                self.select(vanishes, b, a)
            }
            Some(bound) if bound != 0.0 && !bound.is_nan() => self.beyond_or(is_minimum, b, a),
            _ => {
                let both = [self.beyond_or(is_minimum, a, b), self.beyond_or(is_minimum, b, a)];
                if is_minimum {
                    return self.code.apply(Or, &both);
                }
                let ordered = self.code.apply(And, &both);
                let is_nan = self.code.compute(Op::Unordered([a, b]), ty.with_element(Type::Bool));
                let nan = self.code.reinterpret(is_nan, ty);
                self.code.apply(Or, &[ordered, nan])
            }
        }
    }

    /// `x` where it is strictly the more extreme.
    fn beyond_or(&mut self, is_minimum: bool, x: Register, otherwise: Register) -> Register {
        let (less, greater) = if is_minimum { (x, otherwise) } else { (otherwise, x) };
        let is_beyond = self.compare(Direction::Lt, less, greater);
        self.code.compute(Op::Apply(Select, smallvec![is_beyond, x, otherwise]), self.code.ty(x))
    }

    /// The even and the odd bytes take one multiplication of 16-bit lanes each.
    fn multiply_bytes(&mut self, a: Register, b: Register) -> Register {
        let ty = self.code.ty(a);
        let [a, b] = [a, b].map(|bytes| self.code.reinterpret(bytes, ty.divided_into(Type::I16)));
        let product = self.code.apply(Multiply, &[a, b]);
        let even = self.code.apply_with(And, product, 0x00ff);
        let odd_factors =
            [self.code.apply_with(ShiftRight(Signedness::Unsigned), a, 8), self.code.apply_with(And, b, 0xff00)];
        let odd = self.code.apply(Multiply, &odd_factors);
        let both = self.code.apply(Or, &[even, odd]);
        self.code.reinterpret(both, ty)
    }

    /// Of 32-bit lanes. A product of widened halves is one multiplication.
    fn multiply_high(&mut self, a: Register, b: Register, signedness: Signedness) -> Register {
        let ty = self.code.ty(a);
        let wide = ty.divided_into(Type::I64);
        let products = [0, wide.lanes()].map(|first| {
            let factors = [a, b].map(|factor| self.widen(factor, first, signedness, wide));
            self.code.apply(Multiply, &factors)
        });
        // Bytes 4 to 7 of each product.
        self.pick_bytes(products, |at| at / 4 * 8 + 4 + at % 4, ty)
    }

    /// Counts the bits of each byte, and adds the counts of a lane up in its lowest.
    fn population_count(&mut self, a: Register) -> Register {
        let ty = self.code.ty(a);
        let bytes = self.code.reinterpret(a, ty.divided_into(Type::I8));
        let counts = self.code.apply(PopulationCount, &[bytes]);
        let mut total = self.code.reinterpret(counts, ty);
        for step in 0..ty.lane_bytes().ilog2() {
            let upper = self.code.apply_with(ShiftRight(Signedness::Unsigned), total, 8 << step);
            total = self.code.apply(Add, &[total, upper]);
        }
        if ty.element == Type::I8 { total } else { self.code.apply_with(And, total, 0xff) }
    }
}
