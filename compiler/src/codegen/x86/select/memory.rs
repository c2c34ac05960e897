//! Addresses, loads and stores.

use super::super::code::{Action, GENERAL, MASK, Memory, Operand, Reg, VECTOR};
use super::super::opcodes::*;
use super::{Selector, by_size, vector_load};
use crate::loops::Signedness::{Signed, Unsigned};
use crate::loops::{Cell, Primitive, Type};
use crate::vector::{Access, Op, Register, RegisterType};
use iced_x86::Code;

/// An address can scale its index by up to 8.
const MAX_INDEX_SHIFT: u64 = 3;

/// A constant with more uses is loaded into a register that they share, which spares the load ports.
const MAX_FOLDED_CONSTANT_USES: u32 = 1;

impl Selector<'_> {
    fn address(&mut self, pointer: Register, offset: i64) -> Memory {
        let displacement = offset as i32;
        let Some(&[base, addend]) = self.applied_here(pointer, Primitive::Add) else {
            return Memory { base: Some(self.register(pointer).id), index: None, displacement };
        };
        Memory { displacement, ..self.sum(base, addend) }
    }

    /// The sum of two general registers, as an address.
    pub(super) fn sum(&mut self, base: Register, addend: Register) -> Memory {
        let shifted = self.applied_here(addend, Primitive::ShiftLeft).and_then(|operands| {
            let count = self.function.uniform_bits(operands[1]).filter(|&count| count <= MAX_INDEX_SHIFT)?;
            Some((operands[0], 1 << count))
        });
        let (index, scale) = shifted.unwrap_or((addend, 1));
        let index = self.register(index).sized(Type::I64.bytes());
        Memory { base: Some(self.register(base).id), index: Some((index, scale)), displacement: 0 }
    }

    /// The load, if the register's first `bytes` are still in memory and no other op reads them.
    fn foldable_load(&self, register: Register, bytes: usize) -> Option<Access> {
        let original = self.original(register);
        let &Op::Load(access @ Access { cell: Cell::Whole(_), .. }) = self.op(original) else { return None };
        (self.uses[original] == 1 && self.positions[original] == self.now && access.bytes() >= bytes).then_some(access)
    }

    fn is_foldable_constant(&self, register: Register) -> bool {
        let original = self.original(register);
        matches!(self.op(original), Op::Constant(_))
            && self.class(self.ty(original)) == VECTOR
            && self.uses[original] <= MAX_FOLDED_CONSTANT_USES
    }

    pub(super) fn is_in_memory(&self, register: Register, bytes: usize) -> bool {
        self.is_foldable_constant(register) || self.foldable_load(register, bytes).is_some()
    }

    /// Where an instruction can read the register's first `bytes` without a load of their own.
    pub(super) fn in_memory(&mut self, register: Register, bytes: usize) -> Option<Memory> {
        if self.is_foldable_constant(register) {
            let mut constant = self.function.constant_bytes(self.original(register))?;
            constant.resize(bytes, 0);
            return Some(self.code.constant(constant));
        }
        let access = self.foldable_load(register, bytes)?;
        Some(self.address(access.pointer, access.offset))
    }

    pub(super) fn load(&mut self, access: Access, ty: RegisterType) -> Reg {
        let memory = Operand::Memory(self.address(access.pointer, access.offset));
        if self.class(ty) == GENERAL {
            let signedness = if let Cell::Byte(own) | Cell::Half(own) = access.cell { own } else { Unsigned };
            let code = match (access.cell.size(), signedness) {
                (1, Signed) => Code::Movsx_r32_rm8,
                (1, Unsigned) => Code::Movzx_r32_rm8,
                (2, Signed) => Code::Movsx_r32_rm16,
                (2, Unsigned) => Code::Movzx_r32_rm16,
                (4, _) => Code::Mov_r32_rm32,
                _ => Code::Mov_r64_rm64,
            };
            return self.code.define(code, GENERAL, self.size(ty), &[memory]);
        }
        if access.count == ty.lanes() {
            return self.vector(vector_load(ty.bytes()), ty.bytes(), &[memory]);
        }
        let mask = self.first_lanes(access.count, ty);
        let opcode = [MOVDQU8_LOAD, MOVDQU16_LOAD, MOVDQU32_LOAD, MOVDQU64_LOAD][by_size(ty.lane_bytes())];
        self.vector(opcode, ty.bytes(), &[memory, Operand::Under(mask.id, true)])
    }

    pub(super) fn store(&mut self, access: Access, value: Register) {
        let ty = self.ty(value);
        let source = self.register(value);
        let memory = Operand::Memory(self.address(access.pointer, access.offset));
        if self.class(ty) == GENERAL {
            let codes = [Code::Mov_rm8_r8, Code::Mov_rm16_r16, Code::Mov_rm32_r32, Code::Mov_rm64_r64];
            let size = access.cell.size();
            return self.code.push(Action::Plain(codes[by_size(size)]), [memory, Operand::Read(source.sized(size))]);
        }
        let mask = (access.count < ty.lanes()).then(|| Operand::Under(self.first_lanes(access.count, ty).id, false));
        let opcode = match ty.bytes() {
            _ if mask.is_some() => {
                [MOVDQU8_STORE, MOVDQU16_STORE, MOVDQU32_STORE, MOVDQU64_STORE][by_size(ty.lane_bytes())]
            }
            4 => MOVSS_STORE,
            8 => MOVSD_STORE,
            _ => MOVUPS_STORE,
        };
        let action = Action::Plain(self.encoding(opcode, ty.bytes()));
        self.code.push(action, [memory, Operand::Read(source)].into_iter().chain(mask));
    }

    pub(super) fn gather(
        &mut self,
        [pointer, indices]: [Register; 2],
        offset: i64,
        count: usize,
        ty: RegisterType,
    ) -> Reg {
        let indices = self.register(indices).sized(ty.lanes() * Type::I32.bytes());
        let memory = Memory {
            base: Some(self.register(pointer).id),
            index: Some((indices, ty.lane_bytes() as u32)),
            displacement: offset as i32,
        };
        let opcode = if ty.lane_bytes() == 4 { PGATHERDD } else { PGATHERDQ };
        let mask = self.first_lanes(count, ty);
        let result = self.code.new_register(VECTOR, ty.bytes());
        let spare = self.code.new_register(if self.has_avx512() { MASK } else { VECTOR }, ty.bytes());
        let operands =
            [Operand::WriteEarly(result), Operand::WriteEarly(spare), Operand::Read(mask), Operand::Memory(memory)];
        self.code.push(Action::Gather(self.encoding(opcode, ty.bytes())), operands);
        result
    }
}
