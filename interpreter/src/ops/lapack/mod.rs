//! The LAPACK custom calls, by textbook methods. Every type is computed as complex `f64`.

mod direct;
mod householder;
mod matrix;
mod schur;
mod spectral;

pub use matrix::divide;

use super::linalg::triangular_solve;
use crate::error::Result;
use crate::scalar::Scalar;
use crate::tensor::Tensor;
use hlojit_ir::{ArrayShape, ElementType, Lapack};
use matrix::{Matrix, Precision};
use num_complex::Complex64;

pub fn evaluate(lapack: Lapack, operands: &[Tensor], shapes: &[&ArrayShape]) -> Result<Vec<Tensor>> {
    if let Lapack::TriangularSolve(options) = lapack {
        return Ok(vec![triangular_solve(&operands[0], &operands[1], options)?]);
    }
    let mut results = Tensor::zeros_for(shapes)?;
    let main = &operands[lapack.main_operand()];
    if main.count() == 0 {
        return Ok(results);
    }
    let batch_rank = main.rank() - 2;
    for index in 0..main.dims[..batch_rank].iter().product() {
        let inputs = operands.iter().map(|operand| load(operand, batch_rank, index)).collect::<Result<Vec<_>>>()?;
        let outputs =
            solve(lapack, inputs, main.element, shapes)?.unwrap_or_else(|| failure(lapack, shapes, batch_rank));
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
    let rows = tensor.dims[batch_rank];
    let columns = tensor.dims.get(batch_rank + 1).copied().unwrap_or(1);
    Matrix::new(rows, columns, |i, j| tensor.get((index * rows + i) * columns + j).convert(ElementType::C128).complex())
}

/// The elements of each result for one matrix. Those that are empty or left off are zero. An iteration that fails
/// gives `None`.
fn solve(
    lapack: Lapack,
    mut inputs: Vec<Matrix>,
    element: ElementType,
    shapes: &[&ArrayShape],
) -> Result<Option<Vec<Vec<Complex64>>>> {
    let is_real = !element.is_complex();
    let numbers = |values: &[usize]| Vec::from_iter(values.iter().map(|&value| Complex64::from(value as f64)));
    let if_wanted = |wanted: bool, vectors: Matrix| if wanted { vectors.elements } else { Vec::new() };
    // A real matrix has an array for each part of its eigenvalues.
    let eigenvalues = |values: Vec<Complex64>| {
        let imaginary = values.iter().map(|value| value.im.into()).collect();
        if is_real { vec![values, imaginary] } else { vec![values] }
    };
    let mut a = inputs.remove(lapack.main_operand());
    let bands = |inputs: &[Matrix]| [0, 1, 2].map(|band| inputs[band].elements.clone());
    Ok(match lapack {
        Lapack::Cholesky { lower } => {
            let info = direct::cholesky(&mut a, lower);
            Some(vec![a.elements, numbers(&[info])])
        }
        Lapack::Lu => {
            let (pivots, info) = direct::lu(&mut a);
            Some(vec![a.elements, numbers(&pivots), numbers(&[info])])
        }
        Lapack::TriangularSolve(_) => unreachable!("a triangular solve takes the whole batch"),
        Lapack::TridiagonalSolve => {
            let mut bands = bands(&inputs);
            let info = direct::tridiagonal_solve(&mut bands, &mut a);
            Some(bands.into_iter().chain([a.elements, numbers(&[info])]).collect())
        }
        Lapack::PerturbedTridiagonalSolve => {
            let is_single = matches!(element, ElementType::F32 | ElementType::C64);
            let precision = if is_single { Precision::SINGLE } else { Precision::DOUBLE };
            direct::perturbed_tridiagonal_solve(&bands(&inputs), &mut a, precision);
            Some(vec![a.elements])
        }
        Lapack::Qr => {
            let tau = householder::qr(&mut a);
            Some(vec![a.elements, tau])
        }
        Lapack::PivotedQr => {
            let fixed = Vec::from_iter((0..a.columns).filter(|&j| inputs[0].elements[j] != Complex64::ZERO));
            let (order, tau) = householder::pivoted_qr(&mut a, &fixed);
            Some(vec![a.elements, numbers(&order), tau])
        }
        Lapack::HouseholderProduct => Some(vec![householder::product(&a, &inputs[0].elements, a.columns)?.elements]),
        Lapack::HouseholderMultiply { left, adjoint } => {
            // `c q` is the adjoint of `qᴴ cᴴ`.
            let mut c = if left { a } else { a.adjoint()? };
            householder::multiply(&inputs[0], &inputs[1].elements, adjoint == left, &mut c);
            Some(vec![if left { c } else { c.adjoint()? }.elements])
        }
        Lapack::Hessenberg { start, end } => {
            let tau = householder::hessenberg(&mut a, start..end, None);
            Some(vec![a.elements, tau])
        }
        Lapack::Tridiagonalise { lower } => {
            let [diagonal, subdiagonal, tau] = householder::tridiagonalise(&mut a, lower)?;
            Some(vec![a.elements, diagonal, subdiagonal, tau])
        }
        Lapack::Svd { vectors } => {
            let rows = shapes[0].rank() - 2;
            let counts = if vectors { [shapes[2].dims[rows + 1], shapes[3].dims[rows]] } else { [0, 0] };
            let Some((s, [u, v])) = spectral::svd(&a, counts)? else { return Ok(None) };
            Some(vec![a.elements, s, u.elements, v.adjoint()?.elements])
        }
        Lapack::Eigh { lower, vectors } => {
            spectral::eigh(&a, lower)?.map(|(values, v)| vec![if_wanted(vectors, v), values])
        }
        Lapack::Schur { vectors } => schur::schur(a, is_real)?
            .map(|(form, values)| [vec![form.t.elements, if_wanted(vectors, form.z)], eigenvalues(values)].concat()),
        Lapack::Eig { left, right } => schur::eig(a, is_real)?
            .map(|(values, [u, v])| [eigenvalues(values), vec![if_wanted(left, u), if_wanted(right, v)]].concat()),
    })
}

/// What an iteration that fails gives for one matrix: NaN, and jaxlib's `info` for input that is not finite.
fn failure(lapack: Lapack, shapes: &[&ArrayShape], batch_rank: usize) -> Vec<Vec<Complex64>> {
    let filled = |shape: &&ArrayShape| {
        let value = if shape.element.is_integer() { Complex64::ZERO } else { Complex64::new(f64::NAN, f64::NAN) };
        vec![value; shape.dims[batch_rank..].iter().product()]
    };
    let info = if matches!(lapack, Lapack::Svd { .. } | Lapack::Eig { .. }) { -4.0 } else { 1.0 };
    shapes[..shapes.len() - 1].iter().map(filled).chain([vec![info.into()]]).collect()
}
