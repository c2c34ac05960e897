//! Joins nested concatenations into one, so that appending `n` parts one by one copies each once and not `n` times.

use super::{Rewriter, Source};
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

impl Rewriter<'_> {
    /// The copy of a concatenation that is not itself nested.
    pub(super) fn flatten_concatenation(&mut self, id: NodeId) -> Option<NodeId> {
        let Op::Concatenate { axis, .. } = self.old[id].op else { return None };
        if is_nested(self.old, id) {
            return None;
        }
        let (mut parts, mut pending) = (Vec::new(), Vec::from_iter(self.old[id].inputs.iter().rev()));
        while let Some(&part) = pending.pop() {
            if is_nested(self.old, part) {
                pending.extend(self.old[part].inputs.iter().rev());
            } else {
                parts.push(self.copy_of(part));
            }
        }
        Some(self.builder.concatenate(&parts, axis))
    }
}
