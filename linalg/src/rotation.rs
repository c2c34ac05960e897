//! Real plane rotations.

use faer::MatMut;
use faer::reborrow::ReborrowMut;

use crate::matrix::{Parts, as_slice};
use crate::number::{Number, Real};

/// Takes `(x, y)` to `(cosine x + sine y, cosine y - sine x)`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rotation {
    pub cosine: f64,
    pub sine: f64,
}

impl Rotation {
    pub const IDENTITY: Self = Self::new(1.0, 0.0);

    pub const fn new(cosine: f64, sine: f64) -> Self {
        Self { cosine, sine }
    }

    /// The rotation that takes `(x, y)` to `(r, 0)`, and `r`. Its cosine is not negative, as in LAPACK's `lartg`.
    #[inline]
    pub fn zeroing(x: f64, y: f64) -> (Self, f64) {
        if y == 0.0 {
            return (Self::IDENTITY, x);
        }
        let squares = x * x + y * y;
        if squares < f64::tiny() || squares == f64::INFINITY {
            return Self::zeroing_scaled(x, y);
        }
        let r = squares.sqrt().copysign(if x == 0.0 { 1.0 } else { x });
        (Self::new(x / r, y / r), r)
    }

    #[cold]
    fn zeroing_scaled(x: f64, y: f64) -> (Self, f64) {
        let scale = x.abs().max(y.abs());
        let (rotation, r) = Self::zeroing(x / scale, y / scale);
        (rotation, r * scale)
    }

    pub fn inverse(self) -> Self {
        Self::new(self.cosine, -self.sine)
    }

    /// The rotation by the sum of both angles.
    pub fn then(self, next: Self) -> Self {
        let (cosine, sine) = next.inverse().apply(self.cosine, self.sine);
        Self::new(cosine, sine)
    }

    #[inline(always)]
    pub fn apply<T: Number>(self, x: T, y: T) -> (T, T) {
        let cosine = Real::of(self.cosine);
        let sine = Real::of(self.sine);
        (x.times_real(cosine) + y.times_real(sine), y.times_real(cosine) - x.times_real(sine))
    }

    /// Does nothing to a matrix without rows.
    #[inline]
    pub fn apply_to_columns<T: Number>(self, a: &mut MatMut<'_, T>, p: usize, q: usize) {
        if a.nrows() > 0 {
            let (x, y) = a.rb_mut().two_cols_mut(p, q);
            for (x, y) in as_slice(x).iter_mut().zip(as_slice(y)) {
                (*x, *y) = self.apply(*x, *y);
            }
        }
    }

    pub fn apply_to_rows<T: Number>(self, a: &mut MatMut<'_, T>, p: usize, q: usize) {
        for j in 0..a.ncols() {
            let column = a.column_mut(j);
            (column[p], column[q]) = self.apply(column[p], column[q]);
        }
    }
}
