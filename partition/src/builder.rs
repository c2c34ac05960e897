//! Writes new computations from the instructions of old ones.

use hlojit_ir::{Computation, Instruction, InstructionId, Op, Shape};

#[derive(Default)]
pub struct Builder {
    instructions: Vec<Instruction>,
}

impl Builder {
    pub fn shape(&self, id: InstructionId) -> &Shape {
        &self.instructions[id.0 as usize].shape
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
        let shape = Shape::Tuple(parts.iter().map(|&part| self.shape(part).clone()).collect());
        self.derive(origin, Op::Tuple, parts, shape)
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
