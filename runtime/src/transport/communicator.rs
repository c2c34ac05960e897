//! The transfers that every collective comes down to.

use std::fmt::Debug;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use crate::Site;
use crate::sync::Arc;
use crate::{Failure, KernelFn, Workers};

/// One device's connection to its peers. Every implementation gives the same bits.
///
/// The members of a group must come to its collectives in the same order. When a call returns, with
/// or without a failure, no peer uses the caller's buffers any more. A buffer of no bytes may dangle.
pub(crate) trait Communicator: Send + Sync + Debug {
    /// Starts a run, which never receives what an earlier one sent. Every device calls this first.
    fn begin_run(&self);

    /// Gives each member its [share](Reduction::share) of `((m0 op m1) op m2) ...` of the members' inputs.
    ///
    /// # Safety
    ///
    /// `input` must hold the reduction's elements, and `output` the caller's share. They must be
    /// disjoint, or equal in a reduction that does not scatter. Nothing else may write them or read
    /// `output` meanwhile.
    unsafe fn reduce(
        &self,
        meeting: Meeting<'_>,
        reduction: Reduction,
        input: *const u8,
        output: *mut u8,
    ) -> Result<(), Failure>;

    /// Copies pieces of the members' inputs into each member's output, and leaves the rest of it alone.
    /// Where pieces overlap in an output, the later sender wins, and then its later piece.
    ///
    /// Every member gives the same routes and buffers of the same sizes, within which each piece lies.
    fn exchange(
        &self,
        meeting: Meeting<'_>,
        routes: &dyn Routes,
        input: &[MaybeUninit<u8>],
        output: &mut [MaybeUninit<u8>],
    ) -> Result<(), Failure>;

    /// Posts a copy of `input` to the peer. It waits only while the channel is [full](super::backlog).
    fn send(&self, message: Message<'_>, input: &[MaybeUninit<u8>]) -> Result<(), Failure>;

    /// Waits for the oldest unread message of this site id and size that the peer sent in this run.
    fn receive(&self, message: Message<'_>, output: &mut [MaybeUninit<u8>]) -> Result<(), Failure>;
}

/// Who meets, and where.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Meeting<'a> {
    pub(crate) site: &'a Arc<Site>,
    /// The ranks of two or more members, in order. The caller is one of them.
    pub(crate) group: &'a [usize],
    /// The threads that may help the caller.
    pub(crate) workers: &'a Workers,
}

/// A transfer between two devices.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Message<'a> {
    /// A send and its receive have the same id.
    pub(crate) site: &'a Arc<Site>,
    /// The rank of the device at the other end, which may be the caller itself.
    pub(crate) peer: usize,
    /// The length of the buffer at both ends.
    pub(crate) bytes: usize,
}

/// What goes where in an [exchange](Communicator::exchange). Every member has the same answer for every pair of members.
pub(crate) trait Routes: Sync {
    /// Visits in order the pieces that one member gives another or itself. Members are numbered by
    /// their place in the group.
    fn pieces(&self, sender: usize, receiver: usize, visit: &mut dyn FnMut(Piece));
}

/// A run of bytes, which may be empty, and its offsets in the sender's input and the receiver's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Piece {
    pub(crate) source: usize,
    pub(crate) target: usize,
    pub(crate) bytes: usize,
}

/// The arithmetic of a reduction, which every communicator shares so that their bits agree.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reduction {
    pub(crate) combiner: KernelFn,
    /// The length of each input.
    pub(crate) elements: usize,
    pub(crate) element_size: usize,
    /// Whether the result is dealt out in equal parts, instead of going whole to every member.
    pub(crate) scatters: bool,
}

impl Reduction {
    /// The size of each input.
    pub(crate) fn bytes(self) -> usize {
        self.elements * self.element_size
    }

    /// The elements of the result that make up the output of one of a group's members.
    pub(crate) fn share(self, member: usize, members: usize) -> Range<usize> {
        let length = self.elements / members;
        if self.scatters { member * length..(member + 1) * length } else { 0..self.elements }
    }

    /// Combines `range` of two or more arrays from left to right into `output`.
    ///
    /// # Safety
    ///
    /// All the arrays must hold the range, and nothing else may write it or read it in `output`
    /// meanwhile. `output` may be the first input, and must be disjoint from the others.
    pub(crate) unsafe fn fold(self, output: *mut u8, inputs: impl Iterator<Item = *const u8>, range: Range<usize>) {
        if range.is_empty() {
            return;
        }
        inputs.map(<*const u8>::cast_mut).reduce(|partial, next| {
            let buffers = [output, partial, next];
            // SAFETY: The combiner touches only `range`, and writes only `output`.
            unsafe { (self.combiner)(buffers.as_ptr(), ptr::null_mut(), range.start, range.end) };
            output
        });
    }
}
