//! Mathematical functions on scalars and slices.
//!
//! For one target a function gives the same bits from its scalar entry, from `evaluate_f32` or `evaluate_f64`, and at
//! every position of a slice of every length. Subnormal numbers are kept, and infinities, NaN and signed zeros follow
//! C99. Each [`Function`] states its error in units in the last place (ulp), which holds in both precisions.
//!
//! An address is that of the code for one target, so a call dispatches on nothing.

mod apply;
mod entries;
mod function;
mod kernels;
mod reference;
#[cfg(test)]
mod tests;
mod variant;

pub use crate::precision::Precision;
pub use function::Function;
use variant::Variant;

use crate::target::Target;

/// The address of an `extern "C" fn(T) -> T`, or `fn(T, T) -> T` for a function of two operands.
pub(crate) fn scalar_address(target: Target, function: Function, precision: Precision) -> usize {
    match precision {
        Precision::F32 => (Variant::of(target).single)(function).scalar_address(),
        Precision::F64 => (Variant::of(target).double)(function).scalar_address(),
    }
}

/// The address of an `extern "C" fn(out: *mut T, a: *const T, n: usize)`, with `b: *const T` after `a` for a function
/// of two operands.
///
/// Each pointer must have `n` elements and need only be aligned for `T`. `out` may equal an input, but must not
/// overlap one otherwise.
pub(crate) fn slice_address(target: Target, function: Function, precision: Precision) -> usize {
    match precision {
        Precision::F32 => (Variant::of(target).single)(function).slice_address(),
        Precision::F64 => (Variant::of(target).double)(function).slice_address(),
    }
}

/// The bits that compiled code computes for `f32` operands. A function of one operand ignores `b`.
pub fn evaluate_f32_for(target: Target, function: Function, a: f32, b: f32) -> f32 {
    // SAFETY: this processor runs the variant.
    unsafe { (Variant::of(target).single)(function).evaluate(a, b) }
}

/// The bits that compiled code computes for `f64` operands. A function of one operand ignores `b`.
pub fn evaluate_f64_for(target: Target, function: Function, a: f64, b: f64) -> f64 {
    // SAFETY: this processor runs the variant.
    unsafe { (Variant::of(target).double)(function).evaluate(a, b) }
}

/// [`evaluate_f32_for`] this machine.
pub fn evaluate_f32(function: Function, a: f32, b: f32) -> f32 {
    evaluate_f32_for(Target::host(), function, a, b)
}

/// [`evaluate_f64_for`] this machine.
pub fn evaluate_f64(function: Function, a: f64, b: f64) -> f64 {
    evaluate_f64_for(Target::host(), function, a, b)
}
