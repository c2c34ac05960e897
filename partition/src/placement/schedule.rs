//! Decides what each device of a placed module computes, what it needs from others, and in which order.

use super::facts::{Facts, bytes, inputs};
use super::{Placed, PlacementFault, Result};
use hlojit_ir::{Computation, InstructionId, Op};

/// A message between two devices.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// The instruction whose value it holds, or which it says has run.
    pub instruction: InstructionId,
    /// The number of the sender.
    pub from: usize,
    /// The number of the receiver.
    pub to: usize,
    /// Zero for a control dependency.
    pub bytes: usize,
}

impl Placed {
    /// What the programs of [`Placed::split`] send, in order.
    ///
    /// # Errors
    ///
    /// As for splitting.
    pub fn transfers(&self) -> Result<Vec<Transfer>> {
        let schedule = Schedule::new(self, &Facts::of(&self.module))?;
        let transfer = |(from, Need { instruction, device, is_value })| {
            let bytes = if is_value { bytes(&schedule.entry[instruction].shape) } else { 0 };
            Transfer { instruction, from, to: device, bytes }
        };
        Ok(schedule.order.iter().flat_map(|&id| schedule.messages(id)).map(transfer).collect())
    }
}

/// What a device needs of an instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Need {
    pub instruction: InstructionId,
    pub device: usize,
    /// Otherwise it only has to know that the instruction has run.
    pub is_value: bool,
}

/// Its lists are by instruction, unless they hold instructions.
pub struct Schedule<'a> {
    pub entry: &'a Computation,
    /// The device that has its value first.
    pub homes: Vec<usize>,
    /// Whether it is a constant that each device makes for itself.
    pub is_repeated: Vec<bool>,
    /// The values whose arrays, one after another, are those of the result. Each device returns its own.
    pub outputs: Vec<InstructionId>,
    /// The instructions that run, other than the repeated ones.
    pub order: Vec<InstructionId>,
    /// What other devices need of it, each once.
    remote_needs: Vec<Vec<Need>>,
}

impl<'a> Schedule<'a> {
    pub fn new(placed: &Placed, facts: &Facts<'a>) -> Result<Self> {
        let (homes, is_repeated, outputs, order) = Default::default();
        let remote_needs = vec![Vec::new(); placed.locations.len()];
        let mut schedule = Self { entry: facts.entry, homes, is_repeated, outputs, order, remote_needs };
        for (instruction, location) in facts.entry.instructions.iter().zip(&placed.locations) {
            let is_constant = match instruction.op {
                Op::Broadcast { .. } => {
                    let source = instruction.operands[0];
                    schedule.is_repeated[source.0 as usize] && facts.entry[source].operands.is_empty()
                }
                _ => matches!(instruction.op, Op::Constant(_) | Op::Iota { .. }),
            };
            schedule.homes.push(location.device);
            schedule.is_repeated.push(is_constant && location.is_loose && instruction.control_predecessors.is_empty());
        }
        schedule.find_outputs(placed);
        schedule.find_live(facts);
        schedule.check_messages()?;
        schedule.sort(facts, placed.devices.len());
        Ok(schedule)
    }

    /// The device that runs an instruction. An element is taken where its tuple is, so that it travels home alone.
    pub fn runner(&self, id: InstructionId) -> usize {
        let source = if let Op::GetTupleElement(_) = self.entry[id].op { self.entry[id].operands[0] } else { id };
        self.homes[source.0 as usize]
    }

    /// The messages that an instruction causes, each with its sender.
    pub fn messages(&self, id: InstructionId) -> impl Iterator<Item = (usize, Need)> {
        let (runner, home) = (self.runner(id), self.homes[id.0 as usize]);
        let homeward = (runner != home).then_some((runner, Need { instruction: id, device: home, is_value: true }));
        homeward.into_iter().chain(
            self.remote_needs[id.0 as usize].iter().map(move |&need| (if need.is_value { home } else { runner }, need)),
        )
    }

    pub fn needs(&self, id: InstructionId) -> impl Iterator<Item = Need> + use<'a> {
        let (reader, device) = (&self.entry[id], self.runner(id));
        inputs(reader).zip(0..).map(move |(instruction, place)| Need {
            instruction,
            device,
            is_value: place < reader.operands.len(),
        })
    }

    pub fn is_remote(&self, need: &Need) -> bool {
        let at = need.instruction.0 as usize;
        let is_at_hand = self.runner(need.instruction) == need.device || need.is_value && self.homes[at] == need.device;
        !is_at_hand && !self.is_repeated[at]
    }

    fn find_outputs(&mut self, placed: &Placed) {
        let mut pending = vec![self.entry.root];
        while let Some(id) = pending.pop() {
            match self.entry[id].op {
                Op::Tuple if placed.locations[id.0 as usize].is_loose => {
                    pending.extend(self.entry[id].operands.iter().rev())
                }
                _ => self.outputs.push(id),
            }
        }
    }

    fn find_live(&mut self, facts: &Facts<'a>) {
        let mut is_live = vec![false; self.homes.len()];
        self.outputs.iter().for_each(|output| is_live[output.0 as usize] = true);
        for (id, instruction) in self.entry.iter().rev() {
            if (is_live[id.0 as usize] || facts.effects.find(instruction).is_some()) && !self.is_repeated[id.0 as usize]
            {
                self.order.push(id);
                for need in self.needs(id) {
                    is_live[need.instruction.0 as usize] = true;
                    if self.is_remote(&need) {
                        self.remote_needs[need.instruction.0 as usize].push(need);
                    }
                }
            }
        }
        self.order.reverse();
        for needs in &mut self.remote_needs {
            needs.sort_unstable();
            needs.dedup();
        }
    }

    fn check_messages(&self) -> Result<()> {
        let mut sent =
            self.order.iter().filter_map(|&id| self.messages(id).map(|(_, need)| need).find(|need| need.is_value));
        match sent.find(|need| self.entry[need.instruction].shape.leaves().iter().any(|leaf| leaf.dynamic_axes != 0)) {
            Some(need) => {
                let predicate = "has a dynamic axis, so its readers must be on its device";
                Err(PlacementFault::Unsupported.at(&self.entry[need.instruction], predicate))
            }
            None => Ok(()),
        }
    }

    /// By the number of transfers that lead to an instruction, so that a device does all it can before it waits.
    fn sort(&mut self, facts: &Facts<'a>, devices: usize) {
        let (mut hops, mut last_effects) = (vec![0; self.homes.len()], vec![0; devices]);
        for &id in &self.order {
            let after = |need: Need| hops[need.instruction.0 as usize] + usize::from(self.is_remote(&need));
            let mut own = self.needs(id).map(after).max().unwrap_or(0);
            if facts.effects.find(&self.entry[id]).is_some() {
                let last = &mut last_effects[self.homes[id.0 as usize]];
                own = own.max(*last);
                *last = own;
            }
            hops[id.0 as usize] = own + usize::from(self.runner(id) != self.homes[id.0 as usize]);
        }
        let is_ready = |id: InstructionId| {
            matches!(self.entry[id].op, Op::Parameter(_)) && inputs(&self.entry[id]).next().is_none()
        };
        self.order.sort_by_key(|&id| (hops[id.0 as usize], !is_ready(id)));
    }
}
