//! Arithmetic on `f32` and `f64`, other than what the runtime computes.

use crate::loops::{Primitive, Signedness::Signed, Type, Value, Values};
use hlojit_ir::op::{BinaryOp, Direction, UnaryOp};

pub(super) fn unary(values: &mut Values, op: UnaryOp, x: Value) -> Value {
    let ty = values.ty(x);
    match op {
        UnaryOp::Abs => values.unary(Primitive::Abs, x),
        UnaryOp::Negate => values.unary(Primitive::Negate, x),
        UnaryOp::Ceil => values.unary(Primitive::Ceil, x),
        UnaryOp::Floor => values.unary(Primitive::Floor, x),
        UnaryOp::RoundToEven => values.unary(Primitive::RoundToEven, x),
        UnaryOp::Sqrt => values.unary(Primitive::Sqrt, x),
        UnaryOp::Rsqrt => {
            let (one, root) = (values.float(ty, 1.0), values.unary(Primitive::Sqrt, x));
            values.binary(Primitive::Divide(Signed), one, root)
        }
        UnaryOp::IsFinite => {
            let (size, infinity) = (values.unary(Primitive::Abs, x), values.float(ty, f64::INFINITY));
            values.compare(Direction::Lt, Signed, size, infinity)
        }
        UnaryOp::RoundAwayFromZero => {
            // Adding one half itself would carry the number just below it up to one.
            let below_half = if ty == Type::F32 { 0.5f32.next_down().into() } else { 0.5f64.next_down() };
            let nudge = with_sign_of(values, below_half, x);
            let nudged = values.binary(Primitive::Add, x, nudge);
            values.unary(Primitive::Truncate, nudged)
        }
        UnaryOp::Sign => {
            let (size, zero) = (values.unary(Primitive::Abs, x), values.float(ty, 0.0));
            let (has_sign, unit) = (values.compare(Direction::Gt, Signed, size, zero), with_sign_of(values, 1.0, x));
            values.select(has_sign, unit, x)
        }
        _ => unreachable!("{} on floats is refused or is a runtime function", op.name()),
    }
}

pub(super) fn binary(values: &mut Values, op: BinaryOp, a: Value, b: Value) -> Value {
    // The legaliser has shorter forms of these when the second operand is the constant.
    let constant_last = if values.bits_of(a).is_some() { (b, a) } else { (a, b) };
    let (primitive, (a, b)) = match op {
        BinaryOp::Add => (Primitive::Add, (a, b)),
        BinaryOp::Subtract => (Primitive::Subtract, (a, b)),
        BinaryOp::Multiply => (Primitive::Multiply, (a, b)),
        BinaryOp::Minimum => (Primitive::Minimum(Signed), constant_last),
        BinaryOp::Maximum => (Primitive::Maximum(Signed), constant_last),
        BinaryOp::Divide => match exact_reciprocal(values, b) {
            Some(reciprocal) => (Primitive::Multiply, (a, reciprocal)),
            None => (Primitive::Divide(Signed), (a, b)),
        },
        _ => unreachable!("{} on floats is refused or is a runtime function", op.name()),
    };
    values.binary(primitive, a, b)
}

/// An integer that orders floats as -NaN < -inf < -0 < +0 < +inf < +NaN.
pub(super) fn rank(values: &mut Values, x: Value) -> Value {
    let ty = values.ty(x).integer();
    let bits = values.bitcast(x, ty);
    let sign = values.binary_with(Primitive::ShiftRight(Signed), bits, (ty.bits() - 1).into());
    let flips = values.binary_with(Primitive::And, sign, (ty.mask() >> 1) as i64);
    values.binary(Primitive::Xor, bits, flips)
}

fn with_sign_of(values: &mut Values, size: f64, x: Value) -> Value {
    let (ty, integer) = (values.ty(x), values.ty(x).integer());
    let (size, bits) = (values.float(ty, size), values.bitcast(x, integer));
    let (size, sign) = (values.bitcast(size, integer), values.binary_with(Primitive::And, bits, 1 << (ty.bits() - 1)));
    let signed = values.binary(Primitive::Or, sign, size);
    values.bitcast(signed, ty)
}

/// The reciprocal of a constant power of two, where multiplying by it gives the same bits as dividing.
fn exact_reciprocal(values: &mut Values, divisor: Value) -> Option<Value> {
    let (ty, bits) = (values.ty(divisor), values.bits_of(divisor)?);
    let number = ty.float_value(bits);
    let is_moderate_power_of_two = number.to_bits() << 12 == 0 && (1e-30..1e30).contains(&number.abs());
    is_moderate_power_of_two.then(|| values.float(ty, number.recip()))
}
