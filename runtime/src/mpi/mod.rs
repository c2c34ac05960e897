//! Devices in several processes, connected by MPI.
//!
//! Devices exchange letters, which own their bytes, so a failed run can be left at once. MPI only carries them: all
//! arithmetic is the compiled combiner's, in group order. A letter between devices of one process bypasses MPI.

mod deadlock;
mod job;
mod link;
mod mailbox;
mod office;
mod packet;
mod round;
mod transfers;

use std::fmt::Display;
use std::hash::Hash;
use std::mem::MaybeUninit;
use std::ops::Range;

pub use job::{Job, JobError};
use mailbox::{Awaited, Mailbox};
use packet::digest;

use crate::cluster::Body;
use crate::shared::Shared;
use crate::sync::Arc;
use crate::{Cluster, ClusterConfig, Controls, Device, DeviceAssignment, Failure};

/// The subject of the letter in which a device sends its results.
const RESULTS: u64 = 0;

/// Gives the address and size of each result of the device with a rank.
type Results<'a> = dyn Fn(usize) -> Vec<(*mut u8, usize)> + Sync + 'a;

/// This process's share of the devices of a program, which have consecutive ids.
#[derive(Clone, Debug)]
pub struct Share {
    job: &'static Job,
    program: u64,
    /// By device id.
    ranks: Arc<[usize]>,
    /// By rank.
    ids: Arc<[usize]>,
    /// The id of each process's first device, and then the number of devices. Every process has one.
    starts: Arc<[usize]>,
}

impl Share {
    /// Divides the devices evenly. A run fails unless all processes give the same assignment and `program`.
    pub fn even(job: &'static Job, assignment: &DeviceAssignment, program: impl Hash) -> Result<Self, JobError> {
        let (devices, processes) = (assignment.device_count(), job.processes());
        if !devices.is_multiple_of(processes) {
            return Err(JobError::Uneven { devices, processes });
        }
        Ok(Self::new(job, assignment, (0..=devices).step_by(devices / processes).collect(), program))
    }

    /// Gives rank `i` to process `tasks[i]`, and one further rank to each process that would have none. A run fails
    /// unless all processes give the same `program`, which must imply `tasks`.
    pub fn by_task(
        job: &'static Job,
        tasks: &[usize],
        program: impl Hash,
    ) -> Result<(Self, DeviceAssignment), JobError> {
        let (needed, processes) = (tasks.iter().max().map_or(0, |last| last + 1), job.processes());
        let owners = Vec::from_iter(tasks.iter().copied().chain((0..processes).filter(|task| !tasks.contains(task))));
        let mut ranks = Vec::from_iter(0..owners.len());
        ranks.sort_by_key(|&rank| owners[rank]);
        let assignment = DeviceAssignment::new(1, owners.len(), &inverse(&ranks)).ok().filter(|_| needed <= processes);
        let assignment = assignment.ok_or(JobError::Tasks { tasks: needed, processes })?;
        let starts = (0..=processes).map(|process| ranks.partition_point(|&rank| owners[rank] < process)).collect();
        Ok((Self::new(job, &assignment, starts, program), assignment))
    }

    fn new(job: &'static Job, assignment: &DeviceAssignment, starts: Arc<[usize]>, program: impl Hash) -> Self {
        let ranks = assignment.ranks();
        let program = digest((program, ranks, assignment.partitions()));
        Self { job, program, ranks: ranks.into(), ids: inverse(ranks).into(), starts }
    }

    fn device_count(&self) -> usize {
        self.ids_in(self.job.process()).len()
    }

    /// Whether the device with this rank, which must exist, is local.
    pub fn contains(&self, rank: usize) -> bool {
        self.process_of(rank) == self.job.process()
    }

    /// Makes the local devices, for [`Self::run`] alone. `config` must have this share's assignment.
    pub fn cluster(&self, config: ClusterConfig) -> Cluster {
        let share = self.clone();
        let select = move |mut devices: Vec<Device>| {
            let local = devices.drain(share.ids_in(share.job.process()));
            let connect = |device: Device| {
                let mailbox = share.mailbox(device.rank(), &device);
                device.with_communicator(Box::new(mailbox))
            };
            local.map(connect).collect()
        };
        Cluster::partial(config, self.device_count(), Box::new(select))
    }

