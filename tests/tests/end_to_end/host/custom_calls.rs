//! Targets that the embedder registers, and those that hlojit knows.

use super::three_times;
use hlojit::{Array, ArrayRef, ErrorKind, Options, RunOptions};
use hlojit_test::{Test, literal};
use std::sync::{Arc, Mutex};

#[test]
fn a_registered_function_gets_arrays_config_and_replica() {
    let text = r#"z = c64[2] constant({(1, 2), (3, 4)})
        e = f32[0] constant({})
        c = (c64[2], s8[0], pred[20], s32[]) custom-call(e, z), custom_call_target="f", backend_config="\x34\060""#;
    let options = |options: Options| {
        options.custom_call("f", |call, inputs, outputs| {
            assert!(outputs.iter().all(|output| output.bytes().iter().all(|&byte| byte == 0)));
            assert!(outputs[2].copy_from_bytes(&[2; 20]).is_err());
            outputs[0].copy_from_bytes(inputs[1].bytes())?;
            outputs[2].as_mut_slice()?[19] = true;
            outputs[3].as_mut_slice()?[0] = call.config()?.parse::<i32>()? + call.replica() as i32;
            Ok(())
        })
    };
    let flags = Array::from_slice(&[20], &Vec::from_iter((0..20).map(|place| place == 19))).unwrap();
    let results = |n: i32| [literal("c64[2] {(1, 2), (3, 4)}"), literal("s8[0] {}"), flags.clone(), Array::scalar(n)];
    Test::new(text).replicas(2).options(options).assert_device_results(&[results(40), results(41)]);
}

#[test]
fn side_effects_happen_each_time_and_in_order() {
    let call = |name, operand| {
        format!("{name} = () custom-call({operand}), custom_call_target=\"log\", custom_call_has_side_effect=true\n")
    };
    let text = three_times(&format!("k = s32[] constant(9)\n{}{}", call("a", "i"), call("b", "k")));
    let log = Arc::new(Mutex::new(Vec::new()));
    let writer = log.clone();
    let options = Options::new().custom_call("log", move |_, inputs, _| {
        writer.lock().unwrap().push(inputs[0].as_slice::<i32>()?[0]);
        Ok(())
    });
    hlojit::compile(&text, &options).unwrap().run(&[]).unwrap();
    assert_eq!(*log.lock().unwrap(), [0, 9, 1, 9, 2, 9]);
}

#[test]
fn an_error_or_a_panic_of_a_function_fails_only_that_run() {
    let text = "x = s32[] parameter(0)\nchecked = (s32[], f32[99]) custom-call(x), custom_call_target=\"f\"
        y = s32[] get-tuple-element(checked), index=0";
    let options = Options::new().replicas(2).custom_call("f", |_, inputs, _| match inputs[0].as_slice::<i32>()? {
        [1] => Err("one is odd".into()),
        [2] => panic!("two is even"),
        _ => Ok(()),
    });
    let executable = hlojit::compile(text, &options).unwrap();
    let run = |x: i32| executable.run_on_devices(&[[ArrayRef::scalar(&0)], [ArrayRef::scalar(&x)]], &RunOptions::new());
    for (x, reason) in [(1, "one is odd"), (2, "it panicked: two is even")] {
        let error = run(x).unwrap_err();
        assert_eq!((error.kind(), error.line()), (ErrorKind::RunFailed, Some(2)));
        assert_eq!(error.message(), format!("on device 1, custom-call `checked` (target \"f\") failed: {reason}"));
        assert_eq!(run(0).unwrap()[1], [Array::scalar(0)]);
    }
}

#[test]
fn intrinsics_run_and_other_targets_are_explained() {
    let module = |shape: &str, target: &str| {
        format!("x = f32[2,9] parameter(0)\ny = {shape} custom-call(x), custom_call_target=\"{target}\"")
    };
    Test::new(module("f32[2,9]", "Sharding")).assert_matches_interpreter();
    Test::new(module("(f32[2,3], s32[2,3])", "TopK")).assert_matches_interpreter();
    for (shape, target, mention) in [
        ("f32[2,10]", "Sharding", "must take one operand"),
        ("(f32[2,10], s32[2,10])", "TopK", "must take one array"),
        ("(f32[3,3], s32[3,3])", "TopK", "must take one array"),
        ("f32[]", "xla_ffi_python_cpu_callback", "jax.debug.print"),
        ("f32[]", "mine", "none was registered"),
    ] {
        let error = Test::new(module(shape, target)).compile().unwrap_err();
        assert!(error.line() == Some(2) && error.message().contains(mention), "{error}");
    }
}
