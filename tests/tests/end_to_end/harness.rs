//! The harness itself: its reports, device buffers and environments.

use hlojit::{ErrorKind, RunOptions};
use hlojit_test::{Devices, Environment, Test, Tolerance, compare, literal};

fn report(actual: &str, expected: &str, tolerance: Tolerance) -> Option<String> {
    compare(&[literal(actual)], &[literal(expected)], tolerance).err().map(|mismatch| mismatch.to_string())
}

#[test]
fn a_report_says_where_and_by_how_much() {
    let report = report("s8[2,2] {{1, 2}, {-3, 4}}", "s8[2,2] {{1, 3}, {4, 4}}", Tolerance::absolute(10.0));
    let expected = "array 0: 2 of the 4 elements of s8[2,2] differ, by up to 7e0 at [1, 0]
  at [0, 1]: expected 3, but got 2
  at [1, 0]: expected 4, but got -3";
    assert_eq!(report.as_deref(), Some(expected));
}

#[test]
fn tolerances_bound_finite_differences_only() {
    let loose = Tolerance::new(0.5, 0.1);
    for (actual, expected, tolerance, matches) in [
        ("f32[] 0", "f32[] -0", Tolerance::EXACT, false),
        ("f32[] nan", "f32[] -nan", Tolerance::EXACT, true),
        ("f32[] 0", "f32[] -0", loose, true),
        ("f32[] 11.4", "f32[] 10", loose, true),
        ("f32[] 11.6", "f32[] 10", loose, false),
        ("f32[] nan", "f32[] 10", loose, false),
        ("f32[] 1", "f32[] inf", loose, false),
        ("f32[] 1", "f64[] 1", loose, false),
        ("c64[] (100, 5)", "c64[] (100, 0)", loose, true),
    ] {
        assert_eq!(report(actual, expected, tolerance).is_none(), matches, "{actual} against {expected}");
    }
}

#[test]
fn each_replica_has_its_own_arguments() {
    let test = Test::new("HloModule m\nENTRY main {\n x = f32[9] parameter(0)\n ROOT y = f32[9] negate(x)\n}");
    let results = test.clone().replicas(2).run_on_devices();
    assert_ne!(results[0], results[1]);
    test.clone().replicas(2).assert_matches_interpreter();
    let error = test.arguments([literal("s32[] 1")]).try_run().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArguments);
}

/// Takes a nested tuple, and returns one that repeats a parameter and a result.
const NESTED: &str = "
    sum {
      a = s32[] parameter(0)
      b = s32[] parameter(1)
      ROOT c = add(a, b)
    }
    ENTRY main {
      state = (s32[], (s32[], s32[])) parameter(0)
      x = get-tuple-element(state), index=0
      total = all-reduce(x), replica_groups={}, to_apply=sum
      pair = tuple(total, x)
      ROOT next = tuple(total, pair)
    }";

#[test]
fn buffers_stay_on_their_devices_between_runs_and_survive_a_failure() {
    let (executable, devices) = (Test::new(NESTED).replicas(2).compile().unwrap(), Devices::new());
    let upload = |device| vec![devices.upload(device, &literal(&format!("s32[] {}", device + 1))); 3];
    let mut buffers = vec![upload(0), upload(1)];
    assert_eq!(devices.live_buffers(), 2);
    for _ in 0..3 {
        assert!(devices.run(&executable, &buffers, &RunOptions::new().fail_transfer(1)).is_err());
        buffers = devices.run(&executable, &buffers, &RunOptions::new()).unwrap();
    }
    let fetched: Vec<_> = buffers[1].iter().map(|buffer| buffer.fetch()).collect();
    assert_eq!(fetched, ["s32[] 12", "s32[] 12", "s32[] 6"].map(literal));
    assert_eq!(devices.live_buffers(), 6);
    drop(buffers);
    devices.assert_no_leaks();
}

#[test]
#[should_panic(expected = "buffers are still alive")]
fn a_leaked_buffer_is_reported() {
    let devices = Devices::new();
    std::mem::forget(devices.upload(0, &literal("s32[] 1")));
    devices.assert_no_leaks();
}

#[test]
#[should_panic(expected = "on another device")]
fn a_buffer_serves_only_its_own_device() {
    let (executable, devices) = (Test::new("x = s32[] parameter(0)").compile().unwrap(), Devices::new());
    drop(devices.run(&executable, &[[devices.upload(1, &literal("s32[] 1"))]], &RunOptions::new()));
}

#[test]
fn an_environment_fills_its_devices_in_any_order() {
    for seed in 0..3 {
        let environment = Environment::new(2, 3).shuffled(seed).collectives("threads").unwrap();
        Test::new(NESTED).environment(environment.clone()).assert_matches_interpreter();
        let ids = Test::new("id = u32[] replica-id()").environment(environment).partitions(2);
        ids.assert_device_results(&[0, 0, 1, 1, 2, 2].map(|id| [literal(&format!("u32[] {id}"))]));
    }
}

#[test]
fn an_environment_injects_a_failure_and_knows_its_back_ends() {
    let run = |n| Test::new(NESTED).environment(Environment::new(2, 3).fail_transfer(n)).try_run();
    assert_eq!(run(5).unwrap_err().kind(), ErrorKind::RunFailed);
    assert_eq!(run(6).unwrap().len(), 6);
    assert!(Environment::new(1, 1).collectives("pigeons").unwrap_err().to_string().contains("pigeons"));
}
