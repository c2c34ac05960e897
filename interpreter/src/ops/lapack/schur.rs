//! The Schur form and the eigenvectors of a general matrix, by the shifted QR algorithm. A failure gives `None`.

use super::householder::{Reflector, hessenberg};
use super::matrix::{Matrix, Rotation, divide, length};
use super::spectral::Spectrum;
use crate::error::Result;
use num_complex::Complex64;
use std::ops::Range;

/// Far more steps for one eigenvalue, or sweeps of balancing, than convergence takes.
const MAX_STEPS: usize = 1000;

/// In a matrix whose largest element is about 1, an element this small counts as zero.
const NEGLIGIBLE: f64 = 1e-100;

/// `z t zᴴ`, where `z` is unitary.
pub struct Schur {
    pub t: Matrix,
    pub z: Matrix,
}

impl Schur {
    fn new(t: Matrix) -> Result<Self> {
        Ok(Self { z: Matrix::identity(t.rows, t.rows)?, t })
    }

    /// Permutes the matrix until it is triangular but for one block, which is returned.
    fn isolate(&mut self) -> Range<usize> {
        let mut block = 0..self.t.rows;
        loop {
            let is_zero = |i: usize, j: usize| i == j || self.t[(i, j)] == Complex64::ZERO;
            let (from, to) = if let Some(i) = block.clone().rfind(|&i| block.clone().all(|j| is_zero(i, j))) {
                block.end -= 1;
                (i, block.end)
            } else if let Some(j) = block.clone().find(|&j| block.clone().all(|i| is_zero(i, j))) {
                block.start += 1;
                (j, block.start - 1)
            } else {
                return block;
            };
            self.t.swap_rows(from, to);
            self.t.swap_columns(from, to);
            self.z.swap_columns(from, to);
        }
    }

    /// Scales rows and columns of `block` by powers of two that bring their lengths together. Returns the factors.
    fn balance(&mut self, block: &Range<usize>) -> Vec<f64> {
        let t = &mut self.t;
        let mut weights = vec![1.0; t.rows];
        let mut improve = |i: usize| {
            let row = length(block.clone().map(|j| t[(i, j)]));
            let column = length(block.clone().map(|j| t[(j, i)]));
            let factor = ((row / column).log2() / 2.0).trunc().exp2();
            let is_better = column * factor + row / factor < 0.95 * (column + row);
            (is_better && (NEGLIGIBLE..NEGLIGIBLE.recip()).contains(&(weights[i] * factor))).then(|| {
                (0..t.rows).for_each(|j| t[(j, i)] *= factor);
                (0..t.rows).for_each(|j| t[(i, j)] /= factor);
                weights[i] *= factor;
            })
        };
        (0..MAX_STEPS).find(|_| block.clone().filter_map(&mut improve).count() == 0);
        weights
    }

    /// Makes `block` upper triangular, but for a 2 by 2 block for each conjugate pair of a real matrix.
    fn triangulate(&mut self, block: Range<usize>, is_real: bool) -> Option<()> {
        if block.clone().any(|j| block.clone().any(|i| self.t[(i, j)].is_nan())) {
            return None;
        }
        hessenberg(&mut self.t, block.clone(), Some(&mut self.z));
        block.clone().for_each(|j| (j + 2..block.end).for_each(|i| self.t[(i, j)] = Complex64::ZERO));
        let mut end = block.end;
        while end > block.start {
            end = (1..=MAX_STEPS).find_map(|step| {
                let active = self.unreduced(block.start..end);
                match active.len() {
                    1 => {}
                    2 if is_real => self.standardise(active.start),
                    _ => {
                        // An odd shift now and then breaks cycles.
                        self.sweep(active, is_real, step % 10 == 0);
                        return None;
                    }
                }
                Some(active.start)
            })?;
        }
        Some(())
    }

    /// The last rows of `range`, up to a negligible subdiagonal element, which becomes zero.
    fn unreduced(&mut self, range: Range<usize>) -> Range<usize> {
        let t = &mut self.t;
        let near =
            |i: usize| (i.saturating_sub(2)..t.rows.min(i + 2)).map(move |k| (k, i - 1)).chain([(i, i), (i - 1, i)]);
        let neighbours = |i: usize| length(near(i).map(|place| t[place]).filter(|x| !x.is_nan()));
        let is_negligible = |&i: &usize| t[(i, i - 1)].norm() <= (0.5 * f64::EPSILON * neighbours(i)).max(NEGLIGIBLE);
        let Some(start) = (range.start + 1..range.end).rfind(is_negligible) else { return range };
        t[(start, start - 1)] = Complex64::ZERO;
        start..range.end
    }

