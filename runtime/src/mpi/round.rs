//! What one process knows about the run in progress.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use super::deadlock::{self, Idle, Traffic};
use super::packet::{Address, Kind, Packet, Stamp};
use crate::run_state::RunState;
use crate::sync::Arc;
use crate::{Failure, Stall};

/// One process's part in one run.
pub(super) struct Round {
    pub(super) stamp: Stamp,
    /// The local devices that have not come to the end of the program.
    unfinished: usize,
    /// By rank, the devices that have found a letter missing since they last got one.
    pub(super) stalls: BTreeMap<usize, Stall>,
    /// By process.
    pub(super) traffic: Vec<Traffic>,
    /// Whether the other processes have been told of a failure by one of themselves.
    pub(super) is_failure_known: bool,
    letters: FxHashMap<Address, VecDeque<Packet>>,
    /// The number of messages that local devices have sent on each channel, and that they have received.
    sent: FxHashMap<Address, usize>,
    received: FxHashMap<Address, usize>,
    /// The latest from each process. Only process 0 gets those of others.
    reports: Vec<Option<Idle>>,
    failure: Option<Failure>,
    /// That of the local devices, while they run.
    state: Option<Arc<RunState>>,
}

impl Round {
    pub(super) fn new(stamp: Stamp, processes: usize, local_devices: usize) -> Self {
        Self {
            stamp,
            unfinished: local_devices,
            stalls: BTreeMap::new(),
            traffic: vec![Traffic::default(); processes],
            is_failure_known: false,
            letters: FxHashMap::default(),
            sent: FxHashMap::default(),
            received: FxHashMap::default(),
            reports: vec![None; processes],
            failure: None,
            state: None,
        }
    }

    /// From now on, a failure stops the devices of `state`. So does an earlier one.
    pub(super) fn attach(&mut self, state: &Arc<RunState>) {
        if let Some(failure) = &self.failure {
            state.fail(failure.clone());
        }
        self.state = Some(Arc::clone(state));
    }

    /// Keeps later failures from a state that may go on to serve another run.
    pub(super) fn detach(&mut self) {
        self.state = None;
    }

    /// Counts a local device as finished, and returns whether it is the last.
    pub(super) fn finish_device(&mut self) -> bool {
        self.unfinished -= 1;
        self.unfinished == 0
    }

    pub(super) fn fail(&mut self, reason: String) {
        let failure = self.failure.get_or_insert(Failure::Job(reason));
        if let Some(state) = &self.state {
            state.fail(failure.clone());
        }
    }

    /// Acts on a packet of this run from another process.
    pub(super) fn accept(&mut self, sender: usize, packet: Packet) {
        match packet.kind() {
            Kind::Failed => {
                self.is_failure_known = true;
                self.fail(format!("process {sender} failed: {}", String::from_utf8_lossy(packet.payload())));
            }
            Kind::Goodbye => self.fail(format!("process {sender} ended without finishing this run")),
            Kind::Letter | Kind::Idle if packet.stamp() != self.stamp => {
                self.fail(format!("process {sender} runs a different module, or runs it on different devices"));
            }
            Kind::Letter => {
                self.traffic[sender].received += 1;
                self.file(packet);
            }
            Kind::Idle => self.note(sender, Idle::decode(packet.payload(), self.reports.len())),
        }
    }

    /// Keeps a letter for a local device.
    pub(super) fn file(&mut self, letter: Packet) {
        let address = letter.address();
        self.stalls.remove(&address.to);
        self.letters.entry(address).or_default().push_back(letter);
    }

    /// Takes the oldest letter with this address.
    pub(super) fn take(&mut self, address: Address) -> Option<Packet> {
        let Entry::Occupied(mut queue) = self.letters.entry(address) else {
            return None;
        };
        if queue.get().len() > 1 { queue.get_mut().pop_front() } else { queue.remove().pop_front() }
    }

    /// Counts a message of a `send`, and returns its number in its channel.
    pub(super) fn count_sent(&mut self, address: Address) -> usize {
        *self.sent.entry(address).and_modify(|count| *count += 1).or_insert(1)
    }

    /// Counts a message that a `recv` has taken, and returns its number in its channel.
    pub(super) fn count_received(&mut self, address: Address) -> usize {
        *self.received.entry(address).and_modify(|count| *count += 1).or_insert(1)
    }

    /// The report of this process, if it is idle and has not said so yet.
    pub(super) fn report(&mut self, process: usize) -> Option<Idle> {
        if self.stalls.len() < self.unfinished {
            return None;
        }
        let stalls = self.stalls.values().map(Stall::to_string).collect();
        let report = Idle { traffic: self.traffic.clone(), stalls };
        if self.reports[process].as_ref() == Some(&report) {
            return None;
        }
        self.note(process, report.clone());
        Some(report)
    }

    fn note(&mut self, process: usize, report: Idle) {
        self.reports[process] = Some(report);
        if let Some(description) = deadlock::prove(&self.reports) {
            self.fail(description);
        }
    }
}
