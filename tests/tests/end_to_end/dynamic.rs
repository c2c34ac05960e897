//! Bounded dynamic axes.

use hlojit::{ArrayShape, ElementType};
use hlojit_test::{Test, Values, literal};

/// `v` and `m` have `n` elements and `n` columns, and `w` has `n - 1` elements.
fn module(body: &str) -> String {
    format!(
        "add {{ a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }}
         max {{ a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] maximum(a, b) }}
         less {{ a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = pred[] compare(a, b), direction=LT }}
         flip {{ a = f32[<=5] parameter(0) ROOT b = f32[<=5] reverse(a), dimensions={{0}} }}
         whole {{ a = f32[5] parameter(0) ROOT b = f32[5] negate(a) }}
         shorten {{
           a = f32[<=5] parameter(0)
           size = s32[] get-dimension-size(a), dimensions={{0}}
           n = s32[] subtract(size, s32[] constant(1))
           ROOT b = f32[<=5] set-dimension-size(a, n), dimensions={{0}}
         }}
         is_long {{
           a = f32[<=5] parameter(0)
           n = s32[] get-dimension-size(a), dimensions={{0}}
           ROOT b = pred[] compare(n, s32[] constant(2)), direction=GT
         }}
         ENTRY main {{
           x = f32[5] parameter(0)
           y = f32[4,5] parameter(1)
           n = s32[] parameter(2)
           one = f32[] constant(1)
           v = f32[<=5] set-dimension-size(x, n), dimensions={{0}}
           m = f32[4,<=5] set-dimension-size(y, n), dimensions={{1}}
           w = f32[<=5] call(v), to_apply=shorten
           {body}
         }}"
    )
}

fn test(body: &str, size: i32) -> Test {
    let rows = Values::SmallIntegers.array(&ArrayShape::new(ElementType::F32, &[4, 5]), 1);
    Test::new(module(body)).arguments([literal("f32[5] {3, -1, 2, -4, 5}"), rows, literal(&format!("s32[] {size}"))])
}

#[test]
fn every_size_gives_the_interpreters_result() {
    let bodies = [
        "r = f32[<=5] add(v, w)",
        "r = f32[4] reduce(m, one), dimensions={1}, to_apply=add",
        "r = f32[<=5] reduce(m, one), dimensions={0}, to_apply=max",
        "r = f32[<=3] reduce-window(v, f32[] constant(0)), window={size=2 stride=2 pad=1_1}, to_apply=add",
        "r = f32[4] dot(m, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
        "i = f32[1,4,<=5] reshape(m)  k = f32[2,4,2] constant({{{1,2},{3,4},{5,6},{7,8}},{{1,0},{0,1},{2,0},{0,2}}})
         r = f32[1,2,<=5] convolution(i, k), window={size=2 pad=0_1}, dim_labels=bf0_oi0->bf0",
        "r = f32[4,<=5] sort(m), dimensions={1}, to_apply=less",
        "r = f32[4,<=5] sort(m), dimensions={0}, to_apply=less",
        "r = f32[<=15] concatenate(w, x, v), dimensions={0}",
        "r = f32[4,<=5] reverse(m), dimensions={0,1}",
        "r = f32[<=12] pad(v, one), padding=1_2_1",
        "r = f32[<=2] slice(v), slice={[1:5:2]}",
        "r = f32[3] slice(v), slice={[1:4]}",
        "r = f32[<=5,4] transpose(m), dimensions={1,0}",
        "r = f32[2,<=5] broadcast(v), dimensions={1}",
        "r = f32[<=20] reshape(m)",
        "r = f32[<=5,4] dynamic-reshape(m, n, s32[] constant(4))",
        "r = f32[5] set-dimension-size(v, s32[] constant(5)), dimensions={0}",
        "r = f32[<=5] while(v), condition=is_long, body=shorten",
        "p = pred[] call(v), to_apply=is_long
         r = f32[<=5] conditional(p, v, x), true_computation=flip, false_computation=shorten",
        "t = (f32[<=5], f32[]) tuple(v, one)  e = f32[<=5] get-tuple-element(t), index=0
         s = s32[] get-dimension-size(e), dimensions={0}  r = ((f32[<=5], f32[]), s32[]) tuple(t, s)",
    ];
    for body in bodies {
        [0, 1, 4, 5].into_iter().for_each(|size| test(body, size).assert_matches_interpreter());
    }
}

#[test]
fn sizes_are_clamped_and_results_end_in_zeros() {
    for (size, expected) in [(-3, "{0, 0, 0, 0, 0}"), (3, "{2, -1, 3, 0, 0}"), (9, "{5, -4, 2, -1, 3}")] {
        let test = test("r = f32[<=5] call(v), to_apply=flip", size);
        test.assert_results(&[literal(&format!("f32[5] {expected}"))]);
        test.assert_matches_interpreter();
    }
}

#[test]
fn what_would_lose_a_size_is_refused() {
    for (body, reason) in [
        ("r = f32[5] call(v), to_apply=whole", "axis 0 is dynamic"),
        ("r = f32[2] dynamic-slice(v, n), dynamic_slice_sizes={2}", "`dynamic-slice` of an array with a dynamic size"),
    ] {
        let message = test(body, 2).try_run().unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
    }
}
