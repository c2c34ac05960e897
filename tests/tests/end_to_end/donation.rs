//! Results that take the memory of their arguments. The harness runs every module with aliases both ways.

use hlojit::{Argument, Array, ArrayMut, DeviceSet, ErrorKind, Module, RunOptions};
use hlojit_test::Test;

const BYTES: usize = 64 * 64 * size_of::<f32>();

const COMPUTATIONS: &str = "
    sum { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = add(a, b) }
    keep { ROOT a = f32[64,64] parameter(0) }
    flip { a = f32[64,64] parameter(0)  ROOT b = f32[64,64] reverse(a), dimensions={0} }
    clear {
      a = f32[64,64] parameter(0)
      zero = s32[] constant(0)
      blank = f32[1,2] constant({{0, 0}})
      ROOT b = f32[64,64] dynamic-update-slice(a, blank, zero, zero)
    }
    more {
      s = (s32[], f32[64,64], f32[64,64]) parameter(0)
      n = get-tuple-element(s), index=0
      end = s32[] constant(21)
      ROOT more = compare(n, end), direction=LT
    }
    copy_row {
      s = (s32[], f32[64,64], f32[64,64]) parameter(0)
      n = get-tuple-element(s), index=0
      to = get-tuple-element(s), index=1
      from = get-tuple-element(s), index=2
      one = s32[] constant(1)
      next = add(n, one)
      row = f32[1,64] dynamic-slice(from, n, n), dynamic_slice_sizes={1,64}
      written = f32[64,64] dynamic-update-slice(to, row, next, n)
      ROOT t = tuple(next, written, from)
    }";

/// A module whose first results are aliased with that many of `x` and `y`.
fn module(aliases: usize, instructions: &str) -> String {
    let aliases = Vec::from_iter((0..aliases).map(|number| format!("{{{number}}}: ({number}, {{}})"))).join(", ");
    format!(
        "HloModule m, input_output_alias={{ {aliases} }}
         {COMPUTATIONS}
         ENTRY main {{
           x = f32[64,64] parameter(0)
           y = f32[64,64] parameter(1)
           row = f32[1,64] parameter(2)
           i = s32[] parameter(3)
           zero = s32[] constant(0)
           put = f32[64,64] dynamic-update-slice(x, row, i, zero)
           {instructions}
         }}"
    )
}

fn copy_rows(to: &str, from: &str) -> String {
    format!(
        "start = tuple(zero, {to}, {from})
         end = while(start), condition=more, body=copy_row
         r = get-tuple-element(end), index=1
         ROOT t = tuple(r)"
    )
}

/// Checks the results, which of the aliased parameters are updated in place, and the arrays that the arena holds.
#[track_caller]
fn check(instructions: &str, in_place: &[bool], scratch_arrays: usize) {
    let test = Test::new(module(in_place.len(), instructions));
    test.assert_matches_interpreter();
    let executable = test.compile().unwrap();
    let found = Vec::from_iter((0..in_place.len()).map(|parameter| executable.updates_in_place(parameter)));
    assert_eq!((&found[..], executable.scratch_bytes() / BYTES), (in_place, scratch_arrays), "{instructions}");
}

#[test]
fn updates_and_elementwise_work_need_no_second_array() {
    check("ROOT t = tuple(put)", &[true], 0);
    check("ROOT t = tuple(x, y)", &[true, true], 0);
    check("r = subtract(x, y)  ROOT t = tuple(r)", &[true], 0);
    check("r = multiply(put, y)  ROOT t = tuple(r)", &[true], 0);
    check("a = subtract(x, y)  b = add(a, y)  ROOT t = tuple(a, b)", &[true, true], 0);
    check("old = f32[1,64] slice(x), slice={[3:4], [0:64]}  ROOT t = tuple(put, y, old)", &[true, true], 0);
    check("r = negate(y)  ROOT t = tuple(r)", &[true], 0);
    check(&copy_rows("x", "y"), &[true], 0);
}

#[test]
fn a_step_of_descent_overwrites_the_weights_and_not_the_gradient() {
    let gradient =
        "signs = sign(x)  others = sign(y)  whole = s32[64,64] convert(signs)  more = s32[64,64] convert(others)
        product = s32[64,64] dot(whole, more), lhs_contracting_dims={1}, rhs_contracting_dims={0}
        g = f32[64,64] convert(product)";
    let test = Test::new(module(1, &format!("{gradient}  r = subtract(x, g)  ROOT t = tuple(r)")));
    test.assert_matches_interpreter();
    assert!(test.compile().unwrap().updates_in_place(0));
}

#[test]
fn an_argument_that_is_read_too_late_keeps_its_memory_at_no_cost() {
    check("r = f32[64,64] reverse(x), dimensions={0}  ROOT t = tuple(r)", &[false], 0);
    check("ROOT t = tuple(y, x)", &[false, false], 0);
    check("ROOT t = tuple(put, x)", &[false, true], 0);
    check("m = f32[64,64] reverse(put), dimensions={0}  r = add(m, x)  ROOT t = tuple(put, r)", &[false, true], 0);
    check(&copy_rows("x", "x"), &[false], 0);
}

#[test]
fn repeated_results_are_copied() {
    check("ROOT t = tuple(put, put)", &[true, true], 0);
    check("ROOT t = tuple(x, x)", &[true, true], 0);
}

