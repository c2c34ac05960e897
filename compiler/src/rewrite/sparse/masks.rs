//! Moves a `select` on the output of a loop or a branch into it, where the updates are at hand.
//!
//! Under `vmap`, a loop inside a `while` becomes `select(running, loop(x), x)`. If the inner loop leaves the rows that
//! are not running as they are, that choice costs nothing. It may do so if nothing but the choice sees those rows.

use super::{Copies, MAX_WINDOWS, MIN_ELEMENTS, Sparse};
use crate::graph::{Elementwise, Inputs, NodeId, Op};
use crate::rewrite::Source;
use crate::rewrite::source::Use;
use crate::rewrite::window::Window;
use crate::simplify::GraphBuilder;
use rustc_hash::{FxHashMap, FxHashSet};

/// JAX computes a loop's condition after its body. That takes a few nodes, which can as well come first.
const MAX_EARLY_NODES: usize = 32;

/// The places at which an array of `pred` has a given value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::rewrite) struct Mask {
    pub(super) condition: NodeId,
    pub(super) keeps_if: bool,
}

/// A mask whose condition is a node of the old graph.
pub(super) struct OldMask(Mask);

pub(in crate::rewrite) type Masks = Vec<Mask>;

impl Mask {
    /// Chooses between values for a window.
    pub(super) fn choose(self, builder: &mut GraphBuilder, window: &Window, kept: NodeId, other: NodeId) -> NodeId {
        let condition = window.read(builder, self.condition);
        if self.keeps_if { builder.select(condition, kept, other) } else { builder.select(condition, other, kept) }
    }
}

/// The masks that each output of a loop or a branch may obey.
pub(super) fn find(old: &Source<'_>) -> FxHashMap<NodeId, Vec<OldMask>> {
    let mut masks = FxHashMap::<NodeId, Vec<OldMask>>::default();
    let is_choice = |op: &Op| *op == Op::Elementwise(Elementwise::Select);
    for (user, choice) in old.live_nodes().filter(|(_, node)| is_choice(&node.op) && node.count() >= MIN_ELEMENTS) {
        for position in [1, 2] {
            let mut pending = vec![choice.inputs[position]];
            let mut seen = FxHashSet::default();
            // What comes before the other operand is shared with it, unless that is an update too.
            let shared = choice.inputs[3 - position];
            while let Some(id) = pending.pop().filter(|_| seen.len() < MAX_WINDOWS) {
                let node = &old[id];
                if id == shared || node.region < choice.region || !seen.insert(id) {
                    continue;
                }
                if let Some((target, _)) = old.nodes().update_parts(id) {
                    pending.push(target);
                } else if is_choice(&node.op) {
                    pending.extend(&node.inputs[1..]);
                } else if let Op::Output(number) = node.op
                    && let head = &old[node.inputs[0]]
                    && !head.op.regions().is_empty()
                    && is_confined(old, id, user, position)
                {
                    masks
                        .entry(id)
                        .or_default()
                        .push(OldMask(Mask { condition: choice.inputs[0], keeps_if: position == 1 }));
                    pending.extend(head.op.regions().iter().map(|&region| old.graph.regions[region].results[number]));
                    pending.extend(matches!(head.op, Op::Loop(_)).then(|| head.inputs[number]));
                }
            }
        }
    }
    masks
}

/// Whether each element of an output, and of its carry, reaches nothing but its own place in one operand of `choice`.
fn is_confined(old: &Source<'_>, output: NodeId, choice: NodeId, operand: usize) -> bool {
    // With each array go the starts of the block that it is, unless it is the whole.
    let mut pending: Vec<(NodeId, Option<&[NodeId]>)> = Vec::new();
    let mut seen = FxHashSet::default();
    let state = |head: NodeId, number: usize| {
        let carry =
            if let Op::Loop(body) = old[head].op { Some(old.graph.regions[body].carries[number]) } else { None };
        carry.into_iter().chain([old.nodes().output(head, number)]).map(|id| (id, None))
    };
    let Op::Output(number) = old[output].op else { return false };
    pending.extend(state(old[output].inputs[0], number));
    while let Some((id, block)) = pending.pop() {
        if !seen.insert((id, block)) {
            continue;
        }
        for &used in old.uses(id) {
            match used {
                _ if seen.len() > MAX_WINDOWS => return false,
                Use::Input { user, position } if user == choice && position == operand => {}
                Use::Input { user, .. } if user >= choice => return false,
                Use::Input { user, position } => match (&old[user].op, position, block) {
                    (Op::Elementwise(_) | Op::Math(..), ..) | (Op::DynamicUpdate, 0, None) => {
                        pending.push((user, block))
                    }
                    (Op::DynamicSlice, 0, None) => pending.push((user, Some(&old[user].inputs[1..]))),
                    (Op::DynamicUpdate, 1, Some(starts))
                        if old[user].inputs[2..] == *starts && old[user].dims == old[output].dims =>
                    {
                        pending.push((user, None));
                    }
                    (Op::Scatter { .. }, 0, None) if old[user].inputs.len() == 3 => pending.extend(state(user, 0)),
                    (Op::Loop(_), _, None) => pending.extend(state(user, position)),
                    _ => return false,
                },
                Use::Result { region, number } if region > old[choice].region && block.is_none() => {
                    pending.extend(state(old.owner(region), number));
                }
                Use::Result { .. } => return false,
            }
        }
    }
    true
}

/// The copy of an old node ahead of its turn, if it takes at most `budget` plain nodes beyond those copied so far.
fn copy_early(
    builder: &mut GraphBuilder,
    old: &Source<'_>,
    id: NodeId,
    copies: &Copies,
    budget: &mut usize,
) -> Option<NodeId> {
    let node = &old[id];
    if copies[id].is_some() || !matches!(node.op, Op::Constant(_) | Op::View(_) | Op::Reshape | Op::Elementwise(_)) {
        return copies[id];
    }
    *budget = budget.checked_sub(1)?;
    let inputs: Inputs =
        node.inputs.iter().map(|&input| copy_early(builder, old, input, copies, budget)).collect::<Option<_>>()?;
    Some(builder.copy(node, &inputs))
}

impl Sparse {
    /// The masks that an old output may obey, of those whose condition is known by now.
    pub fn masks_of(&self, builder: &mut GraphBuilder, old: &Source<'_>, output: NodeId, copies: &Copies) -> Masks {
        let copy = |OldMask(mask): &OldMask| {
            let mut budget = MAX_EARLY_NODES;
            let condition = copy_early(builder, old, mask.condition, copies, &mut budget)?;
            Some(Mask { condition, ..*mask })
        };
        self.old_masks.get(&output).into_iter().flatten().filter_map(copy).collect()
    }

    /// Makes `id` equal to its ancestor wherever one of the masks does not keep it. Returns the masks that it obeys.
    pub(super) fn obey(
        &mut self,
        builder: &mut GraphBuilder,
        id: &mut NodeId,
        ancestor: NodeId,
        masks: &[Mask],
    ) -> Masks {
        let obeys = |&mask: &Mask| self.choose(builder, mask, *id, ancestor).map(|masked| *id = masked).is_some();
        masks.iter().copied().filter(obeys).collect()
    }
}
