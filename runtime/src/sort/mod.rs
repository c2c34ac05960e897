//! Sorting and selection along the rows of an array.
//!
//! No routine here moves an element. Each writes `u32` positions within a row, and compiled code gathers by them.

mod comparator;
mod entry;
mod keys;
mod radix;
#[cfg(test)]
mod tests;
mod top_k;
mod word;

pub use comparator::SortByComparator;
pub use keys::SortByKeys;
pub use top_k::{KeyWidth, TopK};
pub use word::SortByWord;

use std::ops::Range;

use crate::Workers;
use crate::shared::Shared;
use crate::simd::CACHE_LINE;
use crate::workers::{TASKS_PER_WORKER, share};

/// Fewer elements than this are not worth another worker's time.
const TASK_ELEMENTS: usize = 8192;
/// From this length a row is worth sharing, and its sort outgrows a core's cache.
const LONG_ROW: usize = 4 * TASK_ELEMENTS;

/// The sizes of a dense array whose rows are ordered one by one. Neither is 0.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    /// The number of rows.
    pub count: usize,
    /// The elements in a row.
    pub length: u32,
}

impl Rows {
    fn length(self) -> usize {
        self.length as usize
    }

    fn elements(self) -> usize {
        self.count * self.length()
    }

    fn range(self, row: usize) -> Range<usize> {
        row * self.length()..(row + 1) * self.length()
    }

    /// Whether workers do better to share each row than to take a row each.
    fn are_shared(self, threads: usize) -> bool {
        self.count < threads && self.length() >= LONG_ROW
    }

    /// The number of tasks that partition a row, which is 0 for a short one.
    fn parts(self, threads: usize) -> usize {
        let length = self.length();
        if self.are_shared(threads) { threads.min(length / TASK_ELEMENTS) } else { usize::from(length >= LONG_ROW) }
    }

    fn tasks(self, threads: usize) -> usize {
        (self.elements() / TASK_ELEMENTS).clamp(1, self.count.min(threads * TASKS_PER_WORKER))
    }

    /// The scratch memory for [`Self::for_each`].
    fn scratch_bytes(self, threads: usize, row_bytes: usize) -> usize {
        let areas = if self.tasks(threads) == 1 { 1 } else { threads.min(self.count) };
        areas * row_bytes.next_multiple_of(CACHE_LINE)
    }

    /// Calls `body` with each row's number, its equal share of `positions`, and `row_bytes` of `scratch`.
    fn for_each(
        self,
        workers: &Workers,
        positions: &mut [u32],
        scratch: &mut [u8],
        row_bytes: usize,
        body: impl Fn(usize, &mut [u32], &mut [u8]) + Sync,
    ) {
        assert!(scratch.len() >= self.scratch_bytes(workers.count(), row_bytes));
        let tasks = self.tasks(workers.count());
        let per_row = positions.len() / self.count;
        let (positions, scratch) = (Shared::new(positions.as_mut_ptr()), Shared::new(scratch.as_mut_ptr()));
        workers.for_each(tasks, &|task, worker| {
            let rows = share(self.count, tasks, task);
            let area = if tasks < workers.count() { task } else { worker };
            let scratch = scratch.skip(area * row_bytes.next_multiple_of(CACHE_LINE));
            // SAFETY: No other task has these rows, and none that runs now has this area of the scratch memory.
            let (positions, scratch) = unsafe {
                (positions.slice_mut(rows.start * per_row..rows.end * per_row), scratch.slice_mut(0..row_bytes))
            };
            rows.zip(positions.chunks_mut(per_row)).for_each(|(row, positions)| body(row, positions, scratch));
        });
    }

    /// The scratch memory for [`Self::for_each_shared`].
    fn shared_scratch_bytes(self, threads: usize, row_bytes: usize) -> usize {
        if self.are_shared(threads) { row_bytes } else { self.scratch_bytes(threads, row_bytes) }
    }

    /// Like [`Self::for_each`], but a few long rows take turns, and `body` then gets the workers.
    fn for_each_shared(
        self,
        workers: &Workers,
        positions: &mut [u32],
        scratch: &mut [u8],
        row_bytes: usize,
        body: impl Fn(Option<&Workers>, usize, &mut [u32], &mut [u8]) + Sync,
    ) {
        if self.are_shared(workers.count()) {
            for (row, positions) in positions.chunks_mut(self.length()).enumerate() {
                body(Some(workers), row, positions, scratch);
            }
        } else {
            self.for_each(workers, positions, scratch, row_bytes, |row, positions, scratch| {
                body(None, row, positions, scratch)
            });
        }
    }
}

/// Runs the tasks on the workers if there are any, and else on this thread.
fn run_tasks(workers: Option<&Workers>, tasks: usize, body: impl Fn(usize) + Sync) {
    match workers {
        Some(workers) => workers.for_each(tasks, &|task, _| body(task)),
        None => (0..tasks).for_each(body),
    }
}
