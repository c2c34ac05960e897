//! Linear systems of up to four unknowns that may be singular, as they are wherever eigenvalues repeat.

use num_traits::One;

use crate::number::{Number, Real};
use crate::vector::scale_by_real;

/// No element of a solution is larger than about this, so that its products with a matrix in the safe range add up
/// without overflow.
const LIMIT: f64 = 1024.0;

/// Returns `x` and a `scale` of at most 1, for which `a x = scale b`. Gaussian elimination with complete pivoting finds
/// them, and takes `least_pivot` for any smaller pivot.
#[inline]
pub(super) fn solve<T: Number, const N: usize>(
    mut a: [[T; N]; N],
    mut b: [T; N],
    least_pivot: T::Part,
) -> ([T; N], T::Part) {
    let mut swapped_with = [0; N];
    for k in 0..N {
        let (mut row, mut column) = (k, k);
        for (i, j) in (k..N).flat_map(|i| (k..N).map(move |j| (i, j))) {
            if a[i][j].magnitude() > a[row][column].magnitude() {
                (row, column) = (i, j);
            }
        }
        a.swap(k, row);
        b.swap(k, row);
        a.iter_mut().for_each(|row| row.swap(k, column));
        swapped_with[k] = column;
        if a[k][k].magnitude() < least_pivot {
            a[k][k] = T::real(least_pivot);
        }
        let (pivot_row, pivot_side) = (a[k], b[k]);
        for i in k + 1..N {
            let multiplier = a[i][k].over(pivot_row[k]);
            (k + 1..N).for_each(|j| a[i][j] -= multiplier * pivot_row[j]);
            b[i] -= multiplier * pivot_side;
        }
    }

    let mut scale = T::Part::one();
    for k in (0..N).rev() {
        let mut rest = (k + 1..N).fold(b[k], |rest, j| rest - a[k][j] * b[j]);
        let mut pivot = a[k][k];
        if rest.magnitude() > pivot.magnitude() * T::Part::of(LIMIT) {
            // The factor may underflow, which only drops what is negligible beside this unknown.
            let factor = pivot.magnitude() / rest.magnitude();
            scale_by_real(&mut b, factor);
            scale *= factor;
            [rest, pivot] = [rest, pivot].map(|value| value.over_real(value.magnitude()));
        }
        b[k] = rest.over(pivot);
    }
    (0..N).rev().for_each(|k| b.swap(k, swapped_with[k]));
    (b, scale)
}
