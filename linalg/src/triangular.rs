//! Triangular systems.

use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place_with_conj, solve_unit_lower_triangular_in_place_with_conj,
};
use faer::{Conj, MatMut, MatRef, Par};

use crate::matrix::BLOCK;
use crate::number::Number;
use crate::vector::{subtract_multiple, sum_pairs};

/// How to read the matrix of a triangular system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Triangle {
    /// Whether the lower triangle holds the matrix, before any transposition.
    pub lower: bool,
    /// Whether the diagonal is taken to be all ones.
    pub unit_diagonal: bool,
    /// Whether the matrix is transposed.
    pub transposed: bool,
    /// Whether the matrix is conjugated.
    pub conjugated: bool,
}

/// Overwrites the `m` by `n` matrix `b` with the solution of `a x = b`.
pub(crate) fn solve<T: Number>(a: &[T], triangle: Triangle, b: &mut [T], [m, n]: [usize; 2]) {
    if n > 1 && m > BLOCK {
        return solve_large(a, triangle, b, [m, n]);
    }
    let Triangle { lower, unit_diagonal, transposed, conjugated } = triangle;
    let read = |value: T| if conjugated { value.conjugate() } else { value };
    for step in 0..m {
        let i = if lower != transposed { step } else { m - 1 - step };
        let row = &a[i * m..][..m];
        let divide = |value: T| if unit_diagonal { value } else { value.over(read(row[i])) };
        // A row of `a` holds what unknown `i` depends on, or, if transposed, what depends on it.
        let others = if lower { 0..i } else { i + 1..m };
        if n == 1 && !transposed {
            b[i] = divide(b[i] - sum_pairs(&row[others.clone()], &b[others], |a, x| read(a) * x));
        } else if n == 1 {
            let x = divide(b[i]);
            b[i] = x;
            b[others.clone()].iter_mut().zip(&row[others]).for_each(|(b, &a)| *b -= read(a) * x);
        } else {
            let (before, rest) = b.split_at_mut(i * n);
            let (x, after) = rest.split_at_mut(n);
            let (rows, factors) = (if lower { before } else { after }, row[others].iter().enumerate());
            if !transposed {
                factors.clone().for_each(|(j, &a)| subtract_multiple(x, read(a), &rows[j * n..][..n]));
            }
            x.iter_mut().for_each(|x| *x = divide(*x));
            if transposed {
                factors.for_each(|(j, &a)| subtract_multiple(&mut rows[j * n..][..n], read(a), x));
            }
        }
    }
}

#[inline(never)]
fn solve_large<T: Number>(a: &[T], triangle: Triangle, b: &mut [T], [m, n]: [usize; 2]) {
    let (mut a, mut b) = (MatRef::from_row_major_slice(a, m, m), MatMut::from_row_major_slice_mut(b, m, n));
    if triangle.transposed {
        a = a.transpose();
    }
    if triangle.lower == triangle.transposed {
        (a, b) = (a.reverse_rows_and_cols(), b.reverse_rows_mut());
    }
    let conjugate = if triangle.conjugated { Conj::Yes } else { Conj::No };
    if triangle.unit_diagonal {
        solve_unit_lower_triangular_in_place_with_conj(a, conjugate, b, Par::Seq);
    } else {
        solve_lower_triangular_in_place_with_conj(a, conjugate, b, Par::Seq);
    }
}
