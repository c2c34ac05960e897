//! The eigenvectors of a Schur form, by back substitution.
//!
//! Where an eigenvalue repeats, a pivot is zero. It is replaced by one of the size of a rounding, so the vector is still
//! exact for a matrix as near as that. The vector then grows fast, and is scaled down as it does.

use std::ops::Range;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};
use num_complex::Complex;
use num_traits::{Float, One, Zero};

use super::blocks::{Pair, blocks_upwards};
use super::small_system;
use crate::matrix::{Parts, column, fill};
use crate::number::{Number, Real, epsilon};
use crate::product::{plain, product};
use crate::scratch::{Scratch, matrix_bytes, vector_bytes};
use crate::vector::{scale_by_real, wide};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Left,
    Right,
}

pub(crate) fn eigenvectors_bytes<T: Number>(n: usize) -> u128 {
    matrix_bytes::<T>(n, n) + vector_bytes::<Complex<T::Part>>(n)
}

/// Writes the eigenvectors of `z t zᴴ`, with any length. For a conjugate pair of a real matrix, the two columns are the
/// real and the imaginary part of the first one's vector.
pub(crate) fn eigenvectors<T: Number>(
    t: MatRef<'_, T>,
    z: MatRef<'_, T>,
    side: Side,
    mut vectors: MatMut<'_, T>,
    mut scratch: Scratch<'_>,
) {
    let n = t.nrows();
    let mut x = scratch.matrix(n, n);
    let buffer = scratch.vector(n);
    if side == Side::Right {
        substitute(t, x.rb_mut(), buffer);
        return product(vectors, plain(z), plain(x.rb()), scratch.workers);
    }
    // Left vectors are right ones of the adjoint, which is upper triangular again in reverse order. Reversing back swaps
    // the parts of a pair's vector, which conjugates it, as it must, and multiplies it by `i`, as LAPACK has it.
    fill(vectors.rb_mut(), |i, j| t[(n - 1 - j, n - 1 - i)].conjugate());
    substitute(vectors.rb(), x.rb_mut(), buffer);
    (0..n).for_each(|j| x.column_mut(j).reverse());
    (0..n / 2).for_each(|j| x.swap_columns(j, n - 1 - j));
    product(vectors, plain(z), plain(x.rb()), scratch.workers);
}

/// Writes the right eigenvectors of `t`.
fn substitute<T: Number>(t: MatRef<'_, T>, mut vectors: MatMut<'_, T>, x: &mut [Complex<T::Part>]) {
    let n = t.nrows();
    for own in blocks_upwards(t, n) {
        x.fill(Complex::zero());
        let value = start(t, own.start, &mut x[own.clone()]);
        let least_pivot = (epsilon::<T>() * value.magnitude()).max(T::Part::tiny());
        eliminate(t, own.clone(), x);
        for block in blocks_upwards(t, own.start) {
            let solve = if block.len() == 1 { solve_block::<T, 1> } else { solve_block::<T, 2> };
            solve(t, block.start, value, least_pivot, &mut x[..own.end]);
            eliminate(t, block, x);
        }
        for (i, x) in x.iter().enumerate() {
            vectors[(i, own.start)] = T::from_parts(x.re, x.im);
            if own.len() == 2 {
                vectors[(i, own.start + 1)] = T::real(x.im);
            }
        }
    }
}

/// Writes the eigenvector of the block that starts in row `k`, and returns its eigenvalue.
fn start<T: Number>(t: MatRef<'_, T>, k: usize, x: &mut [Complex<T::Part>]) -> Complex<T::Part> {
    if let [x] = x {
        *x = Complex::one();
        return t[(k, k)].complex();
    }
    let [value, _] = Pair::at(t, k).eigenvalues::<T::Part>();
    let [above, below] = [t[(k, k + 1)].re(), t[(k + 1, k)].re()];
    let [first, second] =
        if above.abs() >= below.abs() { [One::one(), value.im / above] } else { [-value.im / below, One::one()] };
    x.copy_from_slice(&[Complex::from(first), Complex::new(Zero::zero(), second)]);
    value
}

/// Solves for the `N` elements from `k`, whose right-hand sides they hold.
fn solve_block<T: Number, const N: usize>(
    t: MatRef<'_, T>,
    k: usize,
    value: Complex<T::Part>,
    least_pivot: T::Part,
    x: &mut [Complex<T::Part>],
) {
    let element = |i: usize, j: usize| t[(k + i, k + j)].complex() - if i == j { value } else { Complex::zero() };
    let matrix: [[_; N]; N] = std::array::from_fn(|i| std::array::from_fn(|j| element(i, j)));
    let (solution, scale) = small_system::solve(matrix, std::array::from_fn(|i| x[k + i]), least_pivot);
    if !scale.is_one() {
        scale_by_real(x, scale);
    }
    x[k..k + N].copy_from_slice(&solution);
}

/// Takes the elements `known` out of the equations above them.
fn eliminate<T: Number>(t: MatRef<'_, T>, known: Range<usize>, x: &mut [Complex<T::Part>]) {
    wide!({
        for j in known.clone() {
            let factor = x[j];
            for (x, element) in x[..known.start].iter_mut().zip(column(t, j)) {
                *x -= element.times_complex(factor);
            }
        }
    });
}
