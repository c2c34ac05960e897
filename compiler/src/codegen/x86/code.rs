//! Machine instructions on virtual registers, in blocks that take parameters.

use crate::loops::{Callee, KernelId};
use cranelift_entity::{PrimaryMap, entity_impl};
use hlojit_runtime::Symbol;
use iced_x86::{Code, OpKind};
use regalloc2::{PReg, RegClass, VReg};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

pub(super) const GENERAL: RegClass = RegClass::Int;
/// Also holds scalar floats.
pub(super) const VECTOR: RegClass = RegClass::Float;
/// The mask registers of AVX-512, in the class that the allocator has left.
pub(super) const MASK: RegClass = RegClass::Vector;

/// The narrowest vector register, and the unit within which many instructions move lanes.
pub(super) const BLOCK_BYTES: usize = 16;

/// A virtual register, of which an instruction sees the first `bytes`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Reg {
    pub id: VReg,
    pub bytes: usize,
}

impl Reg {
    pub fn sized(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Memory {
    /// Without one, the displacement counts from the start of the function's constants.
    pub base: Option<VReg>,
    /// A register and its scale.
    pub index: Option<(Reg, u32)>,
    pub displacement: i32,
}

/// In the order of Intel's manuals.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    Read(Reg),
    /// Is read from its spill slot if it has no register.
    ReadAnywhere(Reg),
    Write(Reg),
    /// Is written before the others are read, so it shares a register with none.
    WriteEarly(Reg),
    /// Is read, and then holds another virtual register.
    Update(Reg, VReg),
    /// The register of the first operand once more.
    Again,
    Memory(Memory),
    Immediate(OpKind, i64),
    /// The mask that an instruction works under, and whether the other lanes become zero.
    Under(VReg, bool),
    /// In a register that the instruction does not name.
    ReadFixed(VReg, PReg),
    WriteFixed(VReg, PReg),
}

impl Operand {
    pub fn byte(value: usize) -> Self {
        Self::Immediate(OpKind::Immediate8, value as i64)
    }

    pub fn written(self) -> Option<VReg> {
        match self {
            Self::Write(reg) | Self::WriteEarly(reg) => Some(reg.id),
            Self::Update(_, id) | Self::WriteFixed(id, _) => Some(id),
            _ => None,
        }
    }

    pub fn read(self) -> impl Iterator<Item = VReg> {
        let read = match self {
            Self::Read(reg) | Self::ReadAnywhere(reg) | Self::Update(reg, _) => [Some(reg.id), None],
            Self::Under(id, _) | Self::ReadFixed(id, _) => [Some(id), None],
            Self::Memory(memory) => [memory.base, memory.index.map(|(index, _)| index.id)],
            _ => [None; 2],
        };
        read.into_iter().flatten()
    }
}

/// What the flags are asked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Condition {
    Equal,
    NotEqual,
    Less,
    GreaterOrEqual,
    Greater,
    LessOrEqual,
    Below,
    AboveOrEqual,
    Above,
    BelowOrEqual,
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    /// One instruction. It has no effect but on the registers that it writes, unless it writes none.
    Plain(Code),
    /// Sets the flags for the next instruction.
    Test(Code),
    /// Operands: the result, room for a mask, the mask, and the memory.
    Gather(Code),
    /// If the condition holds, replaces the first operand by the function of the others, in their first `count` lanes.
    Mend {
        condition: Condition,
        function: Symbol,
        count: usize,
    },
    AddressOf(KernelId),
    Call(Callee),
    /// Returns a failure status if the condition holds.
    FailIf(Condition),
    /// Defines the parameters.
    Enter,
    /// To the block's one successor.
    Jump,
    /// To the block's first successor if the condition holds, and else to its second.
    Branch(Condition),
    Return,
}

#[derive(Clone)]
pub(super) struct Instruction {
    pub action: Action,
    operands: Range<usize>,
}

/// Names a block, also before it is started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Label(u32);
entity_impl!(Label);

#[derive(Default)]
pub(super) struct Block {
    pub parameters: Vec<VReg>,
    pub instructions: Range<usize>,
    pub successors: SmallVec<[Label; 2]>,
    /// For the parameters of the only successor.
    pub arguments: Vec<VReg>,
}

