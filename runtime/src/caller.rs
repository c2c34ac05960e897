//! What the threads of a run take over from the thread that starts it.

#[cfg(feature = "mpi")]
use crate::transport::turn;
use hlojit_float_mode::{FloatMode, with_default};

/// The state of the starting thread that a callback finds on any device.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    float_mode: FloatMode,
    #[cfg(feature = "mpi")]
    holds_turn: bool,
}

impl Caller {
    /// That of this thread.
    pub fn current() -> Self {
        Self {
            float_mode: with_default(FloatMode::callers),
            #[cfg(feature = "mpi")]
            holds_turn: turn::is_held(),
        }
    }

    /// Calls `work` on the caller's behalf. If it unwinds, the thread must end.
    pub fn act_for<T>(self, work: impl FnOnce() -> T) -> T {
        #[cfg(feature = "mpi")]
        let work = || turn::holding(self.holds_turn, work);
        self.float_mode.set_aside(work)
    }
}
