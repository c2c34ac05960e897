//! Working memory, cut from the bytes that the caller lends.
//!
//! A function that takes a [`Scratch`] has a companion that adds up what it takes. The sums are `u128`, which no size
//! overflows.

use bytemuck::Pod;
use faer::MatMut;

use crate::machine::Workers;

const CACHE_LINE: usize = 64;

/// Columns that are a multiple of this many bytes apart compete for few sets of the cache, which slows work on rows.
const CONFLICTING_STRIDE: usize = 512;

/// The bytes that are still free, whose contents are unspecified, and the threads that whoever holds them may use.
pub(crate) struct Scratch<'a> {
    pub bytes: &'a mut [u8],
    pub workers: Workers<'a>,
}

impl<'a> Scratch<'a> {
    /// The free bytes, which are free again once the borrower is done.
    pub fn lend(&mut self) -> Scratch<'_> {
        Scratch { bytes: self.bytes, workers: self.workers }
    }

    /// Takes so many bytes, for a task.
    pub fn for_task(&mut self, bytes: u128) -> Self {
        Self { bytes: self.vector(bytes as usize), workers: Workers::ALONE }
    }

    pub fn vector<T: Pod>(&mut self, length: usize) -> &'a mut [T] {
        if length == 0 {
            return &mut [];
        }
        let (taken, rest) = std::mem::take(&mut self.bytes).split_at_mut(vector_bytes::<T>(length) as usize);
        self.bytes = rest;
        bytemuck::cast_slice_mut(&mut taken[..length * size_of::<T>()])
    }

    /// A column-major matrix.
    pub fn matrix<T: Pod>(&mut self, rows: usize, columns: usize) -> MatMut<'a, T> {
        let stride = stride::<T>(rows);
        MatMut::from_column_major_slice_mut(self.vector(stride * columns), stride, columns).subrows_mut(0, rows)
    }
}

/// Grows with `rows`, so that the room for a matrix holds any smaller one.
fn stride<T>(rows: usize) -> usize {
    if rows * size_of::<T>() <= CACHE_LINE {
        return rows;
    }
    let bytes = (rows * size_of::<T>()).next_multiple_of(CACHE_LINE);
    (bytes + if bytes.is_multiple_of(CONFLICTING_STRIDE) { CACHE_LINE } else { 0 }) / size_of::<T>()
}

pub(crate) fn vector_bytes<T>(length: usize) -> u128 {
    (length as u128 * size_of::<T>() as u128).next_multiple_of(CACHE_LINE as u128)
}

pub(crate) fn matrix_bytes<T>(rows: usize, columns: usize) -> u128 {
    vector_bytes::<T>(stride::<T>(rows).saturating_mul(columns))
}
