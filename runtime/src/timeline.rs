//! When a device starts each step of its program, and how the step shares its work. Only code that was compiled for
//! profiling reports here.

use std::cell::RefCell;
use std::time::{Duration, Instant};

/// Later spans still count towards the totals.
const MAX_SPANS: usize = 100_000;

/// What waking the workers of a simulated split and waiting for the last is taken to cost.
const SPLIT_COST: Duration = Duration::from_micros(2);

/// Sums over the calls of one step.
#[derive(Clone, Copy, Debug, Default)]
pub struct StepTotal {
    /// How often it ran.
    pub calls: u64,
    /// How long it took.
    pub time: Duration,
    /// The part of that time in which its work was split into several tasks.
    pub split_time: Duration,
    /// What that part would take with a core for each worker, if the run was simulated, and else the same.
    pub simulated_split_time: Duration,
    /// The time of its longest split, and the tasks of that.
    pub longest_split: (Duration, usize),
}

/// Where one device's time went in one run.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    /// For each step.
    pub totals: Vec<StepTotal>,
    /// The first steps that ran, each with its start since the origin and its length.
    pub spans: Vec<(usize, Duration, Duration)>,
}

struct Recording {
    origin: Instant,
    is_simulated: bool,
    /// The step that is running, and its start.
    open: Option<(usize, Duration)>,
    timeline: Timeline,
}

thread_local! {
    // A device stays on one thread for a whole run.
    static RECORDING: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

impl Timeline {
    /// Records the steps, numbered below `steps`, that `run` reports on this thread.
    ///
    /// In a simulated run, this thread takes every task itself, and works out how long its workers would have taken.
    pub fn record<T>(steps: usize, origin: Instant, is_simulated: bool, run: impl FnOnce() -> T) -> (T, Self) {
        let timeline = Self { totals: vec![Default::default(); steps], spans: Vec::with_capacity(MAX_SPANS) };
        let outer = RECORDING.replace(Some(Recording { origin, is_simulated, open: None, timeline }));
        let result = run();
        switch_to(None);
        (result, RECORDING.replace(outer).map(|recording| recording.timeline).unwrap_or_default())
    }
}

pub(crate) extern "C" fn begin_step(step: usize) {
    switch_to(Some(step));
}

/// Runs a split of a step into `tasks` for `workers`: by `share`, or in a simulated run by calling `body` for each task.
pub(crate) fn split(tasks: usize, workers: usize, body: &dyn Fn(usize, usize), share: impl FnOnce()) {
    let Some(is_simulated) = RECORDING.with_borrow(|recording| recording.as_ref().map(|own| own.is_simulated)) else {
        return share();
    };
    let start = Instant::now();
    let simulated = if is_simulated {
        let time = |task| {
            let start = Instant::now();
            body(task, 0);
            start.elapsed()
        };
        Some(SPLIT_COST + makespan((0..tasks).map(time), workers))
    } else {
        share();
        None
    };
    let time = start.elapsed();
    RECORDING.with_borrow_mut(|recording| {
        if let Some(Recording { open: Some((step, _)), timeline, .. }) = recording
            && let Some(total) = timeline.totals.get_mut(*step)
        {
            total.split_time += time;
            total.simulated_split_time += simulated.unwrap_or(time);
            total.longest_split = total.longest_split.max((time, tasks));
        }
    });
}

/// When the last of the tasks ends, if each goes to the first worker that is free.
fn makespan(tasks: impl Iterator<Item = Duration>, workers: usize) -> Duration {
    let mut busy_until = vec![Duration::ZERO; workers];
    for task in tasks {
        *busy_until.iter_mut().min().expect("a split has workers") += task;
    }
    busy_until.into_iter().max().unwrap_or_default()
}

fn switch_to(next: Option<usize>) {
    RECORDING.with_borrow_mut(|recording| {
        let Some(Recording { origin, open, timeline, .. }) = recording else { return };
        let now = origin.elapsed();
        if let Some((step, start)) = std::mem::replace(open, next.map(|step| (step, now)))
            && let Some(total) = timeline.totals.get_mut(step)
        {
            total.calls += 1;
            total.time += now - start;
            timeline.spans.extend((timeline.spans.len() < MAX_SPANS).then_some((step, start, now - start)));
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn simulated_workers_take_the_next_task_when_they_are_free() {
        let seconds =
            |tasks: &[u64], workers| makespan(tasks.iter().copied().map(Duration::from_secs), workers).as_secs();
        assert_eq!(seconds(&[1; 17], 16), 2);
        assert_eq!(seconds(&[5, 1, 1, 1, 1], 2), 5);
        assert_eq!(seconds(&[1, 1, 1, 1, 5], 2), 7);
    }
}
