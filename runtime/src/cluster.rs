//! Runs a function once on every device, each on a thread of its own.

use std::{fmt, ptr};

use hlojit_float_mode::with_default;

use crate::caller::Caller;
use crate::controls::Alarm;
use crate::run_state::RunState;
use crate::sync::{Arc, AtomicPtr, AtomicU64, AtomicUsize, Mutex, Ordering, Padded, Patience, Signal, lock, thread};
use crate::{Controls, Device, DeviceAssignment, Failure, STACK_BYTES, Workers};

/// What each device runs. It returns a status.
pub(crate) type Body<'a> = dyn Fn(&Device) -> i32 + Sync + 'a;

/// Given every device in order, returns those that this process runs.
type Selection = Box<dyn Fn(Vec<Device>) -> Vec<Device> + Send + Sync>;

/// The devices of a [`Cluster`].
#[derive(Clone, Debug)]
pub struct ClusterConfig {
    /// How many devices there are, and what each runs.
    pub assignment: DeviceAssignment,
    /// The most [`Workers`] that each device keeps busy, its own thread included.
    pub threads_per_device: usize,
}

/// A set of devices. Their threads start on first use and end on drop.
pub struct Cluster {
    assignment: DeviceAssignment,
    selection: Selection,
    patience: Patience,
    /// How many devices the selection picks.
    local: usize,
    threads_per_device: usize,
    /// A run takes a set of threads for itself, so that concurrent runs have nothing to mix up.
    idle: Mutex<Vec<DeviceThreads>>,
}

impl Cluster {
    /// Makes the devices, without starting any thread.
    pub fn new(config: ClusterConfig) -> Self {
        let devices = config.assignment.device_count();
        Self::partial(config, devices, Box::new(|all| all))
    }

    /// Makes only the `local` devices that `selection` picks.
    pub(crate) fn partial(config: ClusterConfig, local: usize, selection: Selection) -> Self {
        let ClusterConfig { assignment, threads_per_device } = config;
        let patience = Patience::for_threads(local.saturating_mul(threads_per_device.max(1)));
        Self { assignment, selection, patience, local, threads_per_device, idle: Mutex::default() }
    }

    /// What each device runs.
    pub fn assignment(&self) -> &DeviceAssignment {
        &self.assignment
    }

    /// Calls `body` once for each device, all at the same time, and waits for every call to return.
    /// The calling thread runs the first device. All compute in the default floating-point mode.
    ///
    /// A status other than zero, a panic or a failed routine stops the other devices, and the first
    /// such cause is returned. The cluster stays usable.
    pub fn run(&self, body: &(dyn Fn(&Device) -> i32 + Sync)) -> Result<(), Failure> {
        self.run_with(&Controls::default(), body)
    }

    /// Like [`Self::run`], but `controls` may stop the devices too.
    pub fn run_with(&self, controls: &Controls, body: &(dyn Fn(&Device) -> i32 + Sync)) -> Result<(), Failure> {
        with_default(|| self.with_threads(|threads| threads.run(controls, body)))
    }

    /// Like [`Self::run`], as a step of `outer`, a device of another cluster. The devices stop when its run does.
    pub fn run_within(&self, outer: &Device, body: &(dyn Fn(&Device) -> i32 + Sync)) -> Result<(), Failure> {
        self.with_threads(|threads| {
            let state = Arc::clone(&threads.shared.state);
            outer.state().enclose(&state, || threads.run_devices(body));
            state.check()
        })
    }

    fn with_threads(&self, run: impl FnOnce(&mut DeviceThreads) -> Result<(), Failure>) -> Result<(), Failure> {
        let idle = lock(&self.idle).pop();
        let mut threads = match idle {
            Some(threads) => threads,
            None => DeviceThreads::start(self)?,
        };
        // A failure leaves collectives half done. Dropping the devices is the sure way to forget them.
        run(&mut threads)?;
        lock(&self.idle).push(threads);
        Ok(())
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("assignment", &self.assignment).finish_non_exhaustive()
    }
}

/// The devices and threads of one run at a time.
struct DeviceThreads {
    shared: Arc<Shared>,
    /// For every device but the first.
    handles: Vec<thread::JoinHandle<()>>,
    /// Started by the first run with a timeout.
    alarm: Option<Alarm>,
}

