//! Groups that meet in a channel.

use super::Site;
use super::channel::{Channel, Mailbox, Membership, Offer, Operation};
use crate::run_state::RunState;
use crate::sync::{Arc, Ordering, Patience};
use crate::{Failure, deadlock, explore, run_devices, spawn};
use loom::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr;
use std::time::Duration;

const SLICES: usize = 2;

/// A member's array, with an element for each slice. Loom fails any access to it that races with another.
type Buffer = [Cell<usize>; SLICES];

/// Runs `program` on the memberships of one group.
fn run_group(
    state: &Arc<RunState>,
    members: usize,
    program: impl Fn(&mut Membership) -> Result<(), Failure> + Send + Sync + 'static,
) -> Vec<Result<(), Failure>> {
    let channel = Arc::new(Channel::new(&Vec::from_iter(0..members), Arc::clone(state), Patience));
    run_devices(state, members, move |member| program(&mut Membership::new(Arc::clone(&channel), member)))
}

fn new_state(devices: usize) -> Arc<RunState> {
    Arc::new(RunState::new(devices))
}

fn meet<'a>(membership: &'a mut Membership, site: u32, offer: Offer<'_>) -> Result<&'a [Mailbox], Failure> {
    membership.meet(&Arc::new(Site { id: site }), Operation { site, elements: 1, element_size: 1 }, offer)
}

/// Meets with a payload, and checks those of all the members.
fn swap_payloads(membership: &mut Membership, site: u32) -> Result<(), Failure> {
    let payload = |member: usize| site as u8 * 16 + member as u8;
    let own = [MaybeUninit::new(payload(membership.member()))];
    for (member, mailbox) in meet(membership, site, Offer::Payload(&own))?.iter().enumerate() {
        // SAFETY: Every member posted a byte, which stays until this member enters its next round.
        assert_eq!(unsafe { *mailbox.payload() }, payload(member));
    }
    Ok(())
}

/// Sums the members' buffers in place, slice by slice, and reuses its own as soon as it may.
fn sum_buffers(membership: &mut Membership, site: u32) -> Result<(), Failure> {
    // Leaked, so that a use after this function returns is a race for loom to report, and not a crash.
    let buffer: &Buffer = Box::leak(Box::new([(); SLICES].map(|()| Cell::new(membership.member() + 1))));
    let address = ptr::from_ref(buffer).cast::<u8>();
    let mut sum = || {
        let members = meet(membership, site, Offer::Buffers { input: address, output: address.cast_mut() })?.len();
        let slices = membership.divide(SLICES);
        slices.drain(|_, mailboxes| {
            let slice = mailboxes[0].claim_window(SLICES).expect("there is a window for each slice");
            // SAFETY: Every member offered a `Buffer`, which is never freed.
            let element = |buffer: *const u8| unsafe { &(*buffer.cast::<Buffer>())[slice] };
            let total = mailboxes.iter().map(|mailbox| element(mailbox.input()).get()).sum();
            mailboxes.iter().for_each(|mailbox| element(mailbox.output()).set(total));
        });
        slices.finish().map(|()| (1..=members).sum::<usize>())
    };
    let outcome = sum();
    let found = buffer.each_ref().map(|element| element.replace(0));
    outcome.map(|total| assert_eq!(found, [total; SLICES]))
}

#[test]
fn two_members_swap_payloads_until_a_mailbox_is_reused() {
    explore(2, || {
        let outcomes =
            run_group(&new_state(2), 2, |membership| (1..=3).try_for_each(|site| swap_payloads(membership, site)));
        assert_eq!(outcomes, [Ok(()), Ok(())]);
    });
}

#[test]
fn three_members_meet() {
    explore(1, || {
        assert_eq!(run_group(&new_state(3), 3, |membership| swap_payloads(membership, 1)), [Ok(()), Ok(()), Ok(())])
    });
}

#[test]
fn members_share_the_work_on_their_buffers() {
    explore(2, || {
        let outcomes =
            run_group(&new_state(2), 2, |membership| (1..=2).try_for_each(|site| sum_buffers(membership, site)));
        assert_eq!(outcomes, [Ok(()), Ok(())]);
    });
}

#[test]
fn a_member_that_logs_a_long_wait_still_wakes() {
    explore(3, || {
        let state = new_state(2);
        state.configure(None, Some(Duration::ZERO));
        assert_eq!(run_group(&state, 2, |membership| swap_payloads(membership, 1)), [Ok(()), Ok(())]);
    });
}

#[test]
fn a_cancellation_at_any_moment_frees_every_member_and_its_buffer() {
    explore(2, || {
        let state = new_state(2);
        let cancelled = Arc::clone(&state);
        let caller = spawn(move || cancelled.fail(Failure::Cancelled));
        for outcome in run_group(&state, 2, |membership| sum_buffers(membership, 1)) {
            assert!(matches!(outcome, Ok(()) | Err(Failure::Cancelled)), "{outcome:?}");
        }
        caller.join().unwrap();
        assert_eq!(state.check(), Err(Failure::Cancelled));
    });
}

#[test]
fn a_cancellation_ends_a_loop_that_polls_the_flag_and_wakes_its_peer() {
    explore(2, || {
        let state = new_state(2);
        let (cancelled, polled) = (Arc::clone(&state), Arc::clone(&state));
        let caller = spawn(move || cancelled.fail(Failure::Cancelled));
        let outcomes = run_group(&state, 2, move |membership| {
            if membership.member() == 0 {
                return swap_payloads(membership, 1);
            }
            while polled.stop_flag().load(Ordering::Relaxed) == 0 {
                loom::thread::yield_now();
            }
            polled.check()
        });
        assert_eq!(outcomes, vec![Err(Failure::Cancelled); 2]);
        caller.join().unwrap();
    });
}

#[test]
fn a_failed_transfer_is_the_cause_on_every_member() {
    fn fail(transfer: usize) {
        let state = new_state(2);
        state.configure(Some(transfer), None);
        let counter = Arc::clone(&state);
        let outcomes = run_group(&state, 2, move |membership| {
            (1..=2).try_for_each(|site| {
                counter.count_transfer(membership.member());
                sum_buffers(membership, site)
            })
        });
        assert!(matches!(state.check(), Err(Failure::Injected { transfer: n, .. }) if n == transfer));
        assert_eq!(outcomes, [state.check(), state.check()]);
    }
    for model in [|| fail(0), || fail(1), || fail(2), || fail(3)] {
        explore(2, model);
    }
}

#[test]
fn a_member_that_finishes_early_is_a_deadlock() {
    explore(3, || {
        let outcomes = run_group(&new_state(2), 2, |membership| {
            let last_site = if membership.member() == 0 { 2 } else { 1 };
            (1..=last_site).try_for_each(|site| swap_payloads(membership, site))
        });
        assert_eq!(outcomes, [deadlock(&[(0, 2, 1)]), Ok(())]);
    });
}

#[test]
fn members_in_different_collectives_are_a_deadlock() {
    explore(3, || {
        let outcomes =
            run_group(&new_state(2), 2, |membership| sum_buffers(membership, membership.member() as u32 + 1));
        assert_eq!(outcomes, vec![deadlock(&[(0, 1, 1), (1, 2, 0)]); 2]);
    });
}
