//! Joins elementwise stages of one shape into a loop with several outputs, so that what they share is computed once.
//!
//! The earlier stage always moves to the place of the later, which keeps the order of roots a valid order of stages.

use super::Finder;
use crate::fusion::stages::StageId;
use crate::graph::{Evaluation, NodeId, Op};

/// Each output takes a register for its address.
const MAX_OUTPUTS: usize = 8;

impl Finder<'_> {
    /// The stage that now does the work of this one.
    pub(super) fn resolve(&self, mut stage: StageId) -> StageId {
        while let Some(other) = self.merged_into[stage] {
            stage = other;
        }
        stage
    }

    /// Merges stages that need the same elements of a node, whose accesses are sorted by stage. Returns whether any did.
    pub(super) fn merge_readers(&mut self, id: NodeId) -> bool {
        let accesses = &self.accesses[id];
        if self.nodes[id].fits_registers() || accesses.len() > super::MAX_COPIES {
            return false;
        }
        let earlier_ones = |at: usize| accesses[at + 1..].iter().filter(move |other| other.at == accesses[at].at);
        let pairs: Vec<_> = (0..accesses.len())
            .flat_map(|at| earlier_ones(at).map(move |other| (other.stage, accesses[at].stage)))
            .collect();
        pairs.into_iter().filter(|&(a, b)| self.merge(self.resolve(a), self.resolve(b))).count() > 0
    }

    /// Makes a new stage another output of the first stage that reads it, if possible.
    pub(super) fn join_reader(&mut self, stage: StageId) {
        let readers = self.readers[self.stages[stage].root].iter().map(|reader| self.resolve(reader.0));
        if let Some(first) = readers.max() {
            self.merge(stage, first);
        }
    }

    /// Stages are numbered from the last to the first.
    fn merge(&mut self, a: StageId, b: StageId) -> bool {
        let (earlier, later) = (a.max(b), a.min(b));
        let [from, to] = [earlier, later].map(|stage| &self.stages[stage]);
        let [from_root, to_root] = [from, to].map(|stage| &self.nodes[stage.root]);
        let is_elementwise = |op: &Op| {
            !op.is_head()
                && !matches!(op, Op::Math(_, Evaluation::Routine) | Op::DynamicUpdate | Op::Concatenate { .. })
        };
        let are_alike = self.fuses_work
            && earlier != later
            && !to.is_inline
            && [from, to].iter().all(|stage| self.nodes.transposed_stride(stage.root).is_none())
            && is_elementwise(&from_root.op)
            && is_elementwise(&to_root.op)
            && (&from_root.dims, from_root.region) == (&to_root.dims, to_root.region)
            && from.outputs.len() + to.outputs.len() <= MAX_OUTPUTS;
        let can_wait = |&output: &NodeId| {
            let is_updated_sooner = self.stages.updaters[output].is_some_and(|updater| updater < to.root);
            !is_updated_sooner
                && self.readers[output].iter().all(|&(reader, read)| match self.resolve(reader) {
                    reader if reader == later => read.is_aligned,
                    reader => reader == earlier || reader < later,
                })
        };
        if !are_alike || !from.outputs.iter().all(can_wait) {
            return false;
        }
        let moved = std::mem::take(&mut self.stages.list[earlier].outputs);
        let outputs = &mut self.stages.list[later].outputs;
        outputs.extend(moved);
        outputs.sort_unstable();
        self.merged_into[earlier] = Some(later);
        self.sizes[later].nodes += self.sizes[earlier].nodes;
        self.sizes[later].guards += self.sizes[earlier].guards;
        true
    }
}
