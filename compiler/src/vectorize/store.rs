//! Stores, with as many cells in each as lie side by side.

use super::Vectorizer;
use crate::loops::{Address, Cell, Type, Value};
use crate::vector::{Instruction, Register};

/// What one store writes.
struct Write {
    first: Address,
    cell: Cell,
    count: usize,
    register: Register,
}

impl Vectorizer<'_> {
    pub(super) fn store(&mut self, cell: Cell, addresses: &[Address], lanes: &[Value]) {
        self.require(lanes);
        // All lanes are read before any is written, since a kernel may overwrite its input.
        let writes =
            self.copied(cell, addresses, lanes).unwrap_or_else(|| self.computed_writes(cell, addresses, lanes));
        for write in writes {
            self.require(&[write.first.pointer]);
            let access = self.access(write.first, write.cell, write.count);
            self.code.push(Instruction::Store(access, write.register));
        }
    }

    /// Cells that are smaller than their values, and only move from one run of memory to another, move as bytes.
    fn copied(&mut self, cell: Cell, addresses: &[Address], lanes: &[Value]) -> Option<Vec<Write>> {
        if cell.size() == cell.value_type().lane_bytes() || lanes.len() == 1 || !are_consecutive(addresses, cell) {
            return None;
        }
        let (source, _) = self.loaded_run(lanes).filter(|&(_, own)| own == cell)?;
        let total = lanes.len() * cell.size();
        let ty = self.capabilities.vector(Type::I8);
        let byte = Cell::Whole(Type::I8);
        let copy = |start: usize| {
            let count = (total - start).min(ty.lanes());
            let register = self.load_run(lanes[0], source.plus(start), byte, count, ty.holding(count));
            Write { first: addresses[0].plus(start), cell: byte, count, register }
        };
        Some((0..total).step_by(ty.lanes()).map(copy).collect())
    }

    fn computed_writes(&mut self, cell: Cell, addresses: &[Address], lanes: &[Value]) -> Vec<Write> {
        let ty = match cell.value_type() {
            Type::Bool => self.mask_type(cell.size()),
            element => self.capabilities.vector(element),
        };
        let mut writes = Vec::new();
        let mut start = 0;
        for run in addresses.chunks(ty.lanes()).flat_map(|part| runs(part, cell)) {
            let lanes = &lanes[start..][..run.len()];
            start += run.len();
            if lanes.len() > 1 && self.prefers_vector(lanes, cell) {
                let register = self.vector(lanes, ty.holding(run.len()));
                writes.push(Write { first: run[0], cell, count: run.len(), register });
                continue;
            }
            let write = |(&first, &lane)| Write { first, cell, count: 1, register: self.scalar(lane) };
            writes.extend(run.iter().zip(lanes).map(write));
        }
        writes
    }

    /// Integers in general registers are cheaper to store one by one. Floats are packed, because a later vector load
    /// of separate stores would wait for them to reach the cache.
    fn prefers_vector(&self, lanes: &[Value], cell: Cell) -> bool {
        cell.value_type().is_float()
            || lanes.iter().all(|&lane| lane == lanes[0])
            || !lanes.iter().any(|&lane| self.is_only_scalar(lane))
    }
}

fn runs(addresses: &[Address], cell: Cell) -> impl Iterator<Item = &[Address]> {
    addresses.chunk_by(move |one, next| *next == one.plus(cell.size()))
}

fn are_consecutive(addresses: &[Address], cell: Cell) -> bool {
    runs(addresses, cell).nth(1).is_none()
}
