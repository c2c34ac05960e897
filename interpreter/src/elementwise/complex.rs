//! Complex numbers, computed in `f64` by formulas that avoid needless overflow and cancellation.
//!
//! The inverse functions follow W. Kahan, "Branch cuts for complex elementary functions" (1987).

use crate::scalar::Scalar;
use hlojit_ir::ElementType;
use hlojit_ir::op::{BinaryOp, UnaryOp};
use libm::{asinh, atan2, cos, cosh, expm1, hypot, log1p, sin, sinh};
use num_complex::{Complex64, c64};
use std::f64::consts::LN_2;

const ONE: Complex64 = Complex64::ONE;

pub fn unary(op: UnaryOp, z: Complex64) -> Complex64 {
    use UnaryOp::*;
    match op {
        Abs => abs(z).into(),
        Acos => {
            let (below, above) = roots_around_one(z);
            c64(2.0 * atan2(below.re, above.re), inverse_sinh(z, (above.conj() * below).im))
        }
        Acosh => {
            let (below, above) = (sqrt(z - 1.0), sqrt(z + 1.0));
            c64(inverse_sinh(z, (below.conj() * above).re), 2.0 * atan2(below.im, above.re))
        }
        Asin => {
            let (below, above) = roots_around_one(z);
            c64(atan2(z.re, (below * above).re), inverse_sinh(z, (below.conj() * above).im))
        }
        Asinh => over_i(unary(Asin, times_i(z))),
        Atan => over_i(unary(Atanh, times_i(z))),
        Atanh => (log_one_plus(z) - log_one_plus(-z)) * 0.5,
        Cos => unary(Cosh, times_i(z)),
        Cosh => hyperbolic(z, cosh, sinh),
        Exp => exp(z),
        Exp2 => exp2(z),
        Expm1 => {
            let half_sine = sin(z.im / 2.0);
            let result = exp(z);
            let near_zero = expm1(z.re) * cos(z.im) - 2.0 * half_sine * half_sine;
            c64(if z.re.abs() < 1.0 { near_zero } else { result.re - 1.0 }, result.im)
        }
        Imag => z.im.into(),
        Log => log(z),
        Log1p => log_one_plus(z),
        Log2 => log2(z),
        Logistic => divide(ONE, exp(-z) + 1.0),
        Negate => -z,
        Real => z.re.into(),
        Rsqrt => divide(ONE, sqrt(z)),
        Sign if z == Complex64::ZERO => z,
        Sign => {
            let scaled = z / z.re.abs().max(z.im.abs());
            scaled / abs(scaled)
        }
        Sin => over_i(unary(Sinh, times_i(z))),
        Sinh => hyperbolic(z, sinh, cosh),
        Sqrt => sqrt(z),
        Tan => over_i(tanh(times_i(z))),
        Tanh => tanh(z),
        _ => unreachable!("the verifier refuses {} of complex numbers", op.name()),
    }
}

pub fn binary(op: BinaryOp, element: ElementType, x: Complex64, y: Complex64) -> Complex64 {
    use BinaryOp::*;
    match op {
        Add => x + y,
        Atan2 => over_i(log(divide(y + times_i(x), sqrt(x * x + y * y)))),
        Divide => divide(x, y),
        Maximum | Minimum if x.is_nan() => x,
        Maximum if (x.re, x.im) >= (y.re, y.im) => x,
        Minimum if (x.re, x.im) <= (y.re, y.im) => x,
        Maximum | Minimum => y,
        Multiply => {
            // Each of the four products rounds before it is added.
            let rounded = |z| Scalar::from_complex(element, z).complex();
            rounded(y * x.re) + times_i(rounded(y * x.im))
        }
        Power if y == Complex64::ZERO || x == ONE => ONE,
        Power if x == Complex64::ZERO && y.re > 0.0 => Complex64::ZERO,
        Power if y.im == 0.0 => polar(libm::pow(abs(x), y.re), arg(x) * y.re),
        Power => exp(y * log(x)),
        Subtract => x - y,
        And | Complex | MulHi | Or | Remainder | ShiftLeft | ShiftRightArithmetic | ShiftRightLogical | Xor => {
            unreachable!("the verifier refuses {} of complex numbers", op.name())
        }
    }
}

fn abs(z: Complex64) -> f64 {
    hypot(z.re, z.im)
}

fn arg(z: Complex64) -> f64 {
    atan2(z.im, z.re)
}

fn times_i(z: Complex64) -> Complex64 {
    c64(-z.im, z.re)
}

fn over_i(z: Complex64) -> Complex64 {
    c64(z.im, -z.re)
}

/// A product in which an exact zero `factor` wins over an infinite `size`.
fn scale(size: f64, factor: f64) -> f64 {
    if factor == 0.0 { factor * 1f64.copysign(size) } else { size * factor }
}

fn polar(radius: f64, angle: f64) -> Complex64 {
    c64(scale(radius, cos(angle)), scale(radius, sin(angle)))
}

