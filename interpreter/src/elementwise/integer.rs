//! Integers and predicates. Results are exact, or right in their low 128 bits, and the caller wraps them.

use crate::scalar::Scalar;
use hlojit_ir::ElementType;
use hlojit_ir::op::{BinaryOp, UnaryOp};

pub fn unary(op: UnaryOp, operand: Scalar) -> i128 {
    use UnaryOp::*;
    let x = operand.integer();
    match op {
        Abs => x.abs(),
        Clz => (operand.bits.leading_zeros() - (128 - operand.element.bits())).into(),
        Negate => -x,
        Not if operand.element == ElementType::Pred => 1 - x,
        Not => !x,
        Popcnt => operand.bits.count_ones().into(),
        Sign => x.signum(),
        _ => unreachable!("the verifier refuses {} of integers", op.name()),
    }
}

pub fn binary(op: BinaryOp, lhs: Scalar, rhs: Scalar) -> i128 {
    use BinaryOp::*;
    let (x, y) = (lhs.integer(), rhs.integer());
    let width = lhs.element.bits();
    // A count is unsigned, and one of the full width already shifts every bit out.
    let shift = rhs.bits.min(width.into());
    match op {
        Add => x + y,
        And => x & y,
        Divide => x.checked_div(y).unwrap_or(-1),
        Maximum => x.max(y),
        Minimum => x.min(y),
        MulHi => x.wrapping_mul(y) >> width,
        Multiply => x.wrapping_mul(y),
        Or => x | y,
        Power => power(x, y),
        Remainder => x.checked_rem(y).unwrap_or(x),
        ShiftLeft => x << shift,
        ShiftRightArithmetic => lhs.sign_extended() >> shift,
        ShiftRightLogical => (lhs.bits >> shift) as i128,
        Subtract => x - y,
        Xor => x ^ y,
        Atan2 | Complex => unreachable!("the verifier refuses {} of integers", op.name()),
    }
}

fn power(mut base: i128, exponent: i128) -> i128 {
    if exponent < 0 && base.abs() != 1 {
        return 0;
    }
    let (mut result, mut remaining) = (1i128, exponent.unsigned_abs());
    while remaining != 0 {
        if remaining % 2 == 1 {
            result = result.wrapping_mul(base);
        }
        base = base.wrapping_mul(base);
        remaining /= 2;
    }
    result
}
