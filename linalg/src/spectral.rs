//! Singular values, and the eigenvalues of Hermitian matrices.
//!
//! Each function returns LAPACK's `info`. Input that is not finite fails, and a failure fills the results with NaN.

use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::svd::{self, ComputeSvdVectors};
use faer::linalg::{temp_mat_scratch, temp_mat_zeroed};
use faer::mat::AsMatMut;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, Par, c64};

use crate::number::{Number, Real};

/// The bytes for matrices of these sizes, and then for what `faer` asks.
pub(crate) fn bytes<W: Number>(matrices: &[[usize; 2]], work: StackReq) -> usize {
    let all = matrices.iter().fold(work, |all, &[rows, columns]| all.and(temp_mat_scratch::<W>(rows, columns)));
    // A size that overflows becomes one that no machine has.
    all.layout().map_or(usize::MAX >> 12, |_| all.unaligned_bytes_required())
}

pub(crate) fn wanted(vectors: bool) -> ComputeEigenvectors {
    if vectors { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No }
}

/// The matrix, unless it has no columns.
pub(crate) fn if_any<W>(matrix: MatMut<'_, W>) -> Option<MatMut<'_, W>> {
    (matrix.ncols() > 0).then_some(matrix)
}

/// Fills `a` with elements divided by a power of two, so that their squares stay in range. Returns that power, unless
/// an element is not finite.
pub(crate) fn load<W: Number>(mut a: MatMut<'_, W>, element: impl Fn(usize, usize) -> c64) -> Option<f64> {
    const EXPONENT_BITS: u64 = f64::INFINITY.to_bits();
    let (rows, columns) = a.shape();
    let places = || (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j)));
    let parts = places().map(|(i, j)| element(i, j)).flat_map(|value| [value.re, value.im]);
    let scale = f64::from_bits(parts.map(|part| part.to_bits() & EXPONENT_BITS).max()?).max(f64::MIN_POSITIVE);
    places().for_each(|(i, j)| a[(i, j)] = W::from_c64(element(i, j) * scale.recip()));
    scale.is_finite().then_some(scale)
}

/// Fills a row-major matrix, which may be empty.
fn store<T: Number>(output: &mut [T], columns: usize, element: impl Fn(usize, usize) -> c64) {
    for (i, row) in output.chunks_exact_mut(columns.max(1)).enumerate() {
        row.iter_mut().enumerate().for_each(|(j, value)| *value = T::from_c64(element(i, j)));
    }
}

pub(crate) fn fail<V: Number, T: Number>(values: &mut [V], vectors: [&mut [T]; 2]) -> usize {
    let nan = c64::new(f64::NAN, f64::NAN);
    values.fill(V::from_c64(nan));
    vectors.into_iter().for_each(|vectors| vectors.fill(T::from_c64(nan)));
    1
}

pub(crate) fn svd_scratch<W: Number>([m, n]: [usize; 2], [left, right]: [usize; 2]) -> usize {
    let mode = |count: usize| match count {
        0 => ComputeSvdVectors::No,
        _ if count == m.min(n) => ComputeSvdVectors::Thin,
        _ => ComputeSvdVectors::Full,
    };
    let work = svd::svd_scratch::<W>(m, n, mode(left), mode(right), Par::Seq, Default::default());
    bytes::<W>(&[[m, n], [m.min(n), 1], [m, left], [n, right]], work)
}

/// The values descend.
pub(crate) fn svd<T: Number>(
    input: &[T],
    [m, n]: [usize; 2],
    values: &mut [T::Part],
    [left, right]: [&mut [T]; 2],
    stack: &mut MemStack,
) -> usize {
    let (mut a, stack) = temp_mat_zeroed::<T::Wide, _, _>(m, n, stack);
    let (mut s, stack) = temp_mat_zeroed::<T::Wide, _, _>(values.len(), 1, stack);
    let (mut u, stack) = temp_mat_zeroed::<T::Wide, _, _>(m, left.len() / m, stack);
    let (mut v, stack) = temp_mat_zeroed::<T::Wide, _, _>(n, right.len() / n, stack);
    let [mut a, mut s, mut u, mut v] = [&mut a, &mut s, &mut u, &mut v].map(|matrix| matrix.as_mat_mut());
    let Some(scale) = load(a.rb_mut(), |i, j| input[i * n + j].to_c64()) else { return fail(values, [left, right]) };
    let diagonal = s.rb_mut().col_mut(0).as_diagonal_mut();
    if svd::svd(a.rb(), diagonal, if_any(u.rb_mut()), if_any(v.rb_mut()), Par::Seq, stack, Default::default()).is_err()
    {
        return fail(values, [left, right]);
    }
    values.iter_mut().enumerate().for_each(|(i, value)| *value = Real::from_f64(s[(i, 0)].re() * scale));
    store(left, u.ncols(), |i, j| u[(i, j)].to_c64());
    store(right, n, |i, j| v[(j, i)].to_c64().conj());
    0
}

pub(crate) fn eigh_scratch<W: Number>(n: usize, vectors: bool) -> usize {
    let work = evd::self_adjoint_evd_scratch::<W>(n, wanted(vectors), Par::Seq, Default::default());
    bytes::<W>(&[[n, n], [n, 1], [n, n]], work)
}

/// The values ascend. Only one triangle is read, and only the real part of the diagonal.
pub(crate) fn eigh<T: Number>(
    input: &[T],
    lower: bool,
    values: &mut [T::Part],
    vectors: &mut [T],
    stack: &mut MemStack,
) -> usize {
    let n = values.len();
    let (mut a, stack) = temp_mat_zeroed::<T::Wide, _, _>(n, n, stack);
    let (mut s, stack) = temp_mat_zeroed::<T::Wide, _, _>(n, 1, stack);
    let (mut u, stack) = temp_mat_zeroed::<T::Wide, _, _>(n, vectors.len() / n, stack);
    let [mut a, mut s, mut u] = [&mut a, &mut s, &mut u].map(|matrix| matrix.as_mat_mut());
    let element = |i: usize, j: usize| match (i == j, (i > j) == lower) {
        (true, _) => input[i * n + j].re().to_c64(),
        (false, true) => input[i * n + j].to_c64(),
        (false, false) => input[j * n + i].to_c64().conj(),
    };
    let Some(scale) = load(a.rb_mut(), element) else { return fail(values, [vectors, &mut []]) };
    let diagonal = s.rb_mut().col_mut(0).as_diagonal_mut();
    if evd::self_adjoint_evd(a.rb(), diagonal, if_any(u.rb_mut()), Par::Seq, stack, Default::default()).is_err() {
        return fail(values, [vectors, &mut []]);
    }
    values.iter_mut().enumerate().for_each(|(i, value)| *value = Real::from_f64(s[(i, 0)].re() * scale));
    store(vectors, n, |i, j| u[(i, j)].to_c64());
    0
}
