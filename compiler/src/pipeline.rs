//! From a verified module to native code.

use crate::codegen::{Backend, CodegenError, Effort, MachineCode, NativeCode, Role, Workspace};
use crate::fusion::{Kernel, Outlined, Plan, Step};
use crate::graph::{Callback, Graph, Library, Op, RegionId};
use crate::host::{CustomCall, Port, Regions};
use crate::loops::KernelId;
use crate::lower::{Callees, Tiling, WorkArea, lower_callback, lower_entry, lower_kernel};
use crate::memory::{Budget, MemoryPlan};
use crate::passes::{Pass, Passes};
use crate::sections::{Section, Sections};
use crate::{fusion, import, memory, parallel, rewrite};
use cranelift_entity::{EntityRef, PrimaryMap};
use hlojit_ir::{Diagnostic, Module};
use hlojit_runtime::{Device, Target};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use std::collections::BTreeMap;

/// Leaves a quarter of the stack of the runtime's threads to its routines and to callbacks.
const MAX_STACK_BYTES: usize = hlojit_runtime::STACK_BYTES / 4 * 3;

/// What a program is compiled for.
#[derive(Clone)]
pub(crate) struct Settings {
    pub replicas: usize,
    pub partitions: usize,
    /// How many of the devices run in this process.
    pub local_devices: usize,
    /// For each device.
    pub threads: usize,
    pub passes: Passes,
    pub profiling: bool,
    pub wants_listings: bool,
    /// For the arenas of the local devices, the results of all, and the routines' tables.
    pub memory_limit: Option<usize>,
    /// The registered functions, by their `custom_call_target`.
    pub custom_calls: BTreeMap<String, CustomCall>,
    pub target: Target,
}

impl Settings {
    /// The settings of the program that each device of a region's mesh runs.
    pub fn for_region(&self, region: &Module) -> Self {
        let partitions = region.partition_count.unwrap_or(1);
        let threads = (self.threads / partitions).max(1);
        Self { replicas: 1, partitions, local_devices: partitions, threads, profiling: false, ..self.clone() }
    }
}

/// The forms that a program took, each with the name of a file for it.
pub(crate) type Listings = Vec<(String, String)>;

/// Why there is no program.
pub(crate) enum CompileError {
    Refused(Diagnostic),
    Internal(String),
}

impl From<CodegenError> for CompileError {
    fn from(error: CodegenError) -> Self {
        Self::Internal(error.to_string())
    }
}

/// Native code for one device.
pub(crate) struct Program {
    code: NativeCode,
    arena_bytes: usize,
    /// The most memory that the routines keep, those of `shard_map` regions included.
    pub table_bytes: usize,
    /// The most stack that the generated frames take at once.
    pub stack_bytes: usize,
    pub ports: Vec<Port>,
    /// What the code times, if it was compiled to.
    pub sections: Option<Vec<Section>>,
    /// The code holds the addresses of these calls' routines.
    _routines: Vec<Library>,
}

/// The first half of [`compile`], which ends with fusion. It adds the listings of the regions that it compiles.
pub(crate) fn steps(
    module: &Module,
    settings: &Settings,
    listings: &mut Listings,
) -> Result<(Graph, Plan, Vec<Port>), CompileError> {
    let regions = Regions::compile(module, settings, listings)?;
    let (graph, ports) = import::import(module, settings, &regions).map_err(CompileError::Refused)?;
    verify_after("import", || graph.verify())?;
    let graph = rewrite::rewrite(graph, settings.passes, settings.target);
    verify_after("rewrite", || graph.verify())?;
    let plan = fusion::plan(&graph, settings.passes);
    verify_after("fusion", || plan.verify(&graph))?;
    Ok((graph, plan, ports))
}

pub(crate) fn compile(module: &Module, settings: &Settings) -> Result<(Program, Listings), CompileError> {
    let mut listings = Listings::new();
    let (graph, plan, ports) = steps(module, settings, &mut listings)?;
    let memory = memory::plan(&graph, &plan, settings.passes);
    let budget = Budget::new(module, &graph, &plan, &memory, &ports, settings);
    budget.check_before_lowering().map_err(CompileError::Refused)?;
    verify_after("memory", || memory.verify(&graph, &plan))?;
    let (backend, routines) = (Backend::new()?, routines(&graph, &plan));
    let sections = settings.profiling.then(|| Sections::of(module, &graph, &plan));
    let (functions, arena_bytes) = generate(&graph, &plan, &memory, &routines, sections.as_ref(), &backend, settings)?;
    budget.check_after_lowering(arena_bytes).map_err(CompileError::Refused)?;
    let stack_bytes = stack_bytes(&plan, &functions) + ports.iter().map(Port::stack_bytes).max().unwrap_or(0);
    if stack_bytes > MAX_STACK_BYTES {
        let message = format!("the code needs {stack_bytes} bytes of stack, and the limit is {MAX_STACK_BYTES}");
        return Err(CompileError::Refused(Diagnostic::unsupported(module.entry_computation().position, message)));
    }

    if settings.wants_listings {
        let plans = [
            ("graph.txt", graph.listing(module)),
            ("kernels.txt", plan.listing(&graph)),
            ("memory.txt", memory.listing(&graph, &plan)),
        ];
        listings.extend(plans.into_iter().chain(function_listings(&functions)).map(|(file, text)| (file.into(), text)));
    }
    Ok((
        Program {
            code: backend.link(functions)?,
            arena_bytes,
            table_bytes: budget.table_bytes(),
            stack_bytes,
            ports,
            sections: sections.map(|sections| sections.list),
            _routines: routines,
        },
        listings,
    ))
}

