//! `cholesky` and `triangular-solve`, over the last two axes.

use super::lapack::divide;
use super::wide::Wide;
use crate::error::Result;
use crate::scalar::Scalar;
use crate::tensor::{Tensor, collect};
use hlojit_ir::Dims;
use hlojit_ir::op::{Transposition, TriangularSolve};
use num_complex::{Complex64, ComplexFloat};

/// The axes of a batch of matrices, with the last two swapped if `transposed`.
fn matrix_axes(rank: usize, transposed: bool) -> Dims {
    let mut axes: Dims = (0..rank).collect();
    if transposed {
        axes.swap(rank - 2, rank - 1);
    }
    axes
}

/// The inverse of `Wide::load`, for a tensor shaped like `like`.
fn store<W: Wide>(values: &[W], like: &Tensor, axes: &[usize]) -> Result<Tensor> {
    let mut result = Tensor::zeros(like.element, &like.dims)?;
    let mut writer = result.writer()?;
    for (offset, value) in like.view().along(axes).offsets().zip(values) {
        writer.set(offset, value.narrow(like.element));
    }
    Ok(result)
}

/// The other triangle is zero. A matrix that is not positive definite gives NaN everywhere.
pub fn cholesky(operand: &Tensor, lower: bool) -> Result<Tensor> {
    match operand.count() {
        0 => Ok(operand.clone()),
        _ if operand.element.is_complex() => cholesky_in::<Complex64>(operand, lower),
        _ => cholesky_in::<f64>(operand, lower),
    }
}

fn cholesky_in<W: Wide + ComplexFloat<Real = f64> + From<f64>>(operand: &Tensor, lower: bool) -> Result<Tensor> {
    let n = operand.dims[operand.rank() - 1];
    // The upper factor is the transpose of the lower factor of the transpose.
    let axes = matrix_axes(operand.rank(), !lower);
    let mut matrices = W::load(operand, &axes)?;
    let nan = W::widen(Scalar::from_complex(operand.element, Complex64::new(f64::NAN, f64::NAN)));
    for a in matrices.chunks_mut(n * n) {
        for i in 0..n {
            for j in 0..=i {
                let rest = (0..j).fold(a[i * n + j], |rest, k| rest - a[i * n + k] * a[j * n + k].conj());
                a[i * n + j] = if j < i { rest / a[j * n + j] } else { rest.re().sqrt().into() };
            }
            a[i * n..][i + 1..n].fill(W::default());
        }
        if !(0..n).all(|i| a[i * n + i].re() > 0.0) {
            a.fill(nan);
        }
    }
    store(&matrices, operand, &axes)
}

pub fn triangular_solve(a: &Tensor, b: &Tensor, options: TriangularSolve) -> Result<Tensor> {
    match b.count() {
        0 => Ok(b.clone()),
        _ if b.element.is_complex() => solve_in::<Complex64>(a, b, options, divide),
        _ => solve_in::<f64>(a, b, options, |x, y| x / y),
    }
}

fn solve_in<W: Wide + ComplexFloat>(
    a: &Tensor,
    b: &Tensor,
    options: TriangularSolve,
    divide: fn(W, W) -> W,
) -> Result<Tensor> {
    let n = a.dims[a.rank() - 1];
    // `x a = b` is `aᵀ xᵀ = bᵀ`, so every case becomes a matrix times vectors that lie in rows.
    let transposed = (options.transpose != Transposition::None) == options.left_side;
    let lower = options.lower != transposed;
    let mut matrices = W::load(a, &matrix_axes(a.rank(), transposed))?;
    if options.transpose == Transposition::Adjoint {
        matrices.iter_mut().for_each(|value| *value = value.conj());
    }
    let vector_axes = matrix_axes(b.rank(), options.left_side);
    let mut vectors = W::load(b, &vector_axes)?;
    let order = collect((0..n).map(|step| if lower { step } else { n - 1 - step }))?;
    let batch_size = vectors.len() / (matrices.len() / (n * n));
    for (matrix, batch) in matrices.chunks(n * n).zip(vectors.chunks_mut(batch_size)) {
        for x in batch.chunks_mut(n) {
            for (step, &i) in order.iter().enumerate() {
                let rest = order[..step].iter().fold(x[i], |rest, &j| rest - matrix[i * n + j] * x[j]);
                x[i] = if options.unit_diagonal { rest } else { divide(rest, matrix[i * n + i]) };
            }
        }
    }
    store(&vectors, b, &vector_axes)
}
