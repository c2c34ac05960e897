//! Elementwise arithmetic and conversions on every real type.

use crate::support::{combiner, module, module_of_results, one_op};
use hlojit::{Array, ArrayShape, ElementType};
use hlojit_ir::ElementKind;
use hlojit_test::{Test, Tolerance, Values, literal};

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
            _ => (&unary[..], &binary[..]),
        };
        operations(element, unary, binary, &["NE", "LE", "GT"]).values(Values::Extreme).assert_matches_interpreter();
    }
}

#[test]
fn mathematical_functions_are_close() {
    let unary = ["exponential", "log", "log-plus-one", "logistic", "tanh", "sine", "cosine", "erf", "cbrt", "rsqrt"];
    let unary = [&unary[..], &["exp2", "log2"]].concat();
    for (element, bound) in [(ElementType::Bf16, 8e-3), (ElementType::F32, 1e-6), (ElementType::F64, 2e-15)] {
        let test = operations(element, &unary, &["atan2", "power"], &[]);
        test.tolerance(Tolerance::relative(bound)).assert_matches_interpreter();
    }
}

fn fma(shape: &str) -> Test {
    Test::new(one_op(shape, "fma", &[shape; 3], ""))
}

/// Checks the results of compiled code, and that the interpreter has the same.
fn assert_gives(test: Test, arguments: &[String], expected: &str) {
    let test = test.arguments(arguments.iter().map(|text| literal(text)));
    test.assert_results(&[literal(expected)]);
    test.assert_matches_interpreter();
}

#[test]
fn fma_matches_the_interpreter_in_every_float_type() {
    for element in real_types().filter(|element| element.is_float()) {
        fma(&format!("{element}[2001]")).values(Values::Extreme).assert_matches_interpreter();
        fma(&format!("{element}[2001]")).assert_matches_interpreter();
    }
}

#[test]
fn fma_rounds_once() {
    // Each product is a tie, which the addend breaks from beyond the digits of any wider type, or is out of range.
    for (element, operands, expected) in [
        ("f64", ["134217729", "134217729", "-18014398777917440"], "1"),
        ("f32", ["4097", "4097", "1e-30"], "16785410"),
        ("f16", ["3", "683", "6e-8"], "2050"),
        ("f16", ["7", "293", "-6e-8"], "2050"),
        ("bf16", ["7", "37", "-1e-30"], "258"),
        ("bf16", ["-9", "29", "-1e-30"], "-262"),
        ("bf16", ["1.7014118e38", "2", "-1.7014118e38"], "1.7014118e38"),
        ("f8e5m2", ["96", "96", "1.53e-5"], "10240"),
        ("f8e8m0fnu", ["1e-30", "1e-30", "6e-39"], "6e-39"),
    ] {
        let array = |value: &str| format!("{element}[19] {{{}}}", [value; 19].join(", "));
        assert_gives(fma(&format!("{element}[19]")), &operands.map(array), &array(expected));
        let constants = operands.map(|value| format!("{element}[] constant({value})")).join(", ");
        assert_gives(Test::new(format!("r = {element}[] fma({constants})")), &[], &format!("{element}[] {expected}"));
    }
}

#[test]
fn exp2_and_log2_are_exact_on_powers_of_two() {
    let ranges = [("f16", -24..16), ("bf16", -133..128), ("f32", -149..128), ("f64", -1074..1024)];
    for (element, range) in ranges.into_iter().chain([("c64", -149..128), ("c128", -1074..1024)]) {
        let shape = format!("{element}[{}]", range.len());
        let array = |number: fn(i32) -> f64| {
            let part = range.clone().map(|exponent| format!("{:e}", number(exponent)));
            let elements = part.map(|re| if element.starts_with('c') { format!("({re}, 0)") } else { re });
            format!("{shape} {{{}}}", Vec::from_iter(elements).join(", "))
        };
        let exponents = array(f64::from);
        let powers = array(|exponent| 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2));
        for (op, operand, expected) in [("exp2", &exponents, &powers), ("log2", &powers, &exponents)] {
            assert_gives(Test::new(one_op(&shape, op, &[&shape], "")), std::slice::from_ref(operand), expected);
        }
    }
}

#[test]
fn gamma_functions_are_close() {
    for (element, bound) in [("bf16", 8e-3), ("f16", 1e-3), ("f32", 1e-6), ("f64", 2e-15)] {
        for target in ["cpu_lgamma_ffi", "cpu_digamma_ffi"] {
            let shape = format!("{element}[3,67]");
            let test =
                || Test::new(one_op(&shape, "custom-call", &[&shape], &format!(", custom_call_target=\"{target}\"")));
            for test in [test(), test().values(Values::Extreme)] {
                test.tolerance(Tolerance::new(4.0 * bound, 4.0 * bound)).assert_matches_interpreter();
            }
        }
    }
}

#[test]
fn underflow_gives_the_least_number_of_a_type_without_zero() {
    let ones = |value: &str| format!("f8e8m0fnu[20] {{{}}}", [value; 20].join(", "));
    let (tiny, huge) = ("1e-30", "1e30");
    for (operation, second) in [
        ("f8e8m0fnu[20] multiply(x, y)", tiny),
        ("f8e8m0fnu[20] divide(x, y)", huge),
        ("f8e8m0fnu[20] power(x, y)", huge),
        ("f8e8m0fnu[20] atan2(x, y)", huge),
        ("f8e8m0fnu[20] dot(x, y), lhs_batch_dims={0}, rhs_batch_dims={0}", tiny),
        ("f8e8m0fnu[] dot(x, y), lhs_contracting_dims={0}, rhs_contracting_dims={0}", tiny),
        ("f8e8m0fnu[] reduce(x, f8e8m0fnu[] constant(1)), dimensions={0}, to_apply=multiply", tiny),
    ] {
        let body = format!("x = f8e8m0fnu[20] parameter(0)\ny = f8e8m0fnu[20] parameter(1)\nr = {operation}");
        let test = Test::new(module(&combiner("multiply", "f8e8m0fnu"), &body));
        let least = if operation.contains("[20]") { ones("6e-39") } else { "f8e8m0fnu[] 6e-39".into() };
        assert_gives(test, &[ones(tiny), ones(second)], &least);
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

/// The declaration of a function is all that the verifier reads, so this finds one that promises more than is written.
#[test]
fn each_unary_function_runs_on_each_kind_of_element_that_it_is_declared_for() {
    for op in hlojit_ir::op::UnaryOp::ALL {
        let texts = ["pred", "s32", "f64", "c128"].map(|ty| format!("x = {ty}[] parameter(0)\n y = {}(x)", op.name()));
        let valid = Vec::from_iter(texts.iter().filter(|text| hlojit::Module::parse(text).is_ok()));
        assert!(!valid.is_empty(), "{} takes nothing", op.name());
        for text in valid {
            Test::new(text).tolerance(Tolerance::new(1e-12, 1e-12)).assert_matches_interpreter();
        }
    }
}
