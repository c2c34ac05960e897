//! Elementwise functions of patches and chains.

use super::function::{Function, is_within_function};
use super::masks::Mask;
use super::patch::{Contents, Listing};
use super::update::{MAX_FUSED_PATCHES, is_lent};
use super::{Copies, FREE_WINDOWS, Sparse, are_few};
use crate::graph::{Elementwise, Inputs, NodeId, Op};
use crate::rewrite::Source;
use crate::rewrite::window::Window;
use crate::simplify::GraphBuilder;

impl Sparse {
    /// The copy of an old elementwise node.
    pub(super) fn elementwise(
        &mut self,
        builder: &mut GraphBuilder,
        old: &Source<'_>,
        id: NodeId,
        copies: &Copies,
    ) -> NodeId {
        let copies_of =
            |ids: &[NodeId]| Inputs::from_iter(ids.iter().map(|&id| copies[id].expect("inputs come first")));
        if is_within_function(old, id) {
            return builder.copy(&old[id], &copies_of(&old[id].inputs));
        }
        let function = Function::of(old, id);
        let operands = copies_of(&function.operands);
        let is_lent = |position: usize| is_lent(old, function.operands[position]);
        if let Some(updated) = self
            .as_choice(builder, &function, &operands)
            .or_else(|| self.as_update(builder, &function, &operands, is_lent))
            .or_else(|| self.as_reunion(builder, &function, &operands))
        {
            return updated;
        }
        let dense = builder.copy(&old[id], &copies_of(&old[id].inputs));
        if let Some(listing) = self.as_patch(builder, &function, &operands) {
            self.note_listing(builder, dense, listing);
            return dense;
        }
        self.note_one_hot(builder, dense);
        let fused_into = |id| self.fused_patches.get(id).unwrap_or(&0) + usize::from(self.patches.contains_key(id));
        if let fused @ 1.. = operands.iter().map(fused_into).sum::<usize>() {
            self.fused_patches.insert(dense, fused.min(MAX_FUSED_PATCHES));
        }
        dense
    }

    /// A `select` between two arrays with a common ancestor.
    fn as_choice(&mut self, builder: &mut GraphBuilder, function: &Function, operands: &[NodeId]) -> Option<NodeId> {
        let (Op::Elementwise(Elementwise::Select), &[condition, yes, no]) = (&function.op, operands) else {
            return None;
        };
        if self.patches.contains_key(&yes) || self.patches.contains_key(&no) {
            return None;
        }
        let mut orders = [(true, yes, no), (false, no, yes)];
        // The later array is the likelier to have more updates, and undoing one is cheaper than doing it again.
        orders.sort_by_key(|&(_, _, other)| other);
        orders
            .into_iter()
            .find_map(|(keeps_if, kept, other)| self.choose(builder, Mask { condition, keeps_if }, kept, other))
    }

    /// A function of patches and fills alone.
    fn as_patch(&mut self, builder: &mut GraphBuilder, function: &Function, operands: &[NodeId]) -> Option<Listing> {
        let mut patches: Inputs =
            operands.iter().copied().filter(|operand| self.patches.contains_key(operand)).collect();
        patches.sort_unstable();
        patches.dedup();
        let windows: Vec<_> = patches.iter().flat_map(|patch| self.patches[patch].windows.clone()).collect();
        if patches.is_empty() || !are_few(&windows, builder[operands[0]].count()) {
            return None;
        }
        self.budget = self.budget.checked_sub(windows.len().saturating_sub(FREE_WINDOWS))?;
        let fills: Vec<_> = operands.iter().map(|&operand| self.fill(builder, operand)).collect();
        let fill = match fills[..] {
            // Whatever the condition is, a choice between equals is a fill.
            [_, Some(yes), Some(no)] if yes == no && function.op == Op::Elementwise(Elementwise::Select) => yes,
            _ => function.apply(builder, &fills.into_iter().collect::<Option<Inputs>>()?),
        };
        if let [patch] = patches[..] {
            let Listing { parts, fuses, .. } = self.listing(builder, patch)?;
            let parts = function.apply_in_windows(builder, operands, patch, parts);
            return Some(Listing { fill, parts, fuses });
        }

        // Each patch is read in the windows of the others too.
        let fuses = patches.iter().all(|&patch| self.fuses(patch));
        let mut arrays = Inputs::from_slice(operands);
        for array in arrays.iter_mut().filter(|array| !fuses && patches.contains(array)) {
            let drawing = self.start_drawing(builder, array);
            self.finish_drawing(builder, drawing, *array, &[]);
        }
        let part = |window: Window| {
            let values: Inputs = arrays.iter().map(|&array| window.read(builder, array)).collect();
            (window, function.apply(builder, &values))
        };
        let parts = windows.into_iter().map(part).collect();
        arrays.iter().for_each(|&array| self.free_canvas(builder, array));
        Some(Listing { fill, parts, fuses })
    }

    /// The scalar that fills the array, outside its windows if it is a patch.
    fn fill(&self, builder: &GraphBuilder, id: NodeId) -> Option<NodeId> {
        self.patches.get(&id).map(|patch| patch.fill).or_else(|| builder.nodes().fill_of(id))
    }

    pub(super) fn fuses(&self, patch: NodeId) -> bool {
        matches!(self.patches[&patch].contents, Contents::Listed { fuses: true, .. })
    }
}
