//! Turns the legal vector IR into native code with Cranelift, whose own optimiser stays off.

mod control;
mod jit;
mod ops;
mod primitive;
mod signature;

pub(crate) use jit::{Backend, CodegenError, Effort, MachineCode, NativeCode, Workspace};
pub(crate) use signature::Role;
