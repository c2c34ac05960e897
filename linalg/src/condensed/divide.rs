//! Cuts a matrix into two halves and a remainder of rank one, which [`Merge`] puts together again.
//!
//! The vectors start as the identity matrix. The values end in no order.

use std::ops::RangeInclusive;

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

/// The sizes whose halves are two tasks. Larger halves have merges that all workers can share.
const TWO_TASKS: RangeInclusive<usize> = 64..=512;

pub(super) fn scratch_bytes(n: usize) -> u128 {
    if n <= LEAF {
        return 0;
    }
    let own = vector_bytes::<f64>(n + 1) + merge::scratch_bytes(n);
    own.max(2 * scratch_bytes(n.min(*TWO_TASKS.end()).div_ceil(2)))
}

/// Solves both halves of a matrix of `n` rows.
fn solve_halves<H: Send>(
    n: usize,
    halves: [H; 2],
    mut scratch: Scratch<'_>,
    solve: impl Fn(H, Scratch<'_>) -> Outcome + Sync,
) -> Outcome {
    if !TWO_TASKS.contains(&n) {
        return halves.into_iter().try_for_each(|half| solve(half, scratch.lend()));
    }
    let mut outcomes = [Ok(()); 2];
    let shares = [(); 2].map(|()| scratch.for_task(scratch_bytes(n.div_ceil(2))));
    let tasks = halves.into_iter().zip(shares).zip(&mut outcomes);
    scratch.workers.each(tasks, |((half, scratch), outcome)| *outcome = solve(half, scratch));
    outcomes.into_iter().collect()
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
    let [first, second] = t.halves(cut, cut - 1, cut);
    let (top, _, _, bottom) = q.rb_mut().split_at_mut(cut, cut);
    solve_halves(n, [(first, top), (second, bottom)], scratch.lend(), |(t, q), scratch| tridiagonal(t, q, scratch))?;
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
    let [first, second] = b.halves(middle, middle, cut);
    let (u_top, _, _, u_bottom) = u.rb_mut().split_at_mut(cut, cut);
    let (v_top, _, _, v_bottom) = v.rb_mut().split_at_mut(cut, cut);
    let halves = [(first, u_top.submatrix_mut(0, 0, middle, middle), v_top), (second, u_bottom, v_bottom)];
    solve_halves(n, halves, scratch.lend(), |(b, u, v), scratch| bidiagonal(b, u, v, scratch))?;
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