    /// The eigenvalues of rows `i` and `i + 1`, less the second diagonal element. The smaller comes first.
    fn offsets(&self, i: usize) -> [Complex64; 2] {
        let half = (self.t[(i, i)] - self.t[(i + 1, i + 1)]) / 2.0;
        let product = self.t[(i, i + 1)] * self.t[(i + 1, i)];
        let root = (half * half + product).sqrt();
        let larger = if (half + root).norm() >= (half - root).norm() { half + root } else { half - root };
        [if larger == Complex64::ZERO { larger } else { -divide(product, larger) }, larger]
    }

    /// One implicit QR step. For a real matrix it takes the shift's conjugate too, which keeps the matrix real.
    fn sweep(&mut self, active: Range<usize>, is_real: bool, is_exceptional: bool) {
        let first = active.start;
        let last = active.end - 1;
        let n = self.t.rows;
        let odd =
            Complex64::new(0.75, 0.5) * length((first.max(last.saturating_sub(2))..last).map(|j| self.t[(j + 1, j)]));
        let shift = self.t[(last, last)] + if is_exceptional { odd } else { self.offsets(last - 1)[0] };
        let at = |i: usize, j: usize| self.t[(first + i, first + j)];
        let mut bulge = vec![at(0, 0) - shift, at(1, 0)];
        if is_real {
            let top = bulge[0].norm_sqr() + at(0, 1) * at(1, 0);
            bulge = vec![top, at(1, 0) * ((at(0, 0) - shift.re) + (at(1, 1) - shift.re)), at(1, 0) * at(2, 1)];
        }
        for k in first..last {
            let (reflector, _) = Reflector::zeroing(k, &bulge);
            reflector.reflect_rows(&mut self.t, first..n);
            reflector.reflect_columns(&mut self.t, 0..active.end);
            reflector.reflect_columns(&mut self.z, 0..n);
            if k > first {
                (k + 1..active.end).for_each(|i| self.t[(i, k - 1)] = Complex64::ZERO);
            }
            bulge = (k + 1..active.end).take(bulge.len()).map(|i| self.t[(i, k)]).collect();
        }
    }

    /// Rotates rows and columns `i` and `i + 1` so that the first axis points along `(x, y)`.
    fn rotate(&mut self, i: usize, x: Complex64, y: Complex64) {
        let size = length([x, y].into_iter());
        let (x, y) = (x / size, y / size);
        let rotation: Rotation = [[x, -y.conj()], [y, x.conj()]];
        self.t.rotate_rows(i, i + 1, rotation);
        self.t.rotate_columns(i, i + 1, rotation);
        self.z.rotate_columns(i, i + 1, rotation);
    }

    /// Makes the block of rows `i` and `i + 1` a triangle, by turning the first axis to the eigenvector for `offset`.
    fn split(&mut self, i: usize, offset: Complex64) {
        self.rotate(i, offset, self.t[(i + 1, i)]);
        self.t[(i + 1, i)] = Complex64::ZERO;
    }

    /// Splits a real block if its eigenvalues are real, and otherwise makes its diagonal elements equal.
    fn standardise(&mut self, i: usize) {
        let difference = (self.t[(i, i)] - self.t[(i + 1, i + 1)]).re;
        if self.offsets(i)[1].im != 0.0 && difference != 0.0 {
            let angle = -0.5 * (difference / (self.t[(i, i + 1)] + self.t[(i + 1, i)]).re).atan();
            self.rotate(i, angle.cos().into(), angle.sin().into());
            let mean = (self.t[(i, i)] + self.t[(i + 1, i + 1)]) / 2.0;
            (self.t[(i, i)], self.t[(i + 1, i + 1)]) = (mean, mean);
        }
        let [_, offset] = self.offsets(i);
        if offset.im == 0.0 && self.t[(i + 1, i)] != Complex64::ZERO {
            self.split(i, offset);
        }
    }

    /// Whether rows `i` and `i + 1` are a block.
    fn is_pair(&self, i: usize) -> bool {
        i + 1 < self.t.rows && self.t[(i + 1, i)] != Complex64::ZERO
    }

