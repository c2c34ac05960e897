//! The synchronisation that the pool and the collectives are built from.
//!
//! They take every primitive from here, so a model checker has one module to substitute.

mod padded;
mod signal;

pub(crate) use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence};
pub(crate) use std::sync::{Arc, Mutex};
use std::sync::{Condvar, MutexGuard, PoisonError};
pub(crate) use std::thread;
use std::time::{Duration, Instant};

pub(crate) use padded::Padded;
pub(crate) use signal::Signal;

/// The stack of each thread that the runtime starts: as much as a main thread usually has.
pub const STACK_BYTES: usize = 8 << 20;

/// Long enough to bridge the serial code between two parallel steps, and short enough to cost
/// little when the awaited thread has lost its core.
const SPIN_TIME: Duration = Duration::from_micros(100);
/// A few microseconds of spinning, beside which reading the clock and yielding cost little.
const SPINS_PER_YIELD: usize = 64;
/// Enough turns for the other threads of a core to finish a short step, before paying for a sleep.
const YIELDS: usize = 100;

/// The number of threads that this process can run at once.
pub fn available_threads() -> usize {
    crate::target::Target::host().cores
}

/// Locks a mutex whose contents stay valid even if a holder panicked.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How a thread waits before it goes to sleep.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Patience {
    /// Every thread has a core of its own.
    Spin,
    /// The awaited thread may need this very core.
    Yield,
}

impl Patience {
    pub(crate) fn for_threads(threads: usize) -> Self {
        if threads == 1 || threads <= available_threads() { Self::Spin } else { Self::Yield }
    }

    /// Polls `ready` for a bounded time, and returns whether it came true.
    #[inline]
    pub(crate) fn poll(self, ready: impl Fn() -> bool) -> bool {
        ready()
            || match self {
                Self::Spin => spin(ready),
                Self::Yield => (0..YIELDS).any(|_| {
                    thread::yield_now();
                    ready()
                }),
            }
    }
}

fn spin(ready: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..SPINS_PER_YIELD {
            std::hint::spin_loop();
            if ready() {
                return true;
            }
        }
        if start.get_or_insert_with(Instant::now).elapsed() > SPIN_TIME {
            return false;
        }
        // The awaited thread may be queued behind this one even though there are enough cores.
        thread::yield_now();
    }
}
