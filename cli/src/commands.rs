//! The subcommands.

use crate::args::{BenchArgs, Job, ProfileArgs, RunArgs};
use crate::console;
use crate::error::Error;
use crate::inputs::Inputs;
use crate::memory;
use crate::output::{self, Destination};
use crate::profile;
use crate::source::Source;
use hlojit::{Array, Executable, Module};
use hlojit_ir::Diagnostic;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::{Duration, Instant};

/// `hlojit run`
pub fn run(args: &RunArgs) -> Result<(), Error> {
    let is_speaker = join(&args.job)?;
    let source = Source::read(&args.job.module)?;
    let module = source.parse()?;
    let result_count = module.signature().results().len();
    let output = args.output.as_deref().filter(|_| is_speaker);
    let destination = output.map(|path| Destination::new(path, result_count)).transpose()?;
    let results = if args.interpret {
        interpret(&args.job, &source, &module)?
    } else {
        let executable = module.compile(&args.job.options()).map_err(|error| source.explain(&error))?;
        drop(module);
        let inputs = gather_inputs(&args.job, &executable)?;
        let results = executable.run_on_devices_with(&inputs.lists(Array::view), &args.job.run_options());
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

fn interpret(job: &Job, source: &Source, module: &Module) -> Result<Vec<Vec<Array>>, Error> {
    let replicas = job.replicas.map_or(module.replica_count(), NonZeroUsize::get);
    let partitions = job.partitions.map_or(module.partition_count(), NonZeroUsize::get);
    let refused = |refusal: Diagnostic| source.blame(Some(refusal.position), refusal.message);
    // The library keeps its IR to itself, and a second parse is nothing beside interpreting.
    let ir = hlojit_parser::parse(&source.text).map_err(refused)?;
    let ir = hlojit_partition::outline_shard_maps(&ir).map_err(refused)?;
    hlojit_ir::verify_devices(&ir, replicas, partitions).map_err(refused)?;
    memory::check_interpreted(job, &ir, module.signature().parameters(), replicas * partitions)?;

    let inputs = Inputs::gather(job, module.signature().parameters(), replicas * partitions)?;
    let mut options = hlojit_interpreter::Options::default();
    options.replicas = replicas;
    options.partitions = partitions;
    options.seed = job.seed;
    let arguments = inputs.lists(Array::clone);
    drop(inputs);
    let results = hlojit_interpreter::run(&ir, &options, &arguments);
    Ok(results.map_err(|error| source.blame(error.position(), error.to_string()))?)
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
        let (results, time) = timed(|| executable.run_on_devices_with(&arguments, &run_options));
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
        let results = executable.run_on_devices_with(&inputs.lists(Array::view), &args.job.run_options());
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
