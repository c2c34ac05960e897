//! Methods of elimination. Each `info` is 0, or the step that failed, counted from 1.

use super::matrix::{Matrix, Precision, divide};
use num_complex::Complex64;

pub fn cholesky(a: &mut Matrix, lower: bool) -> usize {
    let at = |i, j| if lower { (i, j) } else { (j, i) };
    for j in 0..a.rows {
        for i in j..a.rows {
            let rest = a[at(i, j)] - (0..j).map(|k| a[at(i, k)] * a[at(j, k)].conj()).sum::<Complex64>();
            a[at(i, j)] = match i == j {
                true if rest.re > 0.0 => rest.re.sqrt().into(),
                true => return j + 1,
                false => rest / a[(j, j)].re,
            };
        }
    }
    0
}

/// Returns the pivots, counted from 1, and `info`.
pub fn lu(a: &mut Matrix) -> (Vec<usize>, usize) {
    let (mut pivots, mut singular) = (Vec::new(), None);
    for j in 0..a.rows.min(a.columns) {
        let best = (j..a.rows).fold(j, |best, i| if a[(i, j)].l1_norm() > a[(best, j)].l1_norm() { i } else { best });
        pivots.push(best + 1);
        a.swap_rows(j, best);
        if a[(j, j)] == Complex64::ZERO {
            singular.get_or_insert(j + 1);
            continue;
        }
        for i in j + 1..a.rows {
            a[(i, j)] = divide(a[(i, j)], a[(j, j)]);
            for k in j + 1..a.columns {
                a[(i, k)] = a[(i, k)] - a[(i, j)] * a[(j, k)];
            }
        }
    }
    (pivots, singular.unwrap_or(0))
}

/// Gaussian elimination with partial pivoting. `below[i + 1]` ends up holding element `(i, i + 2)` of the upper factor.
pub fn tridiagonal_solve([below, diagonal, above]: &mut [Vec<Complex64>; 3], b: &mut Matrix) -> usize {
    let (m, zero) = (b.rows, Complex64::ZERO);
    for i in 0..m - 1 {
        let mut upper = [diagonal[i], above[i], zero];
        let mut lower = [below[i + 1], diagonal[i + 1], if i + 2 < m { above[i + 1] } else { zero }];
        if upper[0].l1_norm() < lower[0].l1_norm() {
            (upper, lower) = (lower, upper);
            b.swap_rows(i, i + 1);
        }
        if upper[0] == zero {
            return i + 1;
        }
        let multiplier = divide(lower[0], upper[0]);
        [diagonal[i], above[i], below[i + 1]] = upper;
        diagonal[i + 1] = lower[1] - multiplier * upper[1];
        if i + 2 < m {
            above[i + 1] = lower[2] - multiplier * upper[2];
        }
        (0..b.columns).for_each(|j| b[(i + 1, j)] = b[(i + 1, j)] - multiplier * b[(i, j)]);
    }
    if diagonal[m - 1] == zero {
        return m;
    }
    for i in (0..m).rev() {
        for j in 0..b.columns {
            let known = (i + 1..m.min(i + 3)).map(|k| b[(k, j)] * if k == i + 1 { above[i] } else { below[i + 1] });
            b[(i, j)] = divide(b[(i, j)] - known.sum::<Complex64>(), diagonal[i]);
        }
    }
    0
}

/// As [`tridiagonal_solve`], but as jaxlib's own solver does it. A pivot is chosen by its size within its row, and is
/// moved away from zero if the solution would overflow.
pub fn perturbed_tridiagonal_solve(
    [below, diagonal, above]: &[Vec<Complex64>; 3],
    b: &mut Matrix,
    precision: Precision,
) {
    let (m, zero) = (b.rows, Complex64::ZERO);
    let above = |i: usize| if i + 1 < m { above[i] } else { zero };
    let size = |row: [Complex64; 3]| row.iter().map(|x| x.norm()).sum::<f64>();
    // The rows of the upper factor, from the diagonal on.
    let mut rows = vec![[diagonal[0], above(0), zero]];
    let mut scale = size(rows[0]);
    let mut largest = diagonal[0].norm().max(above(0).norm());
    for i in 0..m - 1 {
        let given = [below[i + 1], diagonal[i + 1], above(i + 1)];
        let swaps =
            given[0] != zero && (rows[i][0] == zero || given[0].norm() / size(given) > rows[i][0].norm() / scale);
        let lower = if swaps { std::mem::replace(&mut rows[i], given) } else { given };
        if swaps {
            b.swap_rows(i, i + 1);
        }
        let multiplier = if lower[0] == zero { zero } else { divide(lower[0], rows[i][0]) };
        let next = lower[1] - precision.round(multiplier * rows[i][1]);
        let far = if swaps { -multiplier * rows[i][2] } else { lower[2] };
        rows.push([precision.round(next), precision.round(far), zero]);
        (0..b.columns).for_each(|j| b[(i + 1, j)] = b[(i + 1, j)] - multiplier * b[(i, j)]);
        scale = size(if swaps { rows[i + 1] } else { given });
        let counted = if i + 2 < m { &rows[i] } else { &rows[i + 1] };
        largest = counted.iter().fold(largest, |largest, x| largest.max(x.norm()));
    }
    for i in (0..m).rev() {
        let known = |j: usize| (i + 1..m.min(i + 3)).map(|k| rows[i][k - i] * b[(k, j)]).sum::<Complex64>();
        let sides: Vec<_> = (0..b.columns).map(|j| b[(i, j)] - known(j)).collect();
        let overflows = |pivot: Complex64| sides.iter().any(|side| side.norm() * precision.least > pivot.norm());
        let mut pivot = rows[i][0];
        let mut step = (precision.epsilon * largest).max(precision.least).copysign(pivot.re);
        while pivot.norm() < 1.0 && (pivot == zero || overflows(pivot)) {
            pivot += step;
            step *= 2.0;
        }
        sides.iter().enumerate().for_each(|(j, &side)| b[(i, j)] = divide(side, pivot));
    }
}
