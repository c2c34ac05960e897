//! The collectives that move data along routes known at compile time.

use std::mem::MaybeUninit;

use super::Groups;
use crate::shared::Shared;
use crate::site::Site;
use crate::sync::Arc;
use crate::transport::{Meeting, Piece, Routes};
use crate::{Call, Device, Failure, Routine, parallel};

/// Who gets which part of whose input.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Pattern {
    /// Every member gets all the inputs, end to end.
    Gather,
    /// Each input has an equal part for each member, which gets its parts end to end.
    AllToAll,
    /// Each rank gets the input of the rank listed for it, which is in its group, or else zeros.
    Forward(Vec<Option<usize>>),
}

/// Moves bytes among the members of each group. The buffers are `[input, output]`, which are disjoint.
#[derive(Debug)]
pub struct Shuffle {
    site: Arc<Site>,
    groups: Groups,
    pattern: Pattern,
    input_bytes: usize,
}

impl Shuffle {
    /// Plans the movement within each of `groups`, which list ranks in member order.
    ///
    /// # Panics
    ///
    /// Unless the groups together hold each rank from 0 to the greatest exactly once.
    pub fn new(site: Site, groups: &[Vec<usize>], pattern: Pattern, input_bytes: usize) -> Self {
        Self { site: Arc::new(site), groups: Groups::new(groups), pattern, input_bytes }
    }
}

impl Routine for Shuffle {
    fn scratch_bytes(&self, _threads: usize) -> usize {
        0
    }

    unsafe fn run(&self, call: Call<'_>) -> Result<(), Failure> {
        let (buffers, rank) = (Shared::each(call.buffers), call.device.rank());
        let routes =
            FixedRoutes { pattern: &self.pattern, group: self.groups.containing(rank), bytes: self.input_bytes };
        // SAFETY: The caller gives disjoint buffers of the sizes that the pattern implies.
        let (input, output) = unsafe {
            (buffers[0].cast().slice(0..self.input_bytes), buffers[1].cast().slice_mut(0..routes.output_bytes()))
        };
        if matches!(&self.pattern, Pattern::Forward(sources) if sources[rank].is_none()) {
            output.fill(MaybeUninit::new(0));
        }
        exchange(call.device, &self.site, routes.group, &routes, input, output)
    }
}

/// A pattern within one group.
pub(super) struct FixedRoutes<'a> {
    pub(super) pattern: &'a Pattern,
    pub(super) group: &'a [usize],
    /// The size of each input.
    pub(super) bytes: usize,
}

impl FixedRoutes<'_> {
    pub(super) fn output_bytes(&self) -> usize {
        match self.pattern {
            Pattern::Gather => self.bytes * self.group.len(),
            Pattern::AllToAll | Pattern::Forward(_) => self.bytes,
        }
    }
}

impl Routes for FixedRoutes<'_> {
    fn pieces(&self, sender: usize, receiver: usize, visit: &mut dyn FnMut(Piece)) {
        let Self { pattern, group, bytes } = *self;
        match pattern {
            Pattern::Gather => visit(Piece { source: 0, target: sender * bytes, bytes }),
            Pattern::AllToAll => {
                let bytes = bytes / group.len();
                visit(Piece { source: receiver * bytes, target: sender * bytes, bytes });
            }
            Pattern::Forward(sources) => {
                if sources[group[receiver]] == Some(group[sender]) {
                    visit(Piece { source: 0, target: 0, bytes });
                }
            }
        }
    }
}

/// Performs an [exchange](crate::transport::Communicator::exchange) in a group of any size.
pub(super) fn exchange(
    device: &Device,
    site: &Arc<Site>,
    group: &[usize],
    routes: &dyn Routes,
    input: &[MaybeUninit<u8>],
    output: &mut [MaybeUninit<u8>],
) -> Result<(), Failure> {
    let workers = device.workers();
    if group.len() > 1 {
        return device.communicator().exchange(Meeting { site, group, workers }, routes, input, output);
    }
    routes.pieces(0, 0, &mut |Piece { source, target, bytes }| {
        parallel::copy(workers, &mut output[target..][..bytes], &input[source..][..bytes]);
    });
    Ok(())
}
