//! What wide code lacks for scalars. It computes on integers of 32 and 64 bits, and on floats it has only arithmetic
//! and order.

use super::Legalizer;
use crate::loops::Primitive::{self, *};
use crate::loops::Signedness::{self, Unsigned};
use crate::loops::Type;
use crate::vector::{Op, Register, RegisterType, Registers};
use hlojit_ir::op::Direction;

impl Legalizer<'_> {
    pub(super) fn apply_to_scalars(&mut self, primitive: Primitive, operands: Registers, ty: RegisterType) -> Register {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let from = self.code.ty(if primitive == Select { b } else { a }).element;
        match primitive {
            Convert(signedness) => self.convert(a, signedness, ty),
            FromHalf | ToHalf => self.in_first_lane(primitive, &operands, ty),
            Select
            | Negate
            | Abs
            | Minimum(_)
            | Maximum(_)
            | Floor
            | Ceil
            | Truncate
            | RoundToEven
            | Compare(Direction::Eq | Direction::Ne, _)
                if from.is_float() =>
            {
                self.in_first_lane(primitive, &operands, ty)
            }
            Minimum(_) | Maximum(_) | Abs => self.by_comparison(primitive, a, b),
            _ if from.bits() < 32
                && let Some(signedness) = extension_for(primitive) =>
            {
                self.in_a_word(primitive, &operands, signedness, ty)
            }
            _ => self.code.compute(Op::Apply(primitive, operands), ty),
        }
    }

    fn in_first_lane(&mut self, primitive: Primitive, operands: &[Register], ty: RegisterType) -> Register {
        let capabilities = self.capabilities;
        let last = capabilities.vector(self.code.ty(operands[operands.len() - 1]).element).holding(1);
        let vector_of = |element: Type| match element {
            Type::Bool => last.condition(),
            _ => capabilities.vector(element).holding(1),
        };
        let vector = |&scalar: &Register| {
            let ty = vector_of(self.code.ty(scalar).element);
            match self.code.uniform_bits(scalar) {
                Some(bits) => self.code.constant(ty, bits),
                None => self.legal(Op::First(scalar), ty),
            }
        };
        let vectors = operands.iter().map(vector).collect();
        let result = self.apply(primitive, vectors, vector_of(ty.element));
        self.legal(Op::Extract(result, 0), ty)
    }

    /// Computes on operands of 8 or 16 bits by extending them.
    fn in_a_word(
        &mut self,
        primitive: Primitive,
        operands: &[Register],
        signedness: Signedness,
        ty: RegisterType,
    ) -> Register {
        let bits = u64::from(self.code.ty(operands[0]).element.bits());
        let mut words: Registers =
            operands.iter().map(|&operand| self.resize_scalar(operand, signedness, Type::I32)).collect();
        let result = match primitive {
            Compare(direction, _) => return self.code.compare(direction, signedness, words[0], words[1]),
            MultiplyHigh(_) => {
                let product = self.code.apply(Multiply, &words);
                self.code.apply_with(ShiftRight(signedness), product, bits)
            }
            LeadingZeros => {
                let zeros = self.code.apply(LeadingZeros, &words);
                self.code.apply_with(Subtract, zeros, 32 - bits)
            }
            _ => {
                if primitive.is_shift() {
                    words[1] = self.code.apply_with(And, words[1], bits - 1);
                }
                self.code.apply(primitive, &words)
            }
        };
        self.resize_scalar(result, signedness, ty.element)
    }
}

/// How small integers must be extended for a primitive whose result depends on the bits above theirs.
fn extension_for(primitive: Primitive) -> Option<Signedness> {
    match primitive {
        Compare(_, own) | ShiftRight(own) | MultiplyHigh(own) | Divide(own) | Remainder(own) => Some(own),
        ShiftLeft | LeadingZeros | PopulationCount => Some(Unsigned),
        _ => None,
    }
}
