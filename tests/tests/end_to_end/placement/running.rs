//! The programs of a placed module at work.

use super::{annotated, mixed, run};
use hlojit::{ArrayRef, DeviceSet, ErrorKind, Options, RunOptions};
use std::sync::{Arc, Barrier, Mutex};

fn on_two() -> Options {
    Options::new().devices(DeviceSet::cpus(2))
}

const EXCHANGE: &str = "x = s32[] parameter(0) on /cpu:0
                        y = s32[] parameter(1) on /cpu:1
                        a = subtract(x, y) on /cpu:0
                        b = multiply(x, y) on /cpu:1
                        c = add(a, b) on /cpu:1
                        id = s32[] convert(u32[] partition-id()) on /cpu:1
                        ROOT results = tuple(c, x, a, id, c)";

#[test]
fn devices_that_need_each_other_give_the_results_of_an_unplaced_run() {
    for options in [on_two(), Options::new()] {
        assert_eq!(run(EXCHANGE, &options, &[5, 3]).unwrap(), [17, 5, 2, 0, 17]);
    }
}

#[test]
fn a_device_does_what_it_can_while_another_works() {
    let text = r#"x = s32[] parameter(0) on /cpu:0
                  a = s32[] custom-call(x), custom_call_target="meet" on /cpu:1
                  back = negate(a) on /cpu:0
                  b = s32[] custom-call(x), custom_call_target="meet" on /cpu:0
                  ROOT sum = add(back, b)"#;
    let barrier = Barrier::new(2);
    let options = on_two().custom_call("meet", move |call, _, outputs| {
        barrier.wait();
        outputs[0].as_mut_slice()?[0] = 10_i32.pow(call.partition() as u32);
        Ok(())
    });
    assert_eq!(run(text, &options, &[0]).unwrap(), [-9]);
}

#[test]
fn tokens_and_control_dependencies_order_effects_across_devices() {
    let log = r#"custom_call_target="log", custom_call_has_side_effect=true"#;
    let text = format!(
        "a = token[] custom-call(), {log} on /cpu:1
         b = token[] custom-call(a), {log} on /cpu:0
         c = () custom-call(), {log}, control-predecessors={{b}} on /cpu:1"
    );
    let seen = Arc::new(Mutex::new(Vec::new()));
    let logged = seen.clone();
    let options = on_two().custom_call("log", move |call, _, _| {
        logged.lock().unwrap().push(call.partition());
        Ok(())
    });
    let executable = hlojit::compile(&annotated(&text), &options).unwrap();
    (0..100).for_each(|_| drop(executable.run(&[]).unwrap()));
    assert_eq!(*seen.lock().unwrap(), [1, 0, 1].repeat(100));
}

#[test]
fn the_one_infeed_is_read_in_order_on_any_device() {
    let text = "start = token[] after-all()
                first = (s32[], token[]) infeed(start) on /cpu:1
                second = (s32[], token[]) infeed(start)
                ROOT results = tuple(second, first)";
    let queues = [[ArrayRef::scalar(&1), ArrayRef::scalar(&2)]];
    let executable = hlojit::compile(&annotated(text), &on_two()).unwrap();
    let results = executable.run_with(&[], &RunOptions::new().infeed(&queues)).unwrap();
    assert_eq!(Vec::from_iter(results.iter().map(|result| result.as_slice::<i32>().unwrap()[0])), [2, 1]);
}

#[test]
fn a_failure_stops_the_devices_that_wait_and_names_its_own() {
    let text = r#"x = s32[] custom-call(), custom_call_target="twist"
                  y = negate(x) on /cpu:1"#;
    let options = Options::new().devices(mixed()).custom_call("twist", |_, _, _| Err("jammed".into()));
    let error = run(text, &options, &[]).unwrap_err().to_string();
    assert!(
        error.contains("on device /job:localhost/replica:0/task:0/device:ODD:0") && error.ends_with("jammed"),
        "{error}"
    );
}

#[test]
fn an_executable_outlives_a_failed_transfer_and_profiles_each_device() {
    let executable = hlojit::compile(&annotated(EXCHANGE), &on_two().profiling(true)).unwrap();
    let arguments = [ArrayRef::scalar(&5), ArrayRef::scalar(&3)];
    for transfer in 0..6 {
        let error = executable.run_with(&arguments, &RunOptions::new().fail_transfer(transfer)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::RunFailed);
    }
    assert_eq!(executable.run(&arguments).unwrap()[0].as_slice::<i32>().unwrap(), [17]);
    let profile = executable.last_profile().unwrap();
    let sends = profile.spans.iter().filter(|span| profile.steps[span.step].name == "send");
    assert_eq!(Vec::from_iter(sends.map(|span| span.device)), [0, 0, 1]);
}

#[test]
fn a_placed_module_has_no_replicas() {
    assert_eq!(run(EXCHANGE, &on_two().replicas(2), &[]).unwrap_err().kind(), ErrorKind::InvalidArguments);
}
