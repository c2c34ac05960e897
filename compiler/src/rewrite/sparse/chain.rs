//! Arrays that are older ones but for a few windows, and choices between such arrays.

use super::masks::{Mask, Masks};
use super::{MAX_WINDOWS, Sparse, are_few};
use crate::graph::{NodeId, Op};
use crate::rewrite::window::Window;
use crate::simplify::GraphBuilder;

/// How the output of a loop or a branch derives from an array before it.
pub(super) struct Passage {
    pub parent: NodeId,
    /// The windows outside which the two are equal, if they are known.
    pub windows: Option<Vec<Window>>,
    /// The masks under which it changes nothing.
    pub masks: Masks,
    /// A write that turns it back into its parent, if there is one. Where places repeat, the last value is the parent's.
    pub undo: Option<(Window, NodeId)>,
}

/// One update in a chain.
struct Link {
    id: NodeId,
    window: Window,
    before: Before,
}

/// Where to find what a window held before an update.
enum Before {
    InArray(NodeId),
    Logged(NodeId),
}

impl Sparse {
    /// Follows the chain back from `id` to an array that `is_start` accepts. Returns that and the windows between them.
    pub(super) fn changes_since(
        &self,
        builder: &mut GraphBuilder,
        mut id: NodeId,
        is_start: impl Fn(NodeId) -> bool,
    ) -> Option<(NodeId, Vec<Window>)> {
        let mut windows = Vec::new();
        for _ in 0..=MAX_WINDOWS {
            if is_start(id) {
                return are_few(&windows, builder[id].count()).then_some((id, windows));
            }
            let (parent, changed) = match self.passages.get(&id) {
                Some(passage) => (passage.parent, passage.windows.clone()?),
                None => Window::of_update(builder, id).map(|(parent, window)| (parent, vec![window]))?,
            };
            for window in changed {
                if !windows.contains(&window) {
                    windows.push(window);
                }
            }
            id = parent;
        }
        None
    }

    /// The array before the update, loop or branch that gives `id`.
    pub(super) fn parent(&self, builder: &GraphBuilder, id: NodeId) -> Option<NodeId> {
        let updated = || builder.nodes().update_parts(id).map(|(target, _)| target);
        self.passages.get(&id).map(|passage| passage.parent).or_else(updated)
    }

    /// `kept` where the mask keeps and `other` elsewhere, if that can be had by updating `kept`.
    ///
    /// The updates from the common ancestor to `kept` are undone where the mask does not keep them, from the last to the
    /// first. Then those that lead to `other` are done there. So nothing reads an array after it has been overwritten.
    pub(super) fn choose(
        &mut self,
        builder: &mut GraphBuilder,
        mask: Mask,
        kept: NodeId,
        other: NodeId,
    ) -> Option<NodeId> {
        let [undone, redone] = self.diverge(builder, mask, [kept, other])?;
        let mut result = kept;
        for Link { window, before, .. } in undone {
            let after = window.read(builder, result);
            let before = match before {
                Before::InArray(parent) => window.read(builder, parent),
                Before::Logged(values) => values,
            };
            let values = mask.choose(builder, &window, after, before);
            result = window.write(builder, result, values);
        }
        for Link { id, window, .. } in redone.into_iter().rev() {
            let before = window.read(builder, result);
            let after = if builder[id].op == Op::DynamicUpdate {
                builder[id].inputs[1]
            } else {
                result = builder.scatter_again(builder[id].inputs[0], result);
                window.read(builder, result)
            };
            let values = mask.choose(builder, &window, before, after);
            result = window.write(builder, result, values);
        }
        Some(result)
    }

    /// The updates that lead to each of two arrays from their common ancestor, the last first, if they are few.
    fn diverge(&mut self, builder: &mut GraphBuilder, mask: Mask, mut ends: [NodeId; 2]) -> Option<[Vec<Link>; 2]> {
        let mut links = [Vec::new(), Vec::new()];
        for _ in 0..=MAX_WINDOWS {
            if ends[0] == ends[1] {
                let windows = links.iter().flatten().map(|link: &Link| &link.window);
                return are_few(windows, builder[ends[0]].count()).then_some(links);
            }
            // A node comes after its ancestors, so the later of the two is not the common one.
            let side = usize::from(ends[1] > ends[0]);
            let id = ends[side];
            if let Some(passage) = self.passages.get(&id) {
                if passage.masks.contains(&mask) {
                    // Under the mask these hold the parent's elements, which what is known of the old nodes leaves out.
                    for stale in links[side].iter().map(|link: &Link| link.id).chain([id]) {
                        self.negative_zeros.remove(&stale);
                    }
                } else {
                    let (window, values) = passage.undo.clone()?;
                    links[side].push(Link { id, window, before: Before::Logged(values) });
                }
                // A loop cannot be done again on another array.
                ends[side] = (side == 0).then_some(passage.parent)?;
                continue;
            }
            let (parent, window) = Window::of_update(builder, id)?;
            let has_several_targets =
                builder[id].op != Op::DynamicUpdate && builder[builder[id].inputs[0]].inputs.len() > 3;
            if side == 1 && has_several_targets {
                return None;
            }
            links[side].push(Link { id, window, before: Before::InArray(parent) });
            ends[side] = parent;
        }
        None
    }
}
