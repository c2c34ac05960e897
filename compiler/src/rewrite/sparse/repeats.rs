//! The values of a scatter into a fill, found in an array as small as its updates.
//!
//! Where windows can only be equal or apart, each update goes to the slot of the first one with its place. The updates
//! of a place then meet in their own order, as they would in the whole array.

use super::patch::Listing;
use crate::graph::{Combiner, NodeId, Nodes, Op};
use crate::rewrite::window::Window;
use crate::simplify::GraphBuilder;
use hlojit_ir::op::{BinaryOp, Direction, IndexingAxes};
use hlojit_ir::{Dims, ElementType};

/// Every pair of windows is compared. For more, a canvas is quicker.
const MAX_COMPARED_WINDOWS: usize = 128;

/// Copies the scatter `old[id]` onto `inputs`, and returns its output with the patch that this is.
///
/// Builds nothing unless the scatter has one target, which is a fill, and windows that can be compared.
pub(super) fn copy_and_list_scatter(
    builder: &mut GraphBuilder,
    old: &Nodes,
    id: NodeId,
    inputs: &[NodeId],
) -> Option<(NodeId, Listing)> {
    let (Op::Scatter { axes, combiner }, &[target, indices, updates]) = (old[id].op.clone(), inputs) else {
        return None;
    };
    let fill = builder.nodes().fill_of(target)?;
    let dims = builder.dims(updates);
    let extents: Dims = axes.window_axes.iter().map(|&axis| dims[axis]).collect();
    let count = builder[updates].count() / extents.iter().product::<usize>();
    let are_equal_or_apart = axes.indexed_axes.iter().all(|axis| axes.collapsed_axes.contains(axis));
    if !are_equal_or_apart || axes.indexed_axes.is_empty() || count > MAX_COMPARED_WINDOWS {
        return None;
    }

    let output = builder.copy_head(old, id, inputs)[0];
    let (_, window) = Window::of_update(builder, output).expect("a scatter is an update");
    let corners = corners(builder, &window, target, &axes);
    let slots = first_equals(builder, corners);
    let is_inside = are_inside(builder, indices, target, &axes);
    let beyond = builder.integer_like(slots, count as i64);
    let written_slots = builder.select(is_inside, slots, beyond);

    let slot_axis = Dims::from_slice(&[0]);
    let by_slot = IndexingAxes {
        window_axes: axes.window_axes.clone(),
        collapsed_axes: slot_axis.clone(),
        indexed_axes: slot_axis,
        index_vector_axis: builder[slots].dims.len(),
        ..Default::default()
    };
    let blank = builder.splat(fill, &[&[count], &extents[..]].concat());
    let totals = builder.scatter(&[blank], written_slots, &[updates], &by_slot, combiner)[0];
    let values = builder.gather(totals, slots, &by_slot, &dims);
    Some((output, Listing { fill, parts: vec![(window, values)], fuses: false }))
}

/// For each index, the first place that reading the window there reaches.
fn corners(builder: &mut GraphBuilder, window: &Window, target: NodeId, axes: &IndexingAxes) -> NodeId {
    let element = if builder[target].count() <= i32::MAX as usize { ElementType::S32 } else { ElementType::S64 };
    let places = builder.iota(element, &[builder[target].count()], 0);
    let places = builder.reshape(places, &builder.dims(target));
    let read = window.read(builder, places);
    axes.window_axes.iter().rev().fold(read, |read, &axis| builder.pick(read, axis, 0))
}

/// For each element, the place of the first that equals it.
fn first_equals(builder: &mut GraphBuilder, x: NodeId) -> NodeId {
    let (dims, count) = (builder.dims(x), builder[x].count());
    let flat = builder.reshape(x, &[count]);
    let [own, other] = [0, 1].map(|axis| builder.broadcast(flat, &[axis], &[count; 2]));
    let are_equal = builder.compare(Direction::Eq, own, other);
    let places = builder.iota(ElementType::S32, &[count; 2], 1);
    let none = builder.scalar(ElementType::S32, count as u64);
    let nowhere = builder.splat(none, &[count; 2]);
    let candidates = builder.select(are_equal, places, nowhere);
    let firsts = builder.reduce(&[candidates], &[none], &[1], &Combiner::Simple(BinaryOp::Minimum))[0];
    builder.reshape(firsts, &dims)
}

/// For each index, whether the scatter writes there.
fn are_inside(builder: &mut GraphBuilder, indices: NodeId, target: NodeId, axes: &IndexingAxes) -> NodeId {
    let has_vector_axis = axes.index_vector_axis < builder[indices].dims.len();
    let test = |(component, &axis): (usize, &usize)| {
        let index = if has_vector_axis { builder.pick(indices, axes.index_vector_axis, component) } else { indices };
        // A negative index becomes a huge one.
        let index = builder.convert(index, ElementType::U64);
        let size = builder.integer_like(index, builder[target].dims[axis] as i64);
        builder.compare(Direction::Lt, index, size)
    };
    let tests: Vec<_> = axes.indexed_axes.iter().enumerate().map(test).collect();
    tests.into_iter().reduce(|all, one| builder.binary(BinaryOp::And, all, one)).expect("an axis is indexed")
}
