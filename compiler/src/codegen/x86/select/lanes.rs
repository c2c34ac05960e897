//! Moves between scalars and lanes, and tables.

use super::super::code::{BLOCK_BYTES, GENERAL, Operand, Reg};
use super::super::opcodes::*;
use super::{Selector, by_size};
use crate::loops::Type;
use crate::vector::{Register, RegisterType, TABLE_ENTRIES};

const AVX2_BYTES: usize = 32;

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
            (4, false) => self.search_table(indices, &table),
            (_, true) => {
                let bytes = table.len() / 2;
                let first = self.vector_constant(low.into());
                let operands = [Operand::Read(indices.sized(bytes)), Operand::Memory(self.code.constant(high.into()))];
                self.code.update(self.encoding(PERMT2Q, bytes), first, &operands)
            }
            (_, false) => {
                // Each lane is two words, so its index `i` becomes `2 i` and `2 i + 1`.
                let bytes = AVX2_BYTES;
                let both = self.permute(indices, &Vec::from_iter((0..bytes as u8).map(|at| at / 8 * 8 + at % 4)));
                let doubled = self.vector(PADDD, bytes, &[Operand::Read(both); 2]);
                let odd = self.code.constant((1_u64 << 32).to_le_bytes().repeat(bytes / 8));
                let words = self.vector(POR, bytes, &[Operand::Read(doubled), Operand::Memory(odd)]);
                self.search_table(words, &table)
            }
        }
    }

    /// Picks 32-bit lanes from one register's worth of constants.
    fn permute_constant(&mut self, indices: Reg, lanes: &[u8]) -> Reg {
        let operands = [Operand::Read(indices.sized(lanes.len())), Operand::Memory(self.code.constant(lanes.into()))];
        self.vector(PERMD, lanes.len(), &operands)
    }

    /// Picks words from a table of any size with AVX2. A gather would take several times as long.
    fn search_table(&mut self, indices: Reg, table: &[u8]) -> Reg {
        if table.len() == AVX2_BYTES {
            return self.permute_constant(indices, table);
        }
        let (low, high) = table.split_at(table.len() / 2);
        let [low, high] = [low, high].map(|half| Operand::Read(self.search_table(indices, half)));
        // A blend goes by the sign, into which the bit that tells the halves apart is shifted.
        let bit = (table.len() / 2 / Type::I32.bytes()).ilog2() as usize;
        let sign = self.vector(PSLLD, AVX2_BYTES, &[Operand::Read(indices.sized(AVX2_BYTES)), Operand::byte(31 - bit)]);
        self.vector(BLENDVPS, AVX2_BYTES, &[low, high, Operand::Read(sign)])
    }
}
