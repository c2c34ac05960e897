//! Elementwise functions that leave one operand as it is outside a few windows, and so are updates of it.

use super::function::Function;
use super::negative_zero::{NegativeZeros, has_bits, sign_bit};
use super::{Sparse, are_few};
use crate::graph::{Elementwise, Inputs, NodeId, Op};
use crate::lower::identity_bits;
use crate::rewrite::Source;
use crate::rewrite::source::Use;
use crate::rewrite::window::{Window, is_part};
use crate::simplify::GraphBuilder;
use hlojit_ir::ElementType;
use hlojit_ir::op::{BinaryOp, UnaryOp};

/// Up to this many pads fuse into a pass that is made anyway. Each one more cuts the pass into more loops.
pub(super) const MAX_FUSED_PATCHES: usize = 3;

/// When a function leaves one operand as it is, given the fills of the others.
struct Neutrality {
    /// A scalar `pred` that holds if it leaves every element so.
    is_exact: NodeId,
    /// For a sum of floats, one that holds if it changes only `-0`.
    is_nearly: Option<NodeId>,
}

/// An update that is about to be made.
struct Update<'a> {
    function: &'a Function,
    /// The operands as they are outside the windows.
    operands: Inputs,
    /// The position of the operand to update.
    target: usize,
    /// The scalar that fills the operand which decides whether the target changes.
    fill: NodeId,
    /// A scalar `pred` that holds if the function is an identity for every element of the type.
    is_exact: NodeId,
    /// One that holds if it is for the elements of the target, outside the windows of `zeros`.
    is_unchanged: NodeId,
    /// Where the target may hold `-0`, if that matters.
    zeros: Option<NegativeZeros>,
}

impl Sparse {
    /// A function of an array and a patch.
    pub(super) fn as_update(
        &mut self,
        builder: &mut GraphBuilder,
        function: &Function,
        operands: &[NodeId],
        is_lent: impl Fn(usize) -> bool,
    ) -> Option<NodeId> {
        let (target, source) = self.target_and_patch(builder, function, operands)?;
        let (mut x, patch) = (operands[target], operands[source]);
        let is_patch = self.patches.contains_key(&x);
        let is_worthwhile = is_patch
            || !self.fuses(patch)
            || self.fused_patches.get(&x) == Some(&MAX_FUSED_PATCHES)
            || is_in_own_memory(builder, x) && is_lent(target);
        if !is_worthwhile || x == patch {
            return None;
        }
        let mut update = self.plan_update(builder, function, operands, [target, source], self.patches[&patch].fill)?;
        // Two patches are better combined window by window than by a pass that is made only sometimes.
        if is_patch && builder.nodes().uniform_bits(update.is_unchanged) != Some(1) {
            return None;
        }
        let listed = self.listing(builder, patch)?.parts;
        let drawing = is_patch.then(|| self.start_drawing(builder, &mut x)).flatten();
        let mut operands = Inputs::from_slice(operands);
        [operands[target], update.operands[target]] = [x; 2];
        let parts = function.apply_in_windows(builder, &operands, patch, listed);
        let (result, windows) = self.carry_out(builder, update, parts);
        self.finish_drawing(builder, drawing, result, &windows);
        Some(result)
    }

    /// `select(p, 0, x) + update(select(p, x, 0))`, which is the gradient of a choice between an array and its update.
    pub(super) fn as_reunion(
        &mut self,
        builder: &mut GraphBuilder,
        function: &Function,
        operands: &[NodeId],
    ) -> Option<NodeId> {
        let (Op::Elementwise(Elementwise::Binary(BinaryOp::Add)), &[a, b]) = (&function.op, operands) else {
            return None;
        };
        let (half, updated) = if builder[a].op == Op::Elementwise(Elementwise::Select) { (a, b) } else { (b, a) };
        let (Op::Elementwise(Elementwise::Select), &[condition, yes, no]) =
            (&builder[half].op, &builder[half].inputs[..])
        else {
            return None;
        };
        let (x, fill) =
            [(yes, no), (no, yes)].into_iter().find_map(|(x, zeros)| Some((x, builder.nodes().fill_of(zeros)?)))?;
        let other_half = builder.select(condition, no, yes);
        let (_, windows) =
            self.changes_since(builder, updated, |id| id == other_half).filter(|found| !found.1.is_empty())?;
        let update = self.plan_update(builder, function, &[x, x], [0, 1], fill)?;
        let part = |window: Window| {
            let values = [window.read(builder, half), window.read_for_writing(builder, updated)];
            (window, function.apply(builder, &values))
        };
        let parts = windows.into_iter().map(part).collect();
        Some(self.carry_out(builder, update, parts).0)
    }

    /// The positions of the operand to update and of the patch. Of two patches, the one with more windows is updated.
    fn target_and_patch(
        &self,
        builder: &GraphBuilder,
        function: &Function,
        operands: &[NodeId],
    ) -> Option<(usize, usize)> {
        let windows =
            |position: usize| self.patches.get(&operands[position]).map_or(usize::MAX, |patch| patch.windows.len());
        let (target, source) = match function.op {
            Op::Elementwise(Elementwise::Select) => {
                let fill = builder.nodes().uniform_bits(self.patches.get(&operands[0])?.fill)?;
                (if fill == 1 { 1 } else { 2 }, 0)
            }
            Op::Elementwise(Elementwise::Binary(BinaryOp::Subtract | BinaryOp::Divide)) => (0, 1),
            Op::Elementwise(Elementwise::Binary(_)) if windows(0) < windows(1) => (1, 0),
            Op::Elementwise(Elementwise::Binary(_)) => (0, 1),
            _ => return None,
        };
        self.patches.contains_key(&operands[source]).then_some((target, source))
    }

