//! Lays a function out: its constants, its blocks with the allocator's moves, and then the code that seldom runs.

use super::assembler::{Argument, Assembler, DISPLACEMENT_BYTES, Target, name_of};
use super::code::{Action, BLOCK_BYTES, Condition, Function, Label, MASK, Operand, VECTOR};
use super::frame::{Frame, STAGED_COUNT, STAGED_OPERANDS};
use super::opcodes::PXOR;
use crate::codegen::link::ALIGNMENT;
use crate::codegen::{CodegenError, MachineCode, Request};
use crate::loops::{Callee, KernelId};
use cranelift_codegen::binemit::Reloc;
use cranelift_entity::EntityRef;
use cranelift_module::{ModuleReloc, ModuleRelocTarget};
use hlojit_runtime::Symbol;
use iced_x86::{Code, Register};
use indexmap::IndexMap;
use regalloc2::{Allocation, Edit, Inst, Output, PReg, ProgPoint};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

/// The constants come first, behind a jump, so that their addresses are known when the code is encoded.
const CONSTANTS_OFFSET: usize = ALIGNMENT;

type Arguments = SmallVec<[Argument; 5]>;

/// Code for an [`Action::Mend`] whose condition holds.
struct Detour {
    start: Target,
    back: Target,
    function: Symbol,
    count: usize,
    bytes: usize,
    /// The result, and then the operands.
    registers: Arguments,
}

struct Emitter<'a> {
    function: &'a Function,
    allocation: &'a Output,
    request: Request,
    frame: Frame,
    code: Assembler,
    /// The start of each block.
    starts: Vec<Target>,
    failure: Option<Target>,
    detours: Vec<Detour>,
    relocations: Vec<ModuleReloc>,
}

pub(super) fn emit(function: &Function, allocation: &Output, request: Request) -> Result<MachineCode, CodegenError> {
    let mut code = Assembler::new(function.has_avx512, request.wants_listings);
    let mut emitter = Emitter {
        function,
        allocation,
        request,
        frame: Frame::new(function, allocation),
        starts: function.blocks.iter().map(|_| code.new_target()).collect(),
        code,
        failure: None,
        detours: Vec::new(),
        relocations: Vec::new(),
    };
    emitter.constants();
    emitter.blocks();
    emitter.rare_code();
    let (bytes, listing) = emitter.code.finish()?;
    Ok(MachineCode {
        role: request.role,
        frame_bytes: emitter.frame.bytes(),
        bytes,
        relocations: emitter.relocations,
        listings: listing.map(|assembly| [String::new(), assembly]),
    })
}

impl<'a> Emitter<'a> {
    fn constants(&mut self) {
        let constants = &self.function.constants;
        if !constants.is_empty() {
            self.code.jump(self.starts[0]);
            self.code.data(std::iter::repeat_n(0, CONSTANTS_OFFSET - self.code.len()));
            self.code.data(constants.iter().copied());
            // Code on a cache line of its own starts the same whatever precedes it.
            self.code.data(std::iter::repeat_n(0, constants.len().next_multiple_of(ALIGNMENT) - constants.len()));
        }
    }

    fn blocks(&mut self) {
        let mut placed = (0..self.function.blocks.len()).filter(|&block| !self.only_jumps(block)).collect::<Vec<_>>();
        placed.push(usize::MAX);
        for (&block, &following) in placed.iter().zip(&placed[1..]) {
            self.code.place(self.starts[block]);
            if block == 0 {
                self.frame.enter(&mut self.code);
            }
            for number in self.function.blocks[block].instructions.clone() {
                self.moves(ProgPoint::before(Inst::new(number)));
                self.instruction(number, &self.function.blocks[block].successors, following);
                self.moves(ProgPoint::after(Inst::new(number)));
            }
        }
    }

