//! The QR iteration with one bulge at a time: Francis's double shift for a real matrix, and Wilkinson's single shift for
//! a complex one.

use std::ops::Range;

use faer::MatRef;
use faer::reborrow::Reborrow;
use num_complex::Complex;
use num_traits::{Float, Zero};

use super::blocks::Pair;
use super::similarity::Similarity;
use crate::number::{Number, Real, epsilon};
use crate::{Failure, Outcome};

/// The usual shifts can cycle, as on a permutation matrix. So every so many sweeps without progress take others.
const EXCEPTIONAL_PERIOD: usize = 10;

/// Two shifts. For a real matrix they are real or conjugate.
pub(super) type Shifts<R> = [Complex<R>; 2];

/// Takes the block `range` to Schur form.
pub(super) fn iterate<T: Number>(s: &mut Similarity<'_, T>, range: Range<usize>) -> Outcome {
    let max_sweeps = 30 * range.len().max(10);
    let mut remaining = range.clone();
    let mut sweeps = 0;
    while !remaining.is_empty() {
        let active = s.unreduced(remaining.clone());
        if active.len() == 1 || (active.len() == 2 && !T::IS_COMPLEX) {
            if active.len() == 2 {
                s.standardise(active.start);
            }
            remaining = range.start..active.start;
            sweeps = 0;
            continue;
        }
        remaining = active.clone();
        sweeps += 1;
        if sweeps > max_sweeps {
            return Err(Failure::NoConvergence);
        }
        // Exceptional shifts come from the top and the bottom in turn.
        let is_exceptional = sweeps % EXCEPTIONAL_PERIOD == 0;
        let exception = is_exceptional.then_some(sweeps % (2 * EXCEPTIONAL_PERIOD) != 0);
        if T::IS_COMPLEX {
            let shift = single_shift(s.h.rb(), &active, exception);
            sweep(s, &active, |h, k| [h[(k, k)] - shift, h[(k + 1, k)]]);
        } else {
            let shifts = double_shifts(s.h.rb(), &active, exception);
            sweep(s, &active, |h, k| first_column(h, k, shifts));
        }
    }
    Ok(())
}

/// Shifts near `centre` that have nothing to do with any eigenvalue. They come from the two subdiagonal elements of
/// the rows from `first`.
pub(super) fn exceptional_shifts<T: Number>(h: MatRef<'_, T>, centre: usize, first: usize) -> Shifts<T::Part> {
    let size = h[(first + 1, first)].magnitude() + h[(first + 2, first + 1)].magnitude();
    let offset = Complex::new(size * T::Part::of(0.75), size * T::Part::of(0.4375f64.sqrt()));
    [offset, offset.conj()].map(|offset| h[(centre, centre)].complex() + offset)
}

/// The eigenvalues of the last two rows. If they are real, the one nearer to the last diagonal element serves twice.
fn double_shifts<T: Number>(
    h: MatRef<'_, T>,
    active: &Range<usize>,
    exception_at_top: Option<bool>,
) -> Shifts<T::Part> {
    let last = active.end - 1;
    match exception_at_top {
        Some(true) => exceptional_shifts(h, active.start, active.start),
        Some(false) => exceptional_shifts(h, last, last - 2),
        None => {
            let [x, y] = Pair::at(h, last - 1).eigenvalues::<T::Part>();
            let (high, low) = if x.re >= y.re { (x, y) } else { (y, x) };
            let distance = |value: Complex<T::Part>| (value.re - h[(last, last)].re()).abs();
            if x.im.is_zero() { [if distance(high) <= distance(low) { high } else { low }; 2] } else { [x, y] }
        }
    }
}

/// The direction of the first column of `(h - x)(h - y)`, for the block from row `k`.
pub(super) fn first_column<T: Number>(h: MatRef<'_, T>, k: usize, [x, y]: Shifts<T::Part>) -> [T; 3] {
    let at = |i: usize, j: usize| h[(k + i, k + j)].complex();
    let size = (at(0, 0) - y).magnitude() + at(1, 0).magnitude();
    if size.is_zero() {
        return [T::zero(); 3];
    }
    let [top, below] = [at(0, 0) - y, at(1, 0)].map(|element| element.unscale(size));
    let column = [(at(0, 0) - x) * top + at(0, 1) * below, (at(0, 0) + at(1, 1) - x - y) * below, at(2, 1) * below];
    column.map(|element| T::from_parts(element.re, element.im))
}

/// Whether a bulge along `vector` may start in row `k`, within the active block, because what it would put to the left
/// of that row is negligible. Starting late saves work, and keeps the shifts from being lost in small elements.
fn may_start<T: Number>(h: MatRef<'_, T>, k: usize, vector: &[T]) -> bool {
    let sum = |values: &[T]| values.iter().fold(T::Part::zero(), |sum, value| sum + value.magnitude());
    let diagonal = sum(&[h[(k - 1, k - 1)], h[(k, k)], h[(k + 1, k + 1)]]);
    let size = sum(vector);
    h[(k, k - 1)].magnitude() * (sum(&vector[1..]) / size) <= epsilon::<T>() * (vector[0].magnitude() / size) * diagonal
}

/// Chases one bulge of `N` rows down the active block. `first_column` gives its direction, for the row where it starts.
fn sweep<T: Number, const N: usize>(
    s: &mut Similarity<'_, T>,
    active: &Range<usize>,
    first_column: impl Fn(MatRef<'_, T>, usize) -> [T; N],
) {
    let h = s.h.rb();
    let late = (active.start + 1..=active.end - N).rfind(|&k| may_start(h, k, &first_column(h, k)));
    let start = late.unwrap_or(active.start);
    let tau = s.start_bulge(start, first_column(h, start), active);
    if late.is_some() {
        s.h[(start, start - 1)] *= T::one() - tau.conjugate();
    }
    (start + 1..active.end - 1).for_each(|k| s.chase_bulge(k, N, active));
}

/// The eigenvalue of the last two rows that is nearer to the last diagonal element.
fn single_shift<T: Number>(h: MatRef<'_, T>, active: &Range<usize>, exception_at_top: Option<bool>) -> T {
    let last = active.end - 1;
    if let Some(at_top) = exception_at_top {
        let (centre, row) = if at_top { (active.start, active.start + 1) } else { (last, last) };
        return h[(centre, centre)] + T::real(h[(row, row - 1)].magnitude() * T::Part::of(0.75));
    }
    let corner = h[(last, last)].complex();
    let mean = h[(last - 1, last)].complex().sqrt() * h[(last, last - 1)].complex().sqrt();
    if mean.is_zero() {
        return h[(last, last)];
    }
    let half = (h[(last - 1, last - 1)].complex() - corner).scale(Real::of(0.5));
    let size = mean.magnitude().max(half.magnitude());
    let [mean_share, half_share] = [mean, half].map(|value| value.unscale(size));
    let root = (half_share * half_share + mean_share * mean_share).sqrt();
    let root = if (half_share.conj() * root).re < T::Part::zero() { -root } else { root };
    let shift = corner - mean * mean_share.over(half_share + root);
    T::from_parts(shift.re, shift.im)
}
