//! The digamma function, which `libm` lacks.

use std::f64::consts::PI;

/// The positive root.
const ROOT: f64 = 1.461_632_144_968_362_2;
/// What rounding took from [`ROOT`].
const ROOT_ERROR: f64 = 9.549_995_429_965_697e-17;

/// How far the recurrence goes, so that the series has converged at its last term.
const STEPS: u32 = 16;

/// The coefficients of `1 / x`, `1 / x^2` and so on in the asymptotic series of `log(x) - digamma(x)`.
const SERIES: [f64; 12] = [
    1.0 / 2.0,
    1.0 / 12.0,
    0.0,
    -1.0 / 120.0,
    0.0,
    1.0 / 252.0,
    0.0,
    -1.0 / 240.0,
    0.0,
    1.0 / 132.0,
    0.0,
    -691.0 / 32760.0,
];

pub fn digamma(x: f64) -> f64 {
    let fraction = x - x.round();
    match x {
        0.0 => -1.0 / x,
        f64::INFINITY => x,
        ..0.0 if fraction == 0.0 => f64::NAN,
        ..0.0 => positive(1.0 - x) - PI / libm::tan(PI * fraction),
        _ => positive(x),
    }
}

/// Subtracts the formula at the root from that at `x` term by term, so that nothing cancels between them.
fn positive(x: f64) -> f64 {
    let distance = (x - ROOT) - ROOT_ERROR;
    let u = 1.0 / (x + f64::from(STEPS));
    let v = 1.0 / (ROOT + f64::from(STEPS));
    // `(v^n - u^n) / (v - u)` and `v^n`, for the term of degree `n`.
    let mut quotient = 1.0;
    let mut power = v;
    let mut series = 0.0;
    for coefficient in SERIES {
        series += coefficient * quotient;
        quotient = quotient * u + power;
        power *= v;
    }
    let far = libm::log1p(distance * v) + distance * u * v * series;
    (0..STEPS).rev().map(f64::from).fold(far, |sum, k| sum + distance / (ROOT + k) / (x + k))
}
