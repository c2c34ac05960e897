//! The QR factorisation and its `Q`, with LAPACK's reflectors. The matrices are row-major.

use super::{Lane, Refused, not_finite, out_of_range, unless};

/// The columns that are reflected together, which hides the latency of their sums.
const COLUMNS: usize = 4;

#[inline(always)]
pub(super) fn factor<V: Lane>(a: &mut [V], [m, n]: [usize; 2], tau: &mut [V]) -> Refused {
    let mut refused = 0;
    for (j, tau) in tau.iter_mut().enumerate() {
        refused |= make_reflector(a, [m, n], [j, j], tau);
        if j + 1 < m {
            reflect(a, [m, n], j, *tau);
        }
    }
    refused | not_finite(a)
}

/// Overwrites a column, from an element down, with what its reflector leaves of it and the rest of that reflector.
#[inline(always)]
pub(super) fn make_reflector<V: Lane>(a: &mut [V], [m, n]: [usize; 2], [row, j]: [usize; 2], tau: &mut V) -> Refused {
    let [mut squares, mut sizes] = [V::zero(); 2];
    for i in row + 1..m {
        squares = a[i * n + j].mul_add(a[i * n + j], squares);
        sizes = sizes + a[i * n + j].abs();
    }
    let head = a[row * n + j];
    let total = head.mul_add(head, squares);
    // A column that is zero below the diagonal is not reflected. That must not spread an infinity either.
    let is_done = sizes.at_most(V::zero());
    let refused = (out_of_range(squares) | out_of_range(total)) & unless::<V>(is_done);
    let remainder = total.sqrt().or(head.sign()).negate();
    let divisor = head - remainder;
    a[row * n + j] = V::select(is_done, head, remainder);
    *tau = V::select(is_done, V::zero(), divisor.negate() / remainder);
    let factor = V::select(is_done, V::constant(1.0), V::constant(1.0) / divisor);
    for i in row + 1..m {
        a[i * n + j] = a[i * n + j] * factor;
    }
    refused
}

/// Replaces the reflectors by the first columns of their product.
#[inline(always)]
pub(super) fn expand<V: Lane>(a: &mut [V], [m, n]: [usize; 2], tau: &[V]) -> Refused {
    for j in (0..n).rev() {
        let tau = if j < tau.len() { Some(tau[j]) } else { None };
        if let Some(tau) = tau {
            reflect(a, [m, n], j, tau);
        }
        for i in 0..m {
            let identity = V::constant(if i == j { 1.0 } else { 0.0 });
            a[i * n + j] = match tau {
                Some(tau) if i == j => identity - tau,
                Some(tau) if i > j => identity - tau * a[i * n + j],
                _ => identity,
            };
        }
    }
    not_finite(a)
}

/// Applies the reflector in column `j` to the later ones.
#[inline(always)]
fn reflect<V: Lane>(a: &mut [V], [m, n]: [usize; 2], j: usize, tau: V) {
    let mut first = j + 1;
    while first + COLUMNS <= n {
        reflect_columns::<V, COLUMNS>(a, [m, n], j, tau, first);
        first += COLUMNS;
    }
    for first in first..n {
        reflect_columns::<V, 1>(a, [m, n], j, tau, first);
    }
}

#[inline(always)]
fn reflect_columns<V: Lane, const N: usize>(a: &mut [V], [m, n]: [usize; 2], j: usize, tau: V, first: usize) {
    let mut weights = [V::zero(); N];
    weights.copy_from_slice(&a[j * n + first..][..N]);
    for i in j + 1..m {
        for (weight, x) in weights.iter_mut().zip(&a[i * n + first..][..N]) {
            *weight = x.mul_add(a[i * n + j], *weight);
        }
    }
    for weight in &mut weights {
        *weight = *weight * tau.negate();
    }
    for i in j..m {
        let v = if i == j { V::constant(1.0) } else { a[i * n + j] };
        for (weight, x) in weights.iter().zip(&mut a[i * n + first..][..N]) {
            *x = weight.mul_add(v, *x);
        }
    }
}
