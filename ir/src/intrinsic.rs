//! Custom calls whose meaning XLA or jaxlib fixes, other than LAPACK's.

use crate::call_layout::{self, AxisOrder};
use crate::op::CustomCall;
use crate::{Computation, Diagnostic, ElementType, Instruction, Shape};

/// Targets that only tell a compiler where or how to keep their operand.
const ANNOTATIONS: &[&str] = &[
    "Sharding",
    "LayoutConstraint",
    "InspectSharding",
    "MoveToDevice",
    "MoveToHost",
    "Pin",
    "Unpin",
    "annotate_device_placement",
    "xla.sdy.FuncResultSharding",
    "xla.sdy.PropagationBarrier",
];

/// Targets that end one of JAX's asynchronous collectives, whose start the parser has made the whole collective.
const COLLECTIVE_ENDS: &[&str] =
    &["all-gather-done", "all-reduce-done", "all-to-all-done", "collective-permute-done", "reduce-scatter-done"];

/// What a custom call means, once its shapes and layouts are known to fit that meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    /// The one operand, unchanged.
    Identity,
    /// Zeros, or an empty tuple.
    Zeros,
    /// `log |gamma(x)|` of each element.
    Lgamma,
    /// The derivative of [`Self::Lgamma`] at each element.
    Digamma,
    /// A matrix in compressed sparse rows times a dense vector or matrix. The operands are the values, the start of
    /// each row and the end of the last, the column of each value, and the dense factor.
    SparseProduct,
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
            target if ANNOTATIONS.contains(&target) || COLLECTIVE_ENDS.contains(&target) => (
                matches!(operands[..], [operand] if operand.matches(result)).then_some(Self::Identity),
                "one operand, and return its shape",
            ),
            "cpu_lgamma_ffi" => (maps_floats(&operands, result).then_some(Self::Lgamma), MAPS_FLOATS),
            "cpu_digamma_ffi" => (maps_floats(&operands, result).then_some(Self::Digamma), MAPS_FLOATS),
            "cpu_csr_sparse_dense_ffi" => (
                sparse_product(&operands, result),
                "values, row starts, columns and a dense vector or matrix of 32 or 64 bits, and return their product",
            ),
            "CreateBuffer" => (operands.is_empty().then_some(Self::Zeros), "no operand"),
            "xla.sdy.ShardingGroup" | "control_dep" | "dce_sink" => {
                ((*result == Shape::Tuple(Vec::new())).then_some(Self::Zeros), "any operands, and return ()")
            }
            _ => return None,
        };
        let Some(meaning) = meaning else {
            let operands = Shape::Tuple(operands.into_iter().cloned().collect());
            let (target, name) = (&call.target, &instruction.name);
            let message = format!("\"{target}\" must take {rule}, but `{name}` takes {operands} and returns {result}");
            return Some(Err(Diagnostic::invalid(instruction.position, message)));
        };
        let order = match meaning {
            Self::Lgamma | Self::Digamma => AxisOrder::LikeResult,
            Self::SparseProduct => AxisOrder::RowMajor,
            // XLA knows what these mean, and lays them out to suit.
            Self::Identity | Self::Zeros | Self::TopK { .. } => return Some(Ok(meaning)),
        };
        Some(call_layout::check(computation, instruction, call, order).map(|()| meaning))
    }
}

const MAPS_FLOATS: &str = "one array of floats, and return its shape";

fn maps_floats(operands: &[&Shape], result: &Shape) -> bool {
    matches!(operands, [operand @ Shape::Array(array)] if array.element.is_float() && operand.matches(result))
}

fn sparse_product(operands: &[&Shape], result: &Shape) -> Option<Intrinsic> {
    use ElementType::{C64, C128, F32, F64, S32, S64};
    let [Shape::Array(values), Shape::Array(starts), columns, dense @ Shape::Array(factor)] = operands else {
        return None;
    };
    let (&[count], &[borders], &[depth, ref width @ ..]) = (&*values.dims, &*starts.dims, &*factor.dims) else {
        return None;
    };
    let with_rows = |rows| Shape::array(values.element, &[&[rows], width].concat());
    let has_types = matches!(values.element, S32 | S64 | F32 | F64 | C64 | C128) && matches!(starts.element, S32 | S64);
    let has_shapes = width.len() <= 1
        && Shape::array(starts.element, &[count]).matches(columns)
        && with_rows(depth).matches(dense)
        && with_rows(borders.checked_sub(1)?).matches(result);
    (has_types && has_shapes).then_some(Intrinsic::SparseProduct)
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
