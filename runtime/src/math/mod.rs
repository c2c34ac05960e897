//! Mathematical functions on scalars and slices.
//!
//! For one target a function gives the same bits from its scalar entry, from `evaluate_f32` or `evaluate_f64`, and at
//! every position of a slice of every length. Subnormal numbers are kept, and infinities, NaN and signed zeros follow
//! C99. Each [`Function`] states its error in units in the last place (ulp), which holds in both precisions.
//!
//! An address is that of the code for one target, so a call dispatches on nothing.

mod apply;
mod entries;
mod formulas;
mod function;
mod recipe;
mod reference;
#[cfg(test)]
mod tests;
mod variant;

pub use crate::precision::Precision;
pub use function::Function;
pub use recipe::{Operator, Recipe, Step};
use variant::Variant;

use crate::target::Target;

pub(crate) fn callees(target: Target, function: Function, precision: Precision) -> entries::Callees {
    match precision {
        Precision::F32 => (Variant::of(target).single)(function).callees(),
        Precision::F64 => (Variant::of(target).double)(function).callees(),
    }
}

/// The bits that compiled code computes for `f32` operands. A function of one operand ignores `b`.
pub fn evaluate_f32(target: Target, function: Function, a: f32, b: f32) -> f32 {
    (Variant::of(target).single)(function).evaluate(a, b)
}

/// The bits that compiled code computes for `f64` operands. A function of one operand ignores `b`.
pub fn evaluate_f64(target: Target, function: Function, a: f64, b: f64) -> f64 {
    (Variant::of(target).double)(function).evaluate(a, b)
}
