//! The four element types.

use std::ops::Neg;

use bytemuck::Pod;
use faer::c64;
use faer::traits::{ComplexField, RealField};
use num_complex::Complex;
use num_traits::{Float, NumAssign, Zero};

use crate::eig::Wide;

/// `f32` or `f64`.
pub(crate) trait Real: Number<Part = Self, Wide = f64> + Float + RealField {
    fn from_f64(value: f64) -> Self;
}

/// A real or complex number.
pub(crate) trait Number: Pod + NumAssign + Neg<Output = Self> + ComplexField<Canonical = Self> {
    /// The type of the real and imaginary parts.
    type Part: Real;
    /// The same kind of number in double precision.
    type Wide: Wide;

    /// A real type drops `im`.
    fn from_parts(re: Self::Part, im: Self::Part) -> Self;
    fn re(self) -> Self::Part;
    fn im(self) -> Self::Part;
    /// A quotient whose intermediate values stay in range.
    fn over(self, divisor: Self) -> Self;
    /// The cheap norm by which LAPACK picks pivots.
    fn magnitude(self) -> Self::Part;

    fn real(re: Self::Part) -> Self {
        Self::from_parts(re, Zero::zero())
    }

    fn conjugate(self) -> Self {
        Self::from_parts(self.re(), -self.im())
    }

    fn over_real(self, divisor: Self::Part) -> Self {
        Self::from_parts(self.re() / divisor, self.im() / divisor)
    }

    fn to_c64(self) -> c64;

    fn from_c64(value: c64) -> Self {
        Self::from_parts(Real::from_f64(value.re), Real::from_f64(value.im))
    }
}

macro_rules! real_number {
    ($type:ty) => {
        impl Real for $type {
            fn from_f64(value: f64) -> Self {
                value as Self
            }
        }

        impl Number for $type {
            type Part = Self;
            type Wide = f64;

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

            fn to_c64(self) -> c64 {
                c64::new(self.into(), 0.0)
            }
        }
    };
}

real_number!(f32);
real_number!(f64);

impl<R: Real> Number for Complex<R>
where
    Self: ComplexField<Canonical = Self>,
{
    type Part = R;
    type Wide = c64;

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
        let scale = Float::max(divisor.re.magnitude(), divisor.im.magnitude());
        self.unscale(scale) / divisor.unscale(scale)
    }

    fn magnitude(self) -> R {
        self.re.magnitude() + self.im.magnitude()
    }

    fn to_c64(self) -> c64 {
        c64::new(self.re.to_c64().re, self.im.to_c64().re)
    }
}
