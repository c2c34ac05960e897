//! The contract between generated code and the steps that the runtime runs for it.

use std::fmt::Debug;

use crate::{Call, Failure};

/// Upper bounds on the memory that a [`Routine`] allocates for itself, once for all devices and runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tables {
    /// The bytes that it keeps.
    pub kept: usize,
    /// The further bytes that it needs while it fills them.
    pub temporary: usize,
}

impl Tables {
    /// The bounds for making these tables and then `next`.
    #[must_use]
    pub fn then(self, next: Self) -> Self {
        Self { kept: self.kept.saturating_add(next.kept), temporary: self.temporary.max(next.temporary) }
    }
}

/// A step planned at compile time and run by the runtime, such as a matrix product.
pub trait Routine: Send + Sync + Debug {
    /// The scratch memory that a run needs on a device with this many workers.
    fn scratch_bytes(&self, threads: usize) -> usize;

    /// The tables that the first call of any other method makes. Ask this first, since failing to get their memory ends
    /// the process.
    fn tables(&self) -> Tables {
        Tables::default()
    }

    /// Runs the step.
    ///
    /// # Safety
    ///
    /// The buffers, scratch memory and callback must be the ones that the routine documents, of the
    /// sizes it was planned for, and nothing else may write them or read the outputs meanwhile.
    unsafe fn run(&self, call: Call<'_>) -> Result<(), Failure>;
}