/// In a debug build, runs the verifier of what a pass has left.
fn verify_after(pass: &str, verify: impl FnOnce() -> Result<(), String>) -> Result<(), CompileError> {
    if !cfg!(debug_assertions) {
        return Ok(());
    }
    verify().map_err(|fault| CompileError::Internal(format!("after `{pass}`: {fault}")))
}

/// Lowers and compiles the kernels, the callbacks, the outlined functions and, last in the list, the entry function.
/// Also returns the size of the arena.
fn generate(
    graph: &Graph,
    plan: &Plan,
    memory: &MemoryPlan,
    routines: &[Library],
    sections: Option<&Sections>,
    backend: &Backend,
    settings: &Settings,
) -> Result<(Vec<MachineCode>, usize), CodegenError> {
    let tilings: PrimaryMap<KernelId, _> = plan.kernels.iter().map(Tiling::plan).collect();
    let callbacks: IndexSet<Callback, FxBuildHasher> =
        routines.iter().filter_map(|call| call.callback.clone()).collect();
    let ids = callbacks.iter().cloned().zip((tilings.len()..).map(KernelId::new)).collect();
    let first_outlined = KernelId::new(tilings.len() + callbacks.len());
    let callees = Callees { tilings: &tilings, callbacks: &ids, first_outlined, sections, threads: settings.threads };
    let work_area = WorkArea::new(graph, plan, memory, &tilings, settings.threads);
    let folds = settings.passes.has(Pass::Folding);
    let lower_steps = |outlined| lower_entry(graph, plan, memory, &callees, &work_area, outlined, folds);

    // The entry function is usually the largest, so it is started first.
    let mut jobs = vec![Job::Entry];
    jobs.extend(plan.kernels.iter().zip(tilings.values()).map(|(kernel, tiling)| Job::Kernel(kernel, tiling)));
    jobs.extend(callbacks.iter().map(Job::Callback));
    jobs.extend(plan.outlined.iter().map(Job::Outlined));
    let threads = settings.threads * settings.replicas * settings.partitions;
    let mut functions = parallel::map(jobs.len(), threads, |number, workspace: &mut Workspace| {
        let (function, role, effort) = match jobs[number] {
            Job::Entry => (lower_steps(None), Role::Entry, Effort::High),
            Job::Kernel(kernel, tiling) => (lower_kernel(kernel, tiling, folds), Role::Kernel, Effort::High),
            Job::Callback(callback) => (lower_callback(callback, folds), Role::Kernel, Effort::High),
            Job::Outlined(outlined) => (lower_steps(Some(outlined)), Role::Entry, effort_for(graph, plan, outlined)),
        };
        backend.compile(function, role, effort, settings.wants_listings, workspace)
    });
    functions.rotate_left(1);
    Ok((functions.into_iter().collect::<Result<_, _>>()?, work_area.end))
}

/// One function to lower and compile.
#[derive(Clone, Copy)]
enum Job<'a> {
    Entry,
    Kernel(&'a Kernel, &'a Tiling),
    Callback(&'a Callback),
    Outlined(&'a Outlined),
}

/// A long program's code that runs once in a call takes thousands of times longer to compile than to run.
fn effort_for(graph: &Graph, plan: &Plan, Outlined { region, steps }: &Outlined) -> Effort {
    let has_control = |step: &Step| !graph.nodes[step.root].op.regions().is_empty();
    let runs_once = *region == RegionId::ENTRY && !plan.steps[*region][steps.clone()].iter().any(has_control);
    if runs_once { Effort::Low } else { Effort::High }
}

/// The most stack that a run's frames take at once: the entry function's, that of an outlined function for each
/// region that has any, and a kernel's.
fn stack_bytes(plan: &Plan, functions: &[MachineCode]) -> usize {
    let largest = |functions: &[MachineCode]| functions.iter().map(|code| code.frame_bytes).max().unwrap_or(0);
    let (entry, others) = functions.split_last().expect("there is an entry function");
    let (kernels, outlined) = others.split_at(others.len() - plan.outlined.len());
    let nested: usize = plan.outlined_in.values().map(|numbers| largest(&outlined[numbers.clone()])).sum();
    entry.frame_bytes + nested + largest(kernels)
}

fn function_listings(functions: &[MachineCode]) -> impl Iterator<Item = (&'static str, String)> {
    let name = |number| if number + 1 == functions.len() { "entry".into() } else { KernelId::new(number).to_string() };
    ["loops.txt", "cranelift.txt", "assembly.txt"].into_iter().enumerate().map(move |(form, file)| {
        let listings = functions.iter().filter_map(|function| function.listings.as_ref()).enumerate();
        (file, listings.map(|(number, listings)| format!("; {}\n{}\n", name(number), listings[form])).collect())
    })
}

fn routines(graph: &Graph, plan: &Plan) -> Vec<Library> {
    let ops = plan.steps.values().flatten().map(|step| &graph.nodes[step.root].op);
    ops.filter_map(|op| if let Op::Library(call) = op { Some(call.clone()) } else { None }).collect()
}

impl Program {
    pub(crate) fn arena_bytes(&self) -> usize {
        self.arena_bytes
    }

    /// # Safety
    ///
    /// `buffers` holds the addresses of the entry's flattened arguments, then of its flattened results. `arena` is
    /// 64-aligned, has `arena_bytes` bytes, and is private to this device and run.
    pub(crate) unsafe fn run(&self, device: &Device, buffers: *const *mut u8, arena: *mut u8) -> i32 {
        type Entry = unsafe extern "C" fn(&Device, *const *mut u8, *mut u8) -> i32;
        // SAFETY: the entry function was compiled with this signature, and lives as long as `self`.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(self.code.entry()) };
        // SAFETY: the code of a verified module stays within the buffers and the arena, which the caller vouches for.
        unsafe { entry(device, buffers, arena) }
    }
}
