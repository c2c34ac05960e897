//! Lets results take the memory of their aliased arguments.

use super::StorageId;
use super::assign::{Outlook, Planner};
use crate::fusion::{Reuse, Step};
use crate::graph::{NodeId, Op};
use rustc_hash::FxHashSet;

impl Planner<'_> {
    /// The outputs of the step that could be written over an aliased argument which dies there.
    pub(super) fn replacements(&self, step: &Step, overwrites: &[Reuse], outlook: &Outlook) -> Vec<Reuse> {
        if !self.works_in_place || outlook.aliased_arguments.is_empty() {
            return Vec::new();
        }
        let is_free = |reuse: &Reuse| outlook.aliased_arguments.contains(&reuse.input) && outlook.dies(reuse.input);
        if !matches!(self.graph.nodes[step.root].op, Op::Branch(_)) {
            let updates = step.updates.iter().filter(|update| !step.reads.contains(&update.input));
            return updates.chain(overwrites).copied().filter(is_free).collect();
        }

        // The arms are planned to suit, so any large output could replace any argument, but only one.
        let large = step.writes.iter().filter(|&&output| !self.graph.nodes[output].fits_registers());
        let wanted =
            large.filter_map(|&output| Some(Reuse { output, input: outlook.deliveries.get(&output)?.argument? }));
        let mut paired = FxHashSet::default();
        let is_first = |&Reuse { output, input }: &Reuse| {
            let is_first = !paired.contains(&output) && !paired.contains(&input);
            if is_first {
                paired.extend([output, input]);
            }
            is_first
        };
        wanted.chain(overwrites.iter().copied()).filter(is_free).filter(is_first).collect()
    }

    /// Records the replacements in the storages that the step has opened.
    pub(super) fn note_replacements(&mut self, replacements: &[Reuse]) {
        for &Reuse { output, input } in replacements {
            let storage = self.home(output);
            let storage = &mut self.memory.storages[storage];
            if storage.start == self.now && storage.node == output {
                storage.replaces.push(input);
            }
        }
    }

    /// Whether a result that could share memory with its argument would lose that by taking the storage of an input.
    /// In `w - g`, the storage of `g` was written while `w` was needed.
    pub(super) fn spoils_an_alias(&self, reuse: Reuse, replacements: &[Reuse], outlook: &Outlook) -> bool {
        let Some(argument) = outlook.deliveries.get(&reuse.output).and_then(|delivery| delivery.argument) else {
            return false;
        };
        if outlook.is_dead(argument) {
            return !self.can_follow(self.home(reuse.input), argument);
        }
        replacements.iter().any(|other| (other.output, other.input) == (reuse.output, argument))
    }

    /// Whether the storage could be the memory of `argument`, as far as the steps planned so far go.
    pub(super) fn can_follow(&self, storage: StorageId, argument: NodeId) -> bool {
        let storage = &self.memory.storages[storage];
        self.memory.storages[self.home(argument)].end < storage.start || storage.replaces.contains(&argument)
    }

    /// Records that the caller must not put the argument in the memory of its result.
    pub(super) fn keep_apart(&mut self, argument: NodeId) {
        let Op::Parameter(number) = self.graph.nodes[argument].op else { unreachable!("only arguments have aliases") };
        self.memory.in_place_arguments.remove(&number);
    }
}
