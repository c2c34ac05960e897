//! Where an array may hold `-0`. Adding `+0` changes those elements and no others, so the sum of an array and a patch
//! of zeros is an update only once they are accounted for.

use super::Sparse;
use crate::graph::{Combiner, Elementwise, Node, NodeId, Nodes, Op, ScalarFunction, element_bits};
use crate::rewrite::Source;
use crate::rewrite::window::Window;
use crate::simplify::{GraphBuilder, unsigned_like};
use cranelift_entity::EntitySet;
use hlojit_ir::ElementType;
use hlojit_ir::op::{BinaryOp, Direction};

/// A `-0` crosses one more carry in each sweep over the graph. After this many, every carry is taken to hold one.
const MAX_SWEEPS: usize = 4;

/// The default is nowhere.
#[derive(Clone, Default)]
pub(super) struct NegativeZeros {
    /// A scalar `pred` that holds if there may be some outside the windows. None means that there are not.
    pub anywhere: Option<NodeId>,
    pub windows: Vec<Window>,
}

impl NegativeZeros {
    pub fn anywhere_if(condition: NodeId) -> Self {
        Self { anywhere: Some(condition), windows: Vec::new() }
    }
}

/// The old arrays of floats that never hold `-0`. Loops are taken not to until shown otherwise.
pub(super) fn nodes_without(old: &Source<'_>) -> EntitySet<NodeId> {
    let (regions, mut with) = (&old.graph.regions, EntitySet::new());
    let floats: Vec<_> = old.live_nodes().filter(|(_, node)| node.element.is_float() && !node.op.is_head()).collect();
    for sweep in 0..=MAX_SWEEPS {
        let mut has_changed = false;
        for &(id, node) in &floats {
            let in_state = |head: NodeId, number: usize| {
                let mut results = old[head].op.regions().iter().map(|&region| regions[region].results[number]);
                let is_initial = matches!(old[head].op, Op::Loop(_)) && with.contains(old[head].inputs[number]);
                is_initial || results.any(|result| with.contains(result))
            };
            let may_hold = match node.op {
                _ if with.contains(id) => continue,
                Op::Carry(number) => sweep == MAX_SWEEPS || in_state(old.owner(node.region), number),
                Op::Output(number) if !old[node.inputs[0]].op.regions().is_empty() => in_state(node.inputs[0], number),
                _ => may_make_one(old.nodes(), node, &with),
            };
            has_changed |= may_hold && with.insert(id);
        }
        if !has_changed {
            break;
        }
    }
    let mut without = EntitySet::new();
    without.extend(floats.into_iter().map(|(id, _)| id).filter(|&id| !with.contains(id)));
    without
}

/// Whether a node of floats may hold `-0`, given the inputs that may.
fn may_make_one(nodes: &Nodes, node: &Node, with: &EntitySet<NodeId>) -> bool {
    let may = |position: usize| with.contains(node.inputs[position]);
    match &node.op {
        Op::Constant(array) => node.count() != 1 || element_bits(array, 0) == sign_bit(node.element),
        Op::View(_) | Op::Reshape | Op::DynamicSlice | Op::Gather(_) => may(0),
        Op::Overlay(_) | Op::DynamicUpdate => may(0) || may(1),
        Op::Concatenate { .. } => (0..node.inputs.len()).any(may),
        Op::Elementwise(Elementwise::Select) => may(1) || may(2),
        Op::Elementwise(Elementwise::Binary(BinaryOp::Add)) => may(0) && may(1),
        Op::Elementwise(Elementwise::Binary(BinaryOp::Subtract)) => may(0),
        Op::Elementwise(Elementwise::Convert) => {
            let source = &nodes[node.inputs[0]];
            let is_wide = matches!(node.element, ElementType::F32 | ElementType::F64);
            let is_exact = is_wide && source.element.bits() <= node.element.bits();
            source.element.is_float() && (may(0) || !(is_exact || is_sum_of(nodes, source, node.element)))
        }
        Op::Output(0) if let Op::Scatter { combiner, .. } = &nodes[node.inputs[0]].op => {
            with.contains(nodes[node.inputs[0]].inputs[0]) || may_combine_to_one(combiner)
        }
        _ => true,
    }
}

/// Whether the node adds or subtracts widened floats of a narrow type. Such a sum rounds to zero only if it is zero.
fn is_sum_of(nodes: &Nodes, node: &Node, narrow: ElementType) -> bool {
    let is_widened = |&input: &NodeId| {
        let input = if let Op::View(_) = nodes[input].op { &nodes[nodes[input].inputs[0]] } else { &nodes[input] };
        input.op == Op::Elementwise(Elementwise::Convert) && nodes[input.inputs[0]].element == narrow
    };
    matches!(node.op, Op::Elementwise(Elementwise::Binary(BinaryOp::Add | BinaryOp::Subtract)))
        && node.inputs.iter().all(is_widened)
}

/// Whether a scatter's first result may become `-0` where it was not.
fn may_combine_to_one(combiner: &ScalarFunction) -> bool {
    let mut with = EntitySet::new();
    for (id, node) in combiner.nodes.iter().filter(|(_, node)| node.element.is_float() && node.op != Op::Parameter(0)) {
        if may_make_one(&combiner.nodes, node, &with) {
            with.insert(id);
        }
    }
    with.contains(combiner.results[0])
}

pub(super) fn sign_bit(element: ElementType) -> u64 {
    1 << (element.bits() - 1)
}

/// Whether each element has exactly these bits.
pub(super) fn has_bits(builder: &mut GraphBuilder, x: NodeId, bits: u64) -> NodeId {
    let words = builder.reinterpret(x, unsigned_like(builder[x].element));
    let wanted = builder.integer_like(words, bits as i64);
    builder.compare(Direction::Eq, words, wanted)
}

impl Sparse {
    pub(super) fn negative_zeros(&self, builder: &mut GraphBuilder, id: NodeId) -> NegativeZeros {
        if let Some((start, mut windows)) = self.changes_since(builder, id, |id| self.negative_zeros.contains_key(&id))
        {
            let NegativeZeros { anywhere, windows: earlier } = &self.negative_zeros[&start];
            windows.extend_from_slice(earlier);
            return NegativeZeros { anywhere: *anywhere, windows };
        }
        match self.patches.get(&id).and_then(|patch| Some((patch, builder.nodes().uniform_bits(patch.fill)?))) {
            Some((patch, fill)) if fill != sign_bit(builder[id].element) => {
                NegativeZeros { anywhere: None, windows: patch.windows.clone() }
            }
            _ => NegativeZeros::anywhere_if(builder.scalar(ElementType::Pred, 1)),
        }
    }

    /// A scalar `pred` that holds if the array has a `-0`, and perhaps otherwise.
    pub(super) fn may_hold_negative_zero(&self, builder: &mut GraphBuilder, id: NodeId) -> NodeId {
        let NegativeZeros { anywhere, windows } = self.negative_zeros(builder, id);
        let found = anywhere.unwrap_or_else(|| builder.scalar(ElementType::Pred, 0));
        windows.iter().fold(found, |found, window| {
            let values = window.read(builder, id);
            let are_negative_zero = has_bits(builder, values, sign_bit(builder[id].element));
            let axes: Vec<_> = (0..window.dims().len()).collect();
            builder.reduce(&[are_negative_zero], &[found], &axes, &Combiner::Simple(BinaryOp::Or))[0]
        })
    }
}
