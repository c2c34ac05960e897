//! `bitcast` under layouts.

use crate::support::one_op;
use hlojit_test::{Test, literal};

fn bitcast(from: &str, to: &str) -> Test {
    Test::new(one_op(to, "bitcast", &[from], ""))
}

#[test]
fn a_column_major_array_is_read_by_columns() {
    bitcast("s32[2,3]{0,1}", "s32[6]")
        .arguments([literal("s32[2,3] {{1, 2, 3}, {4, 5, 6}}")])
        .assert_results(&[literal("s32[6] {1, 4, 2, 5, 3, 6}")]);
}

#[test]
fn layouts_and_types_match_the_interpreter() {
    for (from, to) in [
        ("f32[2,3,4]{1,0,2}", "f32[4,3,2]{0,2,1}"),
        ("f32[6,4]", "s32[3,8]{0,1}"),
        ("u32[3,5]{0,1}", "u8[6,10]{0,1}"),
        ("u16[3,4]{0,1}", "u64[3]"),
        ("c64[3,4]{0,1}", "c64[2,6]{0,1}"),
        ("c128[3,2]{0,1}", "c64[4,3]{0,1}"),
        ("f32[0,3]{0,1}", "u8[5,0]"),
        ("f32[2,3]{1,0:T(8,128)}", "f32[3,2]{0,1:T(8,128)S(1)}"),
        ("f32[2,8,3]{2,1,0:T(8,128)}", "f32[16,3]{1,0:T(8,128)}"),
    ] {
        bitcast(from, to).assert_matches_interpreter();
    }
}

#[test]
fn tiles_that_move_elements_are_refused() {
    for to in ["f32[16]{0}", "f32[2,8]{1,0:T(2,2)}", "f32[4,4]{1,0:T(4,2)}"] {
        let error = bitcast("f32[4,4]{1,0:T(2,2)}", to).compile().unwrap_err();
        assert!(error.to_string().contains("under other tiles"), "{error}");
    }
}
