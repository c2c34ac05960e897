//! Proves a deadlock among processes, by counting letters.
//!
//! An idle process stays idle until a letter reaches it. So if each has reported being idle, and by those reports has
//! received as many letters from each other as were sent to it, none can ever have been woken, however old the reports.

use crate::failure::List;

/// The letters that have passed between this process and one other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Traffic {
    pub(super) sent: u64,
    pub(super) received: u64,
}

/// The report of a process whose devices have all finished or wait for letters that have not come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Idle {
    /// By process.
    pub(super) traffic: Vec<Traffic>,
    /// A line for each device that waits in an instruction.
    pub(super) stalls: Vec<String>,
}

impl Idle {
    pub(super) fn encode(&self) -> Vec<u8> {
        let counts = self.traffic.iter().flat_map(|traffic| [traffic.sent, traffic.received]);
        counts.flat_map(u64::to_ne_bytes).chain(self.stalls.join("\n").into_bytes()).collect()
    }

    pub(super) fn decode(bytes: &[u8], processes: usize) -> Self {
        let (counts, text) = bytes.split_at(processes * 2 * size_of::<u64>());
        let (pairs, _) = counts.as_chunks().0.as_chunks();
        let traffic = |&[sent, received]: &[_; 2]| Traffic {
            sent: u64::from_ne_bytes(sent),
            received: u64::from_ne_bytes(received),
        };
        let stalls = String::from_utf8_lossy(text).lines().map(str::to_owned).collect();
        Self { traffic: pairs.iter().map(traffic).collect(), stalls }
    }
}

/// Describes the deadlock, if the latest report of each process proves one.
pub(super) fn prove(reports: &[Option<Idle>]) -> Option<String> {
    let reports: Vec<&Idle> = reports.iter().map(Option::as_ref).collect::<Option<_>>()?;
    let has_everything = |(receiver, report): (usize, &&Idle)| {
        let mut senders = report.traffic.iter().zip(&reports);
        senders.all(|(traffic, sender)| traffic.received == sender.traffic[receiver].sent)
    };
    let stalls: Vec<_> = reports.iter().flat_map(|report| &report.stalls).collect();
    let is_proved = !stalls.is_empty() && reports.iter().enumerate().all(has_everything);
    is_proved.then(|| format!("deadlock: {}", List(&stalls, "; ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(process: usize, sent: u64, received: u64) -> Option<Idle> {
        let mut traffic = vec![Traffic::default(); 2];
        traffic[1 - process] = Traffic { sent, received };
        let idle = Idle { traffic, stalls: vec![format!("{process} waits")] };
        Some(Idle::decode(&idle.encode(), 2))
    }

    #[test]
    fn idle_processes_with_no_letter_between_them_are_deadlocked() {
        assert_eq!(prove(&[report(0, 3, 2), report(1, 2, 3)]).as_deref(), Some("deadlock: 0 waits; 1 waits"));
    }

    #[test]
    fn a_letter_on_its_way_or_a_busy_process_is_no_deadlock() {
        assert_eq!(prove(&[report(0, 3, 2), report(1, 2, 2)]), None);
        assert_eq!(prove(&[report(0, 3, 2), report(1, 3, 3)]), None);
        assert_eq!(prove(&[report(0, 0, 0), None]), None);
    }
}
