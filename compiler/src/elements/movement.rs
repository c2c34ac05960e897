//! Nodes that move elements only change coordinates or add a guard.
//!
//! A guarded input is read at clamped coordinates, so no load can leave its buffer and any value may be computed
//! early. Where intervals prove the guard, as in the interior of a cut loop, both guard and clamp vanish.

use super::arithmetic::signedness;
use crate::graph::{Node, NodeId, Nodes, Op};
use crate::loops::{Builder, Coordinates, Index, Primitive, Signedness, Type, Value};
use hlojit_ir::op::{Direction, IndexingAxes};
use hlojit_ir::{Dims, ElementType};

/// What coordinates are followed for: to compute a value, or to see what computing it would read.
pub(crate) trait Reader {
    /// Whether an input is left unread when the coordinates cannot reach it.
    const SKIPS_UNREACHABLE_INPUTS: bool;

    fn code(&mut self) -> &mut Builder;

    fn read(&mut self, id: NodeId, at: &[Index]) -> Value;

    /// Whether the index is not negative.
    fn guard(&mut self, index: Index, divides_work: bool) -> Value;
}

pub(crate) fn rearrange<R: Reader>(reader: &mut R, nodes: &Nodes, node: &Node, at: &[Index]) -> Value {
    let (source, source_dims) = (node.inputs[0], &nodes[node.inputs[0]].dims);
    match &node.op {
        Op::View(view) => {
            let moves = |axis| view.steps.iter().zip(at).filter(move |(step, _)| step.axis == axis && step.by != 0);
            let indices = &mut reader.code().indices;
            let coordinate =
                |(axis, &start)| indices.combine(start, moves(axis).map(|(step, &index)| (index, step.by)));
            let at: Coordinates = view.starts.iter().enumerate().map(coordinate).collect();
            reader.read(source, &at)
        }
        Op::Reshape => {
            let place = reader.code().indices.linearize(at, &node.dims);
            let at = reader.code().indices.delinearize(place, source_dims);
            reader.read(source, &at)
        }
        Op::DynamicSlice => {
            let at = shifted(reader, nodes, &node.inputs[1..], source_dims, &node.dims, at, 1);
            reader.read(source, &at)
        }
        Op::Gather(axes) => {
            let (at, _) = window_element(reader, nodes, axes, node.inputs[1], source_dims, &node.dims, at);
            reader.read(source, &at)
        }
        Op::Overlay(places) => {
            let mut inside = reader.code().values.boolean(true);
            let mut inner = Coordinates::new();
            for (place, &index) in places.iter().zip(at) {
                let (quotient, gap) =
                    reader.code().indices.divide_with_remainder(index.plus(-place.start), place.stride as i64);
                let negated_gap = reader.code().indices.combine(0, [(gap, -1)]);
                let is_on_element = reader.guard(negated_gap, false);
                inside = reader.code().values.binary(Primitive::And, inside, is_on_element);
                inner.push(quotient);
            }
            laid_over(reader, nodes, node, at, inner, inside)
        }
        Op::DynamicUpdate => {
            let inner = shifted(reader, nodes, &node.inputs[2..], &node.dims, &nodes[node.inputs[1]].dims, at, -1);
            let always = reader.code().values.boolean(true);
            laid_over(reader, nodes, node, at, inner, always)
        }
        Op::Concatenate { axis, starts } => {
            let (low, high) = reader.code().indices.interval(at[*axis]);
            let part_at = |index: i64| starts.partition_point(|&start| start as i64 <= index).max(1) - 1;
            let parts = if R::SKIPS_UNREACHABLE_INPUTS { part_at(low)..part_at(high) + 1 } else { 0..starts.len() };
            let mut chosen = None;
            for part in parts {
                let (input, index) = (node.inputs[part], at[*axis].plus(-(starts[part] as i64)));
                let mut inner = Coordinates::from_slice(at);
                inner[*axis] = reader.code().indices.clamp(index, nodes[input].dims[*axis]);
                let value = reader.read(input, &inner);
                chosen = Some(chosen.map_or(value, |earlier| {
                    let is_reached = reader.guard(index, true);
                    reader.code().values.select(is_reached, value, earlier)
                }));
            }
            chosen.expect("every coordinate lies in a part")
        }
        op => unreachable!("{} is computed by a step of its own", op.name()),
    }
}

/// The second input at `inner`, if that is within it and `inside` holds, and else the first input at `at`.
fn laid_over<R: Reader>(
    reader: &mut R,
    nodes: &Nodes,
    node: &Node,
    at: &[Index],
    mut inner: Coordinates,
    mut inside: Value,
) -> Value {
    let (background, top) = (node.inputs[0], node.inputs[1]);
    for ((index, &size), &room) in inner.iter_mut().zip(&nodes[top].dims).zip(&node.dims) {
        let from_end = reader.code().indices.combine(size as i64 - 1, [(*index, -1)]);
        for bound in [*index, from_end] {
            let holds = reader.guard(bound, 2 * size <= room);
            inside = reader.code().values.binary(Primitive::And, inside, holds);
        }
        *index = reader.code().indices.clamp(*index, size);
    }
    match reader.code().values.bits_of(inside).filter(|_| R::SKIPS_UNREACHABLE_INPUTS) {
        Some(0) => reader.read(background, at),
        Some(_) => reader.read(top, &inner),
        None => {
            let (top, background) = (reader.read(top, &inner), reader.read(background, at));
            reader.code().values.select(inside, top, background)
        }
    }
}