#[derive(Default)]
pub(super) struct Function {
    pub has_avx512: bool,
    pub instructions: Vec<Instruction>,
    operands: Vec<Operand>,
    /// In the order in which they lie in memory.
    pub blocks: Vec<Block>,
    /// The number of each label's block.
    pub labels: PrimaryMap<Label, usize>,
    pub registers: usize,
    /// The size of the widest vector register that is written.
    pub vector_bytes: usize,
    pub constants: Vec<u8>,
    constant_offsets: FxHashMap<Vec<u8>, usize>,
}

impl Function {
    pub fn new(has_avx512: bool) -> Self {
        Self { has_avx512, vector_bytes: BLOCK_BYTES, ..Self::default() }
    }

    pub fn operands(&self, instruction: &Instruction) -> &[Operand] {
        &self.operands[instruction.operands.clone()]
    }

    pub fn new_register(&mut self, class: RegClass, bytes: usize) -> Reg {
        self.registers += 1;
        if class == VECTOR {
            self.vector_bytes = self.vector_bytes.max(bytes);
        }
        Reg { id: VReg::new(self.registers - 1, class), bytes }
    }

    pub fn push(&mut self, action: Action, operands: impl IntoIterator<Item = Operand>) {
        let start = self.operands.len();
        self.operands.extend(operands);
        self.instructions.push(Instruction { action, operands: start..self.operands.len() });
    }

    /// Adds an instruction whose first operand is its result.
    pub fn define(&mut self, code: Code, class: RegClass, bytes: usize, sources: &[Operand]) -> Reg {
        let result = self.new_register(class, bytes);
        self.push(Action::Plain(code), [Operand::Write(result)].into_iter().chain(sources.iter().copied()));
        result
    }

    /// Adds an instruction whose result takes the place of its first operand.
    pub fn update(&mut self, code: Code, first: Reg, others: &[Operand]) -> Reg {
        let result = self.new_register(first.id.class(), first.bytes);
        self.push(Action::Plain(code), [Operand::Update(first, result.id)].into_iter().chain(others.iter().copied()));
        result
    }

    /// The bytes among the function's constants, aligned so that no load of them spans two cache lines.
    pub fn constant(&mut self, bytes: Vec<u8>) -> Memory {
        let offset = *self.constant_offsets.entry(bytes).or_insert_with_key(|bytes| {
            let offset = self.constants.len().next_multiple_of(bytes.len().min(crate::codegen::link::ALIGNMENT));
            self.constants.resize(offset, 0);
            self.constants.extend(bytes);
            offset
        });
        Memory { base: None, index: None, displacement: offset as i32 }
    }

    pub fn new_label(&mut self) -> Label {
        self.labels.push(usize::MAX)
    }

    pub fn start_block(&mut self, label: Label, parameters: Vec<VReg>) {
        self.labels[label] = self.blocks.len();
        let start = self.instructions.len();
        self.blocks.push(Block { parameters, instructions: start..start, ..Block::default() });
    }

    pub fn end_block(&mut self, action: Action, successors: &[Label], arguments: Vec<VReg>) {
        self.push(action, []);
        let block = self.blocks.last_mut().expect("a block was started");
        block.instructions.end = self.instructions.len();
        block.successors = SmallVec::from_slice(successors);
        block.arguments = arguments;
    }

    /// Selection folds an op into its users and leaves the op's own instruction behind. This removes those.
    pub fn remove_dead_instructions(&mut self) {
        let mut is_read = vec![false; self.registers];
        let mut is_live = vec![false; self.instructions.len()];
        self.blocks.iter().flat_map(|block| &block.arguments).for_each(|argument| is_read[argument.vreg()] = true);
        for (number, instruction) in self.instructions.iter().enumerate().rev() {
            let operands = self.operands(instruction);
            let mut results = operands.iter().filter_map(|operand| operand.written()).peekable();
            is_live[number] = match instruction.action {
                Action::Test(_) => is_live[number + 1],
                Action::Plain(_) | Action::Gather(_) | Action::Mend { .. } | Action::AddressOf(_) => {
                    results.peek().is_none() || results.any(|result| is_read[result.vreg()])
                }
                _ => true,
            };
            if is_live[number] {
                operands.iter().flat_map(|operand| operand.read()).for_each(|source| is_read[source.vreg()] = true);
            }
        }

        let mut start = 0;
        for block in &mut self.blocks {
            let end = start + is_live[block.instructions.clone()].iter().filter(|&&is_live| is_live).count();
            block.instructions = start..end;
            start = end;
        }
        let mut is_live = is_live.into_iter();
        self.instructions.retain(|_| is_live.next() == Some(true));
    }
}
