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
        let Schedule { entry, homes, order, remote_needs, .. } = Schedule::new(self, &Facts::of(&self.module))?;
        let transfer = |&Need { instruction, device, is_value }: &Need| {
            let bytes = if is_value { bytes(&entry[instruction].shape) } else { 0 };
            Transfer { instruction, from: homes[instruction.0 as usize], to: device, bytes }
        };
        Ok(order.iter().flat_map(|id| &remote_needs[id.0 as usize]).map(transfer).collect())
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
    /// The device that computes it. An element is taken where its tuple is, so that it travels alone.
    pub homes: Vec<usize>,
    /// Whether it is a constant that each device makes for itself.
    pub is_repeated: Vec<bool>,
    /// The values whose arrays, one after another, are those of the result. Each device returns its own.
    pub outputs: Vec<InstructionId>,
    /// The instructions that run, other than the repeated ones.
    pub order: Vec<InstructionId>,
    /// What other devices need of it, each once.
    pub remote_needs: Vec<Vec<Need>>,
}

impl<'a> Schedule<'a> {
    pub fn new(placed: &Placed, facts: &Facts<'a>) -> Result<Self> {
        let (homes, is_repeated, outputs, order) = Default::default();
        let remote_needs = vec![Vec::new(); placed.seats.len()];
        let mut schedule = Self { entry: facts.entry, homes, is_repeated, outputs, order, remote_needs };
        for (instruction, seat) in facts.entry.instructions.iter().zip(&placed.seats) {
            let first = instruction.operands.first().map(|operand| operand.0 as usize);
            let (home, is_constant) = match (&instruction.op, first) {
                (Op::GetTupleElement(_), Some(tuple)) => (schedule.homes[tuple], false),
                (Op::Broadcast { .. }, Some(source)) => {
                    (seat.device, schedule.is_repeated[source] && facts.entry.instructions[source].operands.is_empty())
                }
                (op, _) => (seat.device, matches!(op, Op::Constant(_) | Op::Iota { .. })),
            };
            schedule.homes.push(home);
            schedule.is_repeated.push(is_constant && seat.is_loose && instruction.control_predecessors.is_empty());
        }
        schedule.find_outputs(placed);
        schedule.find_live(facts);
        schedule.check_messages()?;
        schedule.sort(facts, placed.devices.len());
        Ok(schedule)
    }

    pub fn needs(&self, id: InstructionId) -> impl Iterator<Item = Need> + use<'a> {
        let (reader, device) = (&self.entry[id], self.homes[id.0 as usize]);
        inputs(reader).zip(0..).map(move |(instruction, place)| Need {
            instruction,
            device,
            is_value: place < reader.operands.len(),
        })
    }

    pub fn is_remote(&self, need: &Need) -> bool {
        let at = need.instruction.0 as usize;
        self.homes[at] != need.device && !self.is_repeated[at]
    }

    fn find_outputs(&mut self, placed: &Placed) {
        let mut pending = vec![self.entry.root];
        while let Some(id) = pending.pop() {
            match self.entry[id].op {
                Op::Tuple if placed.seats[id.0 as usize].is_loose => {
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
        let mut sent = self.remote_needs.iter().filter_map(|needs| needs.iter().find(|need| need.is_value));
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
            hops[id.0 as usize] = own;
        }
        let is_ready = |id: InstructionId| {
            matches!(self.entry[id].op, Op::Parameter(_)) && inputs(&self.entry[id]).next().is_none()
        };
        self.order.sort_by_key(|&id| (hops[id.0 as usize], !is_ready(id)));
    }
}
