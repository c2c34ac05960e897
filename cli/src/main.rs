//! The `hlojit` program: runs, times, places, draws, checks and formats HLO modules.

#![deny(unsafe_code)]

mod args;
mod commands;
mod console;
mod error;
mod inputs;
mod inspect;
mod memory;
mod numpy;
mod output;
mod results;
mod source;

use args::Cli;
use clap::Parser;
use std::panic;
use std::process::ExitCode;

fn main() -> ExitCode {
    // A library that was loaded with the program may have set another mode.
    hlojit_float_mode::with_default(run)
}

fn run() -> ExitCode {
    // Wrong usage ends the process here, with status 2.
    let command = Cli::parse().command;

    console::show_warnings();
    panic::set_hook(Box::new(|info| {
        let place = info.location().map(ToString::to_string).unwrap_or_default();
        let message = info.payload_as_str().unwrap_or_default();
        console::report(format_args!("hlojit: bug at {place}: {message}"));
    }));
    match panic::catch_unwind(|| commands::execute(&command)) {
        Ok(errors) if errors.is_empty() => ExitCode::SUCCESS,
        Ok(errors) => {
            errors.iter().for_each(console::report);
            ExitCode::FAILURE
        }
        Err(_) => ExitCode::FAILURE,
    }
}
