//! The embedding API: everything public, and the checks that make calling generated code safe.

mod build;
mod callbacks;
mod code;
mod collectives;
mod debugging;
mod error;
mod executable;
mod module;
mod options;
mod placement;
mod processes;
mod profile;
mod run_options;
mod signature;
mod workspace;

pub use callbacks::{CallContext, HostResult};
pub use collectives::Collectives;
pub use error::{Error, ErrorKind};
pub use executable::{Argument, Executable};
pub use module::Module;
pub use options::Options;
pub use placement::{Placement, Transfer};
pub use profile::{Profile, ProfileSpan, ProfileStep};
pub use run_options::RunOptions;
pub use signature::{Parameter, Signature};

/// Parses HLO text and compiles it: [`Module::parse`] followed by [`Module::compile`].
pub fn compile(text: &str, options: &Options) -> Result<Executable, Error> {
    Module::parse(text)?.compile(options)
}
