//! Two arrays whose elements alternate in memory, as the parts of complex numbers do.

use super::GraphBuilder;
use crate::graph::{AxisStep, NodeId, View};

impl GraphBuilder {
    /// The two halves of a trailing axis of size 2.
    pub fn deinterleave(&mut self, pairs: NodeId) -> [NodeId; 2] {
        let dims = self.dims(pairs);
        let rank = dims.len() - 1;
        [0, 1].map(|place| {
            let mut view = View::new(rank + 1, (0..rank).map(AxisStep::along));
            view.starts[rank] = place;
            self.view(pairs, view, &dims[..rank])
        })
    }

    /// Joins two arrays along a new trailing axis. Undoes [`Self::deinterleave`] without a copy.
    pub fn interleave(&mut self, first: NodeId, second: NodeId) -> NodeId {
        let mut dims = self.dims(first);
        let rank = dims.len();
        let (base, mut view) = self.as_view(first);
        let (other_base, other) = self.as_view(second);
        if base == other_base
            && view.steps == other.steps
            && let Some((last, before)) = view.starts.split_last()
            && other.starts.starts_with(before)
        {
            let step = AxisStep { axis: before.len(), by: other.starts[before.len()] - last };
            view.steps.push(step);
            dims.push(2);
            return self.view(base, view, &dims);
        }
        dims.push(1);
        let columns = [first, second].map(|part| self.broadcast(part, &Vec::from_iter(0..rank), &dims));
        self.concatenate(&columns, rank)
    }
}
