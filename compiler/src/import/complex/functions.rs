//! Functions of complex numbers that neither overflow nor cancel needlessly. All but [`abs`] take parts in `f64`.
//!
//! Every branch is computed, so where cases differ the formulas choose the argument of a costly function, not its
//! result. Branch cuts follow W. Kahan, "Branch cuts for complex elementary functions" (1987).

use super::formula::{Complex, Real, complex};
use hlojit_ir::ElementType;
use hlojit_ir::op::Direction::{self, Eq, Ge, Gt, Lt};
use hlojit_ir::op::{BinaryOp, UnaryOp};
use std::f64::consts::{LN_2, LOG2_E};

/// Above this, `e^x` is kept as two factors, since its product with a sine may be finite when it is not.
const LARGE_EXPONENT: f64 = 700.0;

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

pub(super) fn abs(z: Complex) -> Real {
    // Beyond `2^±limit`, a scale of `2^∓shift` brings the square of the greater part into the normal range.
    let (limit, shift) = if z.re.element() == ElementType::F32 { (40, 90) } else { (450, 600) };
    let z = z.map(Real::abs);
    let is_huge = z.re.is(Gt, power_of_two(limit)) | z.im.is(Gt, power_of_two(limit));
    let is_tiny = z.re.is(Lt, power_of_two(-limit)) & z.im.is(Lt, power_of_two(-limit));
    let scale = |by: i32| z.re.constant(1.0).unless(is_huge, power_of_two(-by)).unless(is_tiny, power_of_two(by));
    let squares = z.map(|part| part * scale(shift)).map(|part| part * part);
    let length = (squares.re + squares.im).apply(UnaryOp::Sqrt) * scale(-shift);
    length.unless(z.re.is(Eq, f64::INFINITY) | z.im.is(Eq, f64::INFINITY), f64::INFINITY)
}

fn arg(z: Complex) -> Real {
    z.im.combine(BinaryOp::Atan2, z.re)
}

pub(super) fn sign(z: Complex) -> Complex {
    let scaled = z.map(|part| part / z.extent());
    scaled.map(|part| part / abs(scaled)).unless(z.is_zero(), z)
}

/// Smith's method, with the infinities and zeros of C's Annex G.
pub(super) fn divide<'a>(x: Complex<'a>, y: Complex<'a>) -> Complex<'a> {
    let is_huge = |z: Complex<'a>| z.extent().is(Ge, power_of_two(1023));
    let scale = x.re.constant(1.0).unless(is_huge(x) | is_huge(y), 0.5);
    // A quarter turn of both numbers makes the real part of the divisor its greater one.
    let is_steep = y.re.abs().is(Lt, y.im.abs());
    let [a, b] = [x, y].map(|z| z.unless(is_steep, z.over_i()).map(|part| part * scale));
    let ratio = b.im / b.re;
    let quotient = complex(a.re + a.im * ratio, a.im - a.re * ratio).map(|part| part / (b.re + b.im * ratio));

    let infinity = x.re.constant(f64::INFINITY);
    let direction = |z: Complex<'a>| z.map(|part| part.constant(0.0).unless(part.is_infinite(), 1.0).times_sign(part));
    let grows = x.is_infinite() & y.is_finite();
    let vanishes = x.is_finite() & y.is_infinite();
    let heading = x.unless(grows, direction(x)) * y.unless(vanishes, direction(y)).conjugate();
    let limit = quotient
        .unless(grows | vanishes, heading.map(|part| part * infinity.unless(vanishes, 0.0)))
        .unless(y.is_zero(), x.map(|part| part * infinity.times_sign(y.re)));
    quotient.unless(quotient.re.is_nan() & quotient.im.is_nan(), limit)
}

pub(super) fn sqrt(z: Complex) -> Complex {
    let root_of_scale = z.re.constant(power_of_two(54)).unless(z.extent().is(Gt, 1.0), 0.5);
    let scaled = z.map(|part| part * (root_of_scale * root_of_scale));
    let greater = ((scaled.re.abs() + abs(scaled)) * 0.5).apply(UnaryOp::Sqrt) / root_of_scale;
    let lesser = (z.im.abs() / (greater * 2.0)).unless(z.is_zero(), 0.0);
    let root = complex(greater, lesser).unless(z.re.is(Lt, 0.0), complex(lesser, greater));
    let root = root.map(|part| part.unless(z.im.is_infinite(), f64::INFINITY));
    complex(root.re, root.im.times_sign(z.im))
}

