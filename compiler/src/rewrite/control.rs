//! Copies loops and branches, without their dead state and with what the rewrites add.

use super::Rewriter;
use super::sinking::{Block, is_unread};
use super::sparse::{Arm, LoopState, Masks};
use crate::graph::{NodeId, RegionId};

impl Rewriter<'_> {
    pub(super) fn repeat(&mut self, head: NodeId, body: RegionId) {
        let (old, outputs) = (self.old, self.old.live_outputs(head));
        let (inputs, region) = (&old[head].inputs, &old.graph.regions[body]);
        let initial_value =
            |&(number, output): &(usize, NodeId)| match self.overwritten.contains(region.carries[number]) {
                true => self.builder.unwritten(old[output].element, &old[output].dims),
                false => self.copy_of(inputs[number]),
            };
        let initial: Vec<_> = outputs.iter().map(initial_value).collect();
        let old_carries: Vec<_> = outputs.iter().map(|&(number, _)| region.carries[number]).collect();
        let carries = self.sparse.open_loop(&mut self.builder, &initial, &old_carries);
        old_carries.iter().zip(&carries).for_each(|(&id, &copy)| self.define(id, copy));

        self.block(Block::Region(body));
        let repeat = self.copy_of(region.results[region.carries.len()]);
        self.builder.origin = old.graph.origins[head];
        let numbers: Vec<_> = outputs.iter().map(|&(number, _)| number).collect();
        let next = self.next_state(body, &numbers, &carries, repeat);

        let state = |at: usize| LoopState {
            initial: initial[at],
            carry: carries[at],
            next: next[at],
            masks: self.sparse.masks_of(&mut self.builder, old, outputs[at].1, &self.copies),
        };
        let state: Vec<_> = (0..outputs.len()).map(state).collect();
        let enter = self.copy_of(inputs[inputs.len() - 1]);
        let last = self.sparse.close_loop(&mut self.builder, state, [enter, repeat], old.trips(body));
        outputs.into_iter().zip(last).for_each(|((_, output), copy)| self.define(output, copy));
    }

    /// The next values of the carries with these numbers, some of which only the last iteration may compute.
    fn next_state(&mut self, body: RegionId, numbers: &[usize], carries: &[NodeId], repeat: NodeId) -> Vec<NodeId> {
        let results = &self.old.graph.regions[body].results;
        let mut next: Vec<_> = numbers.iter().map(|&number| self.copies[results[number]]).collect();
        let late: Vec<_> = (0..next.len()).filter(|&at| next[at].is_none()).collect();
        if !late.is_empty() {
            debug_assert!(late.iter().all(|&at| is_unread(self.old, body, numbers[at])));
            let last = self.arm(Block::LastIteration(body), late.iter().map(|&at| results[numbers[at]]), &[]);
            self.sparse.open_arm(&mut self.builder);
            let earlier = self.sparse.close_arm(&mut self.builder, late.iter().map(|&at| carries[at]).collect(), &[]);
            let values = self.sparse.branch(&mut self.builder, repeat, vec![last, earlier], &[]);
            late.into_iter().zip(values).for_each(|(at, value)| next[at] = Some(value));
        }
        next.into_iter().flatten().collect()
    }

    pub(super) fn branch(&mut self, head: NodeId, regions: &[RegionId]) {
        let (old, outputs) = (self.old, self.old.live_outputs(head));
        let masks_of =
            |&(_, output): &(usize, NodeId)| self.sparse.masks_of(&mut self.builder, old, output, &self.copies);
        let masks: Vec<_> = outputs.iter().map(masks_of).collect();
        let arm = |&region: &RegionId| {
            let results = outputs.iter().map(|&(number, _)| old.graph.regions[region].results[number]);
            self.arm(Block::Region(region), results, &masks)
        };
        let arms = regions.iter().map(arm).collect();
        self.builder.origin = old.graph.origins[head];
        let selector = self.copy_of(old[head].inputs[0]);
        let values = self.sparse.branch(&mut self.builder, selector, arms, &masks);
        outputs.into_iter().zip(values).for_each(|((_, output), copy)| self.define(output, copy));
    }

    fn arm(&mut self, block: Block, results: impl Iterator<Item = NodeId>, masks: &[Masks]) -> Arm {
        self.sparse.open_arm(&mut self.builder);
        self.block(block);
        let results = results.map(|result| self.copy_of(result)).collect();
        self.sparse.close_arm(&mut self.builder, results, masks)
    }
}
