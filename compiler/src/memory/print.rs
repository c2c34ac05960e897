//! The steps in order, with the places of the arrays that they write.

use super::{BufferCopy, MemoryPlan, Place, StorageId};
use crate::fusion::{Action, Schedule};
use crate::graph::Graph;

impl MemoryPlan {
    pub fn listing(&self, graph: &Graph, schedule: &Schedule) -> String {
        let copy = |copy: &BufferCopy| {
            format!("  copy {} bytes from {} to {}", copy.bytes, self.name(copy.from), self.name(copy.to))
        };
        let mut lines = vec![format!("arena: {} bytes of arrays", self.arena_bytes)];
        let in_place = |argument| format!("argument {argument} may lie in result {}", graph.aliased_results[argument]);
        lines.extend(self.in_place_arguments.iter().map(in_place));
        for (id, region) in
            graph.regions.iter().filter(|(_, region)| region.owner.is_none_or(|id| schedule.live.contains(id)))
        {
            let memory = &self.regions[id];
            lines.push(region.owner.map_or(format!("{id}:"), |owner| format!("{id} of {owner}:")));
            for swap in &memory.swaps {
                lines.push(format!(
                    "  {} alternates between {} and {}",
                    swap.carry,
                    self.name(swap.home),
                    self.name(swap.spare)
                ));
            }
            for (step, copies) in schedule.steps[id].iter().zip(&memory.copies_before) {
                lines.extend(copies.iter().map(copy));
                let runner =
                    if let Action::Kernel { kernel, .. } = step.action { kernel.to_string() } else { "entry".into() };
                lines.push(format!("  {} ({}) in {runner}", step.root, graph.nodes[step.root].op.name()));
                for (output, home) in step.writes.iter().filter_map(|&output| Some((output, self.homes[output]?))) {
                    lines.push(format!("    {output}: {} bytes at {}", graph.nodes[output].bytes(), self.name(home)));
                }
            }
            lines.extend(memory.final_copies.iter().map(copy));
        }
        lines.join("\n") + "\n"
    }

    fn name(&self, storage: StorageId) -> String {
        match self.place(storage) {
            Place::Argument(number) => format!("argument {number}"),
            Place::Result(number) => format!("result {number}"),
            Place::Constant(_) => "a constant".into(),
            Place::Arena(offset) => format!("arena+{offset}"),
            Place::Current(carry) => format!("the current buffer of {carry}"),
            Place::Spare(carry) => format!("the spare buffer of {carry}"),
        }
    }
}
