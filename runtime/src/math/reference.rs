//! Every function on every operand, one number at a time and in double precision.

use super::Function;
use super::formulas::{Digamma, Formula};
use crate::simd::Float;

/// The result for operands that no formula takes. There is one copy of this code, so even a NaN has the same bits from
/// every caller.
#[inline(never)]
pub fn reference<T: Float>(function: Function, a: T, b: T) -> T {
    let (a, b): (f64, f64) = (a.into(), b.into());
    T::nearest(match function {
        Function::Exp => libm::exp(a),
        Function::Exp2 => libm::exp2(a),
        Function::Expm1 => libm::expm1(a),
        Function::Log => libm::log(a),
        Function::Log1p => libm::log1p(a),
        Function::Log2 => libm::log2(a),
        Function::Logistic => logistic(a),
        Function::Tanh => libm::tanh(a),
        Function::Sin => libm::sin(a),
        Function::Cos => libm::cos(a),
        Function::Tan => libm::tan(a),
        Function::Erf => libm::erf(a),
        Function::Lgamma => libm::lgamma(a),
        Function::Digamma => digamma(a),
        Function::Cbrt => libm::cbrt(a),
        Function::Rsqrt => 1.0 / a.sqrt(),
        Function::Acos => libm::acos(a),
        // `libm::acosh` returns a number for some negative operands.
        Function::Acosh if a < 1.0 => f64::NAN,
        Function::Acosh => libm::acosh(a),
        Function::Asin => libm::asin(a),
        Function::Asinh => libm::asinh(a),
        Function::Atanh => libm::atanh(a),
        Function::Cosh => libm::cosh(a),
        Function::Sinh => libm::sinh(a),
        Function::Pow => libm::pow(a, b),
        Function::Atan2 => libm::atan2(a, b),
        Function::Remainder => libm::fmod(a, b),
    })
}

/// Avoids the overflow of `e^-x` where the result is still a subnormal number.
fn logistic(x: f64) -> f64 {
    let small = libm::exp(-x.abs());
    if x < 0.0 { small / (1.0 + small) } else { 1.0 / (1.0 + small) }
}

/// `libm` lacks this function, so the formula serves, with its multiply-adds in software if need be.
fn digamma(x: f64) -> f64 {
    match Digamma::compute(x, x) {
        (result, true) => result,
        _ if x.abs() < f64::MIN_POSITIVE => -x.recip(),
        _ if x == f64::INFINITY => x,
        // A NaN, or a pole, on whose two sides the signs differ.
        _ => f64::NAN,
    }
}
