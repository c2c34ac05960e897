//! Products of a column-major matrix with a vector, a few columns at a time.
//!
//! The order of a sum depends on where its columns start within a cache line. They lie in aligned scratch memory, so
//! that follows from the shapes.

use std::ptr::null;

use super::kernels::View;
use super::product::Bytes;
use crate::simd::{Float, Kernel, Vector, sum_each};

/// The columns that share each load of a vector's elements.
const GROUP: usize = 4;

const TRANSPOSED_TIMES: u8 = 0;
const SUBTRACT_TIMES: u8 = 1;
const SYMMETRIC_TIMES: u8 = 2;
const REFLECT: u8 = 3;

pub(super) fn transposed_times<V: Vector>(y: &mut [V::Element], a: View<V::Element>, x: &[V::Element]) {
    assert!(a.is_column_major() && [a.rows, a.columns] == [x.len(), y.len()]);
    // SAFETY: The sizes fit.
    unsafe { V::enter::<Columns<TRANSPOSED_TIMES>>(&Bytes::of(a), x.as_ptr().cast(), null(), y.as_mut_ptr().cast()) }
}

pub(super) fn subtract_times<V: Vector>(y: &mut [V::Element], a: View<V::Element>, x: &[V::Element]) {
    assert!(a.is_column_major() && [a.rows, a.columns] == [y.len(), x.len()]);
    // SAFETY: The sizes fit.
    unsafe { V::enter::<Columns<SUBTRACT_TIMES>>(&Bytes::of(a), x.as_ptr().cast(), null(), y.as_mut_ptr().cast()) }
}

pub(super) fn add_symmetric_times<V: Vector>(y: &mut [V::Element], a: View<V::Element>, x: &[V::Element]) {
    assert!(a.is_column_major() && a.columns <= a.rows && [a.rows; 2] == [y.len(), x.len()]);
    // SAFETY: The sizes fit.
    unsafe { V::enter::<Columns<SYMMETRIC_TIMES>>(&Bytes::of(a), x.as_ptr().cast(), null(), y.as_mut_ptr().cast()) }
}

pub(super) fn reflect<V: Vector>(c: View<V::Element>, tail: &[V::Element], mut tau: V::Element) {
    assert!(c.is_column_major() && c.rows == tail.len() + 1);
    // SAFETY: The sizes fit.
    unsafe { V::enter::<Columns<REFLECT>>(&Bytes::of(c), tail.as_ptr().cast(), null(), (&raw mut tau).cast()) }
}

/// Takes the matrix, `x` and `y`. A reflector's `x` is its tail, and its `y` is `tau`.
struct Columns<const OP: u8>;

impl<const OP: u8> Kernel for Columns<OP> {
    type Arguments = Bytes;

    #[inline(always)]
    unsafe fn run<V: Vector>(&a: &Bytes, x: *const u8, _: *const u8, y: *mut u8) {
        let mut first = 0;
        // SAFETY: The caller's promise, and every group lies within the matrix.
        unsafe {
            // The corner of a symmetric group is scalar work, which grows with the square of its size.
            while const { V::REGISTERS >= 32 && OP != SYMMETRIC_TIMES } && first + 2 * GROUP <= a.columns {
                Self::group::<V, { 2 * GROUP }>(&a, first, x.cast(), y.cast());
                first += 2 * GROUP;
            }
            while first + GROUP <= a.columns {
                Self::group::<V, GROUP>(&a, first, x.cast(), y.cast());
                first += GROUP;
            }
            for first in first..a.columns {
                Self::group::<V, 1>(&a, first, x.cast(), y.cast());
            }
        }
    }
}

