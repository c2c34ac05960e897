//! Patches that come from padding and comparisons, and patches that are rearranged.

use super::Sparse;
use super::patch::{Contents, Listing, Patch, is_source};
use crate::graph::{AxisStep, Elementwise, Inputs, Node, NodeId, Op, View};
use crate::rewrite::window::{Window, clamped_start};
use crate::simplify::GraphBuilder;
use hlojit_ir::op::{BinaryOp, Comparison, Direction, IndexingAxes};
use hlojit_ir::{Dims, ElementType};
use std::rc::Rc;

/// A concatenation of more parts is written to memory in any case.
const MAX_FUSED_PARTS: usize = 4;

impl Sparse {
    /// Notes whether `copy`, which applies the op of the old `node` to `inputs`, is a patch.
    pub(super) fn note_movement(&mut self, builder: &mut GraphBuilder, copy: NodeId, node: &Node, inputs: &[NodeId]) {
        let listing = match &node.op {
            _ if self.patches.contains_key(&copy) => None,
            Op::Overlay(places) if is_source(builder.nodes(), copy) => builder.nodes().fill_of(inputs[0]).map(|fill| {
                let window =
                    Window::constant(builder, places.iter().map(|place| place.start), &builder.dims(inputs[1]));
                Listing { fill, parts: vec![(window, inputs[1])], fuses: true }
            }),
            Op::Overlay(places)
                if self
                    .patches
                    .get(&inputs[1])
                    .is_some_and(|top| Some(top.fill) == builder.nodes().fill_of(inputs[0])) =>
            {
                let steps = places.iter().enumerate().map(|(axis, place)| AxisStep { axis, by: place.stride as i64 });
                let inverse = View { starts: places.iter().map(|place| place.start).collect(), steps: steps.collect() };
                self.moved(builder, inputs[1], &node.dims, |builder, x, dims| builder.view(x, inverse.clone(), dims))
            }
            Op::View(view) if self.patches.contains_key(&inputs[0]) => {
                let is_reshape = view.keeps_order(&builder[inputs[0]].dims, &node.dims);
                let viewed = self.viewed(builder, inputs[0], view, &node.dims);
                viewed.or_else(|| {
                    is_reshape.then(|| self.moved(builder, inputs[0], &node.dims, GraphBuilder::reshape))?
                })
            }
            Op::Reshape if self.patches.contains_key(&inputs[0]) => {
                self.moved(builder, inputs[0], &node.dims, GraphBuilder::reshape)
            }
            _ => None,
        };
        listing.into_iter().for_each(|listing| self.note_listing(builder, copy, listing));
    }

    /// The copy of a concatenation. One of many patches, such as a block-diagonal matrix, is a fill and its windows.
    pub fn concatenate(&mut self, builder: &mut GraphBuilder, parts: &[NodeId], axis: usize) -> NodeId {
        let dense = builder.concatenate(parts, axis);
        let is_listed =
            |part: &NodeId| matches!(self.patches.get(part), Some(Patch { contents: Contents::Listed { .. }, .. }));
        let Some(listing) = parts.iter().any(is_listed).then(|| self.joined(builder, parts, axis)).flatten() else {
            return dense;
        };
        let mut joined = dense;
        if !listing.fuses {
            joined = builder.splat(listing.fill, &builder.dims(dense));
            joined = listing.parts.iter().fold(joined, |array, (window, values)| window.write(builder, array, *values));
        }
        self.note_listing(builder, joined, listing);
        joined
    }

    fn joined(&mut self, builder: &mut GraphBuilder, parts: &[NodeId], axis: usize) -> Option<Listing> {
        let mut joined = Listing { parts: Vec::new(), ..self.listing(builder, parts[0])? };
        joined.fuses &= parts.len() <= MAX_FUSED_PARTS;
        let mut offset = 0;
        for &part in parts {
            let listing = self.listing(builder, part).filter(|listing| listing.fill == joined.fill)?;
            let size = builder[part].dims[axis];
            for (window, values) in listing.parts {
                let Window::Block { mut starts, sizes } = window else { return None };
                let start = clamped_start(builder, starts[axis], size - sizes[axis]);
                starts[axis] = builder.binary_with(BinaryOp::Add, start, offset as i64);
                joined.parts.push((Window::Block { starts, sizes }, values));
            }
            joined.fuses &= listing.fuses;
            offset += size;
        }
        Some(joined)
    }

    /// A patch that is written into a block of a larger array of its fill, as in the gradient of `table[k][i]`.
    pub(super) fn placed(
        &mut self,
        builder: &mut GraphBuilder,
        x: NodeId,
        block: &Window,
        patch: NodeId,
    ) -> Option<Listing> {
        let Patch { fill, windows, .. } = self.patches.get(&patch)?;
        let (Window::Block { starts: corner, sizes: extents }, dims) = (block, builder.dims(x)) else { return None };
        if builder.nodes().fill_of(x) != Some(*fill) {
            return None;
        }
        if windows.iter().any(|window| matches!(window, Window::Indexed { .. })) {
            let listing = self.moved(builder, patch, &dims, |builder, whole, _| block.read(builder, whole))?;
            return Some(Listing { fuses: false, ..listing });
        }
        let mut listing = self.listing(builder, patch)?;
        for (window, _) in &mut listing.parts {
            let Window::Block { starts, sizes } = &*window else { unreachable!("there are only blocks") };
            let start = |axis: usize| {
                let outer = clamped_start(builder, corner[axis], dims[axis] - extents[axis]);
                let inner = clamped_start(builder, starts[axis], extents[axis] - sizes[axis]);
                builder.binary(BinaryOp::Add, outer, inner)
            };
            let starts: Inputs = (0..dims.len()).map(start).collect();
            *window = Window::block(builder, &dims, &starts, sizes);
        }
        Some(Listing { fuses: false, ..listing })
    }

