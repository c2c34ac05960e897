//! Sorting and selection along the rows of an array.
//!
//! No routine here moves an element. Each writes `u32` positions within a row, and compiled code gathers by them.

mod comparator;
mod keys;
mod radix;
#[cfg(test)]
mod tests;
mod top_k;

pub use comparator::SortByComparator;
pub use keys::SortByKeys;
pub use top_k::{KeyWidth, TopK};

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

    fn range(self, row: usize) -> Range<usize> {
        row * self.length()..(row + 1) * self.length()
    }

    /// Whether workers do better to share each row than to take a row each.
    fn are_shared(self, threads: usize) -> bool {
        self.count < threads && self.length() >= LONG_ROW
    }

    fn tasks(self, threads: usize) -> usize {
        (self.count * self.length() / TASK_ELEMENTS).clamp(1, self.count.min(threads * TASKS_PER_WORKER))
    }

    /// The scratch memory for [`Self::for_each`].
    fn scratch_bytes(self, threads: usize, row_bytes: usize) -> usize {
        let areas = if self.tasks(threads) == 1 { 1 } else { threads.min(self.count) };
        areas * row_bytes.next_multiple_of(CACHE_LINE)
    }

    /// Calls `body` with each row's number, and `row_bytes` of `scratch` that no other running call has.
    fn for_each(
        self,
        workers: &Workers,
        scratch: Shared<u8>,
        row_bytes: usize,
        body: impl Fn(usize, Shared<u8>) + Sync,
    ) {
        let tasks = self.tasks(workers.count());
        workers.for_each(tasks, &|task, worker| {
            let area = if tasks < workers.count() { task } else { worker };
            let scratch = scratch.skip(area * row_bytes.next_multiple_of(CACHE_LINE));
            share(self.count, tasks, task).for_each(|row| body(row, scratch));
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
        scratch: Shared<u8>,
        row_bytes: usize,
        body: impl Fn(Option<&Workers>, usize, Shared<u8>) + Sync,
    ) {
        if self.are_shared(workers.count()) {
            (0..self.count).for_each(|row| body(Some(workers), row, scratch));
        } else {
            self.for_each(workers, scratch, row_bytes, |row, scratch| body(None, row, scratch));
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