    /// Runs `body` on the devices of this share's [cluster](Self::cluster), and fills in the results of the others.
    ///
    /// A failure in any process fails the run in all that have not completed it.
    ///
    /// # Safety
    ///
    /// `results` must give buffers that nothing uses during the call, but for `body` on the device that they belong to.
    pub unsafe fn run(
        &self,
        cluster: &Cluster,
        controls: &Controls,
        body: &Body<'_>,
        results: &Results<'_>,
    ) -> Result<(), Failure> {
        let run_device = |device: &Device| {
            self.job.office().round().attach(device.state());
            match body(device) {
                // SAFETY: The device is done with its results, and the caller vouches for the rest.
                0 => i32::from(!device.attempt(|| unsafe { self.finish(device, results) })),
                status => status,
            }
        };
        let run = || cluster.run_with(controls, &run_device);
        self.job.take_turn(self.program, self.device_count(), controls.warn_after, run)
    }

    /// Takes the place of a run that this process cannot start, and fails it in the others.
    pub fn forfeit(&self, reason: &dyn Display) {
        // The error is the one passed in.
        let _ = self.job.take_turn(self.program, self.device_count(), None, || Err(Failure::Job(reason.to_string())));
    }

    /// Sends a device's results to the other processes. The last local device to do so then waits for theirs.
    ///
    /// # Safety
    ///
    /// Nothing else may use the results of this device, or of those in other processes.
    unsafe fn finish(&self, device: &Device, results: &Results<'_>) -> Result<(), Failure> {
        // Kernels leave their work half done once the run has stopped, and no peer may take that for a result.
        device.state().check()?;
        let this = self.job.process();
        let others = || (0..self.job.processes()).filter(|&process| process != this);
        let first_rank = |process| self.ranks[self.ids_in(process).start];

        // SAFETY: The caller vouches for the buffers.
        let read = |(buffer, bytes): (*mut u8, usize)| unsafe { Shared::new(buffer).slice(0..bytes) };
        let own: Vec<_> = results(device.rank()).into_iter().map(read).collect();
        let mailbox = self.mailbox(device.rank(), device);
        others().for_each(|process| mailbox.post(first_rank(process), RESULTS, &own));
        if !self.job.office().round().finish_device() {
            return Ok(());
        }

        let bytes = |rank| results(rank).into_iter().map(|(_, bytes)| bytes).sum();
        let senders = others().flat_map(|process| &self.ranks[self.ids_in(process)]).map(|&rank| (rank, bytes(rank)));
        for letter in self.mailbox(first_rank(this), device).collect(Awaited::Results, RESULTS, senders)? {
            let mut unread = letter.payload();
            for (buffer, bytes) in results(letter.address().from) {
                let (data, rest) = unread.split_at(bytes);
                // SAFETY: The buffer has this size, and the caller vouches for it.
                unsafe { Shared::new(buffer).cast::<MaybeUninit<u8>>().slice_mut(0..bytes) }.write_copy_of_slice(data);
                unread = rest;
            }
        }
        self.job.office().round().detach();
        device.state().check()
    }

    fn mailbox(&self, rank: usize, device: &Device) -> Mailbox {
        Mailbox { share: self.clone(), rank, state: Arc::clone(device.state()) }
    }

    fn ids_in(&self, process: usize) -> Range<usize> {
        self.starts[process]..self.starts[process + 1]
    }

    fn process_of(&self, rank: usize) -> usize {
        self.starts.partition_point(|&start| start <= self.ids[rank]) - 1
    }
}

fn inverse(permutation: &[usize]) -> Vec<usize> {
    let mut places = Vec::from_iter(0..permutation.len());
    places.sort_unstable_by_key(|&place| permutation[place]);
    places
}
