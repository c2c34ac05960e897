//! Loads of vectors whose lanes lie close together.

use super::assemble::{Slots, max_shuffled_registers};
use super::{Slot, Vectorizer};
use crate::loops::{Address, Cell, Expr, Lanes, Type, Value};
use crate::vector::{Access, Op, Register, RegisterType};
use smallvec::SmallVec;

/// The most registers' worth of cells from a vector's first lane to its last. Lanes that lie further apart share too
/// few loads.
const MAX_LOADED_SPAN: usize = 4;

impl Vectorizer<'_> {
    pub(super) fn access(&mut self, first: Address, cell: Cell, count: usize) -> Access {
        // What was planned as a gather has no addresses yet.
        if self.scalar_of(first.pointer).is_none() {
            self.require(&[first.pointer]);
        }
        Access { pointer: self.scalar(first.pointer), offset: first.displacement, cell, count }
    }

    /// `model` is the load of one of the lanes.
    pub(super) fn load_run(
        &mut self,
        model: Value,
        first: Address,
        cell: Cell,
        count: usize,
        ty: RegisterType,
    ) -> Register {
        let load = Op::Load(self.access(first, cell, count));
        match self.values.expr(model) {
            Expr::Load { epoch, .. } if epoch.is_fixed => self.code.hoist(load, ty),
            _ => self.code.compute(load, ty),
        }
    }

    /// A few loads and shuffles, if the lanes are loads that lie close together. Only memory between the lanes is read
    /// besides.
    pub(super) fn load_vector(&mut self, lanes: &[Value], ty: RegisterType) -> Option<Register> {
        let (first, cell, places) = self.loaded_places(lanes)?;
        let span = places.iter().max()? + 1;
        // Few lanes are still best picked from full registers.
        let run_type = ty.with_bytes(self.capabilities.register_bytes).holding(span);
        let count = span.min(run_type.lanes());
        // Two lanes that one load does not reach are sooner loaded alone than shuffled.
        let is_near = span <= count || lanes.len() > 2 && span <= MAX_LOADED_SPAN * ty.lanes();
        if span == 1 || !is_near {
            return None;
        }
        if places.iter().copied().eq(0..lanes.len()) {
            return Some(self.load_run(lanes[0], first, cell, count, ty));
        }
        let starts = covering_runs(&places, count, span);
        if starts.len() > max_shuffled_registers(lanes.len()) {
            return None;
        }
        let load = |&start: &usize| self.load_run(lanes[0], first.plus(start * cell.size()), cell, count, run_type);
        let runs: SmallVec<[Register; 4]> = starts.iter().map(load).collect();
        let slot = |&place: &usize| {
            let run = starts.partition_point(|start| start + count <= place);
            Slot { register: runs[run], lane: (place - starts[run]) as u8 }
        };
        self.shuffled(&places.iter().map(slot).collect::<Slots>(), ty)
    }

    /// If the lanes are loads through one pointer: the lowest address, and how many cells after it each lies.
    fn loaded_places(&self, lanes: &[Value]) -> Option<(Address, Cell, SmallVec<[usize; 8]>)> {
        let Expr::Load { address: Address { pointer, .. }, cell, .. } = self.values.expr(lanes[0]) else {
            return None;
        };
        let displacement = |&lane: &Value| match self.values.expr(lane) {
            Expr::Load { address, cell: own, .. } if (address.pointer, own) == (pointer, cell) => {
                Some(address.displacement)
            }
            _ => None,
        };
        let displacements: SmallVec<[i64; 8]> = lanes.iter().map(displacement).collect::<Option<_>>()?;
        let lowest = *displacements.iter().min()?;
        let places = displacements.iter().map(|at| at.abs_diff(lowest) as usize / cell.size()).collect();
        Some((Address { pointer, displacement: lowest }, cell, places))
    }

    /// The first address and the cell, if the lanes are loads of consecutive cells.
    pub(super) fn loaded_run(&self, lanes: &[Value]) -> Option<(Address, Cell)> {
        let (first, cell, places) = self.loaded_places(lanes)?;
        places.into_iter().eq(0..lanes.len()).then_some((first, cell))
    }

    /// Lets two registers of 32-bit lanes share each load, where the lanes are runs of bytes or high halves.
    pub(super) fn load_register_pairs(&mut self, lanes: &[Value]) {
        // Wide code extends cells as it loads them.
        if self.values.ty(lanes[0]) != Type::I32 || self.capabilities.is_wide() {
            return;
        }
        let (ty, halves) = (self.capabilities.vector(Type::I32), self.capabilities.vector(Type::I16));
        for pair in lanes.chunks_exact(halves.lanes()) {
            let Some((first, cell @ (Cell::Byte(_) | Cell::HighHalf))) = self.loaded_run(pair) else { continue };
            let key = |start: usize| (Lanes::from_slice(&pair[start..][..ty.lanes()]), ty);
            if self.assembled.get(&key(0)).is_some_and(|&register| self.code.is_usable(register)) {
                continue;
            }
            let loaded_cell = if cell == Cell::HighHalf { Cell::Whole(Type::I16) } else { cell };
            let source = self.load_run(pair[0], first, loaded_cell, pair.len(), halves);
            for start in [0, ty.lanes()] {
                let register = match cell {
                    Cell::Byte(signedness) => {
                        self.code.compute(Op::Widen { source, first: start as u8, signedness }, ty)
                    }
                    _ => self.as_high_halves(source, start, ty),
                };
                self.assembled.insert(key(start), register);
            }
        }
    }

    /// Puts a zero before each 16-bit lane from `start` on.
    fn as_high_halves(&mut self, source: Register, start: usize, ty: RegisterType) -> Register {
        let halves = self.code.ty(source);
        let zero = self.code.constant(halves, 0);
        let picks = (start..start + ty.lanes()).flat_map(|lane| [lane as u8, (halves.lanes() + lane) as u8]).collect();
        let interleaved = self.code.compute(Op::Shuffle([zero, source], picks), halves);
        self.code.reinterpret(interleaved, ty)
    }
}

/// The starts of the fewest runs of `count` places that hold all the places and end within `span`.
fn covering_runs(places: &[usize], count: usize, span: usize) -> SmallVec<[usize; 4]> {
    let next = |&start: &usize| {
        let uncovered = places.iter().filter(|&&place| place >= start + count).min()?;
        Some((span - count).min(*uncovered))
    };
    std::iter::successors(Some(0), next).collect()
}
