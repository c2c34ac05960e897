//! The unitary transformations that the QR iteration makes.

use std::ops::Range;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};
use num_traits::{Float, Zero};

use super::blocks::Pair;
use crate::machine::Workers;
use crate::matrix::{Parts, as_slice, copy};
use crate::number::{Number, Real, epsilon};
use crate::product::{adjoint, plain, product};
use crate::reflector;
use crate::scratch::{Scratch, matrix_bytes};
use crate::vector::wide;

/// A Hessenberg matrix `h`, and the product `z` of the transformations so far. Each takes `h` to `qᴴ h q`, and `z` to
/// `z q`.
///
/// A transformation lies within an *active* block on the diagonal, with zeros to its left and below it.
pub(super) struct Similarity<'a, T> {
    pub h: MatMut<'a, T>,
    /// Has no rows if it is not wanted.
    pub z: MatMut<'a, T>,
    /// Whether `h` is kept up to date outside the active block, which the eigenvalues do not need.
    pub is_whole: bool,
}

/// The scratch memory for [`Similarity::spread`].
pub(super) fn spread_bytes<T>(n: usize, window: usize) -> u128 {
    matrix_bytes::<T>(n, window).max(matrix_bytes::<T>(window, n))
}

impl<T: Number> Similarity<'_, T> {
    /// The rows and columns of `h` that are kept up to date.
    fn extent(&self, active: &Range<usize>) -> Range<usize> {
        if self.is_whole { 0..self.h.nrows() } else { active.clone() }
    }

    /// A subdiagonal element this small is negligible whatever its neighbours are.
    pub fn floor(&self) -> T::Part {
        T::Part::tiny() * T::Part::of(self.h.nrows() as f64)
    }

    /// The last rows of `range`, up to a negligible subdiagonal element, which becomes zero.
    pub fn unreduced(&mut self, range: Range<usize>) -> Range<usize> {
        let Some(start) = (range.start + 1..range.end).rfind(|&k| self.is_negligible(k)) else { return range };
        self.h[(start, start - 1)] = T::zero();
        start..range.end
    }

    /// Whether the element to the left of diagonal element `k` is small beside its neighbours, and also moves the
    /// eigenvalues of its 2 by 2 block by no more than a rounding (Ahues and Tisseur).
    fn is_negligible(&self, k: usize) -> bool {
        let size = |i: usize, j: usize| self.h[(i, j)].magnitude();
        let below = size(k, k - 1);
        if below <= self.floor() {
            return true;
        }
        let mut neighbours = size(k - 1, k - 1) + size(k, k);
        if neighbours.is_zero() {
            let rows = [k - 1, k + 1].into_iter().filter(|i| (1..self.h.nrows()).contains(i));
            neighbours = rows.fold(neighbours, |sum, i| sum + size(i, i - 1));
        }
        if below > epsilon::<T>() * neighbours {
            return false;
        }
        let ordered = |x: T::Part, y: T::Part| (x.min(y), x.max(y));
        let off = ordered(below, size(k - 1, k));
        let on = ordered(size(k, k), (self.h[(k - 1, k - 1)] - self.h[(k, k)]).magnitude());
        let scale = off.1 + on.1;
        off.0 * (off.1 / scale) <= self.floor().max(epsilon::<T>() * (on.0 * (on.1 / scale)))
    }

    /// Reflects rows and columns from `k` so as to take `vector` to a multiple of its first axis, which makes a bulge
    /// below the subdiagonal. Column `k - 1` is left to the caller. Returns `tau`.
    pub fn start_bulge<const N: usize>(&mut self, k: usize, mut vector: [T; N], active: &Range<usize>) -> T {
        let tau = reflector::make(&mut vector);
        self.reflect(k, vector, tau, k, active);
        tau
    }

    /// Moves a bulge of at most `size` rows from column `k - 1` to column `k`.
    pub fn chase_bulge(&mut self, k: usize, size: usize, active: &Range<usize>) {
        if size.min(active.end - k) == 3 { self.chase::<3>(k, active) } else { self.chase::<2>(k, active) }
    }

    fn chase<const N: usize>(&mut self, k: usize, active: &Range<usize>) {
        let bulge = &mut self.h.column_mut(k - 1)[k..k + N];
        let mut made: [T; N] = std::array::from_fn(|i| bulge[i]);
        let tau = reflector::make(&mut made);
        bulge.fill(T::zero());
        bulge[0] = made[0];
        self.reflect(k, made, tau, k, active);
    }

    /// Applies a reflector, as [`reflector::make`] left it, to `N` rows and columns from `k`. The rows are zero before
    /// `first_column`.
    pub fn reflect<const N: usize>(
        &mut self,
        k: usize,
        made: [T; N],
        tau: T,
        first_column: usize,
        active: &Range<usize>,
    ) {
        if tau.is_zero() {
            return;
        }
        let extent = self.extent(active);
        let mut v = made;
        v[0] = T::one();
        let scaled = v.map(|v| v * tau);
        let adjoint_scaled = v.map(|v| v * tau.conjugate());
        wide!({
            let mut rows = self.h.part(k..k + N, first_column..extent.end);
            for j in 0..rows.ncols() {
                let x = &mut rows.column_mut(j)[..N];
                let weight = (1..N).fold(x[0], |sum, i| sum + v[i].conjugate() * x[i]);
                (0..N).for_each(|i| x[i] -= weight * adjoint_scaled[i]);
            }
            reflect_columns(self.h.part(extent.start..active.end.min(k + N + 1), k..k + N), v, scaled);
            if self.z.nrows() > 0 {
                reflect_columns(self.z.rb_mut().subcols_mut(k, N), v, scaled);
            }
        });
    }

    /// Brings the real active block of rows `k` and `k + 1` into standard form.
    pub fn standardise(&mut self, k: usize) {
        let extent = self.extent(&(k..k + 2));
        let (Pair { a, b, c, d, .. }, rotation) = Pair::at(self.h.rb(), k).standardised();
        for (place, value) in [((k, k), a), ((k, k + 1), b), ((k + 1, k), c), ((k + 1, k + 1), d)] {
            self.h[place] = T::real(Real::of(value));
        }
        rotation.apply_to_rows(&mut self.h.part(k..k + 2, k + 2..extent.end), 0, 1);
        rotation.apply_to_columns(&mut self.h.part(extent.start..k, k..k + 2), 0, 1);
        rotation.apply_to_columns(&mut self.z, k, k + 1);
    }

    /// Applies `q`, which the block `window` on the diagonal has had already, to what lies above and beside it, and
    /// to `z`.
    pub fn spread(&mut self, q: MatRef<'_, T>, window: Range<usize>, active: &Range<usize>, mut scratch: Scratch<'_>) {
        let extent = self.extent(active);
        multiply_from_right(self.h.part(extent.start..window.start, window.clone()), q, scratch.lend());
        if self.z.nrows() > 0 {
            multiply_from_right(self.z.rb_mut().subcols_mut(window.start, window.len()), q, scratch.lend());
        }
        let beside = self.h.part(window.clone(), window.end..extent.end);
        let mut result = scratch.matrix(beside.nrows(), beside.ncols());
        product(result.rb_mut(), adjoint(q), plain(beside.rb()), Workers::ALONE);
        copy(beside, result.rb(), Workers::ALONE);
    }
}

/// `a = a q`.
pub(super) fn multiply_from_right<T: Number>(a: MatMut<'_, T>, q: MatRef<'_, T>, mut scratch: Scratch<'_>) {
    let mut result = scratch.matrix(a.nrows(), a.ncols());
    product(result.rb_mut(), plain(a.rb()), plain(q), Workers::ALONE);
    copy(a, result.rb(), Workers::ALONE);
}

/// `a -= a v tau vᴴ`, where `scaled` is `v tau`.
#[inline(always)]
fn reflect_columns<T: Number, const N: usize>(a: MatMut<'_, T>, v: [T; N], scaled: [T; N]) {
    let rows = a.nrows();
    let mut columns = a.col_iter_mut();
    let mut columns = [(); N].map(|()| &mut as_slice(columns.next().expect("there are N columns"))[..rows]);
    for i in 0..rows {
        let weight = (1..N).fold(columns[0][i] * scaled[0], |sum, j| sum + columns[j][i] * scaled[j]);
        for (column, v) in columns.iter_mut().zip(v) {
            column[i] -= weight * v.conjugate();
        }
    }
}
