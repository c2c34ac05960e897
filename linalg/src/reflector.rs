//! Householder reflectors `1 - tau v vᴴ`, where `v` starts with an implied 1.
//!
//! A sequence of them lies below the diagonal of a matrix, one in each column, and stands for their product `Q`.

use std::ops::Range;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Conj, MatMut, MatRef};
use num_traits::{Float, Zero};

use crate::matrix::{BLOCK, Parts, adjoint_product, column, copy, product, set_identity, subtract_product};
use crate::number::{Number, Real, length};
use crate::scratch::{Scratch, matrix_bytes};
use crate::vector::{inner_product, norm, scale, scale_by_real, subtract_multiple, wide};

/// Overwrites `x` with the one real element that the reflector's adjoint leaves of it, and then the rest of `v`.
/// Returns `tau`.
#[inline]
pub(crate) fn make<T: Number>(x: &mut [T]) -> T {
    let head = x[0];
    let tail_norm = norm(&x[1..]);
    if tail_norm.is_zero() && head.im().is_zero() {
        return T::zero();
    }
    let remainder = -length(head.modulus(), tail_norm).copysign(head.re());
    if remainder.abs() < T::Part::tiny() {
        return make_from_tiny(x);
    }
    let divisor = head - T::real(remainder);
    x[0] = T::real(remainder);
    scale(&mut x[1..], T::one().over(divisor));
    -divisor.over_real(remainder)
}

/// A subnormal norm has too few digits to give a unitary reflector. What is left of a matrix of low rank gets there.
#[cold]
fn make_from_tiny<T: Number>(x: &mut [T]) -> T {
    scale_by_real(x, T::Part::tiny().recip());
    let tau = make(x);
    x[0] = x[0].times_real(T::Part::tiny());
    tau
}

/// Writes out `v`, from what [`make`] left, at the start of `buffer`.
pub(crate) fn vector<'a, T: Number>(made: &[T], buffer: &'a mut [T]) -> &'a [T] {
    let v = &mut buffer[..made.len()];
    v.copy_from_slice(made);
    v[0] = T::one();
    v
}

/// How many reflectors to gather before they are applied to a matrix of this size. Gathering costs work that grows with
/// the square of their number, which only a large matrix repays. The result is less than `columns`, or 1.
pub(crate) fn block_width(rows: usize, columns: usize) -> usize {
    match (rows, columns) {
        (..48, _) | (_, ..=16) => 1,
        (_, ..=128) => BLOCK / 2,
        _ => BLOCK,
    }
}

/// `0..count` in pieces of `width`.
pub(crate) fn blocks(count: usize, width: usize) -> impl DoubleEndedIterator<Item = Range<usize>> {
    (0..count).step_by(width).map(move |start| start..count.min(start + width))
}

/// The scratch memory to apply reflectors to a matrix of at most this size.
pub(crate) fn scratch_bytes<T>(rows: usize, columns: usize) -> u128 {
    match block_width(rows, columns) {
        1 => 0,
        width => {
            matrix_bytes::<T>(rows, width) + 2 * (matrix_bytes::<T>(width, width) + matrix_bytes::<T>(width, columns))
        }
    }
}

/// A sequence of reflectors. Only the first `tau.len()` columns of `vectors` are read.
#[derive(Clone, Copy)]
pub(crate) struct Reflectors<'a, T> {
    pub vectors: MatRef<'a, T>,
    pub tau: &'a [T],
}

impl<'a, T: Number> Reflectors<'a, T> {
    /// The reflectors below the first subdiagonal of a square matrix. They act on all rows but the first.
    pub fn below_subdiagonal(a: MatRef<'a, T>, tau: &'a [T]) -> Self {
        Self { vectors: a.subrows(1, a.nrows() - 1), tau }
    }

