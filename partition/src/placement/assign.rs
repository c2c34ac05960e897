//! Chooses one of its candidates for each group, so that little is transferred.
//!
//! Composites spread first, to all that reads from them. Single devices then spread forwards from the requests, and what
//! they do not reach, such as a parameter, goes to its first reader. Next they spread in the same way from the groups
//! that some devices cannot run, and last from the preferred device.

use super::catalogue::{Catalogue, LogicalDevice};
use super::colocate::Groups;
use super::constrain::Constraint;
use super::facts::{Facts, bytes};
use hlojit_ir::{InstructionId, Op};
use std::cmp::Reverse;

/// Where an instruction goes, and how firmly.
pub struct Choice {
    pub logical: LogicalDevice,
    /// Whether it asks for nothing, sits with nothing and runs anywhere.
    pub is_loose: bool,
    /// Whether its request left no other choice.
    pub is_pinned: bool,
}

/// A choice for each instruction of the entry computation.
pub fn choose(
    facts: &Facts<'_>,
    catalogue: &Catalogue<'_>,
    groups: &Groups,
    constraints: &[Constraint],
) -> Vec<Choice> {
    let pinned = |constraint: &Constraint| match constraint.candidates[..] {
        [only] if constraint.is_requested => Some(only),
        _ => None,
    };
    let (mut sizes, mut readers) = (Vec::new(), vec![Vec::new(); facts.entry.instructions.len()]);
    for (id, instruction) in facts.entry.iter() {
        let is_broadcast = matches!(instruction.op, Op::Broadcast { .. });
        sizes.push(if is_broadcast { sizes[instruction.operands[0].0 as usize] } else { bytes(&instruction.shape) });
        for (place, operand) in instruction.operands.iter().enumerate().filter(|_| !facts.forms_result[id.0 as usize]) {
            readers[operand.0 as usize].push((id, place));
        }
    }
    let chosen = constraints.iter().map(pinned).collect();
    let mut chooser = Chooser { facts, catalogue, groups, constraints, sizes, readers, chosen };
    chooser.spread_composites();
    chooser.follow_operands(|constraint| constraint.is_requested);
    chooser.follow_readers();
    chooser.follow_operands(|constraint| !constraint.is_loose);
    chooser.follow_readers();
    chooser.follow_operands(|_| true);
    chooser.delay_broadcasts();
    let choice = |&group: &usize| Choice {
        logical: chooser.chosen[group].expect("the last pass chooses for all"),
        is_loose: constraints[group].is_loose,
        is_pinned: pinned(&constraints[group]).is_some(),
    };
    groups.of_instruction.iter().map(choice).collect()
}

struct Chooser<'a> {
    facts: &'a Facts<'a>,
    catalogue: &'a Catalogue<'a>,
    groups: &'a Groups,
    constraints: &'a [Constraint],
    /// The bytes that it takes to have each instruction's value on another device.
    sizes: Vec<usize>,
    /// The readers of each instruction other than the result, in order, with its place among their operands.
    readers: Vec<Vec<(InstructionId, usize)>>,
    /// By group.
    chosen: Vec<Option<LogicalDevice>>,
}

impl Chooser<'_> {
    fn group(&self, id: InstructionId) -> usize {
        self.groups.of_instruction[id.0 as usize]
    }

    /// A reader without a request is copied like its operand, since otherwise some copies would go unread.
    fn spread_composites(&mut self) {
        let is_copied =
            |group: &usize| self.chosen[*group].is_some_and(|logical| self.catalogue.members(&logical).len() > 1);
        let mut pending = Vec::from_iter((0..self.chosen.len()).rev().filter(is_copied));
        while let Some(source) = pending.pop() {
            for &(reader, place) in self.groups.members[source].iter().flat_map(|id| &self.readers[id.0 as usize]) {
                let group = self.group(reader);
                let constraint = &self.constraints[self.group(reader)];
                if self.chosen[group].is_none()
                    && !constraint.is_requested
                    && self.facts.packed_parameter(&self.facts.entry[reader], place).is_none()
                    && self.chosen[source].is_some_and(|logical| self.catalogue.is_of(logical, constraint.types))
                {
                    self.chosen[group] = self.chosen[source];
                    pending.push(group);
                }
            }
        }
    }

    /// A group that `must_choose` takes its first candidate if no operand leads anywhere.
    fn follow_operands(&mut self, must_choose: fn(&Constraint) -> bool) {
        for (id, _) in self.facts.entry.iter() {
            let group = self.group(id);
            let constraint = &self.constraints[self.group(id)];
            if self.chosen[group].is_none() {
                self.chosen[group] =
                    self.near_operands(id).or(must_choose(constraint).then(|| constraint.candidates[0]));
            }
        }
    }

    /// The candidate that has the most bytes of the operands.
    fn near_operands(&self, id: InstructionId) -> Option<LogicalDevice> {
        let (candidates, mut tally) =
            (&self.constraints[self.group(id)].candidates, Vec::<(LogicalDevice, usize)>::new());
        for &operand in &self.facts.entry[id].operands {
            let (Some(logical), size) = (self.chosen[self.group(operand)], self.sizes[operand.0 as usize]) else {
                continue;
            };
            let devices = self.catalogue.members(&logical).iter().copied().map(LogicalDevice::Device);
            for device in devices.filter(|device| candidates.contains(device)) {
                match tally.iter_mut().find(|entry| entry.0 == device) {
                    Some(entry) => entry.1 = entry.1.saturating_add(size),
                    None => tally.push((device, size)),
                }
            }
        }
        tally.into_iter().min_by_key(|&(_, bytes)| Reverse(bytes)).map(|(device, _)| device)
    }

    /// The device of each reader that has one. A composite counts as its first member, or a parameter would multiply.
    fn reading_devices(&self, id: InstructionId) -> impl Iterator<Item = LogicalDevice> {
        let targets = self.readers[id.0 as usize].iter().filter_map(|&(reader, _)| self.chosen[self.group(reader)]);
        targets.map(|logical| LogicalDevice::Device(self.catalogue.members(&logical)[0]))
    }

    fn follow_readers(&mut self) {
        for (id, _) in self.facts.entry.iter().rev() {
            let group = self.group(id);
            let is_candidate = |device: &LogicalDevice| self.constraints[group].candidates.contains(device);
            self.chosen[group] = self.chosen[group].or_else(|| self.reading_devices(id).find(is_candidate));
        }
    }

    /// A broadcast that only one device reads is made there, from its smaller operand.
    fn delay_broadcasts(&mut self) {
        for (id, _) in
            self.facts.entry.iter().rev().filter(|(_, instruction)| matches!(instruction.op, Op::Broadcast { .. }))
        {
            let group = self.group(id);
            let first = self.reading_devices(id).next();
            if self.constraints[group].is_loose
                && matches!(self.chosen[group], Some(LogicalDevice::Device(_)))
                && first.is_some_and(|first| self.reading_devices(id).all(|device| device == first))
            {
                self.chosen[group] = first;
            }
        }
    }
}
