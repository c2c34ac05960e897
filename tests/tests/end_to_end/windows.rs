//! `reduce-window` and `select-and-scatter`.

use crate::support::{combiner, module};
use hlojit::Array;
use hlojit_test::{Test, Tolerance, assert_matches_interpreter, literal};

fn reduce_window(element: &str, step: &str, dims: &str, window: &str) -> String {
    format!(
        "step {{
           a = {element}[] parameter(0)
           b = {element}[] parameter(1)
           {step}
         }}
         ENTRY main {{
           x = {element}[{dims}] parameter(0)
           start = {element}[] parameter(1)
           ROOT y = reduce-window(x, start), window={{{window}}}, to_apply=step
         }}"
    )
}

#[test]
fn windows_of_every_geometry_match_the_interpreter() {
    let windows = [
        "size=3x3 stride=2x2 pad=1_1x0_1",
        "size=1x7",
        "size=2x3 pad=-1_2x3_-2 lhs_dilate=2x3 rhs_dilate=2x1",
        "size=1x1",
        "size=20x1",
        "size=1x37 pad=0_0x36_0",
        "size=11x1 pad=0_10x0_0",
    ];
    let steps = ["ROOT c = add(a, b)", "ROOT c = maximum(a, b)", "d = add(a, a)\n ROOT c = subtract(d, b)"];
    for window in windows {
        // Running totals from the end rely on the combiner being associative, which the last one is not.
        for step in &steps[..if window.contains("0_10") { 2 } else { 3 }] {
            assert_matches_interpreter(&reduce_window("s32", step, "11,37", window));
        }
    }
}

#[test]
fn running_totals_cross_tiles_along_any_axis() {
    assert_matches_interpreter(&reduce_window("s64", "ROOT c = add(a, b)", "9,40,301", "size=1x40x1 pad=0_0x39_0x0_0"));
    assert_matches_interpreter(&reduce_window("f32", "ROOT c = minimum(a, b)", "3001,9", "size=1x9 pad=0_0x0_8"));
}

#[test]
fn a_long_running_sum_keeps_its_accuracy() {
    let text = "sum {\n a = f32[] parameter(0)\n b = f32[] parameter(1)\n ROOT c = add(a, b)\n}
        ENTRY main {
          x = f32[] parameter(0)
          line = f32[1000000] broadcast(x), dimensions={}
          zero = f32[] constant(0)
          sums = reduce-window(line, zero), window={size=1000000 pad=999999_0}, to_apply=sum
          ROOT last = slice(sums), slice={[999999:1000000]}
        }";
    let test = Test::new(text).arguments([literal("f32[] 0.1")]).tolerance(Tolerance::relative(1e-6));
    test.assert_results(&[literal("f32[1] {100000}")]);
}

#[test]
fn select_and_scatter_never_selects_padding() {
    let text = "select {\n a = s32[] parameter(0)\n b = s32[] parameter(1)\n ROOT c = compare(a, b), direction=GE\n}
        sum {\n a = s32[] parameter(0)\n b = s32[] parameter(1)\n ROOT c = add(a, b)\n}
        ENTRY main {
          x = s32[5] parameter(0)
          source = s32[4] parameter(1)
          zero = s32[] constant(0)
          ROOT y = select-and-scatter(x, source, zero), window={size=3 stride=2 pad=3_1}, select=select, scatter=sum
        }";
    Test::new(text)
        .arguments([literal("s32[5] {-7, -2, -2, -9, -1}"), literal("s32[4] {1, 10, 100, 1000}")])
        .assert_results(&[literal("s32[5] {0, 110, 0, 0, 1000}")]);
}

#[test]
fn a_combiner_may_branch_and_reduce() {
    let helpers = "sum {\n a = s32[] parameter(0)\n b = s32[] parameter(1)\n ROOT c = add(a, b)\n}
        negated {\n a = s32[] parameter(0)\n ROOT b = negate(a)\n}
        tripled {
          a = s32[] parameter(0)
          three = s32[3] broadcast(a), dimensions={}
          zero = s32[] constant(0)
          ROOT b = reduce(three, zero), dimensions={0}, to_apply=sum
        }\n";
    let step = "is_less = compare(a, b), direction=LT
        ROOT c = conditional(is_less, a, b), true_computation=negated, false_computation=tripled";
    assert_matches_interpreter(&format!("{helpers}{}", reduce_window("s32", step, "11,37", "size=2x3")));
}

#[test]
fn a_window_that_is_nearly_all_padding_takes_no_time() {
    let text = reduce_window("s32", "ROOT c = add(a, b)", "4", "size=100000000001 pad=100000000000_0");
    let arguments = [literal("s32[4] {3, 1, 5, 2}"), literal("s32[] 0")];
    Test::new(text).arguments(arguments).assert_results(&[literal("s32[4] {3, 4, 9, 11}")]);
}

#[test]
fn a_long_running_total_is_cut_into_blocks() {
    const LENGTH: usize = 33_000;
    let terms = Vec::from_iter((0..2 * LENGTH).map(|place| (place * 7919 % 13) as f32 - 5.0));
    let (sum, greatest): (fn(f32, f32) -> f32, _) = (|a, b| a + b, f32::max);
    for (op, step, is_backwards) in [("add", sum, false), ("add", sum, true), ("maximum", greatest, false)] {
        let edges = if is_backwards { [0, LENGTH - 1] } else { [LENGTH - 1, 0] };
        let text = module(
            &combiner(op, "f32"),
            &format!(
                "x = f32[{LENGTH},2] parameter(0)\n start = f32[] constant(3)
                 y = reduce-window(x, start), window={{size={LENGTH}x1 pad={}_{}x0_0}}, to_apply={op}",
                edges[0], edges[1]
            ),
        );
        let (mut expected, mut totals) = (terms.clone(), [3.0; 2]);
        for row in (0..LENGTH).map(|row| if is_backwards { LENGTH - 1 - row } else { row }) {
            for (column, total) in totals.iter_mut().enumerate() {
                *total = step(*total, terms[2 * row + column]);
                expected[2 * row + column] = *total;
            }
        }
        let [terms, expected] = [&terms, &expected].map(|numbers| Array::from_slice(&[LENGTH, 2], numbers).unwrap());
        Test::new(text).arguments([terms]).assert_results(&[expected]);
    }
}
