//! Operations that rearrange elements, at fixed and at computed coordinates.

use crate::support::{combiner, module};
use hlojit_test::{Test, assert_matches_interpreter, literal};

#[test]
fn a_chain_of_movements_needs_no_array_between() {
    let test = Test::new(module(
        "",
        "x = s16[60,70] parameter(0)
         filler = s16[] parameter(1)
         a = s16[70,60] transpose(x), dimensions={1,0}
         b = s16[100,42] reshape(a)
         c = s16[100,42] reverse(b), dimensions={1}
         d = s16[33,20] slice(c), slice={[1:100:3], [2:42:2]}
         e = s16[66,21] pad(d, filler), padding=-1_2_1x3_-2
         f = s16[66,2,21] broadcast(e), dimensions={0,2}",
    ));
    test.assert_matches_interpreter();
    assert!(test.compile().unwrap().scratch_bytes() < 1024);
}

#[test]
fn a_long_chain_of_shuffles_compiles() {
    let shuffle = |i: usize| {
        let (rows, columns) = [(6, 35), (10, 21), (14, 15)][i % 3];
        format!(
            "a{i} = s32[{rows},{columns}] reshape(x{i})
             b{i} = s32[{columns},{rows}] transpose(a{i}), dimensions={{1,0}}
             x{} = s32[210] reshape(b{i})\n",
            i + 1
        )
    };
    assert_matches_interpreter(&module(
        "",
        &format!("x0 = s32[210] parameter(0)\n{}", String::from_iter((0..120).map(shuffle))),
    ));
}

#[test]
fn concatenations_of_any_number_of_parts() {
    for (parts, axis) in [(2, 0), (2, 1), (9, 0), (9, 1)] {
        let mut dims = [7, 5];
        dims[axis] *= parts;
        let names: Vec<_> = (0..parts).map(|part| ["x", "y"][part % 2]).collect();
        let instructions = format!(
            "x = u8[7,5] parameter(0)
             y = u8[7,5] not(x)
             z = u8{dims:?} concatenate({}), dimensions={{{axis}}}",
            names.join(", ")
        );
        assert_matches_interpreter(&module("", &instructions));
    }
}

#[test]
fn runs_of_narrow_elements_move_whole() {
    for (element, length) in ["pred", "s4", "s8", "f8e5m2", "u16", "bf16"].into_iter().zip([31, 47, 63, 39, 45, 54]) {
        let instructions = format!(
            "x = {element}[9,70] parameter(0)
             part = {element}[9,{length}] slice(x), slice={{[0:9], [3:{end}]}}
             y = {element}[9,70] dynamic-update-slice(x, part, s32[] constant(0), s32[] constant(5))",
            end = 3 + length
        );
        Test::new(module("", &instructions)).assert_matches_interpreter();
    }
}

#[test]
fn dynamic_windows_are_clamped() {
    let text = module(
        "",
        "x = s32[5] constant({0, 1, 2, 3, 4})
         u = s32[2] constant({8, 9})
         i = s64[] parameter(0)
         part = s32[2] dynamic-slice(x, i), dynamic_slice_sizes={2}
         updated = s32[5] dynamic-update-slice(x, u, i)
         both = s32[7] concatenate(part, updated), dimensions={0}",
    );
    for (start, expected) in [
        ("s64[] -9223372036854775808", "s32[7] {0, 1, 8, 9, 2, 3, 4}"),
        ("s64[] 2", "s32[7] {2, 3, 0, 1, 8, 9, 4}"),
        ("s64[] 4294967296", "s32[7] {3, 4, 0, 1, 2, 8, 9}"),
    ] {
        Test::new(&text).arguments([literal(start)]).assert_results(&[literal(expected)]);
    }
}

#[test]
fn gather_clamps_and_scatter_drops() {
    let text = module(
        &combiner("add", "s32"),
        "x = s32[4] constant({10, 20, 30, 40})
         i = s8[5] constant({-128, 1, 1, 3, 4})
         g = s32[5] gather(x, i), offset_dims={}, collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1,
             slice_sizes={1}
         s = s32[4] scatter(x, i, g), update_window_dims={}, inserted_window_dims={0},
             scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add
         both = (s32[5], s32[4]) tuple(g, s)",
    );
    Test::new(text).assert_results(&[literal("s32[5] {10, 20, 20, 40, 40}"), literal("s32[4] {10, 60, 30, 80}")]);
}
