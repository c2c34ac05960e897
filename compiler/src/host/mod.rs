//! The steps of a program that are served from outside it: the embedder's functions, the feeds, the seed, and the
//! programs of other devices.

mod region;
mod session;

pub(crate) use region::{Region, Regions};
pub(crate) use session::{Run, Session};

use crate::api::{CallContext, HostResult};
use hlojit_ir::{ArrayMut, ArrayRef, ArrayShape, Instruction, Position};
use std::fmt;
use std::sync::Arc;

pub(crate) type HostError = Box<dyn std::error::Error + Send + Sync>;

type Function = dyn Fn(&CallContext<'_>, &[ArrayRef<'_>], &mut [ArrayMut<'_>]) -> HostResult + Send + Sync;

/// The embedder's code for a custom-call target.
#[derive(Clone)]
pub(crate) struct CustomCall(pub Arc<Function>);

impl fmt::Debug for CustomCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CustomCall").finish_non_exhaustive()
    }
}

/// What the host does for a step.
pub(crate) enum Service {
    Function {
        target: Box<str>,
        function: CustomCall,
        config: Vec<u8>,
    },
    Region(Arc<Region>),
    Infeed,
    Outfeed,
    /// Gives a Philox key and counter, `u64[3]`, whose stream no other draw of the run shares.
    NextStream,
    /// Gives the device's 128-bit counter, `u64[2]`, and then advances it.
    AdvanceCounter(i64),
}

/// One step, which generated code names by its place in the program's list.
pub(crate) struct Port {
    pub service: Service,
    pub inputs: Vec<ArrayShape>,
    pub outputs: Vec<ArrayShape>,
    pub opcode: &'static str,
    pub name: Box<str>,
    pub position: Position,
}

impl Port {
    /// The stack that generated code takes behind this port.
    pub fn stack_bytes(&self) -> usize {
        if let Service::Region(region) = &self.service { region.stack_bytes() } else { 0 }
    }

    pub fn has_control_flow(&self) -> bool {
        matches!(&self.service, Service::Region(region) if region.has_control_flow())
    }

    pub fn new<'a>(
        instruction: &Instruction,
        service: Service,
        inputs: impl IntoIterator<Item = &'a ArrayShape>,
        outputs: impl IntoIterator<Item = &'a ArrayShape>,
    ) -> Self {
        Self {
            service,
            inputs: inputs.into_iter().cloned().collect(),
            outputs: outputs.into_iter().cloned().collect(),
            opcode: instruction.op.opcode(),
            name: instruction.name.clone(),
            position: instruction.position,
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}`", self.opcode, self.name)?;
        if let Service::Function { target, .. } = &self.service {
            write!(f, " (target \"{target}\")")?;
        }
        Ok(())
    }
}
