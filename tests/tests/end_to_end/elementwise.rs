//! Elementwise arithmetic and conversions on every real type.

use crate::support::module_of_results;
use hlojit::{Array, ArrayShape, ElementType};
use hlojit_ir::ElementKind;
use hlojit_test::{Test, Tolerance, Values};

fn real_types() -> impl Iterator<Item = ElementType> {
    ElementType::ALL.iter().copied().filter(|element| !element.is_complex())
}

/// A test of these operations on `x` and `y`, in a loop with a remainder.
fn operations(element: ElementType, unary: &[&str], binary: &[&str], directions: &[&str]) -> Test {
    let (shape, flags) = (format!("{element}[201]"), "pred[201]".to_owned());
    let mut results: Vec<_> = unary.iter().map(|op| (shape.clone(), format!("{op}(x)"))).collect();
    results.extend(binary.iter().map(|op| (shape.clone(), format!("{op}(x, y)"))));
    results.extend(directions.iter().map(|direction| (flags.clone(), format!("compare(x, y), direction={direction}"))));
    Test::new(module_of_results(&format!("x = {shape} parameter(0)\ny = {shape} parameter(1)"), &results))
}

#[test]
fn integer_arithmetic_is_exact() {
    let arithmetic = ["add", "subtract", "multiply", "divide", "remainder", "minimum", "maximum"];
    let bitwise = ["and", "or", "xor", "shift-left", "shift-right-logical", "shift-right-arithmetic"];
    for element in real_types().filter(|element| element.is_integer()) {
        let unary = ["not", "negate", "popcnt", "count-leading-zeros", "abs", "sign"];
        let unary = if element.kind() == ElementKind::Signed { &unary } else { &unary[..4] };
        let test = operations(element, unary, &[&arithmetic[..], &bitwise].concat(), &["EQ", "LT", "GE"]);
        test.values(Values::Extreme).assert_matches_interpreter();
    }
    let logic = ["and", "or", "xor", "minimum", "maximum"];
    operations(ElementType::Pred, &["not"], &logic, &["EQ", "NE", "LT", "GE"]).assert_matches_interpreter();
}

#[test]
fn float_arithmetic_rounds_correctly() {
    let unary = ["negate", "abs", "sign", "floor", "ceil", "round-nearest-even", "round-nearest-afz", "sqrt"];
    let binary = ["add", "subtract", "minimum", "maximum", "multiply", "divide", "remainder"];
    for element in real_types().filter(|element| element.is_float()) {
        let (unary, binary) = match element {
            // Without a NaN, an invalid operation gives a zero of either sign.
            ElementType::F4E2M1Fn => (&unary[..7], &binary[..5]),
            // A product or quotient can underflow `f32` and become NaN, which it does not in the interpreter's `f64`.
            ElementType::F8E8M0Fnu => (&unary[..], &binary[..4]),
            _ => (&unary[..], &binary[..]),
        };
        operations(element, unary, binary, &["NE", "LE", "GT"]).values(Values::Extreme).assert_matches_interpreter();
    }
}

#[test]
fn mathematical_functions_are_close() {
    let unary = ["exponential", "log", "log-plus-one", "logistic", "tanh", "sine", "cosine", "erf", "cbrt", "rsqrt"];
    for (element, bound) in [(ElementType::Bf16, 8e-3), (ElementType::F32, 1e-6), (ElementType::F64, 2e-15)] {
        let test = operations(element, &unary, &["atan2", "power"], &[]);
        test.tolerance(Tolerance::relative(bound)).assert_matches_interpreter();
    }
}

/// Every bit pattern of a type of up to eight bits, or else a sample.
fn patterns(element: ElementType) -> Array {
    if element.bits() > 8 {
        return Values::Extreme.array(&ArrayShape::new(element, &[512]), 0);
    }
    let bytes: Vec<u8> = (0..=u8::MAX >> (8 - element.bits())).cycle().take(256).collect();
    Array::from_bytes(element, &[256], &bytes).unwrap()
}

