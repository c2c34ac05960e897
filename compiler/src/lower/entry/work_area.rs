//! The parts of the arena after the arrays.

use super::unrolled::STAGING_BYTES;
use crate::fusion::{Action, Schedule};
use crate::graph::{Graph, NodeId, Op};
use crate::loops::KernelId;
use crate::lower::Tiling;
use crate::memory::{ALIGNMENT, MemoryPlan};
use crate::routines::Routines;
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

/// Offsets in the arena.
pub(crate) struct WorkArea {
    /// Where a loop tells outlined functions the current and the spare buffer of a carry that alternates.
    pub(super) alternating: FxHashMap<NodeId, usize>,
    /// The operands and results of a wide routine on a small array. Every step reuses this and what follows.
    pub(super) staging: usize,
    /// The pointers that a kernel or routine receives.
    pub(super) table: usize,
    pub(super) scratch: usize,
    /// The size of the arena.
    pub end: usize,
}

impl WorkArea {
    pub fn new(
        graph: &Graph,
        schedule: &Schedule,
        memory: &MemoryPlan,
        tilings: &PrimaryMap<KernelId, Tiling>,
        routines: &Routines,
        threads: usize,
    ) -> Self {
        let (mut pointers, mut scratch_bytes) = (0, 0);
        for step in schedule.steps.values().flatten() {
            let (count, bytes) = match (&step.action, &graph.nodes[step.root].op) {
                (Action::Kernel { kernel, arguments }, _) => {
                    let tiling = &tilings[*kernel];
                    (arguments.len(), tiling.scratch_bytes.saturating_mul(if tiling.is_parallel { threads } else { 1 }))
                }
                (_, Op::Library(call)) => {
                    (graph.nodes[step.root].inputs.len() + step.writes.len(), routines.of(call).scratch_bytes(threads))
                }
                _ => (0, 0),
            };
            pointers = pointers.max(count);
            scratch_bytes = scratch_bytes.max(bytes);
        }
        let after = |start: usize, pointers: usize| start.saturating_add(pointers * size_of::<usize>());
        let lines = |pointers: usize| pointers.next_multiple_of(ALIGNMENT / size_of::<usize>());
        let swaps = memory.regions.values().flat_map(|region| &region.swaps).filter(|_| !schedule.outlined.is_empty());
        let alternating: FxHashMap<_, _> =
            swaps.enumerate().map(|(number, swap)| (swap.carry, after(memory.arena_bytes, 2 * number))).collect();
        let staging = after(memory.arena_bytes, lines(2 * alternating.len()));
        let table = staging.saturating_add(STAGING_BYTES);
        let scratch = after(table, lines(pointers));
        Self { alternating, staging, table, scratch, end: scratch.saturating_add(scratch_bytes) }
    }
}
