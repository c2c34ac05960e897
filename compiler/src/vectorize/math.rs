//! Puts the runtime's formula for a mathematical function inline, which gives the runtime's bits.

use super::Vectorizer;
use crate::loops::Primitive::{self, *};
use crate::loops::Signedness::{Signed, Unsigned};
use crate::loops::{Lanes, Value};
use crate::vector::{Builder, Op, Register, Registers};
use hlojit_ir::op::Direction;
use hlojit_runtime::Symbol;
use hlojit_runtime::math::{self, Operator, Recipe, Step};

/// The computation of one register of results.
struct Progress<'a> {
    lanes: &'a [Value],
    operands: Registers,
    results: Vec<Register>,
}

impl Vectorizer<'_> {
    pub(super) fn emit_formula(&mut self, function: math::Function, lanes: &[Value], operands: &[Lanes]) {
        let full = self.capabilities.vector(self.values.ty(lanes[0]));
        let precision = full.element.precision();
        let recipe = Recipe::of(function, precision).expect("only a function with a formula is given vectors");
        let start = |(number, lanes): (usize, _)| {
            let count = <[Value]>::len(lanes);
            let vector = |operand: &Lanes| self.vector(&operand[number * full.lanes()..][..count], full.holding(count));
            Progress { lanes, operands: operands.iter().map(vector).collect(), results: Vec::new() }
        };
        let mut registers: Vec<_> = lanes.chunks(full.lanes()).enumerate().map(start).collect();
        // Most steps wait for the one before, so the registers take turns.
        for step in &recipe.steps {
            for Progress { operands, results, .. } in &mut registers {
                results.push(take_step(&mut self.code, step, operands, results));
            }
        }
        for Progress { lanes, operands, results } in registers {
            let formula = [results[recipe.result], results[recipe.is_valid]];
            let operands = formula.into_iter().chain(operands).collect();
            let mend = Op::Mend { function: Symbol::MathSlice(function, precision), operands, count: lanes.len() };
            let mended = self.code.compute(mend, self.code.ty(formula[0]));
            self.hold(lanes, mended);
        }
    }
}

fn take_step(code: &mut Builder, step: &Step, operands: &[Register], results: &[Register]) -> Register {
    let ty = code.ty(operands[0]);
    match *step {
        Step::Operand(number) => operands[number.min(operands.len() - 1)],
        Step::Constant(bits) => code.constant(ty, bits),
        Step::Binary(operator, inputs) => binary(code, operator, inputs.map(|input| results[input])),
        Step::MultiplyAdd(inputs) => code.apply(MultiplyAdd, &inputs.map(|input| results[input])),
        Step::Sqrt(input) => code.apply(Sqrt, &[results[input]]),
        Step::ShiftLeft(input, count) => shift_bits(code, ShiftLeft, results[input], count),
        Step::ShiftRight(input, count) => shift_bits(code, ShiftRight(Unsigned), results[input], count),
        Step::LookUp(input, ref table) => {
            let indices = code.reinterpret(results[input], ty.integers());
            code.compute(Op::LookUp(indices, table.clone()), ty)
        }
        Step::IsOdd(input) => {
            let bits = code.reinterpret(results[input], ty.integers());
            let one = code.constant(ty.integers(), 1);
            let lowest = code.apply(And, &[bits, one]);
            code.compare(Direction::Eq, Signed, lowest, one)
        }
        Step::Select([condition, yes, no]) => code.select(results[condition], results[yes], results[no]),
    }
}

fn binary(code: &mut Builder, operator: Operator, [a, b]: [Register; 2]) -> Register {
    let primitive = match operator {
        Operator::Add => Add,
        Operator::Subtract => Subtract,
        Operator::Multiply => Multiply,
        Operator::Divide => Divide(Signed),
        Operator::And => And,
        Operator::Or => Or,
        Operator::Xor => Xor,
        Operator::Minimum => return code.beyond_or(true, a, b),
        Operator::Maximum => return code.beyond_or(false, a, b),
        Operator::Less => return code.compare(Direction::Lt, Signed, a, b),
        Operator::AtMost => return code.compare(Direction::Le, Signed, a, b),
        Operator::AddBits => return on_bits(code, Add, [a, b]),
        Operator::SubtractBits => return on_bits(code, Subtract, [a, b]),
    };
    code.apply(primitive, &[a, b])
}

fn on_bits(code: &mut Builder, primitive: Primitive, operands: [Register; 2]) -> Register {
    let ty = code.ty(operands[0]);
    let bits = operands.map(|operand| code.reinterpret(operand, ty.integers()));
    let result = code.apply(primitive, &bits);
    code.reinterpret(result, ty)
}

fn shift_bits(code: &mut Builder, shift: Primitive, floats: Register, count: u32) -> Register {
    let ty = code.ty(floats);
    let bits = code.reinterpret(floats, ty.integers());
    let shifted = code.apply_with(shift, bits, count.into());
    code.reinterpret(shifted, ty)
}
