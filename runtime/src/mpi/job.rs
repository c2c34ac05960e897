//! This process's membership of an MPI job, from the start of MPI to its end.

use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;
use std::{fmt, mem, thread};

use mpi::Threading;
use mpi::attribute::CommAttribute;
use mpi::environment::{is_finalized, threading_support};
use mpi::topology::SimpleCommunicator;
use mpi::traits::AnyCommunicator;

use super::link::Link;
use super::office::Office;
use crate::run_state::LONG_WAIT;
use crate::transport::turn::Turn;
use crate::{Failure, lock};

/// How often packets are looked for while no device does so.
const WATCH_INTERVAL: Duration = Duration::from_millis(2);

static JOB: OnceLock<Result<Job, JobError>> = OnceLock::new();

/// Why this process cannot take part in an MPI job.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum JobError {
    /// MPI cannot be started a second time.
    #[error("MPI has been finalised")]
    Finalized,
    /// MPI does not take calls from several threads.
    #[error("MPI must be initialised with {needed} or better")]
    Threading {
        /// The name of the level.
        needed: &'static str,
    },
    /// The system refused the thread that watches for failures.
    #[error("cannot start a thread for MPI: {0}")]
    NoThread(String),
    /// The processes cannot all have the same number of devices.
    #[error("{devices} device(s) cannot be divided evenly among {processes} MPI processes")]
    Uneven {
        /// Replicas times partitions.
        devices: usize,
        /// The size of the job.
        processes: usize,
    },
    /// The devices of a placed module have more tasks than there are processes.
    #[error("the devices belong to {tasks} tasks, but there are {processes} MPI processes, and each runs one")]
    Tasks {
        /// The number of distinct tasks.
        tasks: usize,
        /// The size of the job.
        processes: usize,
    },
}

/// The processes that were launched together, as one of them sees it.
pub struct Job {
    process: usize,
    processes: usize,
    /// Every call of MPI is made under this lock.
    office: Mutex<Office>,
    activated: Condvar,
    turn: Turn,
}

impl Job {
    /// The first call waits for every other process to make it, and starts MPI unless the program has done so.
    /// If it starts MPI, it also ends it when the process exits.
    pub fn join() -> Result<&'static Self, JobError> {
        JOB.get_or_init(Self::start).as_ref().map_err(JobError::clone)
    }

    /// The rank of this process in `MPI_COMM_WORLD`.
    pub fn process(&self) -> usize {
        self.process
    }

    /// The size of `MPI_COMM_WORLD`.
    pub(super) fn processes(&self) -> usize {
        self.processes
    }

    fn start() -> Result<Self, JobError> {
        start_mpi()?;
        let link = Link::open();
        let watch = || JOB.wait().iter().for_each(Self::watch);
        let watcher = thread::Builder::new().name("hlojit-mpi".to_owned()).spawn(watch);
        watcher.map_err(|error| JobError::NoThread(error.to_string()))?;
        SimpleCommunicator::self_comm().set_attr(Farewell);
        Ok(Self {
            process: link.process(),
            processes: link.processes(),
            office: Mutex::new(Office::new(link)),
            activated: Condvar::new(),
            turn: Turn::default(),
        })
    }

    pub(super) fn office(&self) -> MutexGuard<'_, Office> {
        lock(&self.office)
    }

    /// Makes `run` the next run of this process, and tells the others if it fails.
    pub(super) fn take_turn(
        &self,
        program: u64,
        local_devices: usize,
        warn_after: Option<Duration>,
        run: impl FnOnce() -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.turn.take(warn_after.unwrap_or(LONG_WAIT), || {
            self.office().begin(program, local_devices);
            self.activated.notify_one();
            let outcome = run();
            self.office().end(outcome.as_ref().err().map(|failure| failure as _));
            self.activated.notify_one();
            outcome
        })
    }

    /// Keeps packets moving while the devices compute, so that a failure elsewhere stops even an endless loop.
    fn watch(&self) {
        loop {
            let office = self.activated.wait_while(self.office(), |office| !office.is_active());
            let mut office = office.unwrap_or_else(PoisonError::into_inner);
            office.poll();
            office.report_if_idle();
            drop(office);
            thread::sleep(WATCH_INTERVAL);
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { process, processes, .. } = self;
        f.debug_struct("Job").field("process", process).field("processes", processes).finish_non_exhaustive()
    }
}

fn start_mpi() -> Result<(), JobError> {
    if is_finalized() {
        return Err(JobError::Finalized);
    }
    let (level, needed) = match mpi::initialize_with_threading(Threading::Serialized) {
        Some((universe, _)) => {
            mem::forget(universe);
            // SAFETY: The handler may run whenever the process exits.
            unsafe { libc::atexit(end_mpi) };
            (Threading::Serialized, "MPI_THREAD_SERIALIZED")
        }
        // The program makes calls of its own, and not under our lock.
        None => (Threading::Multiple, "MPI_THREAD_MULTIPLE"),
    };
    if threading_support() >= level { Ok(()) } else { Err(JobError::Threading { needed }) }
}

extern "C" fn end_mpi() {
    // Closing first keeps the other threads from calling MPI at the same time.
    close_office();
    if !is_finalized() {
        // SAFETY: MPI is running, and no other thread will call it again.
        unsafe { mpi::ffi::MPI_Finalize() };
    }
}

fn close_office() {
    if let Some(Ok(job)) = JOB.get() {
        job.office().close(|| thread::sleep(WATCH_INTERVAL));
    }
}

/// An attribute of `MPI_COMM_SELF`. MPI drops those first when it is finalised, by whomever.
#[derive(Clone)]
struct Farewell;

impl CommAttribute for Farewell {}

impl Drop for Farewell {
    fn drop(&mut self) {
        close_office();
    }
}
