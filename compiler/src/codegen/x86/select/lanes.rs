//! Moves between scalars and lanes, and tables.

use super::super::code::{BLOCK_BYTES, GENERAL, Memory, Operand, Reg};
use super::super::opcodes::*;
use super::{Selector, by_size};
use crate::loops::Type;
use crate::vector::{Register, RegisterType, TABLE_ENTRIES};
use iced_x86::Code;

pub(super) const BROADCASTS: [Opcode; 4] = [PBROADCASTB, PBROADCASTW, PBROADCASTD, PBROADCASTQ];

impl Selector<'_> {
    /// From a general register.
    pub(super) fn move_into_vector(&mut self, scalar: Register) -> Reg {
        let bytes = self.size(self.ty(scalar));
        let source = self.source(scalar, bytes);
        self.vector(if bytes == 4 { MOVD_IN } else { MOVQ_IN }, BLOCK_BYTES, &[source])
    }

    pub(super) fn move_out_of_vector(&mut self, vector: Reg, bytes: usize) -> Reg {
        let (opcode, bytes) = if bytes == 8 { (MOVQ_OUT, 8) } else { (MOVD_OUT, 4) };
        self.code.define(
            self.encoding(opcode, BLOCK_BYTES),
            GENERAL,
            bytes,
            &[Operand::Read(vector.sized(BLOCK_BYTES))],
        )
    }

    pub(super) fn splat(&mut self, scalar: Register, ty: RegisterType) -> Reg {
        let source = match self.source(scalar, ty.lane_bytes()) {
            Operand::Read(reg) if reg.id.class() == GENERAL => Operand::Read(self.move_into_vector(scalar)),
            source => source,
        };
        self.vector(BROADCASTS[by_size(ty.lane_bytes())], ty.bytes(), &[source])
    }

    /// Into a vector of one block, and not into its first lane.
    pub(super) fn insert(&mut self, [vector, scalar]: [Register; 2], lane: usize) -> Reg {
        let ty = self.ty(scalar);
        let (vector, source) = (self.read(vector), self.source(scalar, ty.bytes()));
        match (ty.element, source) {
            (Type::F32, _) => self.vector(INSERTPS, BLOCK_BYTES, &[vector, source, Operand::byte(lane << 4)]),
            (Type::F64, Operand::Memory(_)) => self.vector(MOVHPS_LOAD, BLOCK_BYTES, &[vector, source]),
            (Type::F64, _) => self.vector(PUNPCKLQDQ, BLOCK_BYTES, &[vector, source]),
            _ => {
                let opcode = [PINSRB, PINSRW, PINSRD, PINSRQ][by_size(ty.bytes())];
                self.vector(opcode, BLOCK_BYTES, &[vector, source, Operand::byte(lane)])
            }
        }
    }

    /// From the first block.
    pub(super) fn extract(&mut self, vector: Register, lane: usize, ty: RegisterType) -> Reg {
        let vector = self.register(vector).sized(BLOCK_BYTES);
        if ty.element.is_float() {
            let first = lane * ty.bytes();
            let byte = |at: usize| (first + at % ty.bytes()) as u8;
            return self.permute(vector, &Vec::from_iter((0..BLOCK_BYTES).map(byte)));
        }
        if lane == 0 {
            return self.move_out_of_vector(vector, ty.bytes());
        }
        let code = self.encoding([PEXTRB, PEXTRW, PEXTRD, PEXTRQ][by_size(ty.bytes())], BLOCK_BYTES);
        self.code.define(code, GENERAL, self.size(ty), &[Operand::Read(vector), Operand::byte(lane)])
    }

    pub(super) fn look_up(&mut self, indices: Register, table: &[u64; TABLE_ENTRIES], ty: RegisterType) -> Reg {
        let table: Vec<u8> =
            table.iter().flat_map(|entry| entry.to_le_bytes().into_iter().take(ty.lane_bytes())).collect();
        let indices = self.register(indices);
        let (low, high) = table.split_at(table.len() / 2);
        match (ty.lane_bytes(), self.has_avx512()) {
            (1, _) => {
                let in_each_block = self.vector_constant(table.repeat(ty.bytes() / BLOCK_BYTES));
                self.vector(PSHUFB, ty.bytes(), &[Operand::Read(in_each_block), Operand::Read(indices)])
            }
            (4, true) => self.permute_constant(indices, &table),
            (4, false) => {
                let [low, high] = [low, high].map(|half| Operand::Read(self.permute_constant(indices, half)));
                // Bit 3 of the index chooses the half.
                let bytes = table.len() / 2;
                let in_sign = self.vector(PSLLD, bytes, &[Operand::Read(indices.sized(bytes)), Operand::byte(28)]);
                self.vector(BLENDVPS, bytes, &[low, high, Operand::Read(in_sign)])
            }
            (_, true) => {
                let bytes = table.len() / 2;
                let first = self.vector_constant(low.into());
                let operands = [Operand::Read(indices.sized(bytes)), Operand::Memory(self.code.constant(high.into()))];
                self.code.update(self.encoding(PERMT2Q, bytes), first, &operands)
            }
            (_, false) => self.gather_from_table(indices, table, ty),
        }
    }

    /// Picks 32-bit lanes from one register's worth of constants.
    fn permute_constant(&mut self, indices: Reg, lanes: &[u8]) -> Reg {
        let operands = [Operand::Read(indices.sized(lanes.len())), Operand::Memory(self.code.constant(lanes.into()))];
        self.vector(PERMD, lanes.len(), &operands)
    }

    fn gather_from_table(&mut self, indices: Reg, table: Vec<u8>, ty: RegisterType) -> Reg {
        let last = self.code.constant((TABLE_ENTRIES as u64 - 1).to_le_bytes().repeat(ty.lanes()));
        let within = self.vector(PAND, ty.bytes(), &[Operand::Read(indices), Operand::Memory(last)]);
        let table = Operand::Memory(self.code.constant(table));
        let base = self.code.define(Code::Lea_r64_m, GENERAL, size_of::<usize>(), &[table]);
        let memory = Memory { base: Some(base.id), index: Some((within, ty.lane_bytes() as u32)), displacement: 0 };
        self.gather_from(PGATHERQQ, memory, ty.lanes(), ty)
    }
}
