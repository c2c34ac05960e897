//! In which order a `scatter` applies its updates, and which of them may run side by side.

use super::{Elementwise, NodeId, Nodes, Op, ScalarFunction};
use hlojit_ir::op::BinaryOp;

/// A scatter of fewer windows applies them in row-major order, whatever its combiner.
pub(crate) const MIN_REORDERED_WINDOWS: usize = 1 << 14;

/// An update of the element that the last one changed waits about this many times as long as any other takes.
pub(crate) const INTERLEAVED_STREAMS: usize = 8;

/// The lengths of a stream. It should outlast a usual run of equal indices, and all should fit the first-level cache.
const STREAM_LENGTHS: std::ops::RangeInclusive<usize> = 32..=128;

/// A block of up to this many elements is not worth cutting.
const SHORT_BLOCK: usize = 2048;

/// How the updates of a scatter divide, in row-major order. It depends on the shapes and the combiner alone.
#[derive(Clone, Copy)]
pub(crate) struct ScatterOrder {
    /// This many equal runs of the updates reach different parts of the operands, whatever the indices are.
    pub blocks: usize,
    /// The equal runs that a kernel may take one at a time. A multiple of `blocks`.
    pub rows: usize,
    /// If there is one, the updates form groups of [`INTERLEAVED_STREAMS`] runs of this length, which take turns. That
    /// keeps sorted indices from making each update wait for the one before.
    pub stream_length: Option<usize>,
}

impl ScatterOrder {
    /// None if the node is no scatter.
    pub fn of(nodes: &Nodes, head: NodeId) -> Option<Self> {
        let node = &nodes[head];
        let Op::Scatter { axes, combiner } = &node.op else { return None };
        let updates = &nodes[node.inputs[node.inputs.len() - 1]];
        let leading = (0..updates.dims.len()).take_while(|axis| !axes.window_axes.contains(axis)).count();
        let is_batch =
            |&axis: &usize| axes.index_batch_axes.contains(&(axis + usize::from(axis >= axes.index_vector_axis)));
        let blocks: usize = (0..leading).take_while(is_batch).map(|axis| updates.dims[axis]).product();
        let windows: usize = updates.dims[..leading].iter().product();

        let may_interleave =
            windows == updates.count() && windows >= MIN_REORDERED_WINDOWS && combiner.as_reorderable().is_some();
        let stream_length = may_interleave.then(|| stream_length(windows / blocks)).flatten();
        let rows = if blocks > 1 && updates.count() / blocks <= SHORT_BLOCK {
            blocks
        } else {
            windows / stream_length.map_or(1, |length| length * INTERLEAVED_STREAMS)
        };
        Some(Self { blocks, rows, stream_length })
    }
}

/// The length of the streams into which this many updates divide evenly. It prefers groups that fill whole vectors.
pub(crate) fn stream_length(updates: usize) -> Option<usize> {
    STREAM_LENGTHS
        .filter(|length| updates.is_multiple_of(length * INTERLEAVED_STREAMS))
        .max_by_key(|length| length.trailing_zeros().min(1))
}

impl ScalarFunction {
    /// The operation, if the function is one that may combine many values in any order. A sum of floats counts.
    pub fn as_reorderable(&self) -> Option<BinaryOp> {
        use BinaryOp::{Add, And, Maximum, Minimum, Multiply, Or, Xor};
        let &[result] = &self.results[..] else { return None };
        let result = &self.nodes[result];
        let takes = |number| result.inputs.iter().any(|&input| self.nodes[input].op == Op::Parameter(number));
        let Op::Elementwise(Elementwise::Binary(op)) = result.op else { return None };
        // A partial product of floats can overflow where the whole does not.
        let is_reorderable =
            matches!(op, Add | Minimum | Maximum | And | Or | Xor) || op == Multiply && !result.element.is_float();
        (is_reorderable && takes(0) && takes(1)).then_some(op)
    }
}
