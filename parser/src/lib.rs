//! A parser for XLA's HLO text.
//!
//! The text is read once, from front to back. As in XLA, an instruction or computation must be defined before it is
//! used, so a module comes out in topological order and cannot hold a cycle.
//!
//! ```
//! let module = hlojit_parser::parse("x = f32[3] parameter(0)\nROOT y = add(x, x)")?;
//! assert_eq!(module.entry_computation().instructions.len(), 2);
//!
//! let error = hlojit_parser::parse("x = f32[3] parameter(0)\nROOT y = f32[3] ad(x, x)").unwrap_err();
//! assert_eq!(error.to_string(), "2:17: unknown opcode `ad`; did you mean `add`?");
//! # Ok::<(), hlojit_ir::Diagnostic>(())
//! ```

#![forbid(unsafe_code)]

mod aliasing;
mod attributes;
mod collective_calls;
mod collectives;
mod computation;
mod element;
mod error;
mod groups;
mod instruction;
mod limits;
mod literal;
mod locator;
mod module;
mod names;
mod opcodes;
mod shape;
mod token;
mod values;

use hlojit_ir::{Diagnostic, Module};

/// Parses and verifies a module.
///
/// # Errors
///
/// Returns the first reason why the text is not valid HLO, or holds something that hlojit does not support.
pub fn parse(text: &str) -> Result<Module, Diagnostic> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let module =
        hlojit_float_mode::with_default(|| module::module(text)).map_err(|error| error::diagnose(text, error))?;
    hlojit_ir::verify(&module)?;
    Ok(module)
}
