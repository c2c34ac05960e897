//! Exact similarity transformations that make the eigenvalues of a general matrix easier to find.

use std::ops::Range;

use faer::MatMut;
use num_traits::{Float, One, Zero};

use crate::matrix::Parts;
use crate::number::{Number, Real};
use crate::scaling::least_safe;
use crate::vector::{norm, scale_by_real};

/// Scaling only helps accuracy, so it may stop at any time.
const MAX_SCALING_SWEEPS: usize = 64;

/// Permutes rows and columns alike, until `a` is upper triangular but for one block, which is returned. The eigenvalues
/// outside it are then exact, however sensitive they are. `order` becomes the old place of each row.
pub(crate) fn permute<T: Number>(a: &mut MatMut<'_, T>, order: &mut [usize]) -> Range<usize> {
    order.iter_mut().enumerate().for_each(|(i, place)| *place = i);
    let mut swap = |a: &mut MatMut<'_, T>, p: usize, q: usize| {
        if p != q {
            a.swap_columns(p, q);
            a.swap_rows(p, q);
            order.swap(p, q);
        }
    };
    let mut block = 0..a.nrows();
    // Rows that are zero but for the diagonal go to the bottom, and then such columns to the left.
    loop {
        let before = block.clone();
        for i in before.clone().rev() {
            if block.clone().all(|j| i == j || a[(i, j)].is_zero()) {
                block.end -= 1;
                swap(a, i, block.end);
            }
        }
        if block == before {
            break;
        }
    }
    loop {
        let before = block.clone();
        for j in before.clone() {
            if block.clone().all(|i| i == j || a[(i, j)].is_zero()) {
                swap(a, j, block.start);
                block.start += 1;
            }
        }
        if block == before {
            return block;
        }
    }
}

/// Replaces `a` by `d⁻¹ a d`, for diagonal `weights` that bring the norms of each row and its column together within
/// `block`. The norms include the diagonal, without which a nearly triangular matrix would get weights so uneven that
/// they ruin its eigenvectors.
pub(crate) fn scale<T: Number>(a: &mut MatMut<'_, T>, block: Range<usize>, weights: &mut [T::Part], buffer: &mut [T]) {
    weights.fill(T::Part::one());
    let allowed = least_safe::<T>()..=least_safe::<T>().recip();
    for _ in 0..MAX_SCALING_SWEEPS {
        let mut changed = false;
        for i in block.clone() {
            block.clone().for_each(|j| buffer[j] = a[(i, j)]);
            let row = norm(&buffer[block.clone()]);
            let column = norm(&a.column(i)[block.clone()]);
            if row.is_zero() || column.is_zero() {
                continue;
            }
            let factor = balancing_factor(row, column, |factor| allowed.contains(&(weights[i] * factor)));
            if column * factor + row / factor < (column + row) * T::Part::of(0.95) {
                let diagonal = a[(i, i)];
                scale_by_real(a.column_mut(i), factor);
                (0..a.ncols()).for_each(|j| a[(i, j)] = a[(i, j)].over_real(factor));
                a[(i, i)] = diagonal;
                weights[i] *= factor;
                changed = true;
            }
        }
        if !changed {
            break;
        }
    }
}

/// The power of two that brings `column * factor` and `row / factor` together, as far as is allowed.
fn balancing_factor<R: Real>(row: R, column: R, is_allowed: impl Fn(R) -> bool) -> R {
    let two = R::of(2.0);
    let mut factor = R::one();
    while column * factor * two < row / factor && is_allowed(factor * two) {
        factor *= two;
    }
    while column * factor >= row / factor * two && is_allowed(factor / two) {
        factor /= two;
    }
    factor
}
