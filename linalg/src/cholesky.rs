//! The Cholesky factorisation.

use std::ops::Range;

use faer::linalg::triangular_solve::solve_lower_triangular_in_place_with_conj;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Conj, MatMut, Par};
use num_traits::{Float, Zero};

use crate::matrix::{BLOCK, store, subtract_product};
use crate::number::Number;
use crate::vector::inner_product;

/// Returns 0, or the order of the first leading minor that is not positive definite.
pub(crate) fn factor<T: Number>(input: &[T], a: &mut [T], n: usize, lower: bool) -> usize {
    // The upper factor is the transpose of the lower factor of the transpose.
    if lower {
        a.copy_from_slice(input);
    } else {
        store(a, n, |i, j| input[j * n + i]);
    }
    let outcome = if n <= BLOCK { factor_block(a, n, 0..n) } else { factor_in_blocks(a, n) };
    if !lower || n > BLOCK {
        for (row, column) in (0..n).flat_map(|row| (0..row).map(move |column| (row, column))) {
            let (below, above) = (row * n + column, column * n + row);
            (a[below], a[above]) = if lower { (a[below], input[above]) } else { (input[below], a[below]) };
        }
    }
    outcome.err().unwrap_or(0)
}

/// Factors a block on the diagonal.
fn factor_block<T: Number>(a: &mut [T], n: usize, block: Range<usize>) -> Result<(), usize> {
    for j in block.clone() {
        let (row, rest) = a[j * n..].split_at_mut(n);
        let known = block.start..j;
        let square = row[j].re() - inner_product(&row[known.clone()], &row[known.clone()]).re();
        if square.is_nan() || square <= Zero::zero() {
            row[j] = T::real(square);
            return Err(j + 1);
        }
        let pivot = Float::sqrt(square);
        row[j] = T::real(pivot);
        for i in 0..block.end - j - 1 {
            let other = &mut rest[i * n..][..=j];
            other[j] = (other[j] - inner_product(&row[known.clone()], &other[known.clone()])).over_real(pivot);
        }
    }
    Ok(())
}

/// Overwrites part of the upper triangle too.
#[inline(never)]
fn factor_in_blocks<T: Number>(a: &mut [T], n: usize) -> Result<(), usize> {
    for start in (0..n).step_by(BLOCK) {
        let width = BLOCK.min(n - start);
        let (_, _, known, rest) = MatMut::from_row_major_slice_mut(a, n, n).split_at_mut(start, start);
        subtract_product(rest.subcols_mut(0, width), known.rb(), known.rb().subrows(0, width).transpose(), Conj::Yes);
        factor_block(a, n, start..start + width)?;
        let panel = MatMut::from_row_major_slice_mut(a, n, n).submatrix_mut(start, start, n - start, width);
        let (diagonal, mut below) = panel.split_at_row_mut(width);
        solve_lower_triangular_in_place_with_conj(diagonal.rb(), Conj::Yes, below.rb_mut().transpose_mut(), Par::Seq);
    }
    Ok(())
}
