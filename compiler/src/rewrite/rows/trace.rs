//! What a column of one node is made of.

use super::columns::{self, Overlap};
use crate::elements::movement::{operand_window_axes, window_sizes};
use crate::graph::{
    AxisStep, Combiner, MIN_SPLIT_SUM, Node, NodeId, Nodes, Op, OverlayAxis, REGISTER_ELEMENTS, View, element_bits,
};
use hlojit_ir::op::{BinaryOp, IndexingAxes};

/// A column of an old node.
pub(super) type Part = (NodeId, View);

/// How a column follows from its operands.
pub(super) enum Rule {
    Constant(u64),
    /// It is its one operand.
    Same,
    /// The node's own op applies to the operands.
    Pointwise,
    /// The initial value is combined with each further operand in turn.
    Fold(BinaryOp),
    /// The product of each further pair of operands is added to the initial value.
    Products,
    /// It is read from an array that exists. Each operand moves it along an axis, by at most the given number.
    Load(Part, Vec<(usize, usize)>),
}

pub(super) struct Trace {
    pub rule: Rule,
    pub operands: Vec<Part>,
}

impl Trace {
    fn same(id: NodeId, column: View) -> Self {
        Self { rule: Rule::Same, operands: vec![(id, column)] }
    }

    pub fn load(part: Part) -> Self {
        Self { rule: Rule::Load(part, Vec::new()), operands: Vec::new() }
    }
}

/// Nothing, if the rows do not all compute their element in the same way.
pub(super) fn trace(nodes: &Nodes, (id, column): &Part, rows: &[usize]) -> Option<Trace> {
    let node = &nodes[*id];
    let inputs = &node.inputs;
    match &node.op {
        Op::Constant(array) if columns::is_uniform(column) => {
            let (place, _) = column.strides(&node.dims);
            Some(Trace { rule: Rule::Constant(element_bits(array, place as usize)), operands: Vec::new() })
        }
        Op::Elementwise(_) | Op::Math(..) => Some(Trace {
            rule: Rule::Pointwise,
            operands: inputs.iter().map(|&input| (input, column.clone())).collect(),
        }),
        Op::View(view) => Some(Trace::same(inputs[0], view.then(column))),
        Op::Reshape => {
            Some(Trace::same(inputs[0], columns::reshaped(column, &node.dims, &nodes[inputs[0]].dims, rows)?))
        }
        Op::Concatenate { axis, starts } => {
            let (low, high) = column.reach(*axis, rows);
            let part_at = |index: i64| starts.partition_point(|&start| start as i64 <= index) - 1;
            let mut inner = column.clone();
            inner.starts[*axis] -= starts[part_at(low)] as i64;
            (part_at(low) == part_at(high)).then(|| Trace::same(inputs[part_at(low)], inner))
        }
        Op::Overlay(places) => laid_over(nodes, node, column, places, rows),
        Op::DynamicUpdate => {
            let place = |axis: usize| {
                let max = node.dims[axis] - nodes[inputs[1]].dims[axis];
                let start = if max == 0 { 0 } else { nodes.uniform_integer(inputs[2 + axis])? };
                Some(OverlayAxis { start: start.clamp(0, max as i128) as i64, stride: 1 })
            };
            laid_over(nodes, node, column, &(0..node.dims.len()).map(place).collect::<Option<Vec<_>>>()?, rows)
        }
        Op::DynamicSlice => {
            let slack = |axis: usize| (axis, nodes[inputs[0]].dims[axis] - node.dims[axis]);
            let moves = Vec::from_iter((0..node.dims.len()).map(slack).filter(|&(_, max)| max > 0));
            let operands = moves.iter().map(|&(axis, _)| (inputs[1 + axis], columns::uniform(&[], rows))).collect();
            Some(Trace { rule: Rule::Load((inputs[0], column.clone()), moves), operands })
        }
        Op::Gather(axes) => Some(gathered(nodes, node, axes, column)),
        Op::Output(_) => reduced(nodes, &nodes[inputs[0]], column, rows),
        _ => None,
    }
}

fn laid_over(nodes: &Nodes, node: &Node, column: &View, places: &[OverlayAxis], rows: &[usize]) -> Option<Trace> {
    match columns::overlap(column, places, &nodes[node.inputs[1]].dims, rows) {
        Overlap::Within(inner) => Some(Trace::same(node.inputs[1], inner)),
        Overlap::Outside => Some(Trace::same(node.inputs[0], column.clone())),
        Overlap::Mixed => None,
    }
}

fn gathered(nodes: &Nodes, node: &Node, axes: &IndexingAxes, column: &View) -> Trace {
    let (operand, indices) = (node.inputs[0], node.inputs[1]);
    let (dims, index_rank) = (&nodes[operand].dims, nodes[indices].dims.len());
    // The views that give each element of the result its start indices, and its place if those were zero.
    let mut of_indices = View::new(index_rank, node.dims.iter().map(|_| AxisStep::STAY));
    let mut of_operand = View::new(dims.len(), node.dims.iter().map(|_| AxisStep::STAY));
    let batch_axes = (0..node.dims.len()).filter(|axis| !axes.window_axes.contains(axis));
    for (own, index_axis) in batch_axes.zip((0..index_rank).filter(|&axis| axis != axes.index_vector_axis)) {
        of_indices.steps[own] = AxisStep::along(index_axis);
        if let Some(pair) = axes.index_batch_axes.iter().position(|&axis| axis == index_axis) {
            of_operand.steps[own] = AxisStep::along(axes.operand_batch_axes[pair]);
        }
    }
    for (axis, &own) in operand_window_axes(axes, dims.len()).zip(&axes.window_axes) {
        of_operand.steps[own] = AxisStep::along(axis);
    }

    let component = |number: usize| {
        let mut index = of_indices.then(column);
        if let Some(start) = index.starts.get_mut(axes.index_vector_axis) {
            *start = number as i64;
        }
        (indices, index)
    };
    let window = window_sizes(axes, dims.len(), &node.dims);
    let moves = axes.indexed_axes.iter().map(|&axis| (axis, dims[axis] - window[axis])).collect();
    let operands = (0..axes.indexed_axes.len()).map(component).collect();
    Trace { rule: Rule::Load((operand, of_operand.then(column)), moves), operands }
}

/// A short reduction within a row, written out.
fn reduced(nodes: &Nodes, head: &Node, column: &View, rows: &[usize]) -> Option<Trace> {
    let rule = match head.op {
        Op::Reduce(Combiner::Simple(op)) => Rule::Fold(op),
        Op::Reduce(Combiner::Products) => Rule::Products,
        _ => return None,
    };
    let (&initial, arrays) = head.inputs.split_last()?;
    let line = &nodes[arrays[0]].dims[head.dims.len()..];
    let length: usize = line.iter().product();
    let is_exact = !head.element.is_float() || matches!(rule, Rule::Fold(BinaryOp::Minimum | BinaryOp::Maximum));
    if length > REGISTER_ELEMENTS || length >= MIN_SPLIT_SUM && !is_exact {
        return None;
    }
    let mut operands = vec![(initial, columns::uniform(&[], rows))];
    for step in 0..length {
        let mut item = column.clone();
        item.starts.extend(columns::coordinates(step, line));
        operands.extend(arrays.iter().map(|&array| (array, item.clone())));
    }
    Some(Trace { rule, operands })
}
