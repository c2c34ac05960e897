//! A matrix whose updates of rank one are put off, so that many are made by one matrix product.
//!
//! A reduction that reflects from both sides, or that pivots, must know each column before it can choose the next
//! reflector. But it reads only that column, one row, and products with vectors. So the matrix is kept as
//! `a - left rightᴴ`, where each update adds a column to `left` and `right`, and each read is corrected for them.

use faer::reborrow::Reborrow;
use faer::{Conj, MatMut};

use crate::matrix::{BLOCK, Parts, subtract_product};
use crate::number::Number;
use crate::reflector::blocks;
use crate::scratch::{Scratch, matrix_bytes};
use crate::vector::{inner_product, subtract_multiple, wide};

/// With no more rows or columns left than this, correcting the reads costs more than a product saves.
const SMALL: usize = 64;

/// The most updates that one step of a reduction makes.
const UPDATES_PER_STEP: usize = 2;

/// A row and a column, where a block starts.
type Corner = [usize; 2];

pub(crate) struct Deferred<'a, T> {
    a: MatMut<'a, T>,
    left: MatMut<'a, T>,
    right: MatMut<'a, T>,
    pending: usize,
}

fn capacity(rows: usize, columns: usize) -> usize {
    if rows.min(columns) <= SMALL { UPDATES_PER_STEP } else { BLOCK }
}

pub(crate) fn scratch_bytes<T>(rows: usize, columns: usize) -> u128 {
    matrix_bytes::<T>(rows, capacity(rows, columns)) + matrix_bytes::<T>(columns, capacity(rows, columns))
}

impl<'a, T: Number> Deferred<'a, T> {
    pub fn new(a: MatMut<'a, T>, scratch: &mut Scratch<'a>) -> Self {
        let (rows, columns) = a.shape();
        let capacity = capacity(rows, columns);
        Self { a, left: scratch.matrix(rows, capacity), right: scratch.matrix(columns, capacity), pending: 0 }
    }

    /// Subtracts `x yᴴ` from the block at `corner`.
    pub fn subtract(&mut self, [row, column]: Corner, x: &[T], y: &[T]) {
        for (factor, start, values) in [(&mut self.left, row, x), (&mut self.right, column, y)] {
            let target = factor.column_mut(self.pending);
            target.fill(T::zero());
            target[start..][..values.len()].copy_from_slice(values);
        }
        self.pending += 1;
    }

    /// The part of a column from `corner` down, up to date. No pending update will touch the column again.
    pub fn column(&mut self, [row, column]: Corner) -> &mut [T] {
        let target = &mut self.a.column_mut(column)[row..];
        if self.pending > 0 {
            wide!({
                for p in 0..self.pending {
                    let factor = std::mem::replace(&mut self.right[(column, p)], T::zero());
                    subtract_multiple(target, factor.conjugate(), &self.left.column(p)[row..]);
                }
            });
        }
        target
    }

    /// Brings the part of a row from `corner` on up to date, and writes its conjugate. The row is not read again.
    pub fn finish_row(&mut self, [row, column]: Corner, conjugate: &mut [T]) {
        conjugate.iter_mut().zip(column..).for_each(|(value, j)| *value = self.a[(row, j)].conjugate());
        wide!({
            for p in 0..self.pending {
                subtract_multiple(conjugate, self.left[(row, p)].conjugate(), &self.right.column(p)[column..]);
            }
        });
        conjugate.iter().zip(column..).for_each(|(value, j)| self.a[(row, j)] = value.conjugate());
    }

    pub fn swap_columns(&mut self, p: usize, q: usize) {
        self.a.swap_columns(p, q);
        (0..self.pending).for_each(|update| self.right.column_mut(update).swap(p, q));
    }