#[test]
fn branches_update_in_place() {
    for index in 0..3 {
        let choose = |arms: &str| {
            format!(
                "k = s32[] constant({index})  square = multiply(i, i)  small = minimum(square, zero)  which = maximum(small, k)
                 r = f32[64,64] conditional(which, x, x, x), branch_computations={{{arms}}}
                 ROOT t = tuple(r)"
            )
        };
        check(&choose("keep, clear, keep"), &[true], 0);
        check(&choose("flip, clear, keep"), &[true], 1);
    }
}

#[test]
fn small_arrays_are_always_updated_in_place() {
    let test = Test::new(
        "HloModule m, input_output_alias={ {0}: (0, {0}), {1}: (0, {1}), {2}: (1, {}) }
         p = (s32[3], s32[3]) parameter(0)
         c = s32[3] parameter(1)
         a = get-tuple-element(p), index=0
         b = get-tuple-element(p), index=1
         m = s32[3] reverse(c), dimensions={0}
         ROOT t = tuple(b, a, m, c)",
    );
    test.assert_matches_interpreter();
    let executable = test.compile().unwrap();
    assert!((0..3).all(|parameter| executable.updates_in_place(parameter)));
}

#[test]
fn replicas_reduce_in_place() {
    let text = module(1, "r = f32[64,64] all-reduce(x), replica_groups={}, to_apply=sum  ROOT t = tuple(r)");
    let test = Test::new(text).replicas(3);
    test.assert_matches_interpreter();
    assert!(test.compile().unwrap().updates_in_place(0));
}

#[test]
fn placed_modules_update_in_place_on_each_device() {
    let on_second = r#"frontend_attributes={device="/cpu:1"}"#;
    for (instructions, expected) in [
        (format!("r = add(y, put), {on_second}  ROOT t = tuple(put, r)"), [true, true]),
        (format!("r = negate(y), {on_second}  ROOT t = tuple(y, x, r)"), [false, false]),
    ] {
        let test = Test::new(module(2, &instructions)).options(|options| options.devices(DeviceSet::cpus(2)));
        test.assert_matches_interpreter();
        let executable = test.compile().unwrap();
        assert_eq!([0, 1].map(|parameter| executable.updates_in_place(parameter)), expected);
    }
}

#[test]
fn donors_take_a_result_of_their_shape_or_size() {
    let text =
        "HloModule m, input_output_alias={ {1}: (3, {}, must-alias) }, buffer_donor={ (0, {}), (1, {}), (2, {}) }
        a = f32[40] parameter(0)
        b = s32[40] parameter(1)
        c = f32[7] parameter(2)
        d = s32[40] parameter(3)
        e = f32[7] parameter(4)
        flat = s32[40] bitcast-convert(a)
        shaped = s32[4,10] reshape(flat)
        sum = add(b, d)
        ROOT t = tuple(sum, d, shaped)";
    let printed = Module::parse(text).unwrap().to_string();
    assert_eq!(printed.lines().next(), text.lines().next());
    let module = Module::parse(&printed).unwrap();
    let facts = module.signature().parameters().iter().map(|it| (it.is_donor(), it.aliased_result()));
    assert_eq!(Vec::from_iter(facts), [(true, Some(2)), (true, Some(0)), (true, None), (true, Some(1)), (false, None)]);
    Test::new(text).assert_matches_interpreter();
}

#[test]
fn a_donated_array_becomes_its_result() {
    let instructions = "r = f32[64,64] reverse(y), dimensions={0}  ROOT t = tuple(put, r)";
    let executable = Test::new(module(2, instructions)).compile().unwrap();
    let matrix = Array::from_slice(&[64, 64], &Vec::from_iter((0..64 * 64).map(|n| n as f32))).unwrap();
    let (row, i) = (Array::from_slice(&[1, 64], &[-1.0_f32; 64]).unwrap(), Array::scalar(5));
    let expected = executable.run(&[matrix.view(), matrix.view(), row.view(), i.view()]).unwrap();

    let run = |x: Array| {
        let donated = [x, matrix.clone(), row.clone()].map(Argument::Donated);
        executable.run_donating(donated.into_iter().chain([Argument::Borrowed(i.view())]), &RunOptions::new())
    };
    let x = matrix.clone();
    let address = x.bytes().as_ptr();
    let results = run(x).unwrap();
    assert_eq!((&results, results[0].bytes().as_ptr()), (&expected, address));
    assert!(run(row.clone()).unwrap_err().message().starts_with("parameter 0 `x` is f32[64,64]"));
}

#[test]
fn an_argument_in_place_must_have_an_alias_and_valid_elements() {
    let body = "x = pred[2] parameter(0)  y = pred[2] not(x)";
    let refusal = |header: &str, mut bytes: [u8; 2]| {
        let executable = Test::new(format!("HloModule m{header}\n{body}")).compile().unwrap();
        let result = ArrayMut::from_bytes(hlojit::ElementType::Pred, &[2], &mut bytes).unwrap();
        let error = executable.run_in_place(&[[None]], &mut [[result]], &RunOptions::new()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArguments);
        error.message()
    };
    assert_eq!(refusal("", [0, 1]), "no argument for parameter 0 `x`, and no result is aliased with it");
    assert!(refusal(", buffer_donor={(0, {})}", [0, 2]).contains("not a valid pred"));
}
