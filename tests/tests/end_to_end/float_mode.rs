//! Callers that flush subnormal numbers, round another way, or trap exceptions.

use crate::support::module;
use hlojit::{Array, ArrayRef, Module, Options, RunOptions};
use hlojit_float_mode::FloatMode;
use hlojit_test::Test;
use std::sync::Mutex;

/// Subnormal and inexact values that are parsed, folded, tabulated, and computed on every worker; and a division by 0.
const SENSITIVE: &str = "
    tiny = f32[] constant(1e-44)
    folded = f32[] add(tiny, tiny)
    ratio = f64[] divide(f64[] constant(2), f64[] constant(2.1))
    counts = s32[300000] iota(), iota_dimension=0
    subnormal = f32[300000] bitcast-convert(counts)
    doubled = f32[300000] add(subnormal, subnormal)
    spread = f32[300000] broadcast(tiny), dimensions={}
    quotients = f32[300000] divide(spread, doubled)
    signal = f32[30] iota(), iota_dimension=0
    spectrum = c64[16] fft(signal), fft_type=RFFT, fft_length={30}
    ROOT all = tuple(folded, ratio, doubled, quotients, spectrum)";

#[test]
fn results_and_text_do_not_depend_on_the_callers_mode() {
    let text = module("", SENSITIVE);
    let observe = || {
        let module = Module::parse(&text).unwrap();
        let executable = module.compile(&Options::new().replicas(2).threads(2)).unwrap();
        let results = executable.run_on_devices(&[[]; 2], &RunOptions::new()).unwrap();
        (module.to_string(), module.to_dot(), results[0][2].to_string(), results)
    };
    let expected = observe();
    assert_eq!(expected.3[1][0], Array::scalar(f32::from_bits(14)));
    FloatMode::CONTRARY.during(|| {
        assert!(observe() == expected);
        assert_eq!(FloatMode::current(), FloatMode::CONTRARY);
    });
}

#[test]
fn the_interpreter_ignores_the_callers_mode() {
    let ir = hlojit_parser::parse("x = f32[] constant(1e-44)\n y = f32[] add(x, x)").unwrap();
    let results = FloatMode::CONTRARY.during(|| hlojit_interpreter::run(&ir, &Default::default(), &[Vec::new()]));
    assert_eq!(results.unwrap(), [[Array::scalar(f32::from_bits(14))]]);
}

#[test]
fn callbacks_on_every_device_see_the_mode_of_each_caller() {
    static SEEN: Mutex<Vec<FloatMode>> = Mutex::new(Vec::new());
    let text = module(
        "",
        r#"x = f32[] parameter(0)
           fed = token[] outfeed(x, token[] after-all()), outfeed_shape=f32[]
           y = f32[] custom-call(x), custom_call_target="copy", custom_call_has_side_effect=true
           ROOT doubled = f32[] add(y, y)"#,
    );
    let copying = |options: Options| {
        options.custom_call("copy", |_, inputs, outputs| {
            SEEN.lock().unwrap().push(FloatMode::current());
            Ok(outputs[0].copy_from_bytes(inputs[0].bytes())?)
        })
    };
    let executable = Test::new(text).replicas(2).options(copying).compile().unwrap();
    let options = RunOptions::new().outfeed(|_, _| {
        SEEN.lock().unwrap().push(FloatMode::current());
        Ok(())
    });
    let least = f32::from_bits(1);
    let arguments = [[ArrayRef::scalar(&least)]; 2];
    for mode in [FloatMode::CONTRARY, FloatMode::DEFAULT, FloatMode::CONTRARY] {
        mode.during(|| {
            let results = executable.run_on_devices(&arguments, &options).unwrap();
            assert_eq!(results, [(); 2].map(|()| [Array::scalar(f32::from_bits(2))]));
            assert_eq!(std::mem::take(&mut *SEEN.lock().unwrap()), [mode; 4]);
        });
    }

    FloatMode::CONTRARY.during(|| {
        let failing = RunOptions::new().outfeed(|_, _| Err("full".into()));
        assert!(executable.run_on_devices(&arguments, &failing).is_err());
        assert!(hlojit::compile("x = f32[] constant(0.1.2)", &Options::new()).is_err());
        assert_eq!(FloatMode::current(), FloatMode::CONTRARY);
    });
}
