//! The thread pool that splits one step of one device.
//!
//! The caller publishes a job, opens a gate and starts on the tasks itself. Helpers enter while the
//! gate is open. When no task is left the caller closes it and waits only for those inside, so a
//! helper that is asleep or has lost its core delays nobody.

use std::any::Any;
use std::cell::UnsafeCell;
use std::fmt;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::NonNull;
use std::sync::OnceLock;

use hlojit_float_mode::{with_callers, with_default};

use crate::sync::{Arc, AtomicBool, AtomicU64, AtomicUsize, Mutex, Ordering, Padded, Patience, Signal, lock, thread};

type Body<'a> = dyn Fn(usize, usize) + Sync + 'a;

/// How finely to cut even work: enough for a fast worker to relieve a slow one, and few enough to make claims free.
pub(crate) const TASKS_PER_WORKER: usize = 8;

/// The most workers that a pool has.
const MAX_WORKERS: usize = 1024;

// The gate's word holds the number of helpers inside, the open flag, and the number of the job.
const INSIDE: u64 = OPEN - 1;
const OPEN: u64 = 1 << 24;
const JOB: u64 = OPEN << 1;

/// A pool of threads, the caller's included. The others start on first use and end on drop.
pub struct Workers {
    shared: Arc<Shared>,
    helpers: OnceLock<Vec<thread::JoinHandle<()>>>,
}

struct Shared {
    patience: Patience,
    /// Held by the one caller that owns the gate and the lanes.
    busy: Padded<AtomicBool>,
    gate: Padded<Gate>,
    /// For each worker, the next unclaimed task of its share.
    lanes: Box<[Padded<AtomicUsize>]>,
    opened: Signal,
    emptied: Signal,
    closing_down: AtomicBool,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

#[derive(Default)]
struct Gate {
    word: AtomicU64,
    job: UnsafeCell<Option<Job>>,
}

#[derive(Clone, Copy)]
struct Job {
    tasks: usize,
    body: NonNull<Body<'static>>,
}

// SAFETY: `job` points to a `Sync` closure, so any thread may hold it.
unsafe impl Send for Gate {}
// SAFETY: `job` is written only by the holder of `busy` while the gate is closed and empty, and is
// read only from inside the gate.
unsafe impl Sync for Gate {}

impl Workers {
    /// Makes a pool of `count` workers: at least one, and at most 1,024.
    pub fn new(count: usize) -> Self {
        Self::with_patience(count, Patience::for_threads(count))
    }

    pub(crate) fn with_patience(count: usize, patience: Patience) -> Self {
        let shared = Shared {
            patience,
            busy: Padded::default(),
            gate: Padded::default(),
            lanes: (0..count.clamp(1, MAX_WORKERS)).map(|_| Padded::default()).collect(),
            opened: Signal::default(),
            emptied: Signal::default(),
            closing_down: AtomicBool::new(false),
            panic: Mutex::new(None),
        };
        Self { shared: Arc::new(shared), helpers: OnceLock::new() }
    }

    /// The number of workers, the caller included.
    pub fn count(&self) -> usize {
        self.shared.lanes.len()
    }

