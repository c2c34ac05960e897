//! Elementwise nodes of the old graph, as functions that can be applied to windows.

use crate::graph::{Elementwise, Inputs, NodeId, Op};
use crate::rewrite::Source;
use crate::rewrite::window::Window;
use crate::simplify::GraphBuilder;
use hlojit_ir::ElementType;

/// An old elementwise node as a function of its operands, together with the conversions that a 16-bit float puts
/// around it.
pub(super) struct Function {
    pub op: Op,
    /// The type that `op` gives.
    working: ElementType,
    pub element: ElementType,
    pub operands: Inputs,
}

impl Function {
    pub fn of(old: &Source<'_>, id: NodeId) -> Self {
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

    pub fn apply(&self, builder: &mut GraphBuilder, operands: &[NodeId]) -> NodeId {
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

    /// The function's values in each window, given those of `patch`, which is among the operands.
    pub fn apply_in_windows(
        &self,
        builder: &mut GraphBuilder,
        operands: &[NodeId],
        patch: NodeId,
        mut parts: Vec<(Window, NodeId)>,
    ) -> Vec<(Window, NodeId)> {
        for (window, values) in &mut parts {
            let read = |&operand: &NodeId| if operand == patch { *values } else { window.read(builder, operand) };
            let inputs: Inputs = operands.iter().map(read).collect();
            *values = self.apply(builder, &inputs);
        }
        parts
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
pub(super) fn is_within_function(old: &Source<'_>, id: NodeId) -> bool {
    let rounding_of = |id: NodeId| old.only_user(id).filter(|&user| rounded_operation(old, user).is_some());
    let is_operand = |user| rounding_of(user).is_some_and(|rounding| is_widening(old, id, old[rounding].element));
    rounding_of(id).is_some() || old.only_user(id).is_some_and(is_operand)
}
