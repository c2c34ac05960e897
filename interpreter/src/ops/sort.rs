//! `sort` and `topk`, both stable.

use crate::combiner::Combiner;
use crate::elementwise::total_order;
use crate::error::Result;
use crate::index::other_axes;
use crate::scalar::Scalar;
use crate::tensor::{Tensor, collect, reserve};
use hlojit_ir::ElementType;

pub fn sort(operands: &[Tensor], axis: usize, comparator: &mut Combiner) -> Result<Vec<Tensor>> {
    let mut results = operands.to_vec();
    if operands[0].count() == 0 {
        return Ok(results);
    }
    let view = operands[0].view();
    let line = view.along(&[axis]);
    let starts = view.along(&other_axes(view.dims.len(), &[&[axis]]));
    let mut less = |a: usize, b: usize| {
        Ok(comparator.call(operands.iter().flat_map(|operand| [operand.get(a), operand.get(b)]))?[0].is_true())
    };
    for start in starts.offsets() {
        let order = merge_sort(collect(line.offsets_from(start))?, &mut less)?;
        for (result, operand) in results.iter_mut().zip(operands) {
            let mut writer = result.writer()?;
            line.offsets_from(start).zip(&order).for_each(|(to, &from)| writer.set(to, operand.get(from)));
        }
    }
    Ok(results)
}

/// The standard library's sorts may panic when the order is inconsistent, as `<` is with NaNs.
fn merge_sort(mut items: Vec<usize>, less: &mut impl FnMut(usize, usize) -> Result<bool>) -> Result<Vec<usize>> {
    let mut merged = reserve(items.len())?;
    let mut run = 1;
    while run < items.len() {
        for pair in items.chunks(2 * run) {
            let (mut left, mut right) = pair.split_at(run.min(pair.len()));
            while let (Some(&a), Some(&b)) = (left.first(), right.first()) {
                let side = if less(b, a)? { &mut right } else { &mut left };
                merged.extend(side.split_off_first());
            }
            merged.extend(left.iter().chain(right));
        }
        std::mem::swap(&mut items, &mut merged);
        merged.clear();
        run *= 2;
    }
    Ok(items)
}

/// The `k` largest or smallest elements along the last axis in the total order, and their indices.
pub fn top_k(operand: &Tensor, k: usize, largest: bool) -> Result<Vec<Tensor>> {
    let mut dims = operand.dims.clone();
    let length = std::mem::replace(&mut dims[operand.rank() - 1], k);
    let mut values = Tensor::zeros(operand.element, &dims)?;
    let mut positions = Tensor::zeros(ElementType::S32, &dims)?;
    let rows = values.count().checked_div(k).unwrap_or(0);
    let mut value_writer = values.writer()?;
    let mut position_writer = positions.writer()?;
    for row in 0..rows {
        let at = |position: usize| operand.get(row * length + position);
        let mut less = |a, b| Ok(if largest { total_order(at(b), at(a)) } else { total_order(at(a), at(b)) }.is_lt());
        for (rank, &position) in merge_sort(collect(0..length)?, &mut less)?[..k].iter().enumerate() {
            value_writer.set(row * k + rank, at(position));
            position_writer.set(row * k + rank, Scalar::from_integer(ElementType::S32, position as i128));
        }
    }
    Ok(vec![values, positions])
}
