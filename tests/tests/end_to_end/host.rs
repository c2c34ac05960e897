//! Custom calls, feeds, `rng` and the memory limit.

use hlojit::{Array, ArrayRef, ErrorKind, Options, RunOptions};
use hlojit_test::{Test, Tolerance, assert_close, literal};
use std::collections::HashSet;
use std::sync::{Arc, Mutex, mpsc};

/// A module that runs `body` three times. It may read the counter `i` and the token `t`.
fn three_times(body: &str) -> String {
    format!(
        "HloModule m
        more {{
          i = s32[] parameter(0)
          n = s32[] constant(3)
          ROOT more = pred[] compare(i, n), direction=LT
        }}
        step {{
          i = s32[] parameter(0)
          t = token[] after-all()
          {body}
          one = s32[] constant(1)
          ROOT next = s32[] add(i, one)
        }}
        ENTRY main {{
          zero = s32[] constant(0)
          ROOT end = s32[] while(zero), condition=more, body=step
        }}"
    )
}

/// What each of two replicas sends to the outfeed, having checked that the interpreter sends the same.
fn outfed(text: &str, seed: u64, threads: usize, infeed: [Vec<Array>; 2]) -> [Vec<Array>; 2] {
    let sent = Mutex::new([Vec::new(), Vec::new()]);
    let queues = infeed.each_ref().map(|queue| Vec::from_iter(queue.iter().map(Array::view)));
    let options = RunOptions::new().seed(seed).infeed(&queues).outfeed(|device, arrays| {
        for array in arrays {
            sent.lock().unwrap()[device].push(Array::from_bytes(array.element(), array.dims(), array.bytes())?);
        }
        Ok(())
    });
    let executable = hlojit::compile(text, &Options::new().replicas(2).threads(threads)).unwrap();
    executable.run_on_devices(&[[]; 2], &options).unwrap();
    let sent = sent.lock().unwrap().clone();

    let ((sender, receiver), mut options) = (mpsc::channel(), hlojit_interpreter::Options::default());
    (options.replicas, options.seed, options.infeed, options.outfeed) = (2, seed, infeed.to_vec(), Some(sender));
    hlojit_interpreter::run(&hlojit_parser::parse(text).unwrap(), &options, &[vec![], vec![]]).unwrap();
    let mut expected = [Vec::new(), Vec::new()];
    receiver.try_iter().for_each(|(device, arrays)| expected[device].extend(arrays));
    assert_eq!(sent, expected);
    sent
}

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
        ("f32[]", "mine", "Options::custom_call"),
    ] {
        let error = Test::new(module(shape, target)).compile().unwrap_err();
        assert!(error.line() == Some(2) && error.message().contains(mention), "{error}");
    }
}

const ECHO: &str = "in = ((s32[], pred[2]), token[]) infeed(t)
    data = (s32[], pred[2]) get-tuple-element(in), index=0
    u = token[] outfeed(data, t)";

#[test]
fn each_device_has_feeds_of_its_own() {
    let queue = |first: i32| (first..first + 3).flat_map(|n| [Array::scalar(n), literal("pred[2] {true, false}")]);
    let queues = [queue(0).collect(), queue(10).collect()];
    assert_eq!(outfed(&three_times(ECHO), 0, 1, queues.clone()), queues);
}

#[test]
fn a_feed_that_is_missing_short_or_misshapen_is_an_error() {
    let executable = hlojit::compile(&three_times(ECHO), &Options::new()).unwrap();
    let (number, flags) = (ArrayRef::scalar(&1), ArrayRef::new(&[2], &[true, true]).unwrap());
    let (short, wrong) = ([[number, flags]], [[number, number]]);
    for (options, mention) in [
        (RunOptions::new(), "no infeed"),
        (RunOptions::new().infeed(&short), "no outfeed"),
        (RunOptions::new().infeed(&short).outfeed(|_, _| Ok(())), "exhausted after 2"),
        (RunOptions::new().infeed(&short).outfeed(|_, _| Err("full".into())), "outfeed `u` failed: full"),
        (RunOptions::new().infeed(&wrong), "array 1 of the infeed is s32[]"),
        (RunOptions::new().infeed(&short[..0]), "for each of 1 devices"),
    ] {
        let error = executable.run_with(&[], &options).unwrap_err();
        assert!(error.message().contains(mention), "{error}");
    }
}

