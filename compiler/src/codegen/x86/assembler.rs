//! Encodes instructions on real registers, and lists them if asked to.

use super::code::{BLOCK_BYTES, Condition, GENERAL, MASK, VECTOR};
use super::opcodes::{MOVUPS_LOAD, MOVUPS_STORE};
use crate::codegen::CodegenError;
use cranelift_entity::{PrimaryMap, entity_impl};
use iced_x86::{Code, Encoder, FastFormatter, Instruction, OpKind, Register};
use regalloc2::{PReg, RegClass};
use std::fmt::Write;

/// The bytes of the displacement with which a jump, a call or a reference to a function ends.
pub(super) const DISPLACEMENT_BYTES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Target(u32);
entity_impl!(Target, ".L");

#[derive(Clone, Copy)]
pub(super) enum Argument {
    Register(Register),
    /// With `rip` as the base, the displacement counts from the start of the function.
    Memory {
        base: Register,
        index: Register,
        scale: u32,
        displacement: i32,
    },
    Immediate(OpKind, i64),
    /// A mask register, and whether the other lanes become zero.
    Under(Register, bool),
}

impl Argument {
    pub fn at(base: Register, displacement: i32) -> Self {
        Self::Memory { base, index: Register::None, scale: 1, displacement }
    }

    pub fn on_stack(offset: usize) -> Self {
        Self::at(Register::RSP, offset as i32)
    }

    /// An immediate of 32 bits for an instruction on 64.
    pub fn number(value: i64) -> Self {
        Self::Immediate(OpKind::Immediate32to64, value)
    }
}

impl From<Register> for Argument {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

/// The name of the first `bytes` of a register.
pub(super) fn name_of(register: PReg, bytes: usize) -> Register {
    let number = register.hw_enc() as u32;
    let first = match (register.class(), bytes) {
        // `ah` to `bh` lie between `bl` and `spl`.
        (GENERAL, 1) if number >= 4 => Register::AH,
        (GENERAL, 1) => Register::AL,
        (GENERAL, 2) => Register::AX,
        (GENERAL, 4) => Register::EAX,
        (GENERAL, _) => Register::RAX,
        (VECTOR, ..=BLOCK_BYTES) => Register::XMM0,
        (VECTOR, 32) => Register::YMM0,
        (VECTOR, _) => Register::ZMM0,
        (MASK, _) => Register::K0,
    };
    first + number
}

pub(super) struct Assembler {
    pub has_avx512: bool,
    encoder: Encoder,
    length: usize,
    offsets: PrimaryMap<Target, usize>,
    /// The end of each jump, and where it goes.
    jumps: Vec<(usize, Target)>,
    listing: Option<(FastFormatter, String)>,
    /// Only a fault in the tables can cause one, so the first is kept for the end.
    error: Option<String>,
}

impl Assembler {
    pub fn new(has_avx512: bool, wants_listing: bool) -> Self {
        Self {
            has_avx512,
            encoder: Encoder::new(64),
            length: 0,
            offsets: PrimaryMap::new(),
            jumps: Vec::new(),
            listing: wants_listing.then(|| (FastFormatter::new(), String::new())),
            error: None,
        }
    }

    /// The code, and its listing if that was asked for.
    pub fn finish(mut self) -> Result<(Vec<u8>, Option<String>), CodegenError> {
        if let Some(error) = self.error {
            return Err(CodegenError::Encoding(error));
        }
        let mut bytes = self.encoder.take_buffer();
        for (end, target) in self.jumps {
            let distance = self.offsets[target] as i32 - end as i32;
            bytes[end - DISPLACEMENT_BYTES..end].copy_from_slice(&distance.to_le_bytes());
        }
        Ok((bytes, self.listing.map(|(_, text)| text)))
    }

    pub fn len(&self) -> usize {
        self.length
    }

    pub fn data(&mut self, bytes: impl IntoIterator<Item = u8>) {
        for byte in bytes {
            self.encoder.write_u8(byte);
            self.length += 1;
        }
    }

    pub fn new_target(&mut self) -> Target {
        self.offsets.push(usize::MAX)
    }

    pub fn place(&mut self, target: Target) {
        self.offsets[target] = self.length;
        self.note(format_args!("{target}:"));
    }

    /// Adds a line to the listing.
    pub fn note(&mut self, line: std::fmt::Arguments<'_>) {
        if let Some((_, text)) = &mut self.listing {
            writeln!(text, "{line}").expect("a string takes any text");
        }
    }

    pub fn jump(&mut self, target: Target) {
        self.branch(Code::Jmp_rel32_64, target);
    }

    pub fn jump_if(&mut self, condition: Condition, target: Target) {
        self.branch(condition.instructions().jump, target);
    }

    pub fn branch(&mut self, code: Code, target: Target) {
        self.branch_to_nowhere(code, &target);
        self.jumps.push((self.length, target));
    }

    /// A jump or a call whose displacement is filled in later.
    pub fn branch_to_nowhere(&mut self, code: Code, name: &dyn std::fmt::Display) {
        let mut instruction = Instruction::new();
        instruction.set_code(code);
        instruction.set_op0_kind(OpKind::NearBranch64);
        self.encode(&instruction);
        if self.listing.is_some() {
            self.note(format_args!("  {} {name}", format!("{:?}", code.mnemonic()).to_lowercase()));
        }
    }

    pub fn put(&mut self, code: Code, arguments: &[Argument]) {
        let mut instruction = Instruction::new();
        instruction.set_code(code);
        for (position, &argument) in (0..).zip(arguments) {
            match argument {
                Argument::Register(register) => instruction.set_op_register(position, register),
                Argument::Memory { base, index, scale, displacement } => {
                    instruction.set_op_kind(position, OpKind::Memory);
                    instruction.set_memory_base(base);
                    instruction.set_memory_index(index);
                    instruction.set_memory_index_scale(scale);
                    instruction.set_memory_displacement64(i64::from(displacement) as u64);
                    // The encoder takes more than one byte where it must.
                    instruction.set_memory_displ_size(u32::from(displacement != 0));
                }
                Argument::Immediate(kind, value) => {
                    instruction.set_op_kind(position, kind);
                    instruction.set_immediate_i64(position, value);
                }
                Argument::Under(mask, zeroes) => {
                    instruction.set_op_mask(mask);
                    instruction.set_zeroing_masking(zeroes);
                }
            }
        }
        self.encode(&instruction);
        if let Some((formatter, text)) = &mut self.listing {
            text.push_str("  ");
            formatter.format(&instruction, text);
            text.push('\n');
        }
    }

    /// Copies the first `bytes` of a register, to or from another or memory.
    pub fn copy(&mut self, class: RegClass, bytes: usize, to: Argument, from: Argument) {
        let is_store = matches!(to, Argument::Memory { .. });
        let code = match (class, is_store) {
            (GENERAL, false) => Code::Mov_r64_rm64,
            (GENERAL, true) => Code::Mov_rm64_r64,
            (VECTOR, false) => MOVUPS_LOAD.code(bytes, self.has_avx512),
            (VECTOR, true) => MOVUPS_STORE.code(bytes, self.has_avx512),
            (MASK, false) => Code::VEX_Kmovq_kr_km64,
            (MASK, true) => Code::VEX_Kmovq_m64_kr,
        };
        self.put(code, &[to, from]);
    }

    fn encode(&mut self, instruction: &Instruction) {
        match self.encoder.encode(instruction, self.length as u64) {
            Ok(length) => self.length += length,
            Err(error) => _ = self.error.get_or_insert_with(|| format!("{:?}: {error}", instruction.code())),
        }
    }
}
