//! Batch normalisation, computed in `f64`.

use crate::error::Result;
use crate::index::{element_count, other_axes};
use crate::scalar::Scalar;
use crate::tensor::Tensor;
use hlojit_ir::ArrayShape;
use hlojit_ir::op::BatchNormKind;

pub fn batch_norm(
    operands: &[Tensor],
    kind: BatchNormKind,
    epsilon: f64,
    feature_axis: usize,
    shapes: &[&ArrayShape],
) -> Result<Vec<Tensor>> {
    let view = operands[0].view();
    let samples = view.along(&other_axes(view.dims.len(), &[&[feature_axis]]));
    let count = element_count(&samples.dims) as f64;
    let mut results = Tensor::zeros_for(shapes)?;
    let mut writers = results.iter_mut().map(Tensor::writer).collect::<Result<Vec<_>>>()?;
    let mut set = |result: usize, at, value| writers[result].set(at, Scalar::from_real(shapes[result].element, value));
    let x = |at| operands[0].get(at).real();

    for (feature, start) in view.along(&[feature_axis]).offsets().enumerate() {
        let offsets = || samples.offsets_from(start);
        let given = |operand: usize| operands[operand].get(feature).real();
        let (mean, variance) = match kind {
            BatchNormKind::Training => {
                let mean = offsets().map(x).sum::<f64>() / count;
                let variance = offsets().map(|at| (x(at) - mean) * (x(at) - mean)).sum::<f64>() / count;
                set(1, feature, mean);
                set(2, feature, variance);
                (mean, variance)
            }
            BatchNormKind::Inference => (given(3), given(4)),
            BatchNormKind::Gradient => (given(2), given(3)),
        };
        let (scale, deviation) = (given(1), (variance + epsilon).sqrt());
        let normalised = |at| (x(at) - mean) / deviation;
        if kind == BatchNormKind::Gradient {
            let gradient = |at| operands[4].get(at).real();
            let scale_gradient: f64 = offsets().map(|at| gradient(at) * normalised(at)).sum();
            let offset_gradient: f64 = offsets().map(gradient).sum();
            for at in offsets() {
                let through_statistics = (offset_gradient + normalised(at) * scale_gradient) / count;
                set(0, at, scale / deviation * (gradient(at) - through_statistics));
            }
            set(1, feature, scale_gradient);
            set(2, feature, offset_gradient);
        } else {
            offsets().for_each(|at| set(0, at, normalised(at) * scale + given(2)));
        }
    }
    Ok(results)
}
