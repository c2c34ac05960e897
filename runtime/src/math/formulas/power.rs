//! `a^b = e^(b log(a))`, carried in pairs of numbers because the exponential magnifies the error of its operand.

use std::f64::consts::LOG2_E;

use super::constants::{LN_2, POW_EXP, POW_LOG};
use super::exponential::{normal_limit, power_of_two};
use super::logarithm::{Decomposed, is_positive_normal};
use super::{Float, Formula, Function, MathVector, part, polynomial, rounder};
use crate::simd::Condition;

/// A sum and its rounding error, which is exact if `large` is zero or the larger in magnitude.
#[inline(always)]
fn exact_sum<V: MathVector>(large: V, small: V) -> (V, V) {
    let sum = large + small;
    (sum, (large - sum) + small)
}

/// A product and its rounding error.
#[inline(always)]
fn exact_product<V: MathVector>(a: V, b: V) -> (V, V) {
    let product = a * b;
    (product, a.mul_add(b, product.negate()))
}

/// `log(x)` as a sum of two numbers, with about ten more bits than one holds.
#[inline(always)]
fn extended_log<V: MathVector>(x: V) -> (V, V) {
    let one = V::constant(1.0);
    let parts = Decomposed::new(x);
    let (ratio, ratio_error) = exact_product(parts.significand, parts.reciprocal());
    let r = ratio - one;
    let (quadratic, quadratic_error) = exact_product(r, r * V::constant(-0.5));

    let (sum, first_error) = exact_sum(parts.exponent * part(&LN_2, 0), parts.anchor());
    let (sum, second_error) = exact_sum(sum, r);
    let (sum, third_error) = exact_sum(sum, quadratic);

    let square = r * r;
    let slope = (one - r) + square;
    let errors = (first_error + second_error) + (third_error + quadratic_error);
    let tail = parts.exponent.mul_add(part(&LN_2, 1), parts.anchor_error());
    let tail = ratio_error.mul_add(slope, tail) + errors;
    exact_sum(sum, polynomial(r, &POW_LOG).mul_add(square * r, tail))
}

/// `e^(high + low)`. The error before the last rounding is so small that an exact power comes out exactly.
#[inline(always)]
fn extended_exp<V: MathVector>(high: V, low: V) -> V {
    let (k, scale) = power_of_two(high, LOG2_E);
    let head = k.mul_add(part::<V>(&LN_2, 0).negate(), high);
    let (r, r_error) = exact_sum(head, k.mul_add(part::<V>(&LN_2, 1).negate(), low));
    let (linear, linear_error) = exact_sum(V::constant(1.0), r);
    let rest = polynomial(r, &POW_EXP).mul_add(r * r, r_error.mul_add(linear, linear_error));
    (linear + rest) * scale
}

pub struct Pow;

impl Formula for Pow {
    const FUNCTION: Function = Function::Pow;

    #[inline(always)]
    fn compute<V: MathVector>(a: V, b: V) -> (V, V::Condition) {
        let (log, log_error) = extended_log(a.abs());
        let (exponent, exponent_error) = exact_product(b, log);
        let magnitude = extended_exp(exponent, b.mul_add(log_error, exponent_error));

        // A negative base needs an integer power, whose lowest bit gives the sign.
        let zero = V::constant(0.0);
        let shifted = b + rounder();
        let is_small = b.abs().less(V::constant(f64::from(1 << 22)));
        let is_integer = is_small.both((shifted - rounder() - b).abs().at_most(zero));
        let sign = shifted.shift_left(V::Element::BITS - 1).and(a);

        let in_range = is_positive_normal(a.abs()).both(exponent.abs().less(normal_limit()));
        (magnitude.or(sign), in_range.both(zero.less(a).either(is_integer)))
    }

    /// A positive power of +0.
    #[inline(always)]
    fn vanishes<V: MathVector>(a: V, b: V) -> Option<V::Condition> {
        let zero = V::constant(0.0);
        let is_positive = zero.less(V::constant(1.0).or(a.sign()));
        Some(a.at_most(zero).both(is_positive).both(zero.less(b)))
    }
}
