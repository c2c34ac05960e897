//! Turns the legal vector IR into native code.
//!
//! Cranelift serves every processor, with vectors of 128 bits. Functions that were lowered for wider vectors go to
//! `x86`. Both only pick instructions: what an op means is settled before.

mod cranelift;
mod link;
#[cfg(test)]
mod tests;
mod x86;

pub(crate) use link::NativeCode;

use crate::loops::Machine;
use crate::vector::{Capabilities, Function};
use cranelift::Cranelift;
use cranelift_module::{ModuleError, ModuleReloc};
use hlojit_runtime::Target;
use std::sync::atomic::{AtomicBool, Ordering};

/// Above this many instructions, the time of the backtracking register allocator grows faster than the function.
const MAX_BACKTRACKING_INSTRUCTIONS: usize = 30_000;

#[derive(Debug, thiserror::Error)]
pub(crate) enum CodegenError {
    #[error("Cranelift cannot generate code for this machine: {0}")]
    Target(&'static str),
    #[error("Cranelift refused a function: {0:?}")]
    Compile(#[from] cranelift_codegen::CodegenError),
    #[error("registers could not be allocated: {0}")]
    Registers(#[from] regalloc2::RegAllocError),
    #[error("an instruction could not be encoded: {0}")]
    Encoding(String),
    #[error("the code could not be loaded: {0}")]
    Link(#[from] Box<ModuleError>),
    #[error("no memory for the code: {0}")]
    Memory(#[from] std::io::Error),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// `extern "C" fn(device, buffers, arena) -> i32`
    Entry,
    /// A `KernelFn`.
    Kernel,
}

/// How much compile time the speed of a function is worth.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    Low,
    High,
}

/// How to compile one function.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub machine: Machine,
    /// What the function is legal for.
    pub capabilities: Capabilities,
    pub role: Role,
    pub effort: Effort,
    pub wants_listings: bool,
}

impl Request {
    /// Whether a function of this size gets the register allocator that takes linear time.
    fn is_hurried(self, instructions: usize) -> bool {
        self.effort == Effort::Low || instructions > MAX_BACKTRACKING_INSTRUCTIONS
    }
}

/// A compiled function that is not linked yet.
pub(crate) struct MachineCode {
    role: Role,
    /// The size of its frame on the stack.
    pub frame_bytes: usize,
    bytes: Vec<u8>,
    relocations: Vec<ModuleReloc>,
    /// The Cranelift IR, which wide code has none of, and the assembly, if they were asked for.
    pub listings: Option<[String; 2]>,
}

/// What one thread keeps from function to function.
#[derive(Default)]
pub(crate) struct Workspace {
    cranelift: Option<cranelift::Workspace>,
    allocator: regalloc2::Ctx,
}

/// Does some work that leads up to generating code. The first time in a process, another thread meanwhile prepares the
/// back end, which takes as long as all the rest of compiling a small program.
pub(crate) fn preparing<T>(work: impl FnOnce() -> T) -> T {
    static HAS_STARTED: AtomicBool = AtomicBool::new(false);
    if !cfg!(target_arch = "x86_64") || HAS_STARTED.swap(true, Ordering::Relaxed) {
        return work();
    }
    // The thread ends with this call, so that the caller cannot fork while it runs.
    std::thread::scope(|scope| {
        // If the system refuses it, the back end prepares itself.
        _ = std::thread::Builder::new().spawn_scoped(scope, x86::prepare);
        work()
    })
}

/// The code generators for one target.
pub(crate) struct Backend {
    cranelift: Cranelift,
}

impl Backend {
    pub fn new(target: Target) -> Result<Self, CodegenError> {
        Ok(Self { cranelift: Cranelift::new(target)? })
    }

    pub fn compile(
        &self,
        function: &Function,
        request: Request,
        workspace: &mut Workspace,
    ) -> Result<MachineCode, CodegenError> {
        if request.machine.is_wide() {
            x86::compile(function, request, &mut workspace.allocator)
        } else {
            self.cranelift.compile(function, request, workspace.cranelift.get_or_insert_default())
        }
    }

    /// Links the kernels, in the order of their ids, and the entry function, which comes last.
    pub fn link(&self, functions: &[&MachineCode]) -> Result<NativeCode, CodegenError> {
        link::link(&self.cranelift, functions)
    }
}