/// `at` plus `sign` times the starts of a window, clamped so that the window lies within `dims`.
pub(crate) fn shifted(
    reader: &mut impl Reader,
    nodes: &Nodes,
    starts: &[NodeId],
    dims: &[usize],
    window: &[usize],
    at: &[Index],
    sign: i64,
) -> Coordinates {
    let shift = |axis: usize| {
        let start = reader.read(starts[axis], &[]);
        let (start, _) = clamped(reader.code(), start, nodes[starts[axis]].element, dims[axis] - window[axis]);
        reader.code().indices.combine(0, [(at[axis], 1), (start, sign)])
    };
    (0..at.len()).map(shift).collect()
}

/// The nearest index from zero to `max`, and whether the value is that already.
pub(crate) fn clamped(code: &mut Builder, value: Value, element: ElementType, max: usize) -> (Index, Value) {
    let (sign, values) = (signedness(element), &mut code.values);
    // Vectors can clamp 32-bit integers.
    let ty = if max <= i32::MAX as usize && element.bits() <= 32 { Type::I32 } else { Type::I64 };
    let (value, limit) = (values.convert(value, sign, ty), values.constant(ty, max as u64));
    let fits = values.compare(Direction::Le, Signedness::Unsigned, value, limit);
    let raised =
        if sign == Signedness::Signed { values.binary_with(Primitive::Maximum(sign), value, 0) } else { value };
    let index = values.binary(Primitive::Minimum(sign), raised, limit);
    let index = values.convert(index, Signedness::Unsigned, Type::I64);
    (
        values
            .bits_of(index)
            .map_or_else(|| code.indices.variable(index, max + 1), |known| Index::constant(known as i64)),
        fits,
    )
}

/// The axes of an operand of the given rank that a window extends along.
pub(crate) fn operand_window_axes(axes: &IndexingAxes, rank: usize) -> impl Iterator<Item = usize> {
    (0..rank).filter(|axis| !axes.collapsed_axes.contains(axis) && !axes.operand_batch_axes.contains(axis))
}

/// The size of a window along each axis of the operand, given the sizes of the array of windows.
pub(crate) fn window_sizes(axes: &IndexingAxes, rank: usize, windows: &[usize]) -> Dims {
    let mut sizes = Dims::from_elem(1, rank);
    operand_window_axes(axes, rank).zip(&axes.window_axes).for_each(|(axis, &source)| sizes[axis] = windows[source]);
    sizes
}

/// The operand's coordinates for element `at` of the windows of a gather or scatter, and whether that window fits the
/// operand without clamping.
pub(crate) fn window_element(
    reader: &mut impl Reader,
    nodes: &Nodes,
    axes: &IndexingAxes,
    indices: NodeId,
    dims: &[usize],
    windows: &[usize],
    at: &[Index],
) -> (Coordinates, Value) {
    let sizes = window_sizes(axes, dims.len(), windows);
    window_element_by(reader, nodes, axes, indices, dims.len(), at, |code, start, axis| {
        clamped(code, start, nodes[indices].element, dims[axis] - sizes[axis])
    })
}

/// The same for an operand of this rank, where `place` turns the start along an axis into an index, and tests it.
pub(crate) fn window_element_by(
    reader: &mut impl Reader,
    nodes: &Nodes,
    axes: &IndexingAxes,
    indices: NodeId,
    rank: usize,
    at: &[Index],
    place: impl Fn(&mut Builder, Value, usize) -> (Index, Value),
) -> (Coordinates, Value) {
    let batch = (0..at.len()).filter(|axis| !axes.window_axes.contains(axis));
    let mut index_at: Coordinates = batch.map(|axis| at[axis]).collect();
    let has_vector_axis = axes.index_vector_axis < nodes[indices].dims.len();
    if has_vector_axis {
        index_at.insert(axes.index_vector_axis, Index::ZERO);
    }
    let mut inner = Coordinates::from_elem(Index::ZERO, rank);
    operand_window_axes(axes, rank).zip(&axes.window_axes).for_each(|(axis, &source)| inner[axis] = at[source]);
    axes.operand_batch_axes
        .iter()
        .zip(&axes.index_batch_axes)
        .for_each(|(&axis, &source)| inner[axis] = index_at[source]);
    let mut fits = reader.code().values.boolean(true);
    for (component, &axis) in axes.indexed_axes.iter().enumerate() {
        if has_vector_axis {
            index_at[axes.index_vector_axis] = Index::constant(component as i64);
        }
        let start = reader.read(indices, &index_at);
        let code = reader.code();
        let (start, is_inside) = place(code, start, axis);
        inner[axis] = code.indices.combine(0, [(inner[axis], 1), (start, 1)]);
        fits = code.values.binary(Primitive::And, fits, is_inside);
    }
    (inner, fits)
}
