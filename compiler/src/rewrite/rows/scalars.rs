//! Gives each column a scalar node. Columns that are computed alike get the same one.

use super::Nested;
use super::columns;
use super::trace::{Part, Rule, Trace, trace};
use crate::graph::{Inputs, NodeId, Op, RegionId, Shift, View};
use crate::rewrite::Source;
use crate::simplify::GraphBuilder;
use hlojit_ir::{Dims, ElementType};
use rustc_hash::FxHashMap;

/// The most columns that are traced for one loop, which bounds the time that a wrong guess takes.
const MAX_TRACED: usize = 1 << 14;

/// An array that the call is given.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Input {
    Array(NodeId),
    /// A column whose rows are not evenly spaced, which is copied first.
    Column(NodeId, View),
}

/// Where a parameter is read from. With shifts, it is read by a `DynamicSlice` of the parameter and their indices.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Load {
    pub input: Input,
    pub offset: i64,
    pub stride: i64,
    pub shifts: Vec<Shift>,
}

pub(super) struct Scalars<'a> {
    pub old: &'a Source<'a>,
    pub nested: &'a Nested,
    /// The body of the outermost loop.
    pub body: RegionId,
    pub row_dims: Dims,
    /// Holds no regions: a parameter stands for whatever is loaded, carried or left by a loop.
    pub builder: GraphBuilder,
    pub known: FxHashMap<Part, NodeId>,
    pub loads: FxHashMap<NodeId, Load>,
    parameters: FxHashMap<Load, NodeId>,
    /// How many more columns outside the loop are traced, where they would be loaded.
    outside_budget: usize,
}

impl<'a> Scalars<'a> {
    pub fn new(old: &'a Source<'a>, nested: &'a Nested, body: RegionId, row_dims: Dims, builder: GraphBuilder) -> Self {
        let (known, loads, parameters) = Default::default();
        Self { old, nested, body, row_dims, builder, known, loads, parameters, outside_budget: 0 }
    }

    pub fn scalar(&mut self, wanted: Part) -> Option<NodeId> {
        // Bodies can be deep, so this has its own stack. A column is seen once before its operands, and once after.
        let mut pending = vec![(wanted.clone(), None)];
        while let Some((part, traced)) = pending.pop() {
            if let Some(traced) = traced {
                let scalar = self.build(part.0, traced)?;
                self.known.insert(part, scalar);
            } else if !self.known.contains_key(&part) {
                let traced = self.trace(&part).filter(|_| self.known.len() + pending.len() < MAX_TRACED)?;
                let operands = traced.operands.clone();
                pending.push((part, Some(traced)));
                pending.extend(operands.into_iter().rev().map(|operand| (operand, None)));
            }
        }
        Some(self.known[&wanted])
    }

    /// The same, in terms of the columns that the loop reads, also if it is computed before the loop.
    pub fn expanded_scalar(&mut self, wanted: Part) -> Option<NodeId> {
        // Nothing larger than the loop can be equal to a part of it.
        self.outside_budget = self.known.len();
        let scalar = self.scalar(wanted);
        self.outside_budget = 0;
        scalar
    }

    /// Regions within the loop have higher numbers than it, and those around it lower ones.
    fn is_outside(&self, id: NodeId) -> bool {
        self.old[id].region < self.body
    }

    fn trace(&mut self, part: &Part) -> Option<Trace> {
        let traced = || trace(self.old.nodes(), part, &self.row_dims);
        if !self.is_outside(part.0) {
            return traced();
        }
        let is_free =
            matches!(self.old[part.0].op, Op::Constant(_) | Op::View(_) | Op::Reshape | Op::Concatenate { .. });
        let traced = if is_free || self.outside_budget > 0 { traced() } else { None };
        self.outside_budget = self.outside_budget.saturating_sub(1);
        Some(traced.unwrap_or_else(|| Trace::load(part.clone())))
    }

    fn build(&mut self, id: NodeId, traced: Trace) -> Option<NodeId> {
        let node = &self.old[id];
        let operands: Inputs = traced.operands.iter().map(|operand| self.known[operand]).collect();
        let builder = &mut self.builder;
        Some(match traced.rule {
            Rule::Constant(bits) => builder.scalar(node.element, bits),
            Rule::Same => operands[0],
            Rule::Pointwise => builder.pointwise(node.op.clone(), &operands, node.element),
            Rule::Fold(op) => operands.into_iter().reduce(|total, item| builder.binary(op, total, item))?,
            Rule::Products => {
                operands[1..].chunks(2).fold(operands[0], |total, pair| builder.multiply_add(pair[0], pair[1], total))
            }
            Rule::Load(part, moves) => {
                let load = self.locate(part, &moves)?;
                let parameter = self.parameter_for(load, node.element);
                if operands.is_empty() {
                    return Some(parameter);
                }
                self.builder.pointwise(Op::DynamicSlice, &[&[parameter], &operands[..]].concat(), node.element)
            }
        })
    }

    /// Only arrays outside the loop exist in memory.
    fn locate(&self, (id, column): Part, moves: &[(usize, usize)]) -> Option<Load> {
        let node = &self.old[id];
        let (array, view) = match &node.op {
            _ if !self.is_outside(id) => return None,
            Op::View(view) => (node.inputs[0], view.clone()),
            _ => (id, View::identity(node.dims.len())),
        };
        let dims = &self.old[array].dims;
        let Some((offset, stride)) = columns::in_memory(&view.then(&column), dims, &self.row_dims) else {
            let copied = Load { input: Input::Column(id, column), offset: 0, stride: 1, shifts: Vec::new() };
            return moves.is_empty().then_some(copied);
        };
        let (_, strides) = view.strides(dims);
        let shifts = moves.iter().map(|&(axis, max)| Shift { max, stride: strides[axis] }).collect();
        Some(Load { input: Input::Array(array), offset, stride, shifts })
    }

    fn parameter_for(&mut self, load: Load, element: ElementType) -> NodeId {
        *self.parameters.entry(load).or_insert_with_key(|load| {
            let parameter = self.builder.parameter(element, &[]);
            self.loads.insert(parameter, load.clone());
            parameter
        })
    }

    /// The scalar with `value` in the place of each `carry`. Nothing, if it depends on anything else that has been
    /// carried, or left by a loop, since the node `first`.
    pub fn substituted(&mut self, id: NodeId, first: NodeId, pairs: &[(NodeId, NodeId)]) -> Option<NodeId> {
        let mut copies = FxHashMap::from_iter(pairs.iter().copied());
        let mut pending = vec![id];
        while let Some(&next) = pending.last() {
            let node = self.builder[next].clone();
            let copy = match node.op {
                _ if copies.contains_key(&next) => copies[&next],
                _ if next < first || self.loads.contains_key(&next) => next,
                Op::Constant(_) => next,
                Op::Parameter(_) => return None,
                op => {
                    if let Some(&missing) = node.inputs.iter().find(|input| !copies.contains_key(input)) {
                        pending.push(missing);
                        continue;
                    }
                    let inputs: Inputs = node.inputs.iter().map(|input| copies[input]).collect();
                    self.builder.pointwise(op, &inputs, node.element)
                }
            };
            copies.insert(next, copy);
            pending.pop();
        }
        Some(copies[&id])
    }
}
