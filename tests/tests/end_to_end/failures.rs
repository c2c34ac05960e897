//! Runs that are cancelled, time out, lose a transfer or wait for a slow replica.

use crate::support::{combiner, module, run_on_scalars};
use hlojit::{
    Array, ArrayMut, ArrayRef, ArrayShape, Cancellation, ElementType, ErrorKind, Executable, Options, RunOptions,
};
use hlojit_float_mode::FloatMode;
use std::sync::{Barrier, Condvar, Mutex};
use std::thread;
use std::time::Duration;

const REPLICAS: usize = 4;

/// A device that is given 0 goes on to an all-reduce, and any other loops for ever. First it passes an outfeed.
fn loop_or_meet(replicas: usize) -> Executable {
    let add = combiner("add", "s32");
    let text = format!(
        "HloModule m
         {add}
         is_not_zero {{
           x = s32[] parameter(0)
           zero = s32[] constant(0)
           ROOT differs = pred[] compare(x, zero), direction=NE
         }}
         flip {{
           x = s32[] parameter(0)
           ROOT y = s32[] negate(x)
         }}
         ENTRY main {{
           x = s32[] parameter(0)
           start = token[] after-all()
           started = token[] outfeed(x, start), outfeed_shape=s32[]
           later = s32[] add-dependency(x, started)
           zero = s32[] while(later), condition=is_not_zero, body=flip
           one = s32[] constant(1)
           share = s32[] add(zero, one)
           ROOT total = s32[] all-reduce(share), replica_groups={{}}, to_apply=add
         }}"
    );
    hlojit::compile(&text, &Options::new().replicas(replicas)).unwrap()
}

fn ignoring_outfeed() -> RunOptions<'static> {
    RunOptions::new().outfeed(|_, _| Ok(()))
}

#[track_caller]
fn assert_still_works(executable: &Executable, options: &RunOptions<'_>) {
    let devices = executable.device_count();
    assert_eq!(run_on_scalars(executable, &vec![0; devices], options).unwrap(), vec![[devices as i32]; devices]);
}

/// One looping device, all looping, and one looping while the others sleep in the collective.
const ENDLESS: [&[i32]; 4] = [&[1], &[1; REPLICAS], &[1, 0, 0, 0], &[0, 0, 1, 0]];

#[test]
fn a_timeout_stops_looping_and_sleeping_devices() {
    for scalars in ENDLESS {
        let executable = loop_or_meet(scalars.len());
        // The long timeout must not keep the short one after it from being noticed.
        assert_still_works(&executable, &ignoring_outfeed().timeout(Duration::from_secs(3600)));
        let error =
            run_on_scalars(&executable, scalars, &ignoring_outfeed().timeout(Duration::from_millis(30))).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TimedOut);
        assert_eq!(error.to_string(), "the run timed out after 30ms");
        assert_still_works(&executable, &ignoring_outfeed().timeout(Duration::MAX));
    }
}

#[test]
fn a_stopped_run_leaves_valid_booleans() {
    let computations = "
        body { x = u8[100] parameter(0) ROOT y = u8[100] or(x, u8[100] broadcast(u8[] constant(64))) }
        condition { x = u8[100] parameter(0) ROOT always = pred[] constant(true) }";
    let instructions = "x = u8[100] parameter(0)
        bytes = u8[100] while(x), body=body, condition=condition
        flags = pred[100] convert(bytes)";
    let executable = hlojit::compile(&module(computations, instructions), &Options::new()).unwrap();
    let mut flags = Array::zeros(&ArrayShape::new(ElementType::Pred, &[100]));
    let (arguments, options) =
        ([ArrayRef::new(&[100], &[2_u8; 100]).unwrap()], RunOptions::new().timeout(Duration::from_millis(30)));
    let outcome = executable.run_on_devices_into(&[arguments], &mut [[ArrayMut::from(&mut flags)]], &options);
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::TimedOut);
    assert_eq!(flags.bytes(), [0; 100]);
}

