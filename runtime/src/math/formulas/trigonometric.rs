//! The circular functions, by `|x| = k pi / 2 + r`, and the angle of a point.

use std::f64::consts::{FRAC_2_PI, SQRT_2};

use super::constants::{ATAN, COS, HALF_PI, SIN};
use super::{Float, Formula, Function, MathVector, part, polynomial, rounder};
use crate::simd::Condition;

/// An angle's magnitude as whole quarter turns and a remainder.
struct Reduced<V: MathVector> {
    /// The number of quarter turns, in the lowest bits.
    quarters: V,
    /// The sine of the remainder.
    sin: V,
    /// The cosine of the remainder.
    cos: V,
    /// Whether three parts of `pi / 2` were enough.
    valid: V::Condition,
}

impl<V: MathVector> Reduced<V> {
    #[inline(always)]
    fn new(x: V) -> Self {
        let magnitude = x.abs();
        let valid = magnitude.less(V::by_precision(1e5, 1e12));
        // With no quarter turn the reduction changes nothing, and it is half of the time that a scalar takes.
        let (quarters, r) = if V::LANES == 1 && V::all(magnitude.less(V::constant(0.78))) {
            (rounder(), magnitude)
        } else {
            let quarters = magnitude.mul_add(V::constant(FRAC_2_PI), rounder());
            let minus_k = rounder::<V>() - quarters;
            let r = minus_k.mul_add(part(&HALF_PI, 0), magnitude);
            let r = minus_k.mul_add(part(&HALF_PI, 1), r);
            (quarters, minus_k.mul_add(part(&HALF_PI, 2), r))
        };
        let square = r * r;
        let sin = polynomial(square, &SIN).mul_add(square * r, r);
        let cos = polynomial(square, &COS).mul_add(square, V::constant(1.0));
        Self { quarters, sin, cos, valid }
    }

    /// The sine of the remainder plus `quarters` quarter turns, with its sign flipped by `sign`.
    #[inline(always)]
    fn sine(&self, quarters: V, sign: V) -> (V, V::Condition) {
        let sign = quarters.shift_left(V::Element::BITS - 2).sign().xor(sign);
        (V::select(quarters.is_odd(), self.cos, self.sin).xor(sign), self.valid)
    }
}

pub struct Sin;

impl Formula for Sin {
    const FUNCTION: Function = Function::Sin;

    #[inline(always)]
    fn compute<V: MathVector>(x: V, _: V) -> (V, V::Condition) {
        let angle = Reduced::new(x);
        angle.sine(angle.quarters, x.sign())
    }
}

pub struct Cos;

impl Formula for Cos {
    const FUNCTION: Function = Function::Cos;

    #[inline(always)]
    fn compute<V: MathVector>(x: V, _: V) -> (V, V::Condition) {
        let angle = Reduced::new(x);
        angle.sine(angle.quarters.add_bits(V::from_pattern(1)), V::constant(0.0))
    }
}

pub struct Tan;

impl Formula for Tan {
    const FUNCTION: Function = Function::Tan;

    #[inline(always)]
    fn compute<V: MathVector>(x: V, _: V) -> (V, V::Condition) {
        let Reduced { quarters, sin, cos, valid } = Reduced::new(x);
        let odd = quarters.is_odd();
        let ratio = V::select(odd, cos.negate(), sin) / V::select(odd, sin, cos);
        (ratio.xor(x.sign()), valid)
    }
}

/// The angle from the nearest axis or diagonal, plus that line's eighths of a turn.
pub struct Atan2;

impl Formula for Atan2 {
    const FUNCTION: Function = Function::Atan2;

    #[inline(always)]
    fn compute<V: MathVector>(y: V, x: V) -> (V, V::Condition) {
        let zero = V::constant(0.0);
        let (height, width) = (y.abs(), x.abs());
        let (short, long) = (height.min(width), height.max(width));
        let sum = height + width;

        let near_diagonal = (long * V::constant(SQRT_2 - 1.0)).less(short);
        let t = V::select(near_diagonal, short - long, short) / V::select(near_diagonal, sum, long);
        let square = t * t;
        let angle = polynomial(square, &ATAN).mul_add(square * t, t);
        let quarters = V::select(near_diagonal, V::constant(0.5), zero);

        let (quarters, angle) = reflect(width.less(height), 1.0, quarters, angle);
        let (quarters, angle) = reflect(x.less(zero), 2.0, quarters, angle);
        let angle = quarters.mul_add(part(&HALF_PI, 0), quarters.mul_add(part(&HALF_PI, 1), angle));

        let valid = V::by_precision(1e-36, 1e-306).less(sum).both(sum.less(V::constant(f64::INFINITY)));
        (angle.or(y.sign()), valid)
    }
}

/// Where `condition` holds, takes `quarters` quarter turns plus `angle` away from `whole` quarter turns.
#[inline(always)]
fn reflect<V: MathVector>(condition: V::Condition, whole: f64, quarters: V, angle: V) -> (V, V) {
    (V::select(condition, V::constant(whole) - quarters, quarters), V::select(condition, angle.negate(), angle))
}
