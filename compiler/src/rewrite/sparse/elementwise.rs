//! Elementwise functions of patches and chains.

use super::masks::Mask;
use super::negative_zero::{NegativeZeros, has_bits, sign_bit};
use super::patch::{Contents, Listing};
use super::{Copies, Sparse, are_few};
use crate::graph::{Elementwise, Inputs, NodeId, Op};
use crate::lower::identity_bits;
use crate::rewrite::Source;
use crate::rewrite::source::Use;
use crate::rewrite::window::{Window, is_part};
use crate::simplify::GraphBuilder;
use hlojit_ir::ElementType;
use hlojit_ir::op::{BinaryOp, UnaryOp};

/// Up to this many pads fuse into a pass that is made anyway. Each one more cuts the pass into more loops.
const MAX_FUSED_PATCHES: usize = 3;

/// An old elementwise node as a function of its operands, together with the conversions that a 16-bit float puts
/// around it.
struct Function {
    op: Op,
    /// The type that `op` gives.
    working: ElementType,
    element: ElementType,
    operands: Inputs,
}

impl Function {
    fn of(old: &Source<'_>, id: NodeId) -> Self {
        let node = &old[id];
        let Some(inner) = rounded_operation(old, id) else {
            return Self {
                op: node.op.clone(),
                working: node.element,
                element: node.element,
                operands: node.inputs.clone(),
            };
        };
        let narrow = |&input: &NodeId| if is_widening(old, input, node.element) { old[input].inputs[0] } else { input };
        let operands = old[inner].inputs.iter().map(narrow).collect();
        Self { op: old[inner].op.clone(), working: old[inner].element, element: node.element, operands }
    }

    fn apply(&self, builder: &mut GraphBuilder, operands: &[NodeId]) -> NodeId {
        if self.op == Op::Elementwise(Elementwise::Select) {
            return builder.select(operands[0], operands[1], operands[2]);
        }
        let widen = |&operand: &NodeId| {
            if self.working == self.element { operand } else { builder.convert(operand, self.working) }
        };
        let operands: Inputs = operands.iter().map(widen).collect();
        let exact = builder.pointwise(self.op.clone(), &operands, self.working);
        builder.convert(exact, self.element)
    }
}

fn is_widening(old: &Source<'_>, id: NodeId, narrow: ElementType) -> bool {
    let node = &old[id];
    node.op == Op::Elementwise(Elementwise::Convert) && old[node.inputs[0]].element == narrow
}

/// The binary operation whose result the node rounds to a 16-bit float, if nothing else reads it.
fn rounded_operation(old: &Source<'_>, id: NodeId) -> Option<NodeId> {
    let node = &old[id];
    let is_rounding = node.op == Op::Elementwise(Elementwise::Convert)
        && matches!(node.element, ElementType::F16 | ElementType::Bf16);
    let is_binary = |&inner: &NodeId| {
        matches!(old[inner].op, Op::Elementwise(Elementwise::Binary(_)))
            && old[inner].element == ElementType::F32
            && old.only_user(inner) == Some(id)
    };
    is_rounding.then(|| node.inputs[0]).filter(is_binary)
}

/// Whether the node matters only as a part of a later [`Function`].
fn is_within_function(old: &Source<'_>, id: NodeId) -> bool {
    let rounding_of = |id: NodeId| old.only_user(id).filter(|&user| rounded_operation(old, user).is_some());
    let is_operand = |user| rounding_of(user).is_some_and(|rounding| is_widening(old, id, old[rounding].element));
    rounding_of(id).is_some() || old.only_user(id).is_some_and(is_operand)
}