/// `factor` times two sizes that are not negative. An exact zero wins over an infinite size.
fn grown<'a>(factor: Real<'a>, sizes: [Real<'a>; 2]) -> Real<'a> {
    (factor * sizes[0] * sizes[1]).unless(factor.is(Eq, 0.0), factor)
}

fn unit(angle: Real) -> Complex {
    complex(angle.apply(UnaryOp::Cos), angle.apply(UnaryOp::Sin))
}

/// Two factors of `e^x`.
fn exp_factors(x: Real) -> [Real; 2] {
    let is_large = x.is(Gt, LARGE_EXPONENT);
    let first = x.unless(is_large, x * 0.5).apply(UnaryOp::Exp);
    [first, x.constant(1.0).unless(is_large, first)]
}

fn polar<'a>(radius: [Real<'a>; 2], angle: Real<'a>) -> Complex<'a> {
    unit(angle).map(|part| grown(part, radius))
}

/// An exponential of `z`, from its `radius` and `angle`.
fn exp_with<'a>(z: Complex<'a>, radius: [Real<'a>; 2], angle: Real<'a>) -> Complex<'a> {
    let has_no_direction = z.re.is(Eq, f64::NEG_INFINITY) & z.im.is_finite().apply(UnaryOp::Not);
    polar(radius, angle).unless(has_no_direction, z.constant(0.0))
}

pub(super) fn exp(z: Complex) -> Complex {
    exp_with(z, exp_factors(z.re), z.im)
}

pub(super) fn exp2(z: Complex) -> Complex {
    // Splitting off a whole exponent keeps both factors exact.
    const GREATEST: i32 = f64::MAX_EXP - 1;
    let is_large = z.re.is(Gt, f64::from(GREATEST));
    let rest = z.re.unless(is_large, z.re - f64::from(GREATEST)).apply(UnaryOp::Exp2);
    exp_with(z, [rest, z.re.constant(1.0).unless(is_large, power_of_two(GREATEST))], z.im * LN_2)
}

pub(super) fn expm1(z: Complex) -> Complex {
    let (whole, half_sine) = (exp(z), (z.im * 0.5).apply(UnaryOp::Sin));
    let near_zero = z.re.apply(UnaryOp::Expm1) * unit(z.im).re - half_sine * half_sine * 2.0;
    complex((whole.re - 1.0).unless(z.re.abs().is(Lt, 1.0), near_zero), whole.im)
}

/// `sinh |x|` and `cosh x`, each as two factors, from one exponential.
fn hyperbolic_factors(x: Real) -> [[Real; 2]; 2] {
    let is_large = x.abs().is(Gt, LARGE_EXPONENT);
    let excess = x.abs().unless(is_large, x.abs() * 0.5).apply(UnaryOp::Expm1);
    let (growth, one) = (excess + 1.0, x.constant(1.0));
    let doubled = [(excess + excess / growth).unless(is_large, growth), growth + one / growth];
    doubled.map(|double| [double * 0.5, one.unless(is_large, growth)])
}

pub(super) fn sinh(z: Complex) -> Complex {
    let ([sinh, cosh], turn) = (hyperbolic_factors(z.re), unit(z.im));
    complex(grown(turn.re, sinh).times_sign(z.re), grown(turn.im, cosh))
}

pub(super) fn cosh(z: Complex) -> Complex {
    let ([sinh, cosh], turn) = (hyperbolic_factors(z.re), unit(z.im));
    complex(grown(turn.re, cosh), grown(turn.im, sinh).times_sign(z.re))
}

pub(super) fn tanh(z: Complex) -> Complex {
    let [[sinh, _], [cosh, _]] = hyperbolic_factors(z.re);
    let turn = unit(z.im);
    let value = complex(sinh * cosh, turn.im * turn.re).map(|part| part / (sinh * sinh + turn.re * turn.re));
    let limit = complex(z.re.constant(1.0), z.re.constant(0.0).times_sign(turn.im * turn.re));
    let value = value.unless(z.re.abs().is(Gt, LARGE_EXPONENT / 2.0), limit);
    complex(value.re.times_sign(z.re), value.im)
}

/// A logarithm, and its value at `e`.
type Base = (UnaryOp, f64);

const NATURAL: Base = (UnaryOp::Log, 1.0);
const BINARY: Base = (UnaryOp::Log2, LOG2_E);

