//! Shares the rows of a compiled loop among a device's workers.

use crate::parallel::for_each_range;
use crate::shared::Shared;
use crate::{Call, Failure, Routine};

/// Runs a callback on ranges that cover `0..rows` once. Each has at least `group` rows, and starts at a multiple of it.
///
/// The callback gets the call's buffers. In the place of scratch memory it gets the run's stop flag, an `AtomicU32`, and
/// it may leave its rows unfinished once that is not zero.
#[derive(Clone, Copy, Debug)]
pub struct RowGroups {
    /// At least `group`.
    pub rows: usize,
    /// The rows that the callback takes at once.
    pub group: usize,
    /// Whether there is enough work for several workers.
    pub is_parallel: bool,
}

impl Routine for RowGroups {
    fn scratch_bytes(&self, _: usize) -> usize {
        0
    }

    unsafe fn run(&self, call: Call<'_>) -> Result<(), Failure> {
        let callback = call.callback.expect("the loop is compiled");
        let device = call.device;
        let buffers = Shared::new(call.buffers.as_ptr());
        let groups = self.rows / self.group;
        let run_groups = |first: usize, end: usize| {
            let end_row = if end == groups { self.rows } else { end * self.group };
            let stop_flag = device.state().stop_flag().as_ptr().cast();
            if !device.is_stopped() {
                // SAFETY: The caller passes the callback's buffers, no other task has these rows, and the flag is only read.
                unsafe { callback(buffers.at(0), stop_flag, first * self.group, end_row) };
            }
        };
        if self.is_parallel {
            for_each_range(device.workers(), groups, |first, end, _| run_groups(first, end));
        } else {
            run_groups(0, groups);
        }
        Ok(())
    }
}
