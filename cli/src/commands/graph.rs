//! `hlojit graph`

use crate::args::GraphArgs;
use crate::error::Error;
use crate::source::Source;
use crate::{console, output};

pub fn graph(args: &GraphArgs) -> Result<(), Error> {
    let source = Source::read(&args.module)?;
    let module = source.parse()?;
    let dot = match args.devices.named.requested() {
        _ if args.fused => module.to_fused_dot(&args.devices.options()),
        Some(_) => module.place(&args.devices.options()).map(|placement| placement.to_dot()),
        None => Ok(module.to_dot()),
    };
    let dot = source.explain(dot)?;
    match &args.output {
        Some(path) => output::save(path, |out| out.write_all(dot.as_bytes())),
        None => console::print(|out| out.write_all(dot.as_bytes())),
    }
}
