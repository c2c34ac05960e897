//! Loads and stores. No access touches a byte beyond its lanes.

mod load;
mod store;

use super::emitter::{Emitter, Register};
use crate::loops::Address;
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, types};

const FLAGS: MemFlagsData = MemFlagsData::new().with_notrap();

/// Splits the bytes of a partial vector into powers of two, as offsets and integer types.
fn pieces(bytes: usize) -> impl Iterator<Item = (usize, ir::Type)> {
    let sizes = [types::I64, types::I32, types::I16, types::I8].into_iter();
    sizes.filter(move |ty| bytes & ty.bytes() as usize != 0).map(move |ty| (bytes & !(2 * ty.bytes() as usize - 1), ty))
}

fn vector_of(lane: ir::Type) -> ir::Type {
    lane.by(16 / lane.bytes()).expect("a power of two")
}

impl Emitter<'_> {
    /// The pointer and an offset that fits an instruction, with room for a vector after it.
    fn locate(&mut self, address: Address) -> (Register, i32) {
        let pointer = self.scalar(address.pointer);
        match i32::try_from(address.displacement) {
            Ok(offset) if offset < i32::MAX - 16 => (pointer, offset),
            _ => (self.emit(pointer.depth, |cursor| cursor.ins().iadd_imm_s(pointer.value, address.displacement)), 0),
        }
    }
}
