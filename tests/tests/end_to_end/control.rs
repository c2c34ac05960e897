//! Loops and conditionals, and the memory that their arrays take.

use crate::support::module;
use hlojit_test::{Test, Values, literal};

/// A loop of `trips` iterations on two arrays. `body` computes `next_a` and `next_b` from `i`, `a` and `b`.
fn two_carries(length: usize, trips: usize, body: &str) -> Test {
    let text = module(
        &format!(
            "condition {{
               state = (s32[], ARRAY, ARRAY) parameter(0)
               i = s32[] get-tuple-element(state), index=0
               limit = s32[] constant({trips})
               ROOT more = pred[] compare(i, limit), direction=LT
             }}
             body {{
               state = (s32[], ARRAY, ARRAY) parameter(0)
               i = s32[] get-tuple-element(state), index=0
               a = ARRAY get-tuple-element(state), index=1
               b = ARRAY get-tuple-element(state), index=2
               one = s32[] constant(1)
               next_i = s32[] add(i, one)
               {body}
               ROOT next = (s32[], ARRAY, ARRAY) tuple(next_i, next_a, next_b)
             }}"
        ),
        "x = ARRAY parameter(0)
         y = ARRAY parameter(1)
         zero = s32[] constant(0)
         initial = (s32[], ARRAY, ARRAY) tuple(zero, x, y)
         last = (s32[], ARRAY, ARRAY) while(initial), condition=condition, body=body",
    );
    Test::new(text.replace("ARRAY", &format!("s32[{length}]"))).values(Values::Extreme)
}

const UPDATE: &str = "part = s32[3] dynamic-slice(a, next_i), dynamic_slice_sizes={3}
    next_a = ARRAY dynamic-update-slice(a, part, i)";

#[test]
fn carries_may_be_swapped_repeated_and_read_while_written() {
    for body in [
        "next_a = ARRAY copy(b)\n next_b = ARRAY copy(a)",
        "next_a = ARRAY add(a, b)\n next_b = ARRAY copy(a)",
        "next_a = ARRAY add(a, b)\n next_b = ARRAY copy(next_a)",
        "r = ARRAY reverse(a), dimensions={0}\n next_a = ARRAY subtract(r, b)\n next_b = ARRAY add(a, r)",
        &format!("{UPDATE}\n next_b = ARRAY subtract(next_a, a)"),
    ] {
        for (length, trips) in [(4, 3), (17, 0), (17, 2), (1000, 3)] {
            two_carries(length, trips, body).assert_matches_interpreter();
        }
    }
}

#[test]
fn updates_and_elementwise_steps_work_in_place() {
    let test = two_carries(10_000, 3, &format!("{UPDATE}\n next_b = ARRAY add(next_a, b)"));
    test.assert_matches_interpreter();
    assert!(test.compile().unwrap().scratch_bytes() < 10_000);
}

#[test]
fn a_branch_number_out_of_range_means_the_last() {
    let arm = |op: &str| format!("{op} {{\n x = s32[] parameter(0)\n ROOT y = s32[] {op}(x)\n}}\n");
    let text = module(
        &["negate", "not", "popcnt"].map(arm).concat(),
        "i = s32[] parameter(0)
         x = s32[] constant(7)
         y = s32[] conditional(i, x, x, x), branch_computations={negate, not, popcnt}",
    );
    for (number, expected) in [(0, -7), (1, -8), (2, 3), (3, 3), (-1, 3)] {
        let test = Test::new(&text).arguments([literal(&format!("s32[] {number}"))]);
        test.assert_results(&[literal(&format!("s32[] {expected}"))]);
    }
}

#[test]
fn results_may_repeat_an_array_or_a_parameter() {
    let instructions = "x = f32[40] parameter(0)
        y = f32[40] negate(x)
        z = f32[5,8] reshape(y)
        inner = (f32[40], f32[5,8]) tuple(x, z)
        all = (f32[40], (f32[40], f32[5,8]), f32[40], f32[40]) tuple(y, inner, y, x)";
    Test::new(module("", instructions)).assert_matches_interpreter();
}

#[test]
fn an_executable_knows_whether_it_has_control_flow() {
    let computations = "
        more { n = s32[] parameter(0)  end = s32[] constant(1000)  ROOT more = compare(n, end), direction=LT }
        double { n = s32[] parameter(0)  ROOT twice = add(n, n) }";
    let has_control_flow = |root: &str| {
        let text = crate::support::module(computations, &format!("while_x = s32[] parameter(0)\n y = {root}"));
        Test::new(text).compile().unwrap().has_control_flow()
    };
    assert!(has_control_flow("while(while_x), condition=more, body=double"));
    assert!(!has_control_flow("call(while_x), to_apply=double"));
}
