//! Splits one step of one device among threads.
//!
//! The *workers* of a step are the caller and the helpers that it borrows from the process's `pool`. Each has a queue
//! of tasks, and takes from the others' when its own is empty, so the step ends even if no helper comes.

mod pool;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use hlojit_float_mode::with_callers;

use crate::sync::{AtomicBool, AtomicUsize, Mutex, Ordering, Padded, Patience, available_threads, lock};
use crate::timeline;
use pool::{Job, Loan, MAX_HELPERS, Pool};

/// How finely to cut even work: enough for a fast worker to relieve a slow one, and few enough to make claims free.
pub(crate) const TASKS_PER_WORKER: usize = 8;

/// A device's right to keep some threads busy, its own included. It owns none.
pub struct Workers {
    /// For each worker, the next unclaimed task of its share.
    queues: Box<[Padded<AtomicUsize>]>,
    /// Held by the one caller that uses the queues.
    busy: AtomicBool,
    /// Only the helpers below this number are borrowed, which bounds the threads of the process.
    reach: usize,
    /// The helper that is asked first. Devices start at different ones, so each gets the same threads at every step.
    first_helper: usize,
    /// Cleared once the system has refused a thread.
    may_start_threads: AtomicBool,
    patience: Patience,
    pool: fn() -> &'static Pool,
}

impl Workers {
    /// Allows `count` workers: at least one, and at most 1,024.
    pub fn new(count: usize) -> Self {
        Self::of_device(count, 0, 1, Patience::for_threads(count))
    }

    /// For the device with this id, of `devices` that run at once in this process.
    pub(crate) fn of_device(count: usize, id: usize, devices: usize, patience: Patience) -> Self {
        let helpers = count.saturating_sub(1).min(MAX_HELPERS);
        // Enough for this run, and for concurrent ones to fill the cores. More would only take turns on them.
        let reach = (helpers * devices).max(available_threads() - 1).clamp(1, MAX_HELPERS);
        Self {
            queues: (0..=helpers).map(|_| Padded::default()).collect(),
            busy: AtomicBool::new(false),
            reach,
            first_helper: id % devices * helpers % reach,
            may_start_threads: AtomicBool::new(true),
            patience,
            pool: Pool::of_process,
        }
    }

    /// The most workers that a step has, the caller included.
    pub fn count(&self) -> usize {
        self.queues.len()
    }

    /// Calls `body(task, worker)` once for each task in `0..tasks`, and returns when all are done.
    ///
    /// `worker` is less than [`Self::count`], and no two tasks of one call run at once with the
    /// same value. Each worker starts on the same contiguous share of the tasks in every call, which
    /// keeps its data in its cache, and then takes what is left of the others. If no helper is free,
    /// the caller runs every task. Tasks must therefore not wait for each other.
    ///
    /// # Panics
    ///
    /// If a task panics, the panic continues in the caller once no task is running.
    pub fn for_each(&self, tasks: usize, body: &(dyn Fn(usize, usize) + Sync)) {
        let workers = self.count().min(tasks);
        if workers <= 1 || self.busy.swap(true, Ordering::Acquire) {
            return (0..tasks).for_each(|task| body(task, 0));
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            timeline::split(tasks, workers, body, || self.share_among(workers, tasks, body));
        }));
        self.busy.store(false, Ordering::Release);
        if let Err(payload) = outcome {
            resume_unwind(payload);
        }
    }

    /// [`Self::for_each`], for the caller that holds `busy`.
    fn share_among(&self, workers: usize, tasks: usize, body: &(dyn Fn(usize, usize) + Sync)) {
        let queues = Queues::filled(&self.queues[..workers], tasks);
        let panic = Mutex::new(None);
        let guarded = |work: &mut dyn FnMut()| {
            if let Err(payload) = catch_unwind(AssertUnwindSafe(work)) {
                lock(&panic).get_or_insert(payload);
            }
        };
        let help = |worker| guarded(&mut || queues.drain(worker, |task| body(task, worker)));
        (self.pool)().lend(Job { work: &help, patience: self.patience }, |loan| {
            guarded(&mut || {
                queues.drain(0, |task| {
                    // Before every task, so that a long step gains the helpers that other runs give back.
                    self.borrow_helpers(loan, workers - 1);
                    body(task, 0);
                });
            });
        });
        if let Some(payload) = lock(&panic).take() {
            resume_unwind(payload);
        }
    }

    /// Borrows free helpers until the loan has `wanted`.
    fn borrow_helpers(&self, loan: &mut Loan<'_>, wanted: usize) {
        for number in (self.first_helper..self.reach).chain(0..self.first_helper) {
            if loan.count() == wanted {
                return;
            }
            if let Err(error) = loan.try_borrow(number, self.may_start_threads.load(Ordering::Relaxed)) {
                self.may_start_threads.store(false, Ordering::Relaxed);
                with_callers(|| log::warn!("cannot start worker {}: {error}", number + 1));
            }
        }
    }
}

impl fmt::Debug for Workers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Workers").field(&self.count()).finish()
    }
}

/// The tasks of one step, dealt out to its workers.
struct Queues<'a> {
    next: &'a [Padded<AtomicUsize>],
    tasks: usize,
}

impl<'a> Queues<'a> {
    fn filled(next: &'a [Padded<AtomicUsize>], tasks: usize) -> Self {
        for (worker, first) in next.iter().enumerate() {
            first.store(share(tasks, next.len(), worker).start, Ordering::Relaxed);
        }
        Self { next, tasks }
    }

    /// Runs the unclaimed tasks of this worker's share, and then those of the others.
    fn drain(&self, worker: usize, mut run: impl FnMut(usize)) {
        let workers = self.next.len();
        for owner in (worker..workers).chain(0..worker) {
            let end = share(self.tasks, workers, owner).end;
            let claim = |next| (next < end).then_some(next + 1);
            while let Ok(task) = self.next[owner].fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim) {
                run(task);
            }
        }
    }
}

/// Part `index` of `0..total` cut into `parts` ranges whose lengths differ by at most one.
pub(crate) fn share(total: usize, parts: usize, index: usize) -> Range<usize> {
    let start = |index: usize| index * (total / parts) + index.min(total % parts);
    start(index)..start(index + 1)
}
