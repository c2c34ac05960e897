//! `scan`.

use crate::device::Device;
use crate::error::Result;
use crate::index::{other_axes, pick};
use crate::tensor::Tensor;
use crate::value::Value;
use hlojit_ir::ArrayShape;
use hlojit_ir::op::Scan;

impl Device<'_> {
    pub fn scan(&self, scan: &Scan, shapes: &[&ArrayShape], mut inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let mut carries = inputs.split_off(inputs.len() - scan.carries);
        let mut outputs = Tensor::zeros_for(&shapes[..shapes.len() - scan.carries])?;
        let steps = inputs[0].dims[scan.axis];
        let body = &self.module[scan.body];
        for step in 0..steps {
            let place = if scan.is_reverse { steps - 1 - step } else { step };
            let at_place = |tensor: &Tensor| tensor.view().sliced(scan.axis, place, 1, 1);
            let slice = |input: &Tensor| {
                let dims = pick(&input.dims, &other_axes(input.rank(), &[&[scan.axis]]));
                Ok(input.read(&at_place(input))?.reshaped(&dims))
            };
            let mut tensors = inputs.iter().map(slice).collect::<Result<Vec<_>>>()?.into_iter().chain(carries);
            let arguments = body.parameters.iter().map(|&id| Value::assemble(&body[id].shape, &mut tensors));
            let mut slices = Value::flatten([self.call(scan.body, arguments.collect::<Result<_>>()?)?]);
            carries = slices.split_off(outputs.len());
            for (output, slice) in outputs.iter_mut().zip(&slices) {
                output.write(&at_place(output), slice)?;
            }
        }
        Ok([outputs, carries].concat())
    }
}
