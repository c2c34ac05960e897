//! Steps that the program which started the run performs, such as its own functions and its feeds.

use std::ptr::NonNull;

use crate::sync::{Mutex, lock};
use crate::{Call, Device, Failure, Routine};

/// What serves the [`HostStep`]s of one device during one run.
pub trait Host: Send {
    /// Performs the step with this number, or says why it cannot.
    ///
    /// # Safety
    ///
    /// The call has the buffers and scratch memory that the step was planned for, as in [`Routine::run`].
    unsafe fn serve(&mut self, port: usize, call: Call<'_>) -> Result<(), String>;
}

/// A step that is handed to the device's [`Host`].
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
        let mut slot = lock(&call.device.host.0);
        let outcome = match &mut *slot {
            // SAFETY: `with_host` borrows the host for as long as it is in the slot, and the lock makes this the only
            // use. The caller vouches for the buffers.
            Some(Lent(host)) => unsafe { host.as_mut().serve(self.port, call) },
            None => Err("the run has no host".to_owned()),
        };
        outcome.map_err(|reason| Failure::Host { device: call.device.rank(), port: self.port, reason })
    }
}

/// Where a device keeps its host.
#[derive(Debug, Default)]
pub(crate) struct HostSlot(Mutex<Option<Lent>>);

#[derive(Debug)]
struct Lent(NonNull<dyn Host>);

// SAFETY: It stands for an exclusive borrow of a host, which is `Send`.
unsafe impl Send for Lent {}

/// Empties the slot when dropped.
struct Loan<'a>(&'a HostSlot);

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        *lock(&self.0.0) = None;
    }
}

impl Device {
    /// Calls `work`, during which `host` serves this device's [`HostStep`]s.
    pub fn with_host<T>(&self, host: &mut (dyn Host + '_), work: impl FnOnce() -> T) -> T {
        // SAFETY: Only the lifetime changes. The loan ends before this function returns or unwinds.
        let erased = unsafe { std::mem::transmute::<&mut (dyn Host + '_), NonNull<dyn Host>>(host) };
        let _loan = Loan(&self.host);
        *lock(&self.host.0) = Some(Lent(erased));
        work()
    }
}
