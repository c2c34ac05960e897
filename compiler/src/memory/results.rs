//! Gets the results of a region to where they belong, mostly by having them computed there.

use super::assign::{Delivery, Planner};
use super::{BufferCopy, Location, Place, Swap};
use crate::fusion::{Reuse, Step};
use crate::graph::{NodeId, Op, RegionId};
use rustc_hash::FxHashSet;

impl Planner<'_> {
    pub(super) fn deliver(&mut self, region: RegionId, deliveries: &[Delivery]) {
        let is_loop = !self.graph.regions[region].carries.is_empty();
        let (mut copies, mut overwritten) = (Vec::new(), FxHashSet::default());
        for &Delivery { result, destination, argument } in deliveries {
            let source = self.home(result);
            let argument = argument.filter(|&argument| self.home(argument) != source);
            // An alias is worth a copy if that is small, or made only when some arm is taken.
            let is_worth_a_copy = region != RegionId::ENTRY || self.graph.nodes[result].fits_registers();
            let is_clear = argument.is_none_or(|argument| self.can_follow(source, argument));
            let (from, to) = (&self.memory.storages[source], &self.memory.storages[destination]);
            let is_own = matches!(from.location, Location::Temporary) && from.writer == Some(region);
            if source == destination {
                continue;
            } else if is_own && to.end < from.start && (is_clear || !is_worth_a_copy) {
                self.memory.storages[source].location = Location::Same(destination);
                if let Some(argument) = argument.filter(|_| !is_clear) {
                    self.keep_apart(argument);
                }
            } else if is_own && is_loop {
                let (carry, start, Location::Same(home)) = (to.node, to.start, &to.location) else {
                    unreachable!("a carry starts in the storage of the loop's output");
                };
                let (home, spare) = (*home, self.add(carry, Location::Temporary, None));
                self.memory.storages[spare].start = start;
                self.memory.storages[source].location = Location::Fixed(Place::Spare(carry));
                self.memory.storages[destination].location = Location::Fixed(Place::Current(carry));
                self.memory.regions[region].swaps.push(Swap { carry, home, spare });
            } else {
                copies.push(BufferCopy { to: destination, from: source, bytes: to.bytes });
                overwritten.insert(destination);
                // An argument that is a result too is still to be copied.
                match argument.filter(|&argument| self.memory.storages[self.home(argument)].end == self.now) {
                    Some(argument) if is_worth_a_copy => _ = overwritten.insert(self.home(argument)),
                    Some(argument) => self.keep_apart(argument),
                    None => {}
                }
            }
        }

        // A source that another copy overwrites is set aside first.
        let mut all = Vec::new();
        for copy in copies.iter_mut().filter(|copy| overwritten.contains(&copy.from)) {
            let aside = self.add(self.memory.storages[copy.from].node, Location::Temporary, None);
            all.push(BufferCopy { to: aside, ..*copy });
            copy.from = aside;
        }
        all.extend(copies);
        self.memory.regions[region].final_copies = all;
    }

    /// The outer arrays that some arm hands on, perhaps updated, as an output of the branch.
    pub(super) fn branch_overwrites(&self, step: &Step, arms: &[RegionId]) -> Vec<Reuse> {
        let (nodes, mut overwrites) = (&self.graph.nodes, Vec::new());
        for &output in step.writes.iter().filter(|&&output| !nodes[output].fits_registers()) {
            let Op::Output(number) = nodes[output].op else { continue };
            let origins = arms.iter().map(|&arm| self.origin(self.graph.regions[arm].results[number], arm));
            overwrites.extend(origins.flatten().map(|input| Reuse { output, input }));
        }
        overwrites
    }

    /// The array outside `region` that `id` is an updated form of.
    fn origin(&self, mut id: NodeId, region: RegionId) -> Option<NodeId> {
        let nodes = &self.graph.nodes;
        loop {
            id = nodes.backing(id);
            let node = &nodes[id];
            id = match node.op {
                _ if node.region != region => return Some(id),
                Op::DynamicUpdate => node.inputs[0],
                Op::Output(number) => match &nodes[node.inputs[0]].op {
                    Op::Loop(_) | Op::Scatter { .. } => nodes[node.inputs[0]].inputs[number],
                    Op::Branch(arms) => {
                        arms.iter().find_map(|&arm| self.origin(self.graph.regions[arm].results[number], arm))?
                    }
                    _ => return None,
                },
                _ => return None,
            };
        }
    }
}
