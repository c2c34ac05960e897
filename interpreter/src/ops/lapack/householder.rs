//! The factorisations by reflectors. Each leaves its reflectors where it made zeros, and returns their factors `tau`.

use super::matrix::{Matrix, divide, length};
use crate::error::Result;
use num_complex::Complex64;
use std::ops::Range;

/// `1 - tau v vᴴ`, on the rows or columns from `first`.
pub struct Reflector {
    first: usize,
    v: Vec<Complex64>,
    tau: Complex64,
}

impl Reflector {
    /// The reflector whose adjoint leaves only a real first element of `x`, and that element.
    pub fn zeroing(first: usize, x: &[Complex64]) -> (Self, Complex64) {
        let mut v = x.to_vec();
        if x[0].im == 0.0 && x[1..].iter().all(|&x| x == Complex64::ZERO) {
            v[0] = Complex64::ONE;
            return (Self { first, v, tau: Complex64::ZERO }, x[0]);
        }
        // Subnormal numbers would give their length too few digits.
        let scale = length(x.iter().copied());
        v.iter_mut().for_each(|x| *x /= scale);
        let head = v[0];
        let beta = -length(v.iter().copied()).copysign(head.re);
        v.iter_mut().for_each(|x| *x = divide(*x, head - beta));
        v[0] = Complex64::ONE;
        (Self { first, v, tau: (beta - head) / beta }, (beta * scale).into())
    }

    /// Zeroes `rows` of a column but for the first, and stores the reflector there.
    fn in_column(a: &mut Matrix, rows: Range<usize>, j: usize) -> Self {
        let (reflector, head) = Self::zeroing(rows.start, &Vec::from_iter(rows.clone().map(|i| a[(i, j)])));
        rows.clone().zip(&reflector.v).for_each(|(i, &v)| a[(i, j)] = v);
        a[(rows.start, j)] = head;
        reflector
    }

    /// The one that is stored below the diagonal in column `j`.
    fn stored(factors: &Matrix, j: usize, tau: Complex64) -> Self {
        Self { first: j, v: std::iter::once(Complex64::ONE).chain(factors.column(j).skip(j + 1)).collect(), tau }
    }

    /// Multiplies some columns by the reflector's adjoint, from the left.
    pub fn reflect_rows(&self, a: &mut Matrix, columns: Range<usize>) {
        for j in columns.filter(|_| self.tau != Complex64::ZERO) {
            let rows = (self.first..).zip(&self.v);
            let weight = self.tau.conj() * rows.clone().map(|(i, v)| v.conj() * a[(i, j)]).sum::<Complex64>();
            rows.for_each(|(i, v)| a[(i, j)] -= weight * v);
        }
    }

    /// Multiplies some rows by the reflector, from the right.
    pub fn reflect_columns(&self, a: &mut Matrix, rows: Range<usize>) {
        for i in rows.filter(|_| self.tau != Complex64::ZERO) {
            let columns = (self.first..).zip(&self.v);
            let weight = self.tau * columns.clone().map(|(j, v)| a[(i, j)] * v).sum::<Complex64>();
            columns.for_each(|(j, v)| a[(i, j)] -= weight * v.conj());
        }
    }
}

pub fn qr(a: &mut Matrix) -> Vec<Complex64> {
    (0..a.rows.min(a.columns)).map(|j| qr_step(a, j)).collect()
}

fn qr_step(a: &mut Matrix, j: usize) -> Complex64 {
    let reflector = Reflector::in_column(a, j..a.rows, j);
    reflector.reflect_rows(a, j + 1..a.columns);
    reflector.tau
}

/// Takes the `fixed` columns first, and then always the longest. Also returns their old places, counted from 1.
pub fn pivoted_qr(a: &mut Matrix, fixed: &[usize]) -> (Vec<usize>, Vec<Complex64>) {
    let mut order: Vec<_> = (1..=a.columns).collect();
    let mut swap = |a: &mut Matrix, p: usize, q: usize| {
        a.swap_columns(p, q);
        order.swap(p, q);
    };
    fixed.iter().enumerate().for_each(|(place, &j)| swap(a, place, j));
    let mut tau = Vec::new();
    for j in 0..a.rows.min(a.columns) {
        if j >= fixed.len() {
            let size = |k: usize| length(a.column(k).skip(j));
            let longest = (j..a.columns).fold(j, |best, k| if size(k) > size(best) { k } else { best });
            swap(a, j, longest);
        }
        tau.push(qr_step(a, j));
    }
    (order, tau)
}

/// Multiplies `c` by Q, or by its adjoint, from the left.
pub fn multiply(factors: &Matrix, tau: &[Complex64], adjoint: bool, c: &mut Matrix) {
    for step in 0..tau.len() {
        let j = if adjoint { step } else { tau.len() - 1 - step };
        Reflector::stored(factors, j, if adjoint { tau[j] } else { tau[j].conj() }).reflect_rows(c, 0..c.columns);
    }
}

/// The first `columns` columns of Q.
pub fn product(factors: &Matrix, tau: &[Complex64], columns: usize) -> Result<Matrix> {
    let mut q = Matrix::identity(factors.rows, columns)?;
    multiply(factors, tau, false, &mut q);
    Ok(q)
}

/// Makes `block` zero below its subdiagonal, and multiplies `z` by the same reflectors.
pub fn hessenberg(a: &mut Matrix, block: Range<usize>, mut z: Option<&mut Matrix>) -> Vec<Complex64> {
    let mut tau = vec![Complex64::ZERO; a.rows - 1];
    for (j, tau) in (block.start..block.end.saturating_sub(1)).zip(tau.iter_mut().skip(block.start)) {
        let reflector = Reflector::in_column(a, j + 1..block.end, j);
        reflector.reflect_columns(a, 0..block.end);
        reflector.reflect_rows(a, j + 1..a.columns);
        z.iter_mut().for_each(|z| reflector.reflect_columns(z, 0..z.rows));
        *tau = reflector.tau;
    }
    tau
}

/// The Hessenberg form of a Hermitian matrix is tridiagonal. An upper triangle is reduced from its last column, and the
/// other triangle is kept. Returns the diagonal, the one beside it, and `tau`.
pub fn tridiagonalise(triangle: &mut Matrix, lower: bool) -> Result<[Vec<Complex64>; 3]> {
    let n = triangle.rows;
    let place = |i: usize| if lower { i } else { n - 1 - i };
    let whole = triangle.hermitian(lower)?;
    let mut a = Matrix::new(n, n, |i, j| whole[(place(i), place(j))])?;
    let tau = hessenberg(&mut a, 0..n, None);
    for j in 0..n {
        a[(j, j)].im = 0.0;
        (j..n).for_each(|i| triangle[(place(i), place(j))] = a[(i, j)]);
    }
    let mut lists = [(0..n).map(|j| a[(j, j)]).collect(), (1..n).map(|j| a[(j, j - 1)]).collect(), tau];
    if !lower {
        lists.iter_mut().for_each(|list| list.reverse());
    }
    Ok(lists)
}
