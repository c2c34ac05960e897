//! Runs the runtime's own rendezvous code under [loom](https://docs.rs/loom), which tries the ways in which threads can
//! interleave and the stale values that weakly ordered loads can return.
//!
//! The runtime takes every primitive from its `sync` module, so its files are compiled here beside another one.

#![cfg(test)]

mod collectives;
#[path = "../../runtime/src/failure.rs"]
pub mod failure;
#[path = "../../runtime/src/run_state.rs"]
mod run_state;
mod sync;

pub use collectives::Site;
use failure::{Failure, Stall};
use run_state::RunState;
use sync::Arc;

/// A mailbox is larger than the stack that loom gives a thread.
const STACK_BYTES: usize = 1 << 16;

/// Runs `model` in every execution in which threads lose their core unwillingly at most `preemptions` times.
/// `LOOM_MAX_PREEMPTIONS` overrides the bound.
fn explore(preemptions: usize, model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(move || spawn(model).join().unwrap());
}

fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> loom::thread::JoinHandle<T> {
    loom::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).unwrap()
}

/// Runs `program` on each rank, as a cluster does, and returns what each returned.
fn run_devices(
    state: &Arc<RunState>,
    devices: usize,
    program: impl Fn(usize) -> Result<(), Failure> + Send + Sync + 'static,
) -> Vec<Result<(), Failure>> {
    state.begin();
    let state = Arc::clone(state);
    let device = Arc::new(move |rank| {
        let outcome = program(rank).inspect_err(|failure| state.fail(failure.clone()));
        state.finish();
        outcome
    });
    let start = |rank| {
        let device = Arc::clone(&device);
        spawn(move || device(rank))
    };
    let others: Vec<_> = (1..devices).map(start).collect();
    let first = device(0);
    [first].into_iter().chain(others.into_iter().map(|thread| thread.join().unwrap())).collect()
}

/// The deadlock of devices that each wait at a site for one other, given as `(device, site, missing)`.
fn deadlock(waits: &[(usize, u32, usize)]) -> Result<(), Failure> {
    let stall = |&(device, id, missing)| Stall { device, site: Site { id }, missing: vec![missing], unread: None };
    Err(Failure::Deadlock(waits.iter().map(stall).collect()))
}

#[test]
fn a_failure_reaches_a_nested_run_whenever_that_starts() {
    explore(3, || {
        let [outer, nested] = [1, 1].map(|devices| Arc::new(RunState::new(devices)));
        let failing = Arc::clone(&outer);
        let failure = spawn(move || failing.fail(Failure::Cancelled));
        outer.enclose(&nested, || failure.join().unwrap());
        assert_eq!(nested.check(), Err(Failure::Cancelled));
    });
}
