//! Puts the runtime's formula for a mathematical function inline, which gives the runtime's bits.

use super::Legalizer;
use crate::loops::Primitive::{self, *};
use crate::loops::Signedness::{Signed, Unsigned};
use crate::vector::{Op, Register, Registers};
use hlojit_ir::op::Direction;
use hlojit_runtime::Symbol;
use hlojit_runtime::math::{self, Operator, Recipe, Step};

impl Legalizer<'_> {
    pub(super) fn inline_math(&mut self, function: math::Function, operands: &[Register], count: usize) -> Register {
        let ty = self.code.ty(operands[0]);
        let precision = ty.element.precision();
        let recipe = Recipe::of(function, precision).expect("only a function with a formula is given vectors");
        let mut results: Vec<Register> = Vec::with_capacity(recipe.steps.len());
        for step in recipe.steps {
            results.push(match step {
                Step::Operand(number) => operands[number.min(operands.len() - 1)],
                Step::Constant(bits) => self.code.constant(ty, bits),
                Step::Binary(operator, inputs) => self.operator(operator, inputs.map(|input| results[input])),
                Step::MultiplyAdd(inputs) => self.code.apply(MultiplyAdd, &inputs.map(|input| results[input])),
                Step::Sqrt(input) => self.code.apply(Sqrt, &[results[input]]),
                Step::ShiftLeft(input, count) => self.shift_bits(ShiftLeft, results[input], count),
                Step::ShiftRight(input, count) => self.shift_bits(ShiftRight(Unsigned), results[input], count),
                Step::LookUp(input, table) => {
                    let indices = self.bits(results[input]);
                    self.code.compute(Op::LookUp(indices, table), ty)
                }
                Step::IsOdd(input) => {
                    let bits = self.bits(results[input]);
                    let one = self.code.constant(ty.integers(), 1);
                    let lowest = self.code.apply(And, &[bits, one]);
                    self.compare(Direction::Eq, Signed, lowest, one)
                }
                Step::Select([condition, yes, no]) => self.choose(results[condition], results[yes], results[no]),
            });
        }
        let formula = [results[recipe.result], results[recipe.is_valid]];
        let operands: Registers = formula.into_iter().chain(operands.iter().copied()).collect();
        self.code.compute(Op::Mend { function: Symbol::MathSlice(function, precision), operands, count }, ty)
    }

    fn operator(&mut self, operator: Operator, [a, b]: [Register; 2]) -> Register {
        let primitive = match operator {
            Operator::Add => Add,
            Operator::Subtract => Subtract,
            Operator::Multiply => Multiply,
            Operator::Divide => Divide(Signed),
            Operator::And => And,
            Operator::Or => Or,
            Operator::Xor => Xor,
            Operator::Minimum => return self.beyond_or(true, a, b),
            Operator::Maximum => return self.beyond_or(false, a, b),
            Operator::Less => return self.compare(Direction::Lt, Signed, a, b),
            Operator::AtMost => return self.compare(Direction::Le, Signed, a, b),
            Operator::AddBits => return self.on_bits(Add, [a, b]),
            Operator::SubtractBits => return self.on_bits(Subtract, [a, b]),
        };
        self.code.apply(primitive, &[a, b])
    }

    fn bits(&mut self, floats: Register) -> Register {
        self.code.reinterpret(floats, self.code.ty(floats).integers())
    }

    fn on_bits(&mut self, primitive: Primitive, operands: [Register; 2]) -> Register {
        let bits = operands.map(|operand| self.bits(operand));
        let result = self.code.apply(primitive, &bits);
        self.code.reinterpret(result, self.code.ty(operands[0]))
    }

    fn shift_bits(&mut self, shift: Primitive, floats: Register, count: u32) -> Register {
        let bits = self.bits(floats);
        let shifted = self.code.apply_with(shift, bits, count.into());
        self.code.reinterpret(shifted, self.code.ty(floats))
    }
}
