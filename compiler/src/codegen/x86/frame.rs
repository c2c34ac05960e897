//! A function's frame, and the code that makes it, leaves it and calls out of it.
//!
//! From the top: the caller's `rbp`, the saved registers, padding to a cache line, the spill slots, and the staging
//! area of a function that mends lanes.

use super::allocate::{ARGUMENTS, CALLEE_SAVED, SLOT_BYTES, caller_saved};
use super::assembler::{Argument, Assembler, name_of};
use super::code::{Action, BLOCK_BYTES, Function, GENERAL, MASK, VECTOR};
use iced_x86::Register::{EAX, R11, RBP, RSP};
use iced_x86::{Code, OpKind};
use regalloc2::{Edit, Output, PReg, SpillSlot};

/// The size of the widest register. A spill that is not aligned to it costs two accesses.
const ALIGNMENT: usize = 64;

/// A frame is touched this often, so that it cannot step over the stack's guard page.
const PAGE_BYTES: usize = 4096;

/// Where the operands and the number of lanes of a function that mends are staged. The result replaces the first.
pub(super) const STAGED_OPERANDS: [usize; 2] = [0, ALIGNMENT];
pub(super) const STAGED_COUNT: usize = 2 * ALIGNMENT;
const STAGING_BYTES: usize = 3 * ALIGNMENT;

pub(super) struct Frame {
    saved: Vec<PReg>,
    staging_bytes: usize,
    /// Below the padding.
    local_bytes: usize,
    vector_bytes: usize,
}

impl Frame {
    pub fn new(function: &Function, allocation: &Output) -> Self {
        let moved_into = allocation.edits.iter().map(|(_, Edit::Move { to, .. })| to);
        let used: regalloc2::PRegSet =
            allocation.allocs.iter().chain(moved_into).filter_map(|at| at.as_reg()).collect();
        let mends = function.instructions.iter().any(|instruction| matches!(instruction.action, Action::Mend { .. }));
        let staging_bytes = if mends { STAGING_BYTES } else { 0 };
        Self {
            saved: CALLEE_SAVED.into_iter().filter(|&register| used.contains(register)).collect(),
            staging_bytes,
            local_bytes: staging_bytes + (allocation.num_spillslots * SLOT_BYTES).next_multiple_of(ALIGNMENT),
            vector_bytes: function.vector_bytes,
        }
    }

    /// At most.
    pub fn bytes(&self) -> usize {
        self.saved.len() * SLOT_BYTES + ALIGNMENT + self.local_bytes
    }

    pub fn slot(&self, slot: SpillSlot) -> Argument {
        Argument::on_stack(self.staging_bytes + slot.index() * SLOT_BYTES)
    }

    pub fn enter(&self, code: &mut Assembler) {
        code.put(Code::Push_r64, &[RBP.into()]);
        code.put(Code::Mov_r64_rm64, &[RBP.into(), RSP.into()]);
        self.saved.iter().for_each(|&register| code.put(Code::Push_r64, &[whole(register)]));
        code.put(Code::And_rm64_imm32, &[RSP.into(), Argument::number(-(ALIGNMENT as i64))]);
        let step = PAGE_BYTES - ALIGNMENT;
        for start in (0..self.local_bytes).step_by(step) {
            if start > 0 {
                code.put(Code::Test_rm32_r32, &[Argument::on_stack(0), EAX.into()]);
            }
            let bytes = step.min(self.local_bytes - start);
            code.put(Code::Sub_rm64_imm32, &[RSP.into(), Argument::number(bytes as i64)]);
        }
    }

    pub fn leave(&self, code: &mut Assembler, status: i64) {
        self.clear_upper_halves(code);
        code.put(Code::Mov_r32_imm32, &[EAX.into(), Argument::Immediate(OpKind::Immediate32, status)]);
        code.put(Code::Lea_r64_m, &[RSP.into(), Argument::at(RBP, -((self.saved.len() * SLOT_BYTES) as i32))]);
        self.saved.iter().rev().for_each(|&register| code.put(Code::Pop_r64, &[whole(register)]));
        code.put(Code::Pop_r64, &[RBP.into()]);
        code.put(Code::Retnq, &[]);
    }

    /// Other code may be SSE, which is slow on some processors while the upper halves of registers are in use.
    pub fn clear_upper_halves(&self, code: &mut Assembler) {
        if self.vector_bytes > BLOCK_BYTES {
            code.put(Code::VEX_Vzeroupper, &[]);
        }
    }

    /// Calls by absolute address, since the runtime may lie further away than a relative call reaches.
    pub fn call_address(&self, code: &mut Assembler, address: usize) {
        self.clear_upper_halves(code);
        code.put(Code::Mov_r64_imm64, &[R11.into(), Argument::Immediate(OpKind::Immediate64, address as i64)]);
        code.put(Code::Call_rm64, &[R11.into()]);
    }

    /// A subroutine that applies a mathematical function to the staged operands, and changes no register. The allocator
    /// then need not know of the call, and the code around it spills nothing for a case that is rare.
    pub fn call_preserving_registers(&self, code: &mut Assembler, address: usize, operands: usize) {
        let mut saved = Vec::new();
        let mut end = 0;
        for (class, bytes) in [(VECTOR, self.vector_bytes), (MASK, SLOT_BYTES), (GENERAL, SLOT_BYTES)] {
            for register in caller_saved(class, code.has_avx512) {
                saved.push((class, bytes, Argument::from(name_of(register, bytes)), Argument::on_stack(end)));
                end += bytes;
            }
        }
        // With the return address, this keeps the stack aligned.
        let frame_above = (end + SLOT_BYTES).next_multiple_of(ALIGNMENT);
        let own_bytes = Argument::number((frame_above - SLOT_BYTES) as i64);

        code.put(Code::Sub_rm64_imm32, &[RSP.into(), own_bytes]);
        saved.iter().for_each(|&(class, bytes, register, slot)| code.copy(class, bytes, slot, register));
        let pointers = [STAGED_OPERANDS[0]].into_iter().chain(STAGED_OPERANDS.into_iter().take(operands));
        for (register, offset) in ARGUMENTS.into_iter().zip(pointers) {
            code.put(Code::Lea_r64_m, &[whole(register), Argument::on_stack(frame_above + offset)]);
        }
        code.put(Code::Mov_r64_rm64, &[whole(ARGUMENTS[1 + operands]), Argument::on_stack(frame_above + STAGED_COUNT)]);
        self.call_address(code, address);
        saved.iter().for_each(|&(class, bytes, register, slot)| code.copy(class, bytes, register, slot));
        code.put(Code::Add_rm64_imm32, &[RSP.into(), own_bytes]);
        code.put(Code::Retnq, &[]);
    }
}

fn whole(register: PReg) -> Argument {
    name_of(register, SLOT_BYTES).into()
}
