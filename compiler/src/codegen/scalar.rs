//! The scalar instruction for each primitive.

use super::emitter::scalar_type;
use crate::loops::{Primitive, Signedness, Signedness::*, Type, has_fma_instruction};
use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData};
use hlojit_ir::op::Direction;
use hlojit_runtime::Symbol;

/// What to call for a primitive that has no instruction.
pub(super) fn runtime_function(primitive: Primitive, ty: Type) -> Option<Symbol> {
    match primitive {
        Primitive::Math(function) => Some(Symbol::MathScalar(function, ty.precision())),
        Primitive::MultiplyAdd if !has_fma_instruction() => Some(Symbol::MultiplyAdd(ty.precision())),
        _ => None,
    }
}

/// `from` is the type of the first operand. Most of these instructions take vectors too.
pub(super) fn emit(
    cursor: &mut FuncCursor<'_>,
    primitive: Primitive,
    operands: &[ir::Value],
    from: Type,
    to: Type,
) -> ir::Value {
    let (a, b) = (operands[0], operands[operands.len().min(2) - 1]);
    let (ins, is_float) = (cursor.ins(), from.is_float());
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
        Primitive::Not if from == Type::Bool => ins.bxor_imm_u(a, 1),
        Primitive::Not => ins.bnot(a),
        Primitive::ShiftLeft => ins.ishl(a, b),
        Primitive::ShiftRight(Signed) => ins.sshr(a, b),
        Primitive::ShiftRight(Unsigned) => ins.ushr(a, b),
        Primitive::LeadingZeros => ins.clz(a),
        Primitive::PopulationCount => ins.popcnt(a),
        Primitive::Compare(direction, signedness) => ins.icmp(integer_condition(direction, signedness), a, b),
        Primitive::Select => ins.select(a, b, operands[2]),
        Primitive::Bitcast => ins.bitcast(scalar_type(to), MemFlagsData::new(), a),
        Primitive::Convert(signedness) => convert(cursor, a, signedness, from, to),
        Primitive::Math(_) => unreachable!("mathematical functions are calls"),
    }
}

fn convert(cursor: &mut FuncCursor<'_>, a: ir::Value, signedness: Signedness, from: Type, to: Type) -> ir::Value {
    let (ins, ty, is_widening) = (cursor.ins(), scalar_type(to), to.bits() > from.bits());
    match (from.is_float(), to.is_float(), signedness) {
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
