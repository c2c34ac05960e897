//! Takes a loop whose rows do not depend on each other, as under `vmap`, through all its iterations a few rows at a time.
//!
//! As written, each iteration is a pass over the whole state in memory, and threads meet after each. Turned inside out, a
//! group of rows stays in registers from the first iteration to the last, and a `while` ends when that group is done.
//!
//! Some axes of the state are guessed to number the rows. A *column* is then one element of an array for each row: a view
//! with the sizes of those axes. Each column of the next state is traced back through the body, and becomes a scalar of a
//! [`RowFunction`]. The guess is right if every trace ends outside the loop, or at a column of the state itself. For
//! `s: f32[100,2]`:
//!
//! ```text
//! next = concatenate(s[:,1:], -s[:,:1])   =>   next0 = s1, next1 = -s0
//! next = reverse(s, axis 0)               =>   s[::-1,0] is no column of the state, so the loop stays
//! ```

mod any;
mod columns;
mod cost;
mod loops;
mod scalars;
mod schedule;
mod trace;

use super::sinking::{Block, Blocks};
use super::{Rewriter, Source};
use crate::graph::{Callback, LibraryCall, NodeId, Op, RegionId, RowFunction};
use crate::simplify::GraphBuilder;
use cranelift_entity::{EntitySet, SecondaryMap};
use hlojit_ir::Dims;
use hlojit_runtime::RowGroups;
use rustc_hash::FxHashMap;
use scalars::{Input, Scalars};
use std::sync::Arc;

/// The live loops and branches of each region, in their order.
type Nested = SecondaryMap<RegionId, Vec<NodeId>>;

/// A call that replaces an old loop.
pub(super) struct Plan {
    function: Arc<RowFunction>,
    /// The sizes of the axes that number the rows.
    row_dims: Dims,
    inputs: Vec<Input>,
    /// The old outputs that something reads.
    outputs: Vec<NodeId>,
    is_parallel: bool,
    /// Lanes times operations.
    code_size: usize,
}

/// The plans for the outermost loops that gain by one. `builder` makes an empty builder for a function of an old loop.
pub(super) fn plans(
    old: &Source<'_>,
    blocks: &Blocks,
    builder: impl Fn(NodeId) -> GraphBuilder,
) -> FxHashMap<NodeId, Plan> {
    let heads = Vec::from_iter(old.live_nodes().filter(|(_, node)| !node.op.regions().is_empty()));
    let mut nested = Nested::new();
    heads.iter().for_each(|&(id, node)| nested[node.region].push(id));

    let spared = spared_regions(old, blocks);
    let mut plans = FxHashMap::default();
    let mut replaced = EntitySet::<RegionId>::new();
    let mut code_budget = cost::MAX_PROGRAM_CODE;
    // A head comes after all that it holds.
    for &(head, node) in heads.iter().rev() {
        if let Op::Loop(body) = node.op
            && !replaced.contains(node.region)
            && !spared.contains(body)
            && !old.graph.has_effects(head)
        {
            let attempt = |row_dims| plan(Scalars::new(old, &nested, body, row_dims, builder(head)), head);
            if let Some(plan) = guesses(old, body).into_iter().find_map(attempt)
                && plan.code_size <= code_budget
            {
                code_budget -= plan.code_size;
                plans.insert(head, plan);
            }
        }
        if replaced.contains(node.region) || plans.contains_key(&head) {
            replaced.extend(node.op.regions().iter().copied());
        }
    }
    plans
}

/// The regions in or within which another rewrite may skip work altogether, which beats doing it in registers: what only a
/// last iteration needs, and a comparison that picks a few of many places.
fn spared_regions(old: &Source<'_>, blocks: &Blocks) -> EntitySet<RegionId> {
    let mut spared = EntitySet::new();
    for (id, node) in old.live_nodes() {
        let picks_few = old.nodes().one_hot(id).is_some_and(|(axis, _)| node.dims[axis] > columns::MAX_COLUMNS);
        for &region in node.op.regions() {
            if !blocks.members(Block::LastIteration(region)).is_empty() {
                spared.insert(region);
            }
        }
        if picks_few || node.op.regions().iter().any(|&region| spared.contains(region)) {
            spared.insert(node.region);
        }
    }
    spared
}

/// The sizes that the axes of the rows might have, from the smallest large array of the state.
fn guesses(old: &Source<'_>, body: RegionId) -> Vec<Dims> {
    let state = old.live_outputs(old.owner(body)).into_iter();
    let carried = state.filter(|&(number, _)| super::stacks::Stack::of(old, body, number).is_none());
    let large = carried.map(|(_, output)| &old[output]).filter(|node| !node.fits_registers());
    large.min_by_key(|node| node.count()).map_or_else(Vec::new, |node| columns::row_guesses(&node.dims))
}

/// Whether some loop holds the region. A module that updates its arguments in place is the body of its caller's loop.
fn is_repeated(old: &Source<'_>, mut region: RegionId) -> bool {
    while region != RegionId::ENTRY {
        let owner = &old[old.owner(region)];
        if matches!(owner.op, Op::Loop(_)) {
            return true;
        }
        region = owner.region;
    }
    !old.graph.aliased_results.is_empty()
}

fn plan(mut scalars: Scalars<'_>, head: NodeId) -> Option<Plan> {
    let old = scalars.old;
    let traced = scalars.trace_loop(head)?;
    let trips = old.trips(scalars.body);
    if !cost::repays_copy(&scalars.builder, &traced, trips, is_repeated(old, old[head].region)) {
        return None;
    }
    let outputs = Vec::from_iter(old.nodes().results(head).filter(|&output| !old.uses(output).is_empty()));
    let (body, inputs) = schedule::statements(&scalars, &traced, &outputs);

    let rows = scalars.row_dims.iter().product();
    let cost = cost::Cost::of(&scalars.builder, &body);
    let lanes = cost.lanes(rows)?;
    let is_parallel = cost.is_parallel(rows, trips);
    let code_size = cost.code_size(lanes);
    let nodes = scalars.builder.finish(Vec::new()).nodes;
    let function = Arc::new(RowFunction { rows, lanes, nodes, body });
    Some(Plan { function, row_dims: scalars.row_dims, inputs, outputs, is_parallel, code_size })
}

impl Rewriter<'_> {
    pub(super) fn loop_by_rows(&mut self, plan: &Plan) {
        let input = |input: &Input| match input {
            Input::Array(id) => self.copy_of(*id),
            Input::Column(id, view) => self.builder.view(self.copy_of(*id), view.clone(), &plan.row_dims),
        };
        let inputs = Vec::from_iter(plan.inputs.iter().map(input));
        let types = Vec::from_iter(plan.outputs.iter().map(|&id| (self.old[id].element, self.old[id].dims.clone())));
        let routine = RowGroups { rows: plan.function.rows, group: plan.function.lanes, is_parallel: plan.is_parallel };
        let callback = Some(Callback::Rows(plan.function.clone()));
        let call = LibraryCall { callback, ..LibraryCall::new("loop-by-rows", routine) };
        let copies = self.builder.library(call.into(), &inputs, &types);
        plan.outputs.iter().zip(copies).for_each(|(&output, copy)| self.define(output, copy));
    }
}
