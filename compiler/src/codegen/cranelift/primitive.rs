//! The instruction for each legal primitive, on scalars or vectors.

use super::signature::machine_type;
use crate::loops::{Primitive, Signedness, Signedness::*, Type};
use crate::vector::RegisterType;
use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder};
use hlojit_ir::op::Direction;

/// `from` is the element type of the first operand.
pub(super) fn instruction<'f>(
    ins: impl InstBuilder<'f>,
    primitive: Primitive,
    operands: &[ir::Value],
    from: Type,
    to: RegisterType,
) -> ir::Value {
    let (a, b) = (operands[0], operands[operands.len().min(2) - 1]);
    let is_float = from.is_float();
    match primitive {
        Primitive::Add if is_float => ins.fadd(a, b),
        Primitive::Subtract if is_float => ins.fsub(a, b),
        Primitive::Multiply if is_float => ins.fmul(a, b),
        Primitive::Divide(_) if is_float => ins.fdiv(a, b),
        Primitive::Minimum(_) if is_float => ins.fmin(a, b),
        Primitive::Maximum(_) if is_float => ins.fmax(a, b),
        Primitive::Negate if is_float => ins.fneg(a),
        Primitive::Abs if is_float => ins.fabs(a),
        Primitive::Compare(direction, _) if is_float => ins.fcmp(float_condition(direction), a, b),
        Primitive::MultiplyAdd => ins.fma(a, b, operands[2]),
        Primitive::Sqrt => ins.sqrt(a),
        Primitive::Floor => ins.floor(a),
        Primitive::Ceil => ins.ceil(a),
        Primitive::Truncate => ins.trunc(a),
        Primitive::RoundToEven => ins.nearest(a),
        Primitive::Add => ins.iadd(a, b),
        Primitive::Subtract => ins.isub(a, b),
        Primitive::Multiply => ins.imul(a, b),
        Primitive::MultiplyHigh(Signed) => ins.smulhi(a, b),
        Primitive::MultiplyHigh(Unsigned) => ins.umulhi(a, b),
        Primitive::Divide(Signed) => ins.sdiv(a, b),
        Primitive::Divide(Unsigned) => ins.udiv(a, b),
        Primitive::Remainder(Signed) => ins.srem(a, b),
        Primitive::Remainder(Unsigned) => ins.urem(a, b),
        Primitive::Minimum(Signed) => ins.smin(a, b),
        Primitive::Minimum(Unsigned) => ins.umin(a, b),
        Primitive::Maximum(Signed) => ins.smax(a, b),
        Primitive::Maximum(Unsigned) => ins.umax(a, b),
        Primitive::Negate => ins.ineg(a),
        Primitive::Abs => ins.iabs(a),
        Primitive::And => ins.band(a, b),
        Primitive::Or => ins.bor(a, b),
        Primitive::Xor => ins.bxor(a, b),
        Primitive::Not => ins.bnot(a),
        Primitive::ShiftLeft => ins.ishl(a, b),
        Primitive::ShiftRight(Signed) => ins.sshr(a, b),
        Primitive::ShiftRight(Unsigned) => ins.ushr(a, b),
        Primitive::LeadingZeros => ins.clz(a),
        Primitive::PopulationCount => ins.popcnt(a),
        Primitive::Compare(direction, signedness) => ins.icmp(integer_condition(direction, signedness), a, b),
        Primitive::Select => ins.select(a, b, operands[2]),
        Primitive::Convert(signedness) => convert(ins, a, signedness, from, to),
        Primitive::Math(_) | Primitive::Bitcast | Primitive::FromHalf | Primitive::ToHalf => {
            unreachable!("{primitive:?} is not legal")
        }
    }
}

fn convert<'f>(
    ins: impl InstBuilder<'f>,
    a: ir::Value,
    signedness: Signedness,
    from: Type,
    to: RegisterType,
) -> ir::Value {
    let (ty, is_widening) = (machine_type(to), to.element.bits() > from.bits());
    match (from.is_float(), to.element.is_float(), signedness) {
        (true, true, _) if is_widening => ins.fpromote(ty, a),
        (true, true, _) => ins.fdemote(ty, a),
        (true, false, Signed) => ins.fcvt_to_sint_sat(ty, a),
        (true, false, Unsigned) => ins.fcvt_to_uint_sat(ty, a),
        (false, true, Signed) => ins.fcvt_from_sint(ty, a),
        (false, true, Unsigned) => ins.fcvt_from_uint(ty, a),
        (false, false, Signed) if is_widening => ins.sextend(ty, a),
        (false, false, Unsigned) if is_widening => ins.uextend(ty, a),
        (false, false, _) => ins.ireduce(ty, a),
    }
}

fn float_condition(direction: Direction) -> FloatCC {
    match direction {
        Direction::Eq => FloatCC::Equal,
        Direction::Ne => FloatCC::NotEqual,
        Direction::Lt => FloatCC::LessThan,
        Direction::Le => FloatCC::LessThanOrEqual,
        Direction::Gt => FloatCC::GreaterThan,
        Direction::Ge => FloatCC::GreaterThanOrEqual,
    }
}

fn integer_condition(direction: Direction, signedness: Signedness) -> IntCC {
    let less = if signedness == Signed { IntCC::SignedLessThan } else { IntCC::UnsignedLessThan };
    match direction {
        Direction::Eq => IntCC::Equal,
        Direction::Ne => IntCC::NotEqual,
        Direction::Lt => less,
        Direction::Le => less.swap_args().complement(),
        Direction::Gt => less.swap_args(),
        Direction::Ge => less.complement(),
    }
}
