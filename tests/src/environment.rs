//! Where the devices of a test are, and what goes wrong between them.

use fastrand::Rng;
use hlojit::{Collectives, Error, Options, RunOptions};

/// Some workers with the same number of devices each, which together run the replicas and partitions of a [`Test`].
///
/// On threads, every worker is in this process. Under MPI a worker is a process, and the test must be started as that
/// many.
///
/// [`Test`]: crate::Test
#[derive(Clone, Debug)]
#[must_use]
pub struct Environment {
    devices: usize,
    shuffle_seed: Option<u64>,
    collectives: Collectives,
    failing_transfer: Option<usize>,
}

impl Environment {
    /// Devices in order, which meet on threads.
    pub fn new(workers: usize, devices_per_worker: usize) -> Self {
        let devices = workers * devices_per_worker;
        Self { devices, shuffle_seed: None, collectives: Collectives::Threads, failing_transfer: None }
    }

    /// Assigns replicas and partitions to devices in an order that depends on `seed`.
    pub fn shuffled(self, seed: u64) -> Self {
        Self { shuffle_seed: Some(seed), ..self }
    }

    /// Chooses what carries the collectives, by name: `threads` or `mpi`.
    pub fn collectives(self, name: &str) -> Result<Self, Error> {
        Ok(Self { collectives: name.parse()?, ..self })
    }

    /// Makes transfer number `n` of each run fail, counting from 0 over all devices.
    pub fn fail_transfer(self, n: usize) -> Self {
        Self { failing_transfer: Some(n), ..self }
    }

    /// The number of devices of all workers.
    pub(crate) fn device_count(&self) -> usize {
        self.devices
    }

    pub(crate) fn apply(&self, options: Options) -> Options {
        let mut assignment: Vec<_> = (0..self.devices).collect();
        if let Some(seed) = self.shuffle_seed {
            Rng::with_seed(seed).shuffle(&mut assignment);
        }
        options.device_assignment(assignment).collectives(self.collectives)
    }

    pub(crate) fn run_options(&self) -> RunOptions<'static> {
        self.failing_transfer.into_iter().fold(RunOptions::new(), RunOptions::fail_transfer)
    }
}
