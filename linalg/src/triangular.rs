//! Triangular systems.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Conj, MatMut, MatRef};

use crate::machine::{MAX_SUBSTITUTED, Workers, piece_length, strips};
use crate::matrix::{Parts, copy};
use crate::number::Number;
use crate::product::{Factor, plain, subtract_product, tile_columns};
use crate::vector::{subtract_multiple, sum_pairs, wide};

/// With no more rows than this, a few right-hand sides are too little work for a kernel.
const SMALL: usize = 8;

/// Systems are halved until they have this many rows. Substitution is several times slower than a product.
const LEAF: usize = MAX_SUBSTITUTED / 2;

/// Up to this many rows, a task takes some right-hand sides through the whole system, which stays in its cache.
const SHARED_ROWS: usize = 256;

/// Which part of a matrix a substitution reads.
#[derive(Clone, Copy, Debug)]
pub struct Substitution {
    /// Whether it is the lower triangle.
    pub lower: bool,
    /// Whether the diagonal is taken to be all ones.
    pub unit_diagonal: bool,
}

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

/// Writes the solution of `a x = b`, where `b` is `m` by `n`.
pub(crate) fn solve<T: Number>(
    a: &[T],
    triangle: Triangle,
    b: &[T],
    x: &mut [T],
    [m, n]: [usize; 2],
    workers: Workers<'_>,
) {
    if n == 1 || (m <= SMALL && n <= 2 * SMALL) {
        x.copy_from_slice(b);
        return solve_small(a, triangle, x, [m, n]);
    }
    let mut x = MatMut::from_row_major_slice_mut(x, m, n);
    copy(x.rb_mut(), MatRef::from_row_major_slice(b, m, n), workers);
    let a = MatRef::from_row_major_slice(a, m, m);
    let a =
        (if triangle.transposed { a.transpose() } else { a }, if triangle.conjugated { Conj::Yes } else { Conj::No });
    let how = Substitution { lower: triangle.lower != triangle.transposed, unit_diagonal: triangle.unit_diagonal };
    // So few right-hand sides fill no tile of a product.
    if m <= MAX_SUBSTITUTED && n <= SMALL { substitute(a, x, how) } else { solve_in_place(a, x, how, workers) }
}

fn solve_small<T: Number>(a: &[T], triangle: Triangle, b: &mut [T], [m, n]: [usize; 2]) {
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

/// Overwrites the row-major `b` with the solution of `a x = b`.
pub(crate) fn solve_in_place<T: Number>(a: Factor<'_, T>, b: MatMut<'_, T>, how: Substitution, workers: Workers<'_>) {
    let (m, n) = b.shape();
    let work = m * m * n;
    if m <= SHARED_ROWS && n > tile_columns::<T>() {
        // The sums of complex products depend on their shapes.
        let tasks = if T::IS_COMPLEX { n } else { 2 * workers.tasks(work) };
        let width = piece_length(n, tasks, tile_columns::<T>());
        workers.for_work(work).each(strips(b, width), |(_, b)| solve_in_halves(a, b, how, Workers::ALONE, true));
    } else {
        solve_in_halves(a, b, how, workers, false);
    }
}

fn solve_in_halves<T: Number>(
    (a, conjugate): Factor<'_, T>,
    b: MatMut<'_, T>,
    how: Substitution,
    workers: Workers<'_>,
    is_strip: bool,
) {
    let m = b.nrows();
    if m <= LEAF {
        return substitute((a, conjugate), b, how);
    }
    let half = (m / 2).next_multiple_of(LEAF);
    let (top_left, top_right, bottom_left, bottom_right) = a.split_at(half, half);
    let (top, bottom) = b.split_at_row_mut(half);
    let ((first, mut known), link, (second, mut rest)) = match how.lower {
        true => ((top_left, top), bottom_left, (bottom_right, bottom)),
        false => ((bottom_right, bottom), top_right, (top_left, top)),
    };
    let solve = |a, b: MatMut<'_, T>| match is_strip {
        true => solve_in_halves((a, conjugate), b, how, workers, true),
        false => solve_in_place((a, conjugate), b, how, workers),
    };
    solve(first, known.rb_mut());
    subtract_product(rest.rb_mut(), (link, conjugate), plain(known.rb()), workers);
    solve(second, rest);
}

fn substitute<T: Number>((a, conjugate): Factor<'_, T>, b: MatMut<'_, T>, how: Substitution) {
    if let Some(kernels) = T::kernels() {
        return (kernels.substitute)(a, b, how);
    }
    let read = |i: usize, j: usize| if conjugate == Conj::Yes { a[(i, j)].conjugate() } else { a[(i, j)] };
    let m = b.nrows();
    let mut rows = b.transpose_mut();
    wide!({
        for step in 0..m {
            let i = if how.lower { step } else { m - 1 - step };
            for j in if how.lower { 0..i } else { i + 1..m } {
                let (row, known) = rows.two_columns(i, j);
                subtract_multiple(row, read(i, j), known);
            }
            if !how.unit_diagonal {
                let pivot = read(i, i);
                rows.column_mut(i).iter_mut().for_each(|x| *x = x.over(pivot));
            }
        }
    });
}