#[test]
fn a_cancellation_stops_looping_and_sleeping_devices() {
    for scalars in ENDLESS {
        let executable = loop_or_meet(scalars.len());
        let (cancellation, started) = (Cancellation::new(), Barrier::new(scalars.len() + 1));
        let options = RunOptions::new().cancellation(&cancellation).outfeed(|_, _| {
            started.wait();
            Ok(())
        });
        let outcome = thread::scope(|scope| {
            scope.spawn(|| {
                started.wait();
                thread::sleep(Duration::from_millis(20));
                cancellation.cancel();
            });
            run_on_scalars(&executable, scalars, &options)
        });
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Cancelled);
        assert_still_works(&executable, &ignoring_outfeed());
    }
}

#[test]
fn a_run_that_is_stopped_in_advance_does_not_start() {
    let executable = loop_or_meet(REPLICAS);
    let cancellation = Cancellation::new();
    cancellation.clone().cancel();
    let stopped = [
        (RunOptions::new().cancellation(&cancellation), ErrorKind::Cancelled),
        (RunOptions::new().timeout(Duration::ZERO), ErrorKind::TimedOut),
    ];
    for (options, kind) in stopped {
        let calls = Mutex::new(0);
        let options = options.outfeed(|_, _| {
            *calls.lock().unwrap() += 1;
            Ok(())
        });
        assert_eq!(run_on_scalars(&executable, &[0; REPLICAS], &options).unwrap_err().kind(), kind);
        assert_eq!(*calls.lock().unwrap(), 0);
    }
}

#[test]
fn the_controls_of_a_finished_run_leave_later_runs_alone() {
    let executable = loop_or_meet(2);
    let (cancellation, timeout) = (Cancellation::new(), Duration::from_millis(50));
    let options = ignoring_outfeed().cancellation(&cancellation).timeout(timeout).fail_transfer(2);
    // On a busy machine even this short run may time out.
    while let Err(error) = run_on_scalars(&executable, &[0, 0], &options) {
        assert_eq!(error.kind(), ErrorKind::TimedOut);
    }
    cancellation.cancel();
    thread::sleep(2 * timeout);
    assert_still_works(&executable, &ignoring_outfeed());
}

#[test]
fn a_cancellation_stops_only_its_own_runs() {
    let executable = loop_or_meet(2);
    let cancellation = Cancellation::new();
    let endless =
        || run_on_scalars(&executable, &[1, 0], &ignoring_outfeed().cancellation(&cancellation)).unwrap_err().kind();
    thread::scope(|scope| {
        let doomed = [scope.spawn(endless), scope.spawn(endless)];
        let cancelling = RunOptions::new().outfeed(|_, _| {
            cancellation.cancel();
            Ok(())
        });
        assert_still_works(&executable, &cancelling);
        assert_eq!(doomed.map(|run| run.join().unwrap()), [ErrorKind::Cancelled; 2]);
    });
}

#[test]
fn a_failing_device_stops_the_others_and_is_the_cause() {
    let executable = loop_or_meet(REPLICAS);
    let options =
        RunOptions::new().outfeed(|device, _| if device == 3 { Err("the disk is full".into()) } else { Ok(()) });
    let error = run_on_scalars(&executable, &[1, 0, 1, 0], &options).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::RunFailed);
    assert!(error.message().starts_with("on device 3") && error.message().ends_with("the disk is full"), "{error}");
}

/// Keeps the warnings of all the tests in this process, and marks those that it gets in the contrary mode.
struct Warnings(Mutex<Vec<String>>, Condvar);

impl log::Log for Warnings {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let note = if FloatMode::current() == FloatMode::CONTRARY { "contrary: " } else { "" };
        self.0.lock().unwrap().push(format!("{note}{}", record.args()));
        self.1.notify_all();
    }

    fn flush(&self) {}
}