    fn edits_at(&self, point: ProgPoint) -> &'a [(ProgPoint, Edit)] {
        let edits = &self.allocation.edits;
        let later = &edits[edits.partition_point(|edit| edit.0 < point)..];
        &later[..later.iter().take_while(|edit| edit.0 == point).count()]
    }

    /// Each edge has a block for the allocator's moves, and most get none.
    fn only_jumps(&self, block: usize) -> bool {
        let first = self.function.blocks[block].instructions.start;
        matches!(self.function.instructions[first].action, Action::Jump)
            && self.edits_at(ProgPoint::before(Inst::new(first))).is_empty()
    }

    /// The first block that does something on the way from a label. Every loop has one, since it tests a condition.
    fn destination(&self, label: Label) -> usize {
        let mut block = self.function.labels[label];
        while self.only_jumps(block) {
            block = self.function.labels[self.function.blocks[block].successors[0]];
        }
        block
    }

    fn moves(&mut self, point: ProgPoint) {
        for &(_, Edit::Move { from, to }) in self.edits_at(point) {
            let class = from.as_reg().or(to.as_reg()).expect("the allocator moves through a register").class();
            let bytes = if class == VECTOR { self.function.vector_bytes } else { size_of::<u64>() };
            let [to, from] = [to, from].map(|place: Allocation| match place.as_stack() {
                Some(slot) => self.frame.slot(slot),
                None => name_of(register(place), bytes).into(),
            });
            self.code.copy(class, bytes, to, from);
        }
    }

    /// `following` is the block that lies after this instruction's.
    fn instruction(&mut self, number: usize, successors: &[Label], following: usize) {
        let instruction = &self.function.instructions[number];
        let operands = self.function.operands(instruction);
        let arguments = arguments(operands, self.allocation.inst_allocs(Inst::new(number)), &self.frame);
        match instruction.action {
            Action::Plain(code) | Action::Test(code) => self.code.put(code, &arguments),
            Action::Gather(code) => self.gather(code, operands, &arguments),
            Action::Mend { condition, function, count } => {
                let Operand::Update(result, _) = operands[0] else { unreachable!("mending updates its result") };
                let [start, back] = [(); 2].map(|()| self.code.new_target());
                self.code.jump_if(condition, start);
                self.code.place(back);
                self.detours.push(Detour { start, back, function, count, bytes: result.bytes, registers: arguments });
            }
            Action::AddressOf(kernel) => {
                self.code.put(Code::Lea_r64_m, &[arguments[0], Argument::at(Register::RIP, 0)]);
                self.refer_to(kernel, Reloc::X86PCRel4);
            }
            Action::Call(Callee::Runtime(symbol)) => {
                self.code.note(format_args!("  ; {}", Name(symbol)));
                self.frame.call_address(&mut self.code, symbol.address(self.request.machine.target));
            }
            Action::Call(Callee::Kernel(kernel) | Callee::Outlined(kernel)) => {
                self.frame.clear_upper_halves(&mut self.code);
                self.code.branch_to_nowhere(Code::Call_rel32_64, &kernel);
                self.refer_to(kernel, Reloc::X86CallPCRel4);
            }
            Action::FailIf(condition) => {
                let failure = *self.failure.get_or_insert_with(|| self.code.new_target());
                self.code.jump_if(condition, failure);
            }
            Action::Enter => {}
            Action::Jump => self.go_to(self.destination(successors[0]), following),
            Action::Branch(condition) => self.branch(condition, [successors[0], successors[1]], following),
            Action::Return => self.frame.leave(&mut self.code, 0),
        }
    }

    fn go_to(&mut self, block: usize, following: usize) {
        if block != following {
            self.code.jump(self.starts[block]);
        }
    }

    fn branch(&mut self, condition: Condition, labels: [Label; 2], following: usize) {
        let [yes, no] = labels.map(|label| self.destination(label));
        let (condition, taken, otherwise) =
            if yes == following { (condition.negated(), no, yes) } else { (condition, yes, no) };
        self.code.jump_if(condition, self.starts[taken]);
        self.go_to(otherwise, following);
    }

    /// A gather uses up its mask, and waits for the old value of its result unless that was cleared.
    fn gather(&mut self, code: Code, operands: &[Operand], arguments: &[Argument]) {
        let Operand::WriteEarly(wanted) = operands[0] else { unreachable!("a gather starts with its result") };
        let &[result, Argument::Register(spare), mask, memory] = arguments else {
            unreachable!("it has four operands")
        };
        let has_avx512 = self.function.has_avx512;
        self.code.put(PXOR.code(wanted.bytes.max(BLOCK_BYTES), has_avx512), &[result; 3]);
        self.code.copy(if has_avx512 { MASK } else { VECTOR }, wanted.bytes, spare.into(), mask);
        let mask = if has_avx512 { Argument::Under(spare, false) } else { spare.into() };
        self.code.put(code, &[result, memory, mask]);
    }

    /// Has the linker fill in the displacement that the code ends with. A kernel's number is its function's.
    fn refer_to(&mut self, kernel: KernelId, kind: Reloc) {
        self.relocations.push(ModuleReloc {
            offset: (self.code.len() - DISPLACEMENT_BYTES) as u32,
            kind,
            name: ModuleRelocTarget::user(0, kernel.index() as u32),
            addend: -(DISPLACEMENT_BYTES as i64),
        });
    }

    fn rare_code(&mut self) {
        if let Some(failure) = self.failure {
            self.code.place(failure);
            self.frame.leave(&mut self.code, 1);
        }
        let mut subroutines = IndexMap::<_, _, FxBuildHasher>::default();
        for Detour { start, back, function, count, bytes, registers } in std::mem::take(&mut self.detours) {
            let (result, operands) = (registers[0], &registers[1..]);
            let (subroutine, _) =
                *subroutines.entry(function).or_insert_with(|| (self.code.new_target(), operands.len()));
            self.code.place(start);
            for (&operand, offset) in operands.iter().zip(STAGED_OPERANDS) {
                self.code.copy(VECTOR, bytes, Argument::on_stack(offset), operand);
            }
            self.code.put(Code::Mov_rm64_imm32, &[Argument::on_stack(STAGED_COUNT), Argument::number(count as i64)]);
            self.code.branch(Code::Call_rel32_64, subroutine);
            self.code.copy(VECTOR, bytes, result, Argument::on_stack(STAGED_OPERANDS[0]));
            self.code.jump(back);
        }
        for (function, (start, operands)) in subroutines {
            self.code.place(start);
            self.code.note(format_args!("  ; {}", Name(function)));
            let address = function.address(self.request.machine.target);
            self.frame.call_preserving_registers(&mut self.code, address, operands);
        }
    }
}

