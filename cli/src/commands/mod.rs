//! The subcommands, and what those that run a module share.

mod bench;
mod graph;
mod interpreted;
mod place;
mod profile;
mod run;

use crate::args::{Command, Job};
use crate::error::Error;
use crate::inputs::Inputs;
use crate::source::Source;
use crate::{console, memory};
use hlojit::Executable;
use std::path::Path;

/// Returns what went wrong. Only `check` goes on after an error.
pub fn execute(command: &Command) -> Vec<Error> {
    let outcome = match command {
        Command::Run(args) => run::run(args),
        Command::Bench(args) => bench::bench(args),
        Command::Profile(args) => profile::profile(args),
        Command::Graph(args) => graph::graph(args),
        Command::Place { module, devices } => place::place(module, devices),
        Command::Fmt { module } => format(module),
        Command::Check { modules } => return modules.iter().filter_map(|path| check(path).err()).collect(),
    };
    Vec::from_iter(outcome.err())
}

fn check(path: &Path) -> Result<(), Error> {
    Source::read(path)?.parse()?;
    Ok(())
}

fn format(path: &Path) -> Result<(), Error> {
    let module = Source::read(path)?.parse()?;
    console::print(|out| write!(out, "{module}"))
}

/// Meets the other processes, if any, so that they learn if this one fails. Returns whether it speaks for them all.
fn join(job: &Job) -> Result<bool, Error> {
    Ok(job.collectives.join().map_err(Error::Join)? == 0)
}

fn gather_inputs(job: &Job, executable: &Executable) -> Result<Inputs, Error> {
    memory::check_compiled(job, executable)?;
    Ok(Inputs::gather(job, executable.signature().parameters(), executable.device_count())?)
}
