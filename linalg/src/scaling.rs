//! Scaling by powers of two, which keeps an iteration clear of overflow and underflow and rounds nothing.

use faer::{MatMut, MatRef};
use num_traits::{Float, One, Zero};

use crate::matrix::{Parts, column};
use crate::number::{Number, Real, epsilon};
use crate::vector::{largest_part, scale_by_real};
use crate::{Failure, Outcome};

/// The greatest power of two that is at most `x`, and normal.
pub(crate) fn power_of_two_below(x: f64) -> f64 {
    const EXPONENT_BITS: u64 = f64::INFINITY.to_bits();
    f64::from_bits(x.to_bits() & EXPONENT_BITS).max(f64::MIN_POSITIVE)
}

/// Between this and its reciprocal, even the rounding errors of a number can be squared.
pub(crate) fn least_safe<T: Number>() -> T::Part {
    T::Part::min_positive_value().sqrt() / epsilon::<T>()
}

/// Moves the largest element of `a` into the safe range, and returns the factor. It scales no further than it must,
/// which keeps as many of the small elements as can be kept. Fails on an infinity, but lets NaN pass.
pub(crate) fn bring_into_range<T: Number>(mut a: MatMut<'_, T>) -> Outcome<T::Part> {
    let largest = (0..a.ncols()).fold(T::Part::zero(), |largest, j| largest.max(largest_part(a.column(j))));
    if largest.is_infinite() {
        return Err(Failure::NotFinite);
    }
    let target = largest.max(least_safe::<T>()).min(least_safe::<T>().recip());
    if largest.is_zero() || target == largest {
        return Ok(T::Part::one());
    }
    let factor = Real::of(power_of_two_below(target.wide() / largest.wide()));
    (0..a.ncols()).for_each(|j| scale_by_real(a.column_mut(j), factor));
    Ok(factor)
}

pub(crate) fn refuse_nan<T: Number>(a: MatRef<'_, T>) -> Outcome {
    let has_nan = (0..a.ncols()).any(|j| column(a, j).iter().fold(false, |found, x| found | x.has_nan()));
    if has_nan { Err(Failure::NotFinite) } else { Ok(()) }
}
