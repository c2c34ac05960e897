//! The elementwise operations that mix the parts of complex numbers.

use super::formula::{Complex, Real, complex};
use super::functions::{self, divide, extreme};
use crate::graph::NodeId;
use crate::import::{Importer, Tree};
use hlojit_ir::op::{BinaryOp, Direction, UnaryOp};
use hlojit_ir::{ArrayShape, ElementType, Op};
use std::cell::RefCell;

impl Importer<'_> {
    /// Writes the operation as a function of scalars, and applies that to the parts of the operands.
    pub(super) fn complex_elementwise(&mut self, op: &Op, operands: &[Tree], shape: &ArrayShape) -> Vec<NodeId> {
        let parts = operands.iter().flat_map(Tree::leaves);
        let parts: Vec<_> = parts.map(|part| self.builder.splat(part, &shape.dims)).collect();
        let builder = RefCell::new(self.builder.nested());
        let element = self.builder[parts[0]].element;
        let parameter = || Real { builder: &builder, node: builder.borrow_mut().parameter(element, &[]) };
        let arguments: Vec<_> = operands.iter().map(|_| complex(parameter(), parameter())).collect();
        let results = evaluate(op, &arguments).iter().map(|result| result.node).collect();
        let function = builder.into_inner().finish_function(results).expect("formulas are elementwise");
        self.builder.apply_pointwise(&function, &parts)
    }
}

/// The parts of the result. `c64` functions are computed in `f64` and rounded once.
fn evaluate<'a>(op: &Op, arguments: &[Complex<'a>]) -> Vec<Real<'a>> {
    let wide = |z: Complex<'a>| z.map(|part| part.convert(ElementType::F64));
    let result = match (op, arguments) {
        (Op::Unary(UnaryOp::Abs), &[z]) => return vec![functions::abs(z)],
        (Op::Compare(comparison), &[x, y]) if comparison.direction == Direction::Eq => return vec![x.equals(y)],
        (Op::Compare(_), &[x, y]) => return vec![x.equals(y).apply(UnaryOp::Not)],
        (Op::Clamp, &[low, z, high]) => extreme(Direction::Lt, extreme(Direction::Gt, z, low), high),
        (Op::Binary(BinaryOp::Maximum), &[x, y]) => extreme(Direction::Gt, x, y),
        (Op::Binary(BinaryOp::Minimum), &[x, y]) => extreme(Direction::Lt, x, y),
        (Op::Binary(BinaryOp::Multiply), &[x, y]) => x * y,
        (Op::Binary(BinaryOp::Divide), &[x, y]) => divide(wide(x), wide(y)),
        (Op::Binary(BinaryOp::Power), &[x, y]) => functions::power(wide(x), wide(y)),
        (Op::Binary(BinaryOp::Atan2), &[y, x]) => functions::atan2(wide(y), wide(x)),
        (Op::Unary(op), &[z]) => unary(*op, wide(z)),
        _ => unreachable!("the verifier refuses {} of complex numbers", op.opcode()),
    };
    [result.re, result.im].map(|part| part.convert(arguments[0].re.element())).into()
}

fn unary(op: UnaryOp, z: Complex) -> Complex {
    use UnaryOp::*;
    match op {
        Acos => functions::acos(z),
        Acosh => functions::acosh(z),
        Asin => functions::asin(z),
        Asinh => functions::asin(z.times_i()).over_i(),
        Atan => functions::atanh(z.times_i()).over_i(),
        Atanh => functions::atanh(z),
        Cos => functions::cosh(z.times_i()),
        Cosh => functions::cosh(z),
        Exp => functions::exp(z),
        Exp2 => functions::exp2(z),
        Expm1 => functions::expm1(z),
        Log => functions::log(z),
        Log1p => functions::log1p(z),
        Log2 => functions::log2(z),
        Logistic => divide(z.constant(1.0), functions::exp(-z).plus(1.0)),
        Rsqrt => divide(z.constant(1.0), functions::sqrt(z)),
        Sign => functions::sign(z),
        Sin => functions::sinh(z.times_i()).over_i(),
        Sinh => functions::sinh(z),
        Sqrt => functions::sqrt(z),
        Tan => functions::tanh(z.times_i()).over_i(),
        Tanh => functions::tanh(z),
        Abs | Imag | Negate | Real => unreachable!("{} is imported without widening", op.name()),
        _ => unreachable!("the verifier refuses {} of complex numbers", op.name()),
    }
}
