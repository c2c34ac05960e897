//! Cholesky, LU and triangular systems. The matrices are row-major.

use hlojit_linalg::Triangle;

use super::{Lane, Refused, inner_product, subtract_multiple, unless};

/// Leaves the other triangle as it is.
#[inline(always)]
pub(super) fn cholesky<V: Lane>(a: &mut [V], n: usize, lower: bool) -> Refused {
    if !lower {
        transpose(a, n);
    }
    let mut refused = 0;
    for j in 0..n {
        let (row, below) = a[j * n..].split_at_mut(n);
        let square = row[j] - inner_product(&row[..j], &row[..j]);
        refused |= unless::<V>(V::zero().less(square));
        let pivot = square.sqrt();
        row[j] = pivot;
        for i in 0..n - j - 1 {
            let other = &mut below[i * n..][..=j];
            other[j] = (other[j] - inner_product(&row[..j], &other[..j])) / pivot;
        }
    }
    if !lower {
        transpose(a, n);
    }
    refused
}

#[inline(always)]
fn transpose<V>(a: &mut [V], n: usize) {
    for i in 0..n {
        for j in 0..i {
            a.swap(i * n + j, j * n + i);
        }
    }
}

/// The bits of `pivots` become integers that count from 1.
#[inline(always)]
pub(super) fn lu<V: Lane>(a: &mut [V], [m, n]: [usize; 2], pivots: &mut [V]) -> Refused {
    let mut refused = 0;
    for (j, pivot_row) in pivots.iter_mut().enumerate() {
        let mut largest = a[j * n + j].abs();
        *pivot_row = V::from_pattern(j as u64 + 1);
        for i in j + 1..m {
            let size = a[i * n + j].abs();
            let is_larger = largest.less(size);
            largest = V::select(is_larger, size, largest);
            *pivot_row = V::select(is_larger, V::from_pattern(i as u64 + 1), *pivot_row);
        }
        refused |= unless::<V>(V::zero().less(largest));

        let (row, below) = a[j * n..].split_at_mut(n);
        for i in j + 1..m {
            // Only equal integers leave 1.0 as it is.
            let difference = pivot_row.xor(V::from_pattern(i as u64 + 1));
            let is_chosen = difference.or(V::constant(1.0)).at_most(V::constant(1.0));
            if V::condition_bits(is_chosen) != 0 {
                for (x, y) in row.iter_mut().zip(&mut below[(i - j - 1) * n..]) {
                    (*x, *y) = (V::select(is_chosen, *y, *x), V::select(is_chosen, *x, *y));
                }
            }
        }
        for i in 0..m - j - 1 {
            let other = &mut below[i * n..][..n];
            let multiplier = other[j] / row[j];
            other[j] = multiplier;
            subtract_multiple(&mut other[j + 1..], multiplier, &row[j + 1..]);
        }
    }
    refused
}

/// Overwrites the `m` by `n` matrix `b` with the solution of `a x = b`.
#[inline(always)]
pub(super) fn substitute<V: Lane>(a: &[V], triangle: Triangle, b: &mut [V], [m, n]: [usize; 2]) {
    let is_lower = triangle.lower != triangle.transposed;
    for step in 0..m {
        let i = if is_lower { step } else { m - 1 - step };
        let (before, rest) = b.split_at_mut(i * n);
        let (x, after) = rest.split_at_mut(n);
        if !triangle.unit_diagonal {
            for x in &mut *x {
                *x = *x / a[i * m + i];
            }
        }
        let (later, rows) = if is_lower { (after, i + 1..m) } else { (before, 0..i) };
        for (place, j) in rows.enumerate() {
            let factor = if triangle.transposed { a[i * m + j] } else { a[j * m + i] };
            subtract_multiple(&mut later[place * n..][..n], factor, x);
        }
    }
}
