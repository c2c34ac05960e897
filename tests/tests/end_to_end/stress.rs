//! Very many collectives, runs and replicas.

use crate::support::{combiner, run_on_scalars};
use hlojit::{Executable, Options, RunOptions};
use std::thread;
use std::time::Duration;

/// The collectives in one round of [`rounds`].
const COLLECTIVES_PER_ROUND: usize = 5;
const MULTIPLIER: i32 = 1_664_525;

/// Each round mixes the replicas' values so that one wrong or stale transfer changes every later one.
///
/// Before that a replica dawdles, for a time that its value decides.
fn rounds(count: usize, replicas: usize) -> Executable {
    let ring: Vec<_> = (0..replicas).map(|replica| format!("{{{replica},{}}}", (replica + 1) % replicas)).collect();
    let (add, ring) = (combiner("add", "s32"), ring.join(","));
    let text = format!(
        "HloModule m
         {add}
         is_unfinished {{
           state = (s32[], s32[]) parameter(0)
           i = s32[] get-tuple-element(state), index=0
           count = s32[] constant({count})
           ROOT less = pred[] compare(i, count), direction=LT
         }}
         round {{
           state = (s32[], s32[]) parameter(0)
           i = s32[] get-tuple-element(state), index=0
           x = s32[] get-tuple-element(state), index=1
           late = s32[] custom-call(x), custom_call_target=\"dawdle\"
           total = s32[] all-reduce(late), replica_groups={{}}, to_apply=add
           left = s32[] collective-permute(late), source_target_pairs={{{ring}}}
           own = s32[1] reshape(late)
           all = s32[{replicas}] all-gather(own), replica_groups={{}}, dimensions={{0}}
           lefts = s32[{replicas}] broadcast(left), dimensions={{}}
           row = s32[{replicas}] xor(all, lefts)
           column = s32[{replicas}] all-to-all(row), replica_groups={{}}, dimensions={{0}}
           share = s32[1] reduce-scatter(column), replica_groups={{}}, dimensions={{0}}, to_apply=add
           part = s32[] reshape(share)
           offset = s32[] add(part, i)
           multiplier = s32[] constant({MULTIPLIER})
           scaled = s32[] multiply(x, multiplier)
           mixed = s32[] xor(scaled, total)
           y = s32[] add(mixed, offset)
           one = s32[] constant(1)
           next = s32[] add(i, one)
           ROOT result = (s32[], s32[]) tuple(next, y)
         }}
         ENTRY main {{
           x = s32[] parameter(0)
           zero = s32[] constant(0)
           start = (s32[], s32[]) tuple(zero, x)
           end = (s32[], s32[]) while(start), condition=is_unfinished, body=round
           ROOT y = s32[] get-tuple-element(end), index=1
         }}"
    );
    let options = Options::new().replicas(replicas).custom_call("dawdle", |_, inputs, outputs| {
        let value = inputs[0].as_slice::<i32>()?[0];
        match fastrand::Rng::with_seed(value as u64).u32(..1000) {
            // Long enough for the others to go to sleep.
            0 => thread::sleep(Duration::from_millis(1)),
            1..50 => thread::yield_now(),
            _ => {}
        }
        outputs[0].as_mut_slice()?[0] = value;
        Ok(())
    });
    hlojit::compile(&text, &options).unwrap()
}

#[track_caller]
fn check(executable: &Executable, count: usize, seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut values: Vec<_> = (0..executable.device_count()).map(|_| rng.i32(..)).collect();
    let results = run_on_scalars(executable, &values, &RunOptions::new()).unwrap();
    for round in 0..count as i32 {
        let total = values.iter().copied().fold(0, i32::wrapping_add);
        let next = |replica: usize| {
            let left = values[(replica + values.len() - 1) % values.len()];
            let offset = values.iter().map(|value| value ^ left).fold(round, i32::wrapping_add);
            (values[replica].wrapping_mul(MULTIPLIER) ^ total).wrapping_add(offset)
        };
        values = (0..values.len()).map(next).collect();
    }
    assert_eq!(results.concat(), values);
}

#[test]
fn a_hundred_thousand_collectives_with_random_delays() {
    let count = 100_000 / COLLECTIVES_PER_ROUND;
    check(&rounds(count, 8), count, 1);
}

#[test]
fn four_runs_of_one_executable_at_once() {
    const COUNT: usize = 20;
    let executable = &rounds(COUNT, 4);
    thread::scope(|scope| {
        for caller in 0..4 {
            scope.spawn(move || (0..10).for_each(|run| check(executable, COUNT, caller * 100 + run)));
        }
    });
}

#[test]
fn far_more_replicas_than_cores() {
    check(&rounds(2, 256), 2, 2);
}
