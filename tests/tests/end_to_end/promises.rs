//! The promises about results in `docs/numerics.md`.

use hlojit::{Array, ArrayShape, ElementType};
use hlojit_ir::op::{BinaryOp, UnaryOp};
use hlojit_test::{Test, Tolerance, Values, assert_close, literal};

const COMBINERS: &str = "
    add { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }
    add16 { a = bf16[] parameter(0) b = bf16[] parameter(1) ROOT c = bf16[] add(a, b) }
    max { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] maximum(a, b) }";

/// Asserts the result of `body`, whose parameters are `a`, `b`, `c` and `d`.
#[track_caller]
fn assert_gives(arguments: &[&str], body: &str, expected: &str) {
    let parameter = |(number, text): (usize, &&str)| {
        format!("{} = {} parameter({number})\n", ["a", "b", "c", "d"][number], text.split_once(' ').unwrap().0)
    };
    let parameters: String = arguments.iter().enumerate().map(parameter).collect();
    let test = Test::new(format!("{COMBINERS}\nENTRY main {{ {parameters} {body} }}"));
    test.arguments(arguments.iter().map(|text| literal(text))).assert_results(&[literal(expected)]);
}

#[test]
fn threads_change_no_bit() {
    let text = format!(
        "{COMBINERS}
         ENTRY main {{
           x = f32[301,517] parameter(0)
           zero = f32[] constant(0)
           y = tanh(x)
           all = f32[] reduce(y, zero), dimensions={{0,1}}, to_apply=add
           rows = f32[301] reduce(y, zero), dimensions={{1}}, to_apply=add
           columns = f32[517] reduce(y, zero), dimensions={{0}}, to_apply=add
           some = f32[33,517] slice(x), slice={{[0:33], [0:517]}}
           product = f32[301,33] dot(y, some), lhs_contracting_dims={{1}}, rhs_contracting_dims={{1}}
           ROOT r = tuple(y, all, rows, columns, product)
         }}"
    );
    let [one, two, seven] = [1, 2, 7].map(|count| Test::new(&text).options(|options| options.threads(count)).run());
    assert_close(&two, &one, Tolerance::EXACT);
    assert_close(&seven, &one, Tolerance::EXACT);
}

/// The calls of every elementwise function of floats, on `a` and `b`.
fn float_functions() -> impl Iterator<Item = String> {
    use {BinaryOp::*, UnaryOp::*};
    let unary = UnaryOp::ALL.iter().filter(|op| !matches!(op, Clz | Not | Popcnt));
    let binary = [Add, Atan2, Divide, Maximum, Minimum, Multiply, Power, Remainder, Subtract];
    unary.map(|op| format!("{}(a)", op.name())).chain(binary.map(|op| format!("{}(a, b)", op.name())))
}

/// The array repeated, or cut, to `length` elements.
fn cycled(array: &Array, length: usize) -> Array {
    let element = array.shape().element;
    let bytes: Vec<_> = array.bytes().iter().copied().cycle().take(length * element.size()).collect();
    Array::from_bytes(element, &[length], &bytes).unwrap()
}

#[test]
fn functions_give_the_same_bits_at_every_position_and_from_constants() {
    // Seven values fall in every lane of a vector in turn.
    let values = ["{0.3, -0.71, 1.9, 37.5, 1e-40, -0, inf}", "{1.7, 3, -0.4, 0.11, 2, nan, -5}"];
    let root = format!("ROOT r = tuple({})", Vec::from_iter(float_functions()).join(", "));
    for element in ["f32", "f64", "bf16"] {
        let [a, b] = values.map(|values| format!("{element}[7] constant({values})"));
        let constants = Test::new(format!("ENTRY main {{ a = {a} b = {b} {root} }}"));
        let folded = constants.options(|options| options.constant_folding(true)).run();
        for length in [1, 7, 18, 1031] {
            let shape = format!("{element}[{length}]");
            let test = Test::new(format!("ENTRY main {{ a = {shape} parameter(0) b = {shape} parameter(1) {root} }}"));
            let arguments = values.map(|values| cycled(&literal(&format!("{element}[7] {values}")), length));
            test.arguments(arguments).assert_results(&Vec::from_iter(folded.iter().map(|array| cycled(array, length))));
        }
    }
}

#[test]
fn every_operation_rounds() {
    assert_gives(&["f32[] 4097", "f32[] 16785408"], "r = subtract(multiply(a, a), b)", "f32[] 0");
    assert_gives(&["bf16[] 256", "bf16[] 1"], "r = add(add(a, b), b)", "bf16[] 256");
    assert_gives(&["f16[] 2048", "f16[] 1"], "r = add(add(a, b), b)", "f16[] 2048");
    assert_gives(&["f32[] 257"], "r = f32[] convert(bf16[] convert(a))", "f32[] 256");
}

#[test]
fn no_rewrite_changes_a_value() {
    assert_gives(&["f32[2] {inf, 1}"], "r = subtract(a, a)", "f32[2] {nan, 0}");
    assert_gives(&["f32[] inf"], "r = multiply(a, f32[] constant(0))", "f32[] nan");
    assert_gives(&["f32[] -0"], "r = divide(f32[] constant(1), add(a, f32[] constant(0)))", "f32[] inf");
    assert_gives(&["f32[] 1"], "big = f32[] constant(1e30) r = subtract(add(a, big), big)", "f32[] 0");
    assert_gives(&["f32[] 1e-45"], "r = add(a, a)", "f32[] 3e-45");
}