impl<const OP: u8> Columns<OP> {
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "the index is also that of a column")]
    unsafe fn group<V: Vector, const N: usize>(a: &Bytes, first: usize, x: *const V::Element, y: *mut V::Element) {
        let top = match OP {
            SYMMETRIC_TIMES => first + N,
            REFLECT => 1,
            _ => 0,
        };
        let mut walk = Walk::<V, N> { columns: [x.cast_mut(); N], factors: [V::zero(); N], sums: [V::zero(); N], x, y };
        for j in 0..N {
            walk.columns[j] = a.at(top, first + j);
        }
        let rows = a.rows - top;
        let minus_one = V::Element::nearest(-1.0);
        // SAFETY: The caller's promise.
        unsafe {
            match OP {
                TRANSPOSED_TIMES => {
                    walk.down::<true, false, false>(rows);
                    y.add(first).cast::<[V::Element; N]>().write(walk.totals());
                }
                SUBTRACT_TIMES => {
                    for j in 0..N {
                        walk.factors[j] = V::splat(*x.add(first + j) * minus_one);
                    }
                    walk.down::<false, true, false>(rows);
                }
                SYMMETRIC_TIMES => {
                    for j in 0..N {
                        walk.factors[j] = V::splat(*x.add(first + j));
                    }
                    (walk.x, walk.y) = (x.add(top), y.add(top));
                    walk.down::<true, true, false>(rows);
                    let mut totals = walk.totals();
                    for j in 0..N {
                        for i in 0..N {
                            let element = *a.at::<V::Element>(first + i.max(j), first + i.min(j));
                            totals[j] = totals[j] + element * *x.add(first + i);
                        }
                        *y.add(first + j) = *y.add(first + j) + totals[j];
                    }
                }
                _ => {
                    walk.down::<true, false, false>(rows);
                    let totals = walk.totals();
                    for j in 0..N {
                        let head = a.at::<V::Element>(0, first + j);
                        let weight = *y * minus_one * (*head + totals[j]);
                        *head = *head + weight;
                        walk.factors[j] = V::splat(weight);
                    }
                    walk.down::<false, false, true>(rows);
                }
            }
        }
    }
}

/// Some columns, and two vectors beside them.
struct Walk<V: Vector, const N: usize> {
    columns: [*mut V::Element; N],
    factors: [V; N],
    sums: [V; N],
    x: *const V::Element,
    y: *mut V::Element,
}

impl<V: Vector, const N: usize> Walk<V, N> {
    /// `SUM` adds each column times `x` to its sum. `TO_Y` adds each column times its factor to `y`. `TO_COLUMNS` adds
    /// `x` times its factor to each column. What these use must have `rows` elements.
    #[inline(always)]
    unsafe fn down<const SUM: bool, const TO_Y: bool, const TO_COLUMNS: bool>(&mut self, rows: usize) {
        // A vector that spans two cache lines costs twice as much, and more to store. A column alone may be a caller's.
        let head =
            if N > 1 && rows >= 4 * V::LANES { self.columns[0].addr().wrapping_neg() % size_of::<V>() } else { 0 };
        let head = head / size_of::<V::Element>();
        let mut row = head;
        // SAFETY: The caller's promise, and no step goes past the last row.
        unsafe {
            while row + V::LANES <= rows {
                self.step::<SUM, TO_Y, TO_COLUMNS>(row, V::LANES);
                row += V::LANES;
            }
            if row < rows {
                self.step::<SUM, TO_Y, TO_COLUMNS>(row, (rows - row) % V::LANES);
            }
            // This comes last, since a load that overlaps a partial store waits for it.
            if head > 0 {
                self.step::<SUM, TO_Y, TO_COLUMNS>(0, head);
            }
        }
    }

    #[inline(always)]
    unsafe fn step<const SUM: bool, const TO_Y: bool, const TO_COLUMNS: bool>(&mut self, row: usize, count: usize) {
        // SAFETY: The caller's promise.
        unsafe {
            let x = if SUM || TO_COLUMNS { V::load_first(self.x.add(row), count) } else { V::zero() };
            let mut y = if TO_Y { V::load_first(self.y.add(row), count) } else { V::zero() };
            for j in 0..N {
                let column = V::load_first(self.columns[j].add(row), count);
                if SUM {
                    self.sums[j] = column.mul_add(x, self.sums[j]);
                }
                if TO_Y {
                    y = column.mul_add(self.factors[j], y);
                }
                if TO_COLUMNS {
                    x.mul_add(self.factors[j], column).store_first(self.columns[j].add(row), count);
                }
            }
            if TO_Y {
                y.store_first(self.y.add(row), count);
            }
        }
    }

    /// The sum of the lanes of each sum.
    #[inline(always)]
    fn totals(&self) -> [V::Element; N] {
        let mut totals = [V::Element::default(); N];
        if N <= V::LANES {
            totals.copy_from_slice(&sum_each(self.sums).to_array()[..N]);
        } else {
            for (total, &sum) in totals.iter_mut().zip(&self.sums) {
                *total = sum_each([sum]).to_array()[0];
            }
        }
        totals
    }
}
