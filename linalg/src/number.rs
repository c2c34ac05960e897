//! The four element types.

use std::ops::Neg;

use bytemuck::Pod;
use faer::traits::{ComplexField, RealField};
use num_complex::Complex;
use num_traits::{Float, NumAssign, Zero};

use crate::machine::{Kernels, MACHINE};

/// `f32` or `f64`.
pub(crate) trait Real: Number<Part = Self> + Float + RealField {
    fn of(value: f64) -> Self;
    fn wide(self) -> f64;

    /// The least number whose rounding errors are not subnormal.
    fn tiny() -> Self {
        Self::min_positive_value() / Self::epsilon()
    }
}

/// A real or complex number.
pub(crate) trait Number: Pod + NumAssign + Neg<Output = Self> + ComplexField<Canonical = Self> {
    /// The type of the real and imaginary parts.
    type Part: Real;
    const IS_COMPLEX: bool;

    /// A real type drops `im`.
    fn from_parts(re: Self::Part, im: Self::Part) -> Self;
    fn re(self) -> Self::Part;
    fn im(self) -> Self::Part;
    /// A quotient whose intermediate values stay in range.
    fn over(self, divisor: Self) -> Self;
    /// The cheap norm by which LAPACK picks pivots.
    fn magnitude(self) -> Self::Part;
    /// The absolute value.
    fn modulus(self) -> Self::Part;
    /// A product that spends nothing on the imaginary part of a real type.
    fn times_complex(self, factor: Complex<Self::Part>) -> Complex<Self::Part>;

    /// The inner loops that the caller lends. Complex types have none.
    fn kernels() -> Option<Kernels<Self>> {
        None
    }

    fn real(re: Self::Part) -> Self {
        Self::from_parts(re, Zero::zero())
    }

    fn not_a_number() -> Self {
        Self::from_parts(Float::nan(), Float::nan())
    }

    fn complex(self) -> Complex<Self::Part> {
        Complex::new(self.re(), self.im())
    }

    fn has_nan(self) -> bool {
        self.re().is_nan() || self.im().is_nan()
    }

    #[inline(always)]
    fn conjugate(self) -> Self {
        Self::from_parts(self.re(), -self.im())
    }

    #[inline(always)]
    fn times_real(self, factor: Self::Part) -> Self {
        Self::from_parts(self.re() * factor, self.im() * factor)
    }

    fn over_real(self, divisor: Self::Part) -> Self {
        Self::from_parts(self.re() / divisor, self.im() / divisor)
    }

    /// The number of modulus 1 in the same direction. `self` is not zero.
    fn phase(self) -> Self {
        // The modulus of a subnormal number has too few digits.
        let scaled = self.over_real(self.magnitude());
        scaled.over_real(scaled.modulus())
    }
}

/// The distance from 1 to the next number.
pub(crate) fn epsilon<T: Number>() -> T::Part {
    Float::epsilon()
}

/// `sqrt(x² + y²)`, over the whole range of the type.
pub(crate) fn length<R: Real>(x: R, y: R) -> R {
    let squares = x * x + y * y;
    if squares > R::tiny() && squares.is_finite() { squares.sqrt() } else { x.hypot(y) }
}

macro_rules! real_number {
    ($type:ty, $kernels:ident) => {
        impl Real for $type {
            fn of(value: f64) -> Self {
                value as Self
            }

            fn wide(self) -> f64 {
                self.into()
            }
        }

        impl Number for $type {
            type Part = Self;
            const IS_COMPLEX: bool = false;

            #[inline(always)]
            fn kernels() -> Option<Kernels<Self>> {
                MACHINE.get().map(|machine| machine.$kernels)
            }

            fn from_parts(re: Self, _: Self) -> Self {
                re
            }

            fn re(self) -> Self {
                self
            }

            fn im(self) -> Self {
                0.0
            }

            fn over(self, divisor: Self) -> Self {
                self / divisor
            }

            fn magnitude(self) -> Self {
                self.abs()
            }

            fn modulus(self) -> Self {
                self.abs()
            }

            fn times_complex(self, factor: Complex<Self>) -> Complex<Self> {
                factor * self
            }
        }
    };
}

real_number!(f32, single);
real_number!(f64, double);

impl<R: Real> Number for Complex<R>
where
    Self: ComplexField<Canonical = Self>,
{
    type Part = R;
    const IS_COMPLEX: bool = true;

    fn from_parts(re: R, im: R) -> Self {
        Self::new(re, im)
    }

    fn re(self) -> R {
        self.re
    }

    fn im(self) -> R {
        self.im
    }

    fn over(self, divisor: Self) -> Self {
        let scale = divisor.re.abs().max(divisor.im.abs());
        self.unscale(scale) / divisor.unscale(scale)
    }

    fn magnitude(self) -> R {
        self.re.abs() + self.im.abs()
    }

    fn modulus(self) -> R {
        length(self.re, self.im)
    }

    fn times_complex(self, factor: Self) -> Self {
        self * factor
    }
}
