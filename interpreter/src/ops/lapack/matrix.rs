//! A row-major matrix of complex numbers.

use crate::error::Result;
use crate::tensor::collect;
use num_complex::Complex64;
use std::ops::{Index, IndexMut};

pub struct Matrix {
    pub rows: usize,
    pub columns: usize,
    pub elements: Vec<Complex64>,
}

/// What the few results that depend on the element type need to know of it.
#[derive(Clone, Copy)]
pub struct Precision {
    pub epsilon: f64,
    /// The least normal number.
    pub least: f64,
}

impl Precision {
    pub const SINGLE: Self = Self { epsilon: f32::EPSILON as f64, least: f32::MIN_POSITIVE as f64 };
    pub const DOUBLE: Self = Self { epsilon: f64::EPSILON, least: f64::MIN_POSITIVE };

    pub fn round(self, x: Complex64) -> Complex64 {
        if self.epsilon == f64::EPSILON { x } else { Complex64::new((x.re as f32).into(), (x.im as f32).into()) }
    }
}

/// A 2 by 2 matrix, by rows.
pub type Rotation = [[Complex64; 2]; 2];

impl Matrix {
    pub fn new(rows: usize, columns: usize, element: impl Fn(usize, usize) -> Complex64) -> Result<Self> {
        let elements = collect((0..rows * columns).map(|offset| element(offset / columns, offset % columns)))?;
        Ok(Self { rows, columns, elements })
    }

    pub fn identity(rows: usize, columns: usize) -> Result<Self> {
        Self::new(rows, columns, |i, j| f64::from(i == j).into())
    }

    pub fn adjoint(&self) -> Result<Self> {
        Self::new(self.columns, self.rows, |i, j| self[(j, i)].conj())
    }

    pub fn with_columns(&self, columns: &[usize]) -> Result<Self> {
        Self::new(self.rows, columns.len(), |i, j| self[(i, columns[j])])
    }

    pub fn column(&self, j: usize) -> impl Iterator<Item = Complex64> {
        (0..self.rows).map(move |i| self[(i, j)])
    }

    /// The Hermitian matrix that one triangle holds.
    pub fn hermitian(&self, lower: bool) -> Result<Self> {
        Self::new(self.rows, self.rows, |i, j| match i == j {
            true => self[(i, i)].re.into(),
            false if (i > j) == lower => self[(i, j)],
            false => self[(j, i)].conj(),
        })
    }

    pub fn is_finite(&self) -> bool {
        self.elements.iter().all(|value| value.is_finite())
    }

    pub fn has_infinity(&self) -> bool {
        self.elements.iter().any(|value| value.re.is_infinite() || value.im.is_infinite())
    }

    /// Divides by a power of two near the largest element's size, and returns it. No element is infinite.
    pub fn normalise(&mut self) -> f64 {
        let parts = self.elements.iter().flat_map(|value| [value.re.abs(), value.im.abs()]);
        let exponent = parts.fold(f64::MIN_POSITIVE, f64::max).log2().floor().min(f64::from(f64::MAX_EXP - 1));
        let scale = exponent.exp2();
        self.elements.iter_mut().for_each(|value| *value /= scale);
        scale
    }

    pub fn swap_columns(&mut self, a: usize, b: usize) {
        self.elements.chunks_mut(self.columns).for_each(|row| row.swap(a, b));
    }

    pub fn swap_rows(&mut self, a: usize, b: usize) {
        (0..self.columns).for_each(|j| self.elements.swap(a * self.columns + j, b * self.columns + j));
    }

    /// Multiplies two columns by `rotation`.
    pub fn rotate_columns(&mut self, p: usize, q: usize, [[a, b], [c, d]]: Rotation) {
        for i in 0..self.rows {
            let (x, y) = (self[(i, p)], self[(i, q)]);
            (self[(i, p)], self[(i, q)]) = (x * a + y * c, x * b + y * d);
        }
    }

    /// Multiplies two rows by the adjoint of `rotation`.
    pub fn rotate_rows(&mut self, p: usize, q: usize, [[a, b], [c, d]]: Rotation) {
        for j in 0..self.columns {
            let (x, y) = (self[(p, j)], self[(q, j)]);
            (self[(p, j)], self[(q, j)]) = (a.conj() * x + c.conj() * y, b.conj() * x + d.conj() * y);
        }
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = Complex64;

    fn index(&self, (i, j): (usize, usize)) -> &Complex64 {
        &self.elements[i * self.columns + j]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut Complex64 {
        &mut self.elements[i * self.columns + j]
    }
}

pub fn length(vector: impl Iterator<Item = Complex64>) -> f64 {
    vector.fold(0.0, |length, value| value.norm().hypot(length))
}

/// A quotient whose intermediate values stay in range.
pub fn divide(dividend: Complex64, divisor: Complex64) -> Complex64 {
    let size = divisor.re.abs().max(divisor.im.abs());
    (dividend / size) / (divisor / size)
}
