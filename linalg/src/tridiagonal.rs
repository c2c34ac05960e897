//! Tridiagonal systems, by elimination with partial pivoting.

use crate::number::Number;
use crate::vector::subtract_multiple;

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
