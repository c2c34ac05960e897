//! `reduce` and `dot`.

use crate::support::{combiner, module};
use hlojit_test::{Test, Tolerance, Values, literal};

#[test]
fn sums_over_any_axes() {
    for dims in [[2, 3, 2], [5, 1, 33], [3, 700, 9], [4, 0, 3]] {
        for mask in 0..8 {
            let (axes, kept): (Vec<usize>, Vec<usize>) = (0..3).partition(|axis| mask >> axis & 1 == 1);
            let kept: Vec<_> = kept.iter().map(|&axis| dims[axis]).collect();
            let axes: Vec<_> = axes.iter().map(usize::to_string).collect();
            let instructions = format!(
                "x = f32{dims:?} parameter(0)
                 initial = f32[] parameter(1)
                 sum = f32{kept:?} reduce(x, initial), dimensions={{{}}}, to_apply=add",
                axes.join(",")
            );
            let test = Test::new(module(&combiner("add", "f32"), &instructions));
            test.values(Values::SmallIntegers).assert_matches_interpreter();
        }
    }
}

#[test]
fn a_long_sum_keeps_growing() {
    let instructions = "one = f32[] constant(1)
        zero = f32[] constant(0)
        x = f32[20000000] broadcast(one), dimensions={}
        sum = f32[] reduce(x, zero), dimensions={0}, to_apply=add";
    Test::new(module(&combiner("add", "f32"), instructions)).assert_results(&[literal("f32[] 2e7")]);
}

#[test]
fn a_custom_combiner_goes_in_order() {
    let horner = "horner {
        total = s32[] parameter(0)
        digit = s32[] parameter(1)
        ten = s32[] constant(10)
        shifted = s32[] multiply(total, ten)
        ROOT next = s32[] add(shifted, digit)
    }";
    let instructions = "x = s32[2,3] constant({{1, 2, 3}, {4, 5, 6}})
        initial = s32[] constant(9)
        number = s32[] reduce(x, initial), dimensions={0,1}, to_apply=horner";
    Test::new(module(horner, instructions)).assert_results(&[literal("s32[] 9123456")]);
}

#[test]
fn a_softmax_goes_row_by_row() {
    let instructions = "x = f32[300,101] parameter(0)
        zero = f32[] constant(0)
        e = f32[300,101] exponential(x)
        sum = f32[300] reduce(e, zero), dimensions={1}, to_apply=add
        spread = f32[300,101] broadcast(sum), dimensions={0}
        y = f32[300,101] divide(e, spread)";
    let test = Test::new(module(&combiner("add", "f32"), instructions)).tolerance(Tolerance::relative(2e-6));
    test.assert_matches_interpreter();
    assert!(test.compile().unwrap().scratch_bytes() < 300 * 101);
}

#[test]
fn a_softmax_writes_over_an_array_that_it_reads_last() {
    let instructions = "x = f32[3000,4] parameter(0)
        w = f32[4,100] parameter(1)
        zero = f32[] constant(0)
        scores = f32[3000,100] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
        e = f32[3000,100] exponential(scores)
        sum = f32[3000] reduce(e, zero), dimensions={1}, to_apply=add
        spread = f32[3000,100] broadcast(sum), dimensions={0}
        shares = f32[3000,100] divide(e, spread)
        y = f32[100,4] dot(shares, x), lhs_contracting_dims={0}, rhs_contracting_dims={0}";
    let test = Test::new(module(&combiner("add", "f32"), instructions)).options(|options| options.threads(1));
    let test = test.tolerance(Tolerance::relative(1e-4));
    test.assert_matches_interpreter();
    assert!(test.compile().unwrap().scratch_bytes() < 2 * 3000 * 100 * 4);
}

