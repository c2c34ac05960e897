//! The layouts under which a call of one of jaxlib's kernels means what its shapes say.
//!
//! XLA lays out the operands as `operand_layout_constraints` says, and reads the results under the layouts of the
//! call's shape. Without that attribute it takes them all by rows. The kernel sees only the memory, and expects an order
//! of its own. So under any other layouts XLA computes on rearranged arrays, and such a call is refused.

use crate::op::CustomCall;
use crate::{ArrayShape, Computation, Diagnostic, Dims, Instruction, Layout, Shape};
use std::iter::zip;

/// How a kernel takes its arrays to lie in memory.
#[derive(Clone, Copy)]
pub(crate) enum AxisOrder {
    /// By rows.
    RowMajor,
    /// Column-major matrices, inside this many batch axes in their usual order.
    ColumnMajor { batch_rank: usize },
    /// In any one way, since it works element by element.
    LikeResult,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("needs operand_layout_constraints that list the shapes of its operands")]
    Constraints,
    #[error("needs operand_layout_constraints, since its kernel takes {array} as {expected} and not by rows")]
    NoLayouts { array: String, expected: Layout },
    #[error("is supported only with the layout that its kernel takes, {expected}, for {array}, not with {given}")]
    Layout { array: String, expected: Layout, given: Layout },
}

/// Checks the layouts of `call`, which `instruction` of `computation` makes, and whose shapes fit its target.
pub(crate) fn check(
    computation: &Computation,
    instruction: &Instruction,
    call: &CustomCall,
    order: AxisOrder,
) -> Result<(), Diagnostic> {
    let Some(fault) = find_fault(computation, instruction, call, order) else { return Ok(()) };
    let message = format!("`{}` {fault} (in `{}`)", call.target, instruction.name);
    Err(match fault {
        Fault::Constraints => Diagnostic::invalid(instruction.position, message),
        Fault::NoLayouts { .. } | Fault::Layout { .. } => Diagnostic::unsupported(instruction.position, message),
    })
}

fn find_fault(
    computation: &Computation,
    instruction: &Instruction,
    call: &CustomCall,
    order: AxisOrder,
) -> Option<Fault> {
    let operands = Vec::from_iter(instruction.operands.iter().map(|&operand| &computation[operand].shape));
    let operands = match &call.operand_layouts {
        None => operands,
        Some(stated) if stated.len() == operands.len() && zip(stated, &operands).all(|(a, b)| a.matches(b)) => {
            stated.iter().collect()
        }
        Some(_) => return Some(Fault::Constraints),
    };
    let is_constrained = call.operand_layouts.is_some();
    let order_in_xla = |array: &ArrayShape| match &array.layout {
        Some(layout) if is_constrained => layout.minor_to_major.clone(),
        _ => row_major(array),
    };
    let results = instruction.shape.leaves();
    let order_in_kernel = |array: &ArrayShape| match order {
        AxisOrder::RowMajor => row_major(array),
        AxisOrder::ColumnMajor { batch_rank } => (batch_rank..array.rank()).chain((0..batch_rank).rev()).collect(),
        AxisOrder::LikeResult => order_in_xla(results[0]),
    };
    let first_fault = |role: &str, arrays: &[&ArrayShape]| {
        let index =
            arrays.iter().position(|array| !same_order(array, &order_in_xla(array), &order_in_kernel(array)))?;
        let array = format!("{role} {index}");
        let expected = Layout::new(order_in_kernel(arrays[index]), None);
        Some(if is_constrained {
            Fault::Layout { array, expected, given: Layout::new(order_in_xla(arrays[index]), None) }
        } else {
            Fault::NoLayouts { array, expected }
        })
    };
    let operands = Vec::from_iter(operands.into_iter().flat_map(Shape::leaves));
    first_fault("operand", &operands).or_else(|| first_fault("result", &results))
}

/// The axes from the fastest to the slowest.
fn row_major(array: &ArrayShape) -> Dims {
    (0..array.rank()).rev().collect()
}

/// Whether two orders of the axes put each element in the same place.
fn same_order(array: &ArrayShape, a: &[usize], b: &[usize]) -> bool {
    let matters = |axis: &&usize| array.dims.get(**axis) != Some(&1);
    array.dims.contains(&0) || a.iter().filter(matters).eq(b.iter().filter(matters))
}
