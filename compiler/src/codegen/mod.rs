//! Turns the loop IR into native code with Cranelift.

mod emitter;
mod gather;
mod jit;
mod memory;
mod scalar;
mod statements;
mod vector;
mod vectorize;

pub(crate) use emitter::Role;
pub(crate) use jit::{Backend, CodegenError, Effort, MachineCode, NativeCode, Workspace};
