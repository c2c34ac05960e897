//! The blocks on the diagonal of a Schur form.

use std::ops::Range;

use faer::MatRef;
use num_complex::Complex;

use crate::number::{Number, Real, epsilon, length};
use crate::rotation::Rotation;

/// The block whose last row is the one before `end`.
pub(super) fn block_before<T: Number>(t: MatRef<'_, T>, end: usize) -> Range<usize> {
    let is_pair = !T::IS_COMPLEX && end >= 2 && !t[(end - 1, end - 2)].is_zero();
    end - 1 - usize::from(is_pair)..end
}

/// The blocks in the rows before `end`, from the last to the first.
pub(crate) fn blocks_upwards<T: Number>(t: MatRef<'_, T>, end: usize) -> impl Iterator<Item = Range<usize>> {
    let before = move |end: usize| (end > 0).then(|| block_before(t, end));
    std::iter::successors(before(end), move |block| before(block.start))
}

/// Of a conjugate pair, the value with the positive imaginary part comes first.
pub(crate) fn eigenvalues<T: Number>(t: MatRef<'_, T>, values: &mut [Complex<T::Part>]) {
    for block in blocks_upwards(t, values.len()) {
        match &mut values[block.clone()] {
            [value] => *value = t[(block.start, block.start)].complex(),
            pair => pair.copy_from_slice(&Pair::at(t, block.start).eigenvalues()),
        }
    }
}

/// The real block `[[a, b], [c, d]]`.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub a: f64,
    pub b: f64,
    pub c: f64,
    pub d: f64,
    /// The precision of the matrix that it came from.
    epsilon: f64,
}

impl Pair {
    /// The block in rows and columns `i` and `i + 1`.
    pub fn at<T: Number>(t: MatRef<'_, T>, i: usize) -> Self {
        let [a, b, c, d] = [(i, i), (i, i + 1), (i + 1, i), (i + 1, i + 1)].map(|place| t[place].re().wide());
        Self { a, b, c, d, epsilon: epsilon::<T>().wide() }
    }

    pub fn eigenvalues<R: Real>(self) -> [Complex<R>; 2] {
        let (Self { a, b, c, d, .. }, _) = self.standardised();
        let im = b.abs().sqrt() * c.abs().sqrt();
        [Complex::new(R::of(a), R::of(im)), Complex::new(R::of(d), R::of(0.0 - im))]
    }

    /// The block in standard form, and the rotation of its rows and columns that gives it. With real eigenvalues that
    /// form is a triangle. Otherwise `a` equals `d`, and `b` and `c` have opposite signs.
    pub fn standardised(self) -> (Self, Rotation) {
        let Self { a, b, c, d, epsilon } = self;
        if c == 0.0 {
            return (self, Rotation::IDENTITY);
        }
        if b == 0.0 {
            return (Self { a: d, b: -c, c: 0.0, d: a, epsilon }, Rotation::new(0.0, 1.0));
        }
        if a == d && b.signum() != c.signum() {
            return (self, Rotation::IDENTITY);
        }

        // The eigenvalues are `d + half ± sqrt(half² + b c)`, where the products are scaled to stay in range.
        let half = 0.5 * (a - d);
        let larger = b.abs().max(c.abs());
        let smaller = b.abs().min(c.abs()) * b.signum() * c.signum();
        let scale = half.abs().max(larger);
        let discriminant = half / scale * half + larger / scale * smaller;
        if a == d || discriminant >= 4.0 * epsilon {
            let step = half + (scale.sqrt() * discriminant.sqrt()).copysign(half);
            let size = length(step, c);
            let triangle = Self { a: d + step, b: b - c, c: 0.0, d: d - larger / step * smaller, epsilon };
            return (triangle, Rotation::new(step / size, c / size));
        }

        // The eigenvalues are complex, or too close to tell. Once the diagonal is level, the signs decide.
        let (double, _) = Rotation::zeroing(b + c, a - d);
        let cosine = (0.5 * (1.0 + double.cosine)).sqrt();
        let level = Rotation::new(cosine, -0.5 * double.sine / cosine);
        let [(a, b), (c, d)] = [level.apply(a, b), level.apply(c, d)];
        let [(a, c), (b, d)] = [level.apply(a, c), level.apply(b, d)];
        let mean = 0.5 * (a + d);
        let (block, rest) = Self { a: mean, b, c, d: mean, epsilon }.standardised();
        (block, level.then(rest))
    }
}
