//! Sets of places in an array, which can be read into a small array and written from one.

use crate::graph::{Inputs, NodeId, Nodes, Op};
use crate::simplify::GraphBuilder;
use hlojit_ir::op::IndexingAxes;
use hlojit_ir::{Dims, ElementType};
use std::rc::Rc;

/// Places in an array, given by nodes of the new graph.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Window {
    /// Those of a `dynamic-slice`, whose starts are clamped.
    Block { starts: Inputs, sizes: Dims },
    /// Those of a `gather` with a result of these sizes. They may repeat. An index that is out of range reads the
    /// nearest places and writes none.
    Indexed { indices: NodeId, axes: Rc<IndexingAxes>, dims: Dims },
}

impl Window {
    /// A block in an array of sizes `dims`, in the one spelling that lets equal ones compare equal.
    pub fn block(builder: &mut GraphBuilder, dims: &[usize], starts: &[NodeId], sizes: &[usize]) -> Self {
        let zero = builder.scalar(ElementType::S64, 0);
        let starts = (0..dims.len()).map(|axis| if sizes[axis] == dims[axis] { zero } else { starts[axis] }).collect();
        Self::Block { starts, sizes: Dims::from_slice(sizes) }
    }

    /// A block that lies within the array.
    pub fn constant(builder: &mut GraphBuilder, starts: impl IntoIterator<Item = i64>, sizes: &[usize]) -> Self {
        let starts = starts.into_iter().map(|start| builder.scalar(ElementType::S64, start as u64)).collect();
        Self::Block { starts, sizes: Dims::from_slice(sizes) }
    }

    /// If `id` updates an array in place: that array, and the places that may change.
    pub fn of_update(builder: &mut GraphBuilder, id: NodeId) -> Option<(NodeId, Self)> {
        let (target, update) = builder.nodes().update_parts(id)?;
        let (inputs, dims) = (builder[id].inputs.clone(), builder.dims(update));
        let window = match &builder[inputs[0]] {
            head if let (Op::Output(_), Op::Scatter { axes, .. }) = (&builder[id].op, &head.op) => {
                Self::Indexed { indices: head.inputs[head.inputs.len() / 2], axes: Rc::new((**axes).clone()), dims }
            }
            _ => Self::block(builder, &builder.dims(id), &inputs[2..], &dims),
        };
        Some((target, window))
    }

    /// The sizes of the array that is read or written.
    pub fn dims(&self) -> &Dims {
        match self {
            Self::Block { sizes: dims, .. } | Self::Indexed { dims, .. } => dims,
        }
    }

    pub fn count(&self) -> usize {
        self.dims().iter().product()
    }

    /// The nodes that say where the window lies.
    pub fn positions(&mut self) -> &mut [NodeId] {
        match self {
            Self::Block { starts, .. } => starts,
            Self::Indexed { indices, .. } => std::slice::from_mut(indices),
        }
    }

    pub fn read(&self, builder: &mut GraphBuilder, x: NodeId) -> NodeId {
        if builder[x].op == Op::DynamicUpdate && Self::of_update(builder, x).is_some_and(|(_, own)| own == *self) {
            return builder[x].inputs[1];
        }
        match self {
            Self::Block { starts, sizes } => builder.dynamic_slice(x, starts, sizes),
            Self::Indexed { indices, axes, dims } => builder.gather(x, *indices, axes, dims),
        }
    }

    /// Like [`Self::read`], but with any values for the indices that are out of range, which no write uses.
    pub fn read_for_writing(&self, builder: &mut GraphBuilder, x: NodeId) -> NodeId {
        let is_own = Self::of_update(builder, x).is_some_and(|(_, own)| own == *self);
        if is_own
            && let Op::Scatter { combiner, .. } = &builder[builder[x].inputs[0]].op
            && builder[x].op == Op::Output(0)
            && matches!(combiner.results[..], [result] if combiner.nodes[result].op == Op::Parameter(1))
            && let Some((_, updates)) = builder.nodes().update_parts(x)
            && builder.nodes().fill_of(updates).is_some()
        {
            return updates;
        }
        self.read(builder, x)
    }

    /// `x` with these values in the window. Where places repeat, so must the values.
    pub fn write(&self, builder: &mut GraphBuilder, x: NodeId, values: NodeId) -> NodeId {
        match self {
            Self::Block { starts, .. } => builder.dynamic_update(x, values, starts),
            Self::Indexed { indices, axes, .. } => builder.scatter_over(x, *indices, values, axes),
        }
    }

    /// The indices and axes of a gather that reads this window of an array of sizes `dims`.
    pub fn indexing(&self, builder: &mut GraphBuilder, dims: &[usize]) -> (NodeId, IndexingAxes) {
        match self {
            Self::Indexed { indices, axes, .. } => (*indices, (**axes).clone()),
            Self::Block { starts, sizes } => {
                let component = |axis: usize| {
                    let start = clamped_start(builder, starts[axis], dims[axis] - sizes[axis]);
                    builder.reshape(start, &[1])
                };
                let components: Vec<_> = (0..dims.len()).map(component).collect();
                let all: Dims = (0..dims.len()).collect();
                let axes = IndexingAxes { window_axes: all.clone(), indexed_axes: all, ..Default::default() };
                (builder.concatenate(&components, 0), axes)
            }
        }
    }
}

/// The `s64` from 0 to `max` that is nearest to a scalar of any integer type.
pub(super) fn clamped_start(builder: &mut GraphBuilder, start: NodeId, max: usize) -> NodeId {
    if let Some(starts) = builder.known_starts(&[start], &[max + 1], &[1]) {
        return builder.scalar(ElementType::S64, starts[0] as u64);
    }
    let numbers = builder.iota(ElementType::S64, &[max + 1], 0);
    let chosen = builder.dynamic_slice(numbers, &[start], &[1]);
    builder.reshape(chosen, &[])
}

/// Whether the node reads a part of its first input, so that it costs less than that array's size.
pub(super) fn is_part(nodes: &Nodes, id: NodeId) -> bool {
    let node = &nodes[id];
    matches!(node.op, Op::View(_) | Op::DynamicSlice | Op::Gather(_)) && node.count() < nodes[node.inputs[0]].count()
}
