//! Programs that are too long for one function, and the stack that they take.

use crate::support::module;
use hlojit::{Array, ArrayRef, Options};
use hlojit_test::{Test, Values};
use std::thread;

/// Instructions `{name}1` to `{name}{count}` from `{name}0`, of which the second half reads the first in reverse.
fn long_lived(name: &str, shape: &str, count: usize) -> String {
    let line = |i: usize| match i {
        _ if i <= count / 2 => format!("{name}{i} = {shape} add({name}{}, {name}0)\n", i - 1),
        _ => format!("{name}{i} = {shape} xor({name}{}, {name}{})\n", i - 1, count - i),
    };
    (1..=count).map(line).collect()
}

fn run_on_a_small_stack(text: &str, argument: ArrayRef<'_>) -> Vec<Array> {
    let executable = hlojit::compile(text, &Options::new()).unwrap();
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(128 << 10);
        thread.spawn_scoped(scope, || executable.run(&[argument]).unwrap()).unwrap().join().unwrap()
    })
}

#[test]
fn a_long_program_runs_on_a_small_stack() {
    const COUNT: usize = 4000;
    let text = format!("v0 = s64[16] parameter(0)\n{}", long_lived("v", "s64[16]", COUNT));
    let results = run_on_a_small_stack(&text, ArrayRef::new(&[16], &[1_i64; 16]).unwrap());
    let expected = (1..=COUNT as i64 / 2 + 1).fold(0, |all, value| all ^ value);
    assert_eq!(results[0].as_slice::<i64>().unwrap(), [expected; 16]);
}

#[test]
fn a_loop_with_very_many_small_arrays_runs_from_a_small_stack() {
    const COUNT: usize = 1600;
    let joined = |item: &dyn Fn(usize) -> String, separator| Vec::from_iter((0..COUNT).map(item)).join(separator);
    let state = format!("(pred[], {})", joined(&|_| "s64[16]".into(), ", "));
    let parts = joined(&|i| format!("v{i} = s64[16] get-tuple-element(s), index={}", i + 1), "\n");
    let computations = format!(
        "condition {{
           s = {state} parameter(0)
           ROOT more = pred[] get-tuple-element(s), index=0
         }}
         body {{
           s = {state} parameter(0)
           {parts}
           more = pred[] get-tuple-element(s), index=0
           done = pred[] not(more)
           sum = s64[16] add(v0, v1)
           ROOT next = {state} tuple(done, {}, sum)
         }}",
        Vec::from_iter((1..COUNT).map(|i| format!("v{i}"))).join(", ")
    );
    let entry = format!(
        "x = s64[16] parameter(0)
         start = pred[] constant(true)
         initial = {state} tuple(start, {})
         last = {state} while(initial), condition=condition, body=body
         ROOT y = s64[16] get-tuple-element(last), index={COUNT}",
        joined(&|_| "x".into(), ", ")
    );
    let results = run_on_a_small_stack(&module(&computations, &entry), ArrayRef::new(&[16], &[3_i64; 16]).unwrap());
    assert_eq!(results[0].as_slice::<i64>().unwrap(), [6; 16]);
}

#[test]
fn state_passes_between_the_functions_of_a_long_loop_body() {
    let state = "(s32[], s32[16], s32[100])";
    let computations = format!(
        "condition {{
           s = {state} parameter(0)
           i = s32[] get-tuple-element(s), index=0
           limit = s32[] constant(3)
           ROOT more = pred[] compare(i, limit), direction=LT
         }}
         kept {{
           ROOT x = s32[16] parameter(0)
         }}
         changed {{
           w0 = s32[16] parameter(0)
           {}
         }}
         body {{
           s = {state} parameter(0)
           i = s32[] get-tuple-element(s), index=0
           small = s32[16] get-tuple-element(s), index=1
           large = s32[100] get-tuple-element(s), index=2
           part = s32[16] dynamic-slice(large, i), dynamic_slice_sizes={{16}}
           v0 = s32[16] add(small, part)
           {}
           chosen = s32[16] conditional(i, v1100, v7), branch_computations={{kept, changed}}
           zero = s32[] constant(0)
           padded = s32[100] pad(chosen, zero), padding=4_80
           reversed = s32[100] reverse(large), dimensions={{0}}
           next_large = s32[100] subtract(reversed, padded)
           one = s32[] constant(1)
           next_i = s32[] add(i, one)
           ROOT next = {state} tuple(next_i, v1099, next_large)
         }}",
        long_lived("w", "s32[16]", 1100),
        long_lived("v", "s32[16]", 1100),
    );
    let entry = format!(
        "x = s32[16] parameter(0)
         y = s32[100] parameter(1)
         zero = s32[] constant(0)
         initial = {state} tuple(zero, x, y)
         last = {state} while(initial), condition=condition, body=body"
    );
    Test::new(module(&computations, &entry)).values(Values::Extreme).assert_matches_interpreter();
}
