//! Cholesky, LU, and triangular and tridiagonal systems.

use super::generators::GENERAL;
use super::matrix::Matrix;
use super::support::{Case, INFO, Lapack, holds, letters, triangle};
use num_complex::Complex64;

/// Adds enough to the diagonal to make any triangle of the matrix, or the whole if Hermitian, positive definite.
fn dominant(case: Case) -> Case {
    let shift = (1.01 * case.a.norm()).max(case.lapack.least() / case.lapack.epsilon());
    case.lapack.case(case.kind, case.a.map(|i, j, x| x + shift * f64::from(i == j)))
}

#[test]
fn cholesky_factors_one_triangle_and_keeps_the_other() {
    for (lapack, n) in Lapack::with_sizes() {
        let mut cases = Vec::from_iter(lapack.cases(GENERAL, [n, n], true).into_iter().map(dominant));
        let root = lapack.random(n, n.div_ceil(2));
        let shift = 8.0 * (n * n) as f64 * lapack.epsilon();
        let square = root.times(&root.adjoint()).hermitian();
        cases.push(lapack.case("nearly singular", square.map(|i, j, x| x + shift * f64::from(i == j))));
        for uplo in ['L', 'U'] {
            let mut batch = Vec::from_iter(cases.iter().map(|case| [triangle(&case.a, uplo)]));
            batch.push([Matrix::identity(n).only(|i, _| i + 1 < n)]);
            let results = lapack.call(("potrf", &letters(&[("uplo", uplo)])), ['M'], &batch, [('T', &[n, n]), INFO]);
            assert_eq!(results[cases.len()][1].number(), n as f64);
            for (case, [result, info]) in cases.iter().zip(results) {
                case.assert(info.number() == 0.0 && result == triangle(&result, uplo), "it failed, or lost a triangle");
                let factor = result.only(holds(uplo));
                let lower = if uplo == 'L' { factor } else { factor.adjoint() };
                case.assert_close(&lower.times(&lower.adjoint()), &case.a);
            }
        }
    }
}

#[test]
fn lu_factors_even_singular_matrices() {
    for (lapack, k) in Lapack::with_sizes() {
        for (m, n) in [(k + 3, k), (k, k + k % 2)] {
            let cases = lapack.cases(GENERAL, [m, n], false);
            let results = lapack.call_on(("getrf", ""), &cases, [('T', &[m, n]), ('I', &[k]), INFO]);
            for (case, [factors, pivots, info]) in cases.iter().zip(results) {
                let mut a = case.a.clone();
                for (i, pivot) in pivots.elements.iter().enumerate() {
                    (0..n).for_each(|j| a.elements.swap(i * n + j, (pivot.re as usize - 1) * n + j));
                }
                let lower = factors.corner(m, k).map(|i, j, x| if i > j { x } else { f64::from(i == j).into() });
                case.assert(lower.elements.iter().all(|x| x.norm_sqr() < 2.1), "a multiplier is large");
                case.assert_close(&lower.times(&factors.corner(k, n).only(holds('U'))), &a);
                let zero = (0..k).find(|&j| factors.at(j, j) == Complex64::ZERO);
                case.assert(info.number() == zero.map_or(0.0, |j| j as f64 + 1.0), "info is not the first zero pivot");
            }
        }
    }
}

