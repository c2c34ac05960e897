//! Finds the arrays in which a `scan` stacks a result of each iteration.

use super::source::{Source, Use};
use crate::graph::{Elementwise, NodeId, Op, RegionId};
use cranelift_entity::EntitySet;
use hlojit_ir::op::BinaryOp;

/// JAX counts down as `length - i - 1`.
const MAX_INDEX_DEPTH: usize = 3;

/// Filling less costs less than rewriting the graph.
const MIN_UNFILLED_BYTES: usize = 1 << 10;

/// The carries that are stacks, and too large to fill for nothing.
pub(super) fn large_carries(old: &Source<'_>) -> EntitySet<NodeId> {
    let mut carries = EntitySet::new();
    for (id, node) in old.live_nodes().filter(|(_, node)| node.bytes() >= MIN_UNFILLED_BYTES) {
        if matches!(node.op, Op::Carry(number) if Stack::of(old, node.region, number).is_some()) {
            carries.insert(id);
        }
    }
    carries
}

/// A carry that the loop never reads, and of which it writes each slice along the first axis once.
#[derive(Clone, Copy)]
pub(super) struct Stack {
    pub slice: NodeId,
    pub index: NodeId,
}

impl Stack {
    pub fn of(old: &Source<'_>, body: RegionId, number: usize) -> Option<Self> {
        let region = &old.graph.regions[body];
        let (carry, next) = (region.carries[number], region.results[number]);
        let update = &old[next];
        let is_only_written = update.op == Op::DynamicUpdate
            && old.uses(carry) == [Use::Input { user: next, position: 0 }]
            && old.uses(next) == [Use::Result { region: body, number }]
            && !old.uses(old.nodes().output(old.owner(body), number)).is_empty();
        let (&length, rest) = update.dims.split_first().filter(|_| is_only_written)?;
        let stack = Self { slice: update.inputs[1], index: update.inputs[2] };

        let enter = *old[old.owner(body)].inputs.last()?;
        let runs_for_each = old.nodes().uniform_bits(enter) == Some(1) && old.trips(body) == Some(length);
        let is_whole_slice = old[stack.slice].dims.split_first() == Some((&1, rest));
        // An index of fewer bits could wrap.
        let holds_length = (length as u64).ilog2() + 1 < old[stack.index].element.bits();
        let order = progression(old, body, stack.index, MAX_INDEX_DEPTH)?;
        let visits_each = order == (0, 1) || order == (length as i128 - 1, -1);
        (runs_for_each && is_whole_slice && holds_length && visits_each).then_some(stack)
    }
}

/// An integer's value in the first iteration and what each adds to it, if those are constants.
fn progression(old: &Source<'_>, body: RegionId, id: NodeId, depth: usize) -> Option<(i128, i128)> {
    let node = &old[id];
    let operand = |number: usize| progression(old, body, node.inputs[number], depth.checked_sub(1)?);
    let add = Op::Elementwise(Elementwise::Binary(BinaryOp::Add));
    match node.op {
        Op::Constant(_) => Some((old.nodes().uniform_integer(id)?, 0)),
        Op::Carry(number) if node.region == body => {
            let next = &old[old.graph.regions[body].results[number]];
            let step = (next.op == add && next.inputs[0] == id).then(|| old.nodes().uniform_integer(next.inputs[1]))?;
            old.nodes().uniform_integer(old[old.owner(body)].inputs[number]).zip(step)
        }
        Op::Elementwise(Elementwise::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract))) => {
            let (a, b) = (operand(0)?, operand(1)?);
            let sign = if op == BinaryOp::Add { 1 } else { -1 };
            Some((a.0 + sign * b.0, a.1 + sign * b.1))
        }
        _ => None,
    }
}
