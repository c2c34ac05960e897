//! Finds the groups of instructions that must share a device.

use super::PlacementFault::MissingColocation;
use super::Result;
use super::facts::{Facts, Search};
use super::request::Request;
use hlojit_ir::{Computation, InstructionId, Module, Op};
use rustc_hash::FxHashMap;

/// Groups are numbered in the order of their first members.
pub struct Groups {
    pub of_instruction: Vec<usize>,
    /// In ascending order.
    pub members: Vec<Vec<InstructionId>>,
}

pub fn groups(module: &Module, facts: &Facts<'_>, requests: &[Request]) -> Result<Groups> {
    let entry = facts.entry;
    let mut forest = Forest(entry.iter().map(|(id, _)| id).collect());
    let names: FxHashMap<_, _> = entry.iter().map(|(id, instruction)| (&*instruction.name, id)).collect();
    let (infeeds, mut first_infeed) = (Search::new(module, |op| *op == Op::Infeed), None);
    for ((id, instruction), request) in entry.iter().zip(requests) {
        if let Some(name) = &request.neighbour {
            let predicate = || format!("asks to sit with `{name}`, which is missing from the entry computation");
            forest.join(id, *names.get(&name[..]).ok_or_else(|| MissingColocation.at(instruction, predicate()))?);
        }
        if let Op::CopyDone | Op::AsyncUpdate | Op::AsyncDone = instruction.op {
            forest.join(id, instruction.operands[0]);
        }
        // There is one queue, which one device reads.
        if infeeds.find(instruction).is_some() {
            forest.join(id, *first_infeed.get_or_insert(id));
        }
    }
    join_updates_in_place(module, &mut forest);

    let mut groups = Groups { of_instruction: Vec::new(), members: Vec::new() };
    for (id, _) in entry.iter() {
        let first = forest.first(id);
        let group = if first == id { groups.members.len() } else { groups.of_instruction[first.0 as usize] };
        groups.members.resize_with(groups.members.len().max(group + 1), Vec::new);
        groups.members[group].push(id);
        groups.of_instruction.push(group);
    }
    Ok(groups)
}

/// Joins each aliased parameter with the instruction that gives its output, and with every update of it.
fn join_updates_in_place(module: &Module, forest: &mut Forest) {
    let entry = module.entry_computation();
    // The parameter whose memory an instruction's value has.
    let mut owners = FxHashMap::default();
    for alias in &module.aliasing.aliases {
        let parameter = entry.parameters[alias.parameter.number];
        let output = output(entry, &alias.output);
        if !matches!(entry[output].op, Op::Parameter(_)) {
            forest.join(parameter, output);
        }
        owners.insert(parameter, parameter);
    }
    for (id, instruction) in entry.iter() {
        let is_update = matches!(instruction.op, Op::DynamicUpdateSlice | Op::Scatter { .. });
        let keeps_memory = is_update || matches!(instruction.op, Op::GetTupleElement(_) | Op::Bitcast);
        if keeps_memory && let Some(&parameter) = owners.get(&instruction.operands[0]) {
            owners.insert(id, parameter);
            if is_update {
                forest.join(id, parameter);
            }
        }
    }
}

/// The instruction that computes a part of the result.
fn output(entry: &Computation, path: &[usize]) -> InstructionId {
    let mut id = entry.root;
    for &index in path {
        match entry[id].operands.get(index) {
            Some(&part) if entry[id].op == Op::Tuple => id = part,
            _ => break,
        }
    }
    id
}

/// Disjoint sets, as the parent of each instruction. The root of a set is its first member.
struct Forest(Vec<InstructionId>);

impl Forest {
    /// Halves the path that it walks, which keeps the next walk short.
    fn first(&mut self, mut id: InstructionId) -> InstructionId {
        while self.0[id.0 as usize] != id {
            let grandparent = self.0[self.0[id.0 as usize].0 as usize];
            self.0[id.0 as usize] = grandparent;
            id = grandparent;
        }
        id
    }

    fn join(&mut self, a: InstructionId, b: InstructionId) {
        let (a, b) = (self.first(a), self.first(b));
        self.0[a.max(b).0 as usize] = a.min(b);
    }
}
