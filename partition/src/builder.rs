//! Writes new computations from the instructions of old ones.

use hlojit_ir::{Aliasing, Computation, ComputationId, Instruction, InstructionId, Module, Op, Shape};
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Builder {
    instructions: Vec<Instruction>,
}

impl Builder {
    pub fn shape(&self, id: InstructionId) -> &Shape {
        &self.instructions[id.0 as usize].shape
    }

    pub fn is_empty(&self) -> bool {
        self.instructions.is_empty()
    }

    pub fn rename(&mut self, id: InstructionId, name: String) {
        self.instructions[id.0 as usize].name = name.into();
    }

    pub fn push(&mut self, instruction: Instruction) -> InstructionId {
        self.instructions.push(instruction);
        InstructionId(self.instructions.len() as u32 - 1)
    }

    /// Adds an instruction that does a part of the work of `origin`, and is blamed on it.
    pub fn derive(&mut self, origin: &Instruction, op: Op, operands: &[InstructionId], shape: Shape) -> InstructionId {
        self.push(Instruction {
            name: format!("{}_{}", origin.name, self.instructions.len()).into(),
            shape,
            op,
            operands: operands.into(),
            control_predecessors: Vec::new(),
            annotations: Vec::new(),
            position: origin.position,
        })
    }

    pub fn tuple(&mut self, origin: &Instruction, parts: &[InstructionId]) -> InstructionId {
        self.derive(origin, Op::Tuple, parts, self.tuple_shape(parts))
    }

    pub fn tuple_shape(&self, parts: &[InstructionId]) -> Shape {
        Shape::Tuple(parts.iter().map(|&part| self.shape(part).clone()).collect())
    }

    /// The computation, with the name and position of `model`.
    pub fn finish(self, model: &Computation, root: InstructionId) -> Computation {
        let number =
            |instruction: &Instruction| if let Op::Parameter(number) = instruction.op { Some(number) } else { None };
        let numbered =
            self.instructions.iter().zip(0..).filter_map(|(instruction, id)| Some((number(instruction)?, id)));
        let mut parameters = Vec::from_iter(numbered);
        parameters.sort_unstable();
        Computation {
            name: model.name.clone(),
            instructions: self.instructions,
            parameters: parameters.into_iter().map(|(_, id)| InstructionId(id)).collect(),
            root,
            position: model.position,
        }
    }
}

/// A module of `entry` and those computations of `source` that it needs. The header's attributes are left out.
pub fn with_entry(source: &Module, entry: Computation) -> Module {
    let callees = |computation: &Computation| {
        Vec::from_iter(computation.instructions.iter().flat_map(|instruction| instruction.op.computations()))
    };
    let (mut needed, mut pending) = (BTreeSet::new(), callees(&entry));
    while let Some(id) = pending.pop() {
        if needed.insert(id) {
            pending.extend(callees(&source[id]));
        }
    }
    let needed = Vec::from_iter(needed);
    let mut computations = Vec::from_iter(needed.iter().map(|&id| source[id].clone()).chain([entry]));
    for instruction in computations.iter_mut().flat_map(|computation| &mut computation.instructions) {
        for callee in instruction.op.computations_mut() {
            *callee = ComputationId(needed.partition_point(|id| id < callee) as u32);
        }
    }
    Module {
        name: source.name.clone(),
        computations,
        entry: ComputationId(needed.len() as u32),
        replica_count: None,
        partition_count: None,
        aliasing: Aliasing::default(),
        annotations: Vec::new(),
        stack_frames: source.stack_frames.clone(),
    }
}
