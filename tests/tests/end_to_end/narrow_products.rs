//! Products whose operands are narrower than their sums.

use crate::support::{module, one_op, parameters};
use hlojit_test::{GuardPage, Test, Values};

/// A product in two layouts, which between them have each operand both ways.
fn products([lhs, rhs, result]: [&str; 3], [m, n, k]: [usize; 3]) -> impl Iterator<Item = Test> {
    let layouts = [(1, 0), (0, 1)];
    layouts.into_iter().map(move |(lhs_axis, rhs_axis)| {
        let lhs = format!("{lhs}[{}]", [format!("{k},{m}"), format!("{m},{k}")][lhs_axis]);
        let rhs = format!("{rhs}[{}]", [format!("{k},{n}"), format!("{n},{k}")][rhs_axis]);
        let axes = format!(", lhs_contracting_dims={{{lhs_axis}}}, rhs_contracting_dims={{{rhs_axis}}}");
        Test::new(one_op(&format!("{result}[{m},{n}]"), "dot", &[&lhs, &rhs], &axes)).guard_page(GuardPage::After)
    })
}

#[test]
fn small_integers_give_exact_sums_that_wrap() {
    let types = [
        ["s8", "s8", "s32"],
        ["u8", "u8", "u8"],
        ["s8", "u8", "s64"],
        ["s16", "s16", "s32"],
        ["s16", "s16", "s64"],
        ["s4", "u4", "s16"],
    ];
    types
        .into_iter()
        .flat_map(|types| products(types, [14, 19, 131]))
        .for_each(|test| test.values(Values::Extreme).assert_matches_interpreter());
}

#[test]
fn narrow_floats_are_read_as_they_are() {
    let types = [["bf16", "bf16", "f32"], ["f16", "f16", "f16"]];
    types
        .into_iter()
        .flat_map(|types| products(types, [14, 19, 1973]))
        .for_each(|test| test.values(Values::SmallIntegers).assert_matches_interpreter());
}

/// A product of `rows` with 64 by 48 weights that go through each of the types, from a slice of their array.
fn converted_weights(rows: usize, [stored, between, used]: [&str; 3]) -> Test {
    let parameters = parameters(&[&format!("{used}[{rows},64]"), &format!("{stored}[70,50]")]);
    let instructions = format!(
        "{parameters}
        a = {between}[70,50] convert(p1)
        b = {used}[70,50] convert(a)
        c = {used}[64,48] slice(b), slice={{[3:67], [1:49]}}
        r = {used}[{rows},48] dot(p0, c), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}"
    );
    Test::new(module("", &instructions)).values(Values::SmallIntegers)
}

#[test]
fn only_exact_conversions_are_left_to_the_product() {
    for types in [["s8", "u8", "s32"], ["s8", "u16", "s16"], ["u8", "s16", "s16"]] {
        converted_weights(16, types).assert_matches_interpreter();
    }
    converted_weights(171, ["s8", "bf16", "f32"]).assert_matches_interpreter();
    converted_weights(171, ["s8", "u8", "f32"]).assert_matches_interpreter();
    converted_weights(16, ["s16", "s8", "s16"]).values(Values::Extreme).assert_matches_interpreter();
}

#[test]
fn weights_need_no_converted_copy() {
    for [lhs, rhs, result] in [["bf16", "bf16", "bf16"], ["f16", "f16", "f32"]] {
        for rows in [1, 64] {
            let shapes = [format!("{lhs}[{rows},4096]"), format!("{rhs}[4096,4096]")];
            let axes = ", lhs_contracting_dims={1}, rhs_contracting_dims={0}";
            let text = one_op(&format!("{result}[{rows},4096]"), "dot", &[&shapes[0], &shapes[1]], axes);
            let executable = Test::new(text).options(|options| options.threads(2)).compile().unwrap();
            assert!(executable.scratch_bytes() < 4 << 20, "{shapes:?}");
        }
    }
}

#[test]
fn a_loop_may_read_a_transposed_copy_of_its_weights() {
    for (element, rows) in [("f32", 1), ("f64", 3), ("bf16", 16), ("s8", 21)] {
        let (x, w) = (format!("{element}[{rows},40]"), format!("{element}[40,40]"));
        let state = format!("(s32[], {x}, {w})");
        let computations = format!(
            "body {{
              s = {state} parameter(0)
              i = s32[] get-tuple-element(s), index=0
              x = {x} get-tuple-element(s), index=1
              w = {w} get-tuple-element(s), index=2
              one = s32[] constant(1)
              next = s32[] add(i, one)
              y = {x} dot(x, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{1}}
              z = {x} sign(y)
              ROOT t = {state} tuple(next, z, w)
            }}
            condition {{
              s = {state} parameter(0)
              i = s32[] get-tuple-element(s), index=0
              limit = s32[] constant(9)
              ROOT more = pred[] compare(i, limit), direction=LT
            }}"
        );
        let instructions = format!(
            "{}
            zero = s32[] constant(0)
            first = {state} tuple(zero, p0, p1)
            last = {state} while(first), condition=condition, body=body",
            parameters(&[&x, &w])
        );
        Test::new(module(&computations, &instructions)).values(Values::SmallIntegers).assert_matches_interpreter();
    }
}

#[test]
fn a_vector_times_scaled_weights_needs_no_copy_of_them() {
    for axis in [0, 1] {
        let instructions = format!(
            "{}
            wide = f32[520,520] convert(p1)
            scales = f32[520,520] broadcast(p2), dimensions={{1}}
            weights = f32[520,520] multiply(wide, scales)
            r = f32[520] dot(p0, weights), lhs_contracting_dims={{0}}, rhs_contracting_dims={{{axis}}}",
            parameters(&["f32[520]", "s8[520,520]", "f32[520]"])
        );
        let test = Test::new(module("", &instructions)).options(|options| options.threads(2));
        assert!(test.compile().unwrap().scratch_bytes() < 256 << 10);
        test.values(Values::SmallIntegers).assert_matches_interpreter();
    }
}
