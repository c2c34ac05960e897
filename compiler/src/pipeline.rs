//! From a verified module to native code.

use crate::codegen::{Backend, CodegenError, MachineCode, NativeCode, Role, Workspace};
use crate::fusion::Plan;
use crate::graph::{Callback, Graph, Library, Op};
use crate::host::{Port, Regions, Target};
use crate::loops::KernelId;
use crate::lower::{Callees, Tiling, lower_callback, lower_entry, lower_kernel};
use crate::memory::MemoryPlan;
use crate::passes::{Pass, Passes};
use crate::sections::{Section, Sections};
use crate::{fusion, import, memory, parallel};
use cranelift_entity::{EntityRef, PrimaryMap};
use hlojit_ir::{Diagnostic, Module};
use hlojit_runtime::Device;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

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
    /// For the arenas of the local devices and the results of all.
    pub memory_limit: Option<usize>,
    pub targets: BTreeMap<String, Target>,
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
    let plan = fusion::plan(&graph, settings.passes);
    Ok((graph, plan, ports))
}

pub(crate) fn compile(module: &Module, settings: &Settings) -> Result<(Program, Listings), CompileError> {
    let mut listings = Listings::new();
    let (graph, plan, ports) = steps(module, settings, &mut listings)?;
    let memory = memory::plan(&graph, &plan, settings.passes);
    let check_budget = |arena| memory.check_budget(arena, &graph, module, settings).map_err(CompileError::Refused);
    check_budget(memory.arena_bytes)?;
    let (backend, routines) = (Backend::new()?, routines(&graph, &plan));
    let sections = settings.profiling.then(|| Sections::of(module, &graph, &plan));
    let (functions, arena_bytes) = generate(&graph, &plan, &memory, &routines, sections.as_ref(), &backend, settings)?;
    // Lowering has added the work space of kernels and routines.
    check_budget(arena_bytes)?;

    if settings.wants_listings {
        let plans = [("graph.txt", graph.listing(module)), ("memory.txt", memory.listing(&graph, &plan))];
        listings.extend(plans.into_iter().chain(function_listings(&functions)).map(|(file, text)| (file.into(), text)));
    }
    Ok((
        Program {
            code: backend.link(functions)?,
            arena_bytes,
            ports,
            sections: sections.map(|sections| sections.list),
            _routines: routines,
        },
        listings,
    ))
}

/// Lowers and compiles the kernels, the callbacks and, last in the list, the entry function. Also returns the size of
/// the arena.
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
    let callees = Callees { tilings: &tilings, callbacks: &ids, sections, threads: settings.threads };
    let (arena_bytes, folds) = (AtomicUsize::new(0), settings.passes.has(Pass::Folding));
    let threads = settings.threads * settings.replicas * settings.partitions;
    // The entry function is usually the largest, so it is started first.
    let mut functions =
        parallel::map(1 + tilings.len() + callbacks.len(), threads, |job, workspace: &mut Workspace| {
            let (function, role) = match job.checked_sub(1) {
                None => {
                    let (function, bytes) = lower_entry(graph, plan, memory, &callees, folds);
                    arena_bytes.store(bytes, Ordering::Relaxed);
                    (function, Role::Entry)
                }
                Some(number) if number < tilings.len() => {
                    (lower_kernel(&plan.kernels[number], &tilings[KernelId::new(number)], folds), Role::Kernel)
                }
                Some(number) => (lower_callback(&callbacks[number - tilings.len()], folds), Role::Kernel),
            };
            backend.compile(function, role, settings.wants_listings, workspace)
        });
    functions.rotate_left(1);
    Ok((functions.into_iter().collect::<Result<_, _>>()?, arena_bytes.into_inner()))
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
