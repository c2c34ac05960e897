//! How a device sends letters and waits for them.

use std::thread;
use std::time::{Duration, Instant};

use hlojit_float_mode::with_callers;

use super::Share;
use super::packet::{Address, Kind, Packet};
use crate::failure::List;
use crate::run_state::RunState;
use crate::sync::Arc;
use crate::{Failure, Site, Stall};

/// MPI cannot wake a thread, so a device polls: eagerly for this long, and then with naps of a part of its wait.
const EAGER_TIME: Duration = Duration::from_micros(500);
const NAPS_PER_WAIT: u32 = 8;
const LONGEST_NAP: Duration = Duration::from_millis(2);

/// What a device waits for.
#[derive(Clone, Copy)]
pub(super) enum Awaited<'a> {
    /// The data of a collective or a receive.
    Data(&'a Site),
    /// Room in the channel of a send, which holds this many messages.
    Room(&'a Site, usize),
    /// The results of other processes, once it has finished the program.
    Results,
}

impl Awaited<'_> {
    fn stall(self, device: usize, missing: Vec<usize>) -> Option<Stall> {
        let (site, unread) = match self {
            Self::Data(site) => (site, None),
            Self::Room(site, capacity) => (site, Some(capacity)),
            Self::Results => return None,
        };
        Some(Stall { device, site: site.clone(), missing, unread })
    }
}

/// One device's access to the run in progress.
#[derive(Debug)]
pub(super) struct Mailbox {
    pub(super) share: Share,
    pub(super) rank: usize,
    pub(super) state: Arc<RunState>,
}

impl Mailbox {
    /// Sends a copy of `parts` to the device of rank `to`, without waiting.
    pub(super) fn post(&self, to: usize, subject: u64, parts: &[&[u8]]) {
        let job = self.share.job;
        let stamp = job.office().round().stamp;
        let letter = Packet::new(Kind::Letter, stamp, Address { from: self.rank, to, subject, bytes: 0 }, parts);
        job.office().post(self.share.process_of(to), letter);
    }

    /// Waits for a letter from each of `senders`, which are ranks with the sizes to expect.
    pub(super) fn collect(
        &self,
        awaited: Awaited<'_>,
        subject: u64,
        senders: impl Iterator<Item = (usize, usize)>,
    ) -> Result<Vec<Packet>, Failure> {
        let expect = |(from, bytes)| (Address { from, to: self.rank, subject, bytes }, None);
        let mut slots: Vec<(Address, Option<Packet>)> = senders.map(expect).collect();
        let (start, mut has_logged) = (Instant::now(), false);
        loop {
            let mut office = self.share.job.office();
            office.poll();
            let round = office.round();
            for (address, slot) in slots.iter_mut().filter(|(_, slot)| slot.is_none()) {
                *slot = round.take(*address);
            }
            let missing = || slots.iter().filter(|(_, slot)| slot.is_none()).map(|(address, _)| address.from);
            if missing().next().is_none() {
                return Ok(slots.into_iter().filter_map(|(_, letter)| letter).collect());
            }
            self.state.check()?;

            let waited = start.elapsed();
            if waited < EAGER_TIME {
                drop(office);
                thread::yield_now();
                continue;
            }
            let stall = || awaited.stall(self.rank, missing().collect());
            round.stalls.extend(stall().map(|stall| (self.rank, stall)));
            drop(office);
            let long_wait = self.state.warn_after();
            if waited > long_wait && !has_logged {
                has_logged = true;
                let unfinished = || format!("device(s) {} have yet to finish", List(&Vec::from_iter(missing()), ", "));
                let reason = stall().map_or_else(unfinished, |stall| stall.to_string());
                with_callers(|| log::warn!("after {long_wait:?}, {reason}"));
            }
            thread::sleep(LONGEST_NAP.min(waited / NAPS_PER_WAIT));
        }
    }
}
