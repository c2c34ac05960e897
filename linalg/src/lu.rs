//! The LU factorisation with partial pivoting.

use std::ops::Range;

use faer::linalg::triangular_solve::solve_unit_lower_triangular_in_place_with_conj;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Conj, MatMut, Par};

use crate::matrix::{BLOCK, subtract_product};
use crate::number::Number;
use crate::vector::subtract_multiple;

/// The widest part of a large matrix that plain loops factor.
const PANEL: usize = 8;

/// Pivots count from 1. Returns 0, or the number of the first pivot that is zero.
pub(crate) fn factor<T: Number>(a: &mut [T], [m, n]: [usize; 2], pivots: &mut [i32]) -> usize {
    if m.min(n) <= BLOCK {
        factor_panel(a, [m, n], 0..n, pivots);
    } else {
        factor_in_halves(a, [m, n], 0..n, pivots);
    }
    (0..pivots.len()).find(|&j| a[j * n + j].is_zero()).map_or(0, |j| j + 1)
}

/// Eliminates within `columns`, but swaps whole rows.
fn factor_panel<T: Number>(a: &mut [T], [m, n]: [usize; 2], columns: Range<usize>, pivots: &mut [i32]) {
    for j in columns.start..columns.end.min(m) {
        let (mut best, mut largest) = (j, a[j * n + j].magnitude());
        for i in j + 1..m {
            let magnitude = a[i * n + j].magnitude();
            if magnitude > largest {
                (best, largest) = (i, magnitude);
            }
        }
        pivots[j] = best as i32 + 1;
        let (row, below) = a[j * n..].split_at_mut(n);
        if best != j {
            row.swap_with_slice(&mut below[(best - j - 1) * n..][..n]);
        }
        let pivot = row[j];
        if pivot.is_zero() {
            continue;
        }
        for i in 0..m - j - 1 {
            let other = &mut below[i * n..][..columns.end];
            let multiplier = other[j].over(pivot);
            other[j] = multiplier;
            subtract_multiple(&mut other[j + 1..], multiplier, &row[j + 1..]);
        }
    }
}

fn factor_in_halves<T: Number>(a: &mut [T], [m, n]: [usize; 2], columns: Range<usize>, pivots: &mut [i32]) {
    let Range { start, end } = columns;
    let steps = end.min(m) - start;
    if steps <= PANEL {
        return factor_panel(a, [m, n], columns, pivots);
    }
    let half = (steps / 2).next_multiple_of(PANEL);
    factor_in_halves(a, [m, n], start..start + half, pivots);
    let part = MatMut::from_row_major_slice_mut(a, m, n).submatrix_mut(start, start, m - start, end - start);
    let (diagonal, mut right, below, rest) = part.split_at_mut(half, half);
    solve_unit_lower_triangular_in_place_with_conj(diagonal.rb(), Conj::No, right.rb_mut(), Par::Seq);
    subtract_product(rest, below.rb(), right.rb(), Conj::No);
    factor_in_halves(a, [m, n], start + half..end, pivots);
}
