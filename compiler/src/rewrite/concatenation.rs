//! Joins nested concatenations into one, so that appending `n` parts one by one copies each once and not `n` times.

use super::Source;
use crate::graph::{NodeId, Op};

/// Whether the node is a large concatenation that only another one along the same axis reads.
fn is_nested(old: &Source<'_>, id: NodeId) -> bool {
    let Op::Concatenate { axis, .. } = old[id].op else { return false };
    let continues = |user: NodeId| {
        matches!(old[user].op, Op::Concatenate { axis: along, .. } if along == axis)
            && old[user].region == old[id].region
    };
    !old[id].fits_registers() && old.only_user(id).is_some_and(continues)
}

pub(super) fn has_nested(old: &Source<'_>) -> bool {
    old.live_nodes().any(|(id, _)| is_nested(old, id))
}

/// The parts of a concatenation, with those of the nested ones in their place unless it is nested itself.
pub(super) fn parts(old: &Source<'_>, id: NodeId) -> Vec<NodeId> {
    let mut parts = Vec::new();
    let mut pending = Vec::from_iter(old[id].inputs.iter().rev());
    let is_outermost = !is_nested(old, id);
    while let Some(&part) = pending.pop() {
        if is_outermost && is_nested(old, part) {
            pending.extend(old[part].inputs.iter().rev());
        } else {
            parts.push(part);
        }
    }
    parts
}
