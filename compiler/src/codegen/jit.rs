//! Compiles functions for this machine, and links them into executable memory.

use super::control::translate;
use super::signature::Role;
use crate::vector::{Capabilities, Function};
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{ArenaMemoryProvider, JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, ModuleError, ModuleReloc, default_libcall_names};
use hlojit_runtime::{InstructionSet, Target};

/// Above this many instructions, the time of the backtracking register allocator grows faster than the function.
const MAX_BACKTRACKING_INSTRUCTIONS: usize = 30_000;

/// Cranelift has no wider vectors.
const REGISTER_BYTES: usize = 16;

/// Room for rounding the code up to whole pages of any size.
const PAGE_SLACK: usize = 1 << 17;

#[derive(Debug, thiserror::Error)]
pub(crate) enum CodegenError {
    #[error("Cranelift cannot generate code for this machine: {0}")]
    Target(&'static str),
    #[error("Cranelift refused a function: {0:?}")]
    Compile(#[from] cranelift_codegen::CodegenError),
    #[error("the code could not be loaded: {0}")]
    Link(#[from] Box<ModuleError>),
    #[error("no memory for the code: {0}")]
    Memory(#[from] std::io::Error),
}

/// How much compile time the speed of a function is worth.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    Low,
    High,
}

/// The code generators for this machine.
pub(crate) struct Backend {
    target: Target,
    thorough: OwnedTargetIsa,
    linear_time: OwnedTargetIsa,
}

/// A compiled function that is not linked yet.
pub(crate) struct MachineCode {
    role: Role,
    /// The size of its frame on the stack.
    pub frame_bytes: usize,
    bytes: Vec<u8>,
    relocations: Vec<ModuleReloc>,
    /// The Cranelift IR and the assembly, if they were asked for.
    pub listings: Option<[String; 2]>,
}

/// What one thread keeps from function to function.
pub(crate) struct Workspace {
    context: cranelift_codegen::Context,
    builder: FunctionBuilderContext,
}

impl Default for Workspace {
    fn default() -> Self {
        Self { context: cranelift_codegen::Context::new(), builder: FunctionBuilderContext::new() }
    }
}

/// The features of x86 that Cranelift may use only from each instruction set on.
const X86_FEATURES: [(InstructionSet, &[&str]); 2] = [
    (InstructionSet::Avx2, &["has_avx", "has_avx2", "has_fma", "has_avx_vnni"]),
    (
        InstructionSet::Avx512,
        &["has_avx512f", "has_avx512dq", "has_avx512vl", "has_avx512vbmi", "has_avx512bitalg", "has_avx512vnni"],
    ),
];

fn isa(target: Target, register_allocator: &str) -> Result<OwnedTargetIsa, CodegenError> {
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", "none"),
        ("regalloc_algorithm", register_allocator),
        ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("unwind_info", "false"),
    ] {
        flags.set(name, value).expect("Cranelift has these settings");
    }
    let mut isa = cranelift_native::builder().map_err(CodegenError::Target)?;
    let beyond = X86_FEATURES.iter().filter(|(set, _)| cfg!(target_arch = "x86_64") && *set > target.instruction_set());
    for feature in beyond.flat_map(|(_, features)| *features) {
        isa.set(feature, "false").expect("Cranelift knows these features");
    }
    Ok(isa.finish(settings::Flags::new(flags))?)
}

impl Backend {
    pub fn new(target: Target) -> Result<Self, CodegenError> {
        Ok(Self { target, thorough: isa(target, "backtracking")?, linear_time: isa(target, "single_pass")? })
    }

    /// What the functions that this compiles must be legal for.
    pub fn capabilities(&self) -> Capabilities {
        Capabilities {
            register_bytes: REGISTER_BYTES,
            has_fma: self.target.has_fma(),
            has_float_extremes: !cfg!(target_arch = "x86_64"),
        }
    }

    fn signature(&self, role: Role) -> ir::Signature {
        role.signature(self.thorough.default_call_conv())
    }

    pub fn compile(
        &self,
        function: &Function,
        role: Role,
        effort: Effort,
        wants_listing: bool,
        Workspace { context, builder }: &mut Workspace,
    ) -> Result<MachineCode, CodegenError> {
        context.clear();
        context.set_disasm(wants_listing);
        context.func.signature = self.signature(role);
        translate(function, self.target, FunctionBuilder::new(&mut context.func, builder))
            .finalize(self.thorough.frontend_config());
        let is_huge = context.func.dfg.num_insts() > MAX_BACKTRACKING_INSTRUCTIONS;
        let isa = if is_huge || effort == Effort::Low { &self.linear_time } else { &self.thorough };
        context.compile(&**isa, &mut ControlPlane::default()).map_err(|error| error.inner)?;
        let code = context.compiled_code().expect("the function was just compiled");
        // The id matters only to references within a function, which this code does not make.
        let relocation = |relocation| ModuleReloc::from_mach_reloc(relocation, &context.func, FuncId::from_u32(0));
        Ok(MachineCode {
            role,
            frame_bytes: code.buffer.frame_layout().map_or(0, |layout| layout.frame_to_fp_offset as usize),
            bytes: code.code_buffer().to_vec(),
            relocations: code.buffer.relocs().iter().map(relocation).collect(),
            listings: code.vcode.clone().map(|assembly| [context.func.to_string(), assembly]),
        })
    }

    /// Links the kernels, in the order of their ids, and the entry function, which comes last.
    pub fn link(&self, functions: &[&MachineCode]) -> Result<NativeCode, CodegenError> {
        const ALIGNMENT: usize = 64;
        let size: usize = functions.iter().map(|function| function.bytes.len() + 2 * ALIGNMENT).sum();
        // One reservation keeps every call within reach of a relative jump.
        let memory = ArenaMemoryProvider::new_with_size(2 * size + PAGE_SLACK).map_err(std::io::Error::other)?;
        let mut builder = JITBuilder::with_isa(self.thorough.clone(), default_libcall_names());
        builder.memory_provider(Box::new(memory));
        let mut code = NativeCode { module: Some(JITModule::new(builder)), entry: 0 };
        let module = code.module.as_mut().expect("just stored");
        let mut last = FuncId::from_u32(0);
        for function in functions {
            last = module.declare_anonymous_function(&self.signature(function.role)).map_err(Box::new)?;
            module
                .define_function_bytes(last, ALIGNMENT as u64, &function.bytes, &function.relocations)
                .map_err(Box::new)?;
        }
        module.finalize_definitions().map_err(Box::new)?;
        code.entry = module.get_finalized_function(last).expose_provenance();
        Ok(code)
    }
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
