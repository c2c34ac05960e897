//! `hlojit profile`: a table, and a trace for Chrome's viewer or Perfetto.

use super::{gather_inputs, join};
use crate::args::ProfileArgs;
use crate::error::Error;
use crate::source::Source;
use crate::{console, output};
use hlojit::{Array, Executable, Options, Profile, ProfileStep};
use std::collections::BTreeSet;
use std::io::{self, Write};

/// A row names this many instructions and as many source lines, the last ones, and counts the rest.
const LISTED: usize = 4;

/// Reports the second of two runs, and of two more that simulate many cores.
pub fn profile(args: &ProfileArgs) -> Result<(), Error> {
    let is_speaker = join(&args.job)?;
    if let Some(path) = args.trace.as_ref().filter(|_| is_speaker) {
        output::check_writable(path)?;
    }
    let source = Source::read(&args.job.module)?;
    let compile = |options: Options| source.explain(hlojit::compile(&source.text, &options));
    let executable = compile(args.job.options().profiling(true))?;
    let inputs = gather_inputs(&args.job, &executable)?;
    let second_run = |executable: Executable| -> Result<Option<Profile>, Error> {
        for _ in 0..2 {
            source.explain(executable.run_on_devices(&inputs.lists(Array::view), &args.job.run_options()))?;
        }
        Ok(executable.last_profile())
    };
    let profile = second_run(executable)?;
    let simulated = second_run(compile(args.job.options().simulated_cores(args.cores.get()))?)?;
    let Some((profile, simulated)) = profile.zip(simulated).filter(|_| is_speaker) else { return Ok(()) };
    if let Some(path) = &args.trace {
        output::save(path, |out| write_trace(out, &profile))?;
    }
    console::print(|out| {
        write_table(out, &profile, &simulated)?;
        let (share, speedup) = (100.0 * simulated.serial_share(), simulated.estimated_speedup());
        writeln!(
            out,
            "one thread must do {share:.1}% of the work; {} cores would be at most {speedup:.1}x as fast as one",
            args.cores
        )
    })
}

fn shortened(items: &[String]) -> String {
    let (unlisted, listed) = items.split_at(items.len().saturating_sub(LISTED));
    let more = (!unlisted.is_empty()).then(|| format!("{} more", unlisted.len()));
    listed.iter().cloned().chain(more).collect::<Vec<_>>().join(", ")
}

fn instructions(step: &ProfileStep) -> String {
    let names = shortened(&Vec::from_iter(step.instructions.iter().map(|(name, line)| format!("{name}:{line}"))));
    match shortened(&step.sources).replace(char::is_control, " ") {
        sources if sources.is_empty() => names,
        sources => format!("{names} ({sources})"),
    }
}

/// Lists the steps that ran, the longest first. Threads change no step, so both profiles have the same ones.
fn write_table(out: &mut dyn Write, profile: &Profile, simulated: &Profile) -> io::Result<()> {
    let mut steps: Vec<_> = profile.steps.iter().zip(&simulated.steps).filter(|(step, _)| step.calls > 0).collect();
    steps.sort_by_key(|(step, _)| std::cmp::Reverse(step.time));
    let seconds = |step: &ProfileStep| step.time.as_secs_f64().max(1e-9);
    let total: f64 = steps.iter().map(|(step, _)| seconds(step)).sum();
    writeln!(
        out,
        "{:>10} {:>6} {:>8} {:>12} {:>8} {:>6} {:>6} {:>8}  {:14} instruction:line (source)",
        "ms", "share", "calls", "bytes", "GFLOP/s", "tasks", "serial", "speed-up", "step"
    )?;
    steps.iter().try_for_each(|(step, simulated)| {
        let (milliseconds, share, rate) =
            (1e3 * seconds(step), 100.0 * seconds(step) / total, step.flops as f64 / seconds(step) / 1e9);
        let tasks = simulated.tasks;
        let serial = 100.0 * simulated.serial_time.as_secs_f64() / seconds(simulated);
        let speedup = seconds(simulated) / simulated.estimated_time.as_secs_f64().max(1e-9);
        let ProfileStep { calls, bytes, name, .. } = step;
        writeln!(
            out,
            "{milliseconds:10.3} {share:5.1}% {calls:8} {bytes:12} {rate:8.2} {tasks:6} {serial:5.0}% {speedup:7.1}x  {name:14} {}",
            instructions(step)
        )
    })
}

fn json_string(text: &str) -> String {
    let escape =
        |c: char| if c == '"' || c == '\\' || c.is_control() { format!("\\u{:04x}", c as u32) } else { c.into() };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// Gives each device a track.
fn write_trace(out: &mut dyn Write, profile: &Profile) -> io::Result<()> {
    let devices: BTreeSet<_> = profile.spans.iter().map(|span| span.device).collect();
    let labels: Vec<_> =
        profile.steps.iter().map(|step| [&step.name, &instructions(step)].map(|text| json_string(text))).collect();
    write!(out, r#"[{{"ph":"M","pid":0,"name":"process_name","args":{{"name":"hlojit"}}}}"#)?;
    for device in devices {
        writeln!(out, ",")?;
        write!(out, r#"{{"ph":"M","pid":0,"tid":{device},"name":"thread_name","args":{{"name":"device {device}"}}}}"#)?;
    }
    for span in &profile.spans {
        let ([name, hlo], device) = (&labels[span.step], span.device);
        let [start, time] = [span.start, span.time].map(|time| 1e6 * time.as_secs_f64());
        writeln!(out, ",")?;
        write!(
            out,
            r#"{{"ph":"X","pid":0,"tid":{device},"ts":{start:.3},"dur":{time:.3},"name":{name},"args":{{"hlo":{hlo}}}}}"#
        )?;
    }
    writeln!(out, "]")
}
