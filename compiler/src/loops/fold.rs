//! Evaluates primitives on constants, to the bits that generated code would give.

use super::{Primitive, Signedness, Type};
use hlojit_ir::op::Direction;
use hlojit_runtime::{Target, math};
use std::cmp::Ordering;

/// `from` is the type of the first operand and `to` that of the result, whose unused high bits are unspecified.
pub(super) fn evaluate(primitive: Primitive, operands: &[u64], from: Type, to: Type, target: Target) -> u64 {
    let operand = |i: usize| operands.get(i).copied().unwrap_or(0);
    let [a, b, c] = [operand(0), operand(1), operand(2)];
    match primitive {
        Primitive::Select => [c, b][a as usize],
        Primitive::Bitcast => a,
        Primitive::Convert(signedness) => convert(a, signedness, from, to),
        Primitive::Compare(direction, _) if from.is_float() => {
            holds(direction, from.float_value(a).partial_cmp(&from.float_value(b))).into()
        }
        Primitive::Compare(direction, signedness) => {
            holds(direction, Some(integer(a, signedness, from).cmp(&integer(b, signedness, from)))).into()
        }
        _ if from.is_float() => float_operation(primitive, [a, b, c], from, target),
        _ => integer_operation(primitive, a, b, from),
    }
}

fn holds(direction: Direction, order: Option<Ordering>) -> bool {
    match direction {
        Direction::Eq => order.is_some_and(Ordering::is_eq),
        Direction::Ne => !order.is_some_and(Ordering::is_eq),
        Direction::Lt => order.is_some_and(Ordering::is_lt),
        Direction::Le => order.is_some_and(Ordering::is_le),
        Direction::Gt => order.is_some_and(Ordering::is_gt),
        Direction::Ge => order.is_some_and(Ordering::is_ge),
    }
}

fn integer(bits: u64, signedness: Signedness, ty: Type) -> i128 {
    let unused = 64 - ty.bits();
    match signedness {
        Signedness::Signed => (((bits << unused) as i64) >> unused).into(),
        Signedness::Unsigned => bits.into(),
    }
}

fn convert(a: u64, signedness: Signedness, from: Type, to: Type) -> u64 {
    match (from.is_float(), to, signedness) {
        (true, Type::F32 | Type::F64, _) => to.float_bits(from.float_value(a)),
        (true, Type::I64, Signedness::Signed) => from.float_value(a) as i64 as u64,
        (true, Type::I64, Signedness::Unsigned) => from.float_value(a) as u64,
        (true, _, Signedness::Signed) => from.float_value(a) as i32 as u64,
        (true, _, Signedness::Unsigned) => (from.float_value(a) as u32).into(),
        (false, Type::F32, _) => (integer(a, signedness, from) as f32).to_bits().into(),
        (false, Type::F64, _) => (integer(a, signedness, from) as f64).to_bits(),
        (false, _, _) => integer(a, signedness, from) as u64,
    }
}

fn integer_operation(primitive: Primitive, a: u64, b: u64, ty: Type) -> u64 {
    let read = |bits, signedness| integer(bits, signedness, ty);
    let count = b % u64::from(ty.bits());
    match primitive {
        Primitive::Add => a.wrapping_add(b),
        Primitive::Subtract => a.wrapping_sub(b),
        Primitive::Multiply => a.wrapping_mul(b),
        Primitive::MultiplyHigh(s) => (read(a, s).wrapping_mul(read(b, s)) >> ty.bits()) as u64,
        Primitive::Divide(s) => (read(a, s) / read(b, s)) as u64,
        Primitive::Remainder(s) => (read(a, s) % read(b, s)) as u64,
        Primitive::Minimum(s) => read(a, s).min(read(b, s)) as u64,
        Primitive::Maximum(s) => read(a, s).max(read(b, s)) as u64,
        Primitive::Negate => a.wrapping_neg(),
        Primitive::Abs => read(a, Signedness::Signed).unsigned_abs() as u64,
        Primitive::And => a & b,
        Primitive::Or => a | b,
        Primitive::Xor => a ^ b,
        Primitive::Not => !a,
        Primitive::ShiftLeft => a << count,
        Primitive::ShiftRight(s) => (read(a, s) >> count) as u64,
        Primitive::LeadingZeros => (a.leading_zeros() + ty.bits() - 64).into(),
        Primitive::PopulationCount => a.count_ones().into(),
        _ => unreachable!("{primitive:?} does not apply to {ty:?}"),
    }
}

/// Works in `f64`, which has enough digits that rounding a basic operation again to `f32` is harmless.
fn float_operation(primitive: Primitive, bits: [u64; 3], ty: Type, target: Target) -> u64 {
    let sign = ty.sign_bit();
    let [a, b, c] = bits.map(|bits| ty.float_value(bits));
    let result = match primitive {
        Primitive::Negate => return bits[0] ^ sign,
        Primitive::Abs => return bits[0] & !sign,
        Primitive::Add => a + b,
        Primitive::Subtract => a - b,
        Primitive::Multiply => a * b,
        Primitive::Divide(_) => a / b,
        Primitive::MultiplyAdd if ty == Type::F32 => (a as f32).mul_add(b as f32, c as f32).into(),
        Primitive::MultiplyAdd => a.mul_add(b, c),
        Primitive::Minimum(_) | Primitive::Maximum(_) if a.is_nan() || b.is_nan() => f64::NAN,
        Primitive::Minimum(_) => std::cmp::min_by(a, b, f64::total_cmp),
        Primitive::Maximum(_) => std::cmp::max_by(a, b, f64::total_cmp),
        Primitive::Sqrt => a.sqrt(),
        Primitive::Floor => a.floor(),
        Primitive::Ceil => a.ceil(),
        Primitive::Truncate => a.trunc(),
        Primitive::RoundToEven => a.round_ties_even(),
        Primitive::Math(function) if ty == Type::F32 => math::evaluate_f32(target, function, a as f32, b as f32).into(),
        Primitive::Math(function) => math::evaluate_f64(target, function, a, b),
        _ => unreachable!("{primitive:?} does not apply to {ty:?}"),
    };
    ty.float_bits(result)
}