#[test]
fn triangular_systems_are_solved_with_every_option() {
    for (turn, (lapack, n)) in Lapack::with_sizes().enumerate() {
        let cases = Vec::from_iter(lapack.cases(GENERAL, [n, n], false).into_iter().map(dominant));
        // All 48 choices come up in turn.
        for choice in [2 * turn, 2 * turn + 1].map(|number| number * 13) {
            let trans = ['N', 'T', 'C'][choice % 3];
            let uplo = ['L', 'U'][choice / 3 % 2];
            let side = ['L', 'R'][choice / 6 % 2];
            let diag = ['N', 'U'][choice / 12 % 2];
            let count = [1, 5][choice / 24 % 2];
            let x = if side == 'L' { lapack.random(n, count) } else { lapack.random(count, n) };
            let product = |a: &Matrix, x: &Matrix| {
                let a = a.only(holds(uplo)).map(|i, j, x| if i == j && diag == 'U' { Complex64::ONE } else { x });
                let a = match trans {
                    'N' => a,
                    'T' => a.adjoint().map(|_, _, x| x.conj()),
                    _ => a.adjoint(),
                };
                if side == 'L' { a.times(x) } else { x.times(&a) }
            };
            let system = |case: &Case| {
                let a = if diag == 'U' { case.a.scaled(case.a.norm().recip()) } else { case.a.clone() };
                [triangle(&a, uplo), product(&a, &x)]
            };
            let batch = Vec::from_iter(cases.iter().map(system));
            let config = letters(&[("side", side), ("uplo", uplo), ("trans_x", trans), ("diag", diag)]);
            let results = lapack.call(("trsm", &config), ['M', 'M'], &batch, [('T', &[x.rows, x.columns])]);
            for ((case, [a, b]), [solution]) in cases.iter().zip(&batch).zip(results) {
                let norm = if diag == 'U' { 1.0 } else { case.a.norm() };
                case.assert_within(&product(a, &solution), b, norm * x.norm());
            }
        }
    }
}

/// The three bands, each as long as the diagonal and with something else outside the matrix, and the right-hand sides.
fn tridiagonal_system(a: &Matrix, b: Matrix) -> [Matrix; 4] {
    let band = |offset: usize| {
        let column = |i: usize| (i + offset).checked_sub(1).filter(|&j| j < a.rows);
        Matrix::new(a.rows, 1, |i, _| column(i).map_or(7.0.into(), |j| a.at(i, j)))
    };
    [band(0), band(1), band(2), b]
}

fn solve_perturbed(lapack: Lapack, batch: &[[Matrix; 4]]) -> Vec<[Matrix; 1]> {
    let b = &batch[0][3];
    lapack.call(("tridiagonal_solve_perturbed_ffi", ""), ['V', 'V', 'V', 'M'], batch, [('T', &[b.rows, b.columns])])
}

#[test]
fn tridiagonal_systems_are_solved_with_pivoting() {
    for (lapack, m) in Lapack::with_sizes() {
        let a = lapack.random(m, m).only(|i, j| i.abs_diff(j) < 2);
        let tiny = lapack.least() / lapack.epsilon();
        let matrices = [a.scaled(tiny), a.scaled(tiny.recip()), a.only(|i, j| i != j || i + 1 == m), a];
        let cases = matrices.map(|a| lapack.case("tridiagonal", a));
        let x = lapack.random(m, 2);
        let mut batch = Vec::from_iter(cases.iter().map(|case| tridiagonal_system(&case.a, case.a.times(&x))));
        batch.push(tridiagonal_system(&Matrix::identity(m).only(|i, _| i != m / 2), x.clone()));
        let band = ('T', &[m][..]);
        let plain = lapack.call(("gtsv", ""), ['V', 'V', 'V', 'M'], &batch, [band, band, band, ('T', &[m, 2]), INFO]);
        assert_eq!(plain[cases.len()][4].number(), (m / 2 + 1) as f64);
        for ((case, [.., plain, info]), [perturbed]) in cases.iter().zip(plain).zip(solve_perturbed(lapack, &batch)) {
            case.assert(info.number() == 0.0, "it failed");
            for solution in [plain, perturbed] {
                case.assert_within(&case.a.times(&solution), &case.a.times(&x), case.a.norm() * solution.norm());
            }
        }
    }
}

#[test]
fn a_perturbed_solve_of_a_singular_system_gives_its_null_vector() {
    for (lapack, m) in Lapack::with_sizes() {
        // The rows of this second difference add up to zero.
        let degree = |i: usize| f64::from(i > 0) + f64::from(i + 1 < m);
        let case = lapack.case("singular", Matrix::new(m, m, |i, j| [degree(i), -1.0, 0.0][i.abs_diff(j).min(2)]));
        let b = Matrix::new(m, 1, |i, _| f64::from(i == 0));
        let [x] = &solve_perturbed(lapack, &[tridiagonal_system(&case.a, b)])[0];
        let expected = if m == 1 { lapack.least() } else { lapack.epsilon() };
        case.assert((0.99..1.01).contains(&(x.number() * expected)), "the pivot is not epsilon");
        case.assert_within(&x.scaled(x.number().recip()), &Matrix::new(m, 1, |_, _| 1.0), m as f64);
    }
}
