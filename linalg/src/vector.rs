//! The inner loops, and the product that the blocked algorithms spend their time in.

use faer::linalg::matmul::matmul_with_conj;
use faer::{Accum, Conj, MatMut, MatRef, Par};
use num_traits::{Float, Zero};

use crate::number::Number;

/// The columns that a blocked algorithm factors with plain loops before it updates the rest with a product.
pub(crate) const BLOCK: usize = 32;

/// Independent sums, which let a long dot product use vector instructions.
const LANES: usize = 8;

/// The sum of `term` over the pairs of two slices of one length.
#[inline(always)]
pub(crate) fn sum_pairs<T: Number>(a: &[T], b: &[T], term: impl Fn(T, T) -> T) -> T {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sum = T::zero();
    if !a_chunks.is_empty() {
        let mut lanes = [T::zero(); LANES];
        for (a, b) in a_chunks.iter().zip(b_chunks) {
            (0..LANES).for_each(|lane| lanes[lane] += term(a[lane], b[lane]));
        }
        sum = lanes.into_iter().fold(sum, T::add);
    }
    a_rest.iter().zip(b_rest).fold(sum, |sum, (&a, &b)| sum + term(a, b))
}

/// `aᴴ b`.
#[inline(always)]
pub(crate) fn inner_product<T: Number>(a: &[T], b: &[T]) -> T {
    sum_pairs(a, b, |a, b| a.conjugate() * b)
}

/// `target -= factor * source`.
#[inline(always)]
pub(crate) fn subtract_multiple<T: Number>(target: &mut [T], factor: T, source: &[T]) {
    target.iter_mut().zip(source).for_each(|(target, &source)| *target -= factor * source);
}

/// The Euclidean norm, over the whole range of the type.
pub(crate) fn norm<T: Number>(x: &[T]) -> T::Part {
    let squares = inner_product(x, x).re();
    let least_exact = <T::Part as Float>::min_positive_value() / <T::Part as Float>::epsilon();
    if squares.is_nan() || (squares > least_exact && Float::is_finite(squares)) {
        return Float::sqrt(squares);
    }
    x.iter().fold(Zero::zero(), |norm, x| Float::hypot(Float::hypot(x.re(), x.im()), norm))
}

/// Writes the transpose of a row-major matrix.
pub(crate) fn transpose<T: Copy>(from: &[T], [rows, columns]: [usize; 2], to: &mut [T]) {
    for first in (0..rows).step_by(BLOCK) {
        for column in 0..columns {
            (first..rows.min(first + BLOCK)).for_each(|row| to[column * rows + row] = from[row * columns + column]);
        }
    }
}

/// `target -= a b`, where `b` may be conjugated.
pub(crate) fn subtract_product<T: Number>(target: MatMut<'_, T>, a: MatRef<'_, T>, b: MatRef<'_, T>, conjugate: Conj) {
    matmul_with_conj(target, Accum::Add, a, Conj::No, b, conjugate, -T::one(), Par::Seq);
}

/// `target = aᴴ b`.
pub(crate) fn adjoint_product<T: Number>(target: MatMut<'_, T>, a: MatRef<'_, T>, b: MatRef<'_, T>) {
    matmul_with_conj(target, Accum::Replace, a.transpose(), Conj::Yes, b, Conj::No, T::one(), Par::Seq);
}
