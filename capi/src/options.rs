//! The handles that hold choices. They are opaque, so a new choice is only a new function.

use crate::error::guard_quietly;
use std::mem;
use std::time::Duration;

/// How to compile a module.
#[derive(Default)]
pub struct Options(pub(crate) hlojit::Options);

/// How to run an executable. A run changes nothing in them, so they serve any number of runs.
#[derive(Default)]
pub struct RunOptions(pub(crate) hlojit::RunOptions<'static>);

/// A switch that stops the runs that were given it.
#[derive(Default)]
pub struct Cancellation(hlojit::Cancellation);

/// Makes options with the defaults.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_options_new() -> Box<Options> {
    Box::default()
}

/// Sets the number of replicas. The default is the module's `replica_count`, or 1.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_options_set_replicas(options: Option<&mut Options>, count: usize) {
    update(options.map(|options| &mut options.0), |options| options.replicas(count));
}

/// Sets the number of partitions in each replica. The default is the module's `num_partitions`, or 1.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_options_set_partitions(options: Option<&mut Options>, count: usize) {
    update(options.map(|options| &mut options.0), |options| options.partitions(count));
}

/// Caps the threads that one device keeps busy. By default the devices share the cores. Results do not depend on it.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_options_set_threads(options: Option<&mut Options>, count: usize) {
    update(options.map(|options| &mut options.0), |options| options.threads(count));
}

/// Refuses a module if one run needs more than this for the intermediate values and results of all devices.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_options_set_memory_limit(options: Option<&mut Options>, bytes: usize) {
    update(options.map(|options| &mut options.0), |options| options.memory_limit(bytes));
}

/// Frees options. Executables that were compiled with them stay valid.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_options_free(options: Option<Box<Options>>) {
    drop(options);
}

/// Makes run options with the defaults: seed 0, and no limit on the time.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_run_options_new() -> Box<RunOptions> {
    Box::default()
}

/// Seeds the module's `rng` and `rng-get-and-update-state` instructions.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_run_options_set_seed(options: Option<&mut RunOptions>, seed: u64) {
    update(options.map(|options| &mut options.0), |options| options.seed(seed));
}

/// Stops each run that takes longer than this, with `HLOJIT_ERROR_KIND_TIMED_OUT`.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_run_options_set_timeout(options: Option<&mut RunOptions>, milliseconds: u64) {
    update(options.map(|options| &mut options.0), |options| options.timeout(Duration::from_millis(milliseconds)));
}

/// Lets `cancellation` stop runs, with `HLOJIT_ERROR_KIND_CANCELLED`. The two handles may be freed in either order.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_run_options_set_cancellation(
    options: Option<&mut RunOptions>,
    cancellation: Option<&Cancellation>,
) {
    if let Some(cancellation) = cancellation {
        update(options.map(|options| &mut options.0), |options| options.cancellation(&cancellation.0));
    }
}

/// Frees run options that no run is using.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_run_options_free(options: Option<Box<RunOptions>>) {
    drop(options);
}

/// Makes a switch that is not cancelled.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_cancellation_new() -> Box<Cancellation> {
    Box::default()
}

/// Stops the runs in progress, without waiting for them, and every later run before it starts.
///
/// Call it from any thread, but not from a signal handler: it takes a lock.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_cancel(cancellation: Option<&Cancellation>) {
    if let Some(cancellation) = cancellation {
        guard_quietly(|| cancellation.0.cancel());
    }
}

/// Frees a switch, without cancelling anything.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_cancellation_free(cancellation: Option<Box<Cancellation>>) {
    drop(cancellation);
}

/// Applies a builder's method in place.
fn update<T: Default>(builder: Option<&mut T>, change: impl FnOnce(T) -> T) {
    if let Some(builder) = builder {
        *builder = change(mem::take(builder));
    }
}
