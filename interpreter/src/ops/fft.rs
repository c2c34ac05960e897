//! Fourier transforms over the last axes, computed in `c128`.

use crate::error::Result;
use crate::index::other_axes;
use crate::scalar::Scalar;
use crate::tensor::{Tensor, collect};
use hlojit_ir::op::FftKind;
use hlojit_ir::{ArrayShape, ElementType};
use num_complex::{Complex64, c64};
use std::f64::consts::TAU;

pub fn fft(operand: &Tensor, kind: FftKind, lengths: &[usize], shape: &ArrayShape) -> Result<Tensor> {
    if lengths.contains(&0) || shape.element_count() == 0 {
        return Tensor::zeros(shape.element, &shape.dims);
    }
    let inverse = matches!(kind, FftKind::Inverse | FftKind::RealInverse);
    let first_axis = operand.rank() - lengths.len();
    let mut data = operand.clone();
    // The last axis comes last, because only then is each line of a real inverse transform symmetric.
    for (axis, &length) in (first_axis..).zip(lengths) {
        data = transform_axis(&data, axis, length, inverse)?;
    }
    let kept = data.view().cropped(&shape.dims);
    Tensor::from_elements(shape.element, &shape.dims, kept.offsets().map(|at| data.get(at).convert(shape.element)))
}

/// Transforms each line along `axis`, after extending it to `length` by conjugate symmetry.
fn transform_axis(operand: &Tensor, axis: usize, length: usize, inverse: bool) -> Result<Tensor> {
    let mut dims = operand.dims.clone();
    dims[axis] = length;
    let mut result = Tensor::zeros(ElementType::C128, &dims)?;
    let (turn, divisor) = if inverse { (TAU, length as f64) } else { (-TAU, 1.0) };
    let angles = (0..length).map(|k| turn * k as f64 / length as f64);
    let roots = collect(angles.map(|angle| c64(libm::cos(angle), libm::sin(angle))))?;
    let source = operand.view();
    let target = result.view();
    let others = other_axes(dims.len(), &[&[axis]]);
    let mut writer = result.writer()?;
    for (from, to) in source.along(&others).offsets().zip(target.along(&others).offsets()) {
        let stored = |k: usize| operand.get(from + k * source.strides[axis]).complex();
        let line =
            collect((0..length).map(|k| if k < source.dims[axis] { stored(k) } else { stored(length - k).conj() }))?;
        for (k, value) in transform(line, &roots)?.into_iter().enumerate() {
            writer.set(to + k * target.strides[axis], Scalar::from_complex(ElementType::C128, value / divisor));
        }
    }
    Ok(result)
}

/// Cooley and Tukey's recursion on the least prime factor. `roots` are the powers of a root of unity whose order is
/// a multiple of the length.
fn transform(line: Vec<Complex64>, roots: &[Complex64]) -> Result<Vec<Complex64>> {
    let length = line.len();
    if length == 1 {
        return Ok(line);
    }
    let factor = (2..=length.isqrt()).find(|&factor| length.is_multiple_of(factor)).unwrap_or(length);
    let part = |first: usize| transform(collect(line[first..].iter().step_by(factor).copied())?, roots);
    let parts = (0..factor).map(part).collect::<Result<Vec<_>>>()?;
    let root = |power: usize| roots[power % length * (roots.len() / length)];
    collect((0..length).map(|k| parts.iter().enumerate().map(|(j, part)| part[k % part.len()] * root(j * k)).sum()))
}
