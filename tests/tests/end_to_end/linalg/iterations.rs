//! Singular values, eigenvalues and the Schur form.

use super::generators::{GENERAL, NOT_NORMAL};
use super::matrix::Matrix;
use super::support::{Case, INFO, Lapack, letters, triangle};
use num_complex::Complex64;

fn gesdd(cases: &[Case], mode: char) -> Vec<[Matrix; 5]> {
    let Matrix { rows: m, columns: n, .. } = cases[0].a;
    let k = m.min(n);
    let (u, vh) = if mode == 'A' { ([m, m], [n, n]) } else { ([m, k], [k, n]) };
    let results = [('T', &[m, n][..]), ('R', &[k]), ('T', &u), ('T', &vh), INFO];
    cases[0].lapack.call_on(("gesdd", &letters(&[("mode", mode)])), cases, results)
}

fn syevd(cases: &[Case], mode: char, uplo: char) -> Vec<[Matrix; 3]> {
    let (lapack, n) = (cases[0].lapack, cases[0].a.rows);
    let batch = Vec::from_iter(cases.iter().map(|case| [triangle(&case.a, uplo)]));
    let routine = (lapack.name("syevd", "heevd"), &*letters(&[("mode", mode), ("uplo", uplo)]));
    lapack.call(routine, ['M'], &batch, [('T', &[n, n]), ('R', &[n]), INFO])
}

fn joined(re: &Matrix, im: &Matrix) -> Matrix {
    re.map(|i, _, x| Complex64::new(x.re, im.at(i, 0).re))
}

/// The values, the left and right vectors, and `info`.
fn geev(cases: &[Case], [left, right]: [char; 2]) -> Vec<[Matrix; 4]> {
    let (lapack, n) = (cases[0].lapack, cases[0].a.rows);
    let routine = ("geev", &*letters(&[("compute_left", left), ("compute_right", right)]));
    let (values, vectors) = (('T', &[n][..]), ('C', &[n, n][..]));
    if lapack.is_complex() {
        return lapack.call_on(routine, cases, [values, vectors, vectors, INFO]);
    }
    let results = lapack.call_on(routine, cases, [values, values, vectors, vectors, INFO]);
    results.into_iter().map(|[re, im, left, right, info]| [joined(&re, &im), left, right, info]).collect()
}

/// The form, the vectors, the values, `selected` and `info`.
fn gees(cases: &[Case], mode: char) -> Vec<[Matrix; 5]> {
    let (lapack, n) = (cases[0].lapack, cases[0].a.rows);
    let routine = ("gees", &*letters(&[("mode", mode), ("sort", 'N')]));
    let (square, values) = (('T', &[n, n][..]), ('T', &[n][..]));
    if lapack.is_complex() {
        return lapack.call_on(routine, cases, [square, square, values, INFO, INFO]);
    }
    let results = lapack.call_on(routine, cases, [square, square, values, values, INFO, INFO]);
    results.into_iter().map(|[t, z, re, im, selected, info]| [t, z, joined(&re, &im), selected, info]).collect()
}

fn check_singular_values(cases: &[Case], mode: char) {
    for ((case, [_, s, u, vh, info]), [_, alone, ..]) in cases.iter().zip(gesdd(cases, mode)).zip(gesdd(cases, 'N')) {
        let descend = |s: &Matrix| s.elements.is_sorted_by(|a, b| a.re >= b.re) && s.at(s.rows - 1, 0).re >= 0.0;
        case.assert(info.number() == 0.0 && descend(&s) && descend(&alone), "it failed, or the values do not descend");
        case.assert_orthonormal(&u);
        case.assert_orthonormal(&vh.adjoint());
        case.assert_close(&u.corner(u.rows, s.rows).times_diagonal(&s).times(&vh.corner(s.rows, vh.columns)), &case.a);
        case.assert_close(&alone.adjoint(), &s.adjoint());
    }
}

#[test]
fn singular_values_descend_and_rebuild_the_matrix() {
    for (turn, (lapack, k)) in Lapack::with_sizes().enumerate() {
        // A long matrix is shortened by a QR factorisation first.
        let other = [[k + 3, k], [k, 2 * k], [k, k + 3], [2 * k, k]][turn % 4];
        check_singular_values(&lapack.cases(GENERAL, [k, k], false), 'S');
        check_singular_values(&lapack.cases(GENERAL, other, false), ['A', 'S'][turn / 4 % 2]);
    }
}

#[test]
fn hermitian_eigenvalues_ascend_and_come_from_one_triangle() {
    for (turn, (lapack, n)) in Lapack::with_sizes().enumerate() {
        let cases = lapack.cases(GENERAL, [n, n], true);
        let with_vectors = syevd(&cases, 'V', ['L', 'U'][turn % 2]);
        let alone = syevd(&cases, 'N', ['U', 'L'][turn % 2]);
        for ((case, [vectors, values, info]), [_, alone, _]) in cases.iter().zip(with_vectors).zip(alone) {
            case.assert(
                info.number() == 0.0 && values.elements.is_sorted_by_key(|x| x.re),
                "it failed, or is unsorted",
            );
            case.assert_orthonormal(&vectors);
            case.assert_close(&case.a.times(&vectors), &vectors.times_diagonal(&values));
            case.assert_close(&alone.adjoint(), &values.adjoint());
        }
    }
}

