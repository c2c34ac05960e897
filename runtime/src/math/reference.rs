//! Every function on every operand, one number at a time and in double precision.

use super::Function;
use super::formulas::{Digamma, Formula};
use super::function::with_functions;
use crate::simd::Float;

/// The result for operands that no formula takes. There is one copy of this code, so even a NaN has the same bits from
/// every caller.
#[inline(never)]
pub fn reference<T: Float>(function: Function, a: T, b: T) -> T {
    T::nearest(in_double_precision(function)(a.into(), b.into()))
}

macro_rules! references {
    ($($(#[$doc:meta])* $variant:ident $name:literal $arity:ident $(by $formula:ident)? = $value:expr;)*) => {
        fn in_double_precision(function: Function) -> fn(f64, f64) -> f64 {
            match function { $(Function::$variant => $value,)* }
        }
    };
}

with_functions!(references);

/// `libm::acosh` returns a number for some negative operands.
fn acosh(x: f64) -> f64 {
    if x < 1.0 { f64::NAN } else { libm::acosh(x) }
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