struct Shared {
    devices: Vec<Device>,
    state: Arc<RunState>,
    patience: Patience,
    orders: Padded<Orders>,
    /// The threads that have not finished the current order.
    working: Padded<AtomicUsize>,
    ordered: Signal,
    finished: Signal,
}

#[derive(Default)]
struct Orders {
    issued: AtomicU64,
    /// Null makes the threads end. Otherwise it lives until every thread has finished it.
    current: AtomicPtr<Order<'static>>,
}

/// What to run, and for whom.
#[derive(Clone, Copy)]
struct Order<'a> {
    body: &'a Body<'a>,
    caller: Caller,
}

impl DeviceThreads {
    #[cold]
    fn start(cluster: &Cluster) -> Result<Self, Failure> {
        let Cluster { assignment, selection, local, threads_per_device, patience, .. } = cluster;
        let workers_of = |id| Workers::of_device(*threads_per_device, id, (*local).max(1), *patience);
        let state = Arc::new(RunState::new(assignment.device_count()));
        let shared = Shared {
            devices: selection(Device::connected(assignment, workers_of, &state, *patience)),
            state,
            patience: *patience,
            orders: Padded::default(),
            working: Padded::default(),
            ordered: Signal::default(),
            finished: Signal::default(),
        };
        let mut threads = Self { shared: Arc::new(shared), handles: Vec::new(), alarm: None };
        for index in 1..threads.shared.devices.len() {
            let (id, rank) = (threads.shared.devices[index].id(), threads.shared.devices[index].rank());
            let shared = Arc::clone(&threads.shared);
            let thread = thread::Builder::new()
                .name(format!("hlojit-device-{id}"))
                .stack_size(STACK_BYTES)
                .spawn(move || shared.serve(index))
                .map_err(|error| Failure::NoThread { device: rank, reason: error.to_string() })?;
            threads.handles.push(thread);
        }
        Ok(threads)
    }

    fn run(&mut self, controls: &Controls, body: &Body<'_>) -> Result<(), Failure> {
        if controls.is_default() {
            self.run_devices(body);
            return self.shared.state.check();
        }
        let (state, mut alarm) = (Arc::clone(&self.shared.state), self.alarm.take());
        let outcome = controls.govern(&state, &mut alarm, || self.run_devices(body));
        self.alarm = alarm;
        outcome
    }

    fn run_devices(&mut self, body: &Body<'_>) {
        if self.handles.is_empty() {
            return execute(body, &self.shared.devices[0]);
        }
        let order = Order { body, caller: Caller::current() };
        self.shared.state.begin();
        self.issue(&raw const order);

        let shared = &*self.shared;
        execute(body, &shared.devices[0]);
        shared.state.finish();
        let all_finished = || shared.working.load(Ordering::Acquire) == 0;
        shared.finished.wait(shared.patience, all_finished);
    }

    fn issue(&mut self, order: *const Order<'_>) {
        let shared = &*self.shared;
        shared.working.store(self.handles.len(), Ordering::Relaxed);
        shared.orders.current.store(order.cast_mut().cast(), Ordering::Relaxed);
        shared.orders.issued.fetch_add(1, Ordering::Release);
        shared.ordered.notify();
    }
}

impl Drop for DeviceThreads {
    fn drop(&mut self) {
        self.issue(ptr::null());
        for thread in self.handles.drain(..) {
            // The threads catch the panics of what they run, so there is no error to pass on.
            let _ = thread.join();
        }
    }
}

impl Shared {
    fn serve(&self, index: usize) {
        for order in 1.. {
            let is_issued = || self.orders.issued.load(Ordering::Acquire) == order;
            self.ordered.wait(self.patience, is_issued);
            // SAFETY: `run_devices` neither returns nor unwinds until every thread has finished its order.
            let Some(&Order { body, caller }) = (unsafe { self.orders.current.load(Ordering::Relaxed).as_ref() })
            else {
                return;
            };
            caller.act_for(|| execute(body, &self.devices[index]));
            self.state.finish();
            if self.working.fetch_sub(1, Ordering::Release) == 1 {
                self.finished.notify();
            }
        }
    }
}

fn execute(body: &Body<'_>, device: &Device) {
    device.begin_run();
    device.attempt(|| match body(device) {
        0 => Ok(()),
        status => Err(Failure::Status { device: device.rank(), status }),
    });
}