fn square_cases(lapack: Lapack, n: usize) -> Vec<Case> {
    lapack.cases(&[GENERAL, NOT_NORMAL].concat(), [n, n], false)
}

#[test]
fn the_schur_form_is_similar_and_in_standard_form() {
    for (lapack, n) in Lapack::with_sizes() {
        let cases = square_cases(lapack, n);
        for ((case, [t, z, values, selected, info]), [alone, ..]) in
            cases.iter().zip(gees(&cases, 'V')).zip(gees(&cases, 'N'))
        {
            case.assert(info.number() == 0.0 && selected.number() == 0.0, "it failed");
            case.assert(alone == t, "the form depends on the vectors");
            case.assert_orthonormal(&z);
            case.assert_close(&z.times(&t), &case.a.times(&z));

            let starts_pair = |j: usize| !lapack.is_complex() && values.at(j, 0).im > 0.0;
            case.assert(t == t.only(|i, j| i <= j || i == j + 1 && starts_pair(j)), "the form is no triangle");
            let mut expected = Matrix::new(n, 1, |j, _| t.at(j, j));
            for j in (0..n).filter(|&j| starts_pair(j)) {
                let [above, below] = [t.at(j, j + 1).re, t.at(j + 1, j).re];
                case.assert(
                    t.at(j, j) == t.at(j + 1, j + 1) && (above < 0.0) != (below < 0.0),
                    "a block is not standard",
                );
                expected.elements[j].im = above.abs().sqrt() * below.abs().sqrt();
                expected.elements[j + 1] = expected.elements[j].conj();
            }
            case.assert_close(&values, &expected);
        }
    }
}

fn check_eigenvectors(cases: &[Case]) {
    for (case, [values, left, right, info]) in cases.iter().zip(geev(cases, ['V', 'V'])) {
        let n = values.rows;
        case.assert(info.number() == 0.0, "it failed");
        case.assert_close(&case.a.times(&right), &right.times_diagonal(&values));
        case.assert_close(&case.a.adjoint().times(&left), &left.times_diagonal(&values.adjoint()));
        for (vectors, j) in [&left, &right].into_iter().flat_map(|vectors| (0..n).map(move |j| (vectors, j))) {
            let column = || (0..n).map(|i| vectors.at(i, j));
            let length = column().map(|x| x.norm_sqr()).sum::<f64>();
            case.assert((length - 1.0).abs() < (10 + n) as f64 * case.lapack.epsilon(), "a length is not 1");
            let largest = column().map(|x| x.norm_sqr()).fold(0.0, f64::max);
            case.assert(column().any(|x| x.im == 0.0 && x.norm_sqr() > 0.999 * largest), "the largest is not real");
            if !case.lapack.is_complex() && values.at(j, 0).im < 0.0 {
                let is_conjugate = (0..n).all(|i| vectors.at(i, j) == vectors.at(i, j - 1).conj());
                case.assert(is_conjugate && values.at(j, 0) == values.at(j - 1, 0).conj(), "a pair is not conjugate");
            }
        }
    }
}

#[test]
fn general_eigenvectors_are_normalised_and_paired() {
    Lapack::with_sizes().for_each(|(lapack, n)| check_eigenvectors(&square_cases(lapack, n)));
}

#[test]
fn eigenvalues_without_vectors_are_those_of_the_spectrum() {
    for (lapack, n) in Lapack::with_sizes() {
        // Those of a Hermitian matrix are not sensitive, so they can be compared.
        let cases = lapack.cases(GENERAL, [n, n], true);
        for ((case, [mut values, ..]), [_, expected, _]) in
            cases.iter().zip(geev(&cases, ['N', 'N'])).zip(syevd(&cases, 'N', 'L'))
        {
            values.elements.sort_by(|a, b| a.re.total_cmp(&b.re));
            case.assert_close(&values.adjoint(), &expected.adjoint());
        }
    }
}

#[test]
fn a_repeated_complex_pair_has_eigenvectors() {
    let a = Matrix::of(&[[1.0, 0.0, 2.0, -2.0], [3.0, 2.0, -1.0, -4.0], [-1.0, 1.0, 2.0, -2.0], [1.0, 1.0, 1.0, -1.0]]);
    Lapack::all().for_each(|lapack| check_eigenvectors(&[lapack.case("repeated pair", a.clone())]));
}

#[test]
fn a_permuted_triangle_has_exactly_its_diagonal_as_eigenvalues() {
    for lapack in Lapack::all() {
        let decay = |i: usize, j: usize| if i == j { 0.9 } else { 0.1 * f64::from(i > j) };
        let cases =
            [1, 7].map(|step| lapack.case("decay", Matrix::new(30, 30, |i, j| decay(i * step % 30, j * step % 30))));
        for ((case, [values, ..]), [_, _, of_form, ..]) in
            cases.iter().zip(geev(&cases, ['N', 'N'])).zip(gees(&cases, 'N'))
        {
            case.assert(
                values.elements.iter().chain(&of_form.elements).all(|&x| x == case.a.at(0, 0)),
                "a value moved",
            );
        }
    }
}

