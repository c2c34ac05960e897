//! Gives every array that exists a place: an argument, a result, a constant, or an offset in the device's one arena.
//!
//! A *storage* is memory that holds one array after another, each computed in place of the last. Copies appear only
//! where an array that is still needed would be overwritten.
//!
//! An argument with an alias may or may not lie in the memory of its result, and one plan serves both cases: the
//! argument is read at its own address, the result is not written while the argument is needed, and a copy from one to
//! the other does nothing if the addresses are equal. Where that would cost a copy of a large result, as for a stencil,
//! the plan instead reports that the two need memory of their own.

mod aliases;
mod arena;
mod assign;
mod budget;
mod print;
mod results;
mod verify;

pub(crate) use arena::{ALIGNMENT, Allocator};
pub(crate) use assign::plan;
pub(crate) use budget::Budget;

use crate::graph::{NodeId, RegionId};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use hlojit_ir::Array;
use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct StorageId(u32);
entity_impl!(StorageId, "storage");

#[derive(Clone)]
pub(crate) enum Place {
    Argument(usize),
    Result(usize),
    Constant(Arc<Array>),
    Arena(usize),
    /// The buffer that holds a carry which alternates between two.
    Current(NodeId),
    /// The other buffer, which receives the carry's next value.
    Spare(NodeId),
}

enum Location {
    /// Memory of its own, which the arena provides in the end.
    Temporary,
    Fixed(Place),
    Same(StorageId),
}

struct Storage {
    location: Location,
    bytes: usize,
    /// The region that may overwrite it, if any.
    writer: Option<RegionId>,
    /// The times of its first write and its last use.
    start: usize,
    end: usize,
    /// The first array that it holds.
    node: NodeId,
    /// The aliased arguments that the step which first writes it is the last to read, and could write it over.
    replaces: Vec<NodeId>,
}

#[derive(Clone, Copy)]
pub(crate) struct BufferCopy {
    pub to: StorageId,
    pub from: StorageId,
    pub bytes: usize,
}

/// A carry whose next value is computed while the current one is still read. Its two buffers trade places after each
/// iteration, and the final value is brought home.
#[derive(Clone, Copy)]
pub(crate) struct Swap {
    pub carry: NodeId,
    pub home: StorageId,
    pub spare: StorageId,
}

#[derive(Clone, Default)]
pub(crate) struct RegionMemory {
    /// One list for each step.
    pub copies_before: Vec<Vec<BufferCopy>>,
    pub final_copies: Vec<BufferCopy>,
    pub swaps: Vec<Swap>,
}

#[derive(Default)]
pub(crate) struct MemoryPlan {
    storages: PrimaryMap<StorageId, Storage>,
    pub homes: SecondaryMap<NodeId, Option<StorageId>>,
    pub regions: SecondaryMap<RegionId, RegionMemory>,
    pub arena_bytes: usize,
    /// The arguments that may lie in the memory of their aliased results.
    pub in_place_arguments: BTreeSet<usize>,
}

impl MemoryPlan {
    pub fn place(&self, mut storage: StorageId) -> Place {
        loop {
            match &self.storages[storage].location {
                Location::Fixed(place) => return place.clone(),
                Location::Same(other) => storage = *other,
                Location::Temporary => unreachable!("the arena has been laid out"),
            }
        }
    }
}
