//! The product of a matrix in compressed sparse rows and a dense matrix.
//!
//! One task computes a whole row, and adds its terms in their order, so neither the threads nor the vector width
//! change any bit. The indices are data that nobody has checked: the start of a row is clamped, and an entry whose
//! column is out of range counts as zero.

use std::num::Wrapping;
use std::ops::{Add, Mul, Range};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use num_complex::Complex;

use crate::parallel::{for_each_part, task_count};
use crate::precision::Precision;
use crate::shared::Shared;
use crate::{Call, Failure, Routine, Workers};

/// The terms that are added before their sum joins the total, which keeps a long row accurate.
const BLOCK_ENTRIES: usize = 4096;

/// Fewer multiplications than this are done before a second worker would have made a difference.
const PARALLEL_MULTIPLICATIONS: usize = 1 << 15;

/// The type of the values of a [`SparseProduct`].
#[derive(Clone, Copy, Debug)]
pub enum SparseElement {
    /// Wrapping integers of 32 bits.
    I32,
    /// Wrapping integers of 64 bits.
    I64,
    /// Floats.
    Real(Precision),
    /// Pairs of floats.
    Complex(Precision),
}

impl SparseElement {
    fn bytes(self) -> usize {
        match self {
            Self::I32 | Self::Real(Precision::F32) => 4,
            Self::I64 | Self::Real(Precision::F64) | Self::Complex(Precision::F32) => 8,
            Self::Complex(Precision::F64) => 16,
        }
    }
}

/// A [`Routine`] with the buffers `[values, starts, columns, dense, product]`. No size is zero.
#[derive(Debug)]
pub struct SparseProduct {
    /// The type of `values`, `dense` and `product`.
    pub element: SparseElement,
    /// Whether `starts` and `columns` are `i64`, and not `i32`.
    pub has_long_indices: bool,
    /// The length of `values` and `columns`.
    pub entries: usize,
    /// The rows of `product`. `starts` has one element more.
    pub rows: usize,
    /// The rows of `dense`.
    pub depth: usize,
    /// The columns of `dense` and `product`.
    pub width: usize,
}

trait Number: Pod + Default + Add<Output = Self> + Mul<Output = Self> + Send + Sync {}

impl<T: Pod + Default + Add<Output = T> + Mul<Output = T> + Send + Sync> Number for T {}

trait Index: Pod + Into<i64> + Sync {}

impl<I: Pod + Into<i64> + Sync> Index for I {}

/// The buffers of a run, before their types are known.
struct Buffers<'a> {
    values: &'a [u8],
    starts: &'a [u8],
    columns: &'a [u8],
    dense: &'a [u8],
    product: &'a mut [u8],
}

impl SparseProduct {
    fn run_with<T: Number>(&self, workers: &Workers, buffers: Buffers<'_>) {
        match self.has_long_indices {
            true => self.run_typed::<T, i64>(workers, buffers),
            false => self.run_typed::<T, i32>(workers, buffers),
        }
    }

    fn run_typed<T: Number, I: Index>(&self, workers: &Workers, buffers: Buffers<'_>) {
        let factors = Factors::<T, I> {
            values: cast_slice(buffers.values),
            starts: cast_slice(buffers.starts),
            columns: cast_slice(buffers.columns),
            dense: cast_slice(buffers.dense),
            depth: self.depth,
            width: self.width,
        };
        let is_large = (self.entries + self.rows).saturating_mul(self.width) >= PARALLEL_MULTIPLICATIONS;
        let tasks = task_count(workers, self.rows);
        let product = cast_slice_mut(buffers.product);
        for_each_part(is_large.then_some(workers), tasks, product, self.width, |rows, part| {
            factors.multiply(rows, part)
        });
    }
}

impl Routine for SparseProduct {
    fn scratch_bytes(&self, _threads: usize) -> usize {
        0
    }

