//! Links functions into executable memory.

use super::cranelift::Cranelift;
use super::{CodegenError, MachineCode};
use cranelift_jit::{ArenaMemoryProvider, JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, default_libcall_names};

/// Where functions start: on a cache line, which also aligns the constants of wide code.
pub(super) const ALIGNMENT: usize = 64;

/// Room for rounding the code up to whole pages of any size.
const PAGE_SLACK: usize = 1 << 17;

pub(super) fn link(cranelift: &Cranelift, functions: &[&MachineCode]) -> Result<NativeCode, CodegenError> {
    let size: usize = functions.iter().map(|function| function.bytes.len() + 2 * ALIGNMENT).sum();
    // One reservation keeps every call within reach of a relative jump.
    let memory = ArenaMemoryProvider::new_with_size(2 * size + PAGE_SLACK).map_err(std::io::Error::other)?;
    let mut builder = JITBuilder::with_isa(cranelift.thorough.clone(), default_libcall_names());
    builder.memory_provider(Box::new(memory));
    let mut code = NativeCode { module: Some(JITModule::new(builder)), entry: 0 };
    let module = code.module.as_mut().expect("just stored");
    let mut last = FuncId::from_u32(0);
    for function in functions {
        last = module.declare_anonymous_function(&cranelift.signature(function.role)).map_err(Box::new)?;
        module
            .define_function_bytes(last, ALIGNMENT as u64, &function.bytes, &function.relocations)
            .map_err(Box::new)?;
    }
    module.finalize_definitions().map_err(Box::new)?;
    code.entry = module.get_finalized_function(last).expose_provenance();
    Ok(code)
}

/// Linked code. Dropping it frees it.
pub(crate) struct NativeCode {
    module: Option<JITModule>,
    entry: usize,
}

// SAFETY: after linking, the module is touched only by `drop`, which has exclusive access.
unsafe impl Sync for NativeCode {}

impl NativeCode {
    /// The address of the entry function, valid while `self` lives.
    pub fn entry(&self) -> *const u8 {
        std::ptr::with_exposed_provenance(self.entry)
    }
}

impl Drop for NativeCode {
    fn drop(&mut self) {
        if let Some(module) = self.module.take() {
            // SAFETY: the code runs only while `self` is borrowed, so none of it is running or can run again.
            unsafe { module.free_memory() };
        }
    }
}
