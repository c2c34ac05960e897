//! The QR factorisation by Householder reflectors `1 - tau v vᴴ`, where `v` starts with an implied 1.
//!
//! The work is done on a column-major copy, where each reflector is a slice.

use faer::{Conj, MatMut, MatRef};
use num_traits::{Float, Zero};

use crate::number::Number;
use crate::vector::{BLOCK, adjoint_product, inner_product, norm, subtract_multiple, subtract_product, transpose};

/// The elements of scratch memory for an `m` by `n` matrix.
pub(crate) fn scratch(m: usize, n: usize) -> usize {
    m * n + if n > BLOCK { BLOCK.min(m) * (m + n + BLOCK) } else { 0 }
}

pub(crate) fn factor<T: Number>(input: &[T], [m, n]: [usize; 2], output: &mut [T], tau: &mut [T], scratch: &mut [T]) {
    let (a, scratch) = scratch.split_at_mut(m * n);
    transpose(input, [m, n], a);
    for (number, tau) in tau.chunks_mut(BLOCK).enumerate() {
        let start = number * BLOCK;
        let (panel, rest) = a[start * m..].split_at_mut(BLOCK.min(n - start) * m);
        for (offset, tau) in tau.iter_mut().enumerate() {
            let (column, later) = panel[offset * m..].split_at_mut(m);
            let j = start + offset;
            *tau = make_reflector(&mut column[j..]);
            later.chunks_exact_mut(m).for_each(|x| reflect(&mut x[j..], &column[j + 1..], tau.conjugate()));
        }
        Block { panel, m, start, tau }.apply(rest, true, scratch);
    }
    transpose(a, [n, m], output);
}

/// The first `n` columns of the product of the reflectors.
pub(crate) fn product<T: Number>(factors: &[T], [m, n]: [usize; 2], tau: &[T], output: &mut [T], scratch: &mut [T]) {
    let (q, scratch) = scratch.split_at_mut(m * n);
    transpose(factors, [m, n], q);
    for (j, column) in q.chunks_exact_mut(m).enumerate().skip(tau.len()) {
        column.fill(T::zero());
        column[j] = T::one();
    }
    for (number, tau) in tau.chunks(BLOCK).enumerate().rev() {
        let start = number * BLOCK;
        let (panel, rest) = q[start * m..].split_at_mut(BLOCK.min(n - start) * m);
        Block { panel, m, start, tau }.apply(rest, false, scratch);
        for (offset, &tau) in tau.iter().enumerate().rev() {
            let (column, later) = panel[offset * m..].split_at_mut(m);
            let j = start + offset;
            later.chunks_exact_mut(m).for_each(|x| reflect(&mut x[j..], &column[j + 1..], tau));
            column[..j].fill(T::zero());
            column[j] = T::one() - tau;
            column[j + 1..].iter_mut().for_each(|v| *v *= -tau);
        }
    }
    transpose(q, [n, m], output);
}

/// Overwrites `x` with the one real element that the reflector leaves of it, and then the reflector. Returns `tau`.
fn make_reflector<T: Number>(x: &mut [T]) -> T {
    let (head, tail_norm) = (x[0], norm(&x[1..]));
    if tail_norm.is_zero() && head.im().is_zero() {
        return T::zero();
    }
    let length = -Float::copysign(norm(&[head, T::real(tail_norm)]), head.re());
    let divisor = head - T::real(length);
    x[0] = T::real(length);
    x[1..].iter_mut().for_each(|v| *v = v.over(divisor));
    -divisor.over_real(length)
}

fn reflect<T: Number>(x: &mut [T], tail: &[T], tau: T) {
    if !tau.is_zero() {
        let weight = tau * (x[0] + inner_product(tail, &x[1..]));
        x[0] -= weight;
        subtract_multiple(&mut x[1..], weight, tail);
    }
}

/// Consecutive reflectors, in columns of `m` elements. The first one begins in row `start`.
struct Block<'a, T> {
    panel: &'a [T],
    m: usize,
    start: usize,
    tau: &'a [T],
}

impl<T: Number> Block<'_, T> {
    /// Multiplies `columns` by the product of the reflectors, or by its adjoint.
    fn apply(&self, columns: &mut [T], adjoint: bool, scratch: &mut [T]) {
        if columns.is_empty() {
            return;
        }
        let Self { panel, m, start, tau } = *self;
        let (count, rows, n) = (tau.len(), m - start, columns.len() / m);
        let (v, scratch) = scratch.split_at_mut(rows * count);
        for (j, (v, column)) in v.chunks_exact_mut(rows).zip(panel.chunks_exact(m)).enumerate() {
            v.copy_from_slice(&column[start..]);
            v[..j].fill(T::zero());
            v[j] = T::one();
        }
        let v = MatRef::from_column_major_slice(v, rows, count);
        let target = MatMut::from_column_major_slice_mut(columns, m, n).subrows_mut(start, rows);
        let (overlaps, weights) = scratch[..count * (count + n)].split_at_mut(count * count);
        adjoint_product(MatMut::from_row_major_slice_mut(overlaps, count, count), v, v);
        adjoint_product(MatMut::from_row_major_slice_mut(weights, count, n), v, target.as_ref());
        // Each reflector's weights are corrected for what those before it have done to the columns.
        for step in 0..count {
            let i = if adjoint { step } else { count - 1 - step };
            let (before, rest) = weights.split_at_mut(i * n);
            let (row, after) = rest.split_at_mut(n);
            let (applied, first, tau) = if adjoint { (before, 0, tau[i].conjugate()) } else { (after, i + 1, tau[i]) };
            for (other, &overlap) in applied.chunks_exact(n).zip(&overlaps[i * count + first..]) {
                subtract_multiple(row, overlap, other);
            }
            row.iter_mut().for_each(|weight| *weight *= tau);
        }
        subtract_product(target, v, MatRef::from_row_major_slice(weights, count, n), Conj::No);
    }
}
