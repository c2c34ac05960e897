//! What the devices of one run know about each other: the first failure, and who is blocked.
//!
//! A deadlock is proved, not timed out. Devices report here before they sleep and when they finish.
//! When the last running one does so and no wait is over, nobody is left who could end one.

use std::fmt::Debug;
use std::time::Duration;

use hlojit_float_mode::with_callers;

use crate::sync::{Arc, AtomicBool, AtomicU32, Mutex, Ordering, Padded, Signal, lock};
use crate::{Failure, Stall};

/// A device that has waited this long says so in the log, and keeps waiting.
pub(crate) const LONG_WAIT: Duration = Duration::from_secs(10);

/// A wait that only another running device can end.
pub(crate) trait Wait: Send + Sync + Debug {
    /// Whether the device can go on.
    fn is_over(&self) -> bool;
    /// Says who waits where, and for whom, unless the wait is over.
    fn stall(&self) -> Option<Stall>;
    /// Makes the sleeping device look at the stop flag.
    fn wake(&self);
}

/// The state of one run. It can serve the next run too, unless this one failed.
#[derive(Debug)]
pub(crate) struct RunState {
    /// Not zero once there is a failure.
    stop: Padded<AtomicU32>,
    /// Whether the ledger has a failing transfer, so that other runs need not take its lock.
    counts_transfers: Padded<AtomicBool>,
    ledger: Mutex<Ledger>,
}

#[derive(Debug)]
struct Ledger {
    failure: Option<Failure>,
    /// The devices that are neither blocked nor finished.
    running: usize,
    /// By rank.
    blocked: Box<[Option<Arc<dyn Wait>>]>,
    /// The runs that devices of this one have started and are waiting for.
    nested: Vec<Arc<RunState>>,
    transfers: usize,
    failing_transfer: Option<usize>,
    warn_after: Duration,
}

impl RunState {
    pub(crate) fn new(devices: usize) -> Self {
        let ledger = Ledger {
            failure: None,
            running: devices,
            blocked: vec![None; devices].into(),
            nested: Vec::new(),
            transfers: 0,
            failing_transfer: None,
            warn_after: LONG_WAIT,
        };
        Self { stop: Padded::default(), counts_transfers: Padded::default(), ledger: Mutex::new(ledger) }
    }

    /// Between runs, chooses the transfer that fails and how long a wait stays out of the log.
    pub(crate) fn configure(&self, failing_transfer: Option<usize>, warn_after: Option<Duration>) {
        let mut ledger = lock(&self.ledger);
        ledger.transfers = 0;
        ledger.failing_transfer = failing_transfer;
        ledger.warn_after = warn_after.unwrap_or(LONG_WAIT);
        self.counts_transfers.store(failing_transfer.is_some(), Ordering::Relaxed);
    }

    /// How long a wait stays out of the log.
    #[cfg(feature = "mpi")]
    pub(crate) fn warn_after(&self) -> Duration {
        lock(&self.ledger).warn_after
    }

    /// Counts a transfer that `rank` is about to make, and stops the run if it is the one to fail.
    #[inline]
    pub(crate) fn count_transfer(&self, rank: usize) {
        if !self.counts_transfers.load(Ordering::Relaxed) {
            return;
        }
        let mut ledger = lock(&self.ledger);
        let transfer = ledger.transfers;
        ledger.transfers += 1;
        if ledger.failing_transfer == Some(transfer) {
            self.record(&mut ledger, Failure::Injected { device: rank, transfer });
        }
    }

    /// Counts every device as running again.
    pub(crate) fn begin(&self) {
        let mut ledger = lock(&self.ledger);
        ledger.running = ledger.blocked.len();
    }

    pub(crate) fn stop_flag(&self) -> &AtomicU32 {
        &self.stop
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed) != 0
    }

    /// The first failure, if there has been one.
    #[inline]
    pub(crate) fn check(&self) -> Result<(), Failure> {
        if !self.is_stopped() {
            return Ok(());
        }
        lock(&self.ledger).failure.clone().map_or(Ok(()), Err)
    }

    /// Stops every device. Only the first cause is kept.
    #[cold]
    pub(crate) fn fail(&self, cause: Failure) {
        self.record(&mut lock(&self.ledger), cause);
    }

    /// Calls `work`, which must not unwind. Meanwhile a failure of this run cancels `nested`.
    pub(crate) fn enclose(&self, nested: &Arc<Self>, work: impl FnOnce()) {
        let mut ledger = lock(&self.ledger);
        if ledger.failure.is_some() {
            return nested.fail(Failure::Cancelled);
        }
        ledger.nested.push(Arc::clone(nested));
        drop(ledger);
        work();
        lock(&self.ledger).nested.retain(|other| !Arc::ptr_eq(other, nested));
    }

    /// Counts `rank` as blocked in `wait`, and sleeps on the signal that `wait` wakes until `can_go_on`
    /// holds, which it must once the run is stopped. A long wait is logged.
    pub(crate) fn block(&self, rank: usize, wait: Arc<dyn Wait>, signal: &Signal, can_go_on: &dyn Fn() -> bool) {
        let mut ledger = lock(&self.ledger);
        ledger.blocked[rank] = Some(Arc::clone(&wait));
        self.stop_running(&mut ledger);
        let warn_after = ledger.warn_after;
        drop(ledger);

        signal.sleep(Some(warn_after), can_go_on);
        if !can_go_on() {
            if let Some(stall) = wait.stall() {
                with_callers(|| log::warn!("after {warn_after:?}, {stall}"));
            }
            signal.sleep(None, can_go_on);
        }

        let mut ledger = lock(&self.ledger);
        ledger.blocked[rank] = None;
        ledger.running += 1;
    }

    /// Notes that a device has come to the end of its program.
    pub(crate) fn finish(&self) {
        self.stop_running(&mut lock(&self.ledger));
    }

    fn stop_running(&self, ledger: &mut Ledger) {
        ledger.running -= 1;
        if ledger.running > 0 || ledger.failure.is_some() {
            return;
        }
        let waits = || ledger.blocked.iter().flatten();
        if waits().next().is_some() && !waits().any(|wait| wait.is_over()) {
            let stalls = waits().filter_map(|wait| wait.stall()).collect();
            self.record(ledger, Failure::Deadlock(stalls));
        }
    }

    fn record(&self, ledger: &mut Ledger, cause: Failure) {
        if ledger.failure.is_none() {
            ledger.failure = Some(cause);
            self.stop.store(1, Ordering::Relaxed);
            for wait in ledger.blocked.iter().flatten() {
                wait.wake();
            }
            ledger.nested.iter().for_each(|nested| nested.fail(Failure::Cancelled));
        }
    }
}
