//! Reads a loop's condition back from the reductions of blocks that `simplify` has made of it.

use crate::graph::{AxisStep, Combiner, Elementwise, NodeId, Nodes, Op, View};
use hlojit_ir::op::BinaryOp;
use std::ops::Range;

/// No condition that is worth reading has more nodes on top of its arrays, and sharing cannot make the search longer.
const MAX_STEPS: usize = 64;

/// A range along each axis of an array.
type Block = Vec<Range<usize>>;

/// The flags that must all hold for this one to.
pub(super) fn conjuncts(nodes: &Nodes, flag: NodeId) -> Vec<NodeId> {
    let (mut terms, mut pending) = (Vec::new(), vec![flag]);
    while let Some(id) = pending.pop() {
        let is_conjunction = nodes[id].op == Op::Elementwise(Elementwise::Binary(BinaryOp::And));
        if is_conjunction && terms.len() + pending.len() < MAX_STEPS {
            pending.extend(&nodes[id].inputs);
        } else {
            terms.push(id);
        }
    }
    terms
}

/// The array of `count` elements of which the flag says whether any holds, if there is one.
pub(super) fn any_operand(nodes: &Nodes, flag: NodeId, count: usize) -> Option<NodeId> {
    let mut blocks: Vec<(NodeId, Block)> = Vec::new();
    let mut pending = vec![flag];
    for _ in 0..MAX_STEPS {
        let Some(id) = pending.pop() else { break };
        let node = &nodes[id];
        match &node.op {
            _ if nodes.uniform_bits(id) == Some(0) => {}
            Op::Reshape => pending.push(node.inputs[0]),
            Op::View(view) => {
                let source = &nodes[node.inputs[0]];
                let block = block_of(view, &node.dims)?;
                if volume(&block) == source.count() {
                    pending.push(node.inputs[0]);
                } else {
                    blocks.push((node.inputs[0], block));
                }
            }
            _ if node.count() == count => blocks.push((id, node.dims.iter().map(|&size| 0..size).collect())),
            Op::Output(_) if nodes[node.inputs[0]].op == Op::Reduce(Combiner::Simple(BinaryOp::Or)) => {
                pending.extend(&nodes[node.inputs[0]].inputs);
            }
            Op::Elementwise(Elementwise::Binary(BinaryOp::Or)) => pending.extend(&node.inputs),
            _ => return None,
        }
    }
    let operand = blocks.first()?.0;
    let is_apart = |at: usize| blocks[..at].iter().all(|(_, earlier)| are_disjoint(earlier, &blocks[at].1));
    let is_covered = blocks.iter().all(|&(source, _)| source == operand)
        && (0..blocks.len()).all(is_apart)
        && blocks.iter().map(|(_, block)| volume(block)).sum::<usize>() == count;
    (pending.is_empty() && nodes[operand].count() == count && is_covered).then_some(operand)
}

/// The elements that a view reads, if they fill a block.
fn block_of(view: &View, dims: &[usize]) -> Option<Block> {
    let range = |axis: usize| {
        let moves = view.steps.iter().zip(dims).filter(|(step, _)| **step != AxisStep::STAY && step.axis == axis);
        let mut moves = Vec::from_iter(moves.map(|(step, &size)| (step.by, size)));
        moves.sort_unstable();
        let length =
            moves.into_iter().try_fold(1, |length, (by, size)| (by == length as i64).then(|| length * size))?;
        let start = view.starts[axis] as usize;
        Some(start..start + length)
    };
    (0..view.starts.len()).map(range).collect()
}

fn volume(block: &Block) -> usize {
    block.iter().map(Range::len).product()
}

fn are_disjoint(a: &Block, b: &Block) -> bool {
    a.iter().zip(b).any(|(a, b)| a.end <= b.start || b.end <= a.start)
}
