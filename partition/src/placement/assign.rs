//! Chooses one of its candidates for each group, so that little is transferred.
//!
//! Choices spread forwards from the requests. What they do not reach, such as a parameter, goes to its first reader.
//! Next they spread in the same way from the groups that some devices cannot run, and last from the preferred device.

use super::catalogue::{Catalogue, Target};
use super::colocate::Groups;
use super::constrain::Constraint;
use super::facts::{Facts, bytes};
use hlojit_ir::InstructionId;
use std::cmp::Reverse;

/// The target of each instruction of the entry computation.
pub fn targets(
    facts: &Facts<'_>,
    catalogue: &Catalogue<'_>,
    groups: &Groups,
    constraints: &[Constraint],
) -> Vec<Target> {
    let forced = |constraint: &Constraint| match constraint.candidates[..] {
        [only] if constraint.is_requested => Some(only),
        _ => None,
    };
    let sizes = facts.entry.instructions.iter().map(|instruction| bytes(&instruction.shape)).collect();
    let mut chooser =
        Chooser { facts, catalogue, groups, constraints, sizes, chosen: constraints.iter().map(forced).collect() };
    chooser.follow_operands(|constraint| constraint.is_requested);
    chooser.follow_readers();
    chooser.follow_operands(|constraint| !constraint.is_loose);
    chooser.follow_readers();
    chooser.follow_operands(|_| true);
    groups.of_instruction.iter().map(|&group| chooser.chosen[group].expect("the last pass chooses for all")).collect()
}

struct Chooser<'a> {
    facts: &'a Facts<'a>,
    catalogue: &'a Catalogue<'a>,
    groups: &'a Groups,
    constraints: &'a [Constraint],
    /// The bytes of each instruction's value.
    sizes: Vec<usize>,
    /// By group.
    chosen: Vec<Option<Target>>,
}

impl Chooser<'_> {
    fn group(&self, id: InstructionId) -> usize {
        self.groups.of_instruction[id.0 as usize]
    }

    /// A group that `must_choose` takes its first candidate if no operand leads anywhere.
    fn follow_operands(&mut self, must_choose: fn(&Constraint) -> bool) {
        for (id, _) in self.facts.entry.iter() {
            let group = self.group(id);
            if self.chosen[group].is_none() {
                let constraint = &self.constraints[group];
                self.chosen[group] =
                    self.near_operands(id).or(must_choose(constraint).then(|| constraint.candidates[0]));
            }
        }
    }

    /// The candidate that has the most bytes of the operands. A composite comes first, since only there are all copies read.
    fn near_operands(&self, id: InstructionId) -> Option<Target> {
        let (instruction, constraint) = (&self.facts.entry[id], &self.constraints[self.group(id)]);
        let mut tally: Vec<(Target, usize)> = Vec::new();
        for (place, &operand) in instruction.operands.iter().enumerate() {
            let Some(target) = self.chosen[self.group(operand)] else { continue };
            let members = self.catalogue.members(&target);
            let takes_all_copies =
                self.facts.forms_result[id.0 as usize] || self.facts.packed_parameter(instruction, place).is_some();
            if members.len() > 1
                && !takes_all_copies
                && !constraint.is_requested
                && self.catalogue.is_of(target, constraint.types)
            {
                return Some(target);
            }
            for device in
                members.iter().copied().map(Target::Device).filter(|device| constraint.candidates.contains(device))
            {
                let size = self.sizes[operand.0 as usize];
                match tally.iter_mut().find(|entry| entry.0 == device) {
                    Some(entry) => entry.1 = entry.1.saturating_add(size),
                    None => tally.push((device, size)),
                }
            }
        }
        tally.into_iter().min_by_key(|&(_, bytes)| Reverse(bytes)).map(|(device, _)| device)
    }

    /// Nothing follows a reader onto a composite, where a parameter would become several.
    fn follow_readers(&mut self) {
        let mut first_reader = vec![None; self.sizes.len()];
        for (id, instruction) in self.facts.entry.iter().rev() {
            let group = self.group(id);
            let near = first_reader[id.0 as usize].filter(|device| self.constraints[group].candidates.contains(device));
            self.chosen[group] = self.chosen[group].or(near);
            if let Some(target) = self.chosen[group].filter(|_| !self.facts.forms_result[id.0 as usize]) {
                let device = Target::Device(self.catalogue.members(&target)[0]);
                instruction.operands.iter().for_each(|operand| first_reader[operand.0 as usize] = Some(device));
            }
        }
    }
}
