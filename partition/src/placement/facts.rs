//! What placement needs to know about instructions, through everything that they call.

use super::{PlacementFault, Result};
use hlojit_ir::{Computation, ComputationId, Instruction, InstructionId, Module, Op, Shape};

pub struct Facts<'a> {
    pub module: &'a Module,
    pub entry: &'a Computation,
    pub effects: Search<'a>,
    /// For each instruction of the entry, whether it is a tuple that serves only to form the module's result.
    pub forms_result: Vec<bool>,
}

impl<'a> Facts<'a> {
    pub fn of(module: &'a Module) -> Self {
        let entry = module.entry_computation();
        let mut forms_result = Vec::from_iter(entry.iter().map(|(id, _)| id == entry.root));
        let mut has_other_use = vec![false; forms_result.len()];
        for (id, instruction) in entry.iter().rev() {
            let at = id.0 as usize;
            forms_result[at] &= instruction.op == Op::Tuple && !has_other_use[at];
            let marks = if forms_result[at] { &mut forms_result } else { &mut has_other_use };
            instruction.operands.iter().for_each(|operand| marks[operand.0 as usize] = true);
        }
        Self { module, entry, effects: Search::new(module, has_effects), forms_result }
    }

    /// The devices of a placed module are not replicas, so there is nobody for a collective to meet.
    pub fn refuse_collectives(&self) -> Result<()> {
        let meets = |op: &Op| matches!(op, Op::Collective(_) | Op::CollectiveStart(_) | Op::Transfer { .. });
        let search = Search::new(self.module, meets);
        match self.entry.instructions.iter().find_map(|instruction| search.find(instruction)) {
            Some(found) => {
                let predicate = format!("uses `{}`, which a placed module does not support", found.op.opcode());
                Err(PlacementFault::Unsupported.at(found, predicate))
            }
            None => Ok(()),
        }
    }

    /// If `call` takes a tuple of copies in the place of an operand, the shape of that tuple.
    pub fn packed_parameter(&self, call: &Instruction, place: usize) -> Option<&'a Shape> {
        let Op::Call(callee) = call.op else { return None };
        let parameter = &self.module[callee][self.module[callee].parameters[place]].shape;
        (!parameter.matches(&self.entry[call.operands[place]].shape)).then_some(parameter)
    }
}

fn has_effects(op: &Op) -> bool {
    match op {
        Op::CustomCall(call) => call.has_side_effect,
        op => matches!(op, Op::Infeed | Op::Outfeed | Op::Rng(_) | Op::RngGetAndUpdateState { .. } | Op::ShardMap(_)),
    }
}

/// Looks for an op in instructions and the computations that they call.
pub struct Search<'a> {
    is_wanted: fn(&Op) -> bool,
    first_in_computation: Vec<Option<&'a Instruction>>,
}

impl<'a> Search<'a> {
    pub fn new(module: &'a Module, is_wanted: fn(&Op) -> bool) -> Self {
        let mut search = Self { is_wanted, first_in_computation: Vec::new() };
        for callee in &module.computations[..module.entry.0 as usize] {
            let first = callee.instructions.iter().find_map(|instruction| search.find(instruction));
            search.first_in_computation.push(first);
        }
        search
    }

    pub fn find(&self, instruction: &'a Instruction) -> Option<&'a Instruction> {
        let within = |callee: ComputationId| self.first_in_computation[callee.0 as usize];
        (self.is_wanted)(&instruction.op)
            .then_some(instruction)
            .or_else(|| instruction.op.computations().find_map(within))
    }
}

/// The instructions that must run before this one.
pub fn inputs(instruction: &Instruction) -> impl Iterator<Item = InstructionId> {
    instruction.operands.iter().chain(&instruction.control_predecessors).copied()
}

pub fn bytes(shape: &Shape) -> usize {
    shape.leaves().into_iter().map(|leaf| leaf.byte_size()).fold(0, usize::saturating_add)
}
