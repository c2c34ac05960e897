//! Builds computations and modules, for every pass that rewrites HLO.

use crate::{Aliasing, Computation, ComputationId, Instruction, InstructionId, Module, Op, Position, Shape};
use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

impl Instruction {
    /// An instruction without control predecessors or annotations.
    pub fn new(
        name: impl Into<Box<str>>,
        shape: Shape,
        op: Op,
        operands: &[InstructionId],
        position: Position,
    ) -> Self {
        Self {
            name: name.into(),
            shape,
            op,
            operands: operands.into(),
            control_predecessors: Vec::new(),
            annotations: Vec::new(),
            position,
        }
    }
}

/// The instructions of a computation so far. Nothing is checked until [`verify`](crate::verify) sees the module.
#[derive(Default)]
pub struct Builder {
    instructions: Vec<Instruction>,
}

impl Builder {
    /// Whether there is no instruction yet.
    pub fn is_empty(&self) -> bool {
        self.instructions.is_empty()
    }

    /// The shape of an instruction that has been added.
    pub fn shape(&self, id: InstructionId) -> &Shape {
        &self[id].shape
    }

    /// The shape of a tuple of these instructions.
    pub fn tuple_shape(&self, parts: &[InstructionId]) -> Shape {
        Shape::Tuple(parts.iter().map(|&part| self.shape(part).clone()).collect())
    }

    /// Adds an instruction, whose operands are ids of this builder.
    pub fn push(&mut self, instruction: Instruction) -> InstructionId {
        self.instructions.push(instruction);
        InstructionId(self.instructions.len() as u32 - 1)
    }

    /// Adds an instruction that does a part of the work of `origin`, and is blamed on it.
    pub fn derive(&mut self, origin: &Instruction, op: Op, operands: &[InstructionId], shape: Shape) -> InstructionId {
        let name = format!("{}_{}", origin.name, self.instructions.len());
        self.push(Instruction::new(name, shape, op, operands, origin.position))
    }

    /// [Derives](Self::derive) a tuple of these instructions.
    pub fn tuple(&mut self, origin: &Instruction, parts: &[InstructionId]) -> InstructionId {
        self.derive(origin, Op::Tuple, parts, self.tuple_shape(parts))
    }

    /// The computation, with the name and position of `model`.
    pub fn finish(self, model: &Computation, root: InstructionId) -> Computation {
        let numbered = |(instruction, id): (&Instruction, u32)| match instruction.op {
            Op::Parameter(number) => Some((number, InstructionId(id))),
            _ => None,
        };
        let mut parameters = Vec::from_iter(self.instructions.iter().zip(0..).filter_map(numbered));
        parameters.sort_unstable();
        Computation {
            name: model.name.clone(),
            instructions: self.instructions,
            parameters: parameters.into_iter().map(|(_, id)| id).collect(),
            root,
            position: model.position,
        }
    }
}

impl Index<InstructionId> for Builder {
    type Output = Instruction;

    fn index(&self, id: InstructionId) -> &Instruction {
        &self.instructions[id.0 as usize]
    }
}

impl IndexMut<InstructionId> for Builder {
    fn index_mut(&mut self, id: InstructionId) -> &mut Instruction {
        &mut self.instructions[id.0 as usize]
    }
}

impl Module {
    /// A module of `entry` and those computations of this one that it needs. The header's attributes are left out.
    pub fn with_entry(&self, entry: Computation) -> Self {
        let callees = |computation: &Computation| {
            Vec::from_iter(computation.instructions.iter().flat_map(|instruction| instruction.op.computations()))
        };
        let (mut needed, mut pending) = (BTreeSet::new(), callees(&entry));
        while let Some(id) = pending.pop() {
            if needed.insert(id) {
                pending.extend(callees(&self[id]));
            }
        }
        let needed = Vec::from_iter(needed);
        let mut computations = Vec::from_iter(needed.iter().map(|&id| self[id].clone()).chain([entry]));
        for instruction in computations.iter_mut().flat_map(|computation| &mut computation.instructions) {
            for callee in instruction.op.computations_mut() {
                *callee = ComputationId(needed.partition_point(|id| id < callee) as u32);
            }
        }
        Self {
            name: self.name.clone(),
            computations,
            entry: ComputationId(needed.len() as u32),
            replica_count: None,
            partition_count: None,
            aliasing: Aliasing::default(),
            annotations: Vec::new(),
            stack_frames: self.stack_frames.clone(),
        }
    }
}
