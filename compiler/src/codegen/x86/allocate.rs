//! Describes a function and the processor's registers to `regalloc2`.

use super::code::{Action, Function, GENERAL, MASK, Memory, Operand, VECTOR};
use regalloc2::{
    Algorithm, Block, Ctx, Inst, InstRange, MachineEnv, Output, PReg, PRegSet, RegAllocError, RegClass,
    RegallocOptions, VReg,
};
use smallvec::SmallVec;

const fn general(number: usize) -> PReg {
    PReg::new(number, GENERAL)
}

pub(super) const RAX: PReg = general(0);
pub(super) const RDX: PReg = general(2);

/// `rdi`, `rsi`, `rdx`, `rcx`, `r8` and `r9`.
pub(super) const ARGUMENTS: [PReg; 6] = [general(7), general(6), RDX, general(1), general(8), general(9)];

/// `rbx` and `r12` to `r15`. `rbp` holds the frame.
pub(super) const CALLEE_SAVED: [PReg; 5] = [general(3), general(12), general(13), general(14), general(15)];

/// QEMU 7 takes a gather's indices for zeros if they are in register 4, so they always get another.
const GATHER_INDICES: PReg = PReg::new(15, VECTOR);

/// The allocator counts the stack in these.
pub(super) const SLOT_BYTES: usize = 8;

/// The registers of a class that a call may change.
pub(super) fn caller_saved(class: RegClass, has_avx512: bool) -> PRegSet {
    let numbered = |numbers: std::ops::Range<usize>| numbers.map(|number| PReg::new(number, class)).collect();
    match class {
        GENERAL => ARGUMENTS.into_iter().chain([RAX, general(10), general(11)]).collect(),
        VECTOR => numbered(0..if has_avx512 { 32 } else { 16 }),
        // `k0` cannot mask an instruction.
        MASK => numbered(1..if has_avx512 { 8 } else { 1 }),
    }
}

pub(super) fn allocate<'a>(
    function: &Function,
    is_hurried: bool,
    context: &'a mut Ctx,
) -> Result<&'a Output, RegAllocError> {
    let preferred = [GENERAL, VECTOR, MASK].map(|class| caller_saved(class, function.has_avx512));
    let registers = MachineEnv {
        preferred_regs_by_class: preferred,
        non_preferred_regs_by_class: [CALLEE_SAVED.into_iter().collect(), PRegSet::empty(), PRegSet::empty()],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let options = RegallocOptions {
        verbose_log: false,
        validate_ssa: cfg!(debug_assertions),
        algorithm: if is_hurried { Algorithm::Fastalloc } else { Algorithm::Ion },
    };
    let call_clobbers = preferred[0] | preferred[1] | preferred[2];
    regalloc2::run_with_ctx(&Description::new(function, call_clobbers), &registers, &options, context)
}

struct Description<'a> {
    function: &'a Function,
    call_clobbers: PRegSet,
    operands: Vec<regalloc2::Operand>,
    /// Where each instruction's operands start, and where the last one's end.
    starts: Vec<usize>,
    successors: Vec<SmallVec<[Block; 2]>>,
    predecessors: Vec<SmallVec<[Block; 2]>>,
}

impl<'a> Description<'a> {
    fn new(function: &'a Function, call_clobbers: PRegSet) -> Self {
        let mut operands = Vec::with_capacity(3 * function.instructions.len());
        let mut starts = vec![0];
        for instruction in &function.instructions {
            let start = operands.len();
            for &operand in function.operands(instruction) {
                describe(operand, operands.len() - start, &mut operands);
            }
            starts.push(operands.len());
        }

        let mut successors = vec![SmallVec::new(); function.blocks.len()];
        let mut predecessors = successors.clone();
        for (from, block) in function.blocks.iter().enumerate() {
            for to in block.successors.iter().map(|&label| function.labels[label]) {
                successors[from].push(Block::new(to));
                predecessors[to].push(Block::new(from));
            }
        }
        Self { function, call_clobbers, operands, starts, successors, predecessors }
    }

    fn action(&self, instruction: Inst) -> Action {
        self.function.instructions[instruction.index()].action
    }
}

/// Adds the registers that the operand reads, and then the one that it writes. `position` is that of the first among
/// its instruction's.
fn describe(operand: Operand, position: usize, described: &mut Vec<regalloc2::Operand>) {
    use regalloc2::Operand as Constraint;
    match operand {
        Operand::ReadFixed(id, register) => described.push(Constraint::reg_fixed_use(id, register)),
        Operand::Memory(Memory { base: Some(base), index: Some((indices, _)), .. }) if indices.id.class() == VECTOR => {
            described.extend([Constraint::reg_use(base), Constraint::reg_fixed_use(indices.id, GATHER_INDICES)]);
        }
        Operand::ReadAnywhere(reg) => described.push(Constraint::any_use(reg.id)),
        _ => described.extend(operand.read().map(Constraint::reg_use)),
    }
    described.extend(operand.written().map(|id| match operand {
        Operand::WriteEarly(_) => Constraint::reg_def_at_start(id),
        Operand::Update(..) => Constraint::reg_reuse_def(id, position),
        Operand::WriteFixed(_, register) => Constraint::reg_fixed_def(id, register),
        _ => Constraint::reg_def(id),
    }));
}

impl regalloc2::Function for Description<'_> {
    fn num_insts(&self) -> usize {
        self.function.instructions.len()
    }

    fn num_blocks(&self) -> usize {
        self.function.blocks.len()
    }

    fn num_vregs(&self) -> usize {
        self.function.registers
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let range = &self.function.blocks[block.index()].instructions;
        InstRange::new(Inst::new(range.start), Inst::new(range.end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.successors[block.index()]
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.predecessors[block.index()]
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.function.blocks[block.index()].parameters
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.function.blocks[block.index()].arguments
    }

    fn is_ret(&self, instruction: Inst) -> bool {
        matches!(self.action(instruction), Action::Return)
    }

    fn is_branch(&self, instruction: Inst) -> bool {
        matches!(self.action(instruction), Action::Jump | Action::Branch(_))
    }

    fn inst_operands(&self, instruction: Inst) -> &[regalloc2::Operand] {
        &self.operands[self.starts[instruction.index()]..self.starts[instruction.index() + 1]]
    }

    fn inst_clobbers(&self, instruction: Inst) -> PRegSet {
        let instruction = &self.function.instructions[instruction.index()];
        if !matches!(instruction.action, Action::Call(_)) {
            return PRegSet::empty();
        }
        // The allocator takes a register as either a result or a clobber.
        let mut clobbers = self.call_clobbers;
        for &operand in self.function.operands(instruction) {
            if let Operand::WriteFixed(_, register) = operand {
                clobbers.remove(register);
            }
        }
        clobbers
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == VECTOR { self.function.vector_bytes / SLOT_BYTES } else { 1 }
    }
}