    /// Notes whether `id` is a comparison that singles out one place along an axis.
    pub(super) fn note_one_hot(&mut self, builder: &mut GraphBuilder, id: NodeId) {
        let Some((axis, chosen)) = builder.nodes().one_hot(id) else { return };
        let node = builder[id].clone();
        let indices = builder.pick(chosen, axis, 0);
        let window = if node.dims.len() == 1 {
            Window::Block { starts: Inputs::from_slice(&[indices]), sizes: Dims::from_slice(&[1]) }
        } else {
            let (only, dims) = (Dims::from_slice(&[axis]), builder.dims(indices));
            let axes = IndexingAxes {
                window_axes: Dims::new(),
                collapsed_axes: only.clone(),
                indexed_axes: only,
                operand_batch_axes: (0..node.dims.len()).filter(|&other| other != axis).collect(),
                index_batch_axes: (0..dims.len()).collect(),
                index_vector_axis: dims.len(),
            };
            Window::Indexed { indices, axes: Rc::new(axes), dims }
        };
        let sides: Inputs = node.inputs.iter().map(|&side| window.read(builder, side)).collect();
        let values = builder.pointwise(node.op.clone(), &sides, ElementType::Pred);
        let is_unequal =
            matches!(node.op, Op::Elementwise(Elementwise::Compare(Comparison { direction: Direction::Ne, .. })));
        let fill = builder.scalar(ElementType::Pred, is_unequal.into());
        self.note_listing(builder, id, Listing { fill, parts: vec![(window, values)], fuses: true });
    }

    /// A view of a patch that transposes or repeats all of it.
    fn viewed(&mut self, builder: &mut GraphBuilder, x: NodeId, view: &View, dims: &[usize]) -> Option<Listing> {
        let from = builder.dims(x);
        // For each axis of `x`, the step of the inverse view.
        let inverse = |axis: usize| {
            let mut along = (0..dims.len()).filter(|&to| view.steps[to].by != 0 && view.steps[to].axis == axis);
            match (along.next(), along.next()) {
                (Some(to), None) if view.steps[to].by == 1 && dims[to] == from[axis] => Some(AxisStep::along(to)),
                _ => (from[axis] == 1).then_some(AxisStep::STAY),
            }
        };
        let inverse = View::new(dims.len(), (0..from.len()).map(inverse).collect::<Option<Vec<_>>>()?);
        if self.patches[&x].windows.iter().any(|window| matches!(window, Window::Indexed { .. })) {
            let is_permutation = builder[x].count() == dims.iter().product();
            let pull_back = |builder: &mut GraphBuilder, y, from: &[usize]| builder.view(y, inverse.clone(), from);
            return is_permutation.then(|| self.moved(builder, x, dims, pull_back))?;
        }
        let mut listing = self.listing(builder, x)?;
        let zero = builder.scalar(ElementType::S64, 0);
        for (window, values) in &mut listing.parts {
            let Window::Block { starts, sizes } = &*window else { unreachable!("there are only blocks") };
            let extent = |(step, &size): (&AxisStep, _)| {
                if step.by == 0 { (zero, size) } else { (starts[step.axis], sizes[step.axis]) }
            };
            let (starts, sizes): (Inputs, Dims) = view.steps.iter().zip(dims).map(extent).unzip();
            *values = builder.view(*values, view.clone(), &sizes);
            *window = Window::Block { starts, sizes };
        }
        Some(listing)
    }

    /// A patch whose elements have each moved to one place in an array of sizes `dims`. The windows become lists of
    /// coordinates. `pull_back` takes an array of the new sizes to the old ones.
    fn moved(
        &mut self,
        builder: &mut GraphBuilder,
        x: NodeId,
        dims: &[usize],
        pull_back: impl Fn(&mut GraphBuilder, NodeId, &[usize]) -> NodeId,
    ) -> Option<Listing> {
        let (mut listing, from) = (self.listing(builder, x)?, builder.dims(x));
        for (window, _) in &mut listing.parts {
            let own = window.dims().clone();
            let component = |axis: usize| {
                let coordinates = builder.iota(ElementType::S64, dims, axis);
                let coordinates = pull_back(builder, coordinates, &from);
                let coordinates = window.read(builder, coordinates);
                builder.reshape(coordinates, &[&own[..], &[1]].concat())
            };
            let components: Vec<_> = (0..dims.len()).map(component).collect();
            let all: Dims = (0..dims.len()).collect();
            let axes = IndexingAxes {
                collapsed_axes: all.clone(),
                indexed_axes: all,
                index_vector_axis: own.len(),
                ..Default::default()
            };
            *window = Window::Indexed {
                indices: builder.concatenate(&components, own.len()),
                axes: Rc::new(axes),
                dims: own,
            };
        }
        Some(listing)
    }
}