    /// Some of the reflectors. They act on the rows from `range.start`.
    fn part(self, range: Range<usize>) -> Self {
        let rows = self.vectors.nrows() - range.start;
        Self { vectors: self.vectors.submatrix(range.start, range.start, rows, range.len()), tau: &self.tau[range] }
    }

    /// Multiplies `c` by `Q`, or by its adjoint, from the left.
    pub fn apply(self, mut c: MatMut<'_, T>, adjoint: bool, mut scratch: Scratch<'_>) {
        let (rows, columns) = c.shape();
        let blocks = blocks(self.tau.len(), block_width(rows, columns));
        let apply = |block: Range<usize>| {
            self.part(block.clone()).apply_at_once(c.part(block.start..rows, 0..columns), adjoint, scratch.lend());
        };
        if adjoint { blocks.for_each(apply) } else { blocks.rev().for_each(apply) }
    }

    /// Writes the first columns of `Q`, no fewer than there are reflectors.
    pub fn expand(self, mut q: MatMut<'_, T>, mut scratch: Scratch<'_>) {
        let (rows, columns) = q.shape();
        set_identity(q.rb_mut());
        for block in blocks(self.tau.len(), block_width(rows, columns)).rev() {
            // Earlier columns are still zero in these rows.
            let changed = q.part(block.start..rows, block.start..columns);
            self.part(block).apply_at_once(changed, false, scratch.lend());
        }
    }

    /// As `apply`, for no more reflectors than [`block_width`] gives.
    pub fn apply_at_once(self, c: MatMut<'_, T>, adjoint: bool, scratch: Scratch<'_>) {
        match *self.tau {
            _ if c.ncols() == 0 => {}
            [tau] => reflect(c, &column(self.vectors, 0)[1..], if adjoint { tau.conjugate() } else { tau }),
            _ => self.apply_as_products(c, adjoint, scratch),
        }
    }

    /// Uses `Q = 1 - V T Vᴴ`, where `T` is an upper triangle.
    fn apply_as_products(self, c: MatMut<'_, T>, adjoint: bool, mut scratch: Scratch<'_>) {
        let count = self.tau.len();
        let mut v = scratch.matrix(c.nrows(), count);
        copy(v.rb_mut(), self.vectors.subcols(0, count));
        set_unit_lower(v.rb_mut());

        let mut overlaps = scratch.matrix(count, count);
        adjoint_product(overlaps.rb_mut(), v.rb(), v.rb());
        let mut t = scratch.matrix(count, count);
        for (j, &tau) in self.tau.iter().enumerate() {
            let (earlier, mut rest) = t.rb_mut().split_at_col_mut(j);
            let target = rest.column_mut(0);
            target.fill(T::zero());
            (0..j).for_each(|i| subtract_multiple(target, tau * overlaps[(i, j)], &earlier.column(i)[..=i]));
            target[j] = tau;
        }

        let [mut projections, mut weights] = [(); 2].map(|()| scratch.matrix(count, c.ncols()));
        adjoint_product(projections.rb_mut(), v.rb(), c.rb());
        let multiply = if adjoint { adjoint_product } else { product };
        multiply(weights.rb_mut(), t.rb(), projections.rb());
        subtract_product(c, v.rb(), weights.rb(), Conj::No);
    }
}

fn set_unit_lower<T: Number>(mut v: MatMut<'_, T>) {
    for j in 0..v.ncols() {
        let column = v.column_mut(j);
        column[..j].fill(T::zero());
        column[j] = T::one();
    }
}

/// Multiplies `c` by one reflector from the left.
pub(crate) fn reflect<T: Number>(mut c: MatMut<'_, T>, tail: &[T], tau: T) {
    if tau.is_zero() {
        return;
    }
    wide!({
        for j in 0..c.ncols() {
            let (head, rest) = c.column_mut(j).split_at_mut(1);
            let weight = tau * (head[0] + inner_product(tail, rest));
            head[0] -= weight;
            subtract_multiple(rest, weight, tail);
        }
    });
}
