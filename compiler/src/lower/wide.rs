//! Stages that hand runs of an array in memory to a wide routine of the runtime.

use super::walk::{Axis, State, Walk};
use crate::elements::arithmetic::{self, value_type};
use crate::elements::movement::Reader;
use crate::elements::{Buffer, Elements};
use crate::graph::{Combiner, NodeId, Op};
use crate::loops::{Callee, Index, Lanes, Type, Value};
use hlojit_ir::op::BinaryOp;
use hlojit_runtime::math;
use hlojit_runtime::{Extreme, Symbol};

/// From this length on, a call finds the extreme of a run sooner than inline code does.
const MIN_EXTREME_LENGTH: usize = 128;

/// Applies a mathematical function to `count` elements from `first` on.
pub(super) fn math(
    elements: &mut Elements<'_>,
    id: NodeId,
    function: math::Function,
    target: Buffer,
    first: Index,
    count: usize,
) {
    let node = &elements.nodes[id];
    let buffers: Vec<_> = [target].into_iter().chain(node.inputs.iter().map(|input| elements.buffers[input])).collect();
    let mut arguments: Vec<_> = buffers.into_iter().map(|buffer| elements.pointer(buffer, node, first)).collect();
    arguments.push(elements.code.values.word(count));
    let symbol = Symbol::MathSlice(function, value_type(node.element).precision());
    elements.code.call(Callee::Runtime(symbol), arguments);
}

/// The result of a reduction at one place, if that is the extreme of a long run of floats.
pub(super) fn extreme(
    elements: &mut Elements<'_>,
    head: NodeId,
    combiner: &Combiner,
    place: Index,
    length: usize,
) -> Option<State> {
    let node = &elements.nodes[head];
    let (op, extreme) = match *combiner {
        Combiner::Simple(op @ BinaryOp::Minimum) => (op, Extreme::Minimum),
        Combiner::Simple(op @ BinaryOp::Maximum) => (op, Extreme::Maximum),
        _ => return None,
    };
    if !node.element.is_float() || length < MIN_EXTREME_LENGTH {
        return None;
    }
    let first = elements.code.indices.combine(0, [(place, length as i64)]);
    let (run, [1]) = source_of_box(elements, node.inputs[0], first, [(length, 1)])? else { return None };
    let (ty, length) = (value_type(node.element), elements.code.values.word(length));
    let routine = Callee::Runtime(Symbol::Extreme(extreme, ty.precision()));
    let found = elements.code.call_for_result(routine, vec![run, length], ty);
    let initial = elements.read(node.inputs[1], &[]);
    Some(vec![Lanes::from_slice(&[arithmetic::binary(&mut elements.code.values, op, node.element, initial, found)])])
}

/// Computes a tile of a transposing view, and returns whether its axes allowed that.
pub(super) fn transpose(elements: &mut Elements<'_>, id: NodeId, target: Buffer, axes: &[Axis], first: Index) -> bool {
    let node = &elements.nodes[id];
    let stride = |axis: usize| axes[axis + 1..].iter().map(|axis| axis.extent).product::<usize>();
    let Some((columns, outer)) = axes.split_last() else { return false };
    let matrix = |rows: usize| [(axes[rows].extent, stride(rows)), (columns.extent, 1)];
    // The other axes count the matrices.
    let corner = |elements: &mut Elements<'_>, rows: usize, number: Index| {
        let between = stride(rows) / columns.extent;
        let (before, after) = elements.code.indices.divide_with_remainder(number, between as i64);
        elements.code.indices.combine(
            0,
            [(first, 1), (before, (axes[rows].extent * stride(rows)) as i64), (after, columns.extent as i64)],
        )
    };
    let matrices = |rows: usize| outer.iter().map(|axis| axis.extent).product::<usize>() / axes[rows].extent;
    let is_transposed = |&rows: &usize| {
        let number = elements.code.indices.variable(elements.code.values.opaque(Type::I64), matrices(rows));
        let corner = corner(elements, rows, number);
        matches!(source_of_box(elements, id, corner, matrix(rows)), Some((_, [1, stride])) if stride >= 0)
    };
    let Some(rows) = (0..outer.len()).find(is_transposed) else { return false };
    let routine = Symbol::Transpose(node.element.size() as u8);
    let walk = Walk::ONE_BY_ONE;
    walk.visit(elements, &[Axis::whole(matrices(rows))], Index::ZERO, State::new(), &mut |elements, number, state| {
        let corner = corner(elements, rows, number[0]);
        let (source, [_, source_stride]) =
            source_of_box(elements, id, corner, matrix(rows)).expect("as for any number");
        let sizes = [stride(rows), source_stride as usize, axes[rows].extent, columns.extent];
        let [out_stride, source_stride, rows, columns] = sizes.map(|size| elements.code.values.word(size));
        let arguments = vec![elements.pointer(target, node, corner), out_stride, source, source_stride, rows, columns];
        elements.code.call(Callee::Runtime(routine), arguments);
        state
    });
    true
}

/// If the node only views an array in memory, and a box of its places is a box in memory: the address of the first and the strides there.
/// Each side of the box has an extent and a stride.
fn source_of_box<const N: usize>(
    elements: &mut Elements<'_>,
    id: NodeId,
    first: Index,
    sides: [(usize, usize); N],
) -> Option<(Value, [i64; N])> {
    let code = &mut *elements.code;
    let variables = sides.map(|_| code.values.opaque(Type::I64));
    let steps: Vec<_> = variables
        .iter()
        .zip(sides)
        .map(|(&variable, (extent, stride))| (code.indices.variable(variable, extent), stride as i64))
        .collect();
    let place = code.indices.combine(0, steps.into_iter().chain([(first, 1)]));
    let (_, any) = source_of_element(elements, id, place)?;
    let strides = variables.map(|variable| elements.code.indices.stride(any, variable));
    let strides: Vec<_> = strides.into_iter().collect::<Option<_>>()?;
    let (source, corner) = source_of_element(elements, id, first)?;
    Some((elements.pointer(elements.buffers[&source], &elements.nodes[source], corner), strides.try_into().ok()?))
}

/// The array in memory that holds the element at `place`, and its place there, if only views lead to one.
fn source_of_element(elements: &mut Elements<'_>, mut id: NodeId, mut place: Index) -> Option<(NodeId, Index)> {
    let indices = &mut elements.code.indices;
    while !elements.buffers.contains_key(&id) {
        let node = &elements.nodes[id];
        match &node.op {
            Op::Reshape => {}
            Op::View(view) => {
                let (offset, strides) = view.strides(&elements.nodes[node.inputs[0]].dims);
                let at = indices.delinearize(place, &node.dims);
                place = indices.combine(offset, at.into_iter().zip(strides));
            }
            _ => return None,
        }
        id = node.inputs[0];
    }
    Some((id, place))
}