#[test]
fn long_sums_do_not_stall() {
    let sum = |element: &str, count: usize, combiner: &str| {
        format!(
            "all = {element}[{count}] broadcast(a), dimensions={{}}
             r = reduce(all, {element}[] constant(0)), dimensions={{0}}, to_apply={combiner}"
        )
    };
    assert_gives(&["f32[] 1"], &sum("f32", 1 << 25, "add"), "f32[] 33554432");
    assert_gives(&["bf16[] 1"], &sum("bf16", 1024, "add16"), "bf16[] 1024");
}

#[test]
fn minimum_and_maximum_propagate_nan() {
    let arguments = ["f32[5] {nan, 1, 2, inf, 3}", "f32[5] {1, nan, 2, nan, 3}"];
    for body in ["r = minimum(a, b)", "r = maximum(a, b)"] {
        assert_gives(&arguments, body, "f32[5] {nan, nan, 2, nan, 3}");
    }
    let body = "all = f32[99] pad(a, f32[] constant(7)), padding=60_34
                r = reduce(all, f32[] constant(-inf)), dimensions={0}, to_apply=max";
    assert_gives(&arguments, body, "f32[] nan");
}

#[test]
fn the_greatest_of_many_zeros_is_positive_if_any_is() {
    let body = "all = f32[99,3] pad(a, f32[] constant(-0)), padding=60_38x0_0
                greatest = f32[3] reduce(all, f32[] constant(-inf)), dimensions={0}, to_apply=max
                r = f32[3] divide(f32[3] constant({1, 1, 1}), greatest)";
    assert_gives(&["f32[1,3] {{0, -0, -1}}"], body, "f32[3] {inf, -inf, -inf}");
}

#[test]
fn integers_never_trap() {
    let arguments = ["s32[3] {7, -2147483648, -7}", "s32[3] {0, -1, 32}"];
    assert_gives(&arguments, "r = divide(a, b)", "s32[3] {-1, -2147483648, 0}");
    assert_gives(&arguments, "r = remainder(a, b)", "s32[3] {7, 0, -7}");
    assert_gives(&arguments, "r = shift-left(a, b)", "s32[3] {7, 0, 0}");
    assert_gives(&arguments, "r = shift-right-logical(a, b)", "s32[3] {7, 0, 0}");
    assert_gives(&arguments, "r = shift-right-arithmetic(a, b)", "s32[3] {7, -1, -1}");
    assert_gives(&["u8[] 9", "u8[] 0"], "r = divide(a, b)", "u8[] 255");
    assert_gives(&["f32[4] {nan, 1e30, -inf, -1.9}"], "r = s8[4] convert(a)", "s8[4] {0, 127, -128, -1}");
}

#[test]
fn indices_of_every_type_clamp_or_are_dropped() {
    // The last start, 298, does not fit in the narrow types.
    let indices = [("s8[] -128", 0), ("s8[] 127", 127), ("u8[] 200", 200), ("u64[] 18446744073709551615", 298)];
    for (index, start) in indices {
        let over = |body| format!("x = f32[300] iota(), iota_dimension=0\n{body}");
        let window = format!("f32[2] {{{start}, {}}}", start + 1);
        assert_gives(&[index], &over("r = f32[2] dynamic-slice(x, a), dynamic_slice_sizes={2}"), &window);
        let gather = "r = f32[2] gather(x, a), offset_dims={0}, collapsed_slice_dims={}, start_index_map={0},
                        index_vector_dim=0, slice_sizes={2}";
        assert_gives(&[index], &over(gather), &window);
    }
    let scatter = "r = f32[3] scatter(a, b, c), update_window_dims={}, inserted_window_dims={0},
                     scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add";
    assert_gives(&["f32[3] {0, 0, 0}", "s8[3] {-1, 1, 3}", "f32[3] {4, 5, 6}"], scatter, "f32[3] {0, 5, 0}");
}

#[test]
fn an_update_reads_its_source_before_writing_over_it() {
    let shape = ArrayShape::new(ElementType::S32, &[200]);
    for (from, to) in [(0, 1), (1, 0), (3, 40)] {
        let text = format!(
            "x = s32[200] parameter(0)
             to = s32[] parameter(1)
             y = s32[200] negate(x)
             part = s32[150] slice(y), slice={{[{from}:{}]}}
             r = s32[200] dynamic-update-slice(y, part, to)",
            from + 150
        );
        let arguments = [Values::Extreme.array(&shape, 1), literal(&format!("s32[] {to}"))];
        Test::new(text).arguments(arguments).assert_matches_interpreter();
    }
}

#[test]
fn reduce_precision_drops_the_bits_of_a_subnormal_where_they_lie() {
    let text = "bits = u16[3] parameter(0)
        x = f16[3] bitcast-convert(bits)
        y = reduce-precision(x), exponent_bits=11, mantissa_bits=8
        z = u16[3] bitcast-convert(y)";
    Test::new(text).arguments([literal("u16[3] {2, 7, 65535}")]).assert_results(&[literal("u16[3] {0, 8, 65535}")]);
}
