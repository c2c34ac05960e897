//! What generated code and routines know about the device that runs them.

mod host;

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::run_state::RunState;
use crate::sync::{Arc, AtomicPtr, AtomicU32, Patience};
use crate::transport::{Communicator, threads};
use crate::{DeviceAssignment, Failure, KernelFn, Workers, panic_message};
pub use host::Host;
use host::HostSlot;

/// The arguments of one run of a [`Routine`](crate::Routine).
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The device that runs the step.
    pub device: &'a Device,
    /// The inputs, then the outputs.
    pub buffers: &'a [*mut u8],
    /// At least [`scratch_bytes`](crate::Routine::scratch_bytes) of uninitialised memory, aligned to 64 bytes.
    pub scratch: *mut u8,
    /// Compiled code that the routine calls, such as the combiner of a collective.
    pub callback: Option<KernelFn>,
}

/// One device in one run.
#[derive(Debug)]
pub struct Device {
    /// Points into `state`, and never changes.
    stop_flag: AtomicPtr<AtomicU32>,
    id: usize,
    rank: usize,
    partitions: usize,
    workers: Workers,
    state: Arc<RunState>,
    communicator: Box<dyn Communicator>,
    host: HostSlot,
}

impl Device {
    /// The offset of a `*const AtomicU32` field. Generated loops poll the flag that it points to,
    /// and return status 1 once that is not zero.
    pub const STOP_FLAG_OFFSET: usize = std::mem::offset_of!(Self, stop_flag);

    /// A device without peers, for running a routine on its own.
    pub fn standalone(threads: usize) -> Self {
        let assignment = DeviceAssignment::default();
        let state = Arc::new(RunState::new(1));
        Self::connected(&assignment, |_| Workers::new(threads), &state, Patience::Spin).remove(0)
    }

    /// The devices of a run, in the order of their ids.
    pub(crate) fn connected(
        assignment: &DeviceAssignment,
        workers_of: impl Fn(usize) -> Workers,
        state: &Arc<RunState>,
        patience: Patience,
    ) -> Vec<Self> {
        let network = threads::Network::new(Arc::clone(state), patience);
        let device = |(id, &rank): (usize, &usize)| Self {
            stop_flag: AtomicPtr::new(std::ptr::from_ref(state.stop_flag()).cast_mut()),
            id,
            rank,
            partitions: assignment.partitions(),
            workers: workers_of(id),
            state: Arc::clone(state),
            communicator: Box::new(network.endpoint(rank)),
            host: HostSlot::default(),
        };
        assignment.ranks().iter().enumerate().map(device).collect()
    }

    /// The number by which the [`DeviceAssignment`] knows this device.
    pub fn id(&self) -> usize {
        self.id
    }

    /// `replica * partitions + partition`.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The replica that this device runs.
    pub fn replica(&self) -> usize {
        self.rank / self.partitions
    }

    /// The partition that this device runs.
    pub fn partition(&self) -> usize {
        self.rank % self.partitions
    }

    /// The threads that share this device's large steps.
    pub fn workers(&self) -> &Workers {
        &self.workers
    }

    pub(crate) fn begin_run(&self) {
        self.communicator.begin_run();
    }

    /// Like [`Workers::for_each`], but starts no more tasks once the run has failed. The routine must
    /// not then read what they would have written.
    pub(crate) fn for_each_until_stopped(&self, tasks: usize, body: impl Fn(usize, usize) + Sync) {
        self.workers.for_each(tasks, &|task, worker| {
            if !self.is_stopped() {
                body(task, worker);
            }
        });
    }

    /// Whether the run has failed, so that nothing that this device computes will be used.
    pub(crate) fn is_stopped(&self) -> bool {
        self.state.is_stopped()
    }

    /// The communicator for one transfer: each call counts towards an injected failure.
    pub(crate) fn communicator(&self) -> &dyn Communicator {
        self.state.count_transfer(self.rank);
        &*self.communicator
    }

    pub(crate) fn state(&self) -> &Arc<RunState> {
        &self.state
    }

    #[cfg(feature = "mpi")]
    pub(crate) fn with_communicator(self, communicator: Box<dyn Communicator>) -> Self {
        Self { communicator, ..self }
    }

    /// Runs `step` and returns whether it succeeded. An error or a panic stops the whole run.
    #[inline]
    pub(crate) fn attempt(&self, step: impl FnOnce() -> Result<(), Failure>) -> bool {
        let cause = match catch_unwind(AssertUnwindSafe(step)) {
            Ok(Ok(())) => return true,
            Ok(Err(failure)) => failure,
            Err(payload) => Failure::Panic { device: self.rank, message: panic_message(&*payload).to_owned() },
        };
        self.state.fail(cause);
        false
    }
}
