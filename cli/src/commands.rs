//! The subcommands.

use crate::args::{BenchArgs, GraphArgs, Job, NamedDevices, ProfileArgs, RunArgs};
use crate::console;
use crate::error::Error;
use crate::inputs::Inputs;
use crate::inspect::{self, Finding, Subject};
use crate::memory;
use crate::output::{self, Destination};
use crate::placement;
use crate::profile;
use crate::source::Source;
use hlojit::{Array, Executable, Module, Placement, Signature};
use std::borrow::Cow;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::{Duration, Instant};

/// `hlojit run`
pub fn run(args: &RunArgs) -> Result<(), Error> {
    let is_speaker = join(&args.job)?;
    let source = Source::read(&args.job.module)?;
    let module = source.parse()?;
    let placement = args.job.devices.named.requested().map(|devices| module.place(&devices)).transpose();
    let placement = placement.map_err(|error| source.explain(&error))?;
    let signature = placement.as_ref().map_or(module.signature(), Placement::signature).clone();
    drop(placement);
    let output = args.output.as_deref().filter(|_| is_speaker);
    let destination = output.map(|path| Destination::new(path, signature.results().len())).transpose()?;
    let results = if args.interpret || args.verify || args.check_nans {
        run_with_interpreter(args, &source, &module, &signature)?
    } else {
        let executable = module.compile(&args.job.options()).map_err(|error| source.explain(&error))?;
        drop(module);
        let inputs = gather_inputs(&args.job, &executable)?;
        let results = executable.run_on_devices(&inputs.lists(Array::view), &args.job.run_options());
        results.map_err(|error| source.explain(&error))?
    };
    match destination {
        Some(destination) => destination.save(&results),
        None if is_speaker => console::print(|out| output::print(out, &results)),
        None => Ok(()),
    }
}

/// Meets the other processes, if any, so that they learn if this one fails. Returns whether it speaks for them all.
fn join(job: &Job) -> Result<bool, Error> {
    Ok(job.collectives.join().map_err(Error::Join)? == 0)
}

/// A run that needs the interpreter: for its results, or to check those of the compiler.
fn run_with_interpreter(
    args: &RunArgs,
    source: &Source,
    module: &Module,
    signature: &Signature,
) -> Result<Vec<Vec<Array>>, Error> {
    let (job, compiler) = (&args.job, args.job.options());
    let executable = (!args.interpret).then(|| module.compile(&compiler)).transpose();
    let executable = executable.map_err(|error| source.explain(&error))?;
    let blame = |finding: Finding| source.blame(finding.position, finding.message);
    let note = |finding: Option<Finding>| {
        if let Some(Finding { position, message }) = finding {
            console::report(source.blame(position, format!("note: {message}")));
        }
    };

    let mut options = hlojit_interpreter::Options::default();
    options.replicas = job.devices.replicas.map_or(module.replica_count(), NonZeroUsize::get);
    options.partitions = job.devices.partitions.map_or(module.partition_count(), NonZeroUsize::get);
    options.seed = job.seed;
    // The library keeps its IR to itself, and a second parse is nothing beside interpreting.
    let written = hlojit_parser::parse(&source.text).map_err(|refusal| blame(refusal.into()))?;
    let mut outlined = hlojit_partition::outline_shard_maps(&written).map_err(|refusal| blame(refusal.into()))?;
    if let Some(devices) = job.devices.named.requested() {
        let placed = hlojit_partition::place(&outlined, &devices);
        outlined = Cow::Owned(placed.map_err(|error| source.blame(error.position, error.to_string()))?.module);
    }
    hlojit_ir::verify_devices(&outlined, options.replicas, options.partitions)
        .map_err(|refusal| blame(refusal.into()))?;
    let (parameters, devices) = (signature.parameters(), options.replicas * options.partitions);
    memory::check_interpreted(job, &outlined, parameters, devices)?;
    let arguments = Inputs::gather(job, parameters, devices)?.lists(Array::clone);
    let subject = Subject {
        module: &written,
        outlined: &outlined,
        arguments: &arguments,
        interpreter: &options,
        compiler: &compiler,
        compile: &inspect::compile,
    };

    // This comes first, because a NaN may keep a loop from ending.
    let checked = args.check_nans.then(|| inspect::check_nans(&subject)).transpose().map_err(blame)?;
    let (interpreted, passed_nan) = checked.map_or((None, None), |(results, nan)| (Some(results), nan));
    let results = match &executable {
        Some(executable) => {
            let results = executable.run_on_devices(&subject.views(), &job.run_options());
            results.map_err(|error| source.explain(&error))?
        }
        None => interpreted.map_or_else(|| subject.interpret(), Ok).map_err(blame)?,
    };
    if args.verify {
        note(inspect::verify(&subject, &results).map_err(blame)?);
    }
    if args.check_nans && passed_nan.is_none() {
        inspect::check_compiled_nans(&subject, &results).map_err(blame)?;
    }
    note(passed_nan);
    Ok(results)
}

