//! How the threads of a group share a collective that is too large for their mailboxes.

use std::ops::Range;
use std::ptr;

use super::channel::{Mailbox, Membership};
use super::{Meeting, Reduction};
use crate::Failure;

/// The partial result of a block stays in the first-level cache while the inputs stream past.
const BLOCK_BYTES: usize = 8 << 10;
/// Several slices for each thread even out their speeds.
const SLICES_PER_MEMBER: usize = 2;
/// Keeps a slice short, so that a member that loses its core holds little of the work.
const MAX_BLOCKS_PER_SLICE: usize = 32;
/// A member calls on its workers when its share of the array is at least this large. Less is done
/// before they would have made a difference.
const PARALLEL_BYTES: usize = 512 << 10;
/// Outputs that differ from member to member are filled in windows of this size: long enough to make a claim free,
/// and short enough for the second-level cache.
const WINDOW_BYTES: usize = 128 << 10;

/// Calls `fill(mailboxes, member, window)` once for each window of each member's output of `elements`.
///
/// A member starts with its own output, which it will read next, and then helps those that are behind.
pub(super) fn fill_outputs(
    membership: &mut Membership,
    meeting: Meeting<'_>,
    elements: usize,
    element_size: usize,
    fill: impl Fn(&[Mailbox], usize, Range<usize>) + Sync,
) -> Result<(), Failure> {
    let (own, members) = (membership.member(), meeting.group.len());
    let length = WINDOW_BYTES.div_ceil(element_size);
    let windows = elements.div_ceil(length);
    // There are as many slices as windows, so the holder of a slice always finds one.
    let fill_one = |_, mailboxes: &[Mailbox]| {
        let claim = |member: usize| Some((member, mailboxes[member].claim_window(windows)?));
        if let Some((member, window)) = (own..members).chain(0..own).find_map(claim) {
            fill(mailboxes, member, window * length..elements.min((window + 1) * length));
        }
    };
    let slices = membership.divide(members * windows);
    let threads = if elements * element_size >= PARALLEL_BYTES { meeting.workers.count() } else { 1 };
    meeting.workers.for_each(threads, &|_, _| slices.drain(fill_one));
    slices.finish()
}

/// Reduces each member's share of every input into its output.
///
/// # Safety
///
/// In the round just met, every member must have offered buffers that suit `reduction`.
pub(super) unsafe fn scatter_in_windows(
    membership: &mut Membership,
    meeting: Meeting<'_>,
    reduction: Reduction,
) -> Result<(), Failure> {
    let (share, element_size) = (reduction.elements / meeting.group.len(), reduction.element_size);
    let block = BLOCK_BYTES.div_ceil(element_size);
    fill_outputs(membership, meeting, share, element_size, |mailboxes, member, window| {
        let inputs = mailboxes.iter().map(|mailbox| mailbox.input().wrapping_add(member * share * element_size));
        for start in window.clone().step_by(block) {
            // SAFETY: This thread alone has the window, and no output overlaps an input.
            unsafe { reduction.fold(mailboxes[member].output(), inputs.clone(), start..window.end.min(start + block)) };
        }
    })
}

/// Reduces slices of every member's input into every member's output.
///
/// Slices go to whoever is awake. When devices outnumber cores, most members therefore wake to find
/// the work done, and sleep once instead of twice.
///
/// # Safety
///
/// In the round just met, every member must have offered buffers that suit `reduction`.
pub(super) unsafe fn reduce_in_slices(
    membership: &mut Membership,
    meeting: Meeting<'_>,
    reduction: Reduction,
) -> Result<(), Failure> {
    let Reduction { elements, element_size, .. } = reduction;
    let members = meeting.group.len();
    let block = BLOCK_BYTES.div_ceil(element_size);
    let blocks_per_slice = elements / block / (members * SLICES_PER_MEMBER);
    let slice = block * blocks_per_slice.clamp(1, MAX_BLOCKS_PER_SLICE);

    let reduce = |index: usize, mailboxes: &[Mailbox]| {
        let slice_end = elements.min((index + 1) * slice);
        for start in (index * slice..slice_end).step_by(block) {
            let end = slice_end.min(start + block);
            let (offset, bytes) = (start * element_size, (end - start) * element_size);
            let result = mailboxes[0].output();
            // SAFETY: This thread alone has this part of every buffer. An output overlaps at most
            // its own member's input, which has been read by the time that it is written.
            unsafe {
                reduction.fold(result, mailboxes.iter().map(Mailbox::input), start..end);
                for output in mailboxes[1..].iter().map(Mailbox::output) {
                    ptr::copy_nonoverlapping(result.add(offset), output.add(offset), bytes);
                }
            }
        }
    };

    let slices = membership.divide(elements.div_ceil(slice));
    let is_large = reduction.bytes() / members >= PARALLEL_BYTES;
    let threads = if is_large { meeting.workers.count() } else { 1 };
    meeting.workers.for_each(threads, &|_, _| slices.drain(reduce));
    slices.finish()
}