    /// `y = block x`, for the block at `corner`.
    pub fn times(&self, [row, column]: Corner, x: &[T], y: &mut [T]) {
        let rows = y.len();
        let column_at = |j: usize| &self.a.column(column + j)[row..][..rows];
        y.fill(T::zero());
        wide!({
            // Four columns at a time save loads and stores of `y`.
            let (groups, rest) = x.as_chunks::<4>();
            for (number, x) in groups.iter().enumerate() {
                let [a, b] = [column_at(4 * number), column_at(4 * number + 1)];
                let [c, d] = [column_at(4 * number + 2), column_at(4 * number + 3)];
                for i in 0..rows {
                    y[i] += (a[i] * x[0] + b[i] * x[1]) + (c[i] * x[2] + d[i] * x[3]);
                }
            }
            for (&x, j) in rest.iter().zip(4 * groups.len()..) {
                subtract_multiple(y, -x, column_at(j));
            }
        });
        self.correct((&self.left, row), (&self.right, column), x, y);
    }

    /// `y = blockᴴ x`, for the block at `corner`.
    pub fn adjoint_times(&self, [row, column]: Corner, x: &[T], y: &mut [T]) {
        wide!({
            for (y, j) in y.iter_mut().zip(column..) {
                *y = inner_product(&self.a.column(j)[row..][..x.len()], x);
            }
        });
        self.correct((&self.right, column), (&self.left, row), x, y);
    }

    /// `y = block x`, for the Hermitian block from row and column `first` on, of which the lower triangle is read.
    pub fn hermitian_times(&self, first: usize, x: &[T], y: &mut [T]) {
        y.fill(T::zero());
        wide!({
            for j in 0..x.len() {
                let (diagonal, below) = self.a.column(first + j)[first + j..].split_at(1);
                y[j] += x[j].times_real(diagonal[0].re()) + inner_product(below, &x[j + 1..]);
                subtract_multiple(&mut y[j + 1..], -x[j], below);
            }
        });
        self.correct((&self.left, first), (&self.right, first), x, y);
    }

    /// `y -= outer innerᴴ x`, where each factor comes with its first row.
    fn correct(&self, outer: (&MatMut<'_, T>, usize), inner: (&MatMut<'_, T>, usize), x: &[T], y: &mut [T]) {
        if self.pending > 0 {
            wide!({
                for p in 0..self.pending {
                    let weight = inner_product(&inner.0.column(p)[inner.1..][..x.len()], x);
                    subtract_multiple(y, weight, &outer.0.column(p)[outer.1..]);
                }
            });
        }
    }

    /// Ends a step, after which only the block at `corner` is read.
    pub fn advance(&mut self, corner: Corner) {
        if self.is_due(corner) {
            self.flush(corner);
        }
    }

    /// Ends a step, after which only the lower triangle from row and column `first` on is read.
    pub fn advance_lower(&mut self, first: usize) {
        if self.is_due([first; 2]) {
            for columns in blocks(self.a.ncols() - first, SMALL) {
                self.update([first + columns.start; 2], columns.len());
            }
            self.pending = 0;
        }
    }

    /// Makes the pending updates, in the block at `corner`.
    pub fn flush(&mut self, corner: Corner) {
        self.update(corner, self.a.ncols() - corner[1]);
        self.pending = 0;
    }

    fn is_due(&self, [row, column]: Corner) -> bool {
        self.pending + UPDATES_PER_STEP > capacity(self.a.nrows() - row, self.a.ncols() - column)
    }

    fn update(&mut self, [row, column]: Corner, columns: usize) {
        let rows = self.a.nrows() - row;
        if self.pending <= UPDATES_PER_STEP {
            return wide!({
                for j in column..column + columns {
                    let target = &mut self.a.column_mut(j)[row..];
                    for p in 0..self.pending {
                        subtract_multiple(target, self.right[(j, p)].conjugate(), &self.left.column(p)[row..]);
                    }
                }
            });
        }
        let left = self.left.rb().submatrix(row, 0, rows, self.pending);
        let right = self.right.rb().submatrix(column, 0, columns, self.pending);
        subtract_product(self.a.part(row..row + rows, column..column + columns), left, right.transpose(), Conj::Yes);
    }
}
