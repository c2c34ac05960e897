//! The few operations that kernels are written in, on one number or on a vector of them.
//!
//! Every operation is exact or correctly rounded, so a kernel gives the same bits at every width. The vectors of
//! `simd` do not promise that, have no scalar form, and lack the comparisons and the bit operations.
//!
//! The vector types call intrinsics from safe methods. That is sound because only `variant` names them, and it passes
//! them to code that runs after the processor's features were checked.

use std::ops::{Add, Div, Mul, Sub};

/// Defines methods of two vectors that are one intrinsic each.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! binary_methods {
    ($($method:ident: $intrinsic:ident),* $(,)?) => {$(
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            // SAFETY: the processor has the feature (see the module), and any bits are a valid vector of this size.
            unsafe { Self(std::mem::transmute($intrinsic(std::mem::transmute(self.0), std::mem::transmute(other.0)))) }
        }
    )*};
}

/// Defines a vector type with the four arithmetic operators.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! vector_type {
    ($name:ident($register:ty): $add:ident, $sub:ident, $mul:ident, $div:ident) => {
        #[derive(Clone, Copy)]
        pub struct $name($register);

        impl std::ops::Add for $name {
            type Output = Self;
            binary_methods!(add: $add);
        }
        impl std::ops::Sub for $name {
            type Output = Self;
            binary_methods!(sub: $sub);
        }
        impl std::ops::Mul for $name {
            type Output = Self;
            binary_methods!(mul: $mul);
        }
        impl std::ops::Div for $name {
            type Output = Self;
            binary_methods!(div: $div);
        }
    };
}

#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
#[cfg(target_arch = "aarch64")]
pub mod neon;
mod scalar;

/// The most lanes that a vector has.
pub const MAX_WIDTH: usize = 16;

/// A list of numbers for each precision.
pub struct Constants {
    pub single: &'static [f32],
    pub double: &'static [f64],
}

/// `f32` or `f64`, which is also a vector of one lane.
pub trait Float: Lanes<Element = Self> + Into<f64> + 'static {
    const BITS: u32;
    /// The stored bits of the significand.
    const FRACTION_BITS: u32;
    const EXPONENT_BIAS: f64;

    /// The nearest number to `value`.
    fn nearest(value: f64) -> Self;
    /// The number with the low bits of `bits`.
    fn with_bits(bits: u64) -> Self;
    fn choose(constants: &Constants) -> &'static [Self];
}

/// A vector of floating-point numbers.
pub trait Lanes: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> {
    type Element: Float;
    /// A truth value for each lane.
    type Mask: Mask;
    const WIDTH: usize;

    fn splat(value: Self::Element) -> Self;

    /// Reads `count` lanes and sets the others to 1, which no kernel takes for a rare case.
    ///
    /// # Safety
    /// `count` is between 1 and `WIDTH`, and that many elements are readable.
    unsafe fn load(source: *const Self::Element, count: usize) -> Self;

    /// Writes the first `count` lanes.
    ///
    /// # Safety
    /// `count` is between 1 and `WIDTH`, and that many elements are writable.
    unsafe fn store(self, target: *mut Self::Element, count: usize);

    /// `self * factor + addend`, rounded once.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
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
    fn less(self, other: Self) -> Self::Mask;
    /// False for a NaN.
    fn at_most(self, other: Self) -> Self::Mask;
    /// Whether the lowest bit is set.
    fn is_odd(self) -> Self::Mask;
    fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self;
    /// The mask as an integer with lane 0 in the lowest bit.
    fn mask_bits(mask: Self::Mask) -> u32;

    #[inline(always)]
    fn all(mask: Self::Mask) -> bool {
        Self::mask_bits(mask) == (1 << Self::WIDTH) - 1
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
pub trait Mask: Copy {
    fn both(self, other: Self) -> Self;
    fn either(self, other: Self) -> Self;
}

impl<T: Copy + std::ops::BitAnd<Output = T> + std::ops::BitOr<Output = T>> Mask for T {
    #[inline(always)]
    fn both(self, other: Self) -> Self {
        self & other
    }

    #[inline(always)]
    fn either(self, other: Self) -> Self {
        self | other
    }
}
