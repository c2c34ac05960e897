//! The product of a matrix in compressed sparse rows and a dense one.

use super::wide::Wide;
use crate::error::Result;
use crate::tensor::Tensor;
use hlojit_ir::ArrayShape;
use num_complex::Complex64;
use std::num::Wrapping;

/// The operands are the values, the row starts, the columns and the dense factor.
pub fn product(operands: &[Tensor], shape: &ArrayShape) -> Result<Tensor> {
    if shape.element.is_complex() {
        product_in::<Complex64>(operands, shape)
    } else if shape.element.is_float() {
        product_in::<f64>(operands, shape)
    } else {
        product_in::<Wrapping<i64>>(operands, shape)
    }
}

fn product_in<W: Wide>(operands: &[Tensor], shape: &ArrayShape) -> Result<Tensor> {
    let [values, starts, columns, dense] = operands else { unreachable!("the intrinsic has four operands") };
    let width = shape.dims.get(1).copied().unwrap_or(1);
    let start = |row: usize| starts.get(row).integer().clamp(0, values.count() as i128) as usize;
    let element = |offset: usize| {
        let (row, across) = (offset / width, offset % width);
        let terms = (start(row)..start(row + 1)).filter_map(|entry| {
            let column = usize::try_from(columns.get(entry).integer()).ok().filter(|&column| column < dense.dims[0])?;
            Some(W::widen(values.get(entry)) * W::widen(dense.get(column * width + across)))
        });
        terms.fold(W::default(), W::add).narrow(shape.element)
    };
    Tensor::from_elements(shape.element, &shape.dims, (0..shape.element_count()).map(element))
}
