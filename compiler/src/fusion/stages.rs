//! Stages, and how they depend on each other.

use super::{Action, Reuse, Step};
use crate::graph::{Graph, NodeId, Nodes, Op, RegionId};
use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct StageId(u32);
entity_impl!(StageId, "stage");

/// How a stage reads an array that exists.
#[derive(Clone, Copy)]
pub(super) struct Read {
    pub node: NodeId,
    /// The most equal rows into which both arrays divide so that each row of the stage reads only its own.
    pub rows: usize,
    /// Whether each element reads only the one at its own place.
    pub is_aligned: bool,
}

impl Read {
    pub fn whole(node: NodeId) -> Self {
        Self { node, rows: 1, is_aligned: false }
    }
}

pub(super) struct Stage {
    /// The last node that it computes.
    pub root: NodeId,
    /// In ascending order; none if the stage was merged into another.
    pub outputs: SmallVec<[NodeId; 2]>,
    /// Whether the entry function holds it, and not a kernel.
    pub is_inline: bool,
    /// How many nodes have fused into it.
    pub fused_nodes: usize,
    pub reads: SmallVec<[Read; 2]>,
    pub updates: SmallVec<[Reuse; 1]>,
}

impl Stage {
    /// Every array that must exist before the stage runs.
    pub fn inputs(&self) -> impl Iterator<Item = NodeId> {
        self.reads.iter().map(|read| read.node).chain(self.updates.iter().map(|update| update.input))
    }
}

#[derive(Default)]
pub(super) struct Stages {
    pub list: PrimaryMap<StageId, Stage>,
    pub producers: SecondaryMap<NodeId, Option<StageId>>,
    /// How many stages read each array, with one more if it must exist whole in any case.
    pub reader_counts: SecondaryMap<NodeId, usize>,
    /// The arrays that something reads from memory.
    pub in_memory: EntitySet<NodeId>,
    /// For each array, the earliest node that may update it in place.
    pub updaters: SecondaryMap<NodeId, Option<NodeId>>,
}

impl std::ops::Index<StageId> for Stages {
    type Output = Stage;

    fn index(&self, id: StageId) -> &Stage {
        &self.list[id]
    }
}

/// The sizes of the axes that computing a stage loops over, and how many of them are not reduced.
pub(super) fn domain(nodes: &Nodes, root: NodeId) -> (&[usize], usize) {
    let node = &nodes[root];
    let dims = match node.op {
        Op::Reduce(_) => return (&nodes[node.inputs[0]].dims, node.dims.len()),
        Op::Scan { .. } => return (&nodes[node.inputs[0]].dims, node.dims.len() - 1),
        Op::DynamicUpdate if !node.fits_registers() => &nodes[node.inputs[1]].dims,
        Op::Scatter { .. } => &nodes[node.inputs[node.inputs.len() - 1]].dims,
        _ => &node.dims,
    };
    (dims, dims.len())
}

impl Stages {
    /// The stages of each region, in the order of their roots.
    pub fn by_region(&self, graph: &Graph) -> SecondaryMap<RegionId, Vec<StageId>> {
        let mut members: SecondaryMap<RegionId, Vec<StageId>> = SecondaryMap::new();
        for (id, stage) in self
            .list
            .iter()
            .rev()
            .filter(|(_, stage)| graph.nodes[stage.root].op.is_head() || !stage.outputs.is_empty())
        {
            members[graph.nodes[stage.root].region].push(id);
        }
        members
    }

    /// The arrays whose memory a stage would take over, if nothing read them later. For a branch, those are the ones
    /// that an arm updates or hands on.
    pub fn updated_arrays(&self, nodes: &Nodes, id: StageId) -> impl Iterator<Item = NodeId> {
        let stage = &self[id];
        let root = &nodes[stage.root];
        let is_within = move |updater: NodeId| updater == stage.root || nodes[updater].region > root.region;
        let is_updated_by_an_arm =
            move |&array: &NodeId| matches!(root.op, Op::Branch(_)) && self.updaters[array].is_some_and(is_within);
        let by_arms = stage.reads.iter().map(|read| read.node).filter(is_updated_by_an_arm);
        stage.updates.iter().map(|update| update.input).chain(by_arms)
    }

    pub fn inline_step(&self, graph: &Graph, id: StageId) -> Step {
        let (stage, nodes) = (&self[id], &graph.nodes);
        let root = &nodes[stage.root];
        let is_written = |&output: &NodeId| {
            matches!(root.op, Op::Library(_)) || !nodes[output].fits_registers() || self.in_memory.contains(output)
        };
        let overwrites = match &root.op {
            Op::Library(call) if call.works_in_place => {
                vec![Reuse { output: stage.outputs[0], input: nodes.backing(root.inputs[0]) }]
            }
            _ => Vec::new(),
        };
        Step {
            root: stage.root,
            action: Action::Inline,
            reads: stage.reads.iter().map(|read| read.node).collect(),
            writes: stage.outputs.iter().copied().filter(is_written).collect(),
            updates: stage.updates.to_vec(),
            overwrites,
        }
    }
}
