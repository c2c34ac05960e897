//! Cuts a matrix into two halves and a remainder of rank one, which [`Merge`] puts together again.
//!
//! The vectors start as the identity matrix. The values end in no order.

use faer::MatMut;
use faer::reborrow::ReborrowMut;

use super::merge::{self, Merge, Values};
use super::{Diagonals, bidiagonal, make_positive, tridiagonal};
use crate::Outcome;
use crate::matrix::Parts;
use crate::rotation::Rotation;
use crate::scratch::{Scratch, vector_bytes};

/// The most rows for the QR iteration. It is LAPACK's bound too, so up to here the vectors have its signs.
const LEAF: usize = 25;

pub(super) fn scratch_bytes(n: usize) -> u128 {
    if n <= LEAF { 0 } else { vector_bytes::<f64>(n + 1) + merge::scratch_bytes(n) }
}

pub(super) fn tridiagonal(mut t: Diagonals<'_>, mut q: MatMut<'_, f64>, mut scratch: Scratch<'_>) -> Outcome {
    let n = t.d.len();
    if n <= LEAF || q.nrows() == 0 {
        return tridiagonal::iterate(t, q);
    }
    // The remainder is `|link| w wᵀ`, where `w` is 1 and the link's sign in the rows beside the cut.
    let cut = n / 2;
    let link = t.e[cut - 1];
    t.d[cut - 1] -= link.abs();
    t.d[cut] -= link.abs();
    for half in [0..cut, cut..n] {
        tridiagonal(t.part(half.clone(), half.len() - 1), q.square(half), scratch.lend())?;
    }
    let z = scratch.vector::<f64>(n);
    for (j, z) in z.iter_mut().enumerate() {
        *z = std::f64::consts::FRAC_1_SQRT_2 * if j < cut { q[(cut - 1, j)] } else { link.signum() * q[(cut, j)] };
    }
    let values = Values::Eigenvalues { weight: 2.0 * link.abs() };
    Merge { values, d: t.d, z, cut, epsilon: t.epsilon, vectors: &mut [q] }.run(scratch);
    Ok(())
}

/// The matrix may have one more column than rows, and then the last column of `v` ends as its null vector.
pub(super) fn bidiagonal(
    mut b: Diagonals<'_>,
    mut u: MatMut<'_, f64>,
    mut v: MatMut<'_, f64>,
    mut scratch: Scratch<'_>,
) -> Outcome {
    let n = b.d.len();
    let columns = b.e.len() + 1;
    if n <= LEAF || u.nrows() == 0 {
        if columns > n {
            remove_last_column(&mut b, &mut v);
        }
        bidiagonal::iterate(b.part(0..n, n - 1), u.rb_mut(), v.rb_mut())?;
        make_positive(b.d, &mut v);
        return Ok(());
    }
    // The remainder is the middle row. The rows above it reach into the middle column.
    let middle = n / 2;
    let cut = middle + 1;
    bidiagonal(b.part(0..middle, middle), u.square(0..middle), v.square(0..cut), scratch.lend())?;
    bidiagonal(b.part(cut..n, columns - cut - 1), u.square(cut..n), v.square(cut..columns), scratch.lend())?;
    let z = scratch.vector::<f64>(columns);
    for (j, z) in z.iter_mut().enumerate() {
        *z = if j < cut { b.d[middle] * v[(middle, j)] } else { b.e[middle] * v[(cut, j)] };
    }
    if columns > n {
        // One combination of the halves' null vectors is that of the whole.
        let rotation;
        (rotation, z[middle]) = Rotation::zeroing(z[middle], z[n]);
        rotation.apply_to_columns(&mut v, middle, n);
    }
    b.d[middle] = 0.0;
    let vectors = &mut [v.part(0..columns, 0..n), u.rb_mut()];
    Merge { values: Values::Singular { middle }, d: b.d, z: &mut z[..n], cut, epsilon: b.epsilon, vectors }
        .run(scratch);
    Ok(())
}

/// Rotates the one element of the last column up and out of the matrix.
fn remove_last_column(b: &mut Diagonals<'_>, v: &mut MatMut<'_, f64>) {
    let n = b.d.len();
    let mut extra = b.e[n - 1];
    for i in (0..n).rev() {
        let rotation;
        (rotation, b.d[i]) = Rotation::zeroing(b.d[i], extra);
        rotation.apply_to_columns(v, i, n);
        if i > 0 {
            (b.e[i - 1], extra) = rotation.apply(b.e[i - 1], 0.0);
        }
    }
}
