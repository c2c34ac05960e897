//! An oracle for `digamma`, and the operands at which the gamma functions are hardest to get right.

use std::f64::consts::PI;

use super::{Function, Tested, check_errors, oracle, variants};

/// The positive root of `digamma`, and what rounding took from it.
const ROOT: (f64, f64) = (1.461_632_144_968_362_2, 9.549_995_429_965_697e-17);

/// `digamma(x) - digamma(root)` as a long sum of terms of one sign, and an integral for the rest of them.
pub fn digamma_by_sum(x: f64) -> f64 {
    const TERMS: u32 = 300;
    if x.abs() < 1e-30 {
        return -1.0 / x;
    }
    if x < 0.0 {
        let fraction = x - x.round();
        return if fraction == 0.0 { f64::NAN } else { digamma_by_sum(1.0 - x) - PI / (PI * fraction).tan() };
    }
    if x > 1e6 {
        return (x - 0.5).ln() + 1.0 / (24.0 * x * x);
    }
    let distance = (x - ROOT.0) - ROOT.1;
    let [u, v] = [x, ROOT.0].map(|start| 1.0 / (start + f64::from(TERMS) - 0.5));
    let correction = distance * u * v * (u + v) * (7.0 / 960.0 * (u * u + v * v) - 1.0 / 24.0);
    let terms = (0..TERMS).map(f64::from).map(|k| distance / ((x + k) * (ROOT.0 + k)));
    // Kahan's summation.
    let (mut sum, mut excess) = ((distance * v).ln_1p() + correction, 0.0);
    for term in terms.rev() {
        let next = sum + (term - excess);
        (sum, excess) = (next, (next - sum) - (term - excess));
    }
    sum
}

/// The size of the terms whose difference is the result, where they may cancel.
pub fn size_of_terms(function: Function, x: f64) -> f64 {
    let is_reflected = matches!(function, Function::Lgamma | Function::Digamma) && x < 0.0;
    if is_reflected { oracle(function, 1.0 - x, 0.0).max(1.0) } else { 0.0 }
}

/// Numbers ever closer to each root, pole and border between formulas, from both sides.
fn delicate_operands<T: Tested>() -> (Vec<T>, Vec<T>) {
    let roots = [1.0, 2.0, ROOT.0, -0.504_083_008_264_455, -2.457_024_738_220_8, -2.747_682_646_727_41];
    let poles = [0.0, -1.0, -2.0, -17.0, -1000.0];
    let borders = [0.5, 0.625, 1.25, 4.0, 8.0, -0.5, -7.0, -4_194_304.5];
    let near = |x: f64| (1..=T::FRACTION_BITS as i32).flat_map(move |k| [-1.0, 1.0].map(|s| x + libm::ldexp(s, -k)));
    roots.into_iter().chain(poles).chain(borders).flat_map(near).map(|x| (T::nearest(x), T::nearest(0.0))).unzip()
}

#[test]
fn errors_are_within_bounds_beside_roots_and_poles() {
    for variant in variants() {
        for function in [Function::Lgamma, Function::Digamma] {
            check_errors::<f32>(variant, function, delicate_operands());
            check_errors::<f64>(variant, function, delicate_operands());
        }
    }
}

#[test]
fn special_values_are_those_of_jaxlib() {
    let (infinity, nan) = (f64::INFINITY, f64::NAN);
    let cases = [
        (0.0, infinity, -infinity),
        (-0.0, infinity, infinity),
        (-1.0, infinity, nan),
        (-1e20, infinity, nan),
        (infinity, infinity, infinity),
        (-infinity, infinity, nan),
        (nan, nan, nan),
    ];
    for variant in variants() {
        for (x, lgamma, digamma) in cases {
            for (function, expected) in [(Function::Lgamma, lgamma), (Function::Digamma, digamma)] {
                let single = (variant.single)(function).evaluate(x as f32, 0.0);
                for actual in [single.into(), (variant.double)(function).evaluate(x, 0.0)] {
                    assert!(actual == expected || actual.is_nan() && expected.is_nan(), "{function:?}({x}) = {actual}");
                }
            }
        }
    }
}
