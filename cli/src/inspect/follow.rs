//! Runs compiled code with probes, and the interpreter close behind it.

use super::probes::{self, Site};
use super::{Finding, Lists, Subject};
use hlojit::{Array, ArrayRef, CallContext, Cancellation, HostResult, RunOptions};
use hlojit_interpreter::{Event, Observer};
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

/// How far compiled code runs ahead of the interpreter, in bytes of probed values.
const LEAD_BYTES: usize = 1 << 22;

/// The values at the probes, on their way to the interpreter.
pub struct Feed {
    /// For each site.
    are_probed: Vec<bool>,
    pipe: Arc<Pipe>,
}

/// What compiled code has for an instruction.
pub enum Compiled {
    Unprobed,
    Value(Vec<Array>),
    /// It went another way, or failed.
    Absent,
}

/// How both sides of a followed run ended.
pub struct Ends {
    pub compiled: Result<Lists, hlojit::Error>,
    pub interpreted: Result<Lists, hlojit_interpreter::Error>,
}

impl Feed {
    /// Probes the sites that `is_wanted` picks, where that is possible.
    pub fn new(sites: &[Site<'_>], is_wanted: impl Fn(usize, &Site<'_>) -> bool) -> Self {
        let are_probed = sites.iter().enumerate().map(|(number, site)| site.can_be_probed && is_wanted(number, site));
        Self { are_probed: are_probed.collect(), pipe: Arc::default() }
    }

    pub fn is_probed(&self, site: usize) -> bool {
        self.are_probed[site]
    }

    /// Waits for compiled code to come to the same place. An observer must ask at every probed event.
    pub fn take(&self, event: &Event<'_>) -> Compiled {
        let Some(site) = probes::site_of(event.instruction).filter(|&site| self.is_probed(site)) else {
            return Compiled::Unprobed;
        };
        match self.pipe.pop(event.device()) {
            Some(record) if record.site == site => Compiled::Value(record.arrays),
            _ => Compiled::Absent,
        }
    }

    /// Runs both sides, once. Fails if the module cannot be probed.
    pub fn follow(&self, subject: &Subject<'_>, observer: &dyn Observer) -> Result<Ends, Finding> {
        let cannot = |why: &str| Finding::general(format!("the compiled code cannot be followed: {why}"));
        let (pipe, partitions) = (self.pipe.clone(), subject.interpreter.partitions);
        if subject.arguments.len() > 1 && hlojit_partition::awaits_partitioning(subject.module) {
            return Err(cannot("the meshes of several replicas cannot be told apart"));
        }
        let options = subject.compiler.clone().custom_call(probes::TARGET, move |context, operands, _| {
            pipe.push(context.replica() * partitions + context.partition(), Record::new(context, operands)?)
        });
        let executable = (subject.compile)(&probes::probed(subject.module, &self.are_probed), &options);
        let executable = executable.map_err(|error| cannot(&error.message()))?;
        let marked = probes::marked(subject.module);
        let marked = hlojit_partition::outline_shard_maps(&marked)?;

        let cancellation = Cancellation::new();
        // Devices wait for the interpreter, however long it takes.
        let options = RunOptions::new().seed(subject.interpreter.seed).warn_after(Duration::MAX);
        let options = options.cancellation(&cancellation);
        let arguments = subject.views();
        thread::scope(|scope| {
            let compiled = thread::Builder::new().spawn_scoped(scope, || {
                let _closing = Closing(&self.pipe);
                executable.run_on_devices(&arguments, &options)
            });
            let compiled = compiled.map_err(|error| cannot(&error.to_string()))?;
            let closing = Closing(&self.pipe);
            let interpreted = hlojit_interpreter::observe(&marked, subject.interpreter, subject.arguments, observer);
            drop(closing);
            if interpreted.is_err() {
                cancellation.cancel();
            }
            Ok(Ends { compiled: compiled.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), interpreted })
        })
    }
}

struct Record {
    site: usize,
    arrays: Vec<Array>,
}

impl Record {
    fn new(
        context: &CallContext<'_>,
        operands: &[ArrayRef<'_>],
    ) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        let arrays = operands.iter().map(|array| Array::from_bytes(array.element(), array.dims(), array.bytes()));
        Ok(Self { site: context.config()?.parse()?, arrays: arrays.collect::<Result<_, _>>()? })
    }

    fn bytes(&self) -> usize {
        self.arrays.iter().map(|array| size_of::<Array>() + array.bytes().len()).sum()
    }
}

/// A queue for each device. A full pipe holds compiled code back only while the interpreter has work on every device,
/// since one device may have to pass its probes before another can reach the next.
#[derive(Default)]
struct Pipe {
    state: Mutex<Queues>,
    changed: Condvar,
}

#[derive(Default)]
struct Queues {
    records: HashMap<usize, VecDeque<Record>>,
    bytes: usize,
    /// The devices that the interpreter waits for, and that have sent nothing since.
    starved: Vec<usize>,
    is_closed: bool,
}

impl Pipe {
    fn lock(&self) -> MutexGuard<'_, Queues> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn push(&self, device: usize, record: Record) -> HostResult {
        let is_full = |queues: &mut Queues| queues.bytes > LEAD_BYTES && queues.starved.is_empty() && !queues.is_closed;
        let mut queues = self.changed.wait_while(self.lock(), is_full).unwrap_or_else(PoisonError::into_inner);
        if queues.is_closed {
            return Err("it went on after the interpreter had finished".into());
        }
        queues.bytes += record.bytes();
        queues.records.entry(device).or_default().push_back(record);
        if queues.starved.contains(&device) {
            queues.starved.retain(|&other| other != device);
            self.changed.notify_all();
        }
        Ok(())
    }

    fn pop(&self, device: usize) -> Option<Record> {
        let mut queues = self.lock();
        if queues.records.entry(device).or_default().is_empty() {
            queues.starved.push(device);
            self.changed.notify_all();
            let is_starved = |queues: &mut Queues| queues.starved.contains(&device) && !queues.is_closed;
            queues = self.changed.wait_while(queues, is_starved).unwrap_or_else(PoisonError::into_inner);
        }
        let record = queues.records.get_mut(&device)?.pop_front()?;
        queues.bytes -= record.bytes();
        Some(record)
    }
}

/// Releases the other side when one ends, however it does.
struct Closing<'a>(&'a Pipe);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.lock().is_closed = true;
        self.0.changed.notify_all();
    }
}
