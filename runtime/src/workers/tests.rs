use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Barrier, LazyLock, Mutex};
use std::thread;
use std::time::Duration;

use super::{Patience, Pool, Workers};

/// A pool that no other test borrows from.
macro_rules! private_pool {
    () => {{
        static POOL: LazyLock<&Pool> = LazyLock::new(Pool::new);
        || *POOL
    }};
}

/// Checks that every task runs once, and that no worker runs two at a time.
fn check(workers: &Workers, tasks: usize) {
    let runs: Vec<_> = (0..tasks).map(|_| AtomicUsize::new(0)).collect();
    let in_use: Vec<_> = (0..workers.count()).map(|_| Mutex::new(())).collect();
    workers.for_each(tasks, &|task, worker| {
        let _sole_user = in_use[worker].try_lock().unwrap();
        runs[task].fetch_add(1, Ordering::Relaxed);
    });
    assert!(runs.into_iter().all(|count| count.into_inner() == 1));
}

/// Runs `body` on every worker at the same time, which needs enough free helpers.
fn on_every_worker(workers: &Workers, body: impl Fn(usize, usize) + Sync) {
    let barrier = Barrier::new(workers.count());
    workers.for_each(workers.count(), &|task, worker| {
        barrier.wait();
        body(task, worker);
    });
}

#[test]
fn every_task_runs_once() {
    for count in [0, 1, 2, 7] {
        let workers = Workers::new(count);
        for call in 0..3000 {
            check(&workers, call % 50);
        }
    }
}

#[test]
fn sleeping_workers_wake_and_start_on_their_own_share() {
    let workers = Workers { pool: private_pool!(), ..Workers::new(3) };
    for _ in 0..3 {
        on_every_worker(&workers, |task, worker| assert_eq!(task, worker));
        thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn calls_may_be_concurrent_and_nested() {
    let workers = Workers::new(3);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..200).for_each(|_| workers.for_each(5, &|task, _| check(&workers, task * 3))));
        }
    });
}

#[test]
fn a_panic_reaches_the_caller_and_the_pool_goes_on() {
    let workers = Workers { pool: private_pool!(), ..Workers::new(3) };
    for culprit in 0..3 {
        let call = || on_every_worker(&workers, |_, worker| assert!(worker != culprit, "broken"));
        let payload = catch_unwind(AssertUnwindSafe(call)).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&"broken"));
        check(&workers, 100);
    }
}

#[test]
fn every_device_of_a_run_gets_its_helpers() {
    let pool = private_pool!();
    let barrier = Barrier::new(3 * 2);
    let device = |id| {
        let workers = Workers { pool, ..Workers::of_device(2, id, 3, Patience::Yield) };
        workers.for_each(2, &|_, _| _ = barrier.wait());
    };
    thread::scope(|scope| (0..3).for_each(|id| _ = scope.spawn(move || device(id))));
}

#[test]
fn concurrent_runs_take_turns_with_the_helpers() {
    let run = |count| {
        let workers = Workers::new(count);
        (0..1000).for_each(|call| check(&workers, call % 20));
    };
    thread::scope(|scope| (2..6).for_each(|count| _ = scope.spawn(move || run(count))));
}

#[test]
fn a_step_starts_without_the_helper_that_another_holds_and_gains_it_later() {
    let pool = private_pool!();
    let [first, second] = [(); 2].map(|()| Workers { pool, reach: 1, ..Workers::new(2) });
    let [is_held, has_started] = [3, 3].map(Barrier::new);
    let [is_returned, has_joined] = [2, 2].map(Barrier::new);
    thread::scope(|scope| {
        scope.spawn(|| {
            first.for_each(2, &|_, _| _ = (is_held.wait(), has_started.wait()));
            is_returned.wait();
        });
        is_held.wait();
        second.for_each(3, &|task, _| match task {
            0 => _ = (has_started.wait(), is_returned.wait()),
            _ => _ = has_joined.wait(),
        });
    });
}
