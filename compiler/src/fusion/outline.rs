//! Cuts long lists of steps into runs that each become a function, which the function of their region calls.
//!
//! A function's frame grows with its size, and the time of register allocation faster than that. Outlining bounds both,
//! and lets threads share the compilation. A small array that passes between two functions does so through the arena.

use super::{Action, Schedule, Step};
use crate::graph::{Graph, NodeId, Op, RegionId};
use cranelift_entity::{EntitySet, SecondaryMap};
use std::ops::Range;

/// The size, in about one instruction for each unit, of an outlined function.
const OUTLINED_SIZE: usize = 4_000;

/// Up to this size a region stays whole, since the state of a hot loop is best left in registers.
const MAX_WHOLE_SIZE: usize = 4 * OUTLINED_SIZE;

/// The size of a call and the check of its status.
const CALL_SIZE: usize = 8;

/// Consecutive steps of a region that have a function of their own.
pub(crate) struct Outlined {
    pub region: RegionId,
    pub steps: Range<usize>,
}

/// The number of an outlined function, or none for the entry function.
type FunctionNumber = Option<usize>;

pub(super) fn outline(graph: &Graph, schedule: &mut Schedule) {
    // Inner regions come first, because what they keep counts towards the step that owns them.
    let mut kept_sizes = SecondaryMap::<RegionId, usize>::new();
    for (region, steps) in schedule.steps.iter().rev() {
        let sizes: Vec<_> = steps.iter().map(|step| size(graph, step, &kept_sizes)).collect();
        kept_sizes[region] = sizes.iter().sum();
        if kept_sizes[region] > MAX_WHOLE_SIZE {
            let first = schedule.outlined.len();
            schedule.outlined.extend(runs(&sizes).into_iter().map(|steps| Outlined { region, steps }));
            schedule.outlined_in[region] = first..schedule.outlined.len();
            kept_sizes[region] = CALL_SIZE * schedule.outlined_in[region].len();
        }
    }
    if !schedule.outlined.is_empty() {
        spill(graph, schedule, &crossing_arrays(graph, schedule));
    }
}

fn size(graph: &Graph, step: &Step, kept_sizes: &SecondaryMap<RegionId, usize>) -> usize {
    let (nodes, root) = (&graph.nodes, &graph.nodes[step.root]);
    let call = |pointers: usize| CALL_SIZE + 2 * pointers;
    let in_registers = |id: NodeId| if nodes[id].fits_registers() { nodes[id].count() } else { 1 };
    match (&step.action, &root.op) {
        (Action::Kernel { arguments, .. }, _) => call(arguments.len()),
        (_, Op::Library(_)) => call(root.inputs.len() + step.writes.len()),
        (_, Op::Loop(_) | Op::Branch(_)) => {
            let inner: usize = root.op.regions().iter().map(|&region| kept_sizes[region]).sum();
            CALL_SIZE + inner + nodes.results(step.root).map(in_registers).sum::<usize>()
        }
        _ => super::stages::domain(nodes, step.root).0.iter().product(),
    }
}

fn runs(sizes: &[usize]) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    let mut start = 0;
    let mut total = 0;
    for (end, size) in (1..).zip(sizes) {
        total += size;
        if total >= OUTLINED_SIZE || end == sizes.len() {
            runs.push(start..end);
            (start, total) = (end, 0);
        }
    }
    runs
}

/// The arrays that one function computes and another reads.
fn crossing_arrays(graph: &Graph, schedule: &Schedule) -> EntitySet<NodeId> {
    let nodes = &graph.nodes;
    let mut holders = SecondaryMap::<RegionId, FunctionNumber>::new();
    let mut definers = SecondaryMap::<NodeId, FunctionNumber>::new();
    let mut uses = Vec::new();
    for (id, region) in
        graph.regions.iter().filter(|(_, region)| region.owner.is_none_or(|id| schedule.live.contains(id)))
    {
        let holder = holders[id];
        region.carries.iter().for_each(|&carry| definers[carry] = holder);
        uses.extend(schedule.results(graph, id).map(|result| (result, holder)));

        let mut functions = vec![holder; schedule.steps[id].len()];
        for number in schedule.outlined_in[id].clone() {
            functions[schedule.outlined[number].steps.clone()].fill(Some(number));
        }
        for (step, function) in schedule.steps[id].iter().zip(functions) {
            nodes.results(step.root).for_each(|output| definers[output] = function);
            nodes[step.root].op.regions().iter().for_each(|&inner| holders[inner] = function);
            uses.extend(step.reads.iter().map(|&read| (read, function)));
        }
    }
    let mut crossing = EntitySet::new();
    crossing.extend(uses.into_iter().filter(|&(id, user)| definers[id] != user).map(|(id, _)| id));
    crossing
}

/// Gives memory to those of the arrays that live in registers alone.
fn spill(graph: &Graph, schedule: &mut Schedule, arrays: &EntitySet<NodeId>) {
    for step in schedule.steps.values_mut().flatten().filter(|step| matches!(step.action, Action::Inline)) {
        let is_unwritten =
            |&output: &NodeId| !schedule.spilled.contains(output) && graph.nodes[output].fits_registers();
        if !matches!(graph.nodes[step.root].op, Op::Library(_)) {
            step.writes
                .extend(graph.nodes.results(step.root).filter(|&output| arrays.contains(output)).filter(is_unwritten));
        }
    }
    schedule.spilled.extend(arrays.iter());
}
