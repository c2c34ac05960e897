//! Puts the scalars that are needed in order, as the statements of a row's function.

use super::columns;
use super::loops::{TracedLoop, TracedStack};
use super::scalars::{Input, Scalars};
use crate::graph::{Column, NodeId, Op, RowLoop, RowStatement, Shift, View};
use cranelift_entity::EntitySet;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

/// The statements that run the loop and store its `outputs`, and the arrays that they read.
pub(super) fn statements(
    scalars: &Scalars<'_>,
    traced: &TracedLoop,
    outputs: &[NodeId],
) -> (Vec<RowStatement>, Vec<Input>) {
    let mut scheduler = Scheduler { scalars, outputs, inputs: IndexSet::default(), defined: EntitySet::new() };
    let mut body = Vec::new();
    scheduler.repeat(traced, &mut body);
    for &output in outputs.iter().filter(|&&output| traced.stacks.iter().all(|stack| stack.output != output)) {
        let split = scheduler.split(&scalars.old[output].dims);
        let values = Vec::from_iter(split.iter().map(|column| scalars.known[&(output, column.clone())]));
        body.push(scheduler.store(output, &values, &split, &[]));
    }
    place_outputs(&mut body, scheduler.inputs.len());
    (body, scheduler.inputs.into_iter().collect())
}

/// The outputs follow the inputs, whose number is known only at the end.
fn place_outputs(statements: &mut [RowStatement], inputs: usize) {
    for statement in statements {
        match statement {
            RowStatement::Store(columns) => columns.iter_mut().for_each(|(_, column)| column.array += inputs),
            RowStatement::Loop(repeated) => place_outputs(&mut repeated.body, inputs),
            RowStatement::Compute(_) | RowStatement::Load(..) => {}
        }
    }
}

struct Scheduler<'a> {
    scalars: &'a Scalars<'a>,
    outputs: &'a [NodeId],
    inputs: IndexSet<Input, FxBuildHasher>,
    /// The nodes that are in scope for the next statement.
    defined: EntitySet<NodeId>,
}

impl Scheduler<'_> {
    fn repeat(&mut self, traced: &TracedLoop, statements: &mut Vec<RowStatement>) {
        let TracedLoop { carries, enter, inner, stacks, repeat, .. } = traced;
        self.define(carries.iter().map(|carry| carry.initial).chain(enter.iter().copied()), statements);
        let outside = self.defined.clone();
        self.defined.extend(carries.iter().map(|carry| carry.current));
        let mut body = Vec::new();
        inner.iter().for_each(|inner| self.repeat(inner, &mut body));
        stacks.iter().for_each(|stack| self.stack(stack, &mut body));
        self.define(carries.iter().map(|carry| carry.next).chain(repeat.iter().copied()), &mut body);
        // The body may never run, so whoever needs one of its values later defines that again.
        self.defined = outside;
        self.defined.extend(carries.iter().map(|carry| carry.last));
        let repeated = RowLoop { carries: carries.clone(), enter: enter.clone(), body, repeat: repeat.clone() };
        statements.push(RowStatement::Loop(repeated));
    }

    fn stack(&mut self, stack: &TracedStack, statements: &mut Vec<RowStatement>) {
        self.define(stack.values.iter().copied().chain([stack.index]), statements);
        let mut slice = self.scalars.old[stack.output].dims.clone();
        let length = std::mem::replace(&mut slice[0], 1);
        let shift = Shift { max: length - 1, stride: slice.iter().product::<usize>() as i64 };
        statements.push(self.store(stack.output, &stack.values, &self.split(&slice), &[(stack.index, shift)]));
    }

    fn split(&self, dims: &[usize]) -> Vec<View> {
        columns::split(dims, &self.scalars.row_dims).expect("the array has been traced")
    }

    fn store(&self, output: NodeId, values: &[NodeId], split: &[View], shifts: &[(NodeId, Shift)]) -> RowStatement {
        let array = self.outputs.iter().position(|&other| other == output).expect("only what is read is stored");
        let place = |view: &View| {
            let (offset, stride) = columns::in_memory(view, &self.scalars.old[output].dims, &self.scalars.row_dims)
                .expect("the axes of the rows lie side by side");
            Column { array, offset, stride, shifts: shifts.to_vec() }
        };
        RowStatement::Store(values.iter().copied().zip(split.iter().map(place)).collect())
    }

    /// Adds the statements for these nodes and their operands, unless there are some.
    fn define(&mut self, wanted: impl Iterator<Item = NodeId>, statements: &mut Vec<RowStatement>) {
        let nodes = self.scalars.builder.nodes();
        let (mut pending, mut missing) = (Vec::from_iter(wanted), Vec::new());
        while let Some(id) = pending.pop() {
            if self.defined.insert(id) {
                missing.push(id);
                // The first input of a slice only says where it reads.
                pending.extend(&nodes[id].inputs[usize::from(nodes[id].op == Op::DynamicSlice)..]);
            }
        }
        missing.sort_unstable();
        statements.extend(missing.into_iter().map(|id| match nodes[id].op {
            Op::Parameter(_) => RowStatement::Load(id, self.column(id, &[])),
            Op::DynamicSlice => RowStatement::Load(id, self.column(nodes[id].inputs[0], &nodes[id].inputs[1..])),
            _ => RowStatement::Compute(id),
        }));
    }

    fn column(&mut self, parameter: NodeId, indices: &[NodeId]) -> Column {
        let load = &self.scalars.loads[&parameter];
        let (array, _) = self.inputs.insert_full(load.input.clone());
        let shifts = indices.iter().copied().zip(load.shifts.iter().copied()).collect();
        Column { array, offset: load.offset, stride: load.stride, shifts }
    }
}
