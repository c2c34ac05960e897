//! Loop nests and copies, split over a device's workers.

use std::ptr;

use crate::shared::Shared;
use crate::workers::{TASKS_PER_WORKER, share};
use crate::{Device, KernelFn, Workers};

/// Less than this is copied before a second worker would have made a difference.
const PARALLEL_COPY_BYTES: usize = 256 << 10;
/// Workers split a copy in multiples of this.
const PAGE_BYTES: usize = 4096;

/// Calls `body(begin, end, worker)` on ranges that cover `0..total` once.
pub(crate) fn for_each_range(workers: &Workers, total: usize, body: impl Fn(usize, usize, usize) + Sync) {
    let ranges = match workers.count() {
        1 => total.min(1),
        count => total.min(count * TASKS_PER_WORKER),
    };
    workers.for_each(ranges, &|index, worker| {
        let range = share(total, ranges, index);
        body(range.start, range.end, worker);
    });
}

/// Runs tiles `0..tiles` of `kernel`, or fewer if the run stops. Worker `w` gets `scratch + w * scratch_stride`.
///
/// # Safety
///
/// The buffers and each worker's scratch memory must suit the kernel, and its tiles must be
/// independent of each other.
pub(crate) unsafe fn run_kernel(
    device: &Device,
    kernel: KernelFn,
    buffers: *const *mut u8,
    scratch: *mut u8,
    scratch_stride: usize,
    tiles: usize,
) {
    let (buffers, scratch) = (Shared::new(buffers), Shared::new(scratch));
    for_each_range(device.workers(), tiles, |begin, end, worker| {
        if device.is_stopped() {
            return;
        }
        // SAFETY: No other task has these tiles, and none that runs now has this worker's scratch.
        unsafe { kernel(buffers.at(0), scratch.at(worker * scratch_stride), begin, end) };
    });
}

/// Copies `bytes` bytes.
///
/// # Safety
///
/// As for [`ptr::copy_nonoverlapping`].
pub(crate) unsafe fn copy(workers: &Workers, destination: *mut u8, source: *const u8, bytes: usize) {
    if bytes < PARALLEL_COPY_BYTES {
        // SAFETY: The caller's promise.
        return unsafe { ptr::copy_nonoverlapping(source, destination, bytes) };
    }
    let (destination, source) = (Shared::new(destination), Shared::new(source));
    for_each_range(workers, bytes.div_ceil(PAGE_BYTES), |begin, end, _| {
        let (begin, end) = (begin * PAGE_BYTES, bytes.min(end * PAGE_BYTES));
        // SAFETY: The range lies within both buffers, and no other task has it.
        unsafe { ptr::copy_nonoverlapping(source.at(begin), destination.at(begin), end - begin) };
    });
}
