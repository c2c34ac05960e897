//! The layouts under which a call means what its shapes say.
//!
//! XLA lays out the operands as `operand_layout_constraints` says, or by rows if that is missing, and reads the results
//! under the layouts of the call's shape. LAPACK sees only the memory, and takes it for a batch of column-major matrices.
//! So under any other layouts XLA computes on rearranged matrices, and such a call is refused.

use super::Fault;
use crate::op::CustomCall;
use crate::{ArrayShape, Computation, Dims, Instruction, Layout, Shape};

pub(super) fn check(
    computation: &Computation,
    instruction: &Instruction,
    call: &CustomCall,
    batch_rank: usize,
) -> Result<(), Fault> {
    let operands = instruction.operands.iter().map(|&operand| &computation[operand].shape);
    if let Some(constraints) = &call.operand_layouts {
        if constraints.len() != operands.len() || constraints.iter().zip(operands).any(|(a, b)| !a.matches(b)) {
            return Err(Fault::Constraints);
        }
        let arrays = constraints.iter().flat_map(Shape::leaves);
        arrays.enumerate().try_for_each(|(index, array)| check_array("operand", index, array, batch_rank))?;
    } else {
        let mut arrays = operands.flat_map(Shape::leaves);
        if !arrays.all(|array| same_order(array, &row_major(array), &lapack_order(array, batch_rank))) {
            return Err(Fault::NoLayouts);
        }
    }
    let results = instruction.shape.leaves().into_iter();
    results.enumerate().try_for_each(|(index, array)| check_array("result", index, array, batch_rank))
}

fn check_array(role: &str, index: usize, array: &ArrayShape, batch_rank: usize) -> Result<(), Fault> {
    let given = array.layout.as_ref().map_or_else(|| row_major(array), |layout| layout.minor_to_major.clone());
    let expected = lapack_order(array, batch_rank);
    if same_order(array, &given, &expected) {
        return Ok(());
    }
    let [expected, given] = [expected, given].map(|order| Layout::new(order, None).to_string());
    Err(Fault::Layout { array: format!("{role} {index}"), expected, given })
}

/// The axes from the fastest to the slowest.
fn row_major(array: &ArrayShape) -> Dims {
    (0..array.rank()).rev().collect()
}

fn lapack_order(array: &ArrayShape, batch_rank: usize) -> Dims {
    (batch_rank..array.rank()).chain((0..batch_rank).rev()).collect()
}

/// Whether two orders of the axes put each element in the same place.
fn same_order(array: &ArrayShape, a: &[usize], b: &[usize]) -> bool {
    let matters = |axis: &&usize| array.dims.get(**axis) != Some(&1);
    array.dims.contains(&0) || a.iter().filter(matters).eq(b.iter().filter(matters))
}
