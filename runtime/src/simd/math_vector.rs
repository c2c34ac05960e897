//! The few operations that mathematical functions are written in, on one number or on a vector of them.

use std::ops::{Div, Mul, Sub};

use super::{Arithmetic, Vector};
use crate::abi::Parameter;

/// A list of numbers for each precision.
pub(crate) struct Constants {
    pub single: &'static [f32],
    pub double: &'static [f64],
}

/// `f32` or `f64`, which is also a vector of one lane.
pub(crate) trait Float: MathVector<Element = Self> + Vector + Default + Parameter + Into<f64> + 'static {
    const BITS: u32;
    /// The stored bits of the significand.
    const FRACTION_BITS: u32;
    const EXPONENT_BIAS: f64;

    /// The nearest number to `value`.
    fn nearest(value: f64) -> Self;
    /// The number with the low bits of `bits`.
    fn with_bits(bits: u64) -> Self;
    fn bits(self) -> u64;
    fn choose(constants: &Constants) -> &'static [Self];
}

/// A vector whose every operation is exact or correctly rounded, [`Arithmetic::mul_add`] included. A formula therefore
/// gives the same bits at every width.
pub(crate) trait MathVector: Arithmetic + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> {
    /// A truth value for each lane.
    type Condition: Condition;

    fn sqrt(self) -> Self;
    /// The smaller number. Which one it is for a NaN or two zeros depends on the type.
    fn min(self, other: Self) -> Self;
    /// The larger number. Which one it is for a NaN or two zeros depends on the type.
    fn max(self, other: Self) -> Self;

    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    /// Adds the bits as wrapping integers.
    fn add_bits(self, other: Self) -> Self;
    /// Subtracts the bits as wrapping integers.
    fn sub_bits(self, other: Self) -> Self;
    fn shift_left(self, count: u32) -> Self;
    /// Shifts zeros in.
    fn shift_right(self, count: u32) -> Self;
    /// The entry of `table` that the lowest four bits name.
    fn look_up(self, table: &[Self::Element; 16]) -> Self;

    /// False for a NaN.
    fn less(self, other: Self) -> Self::Condition;
    /// False for a NaN.
    fn at_most(self, other: Self) -> Self::Condition;
    /// Whether the lowest bit is set.
    fn is_odd(self) -> Self::Condition;
    fn select(condition: Self::Condition, if_true: Self, if_false: Self) -> Self;
    /// The condition as an integer with lane 0 in the lowest bit.
    fn condition_bits(condition: Self::Condition) -> u32;

    #[inline(always)]
    fn all(condition: Self::Condition) -> bool {
        Self::condition_bits(condition) == (1 << Self::LANES) - 1
    }

    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self::splat(Float::nearest(value))
    }

    /// A constant that depends on the precision.
    #[inline(always)]
    fn by_precision(single: f64, double: f64) -> Self {
        Self::constant(if Self::Element::BITS == 32 { single } else { double })
    }

    #[inline(always)]
    fn from_pattern(bits: u64) -> Self {
        Self::splat(Float::with_bits(bits))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        self.and(Self::from_pattern((1 << (Self::Element::BITS - 1)) - 1))
    }

    /// A zero with the sign of `self`.
    #[inline(always)]
    fn sign(self) -> Self {
        self.and(Self::constant(-0.0))
    }

    #[inline(always)]
    fn negate(self) -> Self {
        self.xor(Self::constant(-0.0))
    }
}

/// The logic of truth values in lanes: `&` and `|`.
pub(crate) trait Condition: Copy {
    fn both(self, other: Self) -> Self;
    fn either(self, other: Self) -> Self;
}

impl<T: Copy + std::ops::BitAnd<Output = T> + std::ops::BitOr<Output = T>> Condition for T {
    #[inline(always)]
    fn both(self, other: Self) -> Self {
        self & other
    }

    #[inline(always)]
    fn either(self, other: Self) -> Self {
        self | other
    }
}