/// Smith's method, with the infinities and zeros of C's Annex G.
fn divide(x: Complex64, y: Complex64) -> Complex64 {
    let quotient = if y.re.abs() >= y.im.abs() {
        let ratio = y.im / y.re;
        c64(x.re + x.im * ratio, x.im - x.re * ratio) / (y.re + y.im * ratio)
    } else {
        let ratio = y.re / y.im;
        c64(x.re * ratio + x.im, x.im * ratio - x.re) / (y.re * ratio + y.im)
    };
    let unit = |part: f64| f64::from(part.is_infinite()).copysign(part);
    let direction = |z: Complex64| c64(unit(z.re), unit(z.im));
    let is_infinite = |z: Complex64| z.re.is_infinite() || z.im.is_infinite();
    if !(quotient.re.is_nan() && quotient.im.is_nan()) {
        quotient
    } else if y == Complex64::ZERO {
        x * f64::INFINITY.copysign(y.re)
    } else if is_infinite(x) && y.is_finite() {
        direction(x) * y.conj() * f64::INFINITY
    } else if x.is_finite() && is_infinite(y) {
        x * direction(y).conj() * 0.0
    } else {
        quotient
    }
}

fn sqrt(z: Complex64) -> Complex64 {
    if z.im.is_infinite() {
        return c64(f64::INFINITY, z.im);
    }
    if z == Complex64::ZERO {
        return c64(0.0, z.im);
    }
    // Scaling by an even power of two keeps the sum in the normal range.
    let root_of_scale = if abs(z) > 1.0 { 0.5 } else { libm::ldexp(1.0, 54) };
    let scaled = z * (root_of_scale * root_of_scale);
    let larger = ((scaled.re.abs() + abs(scaled)) / 2.0).sqrt() / root_of_scale;
    let smaller = z.im.abs() / (2.0 * larger);
    if z.re >= 0.0 { c64(larger, smaller.copysign(z.im)) } else { c64(smaller, larger.copysign(z.im)) }
}

/// The square roots of `1 - z` and `1 + z`, keeping the sign of a zero imaginary part.
fn roots_around_one(z: Complex64) -> (Complex64, Complex64) {
    (sqrt(-z + 1.0), sqrt(z + 1.0))
}

/// `asinh(x)` for an `x` that tends to `±|z|` as `z` grows, and so may have overflowed.
fn inverse_sinh(z: Complex64, x: f64) -> f64 {
    if x.is_infinite() { (log(z).re + LN_2).copysign(x) } else { asinh(x) }
}

/// Above this, `e^x` nears overflow and `e^-x` is negligible beside it.
const LARGE_EXPONENT: f64 = 700.0;

fn exp(z: Complex64) -> Complex64 {
    if z.re == f64::NEG_INFINITY && !z.im.is_finite() {
        return Complex64::ZERO;
    }
    if z.re > LARGE_EXPONENT { large_exp(z, 1.0) } else { polar(libm::exp(z.re), z.im) }
}

fn exp2(z: Complex64) -> Complex64 {
    if !z.re.is_finite() {
        return exp(z * LN_2);
    }
    // The whole power of two comes last, since a part may be finite where the magnitude is not.
    let whole = z.re.floor();
    let partial = polar(libm::exp2(z.re - whole), z.im * LN_2);
    c64(libm::ldexp(partial.re, whole as i32), libm::ldexp(partial.im, whole as i32))
}

/// `factor * e^z` in two steps, since a part may be finite where the magnitude is not.
fn large_exp(z: Complex64, factor: f64) -> Complex64 {
    let root = libm::exp(z.re / 2.0);
    let partial = polar(root * factor, z.im);
    c64(scale(root, partial.re), scale(root, partial.im))
}

/// `along(re) * cos(im) + i * across(re) * sin(im)`, where both functions are `sinh` or `cosh`.
fn hyperbolic(z: Complex64, along: fn(f64) -> f64, across: fn(f64) -> f64) -> Complex64 {
    if z.re.abs() > LARGE_EXPONENT {
        let result = large_exp(c64(z.re.abs(), z.im), 0.5);
        return c64(result.re * along(z.re).signum(), result.im * across(z.re).signum());
    }
    c64(scale(along(z.re), cos(z.im)), scale(across(z.re), sin(z.im)))
}

fn tanh(z: Complex64) -> Complex64 {
    if z.re.abs() > LARGE_EXPONENT / 2.0 {
        return c64(z.re.signum(), 0f64.copysign(sin(2.0 * z.im)));
    }
    let (growth, cosine) = (sinh(z.re), cos(z.im));
    c64(growth * cosh(z.re), sin(z.im) * cosine) / (growth * growth + cosine * cosine)
}

fn log(z: Complex64) -> Complex64 {
    let larger = z.re.abs().max(z.im.abs());
    let smaller = z.re.abs().min(z.im.abs());
    let real = match abs(z) {
        0.75..1.5 => log1p((larger - 1.0) * (larger + 1.0) + smaller * smaller) / 2.0,
        f64::INFINITY => libm::log(abs(z * 0.5)) + LN_2,
        ..f64::MIN_POSITIVE => libm::log(abs(z * libm::ldexp(1.0, 54))) - 54.0 * LN_2,
        radius => libm::log(radius),
    };
    c64(real, arg(z))
}

fn log2(z: Complex64) -> Complex64 {
    let result = log(z) / LN_2;
    // On an axis the magnitude is exact, and so is the logarithm of a power of two.
    if z.re == 0.0 || z.im == 0.0 { c64(libm::log2(abs(z)), result.im) } else { result }
}

fn log_one_plus(z: Complex64) -> Complex64 {
    if abs(z) < 0.5 { c64(log1p(z.re * (2.0 + z.re) + z.im * z.im) / 2.0, arg(z + 1.0)) } else { log(z + 1.0) }
}
