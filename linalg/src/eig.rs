//! The eigenvalues and eigenvectors of general matrices.

use faer::dyn_stack::MemStack;
use faer::linalg::evd::{self, EvdError};
use faer::linalg::temp_mat_zeroed;
use faer::mat::AsMatMut;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{ColMut, MatMut, MatRef, Par, c64};
use num_complex::Complex;

use crate::number::Number;
use crate::spectral::{bytes, fail, if_any, load, wanted};

/// Balancing only helps accuracy, so it may stop at any time.
const MAX_BALANCING_SWEEPS: usize = 32;

/// A type that the iterations are compiled for.
pub(crate) trait Wide: Number<Part = f64> {
    /// The eigenvalues are the first column of `values` plus `i` times the second.
    fn iterate(
        a: MatRef<'_, Self>,
        values: MatMut<'_, Self>,
        vectors: [Option<MatMut<'_, Self>>; 2],
        stack: &mut MemStack,
    ) -> Result<(), EvdError>;
}

impl Wide for f64 {
    fn iterate(
        a: MatRef<'_, Self>,
        values: MatMut<'_, Self>,
        [left, right]: [Option<MatMut<'_, Self>>; 2],
        stack: &mut MemStack,
    ) -> Result<(), EvdError> {
        let (re, im) = values.two_cols_mut(0, 1);
        evd::evd_real(a, re.as_diagonal_mut(), im.as_diagonal_mut(), left, right, Par::Seq, stack, Default::default())
    }
}

impl Wide for c64 {
    fn iterate(
        a: MatRef<'_, Self>,
        values: MatMut<'_, Self>,
        [left, right]: [Option<MatMut<'_, Self>>; 2],
        stack: &mut MemStack,
    ) -> Result<(), EvdError> {
        evd::evd_cplx(a, values.col_mut(0).as_diagonal_mut(), left, right, Par::Seq, stack, Default::default())
    }
}

pub(crate) fn scratch<W: Wide>(n: usize, [left, right]: [bool; 2]) -> usize {
    let work = evd::evd_scratch::<W>(n, wanted(left), wanted(right), Par::Seq, Default::default());
    let columns = |vectors: bool| if vectors { n } else { 0 };
    bytes::<W>(&[[n, n], [n, 2], [n, 1], [n, columns(left)], [n, columns(right)]], work)
}

/// Conjugate eigenvalues of a real matrix are neighbours, with the positive imaginary part first. Each vector has
/// length 1, and its largest element is real. Returns LAPACK's `info`.
pub(crate) fn decompose<T: Number>(
    input: &[T],
    values: &mut [Complex<T::Part>],
    [left, right]: [&mut [Complex<T::Part>]; 2],
    stack: &mut MemStack,
) -> usize {
    let n = values.len();
    let (mut a, stack) = temp_mat_zeroed::<T::Wide, _, _>(n, n, stack);
    let (mut s, stack) = temp_mat_zeroed::<T::Wide, _, _>(n, 2, stack);
    let (mut weights, stack) = temp_mat_zeroed::<f64, _, _>(n, 1, stack);
    let (mut u, stack) = temp_mat_zeroed::<T::Wide, _, _>(n, left.len() / n, stack);
    let (mut v, stack) = temp_mat_zeroed::<T::Wide, _, _>(n, right.len() / n, stack);
    let [mut a, mut s, mut u, mut v] = [&mut a, &mut s, &mut u, &mut v].map(|matrix| matrix.as_mat_mut());
    let mut weights = weights.as_mat_mut().col_mut(0);
    let Some(scale) = load(a.rb_mut(), |i, j| input[i * n + j].to_c64()) else { return fail(values, [left, right]) };
    balance(a.rb_mut(), weights.rb_mut());
    if Wide::iterate(a.rb(), s.rb_mut(), [if_any(u.rb_mut()), if_any(v.rb_mut())], stack).is_err() {
        return fail(values, [left, right]);
    }
    let mut j = 0;
    while j < n {
        // A real matrix keeps the real and imaginary parts of a pair's vector in two columns.
        let im = s[(j, 1)].re();
        let count = if im != 0.0 && j + 1 < n { 2 } else { 1 };
        for (place, sign) in [(j, 1.0), (j + 1, -1.0)].into_iter().take(count) {
            values[place] = Number::from_c64((s[(j, 0)].to_c64() + c64::new(0.0, sign * im.abs())) * scale);
            let element = |vectors: MatRef<'_, T::Wide>, i: usize| match count {
                1 => vectors[(i, j)].to_c64(),
                _ => c64::new(vectors[(i, j)].re(), sign * im.signum() * vectors[(i, j + 1)].re()),
            };
            store_vector(left, n, place, |i| element(u.rb(), i) / weights[i]);
            store_vector(right, n, place, |i| element(v.rb(), i) * weights[i]);
        }
        j += count;
    }
    if replace_overflowed(left, values, scale) && replace_overflowed(right, values, scale) {
        0
    } else {
        fail(values, [left, right])
    }
}

/// Back-substitution overflows along a long chain of equal eigenvalues, whose vectors are all parallel. So a vector
/// that is not finite becomes that of the nearest such eigenvalue. Returns whether there always was one.
fn replace_overflowed<T: Number>(vectors: &mut [T], values: &[T], scale: f64) -> bool {
    let n = values.len();
    let is_finite = |vectors: &[T], j: usize| vectors.iter().skip(j).step_by(n).all(|x| x.to_c64().is_finite());
    (0..n).all(|j| {
        if is_finite(vectors, j) {
            return true;
        }
        let distance = |k: usize| (values[k].to_c64() - values[j].to_c64()).norm();
        let equals = (0..n).filter(|&k| distance(k) <= f64::EPSILON.sqrt() * scale && is_finite(vectors, k));
        let nearest = equals.min_by(|&a, &b| distance(a).total_cmp(&distance(b)));
        nearest.inspect(|&k| vectors.chunks_mut(n).for_each(|row| row[j] = row[k])).is_some()
    })
}

/// Replaces `a` by `d⁻¹ a d`, for diagonal `weights` that bring the norms of each row and its column together.
fn balance<W: Wide>(mut a: MatMut<'_, W>, mut weights: ColMut<'_, f64>) {
    let n = a.nrows();
    weights.fill(1.0);
    for _ in 0..MAX_BALANCING_SWEEPS {
        let mut changed = false;
        for i in 0..n {
            let row: f64 = (0..n).map(|j| a[(i, j)].magnitude()).sum();
            let column: f64 = (0..n).map(|j| a[(j, i)].magnitude()).sum();
            let factor = libm::ldexp(1.0, ((row / column).log2() / 2.0).round() as i32);
            let is_better = column * factor + row / factor < 0.95 * (column + row);
            if is_better && (weights[i] * factor).powi(4).is_normal() {
                for j in (0..n).filter(|&j| j != i) {
                    a[(i, j)] = a[(i, j)].over_real(factor);
                    a[(j, i)] = a[(j, i)].over_real(factor.recip());
                }
                weights[i] *= factor;
                changed = true;
            }
        }
        if !changed {
            break;
        }
    }
}

/// Normalises a vector into a column of `vectors`, unless that is empty.
fn store_vector<T: Number>(vectors: &mut [T], n: usize, column: usize, element: impl Fn(usize) -> c64) {
    if vectors.is_empty() {
        return;
    }
    let largest = (1..n).fold(0, |best, i| if element(i).norm() > element(best).norm() { i } else { best });
    let pivot = element(largest);
    let length = (0..n).map(|i| element(i).over(pivot).norm_sqr()).sum::<f64>().sqrt().copysign(pivot.re);
    for i in 0..n {
        let ratio = if i == largest { c64::ONE } else { element(i).over(pivot) };
        vectors[i * n + column] = T::from_c64(ratio / length);
    }
}
