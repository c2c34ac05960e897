//! `all-reduce` and `reduce-scatter`, with a combiner that the compiler supplies.

use super::Groups;
use crate::shared::Shared;
use crate::site::Site;
use crate::sync::Arc;
use crate::transport::{Meeting, Reduction};
use crate::{Call, Failure, Routine, parallel};

/// Gives every member of a group `((m0 op m1) op m2) ...` of the members' arrays, in group order.
///
/// The buffers are `[input, output]`, which may be the same pointer. The callback is the combiner:
/// called with buffers `[out, lhs, rhs]`, no scratch and a range of elements, it sets
/// `out[i] = lhs[i] op rhs[i]`. `out` may be `lhs` or `rhs`, and they are aligned only as their
/// elements are.
#[derive(Debug)]
pub struct AllReduce {
    site: Arc<Site>,
    groups: Groups,
    elements: usize,
    element_size: usize,
    scatters: bool,
}

impl AllReduce {
    /// Plans the reduction of `elements` values of `element_size` bytes within each of `groups`,
    /// which list ranks in member order.
    ///
    /// # Panics
    ///
    /// Unless the groups together hold each rank from 0 to the greatest exactly once.
    pub fn new(site: Site, groups: &[Vec<usize>], elements: usize, element_size: usize) -> Self {
        Self { site: Arc::new(site), groups: Groups::new(groups), elements, element_size, scatters: false }
    }

    /// Makes it a `reduce-scatter`, which deals the result out to the members in equal parts. The size of every group
    /// must divide the number of elements, and the buffers must be disjoint.
    #[must_use]
    pub fn scattered(self) -> Self {
        Self { scatters: true, ..self }
    }
}

impl Routine for AllReduce {
    fn scratch_bytes(&self, _threads: usize) -> usize {
        0
    }

    unsafe fn run(&self, call: Call<'_>) -> Result<(), Failure> {
        let (input, output) = (call.buffers[0], call.buffers[1]);
        let group = self.groups.containing(call.device.rank());
        let workers = call.device.workers();
        if group.len() == 1 {
            if input != output {
                let (input, output) = (Shared::new(input).cast(), Shared::new(output).cast());
                let bytes = self.elements * self.element_size;
                // SAFETY: The caller gives two buffers of this size, which are disjoint if unequal.
                unsafe { parallel::copy(workers, output.slice_mut(0..bytes), input.slice(0..bytes)) };
            }
            return Ok(());
        }
        let meeting = Meeting { site: &self.site, group, workers };
        let reduction = Reduction {
            combiner: call.callback.expect("an all-reduce needs a combiner"),
            elements: self.elements,
            element_size: self.element_size,
            scatters: self.scatters,
        };
        let communicator = call.device.communicator();
        // SAFETY: The caller gives the buffers and the combiner that this routine documents.
        unsafe { communicator.reduce(meeting, reduction, input, output) }
    }
}