    unsafe fn run(&self, call: Call<'_>) -> Result<(), Failure> {
        let (workers, addresses) = (call.device.workers(), Shared::each(call.buffers));
        let value_bytes = self.element.bytes();
        let index_bytes = if self.has_long_indices { size_of::<i64>() } else { size_of::<i32>() };
        // SAFETY: The caller gives buffers of these sizes, and only the product is written.
        let buffers = unsafe {
            Buffers {
                values: addresses[0].slice(0..self.entries * value_bytes),
                starts: addresses[1].slice(0..(self.rows + 1) * index_bytes),
                columns: addresses[2].slice(0..self.entries * index_bytes),
                dense: addresses[3].slice(0..self.depth * self.width * value_bytes),
                product: addresses[4].slice_mut(0..self.rows * self.width * value_bytes),
            }
        };
        match self.element {
            SparseElement::I32 => self.run_with::<Wrapping<i32>>(workers, buffers),
            SparseElement::I64 => self.run_with::<Wrapping<i64>>(workers, buffers),
            SparseElement::Real(Precision::F32) => self.run_with::<f32>(workers, buffers),
            SparseElement::Real(Precision::F64) => self.run_with::<f64>(workers, buffers),
            SparseElement::Complex(Precision::F32) => self.run_with::<Complex<f32>>(workers, buffers),
            SparseElement::Complex(Precision::F64) => self.run_with::<Complex<f64>>(workers, buffers),
        }
        Ok(())
    }
}

struct Factors<'a, T, I> {
    values: &'a [T],
    starts: &'a [I],
    columns: &'a [I],
    dense: &'a [T],
    depth: usize,
    width: usize,
}

impl<T: Number, I: Index> Factors<'_, T, I> {
    fn multiply(&self, rows: Range<usize>, product: &mut [T]) {
        if self.width == 1 {
            // With the width a constant, the loop has no multiplication of indices and one check of them.
            let vector = Self { width: 1, depth: self.dense.len(), ..*self };
            return rows.zip(product).for_each(|(row, out)| [*out] = vector.sums(self.entries_of(row), 0));
        }
        for (row, out) in rows.zip(product.chunks_exact_mut(self.width)) {
            // The widest strips first: each pass over a row's entries keeps its sums in registers.
            let done = self.strips::<16>(row, out, 0);
            let done = self.strips::<4>(row, out, done);
            self.strips::<1>(row, out, done);
        }
    }

    #[inline(always)]
    fn entries_of(&self, row: usize) -> Range<usize> {
        let start = |row: usize| self.starts[row].into().clamp(0, self.values.len() as i64) as usize;
        start(row)..start(row + 1).max(start(row))
    }

    /// Computes whole strips of `N` elements of a row from `first` on, and returns where they end.
    #[inline(always)]
    fn strips<const N: usize>(&self, row: usize, out: &mut [T], mut first: usize) -> usize {
        for strip in out[first..].as_chunks_mut::<N>().0 {
            *strip = self.sums(self.entries_of(row), first);
            first += N;
        }
        first
    }

    /// The products of these entries with the `N` columns of the dense matrix from `first` on.
    #[inline(always)]
    fn sums<const N: usize>(&self, entries: Range<usize>, first: usize) -> [T; N] {
        let (values, columns) = (&self.values[entries.clone()], &self.columns[entries]);
        let mut totals = [T::default(); N];
        for (values, columns) in values.chunks(BLOCK_ENTRIES).zip(columns.chunks(BLOCK_ENTRIES)) {
            let mut sums = [T::default(); N];
            for (&value, &column) in values.iter().zip(columns) {
                // A negative column wraps far out of range.
                let column = column.into() as usize;
                if column < self.depth {
                    let factors = &self.dense[column * self.width + first..][..N];
                    sums = std::array::from_fn(|lane| sums[lane] + value * factors[lane]);
                }
            }
            totals = std::array::from_fn(|lane| totals[lane] + sums[lane]);
        }
        totals
    }
}