    /// Nothing, unless the function may leave operand `target` as it is where operand `source` is `fill`.
    fn plan_update<'a>(
        &self,
        builder: &mut GraphBuilder,
        function: &'a Function,
        operands: &[NodeId],
        [target, source]: [usize; 2],
        fill: NodeId,
    ) -> Option<Update<'a>> {
        let x = operands[target];
        if builder[x].element != function.element || builder.nodes().fill_of(x).is_some() {
            return None;
        }
        let Neutrality { is_exact, is_nearly } = neutrality(builder, function, target, fill)?;
        let is_nearly = is_nearly.filter(|_| builder.nodes().uniform_bits(is_exact) != Some(1));
        let zeros = is_nearly.map(|_| self.negative_zeros(builder, x));
        let is_unchanged = match zeros.as_ref().zip(is_nearly) {
            Some((zeros, is_nearly)) => is_neutral_for(builder, zeros, is_exact, is_nearly),
            None => is_exact,
        };
        let mut operands = Inputs::from_slice(operands);
        operands[source] = builder.splat(fill, &builder.dims(x));
        Some(Update { function, operands, target, fill, is_exact, is_unchanged, zeros })
    }

    /// The function's result, given its values in the windows. Also returns the windows that were written.
    fn carry_out(
        &mut self,
        builder: &mut GraphBuilder,
        update: Update<'_>,
        parts: Vec<(Window, NodeId)>,
    ) -> (NodeId, Vec<Window>) {
        let Update { function, operands, target, fill, is_exact, is_unchanged, zeros } = update;
        // The windows that may hold `-0` are computed too. They go first, since they may overlap the others.
        let mut writes = Vec::new();
        for window in
            zeros.iter().flat_map(|zeros| &zeros.windows).filter(|&one| parts.iter().all(|part| part.0 != *one))
        {
            let inputs: Inputs = operands.iter().map(|&operand| window.read(builder, operand)).collect();
            writes.push((window.clone(), function.apply(builder, &inputs)));
        }
        let settled = writes.len();
        writes.extend(parts);
        let outside = builder.either(is_unchanged, |_| operands[target], |builder| function.apply(builder, &operands));
        let result = writes.iter().fold(outside, |array, (window, values)| window.write(builder, array, *values));
        let windows: Vec<_> = writes.into_iter().map(|(window, _)| window).collect();

        // A sum with an unknown fill of a wider type may round to `-0`. Otherwise only an exact identity leaves one.
        let is_rounded = builder[fill].element != function.element && builder.nodes().uniform_bits(fill).is_none();
        if let Some(NegativeZeros { anywhere, .. }) = zeros.filter(|_| !is_rounded) {
            let may_be_exact = builder.nodes().uniform_bits(is_exact) != Some(0);
            let windows = windows[if may_be_exact { 0 } else { settled }..].to_vec();
            let anywhere =
                anywhere.filter(|_| may_be_exact).map(|before| builder.binary(BinaryOp::And, before, is_exact));
            if are_few(&windows, builder[result].count()) {
                self.negative_zeros.insert(result, NegativeZeros { anywhere, windows });
            }
        }
        (result, windows)
    }
}

/// Whether the array exists in any case, in memory that the program may write.
fn is_in_own_memory(builder: &GraphBuilder, id: NodeId) -> bool {
    matches!(builder[id].op, Op::Carry(_) | Op::Output(_) | Op::DynamicUpdate)
}

/// Whether one user may take over the memory of an old array, because the others read only parts or choose by a mask.
pub(super) fn is_lent(old: &Source<'_>, id: NodeId) -> bool {
    let needs_whole = |used: &&Use| match **used {
        Use::Input { user, .. } => !is_part(old.nodes(), user) && old[user].op != Op::Elementwise(Elementwise::Select),
        Use::Result { .. } => true,
    };
    old.uses(id).iter().filter(needs_whole).nth(1).is_none()
}

/// Nothing, if the function cannot leave operand `target` as it is when the other is `fill`.
fn neutrality(builder: &mut GraphBuilder, function: &Function, target: usize, fill: NodeId) -> Option<Neutrality> {
    use BinaryOp::*;
    let Op::Elementwise(Elementwise::Binary(op)) = function.op else {
        return Some(Neutrality { is_exact: builder.scalar(ElementType::Pred, 1), is_nearly: None });
    };
    let element = builder[fill].element;
    let identity = match op {
        Add | Multiply | Minimum | Maximum | And | Or | Xor => identity_bits(op, element),
        Subtract if target == 0 => 0,
        Divide if target == 0 => identity_bits(Multiply, element),
        _ => return None,
    };
    let known = builder.nodes().uniform_bits(fill);
    let mut test = |bits: u64| match known {
        Some(known) => builder.scalar(ElementType::Pred, (known == bits).into()),
        None => has_bits(builder, fill, bits),
    };
    let nearly = (element.is_float() && matches!(op, Add | Subtract)).then(|| identity ^ sign_bit(element));
    known
        .is_none_or(|known| known == identity || Some(known) == nearly)
        .then(|| Neutrality { is_exact: test(identity), is_nearly: nearly.map(test) })
}

/// Whether the function leaves an array as it is outside the windows of its `zeros`.
fn is_neutral_for(builder: &mut GraphBuilder, zeros: &NegativeZeros, is_exact: NodeId, is_nearly: NodeId) -> NodeId {
    let is_harmless = match zeros.anywhere {
        Some(anywhere) => {
            let nowhere = builder.unary(UnaryOp::Not, anywhere);
            builder.binary(BinaryOp::And, is_nearly, nowhere)
        }
        None => is_nearly,
    };
    if builder.nodes().uniform_bits(is_exact) == Some(0) {
        is_harmless
    } else {
        builder.binary(BinaryOp::Or, is_exact, is_harmless)
    }
}
