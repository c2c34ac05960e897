//! Sorts the packets of a process by run, and sends its own.

use std::collections::VecDeque;
use std::fmt::Display;

use super::link::Link;
use super::packet::{Kind, Packet, Stamp};
use super::round::Round;
use crate::sync::Arc;

/// The process that looks for deadlocks. Like any other, it stays in a run until every device has finished.
const JUDGE: usize = 0;

/// All the traffic of one process.
pub(super) struct Office {
    link: Link,
    process: usize,
    /// How many runs have ended, which numbers the current or next one.
    runs: u64,
    round: Option<Round>,
    /// By sender, the packets that no run has taken yet. A goodbye stays for ever, as it concerns every later run.
    backlog: Box<[VecDeque<Packet>]>,
    /// Set when MPI is about to end, after which the link is left alone.
    is_closed: bool,
}

impl Office {
    pub(super) fn new(link: Link) -> Self {
        let backlog = (0..link.processes()).map(|_| VecDeque::new()).collect();
        Self { process: link.process(), link, runs: 0, round: None, backlog, is_closed: false }
    }

    /// Starts a run of the program with this digest.
    pub(super) fn begin(&mut self, program: u64, local_devices: usize) {
        let stamp = Stamp { run: self.runs, program };
        self.round = Some(Round::new(stamp, self.link.processes(), local_devices));
    }

    /// Ends the run, and tells the other processes if it has failed.
    pub(super) fn end(&mut self, failure: Option<&dyn Display>) {
        let round = self.round.take().expect("a run has begun");
        if let Some(failure) = failure
            && !round.is_failure_known
        {
            self.broadcast(Packet::notice(Kind::Failed, round.stamp, failure.to_string().as_bytes()));
        }
        self.runs += 1;
    }

    /// The run in progress, which there must be.
    pub(super) fn round(&mut self) -> &mut Round {
        self.round.as_mut().expect("a run has begun")
    }

    /// Sends a letter to a device of `process`, which may be this one.
    pub(super) fn post(&mut self, process: usize, letter: Packet) {
        if process == self.process {
            self.round().file(letter);
        } else {
            self.round().traffic[process].sent += 1;
            self.send(process, &Arc::new(letter));
        }
    }

    /// Whether [`Self::poll`] has anything to do.
    pub(super) fn is_active(&self) -> bool {
        !self.is_closed && (self.round.is_some() || self.link.is_sending())
    }

    /// Lets the transfers advance, and hands the current run what has come for it.
    pub(super) fn poll(&mut self) {
        if !self.is_closed {
            self.link.poll(|sender, packet| self.backlog[sender].push_back(packet));
        }
        let Some(round) = &mut self.round else { return };
        if self.is_closed {
            return round.fail("MPI has been finalised".to_owned());
        }
        for (sender, packets) in self.backlog.iter_mut().enumerate() {
            while let Some(packet) = packets.pop_front_if(|packet| packet.stamp().run <= self.runs) {
                if packet.kind() == Kind::Goodbye {
                    packets.push_back(Packet::notice(Kind::Goodbye, packet.stamp(), &[]));
                    round.accept(sender, packet);
                    break;
                }
                // What is older is left over from a run that failed.
                if packet.stamp().run == self.runs {
                    round.accept(sender, packet);
                }
            }
        }
    }

    /// Tells the judge if no local device can go on.
    pub(super) fn report_if_idle(&mut self) {
        let Some(round) = &mut self.round else { return };
        if let Some(report) = round.report(self.process)
            && self.process != JUDGE
        {
            let packet = Packet::notice(Kind::Idle, round.stamp, &report.encode());
            self.send(JUDGE, &Arc::new(packet));
        }
    }

    /// Says goodbye, and calls `pause` until every other process has too and no message is left on its way.
    pub(super) fn close(&mut self, pause: impl Fn()) {
        if self.is_closed {
            return;
        }
        self.broadcast(Packet::notice(Kind::Goodbye, Stamp { run: self.runs, program: 0 }, &[]));
        self.is_closed = true;
        let has_left = |packets: &&VecDeque<Packet>| packets.back().is_some_and(|last| last.kind() == Kind::Goodbye);
        let mut staying = self.link.processes() - 1 - self.backlog.iter().filter(has_left).count();
        while staying > 0 || self.link.is_sending() {
            pause();
            self.link.poll(|_, packet| staying -= usize::from(packet.kind() == Kind::Goodbye));
        }
    }

    fn broadcast(&mut self, packet: Packet) {
        let (packet, this) = (Arc::new(packet), self.process);
        for process in (0..self.link.processes()).filter(|&process| process != this) {
            self.send(process, &packet);
        }
    }

    fn send(&mut self, process: usize, packet: &Arc<Packet>) {
        if !self.is_closed {
            self.link.send(process, packet);
        }
    }
}
