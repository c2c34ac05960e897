//! Modules, computations and instructions.

use crate::op::BinaryOp;
use crate::{Aliasing, Annotation, Donation, Op, Position, Shape};
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::Index;

/// The place of a computation in its module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ComputationId(pub u32);

/// The place of an instruction in its computation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct InstructionId(pub u32);

/// One operation and the value that it defines.
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    /// The name, without a leading `%`.
    pub name: Box<str>,
    /// The shape of the value.
    pub shape: Shape,
    /// What is computed.
    pub op: Op,
    /// The instructions whose values are read.
    pub operands: SmallVec<[InstructionId; 4]>,
    /// Further instructions that must run first.
    pub control_predecessors: Vec<InstructionId>,
    /// The attributes that `op` does not hold.
    pub annotations: Vec<Annotation>,
    /// Where the instruction starts in the text.
    pub position: Position,
}

/// A function from parameters to one value.
#[derive(Clone, Debug, PartialEq)]
pub struct Computation {
    /// The name, without a leading `%`.
    pub name: Box<str>,
    /// The instructions, each after its operands and control predecessors.
    pub instructions: Vec<Instruction>,
    /// The `parameter` instructions, by parameter number.
    pub parameters: Vec<InstructionId>,
    /// The instruction whose value is returned.
    pub root: InstructionId,
    /// Where the computation starts in the text.
    pub position: Position,
}

impl Computation {
    /// The operation, if all that this does is add or multiply its two parameters or take their minimum or maximum.
    /// Such a combiner means something for any element type.
    pub fn generic_combiner(&self) -> Option<BinaryOp> {
        use BinaryOp::{Add, Maximum, Minimum, Multiply};
        let root = &self[self.root];
        let takes_both = self.parameters.len() == 2 && self.parameters.iter().all(|id| root.operands.contains(id));
        match root.op {
            Op::Binary(op @ (Add | Multiply | Minimum | Maximum)) if takes_both => Some(op),
            _ => None,
        }
    }

    /// The instructions in order, with their ids.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (InstructionId, &Instruction)> {
        self.instructions.iter().enumerate().map(|(i, instruction)| (InstructionId(i as u32), instruction))
    }
}

impl Index<InstructionId> for Computation {
    type Output = Instruction;

    fn index(&self, id: InstructionId) -> &Instruction {
        &self.instructions[id.0 as usize]
    }
}

/// A whole HLO program.
#[derive(Clone, Debug, PartialEq)]
pub struct Module {
    /// The name in the header.
    pub name: Box<str>,
    /// The computations, each after those that it calls.
    pub computations: Vec<Computation>,
    /// The computation that a run starts in.
    pub entry: ComputationId,
    /// The header's `replica_count`.
    pub replica_count: Option<usize>,
    /// The header's `num_partitions`.
    pub partition_count: Option<usize>,
    /// The header's `input_output_alias` and `buffer_donor`.
    pub aliasing: Aliasing,
    /// The header's other attributes.
    pub annotations: Vec<Annotation>,
    /// The tables that the `stack_frame_id` of `metadata` points into, as written.
    pub stack_frames: Option<Box<str>>,
}

impl Module {
    /// The computation that a run starts in.
    pub fn entry_computation(&self) -> &Computation {
        &self[self.entry]
    }

    /// The arguments that a caller of this verified module may give up, and the results that may take their memory.
    pub fn donations(&self) -> Vec<Donation> {
        self.aliasing.donations(self.entry_computation())
    }

    /// For the place of each argument among the [donations](Module::donations), that of its result if it has one.
    pub fn aliased_results(&self) -> BTreeMap<usize, usize> {
        self.donations().into_iter().filter_map(|donation| Some((donation.argument, donation.result?))).collect()
    }

    /// The value of one of the header's annotations, as written.
    pub fn annotation(&self, name: &str) -> Option<&str> {
        crate::annotation::find(&self.annotations, name)
    }
}

impl Index<ComputationId> for Module {
    type Output = Computation;

    fn index(&self, id: ComputationId) -> &Computation {
        &self.computations[id.0 as usize]
    }
}
