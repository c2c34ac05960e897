//! The product of a matrix in compressed sparse rows and a dense one.

use crate::support::{module, one_op, parameters};
use hlojit::Array;
use hlojit_test::{Test, Tolerance, literal};

const TARGET: &str = ", custom_call_target=\"cpu_csr_sparse_dense_ffi\"";

/// Rows of 0 to 8 entries, whose columns scatter over the dense factor and a little beyond both its ends.
fn product(element: &str, index: &str, rows: usize, width: &str) -> Test {
    let (starts, columns) = (format!("{index}[{}]", rows + 1), format!("{index}[{}]", 4 * rows));
    let list = |numbers: Vec<i64>| Vec::from_iter(numbers.iter().map(i64::to_string)).join(", ");
    let body = format!(
        "{}starts = {starts} constant({{{}}})
         columns = {columns} constant({{{}}})
         r = {element}[{rows}{width}] custom-call(p0, starts, columns, p1){TARGET}",
        parameters(&[&format!("{element}[{}]", 4 * rows), &format!("{element}[11{width}]")]),
        list((0..=rows as i64).map(|row| 4 * row + row * row % 5).collect()),
        list((0..4 * rows as i64).map(|entry| entry * 7 % 13 - 1).collect()),
    );
    Test::new(module("", &body)).tolerance(Tolerance::new(1e-5, 1e-5))
}

#[test]
fn every_type_matches_the_interpreter() {
    for element in ["s32", "s64", "f32", "f64", "c64", "c128"] {
        for (index, width) in [("s32", ""), ("s64", ""), ("s32", ",39"), ("s64", ",3"), ("s32", ",0")] {
            product(element, index, 9, width).assert_matches_interpreter();
        }
    }
    product("f32", "s32", 0, ",2").assert_matches_interpreter();
}

#[test]
fn indices_out_of_range_reach_no_memory() {
    let arguments = [
        "f32[4] {1, 2, 3, 4}",
        "s64[5] {-9223372036854775808, 2, 1, 9223372036854775807, 0}",
        "s64[4] {1, 4294967296, -1, 0}",
        "f32[2] {10, 100}",
    ];
    let shapes = arguments.map(|text| text.split_once(' ').unwrap().0);
    let test = Test::new(one_op("f32[4]", "custom-call", &shapes, TARGET)).arguments(arguments.map(literal));
    test.assert_results(&[literal("f32[4] {100, 0, 40, 0}")]);
    test.assert_matches_interpreter();
}

#[test]
fn threads_do_not_change_the_bits() {
    let [one, several] = [1, 3].map(|count| product("f32", "s32", 400, ",21").options(|own| own.threads(count)).run());
    assert_eq!(one[0].bytes(), several[0].bytes());
}

#[test]
fn a_long_row_is_added_in_blocks() {
    // One at a time, each of the later terms would be lost beside the first.
    const ENTRIES: usize = 1 << 14;
    let values = Vec::from_iter((0..ENTRIES).map(|entry| if entry == 0 { 16_777_216.0f32 } else { 1.0 }));
    let text = one_op("f32[1]", "custom-call", &["f32[16384]", "s32[2]", "s32[16384]", "f32[1]"], TARGET);
    let test = Test::new(text).arguments([
        Array::from_slice(&[ENTRIES], &values).unwrap(),
        literal("s32[2] {0, 16384}"),
        Array::from_slice(&[ENTRIES], &[0; ENTRIES]).unwrap(),
        literal("f32[1] {1}"),
    ]);
    test.tolerance(Tolerance::relative(3e-4)).assert_matches_interpreter();
}

#[test]
fn shapes_that_do_not_fit_are_refused() {
    for (result, operands) in [
        ("f32[3]", ["f32[4]", "s32[3]", "s32[4]", "f32[5]"]),
        ("f32[2]", ["f32[4]", "s32[3]", "s32[3]", "f32[5]"]),
        ("f32[2]", ["f32[4]", "s32[3]", "s64[4]", "f32[5]"]),
        ("f32[2]", ["f32[4]", "s32[3]", "s32[4]", "f64[5]"]),
        ("f32[2,3]", ["f32[4]", "s32[3]", "s32[4]", "f32[5,2]"]),
        ("f32[0]", ["f32[4]", "s32[0]", "s32[4]", "f32[5]"]),
        ("f16[2]", ["f16[4]", "s32[3]", "s32[4]", "f16[5]"]),
    ] {
        let error = Test::new(one_op(result, "custom-call", &operands, TARGET)).compile().unwrap_err();
        assert!(error.message().contains("must take values"), "{error}");
    }
}