    /// Calls `body(task, worker)` once for each task in `0..tasks`, and returns when all are done.
    ///
    /// `worker` is less than [`Self::count`], and no two tasks of one call run at once with the
    /// same value. Each worker starts on the same contiguous share of the tasks in every call, which
    /// keeps its data in its cache, and then takes what is left of the others. If the pool is busy,
    /// the caller runs every task. Tasks must therefore not wait for each other.
    ///
    /// # Panics
    ///
    /// If a task panics, the panic continues in the caller once no task is running.
    pub fn for_each(&self, tasks: usize, body: &(dyn Fn(usize, usize) + Sync)) {
        let shared = &*self.shared;
        if tasks <= 1 || self.count() == 1 || shared.busy.swap(true, Ordering::Acquire) {
            return (0..tasks).for_each(|task| body(task, 0));
        }
        self.helpers.get_or_init(|| self.start_helpers());

        for (worker, lane) in shared.lanes.iter().enumerate() {
            lane.store(share(tasks, self.count(), worker).start, Ordering::Relaxed);
        }
        // SAFETY: Only the lifetime changes. Helpers call the closure from inside the gate, and
        // this function neither returns nor unwinds until the gate is closed and empty.
        let erased = unsafe { std::mem::transmute::<&Body<'_>, NonNull<Body<'static>>>(body) };
        let job = Job { tasks, body: erased };
        // SAFETY: This thread holds `busy`, and the last holder left the gate closed and empty.
        unsafe { *shared.gate.job.get() = Some(job) };
        let word = &shared.gate.word;
        word.fetch_add(JOB | OPEN, Ordering::Release);
        shared.opened.notify();

        shared.work(tasks, body, 0);

        word.fetch_and(!OPEN, Ordering::Relaxed);
        let is_empty = || word.load(Ordering::Acquire) & INSIDE == 0;
        shared.emptied.wait(shared.patience, is_empty);
        let panic = lock(&shared.panic).take();
        shared.busy.store(false, Ordering::Release);
        if let Some(payload) = panic {
            resume_unwind(payload);
        }
    }

    /// The others take the share of a helper that the system refuses to start.
    fn start_helpers(&self) -> Vec<thread::JoinHandle<()>> {
        let start = |worker| {
            let shared = Arc::clone(&self.shared);
            thread::Builder::new()
                .name(format!("hlojit-worker-{worker}"))
                .stack_size(crate::STACK_BYTES)
                .spawn(move || with_default(|| shared.serve(worker)))
                .inspect_err(|error| with_callers(|| log::warn!("cannot start worker {worker}: {error}")))
                .ok()
        };
        (1..self.count()).map_while(start).collect()
    }
}

impl Shared {
    fn serve(&self, worker: usize) {
        let word = &self.gate.word;
        let closing_down = || self.closing_down.load(Ordering::Relaxed);
        let enter = |state| (state & OPEN != 0).then_some(state + 1);
        let mut last_job = 0;
        while !closing_down() {
            // A job that was missed also ends the wait: more are likely, so it pays to stay awake.
            let has_news = || word.load(Ordering::Relaxed) / JOB != last_job || closing_down();
            self.opened.wait(self.patience, has_news);

            let entry = word.fetch_update(Ordering::Acquire, Ordering::Relaxed, enter);
            let (Ok(state) | Err(state)) = entry;
            last_job = state / JOB;
            if entry.is_err() {
                continue;
            }
            // SAFETY: Nobody writes the job while a helper is inside the gate.
            if let Some(Job { tasks, body }) = unsafe { *self.gate.job.get() } {
                // SAFETY: The caller keeps the closure alive until this helper has left.
                self.work(tasks, unsafe { body.as_ref() }, worker);
            }
            word.fetch_sub(1, Ordering::Release);
            self.emptied.notify();
        }
    }

    /// Runs the unclaimed tasks of this worker's share, and then those of the others.
    fn work(&self, tasks: usize, body: &Body<'_>, worker: usize) {
        let count = self.lanes.len();
        let drain = || {
            for owner in (worker..count).chain(0..worker) {
                let (lane, end) = (&self.lanes[owner], share(tasks, count, owner).end);
                let claim = |next| (next < end).then_some(next + 1);
                while let Ok(task) = lane.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim) {
                    body(task, worker);
                }
            }
        };
        if let Err(payload) = catch_unwind(AssertUnwindSafe(drain)) {
            lock(&self.panic).get_or_insert(payload);
        }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.shared.closing_down.store(true, Ordering::Relaxed);
        self.shared.opened.notify();
        for helper in self.helpers.take().into_iter().flatten() {
            // Helpers catch the panics of their tasks, so there is no error to pass on.
            let _ = helper.join();
        }
    }
}

impl fmt::Debug for Workers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Workers").field(&self.count()).finish()
    }
}

/// Part `index` of `0..total` cut into `parts` ranges whose lengths differ by at most one.
pub(crate) fn share(total: usize, parts: usize, index: usize) -> Range<usize> {
    let start = |index: usize| index * (total / parts) + index.min(total % parts);
    start(index)..start(index + 1)
}
