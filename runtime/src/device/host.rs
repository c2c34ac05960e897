//! Lends a device the part of the program that started the run.

use std::ptr::NonNull;

use super::{Call, Device};
use crate::sync::{Mutex, lock};

/// What serves the [`HostStep`](crate::HostStep)s of one device during one run.
pub trait Host: Send {
    /// Performs the step with this number, or says why it cannot.
    ///
    /// # Safety
    ///
    /// The call has the buffers and scratch memory that the step was planned for.
    unsafe fn serve(&mut self, port: usize, call: Call<'_>) -> Result<(), String>;
}

/// Where a device keeps its host.
#[derive(Debug, Default)]
pub(super) struct HostSlot(Mutex<Option<Lent>>);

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
    /// Calls `work`, during which `host` serves this device's [`HostStep`](crate::HostStep)s.
    pub fn with_host<T>(&self, host: &mut (dyn Host + '_), work: impl FnOnce() -> T) -> T {
        // SAFETY: Only the lifetime changes. The loan ends before this function returns or unwinds.
        let erased = unsafe { std::mem::transmute::<&mut (dyn Host + '_), NonNull<dyn Host>>(host) };
        let _loan = Loan(&self.host);
        *lock(&self.host.0) = Some(Lent(erased));
        work()
    }

    /// Has the contract of [`Host::serve`].
    pub(crate) unsafe fn ask_host(&self, port: usize, call: Call<'_>) -> Result<(), String> {
        match &mut *lock(&self.host.0) {
            // SAFETY: `with_host` borrows the host for as long as it is in the slot, and the lock makes this the only
            // use. The caller vouches for the buffers.
            Some(Lent(host)) => unsafe { host.as_mut().serve(port, call) },
            None => Err("the run has no host".to_owned()),
        }
    }
}
