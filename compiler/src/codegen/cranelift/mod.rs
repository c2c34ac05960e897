//! The back end for every processor: Cranelift, whose own optimiser stays off.

mod control;
mod ops;
mod primitive;
mod signature;

use super::{CodegenError, MachineCode, Request, Role};
use crate::vector::Function;
use control::translate;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{FuncId, ModuleReloc};
use hlojit_runtime::{InstructionSet, Target};
use std::sync::OnceLock;

pub(super) struct Cranelift {
    target: Target,
    pub thorough: OwnedTargetIsa,
    /// Few programs need it.
    linear_time: OnceLock<OwnedTargetIsa>,
}

pub(super) struct Workspace {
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

impl Cranelift {
    pub fn new(target: Target) -> Result<Self, CodegenError> {
        Ok(Self { target, thorough: isa(target, "backtracking")?, linear_time: OnceLock::new() })
    }

    fn linear_time(&self) -> &OwnedTargetIsa {
        self.linear_time.get_or_init(|| isa(self.target, "single_pass").expect("only the allocator differs"))
    }

    pub fn signature(&self, role: Role) -> ir::Signature {
        role.signature(self.thorough.default_call_conv())
    }

    pub fn compile(
        &self,
        function: &Function,
        request: Request,
        Workspace { context, builder }: &mut Workspace,
    ) -> Result<MachineCode, CodegenError> {
        context.clear();
        context.set_disasm(request.wants_listings);
        context.func.signature = self.signature(request.role);
        translate(function, self.target, FunctionBuilder::new(&mut context.func, builder))
            .finalize(self.thorough.frontend_config());
        let isa = if request.is_hurried(context.func.dfg.num_insts()) { self.linear_time() } else { &self.thorough };
        context.compile(&**isa, &mut ControlPlane::default()).map_err(|error| error.inner)?;
        let code = context.compiled_code().expect("the function was just compiled");
        // The id matters only to references within a function, which this code does not make.
        let relocation = |relocation| ModuleReloc::from_mach_reloc(relocation, &context.func, FuncId::from_u32(0));
        Ok(MachineCode {
            role: request.role,
            frame_bytes: code.buffer.frame_layout().map_or(0, |layout| layout.frame_to_fp_offset as usize),
            bytes: code.code_buffer().to_vec(),
            relocations: code.buffer.relocs().iter().map(relocation).collect(),
            listings: code.vcode.clone().map(|assembly| [context.func.to_string(), assembly]),
        })
    }
}
