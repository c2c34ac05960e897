//! `f32` and `f64` as vectors of one lane.

use super::{Arithmetic, Constants, Float, MathVector, Vector};

macro_rules! scalar {
    ($float:ident, $bits:ident, $constants:ident) => {
        impl Float for $float {
            const BITS: u32 = $bits::BITS;
            const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
            const EXPONENT_BIAS: f64 = ($float::MAX_EXP - 1) as f64;

            #[inline(always)]
            fn nearest(value: f64) -> Self {
                value as $float
            }

            #[inline(always)]
            fn with_bits(bits: u64) -> Self {
                Self::from_bits(bits as $bits)
            }

            fn bits(self) -> u64 {
                self.to_bits().into()
            }

            #[inline(always)]
            fn choose(constants: &Constants) -> &'static [Self] {
                constants.$constants
            }
        }

        impl Arithmetic for $float {
            type Element = Self;
            const LANES: usize = 1;

            #[inline(always)]
            fn splat(value: Self) -> Self {
                value
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                $float::mul_add(self, factor, addend)
            }
        }

        impl Vector for $float {
            type Mask = ();

            #[inline(always)]
            fn mask(_count: usize) {}

            fn swap_blocks(_: Self, _: Self, size: usize) -> (Self, Self) {
                unreachable!("one lane holds no two blocks of {size}")
            }

            memory_methods! {
                load_masked(from: *const Self, (): ()) -> Self = *from;
                store_masked(self, to: *mut Self, (): ()) = *to = self;
            }
        }

        impl MathVector for $float {
            type Condition = bool;

            #[inline(always)]
            fn sqrt(self) -> Self {
                $float::sqrt(self)
            }

            #[inline(always)]
            fn min(self, other: Self) -> Self {
                if self < other { self } else { other }
            }

            #[inline(always)]
            fn max(self, other: Self) -> Self {
                if self > other { self } else { other }
            }

            #[inline(always)]
            fn and(self, other: Self) -> Self {
                Self::from_bits(self.to_bits() & other.to_bits())
            }

            #[inline(always)]
            fn or(self, other: Self) -> Self {
                Self::from_bits(self.to_bits() | other.to_bits())
            }

            #[inline(always)]
            fn xor(self, other: Self) -> Self {
                Self::from_bits(self.to_bits() ^ other.to_bits())
            }

            #[inline(always)]
            fn add_bits(self, other: Self) -> Self {
                Self::from_bits(self.to_bits().wrapping_add(other.to_bits()))
            }

            #[inline(always)]
            fn sub_bits(self, other: Self) -> Self {
                Self::from_bits(self.to_bits().wrapping_sub(other.to_bits()))
            }

            #[inline(always)]
            fn shift_left(self, count: u32) -> Self {
                Self::from_bits(self.to_bits() << count)
            }

            #[inline(always)]
            fn shift_right(self, count: u32) -> Self {
                Self::from_bits(self.to_bits() >> count)
            }

            #[inline(always)]
            fn look_up(self, table: &[Self::Element; 16]) -> Self {
                table[self.to_bits() as usize % 16]
            }

            #[inline(always)]
            fn less(self, other: Self) -> bool {
                self < other
            }

            #[inline(always)]
            fn at_most(self, other: Self) -> bool {
                self <= other
            }

            #[inline(always)]
            fn is_odd(self) -> bool {
                self.to_bits() & 1 == 1
            }

            #[inline(always)]
            fn select(condition: bool, if_true: Self, if_false: Self) -> Self {
                if condition { if_true } else { if_false }
            }

            #[inline(always)]
            fn condition_bits(condition: bool) -> u32 {
                condition.into()
            }

            #[inline(always)]
            fn abs(self) -> Self {
                $float::abs(self)
            }

            #[inline(always)]
            fn negate(self) -> Self {
                -self
            }
        }
    };
}

scalar!(f32, u32, single);
scalar!(f64, u64, double);
