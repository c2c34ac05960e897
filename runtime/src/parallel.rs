//! Loop nests and copies, split over a device's workers.

use std::mem::MaybeUninit;
use std::ops::Range;

use crate::shared::Shared;
use crate::workers::{TASKS_PER_WORKER, share};
use crate::{Device, KernelFn, Workers};

/// Less than this is copied before a second worker would have made a difference.
const PARALLEL_COPY_BYTES: usize = 256 << 10;
/// Workers split a copy in multiples of this.
const PAGE_BYTES: usize = 4096;

/// How many tasks to cut `total` equal pieces of work into.
pub(crate) fn task_count(workers: &Workers, total: usize) -> usize {
    match workers.count() {
        1 => total.min(1),
        count => total.min(count * TASKS_PER_WORKER),
    }
}

/// Calls `body(begin, end, worker)` on ranges that cover `0..total` once.
pub(crate) fn for_each_range(workers: &Workers, total: usize, body: impl Fn(usize, usize, usize) + Sync) {
    let ranges = task_count(workers, total);
    workers.for_each(ranges, &|index, worker| {
        let range = share(total, ranges, index);
        body(range.start, range.end, worker);
    });
}

/// Divides `array` among `tasks`, in whole chunks of `chunk_length` elements. Only the last chunk may be short.
///
/// `body` gets the numbers of a task's chunks, and their elements. Without workers there is one task.
pub(crate) fn for_each_part<T: Copy + Send>(
    workers: Option<&Workers>,
    tasks: usize,
    array: &mut [T],
    chunk_length: usize,
    body: impl Fn(Range<usize>, &mut [T]) + Sync,
) {
    let length = array.len();
    let chunks = length.div_ceil(chunk_length);
    let Some(workers) = workers else { return body(0..chunks, array) };
    let (tasks, array) = (tasks.min(chunks), Shared::new(array.as_mut_ptr()));
    workers.for_each(tasks, &|task, _| {
        let own = share(chunks, tasks, task);
        let elements = own.start * chunk_length..length.min(own.end * chunk_length);
        // SAFETY: The shares lie within the array and do not overlap, and each task runs once.
        body(own, unsafe { array.slice_mut(elements) });
    });
}

/// [`Symbol::RunParallel`](crate::Symbol::RunParallel).
///
/// # Safety
///
/// The buffers and each worker's scratch memory must suit the kernel, and its tiles must be
/// independent of each other.
pub(crate) unsafe extern "C" fn run_parallel(
    device: &Device,
    kernel: KernelFn,
    buffers: *const *mut u8,
    scratch: *mut u8,
    scratch_stride: usize,
    tiles: usize,
) -> i32 {
    let (buffers, scratch) = (Shared::new(buffers), Shared::new(scratch));
    for_each_range(device.workers(), tiles, |begin, end, worker| {
        if device.is_stopped() {
            return;
        }
        // SAFETY: No other task has these tiles, and none that runs now has this worker's scratch.
        unsafe { kernel(buffers.at(0), scratch.at(worker * scratch_stride), begin, end) };
    });
    i32::from(device.is_stopped())
}

/// Copies between buffers of one size.
pub(crate) fn copy(workers: &Workers, destination: &mut [MaybeUninit<u8>], source: &[MaybeUninit<u8>]) {
    if source.len() < PARALLEL_COPY_BYTES {
        return destination.copy_from_slice(source);
    }
    let tasks = task_count(workers, source.len().div_ceil(PAGE_BYTES));
    for_each_part(Some(workers), tasks, destination, PAGE_BYTES, |pages, part| {
        part.copy_from_slice(&source[pages.start * PAGE_BYTES..][..part.len()]);
    });
}
