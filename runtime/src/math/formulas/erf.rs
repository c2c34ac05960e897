//! The error function as 16 polynomials, each around a multiple of a fixed step.

use super::constants::ERF_TABLE;
use super::{Formula, Function, MathVector, rounder, tabulated_polynomial};

pub struct Erf;

impl Formula for Erf {
    const FUNCTION: Function = Function::Erf;

    #[inline(always)]
    fn compute<V: MathVector>(x: V, _: V) -> (V, V::Condition) {
        // At 15 steps the function has rounded to 1.
        let step = V::by_precision(17.0 / 64.0, 13.0 / 32.0);
        let magnitude = x.abs().min(step * V::constant(15.0));
        let interval = magnitude.mul_add(V::constant(1.0) / step, rounder());
        let offset = (interval - rounder()).mul_add(step.negate(), magnitude);
        (tabulated_polynomial(offset, interval, &ERF_TABLE).or(x.sign()), x.at_most(x))
    }
}
