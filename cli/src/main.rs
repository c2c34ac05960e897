//! The `hlojit` program: runs, times, checks, formats and draws HLO modules.

#![forbid(unsafe_code)]

mod args;
mod commands;
mod console;
mod error;
mod inputs;
mod inspect;
mod memory;
mod numpy;
mod output;
mod placement;
mod profile;
mod source;

use args::{Cli, Command};
use clap::Parser;
use std::panic;
use std::process::ExitCode;

fn main() -> ExitCode {
    // Wrong usage ends the process here, with status 2.
    let command = Cli::parse().command;

    console::show_warnings();
    panic::set_hook(Box::new(|info| {
        let place = info.location().map(ToString::to_string).unwrap_or_default();
        let message = info.payload_as_str().unwrap_or_default();
        console::report(format_args!("hlojit: bug at {place}: {message}"));
    }));
    let errors = panic::catch_unwind(|| match &command {
        Command::Run(args) => Vec::from_iter(commands::run(args).err()),
        Command::Bench(args) => Vec::from_iter(commands::bench(args).err()),
        Command::Profile(args) => Vec::from_iter(commands::profile(args).err()),
        Command::Graph(args) => Vec::from_iter(commands::graph(args).err()),
        Command::Place { module, devices } => Vec::from_iter(commands::place(module, devices).err()),
        Command::Check { modules } => modules.iter().filter_map(|path| commands::check(path).err()).collect(),
        Command::Fmt { module } => Vec::from_iter(commands::format(module).err()),
    });

    match errors {
        Ok(errors) if errors.is_empty() => ExitCode::SUCCESS,
        Ok(errors) => {
            errors.iter().for_each(console::report);
            ExitCode::FAILURE
        }
        Err(_) => ExitCode::FAILURE,
    }
}
