//! How many messages may be sent and not yet received.
//!
//! A sender waits while its channel is full. The bound is for each sender, receiver, channel and size apart, so whether
//! a program gets through does not depend on the timing of its devices.

use std::collections::VecDeque;
use std::mem::MaybeUninit;

use crate::Shortage;

/// Enough for a program that sends a long series before it receives any of it.
const MAX_BYTES: usize = 512 << 20;
/// However large the arrays, a pipeline may have some on their way.
const MIN_MESSAGES: usize = 16;
/// Under MPI even an empty message takes about 128 bytes.
const MAX_MESSAGES: usize = MAX_BYTES / 128;

/// The most messages of this size that a channel holds.
pub(crate) fn channel_capacity(bytes: usize) -> usize {
    (MAX_BYTES / bytes.max(1)).clamp(MIN_MESSAGES, MAX_MESSAGES)
}

/// Makes room for one more message in a channel that is not full, and returns whether there was memory for it.
pub(super) fn reserve(data: &mut VecDeque<MaybeUninit<u8>>, bytes: usize) -> bool {
    if data.capacity() - data.len() >= bytes {
        return true;
    }
    let unused = channel_capacity(bytes).saturating_mul(bytes) - data.len();
    let extra = (data.len() / 2).clamp(bytes, unused);
    Shortage::check(extra, None, Vec::new).is_ok() && data.try_reserve_exact(extra).is_ok()
}
