//! Singular values, and the eigenvalues of Hermitian matrices, by Jacobi's rotations. A failure gives `None`.

use super::householder;
use super::matrix::{Matrix, Rotation, length};
use crate::error::Result;
use num_complex::Complex64;

/// Far more sweeps than convergence takes.
const MAX_SWEEPS: usize = 300;

/// Values, with their left and right vectors as columns.
pub type Spectrum = (Vec<Complex64>, [Matrix; 2]);

/// The rotation that diagonalises the Hermitian matrix `[[p, off], [conj(off), q]]`, unless `off` is negligible.
fn jacobi(p: f64, q: f64, off: Complex64) -> Option<Rotation> {
    let size = off.norm();
    if size <= f64::EPSILON * (p * q).abs().sqrt().max(f64::EPSILON.powi(8)) {
        return None;
    }
    let (sine, cosine) = (0.5 * (2.0 * size / (q - p)).atan()).sin_cos();
    let sine = off / size * sine;
    Some([[cosine.into(), sine], [-sine.conj(), cosine.into()]])
}

/// Visits all pairs of `0..n` again and again, until `rotate` changes none.
fn sweep(n: usize, mut rotate: impl FnMut(usize, usize) -> Option<()>) {
    for _ in 0..MAX_SWEEPS {
        if (0..n).flat_map(|q| (0..q).map(move |p| (p, q))).filter_map(|(p, q)| rotate(p, q)).count() == 0 {
            break;
        }
    }
}

/// NaN keeps its place.
fn ascending(keys: &[f64]) -> Vec<usize> {
    let mut numbers: Vec<_> = (0..keys.len()).filter(|&i| !keys[i].is_nan()).collect();
    numbers.sort_by(|&a, &b| keys[a].total_cmp(&keys[b]));
    let mut numbers = numbers.into_iter();
    (0..keys.len()).filter_map(|i| if keys[i].is_nan() { Some(i) } else { numbers.next() }).collect()
}

/// As in LAPACK, an element that is alone in its row is an eigenvalue even if it is NaN.
pub fn eigh(triangle: &Matrix, lower: bool) -> Result<Option<(Vec<Complex64>, Matrix)>> {
    let n = triangle.rows;
    let mut a = triangle.hermitian(lower)?;
    if n == 1 {
        return Ok(Some((a.elements, Matrix::identity(1, 1)?)));
    }
    let is_alone = |j: usize| a.column(j).enumerate().all(|(i, x)| i == j || x == Complex64::ZERO);
    if a.has_infinity() || (0..n).any(|j| a.column(j).any(|x| x.is_nan()) && !is_alone(j)) {
        return Ok(None);
    }
    let (scale, mut v) = (a.normalise(), Matrix::identity(n, n)?);
    sweep(n, |p, q| {
        let rotation = jacobi(a[(p, p)].re, a[(q, q)].re, a[(p, q)])?;
        a.rotate_columns(p, q, rotation);
        a.rotate_rows(p, q, rotation);
        (a[(p, q)], a[(q, p)]) = Default::default();
        v.rotate_columns(p, q, rotation);
        Some(())
    });
    let values: Vec<_> = (0..n).map(|i| a[(i, i)].re * scale).collect();
    let order = ascending(&values);
    Ok(Some((order.iter().map(|&i| values[i].into()).collect(), v.with_columns(&order)?)))
}

/// Gives `left` and `right` vectors.
pub fn svd(a: &Matrix, [left, right]: [usize; 2]) -> Result<Option<Spectrum>> {
    if !a.is_finite() {
        return Ok(None);
    }
    if a.rows < a.columns {
        return Ok(svd(&a.adjoint()?, [right, left])?.map(|(values, [v, u])| (values, [u, v])));
    }
    let n = a.columns;
    let (mut w, mut v) = (Matrix::new(a.rows, n, |i, j| a[(i, j)])?, Matrix::identity(n, n)?);
    let scale = w.normalise();
    sweep(n, |p, q| {
        let product = |p, q| w.column(p).zip(w.column(q)).map(|(x, y)| x.conj() * y).sum::<Complex64>();
        let rotation = jacobi(product(p, p).re, product(q, q).re, product(p, q))?;
        w.rotate_columns(p, q, rotation);
        v.rotate_columns(p, q, rotation);
        Some(())
    });
    let lengths: Vec<_> = (0..n).map(|j| length(w.column(j))).collect();
    let order: Vec<_> = ascending(&lengths).into_iter().rev().collect();
    // The columns are orthogonal, so their QR factorisation normalises them and completes the basis.
    let mut w = w.with_columns(&order)?;
    let tau = householder::qr(&mut w);
    let q = householder::product(&w, &tau, left)?;
    let u = Matrix::new(a.rows, left, |i, j| if j < n { q[(i, j)] * w[(j, j)].re.signum() } else { q[(i, j)] })?;
    Ok(Some((order.iter().map(|&j| (lengths[j] * scale).into()).collect(), [u, v.with_columns(&order[..right])?])))
}
