//! Rare operations that the compiler expands into common ones.

use crate::support::one_op;
use hlojit_test::{Test, Tolerance, assert_matches_interpreter, literal};

#[test]
fn random_bits_match_for_every_width_and_odd_sizes() {
    // The counter is about to carry into its high half.
    let (short, long) = ("u64[2] {81985529216486895, 18446744073709551614}", "u64[3] {7, 18446744073709551614, 9}");
    for (algorithm, state) in [("three_fry", short), ("default", short), ("philox", long)] {
        for bits in ["u32[]", "u32[3,5,5]", "s8[3,4,3]", "f16[7]", "u64[3,7]", "u32[0]"] {
            let (result, attributes) = (format!("({}, {bits})", &state[..6]), format!(", algorithm=rng_{algorithm}"));
            let text = one_op(&result, "rng-bit-generator", &[&state[..6]], &attributes);
            Test::new(text).arguments([literal(state)]).assert_matches_interpreter();
        }
    }
}

#[test]
fn batch_norm_trains_infers_and_differentiates() {
    let (x, vector) = ("f64[4,3,5]", "f64[3]");
    let triple = format!("({x}, {vector}, {vector})");
    for (result, opcode, shapes) in [
        (&triple[..], "batch-norm-training", &[x, vector, vector][..]),
        (x, "batch-norm-inference", &[x, vector, vector, vector, vector]),
        (&triple, "batch-norm-grad", &[x, vector, vector, vector, x]),
    ] {
        let text = one_op(result, opcode, shapes, ", epsilon=20, feature_index=1");
        Test::new(text).tolerance(Tolerance::new(1e-9, 1e-9)).assert_matches_interpreter();
    }
}

#[test]
fn stochastic_convert_rounds_to_a_neighbour() {
    let text = one_op("f8e5m2[6]", "stochastic-convert", &["f16[6]", "u16[6]"], "");
    let arguments = ["f16[6] {1.0625, 1.0625, -1.0625, 1.5, -0, inf}", "u16[6] {16383, 16384, 0, 0, 0, 0}"];
    let test = Test::new(text).arguments(arguments.map(literal));
    test.assert_results(&[literal("f8e5m2[6] {1.25, 1, -1.25, 1.5, -0, inf}")]);
    test.assert_matches_interpreter();
    for operands in [["f32[99]", "u32[99]"], ["f64[99]", "u64[99]"]] {
        for result in ["s8[99]", "u32[99]", "s64[99]", "bf16[99]", "f8e4m3fn[99]", "f64[99]"] {
            assert_matches_interpreter(&one_op(result, "stochastic-convert", &operands, ""));
        }
    }
}

#[test]
fn ragged_dot_runs_in_every_mode() {
    let rows = "lhs_contracting_dims={1}, rhs_contracting_dims={1}, lhs_ragged_dims={0}, rhs_group_dims={0}";
    let depth = "lhs_contracting_dims={1}, rhs_contracting_dims={0}, lhs_ragged_dims={1}";
    let batched = "lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={1}";
    let batched_rows = format!("{batched}, lhs_ragged_dims={{1}}, rhs_group_dims={{3}}");
    let [batch, batched_depth] = [0, 2].map(|axis| format!("{batched}, lhs_ragged_dims={{{axis}}}"));
    for (result, lhs, rhs, sizes, axes) in [
        ("f32[11,7]", "f32[11,5]", "f32[3,5,7]", "s32[3] {1, 0, 9}", rows),
        ("s32[11,7]", "s8[11,5]", "s8[3,5,7]", "s64[3] {-4, 5, 9223372036854775807}", rows),
        ("f32[3,5,7]", "f32[5,11]", "f32[11,7]", "u8[3] {6, 0, 4}", depth),
        ("f32[5,2,3]", "f32[5,2,4]", "f32[5,4,3]", "s32[2] {1, 2}", &batch),
        ("f32[2,7,3]", "f32[2,7,4]", "f32[2,4,3,2]", "s32[2,2] {{5, 2}, {1, 3}}", &batched_rows),
        ("f32[2,2,3,5]", "f32[2,3,7]", "f32[2,7,5]", "s32[2] {5, 2}", &batched_depth),
    ] {
        let sizes = literal(sizes);
        let shapes = [lhs, rhs, &sizes.shape().to_string()];
        let mut arguments = Test::new(one_op(&format!("({lhs}, {rhs})"), "tuple", &[lhs, rhs], "")).run();
        arguments.push(sizes);
        let test = Test::new(one_op(result, "ragged-dot", &shapes, &format!(", {axes}"))).arguments(arguments);
        test.tolerance(Tolerance::new(1e-3, 1e-3)).assert_matches_interpreter();
    }
}

#[test]
fn map_takes_bodies_with_and_without_control_flow() {
    for body in ["multiply(a, a)", "conditional(b, a, a), true_computation=flip, false_computation=keep"] {
        assert_matches_interpreter(&format!(
            "HloModule m
             flip {{ x = f32[] parameter(0)\n ROOT y = f32[] negate(x) }}
             keep {{ ROOT x = f32[] parameter(0) }}
             body {{ a = f32[] parameter(0)\n b = pred[] parameter(1)\n ROOT c = f32[] {body} }}
             ENTRY main {{
               x = f32[3,7] parameter(0)
               y = pred[3,7] parameter(1)
               ROOT z = f32[3,7] map(x, y), dimensions={{0,1}}, to_apply=body
             }}"
        ));
    }
}

#[test]
fn asynchronous_operations_give_their_results() {
    let text = "HloModule m
        flip { x = s32[2] parameter(0)\n ROOT y = s32[2] negate(x) }
        ENTRY main {
          x = s32[2] parameter(0)
          started = ((s32[2]), s32[2], s32[]) async-start(x), calls=flip
          updated = ((s32[2]), s32[2], s32[]) async-update(started)
          done = s32[2] async-done(updated)
          copying = (s32[2], s32[2], u32[]) copy-start(done)
          ROOT copied = s32[2] copy-done(copying)
        }";
    Test::new(text).arguments([literal("s32[2] {1, -2}")]).assert_results(&[literal("s32[2] {-1, 2}")]);
}