#[test]
fn balancing_keeps_the_digits_of_a_badly_scaled_matrix() {
    for lapack in Lapack::all() {
        let a = Matrix::of(&[[2.0, 1.0, 0.0], [1.0, 2.0, 1.0], [0.0, 1.0, 2.0]]);
        let cases = [lapack.case("unbalanced", a.map(|i, j, x| x * 2f64.powi(16 * (i as i32 - j as i32))))];
        let [mut values, ..] = geev(&cases, ['N', 'N']).remove(0);
        values.elements.sort_by(|a, b| a.re.total_cmp(&b.re));
        cases[0].assert_within(&values, &Matrix::vector(&[2.0 - 2f64.sqrt(), 2.0, 2.0 + 2f64.sqrt()]), 1.0);
    }
}

#[test]
fn iterations_fail_on_input_that_is_not_finite() {
    for (lapack, n) in Lapack::with_sizes().filter(|&(_, n)| n > 2) {
        let spoil = |bad: f64| lapack.random(n, n).map(|i, j, x| if (i, j) == (2, 1) { bad.into() } else { x });
        let cases = [f64::NAN, f64::INFINITY].map(|bad| lapack.case("not finite", spoil(bad)));
        for (i, case) in cases.iter().enumerate() {
            let check = |values: &Matrix, info: &Matrix, expected: f64| {
                case.assert(info.number() == expected && values.elements.iter().all(|x| x.is_nan()), "it passed");
            };
            let cases = &cases[i..=i];
            gesdd(cases, 'A').iter().for_each(|[_, s, .., info]| check(s, info, -4.0));
            geev(cases, ['N', 'V']).iter().for_each(|[values, .., info]| check(values, info, -4.0));
            syevd(cases, 'V', 'L').iter().for_each(|[_, values, info]| check(values, info, 1.0));
            gees(cases, 'V').iter().for_each(|[t, .., info]| check(t, info, 1.0));
        }
    }
}

#[test]
fn nan_that_needs_no_iteration_stays_in_its_place() {
    for lapack in Lapack::all() {
        let cases = [lapack
            .case("diagonal", Matrix::identity(3).map(|i, j, x| if (i, j) == (1, 1) { f64::NAN.into() } else { x }))];
        let [_, symmetric, first_info] = &syevd(&cases, 'V', 'L')[0];
        let [_, _, general, _, second_info] = &gees(&cases, 'V')[0];
        assert_eq!([first_info.number(), second_info.number()], [0.0; 2]);
        for values in [symmetric, general] {
            assert!(values.at(0, 0).re == 1.0 && values.at(1, 0).is_nan() && values.at(2, 0).re == 1.0);
        }
    }
}

/// The expected vectors are jaxlib's.
#[test]
fn small_real_matrices_get_the_signs_of_lapack() {
    for lapack in Lapack::all().filter(|lapack| !lapack.interprets && !lapack.is_complex()) {
        let check = |actual: &Matrix, expected: Matrix| {
            assert!(actual.map(|i, j, x| x - expected.at(i, j)).norm() < 1e-3, "{lapack:?}: {actual:?}");
        };
        let symmetric = [lapack.case("symmetric", Matrix::of(&[[4.0, 1.0, -2.0], [1.0, 2.0, 3.0], [-2.0, 3.0, 5.0]]))];
        check(
            &syevd(&symmetric, 'V', 'L')[0][0],
            Matrix::of(&[[0.3902, 0.8383, 0.3807], [-0.7494, 0.5294, -0.3976], [0.5349, 0.1302, -0.8348]]),
        );
        check(
            &syevd(&symmetric, 'V', 'U')[0][0],
            Matrix::of(&[[0.3902, 0.8383, 0.3807], [-0.7494, 0.5294, -0.3976], [0.5349, 0.1302, -0.8348]]),
        );

        let wide = Matrix::of(&[[1.0, 2.0, 3.0, -1.0], [4.0, -5.0, 6.0, 2.0], [-7.0, 8.0, 9.0, 3.0]]);
        let square = [lapack.case("square", wide.corner(3, 3))];
        check(
            &gesdd(&square, 'S')[0][2],
            Matrix::of(&[[0.1816, -0.2101, 0.9607], [-0.0922, -0.9762, -0.1961], [0.979, -0.053, -0.1967]]),
        );
        check(
            &geev(&square, ['N', 'V'])[0][2],
            Matrix::of(&[[0.052, -0.8069, 0.3694], [-0.8969, -0.5515, 0.428], [0.4391, -0.2115, 0.8248]]),
        );
        check(
            &gesdd(&[lapack.case("wide", wide)], 'S')[0][2],
            Matrix::of(&[[0.1651, 0.1574, 0.9736], [-0.0487, 0.9873, -0.1514], [0.9851, 0.0224, -0.1707]]),
        );
    }
}
