//! The LAPACK custom calls, by textbook methods. Every type is computed as complex `f64`.

mod direct;
mod matrix;
mod spectral;

use super::linalg::triangular_solve;
use crate::error::Result;
use crate::scalar::Scalar;
use crate::tensor::Tensor;
use hlojit_ir::{ArrayShape, ElementType, Lapack};
use matrix::Matrix;
use num_complex::Complex64;

pub fn evaluate(lapack: Lapack, operands: &[Tensor], shapes: &[&ArrayShape]) -> Result<Vec<Tensor>> {
    let mut results = Tensor::zeros_for(shapes)?;
    let main = match lapack {
        Lapack::TriangularSolve(options) => return Ok(vec![triangular_solve(&operands[0], &operands[1], options)?]),
        Lapack::TridiagonalSolve => &operands[3],
        _ => &operands[0],
    };
    if main.count() == 0 {
        return Ok(results);
    }
    let batch_rank = main.rank() - 2;
    for index in 0..main.dims[..batch_rank].iter().product() {
        let inputs = operands.iter().map(|operand| load(operand, batch_rank, index)).collect::<Result<Vec<_>>>()?;
        let outputs = solve(lapack, inputs, !main.element.is_complex(), shapes)?;
        for (result, output) in results.iter_mut().zip(outputs) {
            let (element, mut writer) = (result.element, result.writer()?);
            for (offset, &value) in output.iter().enumerate() {
                let value = Scalar::from_complex(ElementType::C128, value).convert(element);
                writer.set(index * output.len() + offset, value);
            }
        }
    }
    Ok(results)
}

/// One matrix of a batch. A vector becomes a column.
fn load(tensor: &Tensor, batch_rank: usize, index: usize) -> Result<Matrix> {
    let (rows, columns) = (tensor.dims[batch_rank], tensor.dims.get(batch_rank + 1).copied().unwrap_or(1));
    Matrix::new(rows, columns, |i, j| tensor.get((index * rows + i) * columns + j).convert(ElementType::C128).complex())
}

/// The elements of each result for one matrix. Those that are not asked for are left empty.
fn solve(
    lapack: Lapack,
    mut inputs: Vec<Matrix>,
    is_real: bool,
    shapes: &[&ArrayShape],
) -> Result<Vec<Vec<Complex64>>> {
    let number = |value: usize| Complex64::from(value as f64);
    let if_wanted = |wanted: bool, vectors: Matrix| if wanted { vectors.elements } else { Vec::new() };
    let mut a = inputs.remove(0);
    Ok(match lapack {
        Lapack::Cholesky { lower } => {
            let info = direct::cholesky(&mut a, lower);
            vec![a.elements, vec![number(info)]]
        }
        Lapack::Lu => {
            let (pivots, info) = direct::lu(&mut a);
            vec![a.elements, pivots.into_iter().map(number).collect(), vec![number(info)]]
        }
        Lapack::TriangularSolve(_) => unreachable!("a triangular solve takes the whole batch"),
        Lapack::Qr => {
            let tau = direct::qr(&mut a);
            vec![a.elements, tau]
        }
        Lapack::HouseholderProduct => vec![direct::householder_product(&a, &inputs[0].elements, a.columns)?.elements],
        Lapack::Svd { vectors } => {
            let rows = shapes[0].rank() - 2;
            let counts = if vectors { [shapes[2].dims[rows + 1], shapes[3].dims[rows]] } else { [0, 0] };
            let (s, [u, v]) = spectral::svd(&a, counts)?;
            let info = failure(&s);
            vec![a.elements, s, u.elements, v.adjoint()?.elements, info]
        }
        Lapack::Eigh { lower, vectors } => {
            let (values, v) = spectral::eigh(&a, lower)?;
            let info = failure(&values);
            vec![if_wanted(vectors, v), values, info]
        }
        Lapack::Eig { left, right } => {
            let (values, [u, v]) = spectral::eig(a, is_real)?;
            let (info, imaginary) = (failure(&values), values.iter().map(|value| value.im.into()).collect());
            let values = if is_real { vec![values, imaginary] } else { vec![values] };
            [values, vec![if_wanted(left, u), if_wanted(right, v), info]].concat()
        }
        Lapack::TridiagonalSolve => {
            let mut bands = [a.elements, inputs.remove(0).elements, inputs.remove(0).elements];
            let info = direct::tridiagonal_solve(&mut bands, &mut inputs[0]);
            bands.into_iter().chain([inputs.remove(0).elements, vec![number(info)]]).collect()
        }
    })
}

/// The `info` of an iteration, which leaves NaN if it fails.
fn failure(values: &[Complex64]) -> Vec<Complex64> {
    vec![f64::from(values.iter().any(|value| value.is_nan())).into()]
}