fn assert_converts(x: Array, targets: impl Iterator<Item = ElementType>) {
    let result = |to: ElementType| (format!("{to}[{}]", x.shape().dims[0]), "convert(x)".to_owned());
    let text = module_of_results(&format!("x = {} parameter(0)", x.shape()), &targets.map(result).collect::<Vec<_>>());
    Test::new(text).arguments([x]).assert_matches_interpreter();
}

#[test]
fn every_type_converts_to_every_other() {
    real_types().for_each(|from| assert_converts(patterns(from), real_types()));
}

#[test]
fn every_half_converts_to_single() {
    let bytes: Vec<u8> = (0..=u16::MAX).flat_map(u16::to_ne_bytes).collect();
    for from in [ElementType::F16, ElementType::Bf16] {
        assert_converts(Array::from_bytes(from, &[1 << 16], &bytes).unwrap(), [ElementType::F32].into_iter());
    }
}

#[test]
fn narrowing_and_widening_again_rounds_once() {
    // Every exponent, with a half of each format's last place among the low bits, and the numbers next to those.
    let near = |bits: u32| [bits.wrapping_sub(1), bits, bits + 1];
    let mantissas = (11..23).flat_map(|place| [1 << place, 3 << place, u32::MAX << place].map(|bits| bits & 0x7f_ffff));
    let singles = mantissas.flat_map(|mantissa| (0..512).flat_map(move |head| near(head << 23 | mantissa)));
    let x = Array::from_slice(&[12 * 3 * 512 * 3], &Vec::from_iter(singles.map(f32::from_bits))).unwrap();
    for narrow in real_types().filter(|element| element.is_float() && element.bits() < 32) {
        let (shape, length) = (x.shape(), x.shape().dims[0]);
        let text = format!("x = {shape} parameter(0)\n n = {narrow}[{length}] convert(x)\n y = {shape} convert(n)");
        Test::new(text).arguments([x.clone()]).assert_matches_interpreter();
    }
}

#[test]
fn chains_of_narrow_floats_round_at_every_step() {
    let bytes = |step: u16| Vec::from_iter((0..=u16::MAX).flat_map(|bits| bits.wrapping_mul(step).to_ne_bytes()));
    for element in [ElementType::F16, ElementType::Bf16] {
        let arguments = [1, 40_503].map(|step| Array::from_bytes(element, &[1 << 16], &bytes(step)).unwrap());
        let shape = arguments[0].shape().to_string();
        let unary = ["negate", "abs", "floor", "ceil", "round-nearest-even", "sqrt"].map(|op| format!("{op}(x)"));
        let binary = ["minimum", "maximum", "subtract", "multiply", "divide"].map(|op| format!("{op}(x, y)"));
        for first in unary.into_iter().chain(binary) {
            let results = [(shape.clone(), first), (shape.clone(), "add(r0, y)".to_owned())];
            let text = module_of_results(&format!("x = {shape} parameter(0)\ny = {shape} parameter(1)"), &results);
            Test::new(text).arguments(arguments.clone()).assert_matches_interpreter();
        }
    }
}

#[test]
fn division_by_a_constant_is_exact() {
    for element in real_types().filter(|element| element.is_integer() && element.bits() >= 4) {
        let is_signed = element.kind() == ElementKind::Signed;
        let max = (1_i128 << (element.bits() - u32::from(is_signed))) - 1;
        let min = if is_signed { -max - 1 } else { 0 };
        let divisors = [0, 1, -1, 2, 3, -4, 5, 7, -7, 10, 255, 641, 1_000_003, max / 2, max / 2 + 2, max, min];
        let (shape, mut results) = (format!("{element}[301]"), Vec::new());
        for divisor in divisors.into_iter().filter(|divisor| (min..=max).contains(divisor)) {
            let divisor = format!("{shape} broadcast({element}[] constant({divisor}))");
            results.extend(["divide", "remainder"].map(|op| (shape.clone(), format!("{op}(x, {divisor})"))));
        }
        let module = module_of_results(&format!("x = {shape} parameter(0)"), &results);
        Test::new(module).values(Values::Extreme).assert_matches_interpreter();
    }
}
