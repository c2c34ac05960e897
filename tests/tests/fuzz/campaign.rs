//! Tries seeds in turn, and reports those that fail.

use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, thread};

/// A seed that takes this long counts as a hang, even under valgrind.
const PATIENCE: Duration = Duration::from_secs(600);

const MAX_FAILURES: usize = 10;

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} is `{value}`, not a number")))
}

/// Checks `count` seeds, unless the environment sets a duration. At least one is checked.
pub fn run(count: u64, check: fn(u64) -> Result<(), String>) {
    let first = setting("HLOJIT_FUZZ_SEED").unwrap_or(0);
    let deadline = setting("HLOJIT_FUZZ_SECONDS").map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let test = thread::current().name().unwrap_or_default().to_owned();
    let mut failed = Vec::new();
    for seed in first.. {
        eprintln!("{test}: seed {seed}");
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(check(seed)));
        if let Err(report) = receiver.recv_timeout(PATIENCE).unwrap_or_else(|error| Err(error.to_string())) {
            eprintln!("{test}: seed {seed} failed: {report}");
            failed.push(seed);
        }
        let is_over = deadline.map_or(seed + 1 == first + count, |deadline| Instant::now() >= deadline);
        if is_over || failed.len() == MAX_FAILURES {
            break;
        }
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}