    /// Of a pair, the one with the positive imaginary part comes first.
    fn eigenvalues(&self) -> Vec<Complex64> {
        let mut values: Vec<_> = (0..self.t.rows).map(|i| self.t[(i, i)]).collect();
        for i in (0..self.t.rows).filter(|&i| self.is_pair(i)) {
            values[i].im = self.offsets(i)[1].im.abs();
            values[i + 1] = values[i].conj();
        }
        values
    }
}

/// Also returns the eigenvalues. As in LAPACK, NaN outside the block that needs iterating passes.
pub fn schur(mut a: Matrix, is_real: bool) -> Result<Option<(Schur, Vec<Complex64>)>> {
    if a.has_infinity() {
        return Ok(None);
    }
    let scale = a.normalise();
    let mut form = Schur::new(a)?;
    let block = form.isolate();
    Ok(form.triangulate(block, is_real).map(|()| {
        let values = form.eigenvalues().iter().map(|value| value * scale).collect();
        form.t.elements.iter_mut().for_each(|x| *x *= scale);
        (form, values)
    }))
}

pub fn eig(mut a: Matrix, is_real: bool) -> Result<Option<Spectrum>> {
    if !a.is_finite() {
        return Ok(None);
    }
    let (n, scale) = (a.rows, a.normalise());
    let mut form = Schur::new(a)?;
    let block = form.isolate();
    let weights = form.balance(&block);
    // So far `z` is a permutation, which gives each row of the vectors its weight.
    let weights: Vec<f64> = (0..n).map(|i| (0..n).map(|j| form.z[(i, j)].re * weights[j]).sum()).collect();
    if form.triangulate(block, is_real).is_none() {
        return Ok(None);
    }
    let values = form.eigenvalues();
    for (i, value) in values.iter().enumerate() {
        if form.is_pair(i) {
            form.split(i, Complex64::I * value.im);
        }
    }

    let mut sides = [Matrix::identity(n, n)?, Matrix::identity(n, n)?];
    for (vectors, is_left) in sides.iter_mut().zip([true, false]) {
        for j in 0..n {
            let vector: Vec<_> = if is_real && values[j].im < 0.0 {
                vectors.column(j - 1).map(|x| x.conj()).collect()
            } else {
                let weighted = eigenvector(&form, j, is_left).into_iter().zip(&weights);
                normalised(weighted.map(|(x, weight)| if is_left { x / weight } else { x * weight }).collect())
            };
            let is_real = is_real && values[j].im == 0.0;
            let vector = if is_real { normalised(vector.iter().map(|x| x.re.into()).collect()) } else { vector };
            (0..n).for_each(|i| vectors[(i, j)] = vector[i]);
        }
    }
    Ok(Some((values.iter().map(|value| value * scale).collect(), sides)))
}

/// The left or right eigenvector `j`, where `t` is a triangle.
fn eigenvector(Schur { t, z }: &Schur, j: usize, is_left: bool) -> Vec<Complex64> {
    let n = t.rows;
    let element = |i, k| if is_left { t[(k, i)].conj() } else { t[(i, k)] };
    let least_gap = (f64::EPSILON * t[(j, j)].norm()).max(NEGLIGIBLE);
    let mut x = vec![Complex64::ZERO; n];
    x[j] = Complex64::ONE;
    let order: Vec<_> = if is_left { (j + 1..n).collect() } else { (0..j).rev().collect() };
    for i in order {
        let gap = element(j, j) - element(i, i);
        let sum = (0..n).map(|k| element(i, k) * x[k]).sum();
        x[i] = divide(sum, if gap.norm() < least_gap { least_gap.into() } else { gap });
        let size = length(x.iter().copied());
        x.iter_mut().for_each(|x| *x /= size);
    }
    (0..n).map(|i| (0..n).map(|k| z[(i, k)] * x[k]).sum()).collect()
}

/// With length 1, and its largest element positive.
fn normalised(vector: Vec<Complex64>) -> Vec<Complex64> {
    let largest = (0..vector.len()).fold(0, |best, i| if vector[i].norm() > vector[best].norm() { i } else { best });
    let mut ratios: Vec<_> = vector.iter().map(|&x| divide(x, vector[largest])).collect();
    ratios[largest] = Complex64::ONE;
    let size = length(ratios.iter().copied());
    ratios.iter().map(|x| x / size).collect()
}
