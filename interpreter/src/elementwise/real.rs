//! Real floating-point numbers, computed in `f64` and rounded by the caller.
//!
//! An `f64` has more than twice the digits of any narrower type, so rounding its sum, product, quotient or square
//! root a second time gives the correctly rounded result.

use crate::scalar::Scalar;
use hlojit_ir::op::{BinaryOp, UnaryOp};
use hlojit_ir::{ElementKind, ElementType, Specials};

pub fn unary(op: UnaryOp, x: f64) -> f64 {
    use UnaryOp::*;
    match op {
        Abs => x.abs(),
        Acos => libm::acos(x),
        Acosh if x < 1.0 => f64::NAN,
        Acosh => libm::acosh(x),
        Asin => libm::asin(x),
        Asinh => libm::asinh(x),
        Atan => libm::atan(x),
        Atanh => libm::atanh(x),
        Cbrt => libm::cbrt(x),
        Ceil => x.ceil(),
        Cos => libm::cos(x),
        Cosh => libm::cosh(x),
        Erf => libm::erf(x),
        Exp => libm::exp(x),
        Exp2 => libm::exp2(x),
        Expm1 => libm::expm1(x),
        Floor => x.floor(),
        Imag => 0.0,
        IsFinite => x.is_finite().into(),
        Log => libm::log(x),
        Log1p => libm::log1p(x),
        Log2 => libm::log2(x),
        Logistic if x < 0.0 => libm::exp(x) / (1.0 + libm::exp(x)),
        Logistic => 1.0 / (1.0 + libm::exp(-x)),
        Negate => -x,
        Real => x,
        RoundAwayFromZero => x.round(),
        RoundToEven => x.round_ties_even(),
        Rsqrt => 1.0 / x.sqrt(),
        Sign if x == 0.0 || x.is_nan() => x,
        Sign => x.signum(),
        Sin => libm::sin(x),
        Sinh => libm::sinh(x),
        Sqrt => x.sqrt(),
        Tan => libm::tan(x),
        Tanh => libm::tanh(x),
        Clz | Not | Popcnt => unreachable!("the verifier refuses {} of floats", op.name()),
    }
}

pub fn binary(op: BinaryOp, x: f64, y: f64) -> f64 {
    use BinaryOp::*;
    match op {
        Add => x + y,
        Atan2 => libm::atan2(x, y),
        Divide => x / y,
        Maximum | Minimum if x.is_nan() => x,
        Maximum | Minimum if y.is_nan() => y,
        Maximum => std::cmp::max_by(x, y, f64::total_cmp),
        Minimum => std::cmp::min_by(x, y, f64::total_cmp),
        Multiply => x * y,
        Power => libm::pow(x, y),
        Remainder => libm::fmod(x, y),
        Subtract => x - y,
        And | Complex | MulHi | Or | ShiftLeft | ShiftRightArithmetic | ShiftRightLogical | Xor => {
            unreachable!("{} does not take floats to a float", op.name())
        }
    }
}

/// `x * y + z` as an `f64` that rounds to `element` as the exact value does.
pub fn fma(element: ElementType, x: f64, y: f64, z: f64) -> f64 {
    if element == ElementType::F64 {
        return libm::fma(x, y, z);
    }
    // The product is exact. An inexact sum moves to its odd neighbour, which is never a tie of a narrower type.
    let product = x * y;
    let (large, small) = if product.abs() < z.abs() { (z, product) } else { (product, z) };
    let sum = large + small;
    match small - (sum - large) {
        _ if !sum.is_finite() || sum.to_bits() % 2 == 1 => sum,
        lost if lost > 0.0 => sum.next_up(),
        lost if lost < 0.0 => sum.next_down(),
        _ => sum,
    }
}

/// Rounds to a format with fewer bits and no subnormals, keeping the type.
pub fn reduce_precision(x: Scalar, exponent_bits: u32, mantissa_bits: u32) -> Scalar {
    let format = match x.element.kind() {
        ElementKind::Float(format) if format.specials == Specials::Ieee => format,
        _ => return reduce_precision(x.convert(ElementType::F32), exponent_bits, mantissa_bits).convert(x.element),
    };
    if x.real().is_nan() {
        return x;
    }
    let mut bits = x.bits;
    if mantissa_bits < format.mantissa_bits {
        let dropped = format.mantissa_bits - mantissa_bits;
        let last_kept = (bits >> dropped) & 1;
        let just_below_half = (1 << (dropped - 1)) - 1;
        bits = (bits + just_below_half + last_kept) >> dropped << dropped;
    }
    let rounded = Scalar::from_bits(x.element, bits);
    if exponent_bits >= format.exponent_bits {
        return rounded;
    }
    let value = rounded.real();
    let bias = (1 << (exponent_bits - 1)) - 1;
    let magnitude = match value.abs() {
        large if large >= libm::ldexp(1.0, bias + 1) => f64::INFINITY,
        small if small < libm::ldexp(1.0, 1 - bias) => 0.0,
        normal => normal,
    };
    Scalar::from_real(x.element, magnitude.copysign(value))
}

/// Rounds away from zero if `random`, read as a fraction of its range, is less than the fraction of a step
/// between two values of the type by which `x` exceeds the one nearer to zero.
pub fn stochastic_convert(element: ElementType, x: f64, random: Scalar) -> Scalar {
    let step_exponent = match element.kind() {
        ElementKind::Float(format) if x.is_finite() => {
            let least_normal = if format.mantissa_bits == 0 { -format.bias } else { 1 - format.bias };
            libm::ilogb(x).max(least_normal) - format.mantissa_bits as i32
        }
        _ => 0,
    };
    let steps = libm::ldexp(x.abs(), -step_exponent);
    let threshold = libm::ldexp(steps.fract(), random.element.bits() as i32) as u128;
    let magnitude = libm::ldexp(steps.trunc() + f64::from(random.bits < threshold), step_exponent);
    Scalar::from_real(element, magnitude.copysign(x))
}
