//! Two devices that send to each other.

use super::inbox::Inbox;
use super::{Message, Site};
use crate::run_state::RunState;
use crate::sync::{Arc, Patience};
use crate::{Failure, Stall, deadlock, explore, run_devices};
use std::mem::MaybeUninit;

const RUN: u64 = 1;
const SITE: u32 = 7;

#[derive(Clone, Copy)]
enum Step {
    Send(u8),
    Receive(u8),
    Cancel,
}
use Step::{Cancel, Receive, Send};

fn run(programs: [&'static [Step]; 2]) -> Vec<Result<(), Failure>> {
    let state = Arc::new(RunState::new(2));
    let inboxes = [0, 1].map(|owner| Arc::new(Inbox::new(owner)));
    run_devices(&Arc::clone(&state), 2, move |rank| {
        let (site, peer) = (Arc::new(Site { id: SITE }), 1 - rank);
        programs[rank].iter().try_for_each(|&step| match step {
            Send(byte) => inboxes[peer].deliver(RUN, rank, &site, &[MaybeUninit::new(byte)], &state, Patience),
            Receive(expected) => {
                let mut output = [MaybeUninit::new(0)];
                inboxes[rank].collect(RUN, Message { site: &site, peer, bytes: 1 }, &mut output, &state, Patience)?;
                // SAFETY: The output and every message are initialised.
                assert_eq!(unsafe { output[0].assume_init() }, expected);
                Ok(())
            }
            Cancel => Err(Failure::Cancelled),
        })
    })
}

#[test]
fn messages_arrive_in_order() {
    explore(2, || {
        assert_eq!(run([&[Send(1), Send(2), Receive(3)], &[Receive(1), Receive(2), Send(3)]]), [Ok(()), Ok(())])
    });
}

#[test]
fn a_failure_wakes_a_receiver() {
    explore(3, || assert_eq!(run([&[Receive(1)], &[Cancel]]), vec![Err(Failure::Cancelled); 2]));
}

#[test]
fn two_receivers_are_a_deadlock() {
    explore(3, || assert_eq!(run([&[Receive(1)], &[Receive(1)]]), vec![deadlock(&[(0, SITE, 1), (1, SITE, 0)]); 2]));
}

#[test]
fn a_failure_wakes_a_sender() {
    explore(3, || assert_eq!(run([&[Send(1), Send(2)], &[Cancel]]), vec![Err(Failure::Cancelled); 2]));
}

#[test]
fn a_full_channel_that_nobody_reads_is_a_deadlock() {
    explore(3, || {
        let stall = Stall { device: 0, site: Site { id: SITE }, missing: vec![1], unread: Some(1) };
        assert_eq!(run([&[Send(1), Send(2)], &[]]), [Err(Failure::Deadlock(vec![stall])), Ok(())]);
    });
}
