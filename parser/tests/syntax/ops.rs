//! The attributes of each kind of op.

use crate::{accept, root};
use hlojit_ir::op::{ConvolutionAxes, Padding, SliceRange, WindowAxis};
use hlojit_ir::{ComputationId, Op};

const PRELUDE: &str = r#"HloModule ops, replica_count=2
sum { a = f32[] parameter(0) b = f32[] parameter(1) c = f32[] add(a, b) }
less { a = f32[] parameter(0) b = f32[] parameter(1) c = pred[] compare(a, b), direction=LT, type=TOTALORDER }
keep { a = f32[4] parameter(0) }
flip { a = f32[4] parameter(0) b = f32[4] negate(a) }
stop { a = f32[4] parameter(0) b = pred[] constant(false) }
ENTRY main {
  s = f32[] constant(0.1)
  i = s32[] constant(1)
  p = pred[] constant(true)
  ids = s32[2] constant({1, 0})
  v = f32[4] parameter(0)
  m = f32[4,4] parameter(1)
  image = f32[1,8,2] parameter(2)
  kernel = f32[3,2,4] parameter(3)
  state = u64[2] parameter(4)
  bits = u32[4] parameter(5)
  pair = f32[2] parameter(6)
  t = token[] after-all()
"#;

/// Instructions that may follow the prelude. With the tests below, they use every kind of op.
const SAMPLES: &[&str] = &[
    "r = s32[2,3] iota(), iota_dimension=1",
    "r = f32[4] exponential(v), result_accuracy={mode=highest}",
    "r = f32[4] select(p, v, f32[4] clamp(v, v, v))",
    "r = u32[4] bitcast-convert(s32[4] convert(v))",
    "r = s32[4] stochastic-convert(v, bits)",
    "r = f32[4] reduce-precision(v), exponent_bits=5, mantissa_bits=10",
    "r = f32[4] map(v, v), dimensions={0}, to_apply=sum",
    "r = f32[3] broadcast(s)",
    "r = f32[16]{0} bitcast(f32[2,8]{1,0} reshape(f32[4,4] copy(m)))",
    "r = f32[<=2,2] dynamic-reshape(v, i, i)",
    "r = f32[4,4] transpose(m), dimensions={1,0}",
    "r = f32[4] reverse(v), dimensions={0}",
    "r = f32[8] concatenate(v, v), dimensions={0}",
    "r = f32[2] dynamic-slice(f32[4] dynamic-update-slice(v, pair, i), i), dynamic_slice_sizes={2}",
    "r = f32[2,4] gather(m, ids), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1,
       slice_sizes={1,4}, indices_are_sorted=false",
    "r = f32[4] scatter(v, ids, pair), update_window_dims={}, inserted_window_dims={0},
       scatter_dims_to_operand_dims={0}, index_vector_dim=1, unique_indices=true, to_apply=sum",
    "d = f32[<=4] set-dimension-size(v, i), dimensions={0} r = s32[] get-dimension-size(d), dimensions={0}",
    "r = f32[4] reduce(m, s), dimensions={1}, to_apply=sum",
    "r = f32[] reduce-window(s, s), to_apply=sum",
    "r = f32[4] select-and-scatter(v, pair, s), window={size=2 stride=2}, select=less, scatter=sum",
    "r = f32[4] sort(v), dimensions={0}, is_stable=true, to_apply=less",
    "r = (f32[2], s32[2]) topk(v), k=2, largest=false",
    "r = f32[4] dot(m, v), lhs_contracting_dims={1}, rhs_contracting_dims={0}, operand_precision={highest,highest}",
    "w = f32[2,4,3] broadcast(s)
     r = f32[4,3] ragged-dot(m, w, ids), lhs_contracting_dims={1}, rhs_contracting_dims={1}, lhs_ragged_dims={0},
       rhs_group_dims={0}",
    "r = c64[3] fft(v), fft_type=RFFT, fft_length={4}",
    "r = f32[4,4] cholesky(m), lower=true",
    "r = f32[4,4] triangular-solve(m, m), left_side=true, transpose_a=ADJOINT",
    "r = f32[4,4] batch-norm-inference(m, v, v, v, v), epsilon=1e-05, feature_index=1",
    "r = f32[4] rng(s, s), distribution=rng_normal",
    "r = (u64[2], u32[4]) rng-bit-generator(state), algorithm=rng_philox",
    "r = u64[2] rng-get-and-update-state(), delta=-3",
    "r = f32[4] get-tuple-element((f32[], f32[4]) tuple(s, v)), index=1",
    "r = f32[4] call(v), to_apply=flip",
    "r = f32[4] fusion(v), kind=kLoop, calls=flip",
    "r = f32[4] while(v), condition=stop, body=flip",
    "r = f32[4] conditional(i, v, v), branch_computations={keep, flip}",
    r#"r = f32[4] custom-call(v), custom_call_target="f", literal=s32[2]{0} {1, 2}, called_computations={less},
       api_version=API_VERSION_TYPED_FFI, backend_config={uplo = 76 : ui8}, custom_call_has_side_effect=true"#,
    "r = f32[4] add-dependency(f32[4] opt-barrier(v), t)",
    r#"r = f32[4] domain(v), domain={kind="sharding", entry={replicated}, exit={replicated}}"#,
    "r = f32[4] copy-done((f32[4], f32[4], u32[]) copy-start(v))",
    "a = ((f32[4]), f32[4], s32[]) async-start(v), calls=flip r = f32[4] async-done(a), calls=flip",
    "a = ((f32[4]), f32[4], s32[]) call-start(v), to_apply=flip r = f32[4] call-done(a)",
    "a = (f32[4], token[]) infeed(t) r = token[] outfeed(v, t), outfeed_shape=f32[4]{0}",
    "r = u32[] add(u32[] replica-id(), u32[] partition-id())",
    "r = f32[4] all-reduce(v), replica_groups={{0,1}}, channel_id=1, use_global_device_ids=true, to_apply=sum",
    "a = f32[4] all-reduce-start(v), to_apply=sum r = f32[4] all-reduce-done(a)",
    "r = f32[2] reduce-scatter(v), replica_groups=[1,2]<=[2], dimensions={0}, to_apply=sum",
    "a = (f32[4], f32[8]) all-gather-start(v), dimensions={0} r = f32[8] all-gather-done(a)",
    "r = f32[4] all-to-all(v), dimensions={0}",
    "r = f32[4] ragged-all-to-all(v, v, ids, ids, ids, ids), replica_groups={{0,1}}",
    "r = f32[4] collective-permute(v), source_target_pairs={{0,1},{1,0}}",
    "a = (f32[4], u32[], token[]) send(v, t), channel_id=2 r = token[] send-done(a), channel_id=2",
];

fn module(instructions: &str) -> String {
    format!("{PRELUDE}  {instructions}\n}}")
}

#[test]
fn every_op_survives_printing() {
    for sample in SAMPLES {
        let parsed = accept(&module(sample));
        let printed = parsed.to_string();
        let again = accept(&printed);
        assert_eq!(again.to_string(), printed);
        let pairs = parsed.entry_computation().instructions.iter().zip(&again.entry_computation().instructions);
        for (before, after) in pairs {
            assert_eq!((&before.op, &before.shape, &before.operands), (&after.op, &after.shape, &after.operands));
        }
    }
}

#[test]
fn slices_and_paddings_have_defaults() {
    let ranges = vec![SliceRange { start: 1, limit: 3, stride: 1 }, SliceRange { start: 0, limit: 4, stride: 3 }];
    assert_eq!(root(&module("r = f32[2,2] slice(m), slice={[1:3], [0:4:3]}")).op, Op::Slice(ranges));
    let padding = vec![Padding { low: -1, high: 2, interior: 0 }, Padding { low: 0, high: -3, interior: 1 }];
    assert_eq!(root(&module("r = f32[5,4] pad(m, s), padding=-1_2x0_-3_1")).op, Op::Pad(padding));
}

#[test]
fn a_convolution_reads_its_window_and_labels() {
    let text = "r = f32[4,1,3] convolution(image, kernel), dim_labels=b0f_0io->fb0,
        window={stride=4 size=3 pad=-1_2 lhs_dilate=2 rhs_dilate=3 rhs_reversal=1}";
    let Op::Convolution(found) = root(&module(text)).op else { panic!("not a convolution") };
    let window =
        WindowAxis { size: 3, stride: 4, low: -1, high: 2, base_dilation: 2, window_dilation: 3, reversed: true };
    assert_eq!(found.window, [window]);
    let axes = |outer, feature, spatial| ConvolutionAxes { outer, feature, spatial: [spatial][..].into() };
    assert_eq!([found.input, found.kernel, found.output], [axes(0, 2, 1), axes(2, 1, 0), axes(1, 0, 2)]);
}

#[test]
fn the_true_branch_comes_first() {
    let text = "r = f32[4] conditional(p, v, v), false_computation=keep, true_computation=flip";
    assert_eq!(root(&module(text)).op, Op::Conditional { branches: vec![ComputationId(3), ComputationId(2)] });
}

#[test]
fn damaged_instructions_never_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let pieces =
        ["", "0", "-1", "99999999999999999999", "4611686018427387904", ",", "{", "}", "(", "\"", "é", "/*", "x"];
    for sample in SAMPLES {
        for _ in 0..30 {
            let at = random.usize(..sample.len());
            let text = module(&[&sample[..at], pieces[random.usize(..pieces.len())], &sample[at + 1..]].concat());
            if let Err(error) = hlojit_parser::parse(&text) {
                assert!(error.position.line as usize >= PRELUDE.lines().count(), "{error}\n{text}");
            }
        }
    }
}