/// A test of `steps`, after an update that leaves an array `scores` and a reduction that finds each row's `greatest`.
fn after_row_maxima(steps: &str) -> Test {
    let instructions = format!(
        "x = f32[1000,32] parameter(0)
         scores = f32[1000,32] dynamic-update-slice(x, f32[1,1] constant({{{{7}}}}), s32[] constant(1), s32[] constant(2))
         greatest = f32[1000] reduce(scores, f32[] constant(-inf)), dimensions={{1}}, to_apply=maximum
         {steps}"
    );
    Test::new(module(&combiner("maximum", "f32"), &instructions))
}

#[test]
fn a_result_spares_an_input_that_is_read_in_another_order() {
    for axis in [0, 1] {
        let steps = format!(
            "spread = f32[1000,32] broadcast(greatest), dimensions={{0}}
             reversed = f32[1000,32] reverse(scores), dimensions={{{axis}}}
             y = f32[1000,32] subtract(reversed, spread)"
        );
        after_row_maxima(&steps).assert_matches_interpreter();
    }
}

#[test]
fn a_result_lends_no_memory_to_wider_elements() {
    let test = after_row_maxima("byte = u8[1000] convert(greatest)\n y = u8[1000,128] broadcast(byte), dimensions={0}");
    test.assert_matches_interpreter();
    assert!(test.compile().unwrap().scratch_bytes() >= 1000 * 128);
}

#[test]
fn a_mask_of_narrow_floats_is_never_stored() {
    let instructions = "x = s32[500] parameter(0)
        rows = s32[500,500] broadcast(x), dimensions={0}
        columns = s32[500,500] iota(), iota_dimension=1
        hot = pred[500,500] compare(rows, columns), direction=EQ
        mask = f32[500,500] convert(bf16[500,500] convert(hot))
        a = f32[500] reduce(mask, f32[] constant(0)), dimensions={0}, to_apply=add
        b = f32[500] reduce(mask, f32[] constant(0)), dimensions={1}, to_apply=add
        both = (f32[500], f32[500]) tuple(a, b)";
    let test = Test::new(module(&combiner("add", "f32"), instructions));
    test.assert_matches_interpreter();
    assert!(test.compile().unwrap().scratch_bytes() < 500 * 500);
}

#[test]
fn reductions_of_bf16_make_no_wider_copy() {
    let instructions = "x = bf16[300,200] parameter(0)
        wide = f32[300,200] convert(x)
        zero = f32[] constant(0)
        square = f32[300,200] multiply(wide, wide)
        a = f32[300] reduce(wide, zero), dimensions={1}, to_apply=add
        b = f32[200] reduce(wide, zero), dimensions={0}, to_apply=add
        c = f32[300] reduce(square, zero), dimensions={1}, to_apply=add
        d = f32[200] reduce(square, zero), dimensions={0}, to_apply=add
        e = f32[] reduce(wide, zero), dimensions={0,1}, to_apply=add
        all = (f32[300], f32[200], f32[300], f32[200], f32[]) tuple(a, b, c, d, e)";
    let test = Test::new(module(&combiner("add", "f32"), instructions)).tolerance(Tolerance::relative(1e-4));
    test.assert_matches_interpreter();
    assert!(test.compile().unwrap().scratch_bytes() < 300 * 200);
}

#[test]
fn dots_of_every_size_and_kind_of_type() {
    for element in ["s8", "s64", "bf16", "f32", "f64"] {
        for [m, n, k] in [[1, 1, 40], [2, 3, 2], [19, 1, 7], [17, 33, 9], [5, 4, 0]] {
            let instructions = format!(
                "x = {element}[{k},2,{m}] parameter(0)
                 y = {element}[2,{n},{k}] parameter(1)
                 z = {element}[2,{m},{n}] dot(x, y), lhs_batch_dims={{1}}, lhs_contracting_dims={{0}},
                     rhs_batch_dims={{0}}, rhs_contracting_dims={{2}}"
            );
            Test::new(module("", &instructions)).values(Values::SmallIntegers).assert_matches_interpreter();
        }
    }
}