/// When a function leaves one operand as it is, given the fills of the others.
struct Neutrality {
    /// A scalar `pred` that holds if it leaves every element so.
    is_exact: NodeId,
    /// For a sum of floats, one that holds if it changes only `-0`.
    is_nearly: Option<NodeId>,
}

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
        let fills: Vec<_> = operands.iter().map(|&operand| self.fill(builder, operand)).collect();
        let fill = match fills[..] {
            // Whatever the condition is, a choice between equals is a fill.
            [_, Some(yes), Some(no)] if yes == no && function.op == Op::Elementwise(Elementwise::Select) => yes,
            _ => function.apply(builder, &fills.into_iter().collect::<Option<Inputs>>()?),
        };
        if let [patch] = patches[..] {
            let Listing { parts, fuses, .. } = self.listing(builder, patch)?;
            let parts = apply_in_windows(builder, function, operands, patch, parts);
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
        arrays.iter().for_each(|&array| drop(self.listing(builder, array)));
        Some(Listing { fill, parts, fuses })
    }

    /// A function that leaves one operand as it is outside the windows of another, which is a patch.
    fn as_update(
        &mut self,
        builder: &mut GraphBuilder,
        function: &Function,
        operands: &[NodeId],
        is_lent: impl Fn(usize) -> bool,
    ) -> Option<NodeId> {
        let (target, source) = self.target_and_patch(builder, function, operands)?;
        let (mut x, patch) = (operands[target], operands[source]);
        let is_worthwhile = !self.fuses(patch)
            || self.patches.contains_key(&x)
            || self.fused_patches.get(&x) == Some(&MAX_FUSED_PATCHES)
            || is_in_own_memory(builder, x) && is_lent(target);
        if !is_worthwhile
            || x == patch
            || builder[x].element != function.element
            || builder.nodes().fill_of(x).is_some()
        {
            return None;
        }
        let fill = self.patches[&patch].fill;
        let Neutrality { is_exact, is_nearly } = neutrality(builder, function, target, fill)?;

        // The windows that may hold `-0` are computed too, which leaves only the rest of the array in doubt.
        let is_always = |builder: &GraphBuilder, condition| builder.nodes().uniform_bits(condition) == Some(1);
        let zeros = is_nearly.filter(|_| !is_always(builder, is_exact)).map(|_| self.negative_zeros(builder, x));
        let is_unchanged = match zeros.as_ref().zip(is_nearly) {
            Some((zeros, is_nearly)) => is_neutral_for(builder, zeros, is_exact, is_nearly),
            None => is_exact,
        };
        let is_patch_kept = is_always(builder, is_unchanged);
        if !is_patch_kept && self.patches.contains_key(&x) {
            return None;
        }

        let mut parts = Vec::new();
        let listed = self.listing(builder, patch)?.parts;
        for window in
            zeros.iter().flat_map(|zeros| &zeros.windows).filter(|&window| listed.iter().all(|part| part.0 != *window))
        {
            parts.push((window.clone(), builder.splat(fill, window.dims())));
        }
        let settled = parts.len();
        parts.extend(listed);
        let drawing = self.patches.contains_key(&x).then(|| self.start_drawing(builder, &mut x)).flatten();
        let mut operands = Inputs::from_slice(operands);
        operands[target] = x;
        let parts = apply_in_windows(builder, function, &operands, patch, parts);

        operands[source] = builder.splat(fill, &builder.dims(x));
        let outside = builder.either(is_unchanged, |_| x, |builder| function.apply(builder, &operands));
        let result = parts.iter().fold(outside, |array, (window, values)| window.write(builder, array, *values));
        let mut windows: Vec<_> = parts.into_iter().map(|(window, _)| window).collect();
        self.finish_drawing(builder, drawing, result, &windows);
        // A sum with an unknown fill of a wider type may round to `-0`.
        let is_rounded = builder[fill].element != function.element && builder.nodes().uniform_bits(fill).is_none();
        if let Some(NegativeZeros { anywhere, .. }) = zeros.filter(|_| !is_rounded) {
            // Only an exact identity leaves a `-0` where the patch has its fill.
            let may_be_exact = builder.nodes().uniform_bits(is_exact) != Some(0);
            windows.drain(..if may_be_exact { 0 } else { settled });
            let anywhere =
                anywhere.filter(|_| may_be_exact).map(|before| builder.binary(BinaryOp::And, before, is_exact));
            if are_few(&windows, builder[result].count()) {
                self.negative_zeros.insert(result, NegativeZeros { anywhere, windows });
            }
        }
        Some(result)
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

    /// The scalar that fills the array, outside its windows if it is a patch.
    fn fill(&self, builder: &GraphBuilder, id: NodeId) -> Option<NodeId> {
        self.patches.get(&id).map(|patch| patch.fill).or_else(|| builder.nodes().fill_of(id))
    }

    fn fuses(&self, patch: NodeId) -> bool {
        matches!(self.patches[&patch].contents, Contents::Listed { fuses: true, .. })
    }
}

/// The function's values in each window, given those of `patch`, which is among the operands.
fn apply_in_windows(
    builder: &mut GraphBuilder,
    function: &Function,
    operands: &[NodeId],
    patch: NodeId,
    mut parts: Vec<(Window, NodeId)>,
) -> Vec<(Window, NodeId)> {
    for (window, values) in &mut parts {
        let read = |&operand: &NodeId| if operand == patch { *values } else { window.read(builder, operand) };
        let inputs: Inputs = operands.iter().map(read).collect();
        *values = function.apply(builder, &inputs);
    }
    parts
}

/// Whether the array exists in any case, in memory that the program may write.
fn is_in_own_memory(builder: &GraphBuilder, id: NodeId) -> bool {
    matches!(builder[id].op, Op::Carry(_) | Op::Output(_) | Op::DynamicUpdate)
}

/// Whether one user may take over the memory of an old array, because the others read only parts or choose by a mask.
fn is_lent(old: &Source<'_>, id: NodeId) -> bool {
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
