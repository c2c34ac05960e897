//! Custom calls whose meaning XLA or jaxlib fixes, other than LAPACK's.

use crate::op::CustomCall;
use crate::{Computation, Diagnostic, ElementType, Instruction, Shape};

/// Targets that only tell a compiler where or how to keep their operand.
const ANNOTATIONS: &[&str] = &[
    "Sharding",
    "LayoutConstraint",
    "MoveToDevice",
    "MoveToHost",
    "annotate_device_placement",
    "xla.sdy.FuncResultSharding",
    "xla.sdy.PropagationBarrier",
];

/// What a custom call means, once its shapes are known to fit that meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    /// The one operand, unchanged.
    Identity,
    /// An empty tuple.
    Nothing,
    /// `log |gamma(x)|` of each element.
    Lgamma,
    /// The derivative of [`Self::Lgamma`] at each element.
    Digamma,
    /// `topk` with `largest=true`.
    TopK {
        /// How many elements of each row are kept.
        k: usize,
    },
}

impl Intrinsic {
    /// The meaning of `call`, which `instruction` of `computation` makes, if its target is an intrinsic.
    pub fn of(
        computation: &Computation,
        instruction: &Instruction,
        call: &CustomCall,
    ) -> Option<Result<Self, Diagnostic>> {
        let operands: Vec<_> = instruction.operands.iter().map(|&operand| &computation[operand].shape).collect();
        let result = &instruction.shape;
        let (meaning, rule) = match &*call.target {
            "TopK" => (
                top_k(&operands, result),
                "one array of real numbers, and return the top values of its last axis and their s32 indices",
            ),
            target if ANNOTATIONS.contains(&target) => (
                matches!(operands[..], [operand] if operand.matches(result)).then_some(Self::Identity),
                "one operand, and return its shape",
            ),
            "cpu_lgamma_ffi" => (maps_floats(&operands, result).then_some(Self::Lgamma), MAPS_FLOATS),
            "cpu_digamma_ffi" => (maps_floats(&operands, result).then_some(Self::Digamma), MAPS_FLOATS),
            "xla.sdy.ShardingGroup" | "dce_sink" => {
                ((*result == Shape::Tuple(Vec::new())).then_some(Self::Nothing), "an operand, and return ()")
            }
            _ => return None,
        };
        Some(meaning.ok_or_else(|| {
            let operands = Shape::Tuple(operands.into_iter().cloned().collect());
            let (target, name) = (&call.target, &instruction.name);
            let message = format!("\"{target}\" must take {rule}, but `{name}` takes {operands} and returns {result}");
            Diagnostic::invalid(instruction.position, message)
        }))
    }
}

const MAPS_FLOATS: &str = "one array of floats, and return its shape";

fn maps_floats(operands: &[&Shape], result: &Shape) -> bool {
    matches!(operands, [operand @ Shape::Array(array)] if array.element.is_float() && operand.matches(result))
}

fn top_k(operands: &[&Shape], result: &Shape) -> Option<Intrinsic> {
    let [Shape::Array(operand)] = operands else { return None };
    let (&length, rows) = operand.dims.split_last()?;
    let k = *result.leaves().first()?.dims.last()?;
    let dims = [rows, &[k]].concat();
    let expected = Shape::Tuple(vec![Shape::array(operand.element, &dims), Shape::array(ElementType::S32, &dims)]);
    let is_sortable = !operand.element.is_complex() && operand.dynamic_axes == 0 && i32::try_from(length).is_ok();
    (is_sortable && k <= length && expected.matches(result)).then_some(Intrinsic::TopK { k })
}