/// Looks a symbol's name up only if it is listed.
struct Name(Symbol);

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.name())
    }
}

fn register(place: Allocation) -> PReg {
    place.as_reg().expect("the operand asks for a register")
}

/// The operands that an instruction names, with the registers that they were given.
fn arguments(operands: &[Operand], places: &[Allocation], frame: &Frame) -> Arguments {
    let mut places = places.iter().copied().peekable();
    let mut arguments = Arguments::new();
    for &operand in operands {
        if let Some(slot) =
            places.peek().and_then(|place| place.as_stack()).filter(|_| matches!(operand, Operand::ReadAnywhere(_)))
        {
            places.next();
            arguments.push(frame.slot(slot));
            continue;
        }
        let mut next = |bytes: usize| name_of(register(places.next().expect("each register has a place")), bytes);
        let argument = match operand {
            Operand::Read(reg) | Operand::ReadAnywhere(reg) | Operand::Write(reg) | Operand::WriteEarly(reg) => {
                next(reg.bytes).into()
            }
            Operand::Update(reg, _) => {
                let [old, new] = [(); 2].map(|()| next(reg.bytes));
                debug_assert_eq!(old, new);
                new.into()
            }
            Operand::Again => arguments[0],
            Operand::Memory(memory) if memory.base.is_none() => {
                Argument::at(Register::RIP, CONSTANTS_OFFSET as i32 + memory.displacement)
            }
            Operand::Memory(memory) => {
                let base = next(size_of::<u64>());
                let (index, scale) = memory.index.map_or((Register::None, 1), |(reg, scale)| (next(reg.bytes), scale));
                Argument::Memory { base, index, scale, displacement: memory.displacement }
            }
            Operand::Immediate(kind, value) => Argument::Immediate(kind, value),
            Operand::Under(_, zeroes) => Argument::Under(next(size_of::<u64>()), zeroes),
            Operand::ReadFixed(..) | Operand::WriteFixed(..) => {
                next(size_of::<u64>());
                continue;
            }
        };
        arguments.push(argument);
    }
    arguments
}
