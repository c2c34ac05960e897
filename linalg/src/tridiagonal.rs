//! Tridiagonal systems, by elimination with partial pivoting.

use num_traits::{Float, One, Zero};

use crate::number::{Number, epsilon};
use crate::scratch::{Scratch, vector_bytes};
use crate::vector::{scale, scale_by_real, subtract_multiple};

/// Overwrites `b`, which has `n` columns, with the solution, and the bands with the upper factor. `below[0]` and the
/// last of `above` lie outside the matrix. Returns 0, or the number of the first pivot that is zero.
pub(crate) fn solve<T: Number>([below, diagonal, above]: [&mut [T]; 3], b: &mut [T], n: usize) -> usize {
    let m = diagonal.len();
    // Once eliminated, this band makes room for the second one above the diagonal, which swaps fill.
    let below = &mut below[1..];
    for i in 0..m - 1 {
        let (row, next) = b[i * n..][..2 * n].split_at_mut(n);
        let (mut eliminated, mut far) = (below[i], T::zero());
        if diagonal[i].magnitude() < below[i].magnitude() {
            std::mem::swap(&mut diagonal[i], &mut eliminated);
            std::mem::swap(&mut above[i], &mut diagonal[i + 1]);
            if i + 2 < m {
                std::mem::swap(&mut far, &mut above[i + 1]);
                above[i + 1] -= eliminated.over(diagonal[i]) * far;
            }
            row.swap_with_slice(next);
        }
        if diagonal[i].is_zero() {
            return i + 1;
        }
        let multiplier = eliminated.over(diagonal[i]);
        diagonal[i + 1] -= multiplier * above[i];
        subtract_multiple(next, multiplier, row);
        below[i] = far;
    }
    if diagonal[m - 1].is_zero() {
        return m;
    }
    for i in (0..m).rev() {
        let (row, solved) = b[i * n..].split_at_mut(n);
        if i + 1 < m {
            subtract_multiple(row, above[i], solved);
            subtract_multiple(row, below[i], &solved[n..]);
        }
        row.iter_mut().for_each(|x| *x = x.over(diagonal[i]));
    }
    0
}

pub(crate) fn perturbed_bytes<T>(m: usize) -> u128 {
    vector_bytes::<[T; 3]>(m)
}

/// As [`solve`], but a pivot that would make the solution overflow is moved away from zero. Inverse iteration relies on
/// that, since its matrices are singular on purpose.
pub(crate) fn solve_perturbed<T: Number>(bands: [&[T]; 3], b: &mut [T], n: usize, mut scratch: Scratch<'_>) {
    let m = bands[0].len();
    let upper = scratch.vector::<[T; 3]>(m);
    eliminate_by_relative_size(bands, upper, b, n);

    // jaxlib leaves the last row but one out of this, unless it is the first row, which counts as it was given.
    let first = if m > 1 { [bands[1][0], bands[2][0]] } else { [T::zero(); 2] };
    let counted = upper[..m.saturating_sub(2)].as_flattened().iter().chain(&first).chain([&upper[m - 1][0]]);
    let perturbation = epsilon::<T>() * counted.fold(T::Part::zero(), |largest, x| largest.max(x.modulus()));
    for (i, &[pivot, next, far]) in upper.iter().enumerate().rev() {
        let (row, solved) = b[i * n..].split_at_mut(n);
        for (solved, factor) in solved.chunks_exact(n).zip([next, far]) {
            subtract_multiple(row, factor, solved);
        }
        let pivot = safe_pivot(pivot, perturbation, row);
        scale(row, T::one().over(pivot));
    }
}

/// Writes the rows of the upper factor from their diagonal on. The pivot is the element that is larger beside its row.
fn eliminate_by_relative_size<T: Number>(
    [below, diagonal, above]: [&[T]; 3],
    upper: &mut [[T; 3]],
    b: &mut [T],
    n: usize,
) {
    let m = diagonal.len();
    let above = |i: usize| if i + 1 < m { above[i] } else { T::zero() };
    let size = |row: &[T; 3]| row.iter().fold(T::Part::zero(), |sum, x| sum + x.modulus());
    let mut current = [diagonal[0], above(0), T::zero()];
    let mut current_size = size(&current);
    for i in 0..m - 1 {
        let (row, next_row) = b[i * n..][..2 * n].split_at_mut(n);
        let mut next = [below[i + 1], diagonal[i + 1], above(i + 1)];
        let next_size = size(&next);
        let share = if current[0].is_zero() { Zero::zero() } else { current[0].modulus() / current_size };
        let stays = next[0].is_zero() || next[0].modulus() / next_size <= share;
        if !stays {
            std::mem::swap(&mut current, &mut next);
            row.swap_with_slice(next_row);
        }
        if !below[i + 1].is_zero() {
            let multiplier = next[0].over(current[0]);
            next[1] -= multiplier * current[1];
            // A zero keeps the sign that it has in jaxlib, since a perturbation takes its pivot's sign.
            next[2] = if stays { next[2] } else { -multiplier * current[2] };
            subtract_multiple(next_row, multiplier, row);
        }
        upper[i] = current;
        current = [next[1], next[2], T::zero()];
        current_size = if stays { next_size } else { size(&current) };
    }
    upper[m - 1] = current;
}

/// A pivot by which `row` can be divided without overflow: `pivot`, plus doubling multiples of `perturbation`. If a
/// subnormal pivot will do, it is scaled up together with the row.
fn safe_pivot<T: Number>(mut pivot: T, perturbation: T::Part, row: &mut [T]) -> T {
    let least = T::Part::min_positive_value();
    let mut step = perturbation.max(least).copysign(pivot.re());
    let largest = row.iter().fold(T::Part::zero(), |largest, x| largest.max(x.modulus()));
    while pivot.modulus() < T::Part::one() && (pivot.is_zero() || largest > pivot.modulus() / least) {
        pivot += T::real(step);
        step = step + step;
    }
    if pivot.modulus() < least {
        scale_by_real(row, least.recip());
        return pivot.over_real(least);
    }
    pivot
}
