//! The right to use the job, which one run of a process has at a time. Processes pair their runs by counting them.

use std::cell::Cell;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::{Failure, lock};

thread_local! {
    /// Whether this thread works for the run that has the turn, at any depth of callbacks and other runs.
    static IS_HELD: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
pub(crate) struct Turn {
    is_taken: Mutex<bool>,
    released: Condvar,
}

impl Turn {
    /// Waits for the turn, and calls `run`, which must not unwind. A long wait is logged.
    pub(crate) fn take(&self, warn_after: Duration, run: impl FnOnce() -> Result<(), Failure>) -> Result<(), Failure> {
        if is_held() {
            let reason =
                "a custom call or a feed of an MPI run cannot start another MPI run, as a process makes one at a time";
            return Err(Failure::Job(reason.to_owned()));
        }
        if !self.acquire(warn_after) {
            log::warn!("after {warn_after:?}, an MPI run waits for an earlier one of this process to end");
            while !self.acquire(Duration::MAX) {}
        }
        let outcome = holding(true, run);
        *lock(&self.is_taken) = false;
        self.released.notify_one();
        outcome
    }

    /// Returns whether the turn came within `limit`.
    fn acquire(&self, limit: Duration) -> bool {
        let waited = self.released.wait_timeout_while(lock(&self.is_taken), limit, |is_taken| *is_taken);
        let (mut is_taken, _) = waited.unwrap_or_else(PoisonError::into_inner);
        !std::mem::replace(&mut is_taken, true)
    }
}

/// Whether a run that this thread started now would wait for itself.
pub(crate) fn is_held() -> bool {
    IS_HELD.get()
}

/// Calls `work`, which must not unwind, with this answer for [`is_held`].
pub(crate) fn holding<T>(is_held: bool, work: impl FnOnce() -> T) -> T {
    let before = IS_HELD.replace(is_held);
    let outcome = work();
    IS_HELD.set(before);
    outcome
}
