//! Decides where each old node is copied to. Work that only one arm of a branch needs moves into that arm. Work for
//! state that a loop never reads moves into an arm that only the last iteration takes.

use super::Source;
use super::source::Use;
use super::window::is_part;
use crate::graph::{Node, NodeId, Op, RegionId};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

/// The elements that must be saved to be worth the loss of fusion across a branch.
const MIN_WORK: usize = 4096;

/// Old nodes that are copied together, in their order.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Block {
    Region(RegionId),
    LastIteration(RegionId),
}

pub(super) struct Blocks {
    members: FxHashMap<Block, Vec<NodeId>>,
    sinks_work: bool,
}

impl Blocks {
    pub fn new(old: &Source<'_>, may_sink: bool) -> Self {
        let mut sunk = SecondaryMap::<NodeId, Option<Block>>::new();
        let mut work = FxHashMap::<Block, usize>::default();
        let is_copied = |(_, node): &(NodeId, &Node)| !matches!(node.op, Op::Output(_) | Op::Carry(_));
        if may_sink && old.graph.regions.len() > 1 {
            for (id, _) in old.live_nodes().rev().filter(is_copied).filter(|&(id, _)| can_sink(old, id)) {
                let uses = old.nodes().results(id).flat_map(|output| old.uses(output));
                let mut blocks = uses.map(|&used| block_that_needs(old, id, used, &sunk));
                sunk[id] = blocks.next().flatten().filter(|&first| blocks.all(|other| other == Some(first)));
                if let Some(block) = sunk[id] {
                    let total = work.entry(block).or_default();
                    *total = total.saturating_add(work_of(old, id));
                }
            }
        }
        work.retain(|_, total| *total >= MIN_WORK);

        let mut members = FxHashMap::<Block, Vec<NodeId>>::default();
        for (id, node) in old.live_nodes().filter(is_copied) {
            let block = sunk[id].filter(|block| work.contains_key(block));
            members.entry(block.unwrap_or(Block::Region(node.region))).or_default().push(id);
        }
        Self { members, sinks_work: !work.is_empty() }
    }

    pub fn sinks_work(&self) -> bool {
        self.sinks_work
    }

    pub fn members(&self, block: Block) -> &[NodeId] {
        self.members.get(&block).map_or(&[], Vec::as_slice)
    }
}

/// Whether the loop's state of this number matters only after the loop.
pub(super) fn is_unread(old: &Source<'_>, body: RegionId, number: usize) -> bool {
    old.graph.regions[body].carries.get(number).is_some_and(|&carry| old.uses(carry).is_empty())
}

/// Reading a part later would keep its array from being updated in place meanwhile.
fn can_sink(old: &Source<'_>, id: NodeId) -> bool {
    !matches!(old[id].op, Op::Parameter(_) | Op::Constant(_)) && !is_part(old.nodes(), id) && !old.graph.has_effects(id)
}

/// The block below the region of `id` that holds this use of it, if any.
fn block_that_needs(
    old: &Source<'_>,
    id: NodeId,
    used: Use,
    sunk: &SecondaryMap<NodeId, Option<Block>>,
) -> Option<Block> {
    match (old.regions_within(old.region_of(used), old[id].region).last(), used) {
        // The branch may be sunk itself, and then what its arms need goes at least as far.
        (Some(child), _) => match old[old.owner(child)].op {
            Op::Branch(_) if sunk[old.owner(child)].is_none() => Some(Block::Region(child)),
            _ => sunk[old.owner(child)],
        },
        (None, Use::Input { user, .. }) => sunk[user],
        (None, Use::Result { region, number }) => {
            is_unread(old, region, number).then_some(Block::LastIteration(region))
        }
    }
}

/// The elements that computing a node passes over. Updates and movement count for nothing, since they are done in place
/// or fuse.
fn work_of(old: &Source<'_>, id: NodeId) -> usize {
    let node = &old[id];
    match node.op {
        Op::Elementwise(_) | Op::Math(..) | Op::Reduce(_) | Op::Scan { .. } | Op::Library(_) => {
            node.inputs.iter().map(|&input| old[input].count()).fold(node.count(), usize::max)
        }
        _ => 0,
    }
}
