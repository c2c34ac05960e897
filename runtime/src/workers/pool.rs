//! The process's one pool of helper threads, which callers borrow for a step at a time.
//!
//! A helper's state says who may touch its other fields:
//!
//! ```text
//!         borrower          borrower          helper           helper           borrower
//! FREE ------------> HELD ----------> OFFERED -------> WORKING -------> HELD ------------> FREE
//!                                        '----------------- borrower ----------------------^
//! ```
//!
//! The borrower takes back an offer that was not accepted, so a helper that is asleep or has lost its core delays
//! nobody. Nobody waits for a helper to become free, so borrowers cannot block each other.

use std::sync::OnceLock;
use std::{io, ptr};

use hlojit_float_mode::with_default;
use smallvec::SmallVec;

use crate::sync::{
    AtomicBool, AtomicPtr, AtomicU32, AtomicUsize, Ordering, Padded, Patience, STACK_BYTES, Signal, thread,
};

/// The most helpers in a process.
pub(super) const MAX_HELPERS: usize = 1023;

/// The helpers that a borrower keeps track of without allocating: those of a machine with 128 cores.
const INLINE_HELPERS: usize = 128;

const FREE: u32 = 0;
const HELD: u32 = 1;
const OFFERED: u32 = 2;
const WORKING: u32 = 3;

/// Null until a step needs it, and again in a forked child, which has none of its parent's threads.
static PROCESS_POOL: AtomicPtr<Pool> = AtomicPtr::new(ptr::null_mut());

/// Helpers by number. Each thread starts when it is first borrowed, and never ends.
pub(super) struct Pool {
    helpers: Box<[Padded<Helper>]>,
}

#[derive(Default)]
struct Helper {
    state: AtomicU32,
    job: AtomicPtr<Job<'static>>,
    /// What to pass to the job's function.
    worker: AtomicUsize,
    thread: OnceLock<thread::Thread>,
    finished: Signal,
}

/// What borrowed helpers do.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    /// Takes the helper's place among those borrowed, counting from 1. It must not unwind.
    pub work: &'a (dyn Fn(usize) + Sync),
    pub patience: Patience,
}

/// The helpers that one caller has borrowed. Dropping it waits for those that are at work, and frees all.
pub(super) struct Loan<'a> {
    pool: &'static Pool,
    job: &'a Job<'a>,
    helpers: SmallVec<[&'static Helper; INLINE_HELPERS]>,
}

impl Pool {
    pub(super) fn new() -> &'static Self {
        Box::leak(Box::new(Self { helpers: (0..MAX_HELPERS).map(|_| Padded::default()).collect() }))
    }

    /// Takes no lock, since a forked child could inherit it taken.
    pub(super) fn of_process() -> &'static Self {
        loop {
            // SAFETY: Pools are never freed.
            if let Some(pool) = unsafe { PROCESS_POOL.load(Ordering::Acquire).as_ref() } {
                return pool;
            }
            forget_pool_on_fork();
            // A pool that loses the race has no threads, and is left behind.
            let fresh = ptr::from_ref(Self::new()).cast_mut();
            let _ = PROCESS_POOL.compare_exchange(ptr::null_mut(), fresh, Ordering::Release, Ordering::Relaxed);
        }
    }

    /// Calls `borrower`, which may borrow helpers for `job`. None is at work on it once this returns or unwinds.
    pub(super) fn lend(&'static self, job: Job<'_>, borrower: impl FnOnce(&mut Loan<'_>)) {
        borrower(&mut Loan { pool: self, job: &job, helpers: SmallVec::new() });
    }
}

impl Loan<'_> {
    /// How many helpers have been borrowed.
    pub(super) fn count(&self) -> usize {
        self.helpers.len()
    }

    /// Offers the job to the helper with this number, unless it is taken. One that has no thread yet gets one if
    /// `may_start`, and the error is the system's refusal of that.
    pub(super) fn try_borrow(&mut self, number: usize, may_start: bool) -> io::Result<()> {
        let helper: &'static Helper = &self.pool.helpers[number];
        // Reading first leaves the cache line of a busy helper with those who use it.
        let is_usable = helper.state.load(Ordering::Relaxed) == FREE && (may_start || helper.thread.get().is_some());
        if !is_usable || !helper.advance(FREE, HELD) {
            return Ok(());
        }
        let thread = helper.thread(number).inspect_err(|_| helper.state.store(FREE, Ordering::Release))?;
        self.helpers.push(helper);
        helper.job.store(ptr::from_ref(self.job).cast_mut().cast(), Ordering::Relaxed);
        helper.worker.store(self.helpers.len(), Ordering::Relaxed);
        helper.state.store(OFFERED, Ordering::Release);
        thread.unpark();
        Ok(())
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        for helper in &self.helpers {
            let is_withdrawn = helper.state.load(Ordering::Relaxed) == OFFERED && helper.advance(OFFERED, FREE);
            if !is_withdrawn {
                helper.finished.wait(self.job.patience, || helper.state.load(Ordering::Acquire) == HELD);
                helper.state.store(FREE, Ordering::Release);
            }
        }
    }
}

impl Helper {
    fn advance(&self, from: u32, to: u32) -> bool {
        self.state.compare_exchange(from, to, Ordering::AcqRel, Ordering::Relaxed).is_ok()
    }

    /// Only the borrower calls this, so no two threads start the same helper.
    fn thread(&'static self, number: usize) -> io::Result<&'static thread::Thread> {
        if let Some(thread) = self.thread.get() {
            return Ok(thread);
        }
        let builder = thread::Builder::new().name(format!("hlojit-worker-{}", number + 1)).stack_size(STACK_BYTES);
        let started = builder.spawn(|| with_default(|| self.serve()))?;
        Ok(self.thread.get_or_init(|| started.thread().clone()))
    }

    fn serve(&self) {
        let mut patience = Patience::Yield;
        loop {
            if !patience.poll(|| self.state.load(Ordering::Relaxed) == OFFERED) {
                // An offer that was missed also ends this: more are likely, so it pays to poll again.
                thread::park();
            } else if self.advance(OFFERED, WORKING) {
                // SAFETY: The job outlives its loan, which `lend` drops, and that waits while the state is `WORKING`.
                let job = unsafe { *self.job.load(Ordering::Relaxed) };
                patience = job.patience;
                (job.work)(self.worker.load(Ordering::Relaxed));
                self.state.store(HELD, Ordering::Release);
                self.finished.notify();
            }
        }
    }
}

/// If the system refuses, or has no forks, nothing is lost but speed: a child's offers are all withdrawn.
fn forget_pool_on_fork() {
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    #[cfg(unix)]
    if !IS_REGISTERED.load(Ordering::Acquire) {
        extern "C" fn in_child() {
            PROCESS_POOL.store(ptr::null_mut(), Ordering::Relaxed);
        }
        // SAFETY: The handler only stores to an atomic. Threads that race to here register it twice, which is harmless.
        IS_REGISTERED.store(unsafe { libc::pthread_atfork(None, None, Some(in_child)) } == 0, Ordering::Release);
    }
}