fn gather_inputs(job: &Job, executable: &Executable) -> Result<Inputs, Error> {
    memory::check_compiled(job, executable)?;
    Ok(Inputs::gather(job, executable.signature().parameters(), executable.device_count())?)
}

/// `hlojit bench`
pub fn bench(args: &BenchArgs) -> Result<(), Error> {
    let is_speaker = join(&args.job)?;
    let source = Source::read(&args.job.module)?;
    let options = args.job.options();
    let (executable, compile) = timed(|| hlojit::compile(&source.text, &options));
    let executable = executable.map_err(|error| source.explain(&error))?;

    let inputs = gather_inputs(&args.job, &executable)?;
    let (arguments, run_options) = (inputs.lists(Array::view), args.job.run_options());
    let time_run = || {
        let (results, time) = timed(|| executable.run_on_devices(&arguments, &run_options));
        results.map(|_| time).map_err(|error| source.explain(&error))
    };
    time_run()?;
    let runs = (0..args.runs.get()).map(|_| time_run()).collect::<Result<_, _>>()?;

    if !is_speaker {
        return Ok(());
    }
    let timings = Timings { compile, runs, scratch_bytes: executable.scratch_bytes() };
    console::print(|out| if args.json { timings.write_json(out) } else { timings.write_summary(out) })
}

/// `hlojit profile`, which reports the second of two runs.
pub fn profile(args: &ProfileArgs) -> Result<(), Error> {
    let is_speaker = join(&args.job)?;
    let source = Source::read(&args.job.module)?;
    let executable = hlojit::compile(&source.text, &args.job.options().profiling(true));
    let executable = executable.map_err(|error| source.explain(&error))?;
    let inputs = gather_inputs(&args.job, &executable)?;
    for _ in 0..2 {
        let results = executable.run_on_devices(&inputs.lists(Array::view), &args.job.run_options());
        results.map_err(|error| source.explain(&error))?;
    }
    let Some(profile) = executable.last_profile().filter(|_| is_speaker) else { return Ok(()) };
    if let Some(path) = &args.trace {
        output::save_whole(path, |out| profile::write_trace(out, &profile))?;
    }
    console::print(|out| profile::write_table(out, &profile))
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}

struct Timings {
    compile: Duration,
    /// At least one.
    runs: Vec<Duration>,
    scratch_bytes: usize,
}

impl Timings {
    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let seconds = |time: &Duration| format!("{:.9}", time.as_secs_f64());
        let compile = seconds(&self.compile);
        let runs = self.runs.iter().map(seconds).collect::<Vec<_>>().join(", ");
        let scratch = self.scratch_bytes;
        writeln!(out, r#"{{"compile_seconds": {compile}, "run_seconds": [{runs}], "scratch_bytes": {scratch}}}"#)
    }

    fn write_summary(mut self, out: &mut dyn Write) -> io::Result<()> {
        self.runs.sort_unstable();
        let count = self.runs.len();
        let (fastest, slowest) = (self.runs[0], self.runs[count - 1]);
        let median = (self.runs[(count - 1) / 2] + self.runs[count / 2]) / 2;
        writeln!(out, "compile  {:.2?}", self.compile)?;
        writeln!(out, "run      {median:.2?} (median of {count}, from {fastest:.2?} to {slowest:.2?})")?;
        writeln!(out, "scratch  {} bytes per device", self.scratch_bytes)
    }
}

/// `hlojit graph`
pub fn graph(args: &GraphArgs) -> Result<(), Error> {
    let source = Source::read(&args.module)?;
    let module = source.parse()?;
    let dot = match args.devices.named.requested() {
        _ if args.fused => module.to_fused_dot(&args.devices.options()),
        Some(devices) => module.place(&devices).map(|placement| placement.to_dot()),
        None => Ok(module.to_dot()),
    };
    let dot = dot.map_err(|error| source.explain(&error))?;
    match &args.output {
        Some(path) => output::save_whole(path, |out| out.write_all(dot.as_bytes())),
        None => console::print(|out| out.write_all(dot.as_bytes())),
    }
}

/// `hlojit place`
pub fn place(path: &Path, devices: &NamedDevices) -> Result<(), Error> {
    let source = Source::read(path)?;
    let placement = source.parse()?.place(&devices.set()).map_err(|error| source.explain(&error))?;
    console::print(|out| placement::write_tables(out, &placement))
}

/// `hlojit check`, for one module.
pub fn check(path: &Path) -> Result<(), Error> {
    Source::read(path)?.parse()?;
    Ok(())
}

/// `hlojit fmt`
pub fn format(path: &Path) -> Result<(), Error> {
    let module = Source::read(path)?.parse()?;
    console::print(|out| write!(out, "{module}"))
}
