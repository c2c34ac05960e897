//! Steps that the program which started the run performs, such as its own functions and its feeds.

use crate::{Call, Failure, Routine};

/// A step that is handed to the device's [`Host`](crate::Host).
#[derive(Debug)]
pub struct HostStep {
    /// The number by which the host knows the step.
    pub port: usize,
    /// The scratch memory that the host needs for it.
    pub scratch_bytes: usize,
}

impl Routine for HostStep {
    fn scratch_bytes(&self, _threads: usize) -> usize {
        self.scratch_bytes
    }

    unsafe fn run(&self, call: Call<'_>) -> Result<(), Failure> {
        // SAFETY: The caller vouches for the buffers.
        let outcome = unsafe { call.device.ask_host(self.port, call) };
        outcome.map_err(|reason| Failure::Host { device: call.device.rank(), port: self.port, reason })
    }
}