#[test]
fn draws_differ_by_instruction_iteration_replica_and_seed_but_not_by_threads() {
    let text = three_times(
        "a = s64[] constant(-4000000000000)
        b = s64[] constant(4000000000000)
        x = s64[50] rng(a, b), distribution=rng_uniform
        y = s64[50] rng(a, b), distribution=rng_uniform
        state = u64[2] rng-get-and-update-state(), delta=7
        all = (s64[50], s64[50], u64[2]) tuple(x, y, state)
        u = token[] outfeed(all, t)",
    );
    let draws = |seed, threads| outfed(&text, seed, threads, Default::default()).concat();
    let (first, second) = (draws(1, 1), draws(2, 1));
    assert_eq!(first, draws(1, 3));
    assert_eq!(first.iter().chain(&second).map(Array::bytes).collect::<HashSet<_>>().len(), 2 * 2 * 3 * 3);
}

fn draw(element: &str, distribution: &str, a: f64, b: f64) -> Test {
    Test::new(format!(
        "a = {element}[] constant({a})
        b = {element}[] constant({b})
        x = {element}[40,100] rng(a, b), distribution=rng_{distribution}
        y = f64[40,100] convert(x)"
    ))
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

#[test]
fn uniform_numbers_fill_a_half_open_interval() {
    let floats = [("bf16", 1.0, 2.0, 1.5), ("f32", -3e38, 3e38, 0.0), ("f64", -1.0, 3.0, 1.0)];
    for (element, a, b, middle) in floats.into_iter().chain([("s8", -128.0, 127.0, -1.0), ("u4", 2.0, 5.0, 3.0)]) {
        let test = draw(element, "uniform", a, b);
        let values = test.run()[0].to_vec::<f64>().unwrap();
        assert!(values.iter().all(|value| (a..b).contains(value)), "{element}");
        assert!((mean(values.into_iter()) - middle).abs() < 0.02 * (b - a), "{element}");
        test.tolerance(Tolerance::relative(1e-3)).assert_matches_interpreter();
    }
    let from_empty_interval = draw("s32", "uniform", 5.0, 2.0).run();
    assert_close(&from_empty_interval, &[Array::from_slice(&[40, 100], &[5.0; 4000]).unwrap()], Tolerance::EXACT);
}

#[test]
fn normal_numbers_have_their_mean_and_deviation() {
    for element in ["f16", "f32", "f64"] {
        let test = draw(element, "normal", 20.0, 2.0);
        let values = test.run()[0].to_vec::<f64>().unwrap();
        let moment = |power| mean(values.iter().map(|value| ((value - 20.0) / 2.0).powi(power)));
        assert!(moment(1).abs() < 0.06 && (moment(2) - 1.0).abs() < 0.1 && (moment(4) - 3.0).abs() < 0.6, "{element}");
        test.tolerance(Tolerance::relative(2e-3)).assert_matches_interpreter();
    }
}

#[test]
fn the_memory_limit_covers_all_devices_and_names_the_largest_buffers() {
    let text = "x = f32[512,8] parameter(0)
        big = f32[512,512] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={1}
        y = f32[512,8] dot(big, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}";
    let options = Options::new().threads(1);
    let needed = hlojit::compile(text, &options).unwrap().scratch_bytes() + 512 * 8 * 4;
    assert!(hlojit::compile(text, &options.clone().memory_limit(needed)).is_ok());
    for options in [options.clone().memory_limit(needed - 1), options.memory_limit(needed).replicas(2)] {
        let error = hlojit::compile(text, &options).unwrap_err();
        assert_eq!((error.kind(), error.line()), (ErrorKind::Unsupported, Some(2)));
        assert!(error.message().contains("1.00 MiB: f32[512,512] for `big` (line 2)"), "{error}");
    }
}
