//! The logarithm of the gamma function, and its derivative.
//!
//! From 1/2 to 8 each is a tabulated polynomial times a factor for each of its roots, which keeps the relative error
//! small beside them. From 8 on it is Stirling's series. Below 1/2 it comes from its value at `1 + |x|`: by the
//! recurrence `gamma(1 + x) = x gamma(x)` for a positive `x`, and by the reflection
//! `gamma(x) gamma(1 - x) = pi / sin(pi x)` for a negative one.
//!
//! A formula that no lane needs is skipped, which changes no lane's bits.

mod constants;

use super::logarithm::{is_positive_normal, log};
use super::{Constants, Float, Formula, Function, MathVector, part, polynomial, tabulated_polynomial};
use crate::simd::Condition;
use constants::{DIGAMMA_ROOT, DIGAMMA_SERIES, DIGAMMA_TABLE, LGAMMA_SERIES, LGAMMA_TABLE, SIN_PI};

const TABLE_START: f64 = 0.5;
const TABLE_END: f64 = 8.0;

/// `log(2 pi) / 2 - 1 / 2`.
const STIRLING_CONSTANT: f64 = 0.418_938_533_204_672_7;

/// The formulas of one function.
pub trait Piecewise {
    const FUNCTION: Function;

    /// For `x` within the table.
    fn tabulated<V: MathVector>(x: V) -> V;

    /// For `x` beyond the table.
    fn asymptotic<V: MathVector>(x: V) -> V;

    /// For a positive `x`, from the value at `1 + x`.
    fn recurrence<V: MathVector>(x: V, above: V) -> V;

    /// For a negative `x` that exceeds the nearest integer by `fraction`, from the value at `1 - x`.
    fn reflection<V: MathVector>(fraction: V, mirrored: V) -> V;
}

impl<F: Piecewise> Formula for F {
    const FUNCTION: Function = F::FUNCTION;

    #[inline(always)]
    fn compute<V: MathVector>(x: V, _: V) -> (V, V::Condition) {
        let zero = V::constant(0.0);
        let is_direct = V::constant(TABLE_START).at_most(x);
        let valid = is_positive_normal(x.abs());
        let direct = from_table_start::<F, V>(V::select(is_direct, x, V::constant(1.0) + x.abs()));
        if V::all(is_direct) {
            return (direct, valid);
        }

        let is_positive = zero.less(x);
        let positive = V::select(is_direct, direct, F::recurrence(x, direct));
        if V::all(is_positive) {
            return (positive, valid);
        }

        let fraction = fraction_of_negative(x);
        let is_no_pole = is_positive.either(zero.less(fraction.abs()));
        (V::select(is_positive, positive, F::reflection(fraction, direct)), valid.both(is_no_pole))
    }
}

/// The function of an `x` that is at least [`TABLE_START`].
#[inline(always)]
fn from_table_start<F: Piecewise, V: MathVector>(x: V) -> V {
    let is_tabulated = x.less(V::constant(TABLE_END));
    match V::condition_bits(is_tabulated) {
        0 => F::asymptotic(x),
        _ if V::all(is_tabulated) => F::tabulated(x),
        _ => V::select(is_tabulated, F::tabulated(x), F::asymptotic(x)),
    }
}

/// A table's polynomial at `x`. The exponent and the first two bits of the significand name the interval.
#[inline(always)]
fn from_table<V: MathVector>(x: V, table: &Constants) -> V {
    let place_bits = V::Element::FRACTION_BITS - 2;
    let interval = x.sub_bits(V::constant(TABLE_START)).shift_right(place_bits);
    let middle = x.and(V::from_pattern(u64::MAX << place_bits)).or(V::from_pattern(1 << (place_bits - 1)));
    tabulated_polynomial(x - middle, interval, table)
}

/// A negative `x` less the nearest integer, exactly.
#[inline(always)]
fn fraction_of_negative<V: MathVector>(x: V) -> V {
    // From here down every number is an integer, so a sum with it rounds to one.
    let integers = V::constant(-((1u64 << V::Element::FRACTION_BITS) as f64));
    let x = x.max(integers);
    x - ((x + integers) - integers)
}

/// `sin(pi x) / pi` for `|x| <= 1/2`.
#[inline(always)]
fn scaled_sine<V: MathVector>(x: V) -> V {
    let square = x * x;
    polynomial(square, &SIN_PI).mul_add(square * x, x)
}

pub struct Lgamma;

impl Piecewise for Lgamma {
    const FUNCTION: Function = Function::Lgamma;

    #[inline(always)]
    fn tabulated<V: MathVector>(x: V) -> V {
        let roots = (x - V::constant(1.0)) * (x - V::constant(2.0));
        // The sum makes the zero at 1 positive.
        roots.mul_add(from_table(x, &LGAMMA_TABLE), V::constant(0.0))
    }

    #[inline(always)]
    fn asymptotic<V: MathVector>(x: V) -> V {
        let one = V::constant(1.0);
        let reciprocal = one / x;
        let series = polynomial(reciprocal * reciprocal, &LGAMMA_SERIES);
        (x - V::constant(0.5)).mul_add(log(x) - one, series.mul_add(reciprocal, V::constant(STIRLING_CONSTANT)))
    }

    #[inline(always)]
    fn recurrence<V: MathVector>(x: V, above: V) -> V {
        above - log(x)
    }

    #[inline(always)]
    fn reflection<V: MathVector>(fraction: V, mirrored: V) -> V {
        (log(scaled_sine(fraction.abs())) + mirrored).negate()
    }
}

pub struct Digamma;

impl Piecewise for Digamma {
    const FUNCTION: Function = Function::Digamma;

    #[inline(always)]
    fn tabulated<V: MathVector>(x: V) -> V {
        let from_root = (x - part(&DIGAMMA_ROOT, 0)) - part(&DIGAMMA_ROOT, 1);
        from_root * from_table(x, &DIGAMMA_TABLE)
    }

    #[inline(always)]
    fn asymptotic<V: MathVector>(x: V) -> V {
        let reciprocal = V::constant(1.0) / x;
        let series = polynomial(reciprocal * reciprocal, &DIGAMMA_SERIES);
        series.mul_add(reciprocal, V::constant(-0.5)).mul_add(reciprocal, log(x))
    }

    #[inline(always)]
    fn recurrence<V: MathVector>(x: V, above: V) -> V {
        above - V::constant(1.0) / x
    }

    #[inline(always)]
    fn reflection<V: MathVector>(fraction: V, mirrored: V) -> V {
        let cotangent = scaled_sine(V::constant(0.5) - fraction.abs()) / scaled_sine(fraction);
        cotangent.mul_add(V::constant(-std::f64::consts::PI), mirrored)
    }
}