#[test]
fn a_slow_replica_is_logged_and_waited_for() {
    static WARNINGS: Warnings = Warnings(Mutex::new(Vec::new()), Condvar::new());
    log::set_logger(&WARNINGS).unwrap();
    log::set_max_level(log::LevelFilter::Warn);

    let is_logged = |warnings: &[String]| {
        let start = "contrary: after 7ms, device 0 waits in all-reduce `total`";
        warnings.iter().any(|warning| warning.starts_with(start) && warning.ends_with("for device 1"))
    };
    // Device 1 goes on only once device 0 has complained about it.
    let options = RunOptions::new().warn_after(Duration::from_millis(7)).outfeed(|device, _| {
        if device == 1 {
            let warnings = WARNINGS.0.lock().unwrap();
            drop(WARNINGS.1.wait_timeout_while(warnings, Duration::from_secs(60), |warnings| !is_logged(warnings)));
        }
        Ok(())
    });
    FloatMode::CONTRARY.during(|| assert_still_works(&loop_or_meet(2), &options));
    assert!(is_logged(&WARNINGS.0.lock().unwrap()));
}

/// Several kinds of collective in a loop, on small and large arrays and in groups that overlap.
const MANY_TRANSFERS: &str = "
    is_unfinished {
      state = (s32[], s32[6]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      rounds = s32[] constant(2)
      ROOT less = pred[] compare(i, rounds), direction=LT
    }
    round {
      state = (s32[], s32[6]) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      x = s32[6] get-tuple-element(state), index=1
      a = s32[6] all-reduce(x), replica_groups={}, to_apply=add
      b = s32[6] add(a, x)
      wide = s32[6,2000] broadcast(b), dimensions={0}
      c = s32[6,2000] all-reduce(wide), channel_id=1, use_global_device_ids=true,
        replica_groups={{0,1,2,3,4,5}}, to_apply=add
      column = s32[6,1] slice(c), slice={[0:6], [1999:2000]}
      d = s32[6] reshape(column)
      e = s32[6] add(d, x)
      f = s32[2] reduce-scatter(e), channel_id=2, use_global_device_ids=true,
        replica_groups={{2,0,1},{5,4,3}}, dimensions={0}, to_apply=add
      g = s32[6] all-gather(f), channel_id=3, use_global_device_ids=true,
        replica_groups={{0,4,2},{3,1,5}}, dimensions={0}
      h = s32[6] all-to-all(g), replica_groups={{1,0}}, dimensions={0}
      j = s32[6] collective-permute(h), channel_id=4, source_target_pairs={{0,1},{1,2},{2,0}}
      y = s32[6] add(j, x)
      one = s32[] constant(1)
      next = s32[] add(i, one)
      ROOT result = (s32[], s32[6]) tuple(next, y)
    }
    ENTRY main {
      scalar = s32[] parameter(0)
      same = s32[6] broadcast(scalar), dimensions={}
      steps = s32[6] iota(), iota_dimension=0
      x = s32[6] multiply(same, steps)
      zero = s32[] constant(0)
      start = (s32[], s32[6]) tuple(zero, x)
      end = (s32[], s32[6]) while(start), condition=is_unfinished, body=round
      ROOT y = s32[6] get-tuple-element(end), index=1
    }";

#[test]
fn a_failure_at_any_transfer_reaches_the_caller_and_the_next_run_succeeds() {
    // Devices times rounds times collectives.
    const TRANSFERS: usize = 6 * 2 * 6;
    let text = format!("HloModule m, replica_count=2, num_partitions=3 {} {MANY_TRANSFERS}", combiner("add", "s32"));
    hlojit_test::assert_matches_interpreter(&text);
    let scalars = [3, -1, 4, 1, -5, 9];
    let expected =
        run_on_scalars(&hlojit::compile(&text, &Options::new()).unwrap(), &scalars, &RunOptions::new()).unwrap();

    let shuffled = hlojit::compile(&text, &Options::new().device_assignment([4, 2, 5, 0, 3, 1])).unwrap();
    for transfer in 0..TRANSFERS {
        let error = run_on_scalars(&shuffled, &scalars, &RunOptions::new().fail_transfer(transfer)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::RunFailed);
        assert!(error.message().starts_with(&format!("injected failure of transfer {transfer} on device")), "{error}");
        assert_eq!(run_on_scalars(&shuffled, &scalars, &RunOptions::new()).unwrap(), expected);
    }
    assert_eq!(run_on_scalars(&shuffled, &scalars, &RunOptions::new().fail_transfer(TRANSFERS)).unwrap(), expected);
}