/// The logarithm of `z`, given `|z|^2 - 1` in a form that is accurate near the unit circle.
fn log_with<'a>(z: Complex<'a>, excess: Real<'a>, (logarithm, scale): Base) -> Complex<'a> {
    let greater = z.extent();
    let lesser = z.re.abs().combine(BinaryOp::Minimum, z.im.abs());
    // No power of two but 1 is near, so that the others have the exact real logarithm.
    let is_near = greater.is(Gt, 0.5) & greater.is(Lt, 1.5);
    let ratio = (lesser / greater).unless(lesser.is(Eq, greater), 1.0);
    let coarse = greater.unless(is_near, 1.0).apply(logarithm);
    let fine = (ratio * ratio).unless(is_near, excess).apply(UnaryOp::Log1p) * (0.5 * scale);
    complex((coarse + fine).unless(z.is_infinite(), f64::INFINITY), arg(z) * scale)
}

/// `|z|^2 - 1`.
fn excess_over_unit_circle(z: Complex) -> Real {
    let greater = z.extent();
    let lesser = z.re.abs().combine(BinaryOp::Minimum, z.im.abs());
    (greater - 1.0) * (greater + 1.0) + lesser * lesser
}

pub(super) fn log(z: Complex) -> Complex {
    log_with(z, excess_over_unit_circle(z), NATURAL)
}

pub(super) fn log2(z: Complex) -> Complex {
    log_with(z, excess_over_unit_circle(z), BINARY)
}

pub(super) fn log1p(z: Complex) -> Complex {
    log_with(z.plus(1.0), z.re * (z.re + 2.0) + z.im * z.im, NATURAL)
}

pub(super) fn power<'a>(base: Complex<'a>, exponent: Complex<'a>) -> Complex<'a> {
    let (logarithm, is_real) = (log(base), exponent.im.is(Eq, 0.0));
    let product = exponent * logarithm;
    // A real exponent takes the real power, which does not magnify the logarithm's rounding error.
    let [first, second] = exp_factors(product.re);
    let radius = [first.unless(is_real, abs(base).combine(BinaryOp::Power, exponent.re)), second.unless(is_real, 1.0)];
    polar(radius, product.im.unless(is_real, exponent.re * logarithm.im))
        .unless(base.is_zero() & exponent.re.is(Gt, 0.0), base.constant(0.0))
        .unless(exponent.is_zero() | base.equals(base.constant(1.0)), base.constant(1.0))
}

pub(super) fn atan2<'a>(y: Complex<'a>, x: Complex<'a>) -> Complex<'a> {
    log(divide(x + y.times_i(), sqrt(x * x + y * y))).over_i()
}

/// `asinh(x)` for an `x` that nears `±|z|` as `z` grows, and so may have overflowed.
fn asinh_of_size<'a>(x: Real<'a>, z: Complex<'a>) -> Real<'a> {
    x.apply(UnaryOp::Asinh).unless(x.is_infinite(), (log(z).re + LN_2).times_sign(x))
}

pub(super) fn asin(z: Complex) -> Complex {
    let (below, above) = (sqrt((-z).plus(1.0)), sqrt(z.plus(1.0)));
    complex(arg(complex((below * above).re, z.re)), asinh_of_size((below.conjugate() * above).im, z))
}

pub(super) fn acos(z: Complex) -> Complex {
    let (below, above) = (sqrt((-z).plus(1.0)), sqrt(z.plus(1.0)));
    complex(arg(complex(above.re, below.re)) * 2.0, asinh_of_size((above.conjugate() * below).im, z))
}

pub(super) fn acosh(z: Complex) -> Complex {
    let (below, above) = (sqrt(z.plus(-1.0)), sqrt(z.plus(1.0)));
    complex(asinh_of_size((below.conjugate() * above).re, z), arg(complex(above.re, below.im)) * 2.0)
}

pub(super) fn atanh(z: Complex) -> Complex {
    (log1p(z) + -log1p(-z)).map(|part| part * 0.5)
}

/// The greater (`Gt`) or lesser (`Lt`) number, by real and then imaginary part. A NaN in `x` wins.
pub(super) fn extreme<'a>(direction: Direction, x: Complex<'a>, y: Complex<'a>) -> Complex<'a> {
    let wins_tie = x.re.is(Eq, y.re) & (x.im.is(direction, y.im) | x.im.is(Eq, y.im));
    y.unless(x.re.is(direction, y.re) | wins_tie | x.re.is_nan() | x.im.is_nan(), x)
}
