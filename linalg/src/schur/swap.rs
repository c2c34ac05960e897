//! Swaps of neighbouring blocks on the diagonal of a Schur form (Bai and Demmel, 1993).
//!
//! For `[[a, c], [0, b]]`, the solution of `a x - x b = c` makes `[-x, 1]` a basis of the subspace that belongs to `b`.
//! The reflectors that take this basis to the first axes therefore take `b` to the top.

use std::ops::Range;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};
use num_traits::{Float, Zero};

use super::blocks::block_before;
use super::similarity::Similarity;
use super::small_system;
use crate::machine::Workers;
use crate::matrix::{Parts, column, copy};
use crate::number::{Number, Real, epsilon};
use crate::reflector;
use crate::vector::largest_part;

/// The rows of two blocks.
const MAX_ROWS: usize = 4;

/// Moves a block up until it starts in row `target`. Returns false if it met a block with which it cannot be swapped
/// accurately, because their eigenvalues are too close. Blocks of two rows lose their standard form.
pub(super) fn move_up<T: Number>(s: &mut Similarity<'_, T>, mut block: Range<usize>, target: usize) -> bool {
    while block.start > target {
        let above = block_before(s.h.rb(), block.start);
        if !swap(s, above.start..block.end, above.len()) {
            return false;
        }
        block = above.start..above.start + block.len();
    }
    true
}

/// Swaps the first `upper` of `rows` with the rest.
fn swap<T: Number>(s: &mut Similarity<'_, T>, rows: Range<usize>, upper: usize) -> bool {
    let size = rows.len();
    let lower = size - upper;
    let both = s.h.rb().submatrix(rows.start, rows.start, size, size);
    let rounding = s.floor().max(epsilon::<T>() * largest(both));

    let mut basis = match upper * lower {
        1 => subspace::<T, 1>(both, upper, rounding),
        2 => subspace::<T, 2>(both, upper, rounding),
        _ => subspace::<T, 4>(both, upper, rounding),
    };
    let [first, second] = basis.each_mut().map(|vector| &mut vector[..size]);
    let mut tau = [reflector::make(first), T::zero()];
    if lower == 2 {
        reflector::reflect(MatMut::from_column_major_slice_mut(second, size, 1), &first[1..], tau[0].conjugate());
        tau[1] = reflector::make(&mut second[1..]);
    }
    let transform = |s: &mut Similarity<'_, T>, rows: &Range<usize>| {
        for (j, made) in [&*first, &second[1..]].into_iter().enumerate().take(lower) {
            match *made {
                [a, b] => s.reflect(rows.start + j, [a, b], tau[j], rows.start, rows),
                [a, b, c] => s.reflect(rows.start + j, [a, b, c], tau[j], rows.start, rows),
                _ => s.reflect(rows.start + j, [made[0], made[1], made[2], made[3]], tau[j], rows.start, rows),
            }
        }
    };

    // Single eigenvalues always swap accurately. Anything else is tried on a copy.
    if size > 2 {
        let mut elements = [T::zero(); MAX_ROWS * MAX_ROWS];
        let mut h = MatMut::from_column_major_slice_mut(&mut elements[..size * size], size, size);
        copy(h.rb_mut(), both, Workers::ALONE);
        let mut trial = Similarity { h, z: MatMut::from_column_major_slice_mut(&mut [], 0, 0), is_whole: true };
        transform(&mut trial, &(0..size));
        if largest(trial.h.part(lower..size, 0..lower).rb()) > rounding * T::Part::of(10.0) {
            return false;
        }
    }
    transform(s, &rows);
    let cut = rows.start + lower;
    (rows.start..cut).for_each(|j| s.h.column_mut(j)[cut..rows.end].fill(T::zero()));
    true
}

fn largest<T: Number>(a: MatRef<'_, T>) -> T::Part {
    (0..a.ncols()).fold(T::Part::zero(), |largest, j| largest.max(largest_part(column(a, j))))
}

/// The one or two columns of `[-x, 1]`, up to a factor. `N` is the number of elements of `x`.
fn subspace<T: Number, const N: usize>(both: MatRef<'_, T>, upper: usize, least_pivot: T::Part) -> [[T; MAX_ROWS]; 2] {
    // An element of `x` has the row and the column in `both` of the element of `c` in its equation.
    let place = |unknown: usize| (unknown % upper, upper + unknown / upper);
    let coefficient = |(i, j): (usize, usize), (k, l): (usize, usize)| {
        let from_upper = if j == l { both[(i, k)] } else { T::zero() };
        if i == k { from_upper - both[(l, j)] } else { from_upper }
    };
    let matrix = std::array::from_fn(|row| std::array::from_fn(|column| coefficient(place(row), place(column))));
    let (x, scale) = small_system::solve::<T, N>(matrix, std::array::from_fn(|row| both[place(row)]), least_pivot);

    let mut basis = [[T::zero(); MAX_ROWS]; 2];
    for (unknown, x) in x.into_iter().enumerate() {
        let (i, j) = place(unknown);
        basis[j - upper][i] = -x;
        basis[j - upper][j] = T::real(scale);
    }
    basis
}
