//! The matrix arithmetic that checks a factorisation.

use faer::{Accum, MatMut, MatRef, Par};
use num_complex::Complex64;

/// Row-major. A vector is a column.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    pub rows: usize,
    pub columns: usize,
    pub elements: Vec<Complex64>,
}

impl Matrix {
    pub fn new<T: Into<Complex64>>(rows: usize, columns: usize, mut element: impl FnMut(usize, usize) -> T) -> Self {
        let elements = (0..rows * columns).map(|offset| element(offset / columns, offset % columns).into()).collect();
        Self { rows, columns, elements }
    }

    pub fn of<const N: usize>(rows: &[[f64; N]]) -> Self {
        Self::new(rows.len(), N, |i, j| rows[i][j])
    }

    pub fn vector(elements: &[f64]) -> Self {
        Self::new(elements.len(), 1, |i, _| elements[i])
    }

    pub fn identity(n: usize) -> Self {
        Self::new(n, n, |i, j| f64::from(i == j))
    }

    pub fn at(&self, i: usize, j: usize) -> Complex64 {
        self.elements[i * self.columns + j]
    }

    pub fn map(&self, change: impl Fn(usize, usize, Complex64) -> Complex64) -> Self {
        Self::new(self.rows, self.columns, |i, j| change(i, j, self.at(i, j)))
    }

    pub fn scaled(&self, factor: f64) -> Self {
        self.map(|_, _, x| x * factor)
    }

    /// Zero wherever `keep` is false.
    pub fn only(&self, keep: impl Fn(usize, usize) -> bool) -> Self {
        self.map(|i, j, x| if keep(i, j) { x } else { Complex64::ZERO })
    }

    pub fn corner(&self, rows: usize, columns: usize) -> Self {
        Self::new(rows, columns, |i, j| self.at(i, j))
    }

    pub fn adjoint(&self) -> Self {
        Self::new(self.columns, self.rows, |i, j| self.at(j, i).conj())
    }

    /// With the rows and the columns in reverse order.
    pub fn reversed(&self) -> Self {
        Self { elements: self.elements.iter().rev().copied().collect(), ..*self }
    }

    /// The Hermitian matrix that the lower triangle holds.
    pub fn hermitian(&self) -> Self {
        self.map(|i, j, x| match i.cmp(&j) {
            std::cmp::Ordering::Less => self.at(j, i).conj(),
            std::cmp::Ordering::Equal => x.re.into(),
            std::cmp::Ordering::Greater => x,
        })
    }

    /// `faer`'s kernels are fast even in a build that is not optimised.
    pub fn times(&self, other: &Self) -> Self {
        let mut elements = vec![Complex64::ZERO; self.rows * other.columns];
        let target = MatMut::from_row_major_slice_mut(&mut elements, self.rows, other.columns);
        let [a, b] = [self, other].map(|x| MatRef::from_row_major_slice(&x.elements, x.rows, x.columns));
        faer::linalg::matmul::matmul(target, Accum::Replace, a, b, Complex64::ONE, Par::Seq);
        Self { rows: self.rows, columns: other.columns, elements }
    }

    pub fn times_diagonal(&self, diagonal: &Self) -> Self {
        self.map(|_, j, x| x * diagonal.elements[j])
    }

    /// The largest sum of a column's magnitudes, or NaN.
    pub fn norm(&self) -> f64 {
        let sum = |j: usize| (0..self.rows).map(|i| self.at(i, j).l1_norm()).sum::<f64>();
        (0..self.columns).map(sum).fold(0.0, |largest, sum| if sum > largest || sum.is_nan() { sum } else { largest })
    }

    /// The product of the reflectors below the diagonal, which is square.
    pub fn product_of_reflectors(&self, tau: &Self) -> Self {
        let (m, k) = (self.rows, tau.rows);
        if k == 0 {
            return Self::identity(m);
        }
        // It is `1 - v t vᴴ`. The triangle `t` is put together from those of the halves.
        let v = Self::new(m, k, |i, j| if i > j { self.at(i, j) } else { f64::from(i == j).into() });
        let t = triangle_of(&v.adjoint().times(&v), &tau.elements, 0);
        v.times(&t).times(&v.adjoint()).map(|i, j, x| f64::from(i == j) - x)
    }

    pub fn number(&self) -> f64 {
        self.elements[0].re
    }
}

fn triangle_of(overlaps: &Matrix, tau: &[Complex64], first: usize) -> Matrix {
    let (k, half) = (tau.len(), tau.len() / 2);
    if k == 1 {
        return Matrix::new(1, 1, |_, _| tau[0]);
    }
    let upper = triangle_of(overlaps, &tau[..half], first);
    let lower = triangle_of(overlaps, &tau[half..], first + half);
    let between =
        upper.times(&Matrix::new(half, k - half, |i, j| -overlaps.at(first + i, first + half + j))).times(&lower);
    Matrix::new(k, k, |i, j| match (i < half, j < half) {
        (true, true) => upper.at(i, j),
        (true, false) => between.at(i, j - half),
        (false, true) => Complex64::ZERO,
        (false, false) => lower.at(i - half, j - half),
    })
}
