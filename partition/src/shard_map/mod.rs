//! Turns the regions that JAX's `shard_map` leaves in a module into modules of their own.
//!
//! JAX writes a region as a `call` between two custom calls, which change the shapes from global to local and back. It
//! becomes one [`Op::ShardMap`], in which every device of the mesh cuts its parts from the whole operands. The results
//! come back stacked, and are joined outside. A region within another runs on the same devices, and ends in a gather.

mod arrays;
mod attributes;
mod pattern;

use arrays::Crossing;
use hlojit_ir::{
    Aliasing, Builder, Computation, ComputationId, Diagnostic, Instruction, InstructionId, Module, Op, Shape,
};
pub use pattern::is_border;
use pattern::{Role, Roles, ShardMap};
use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

type Result<T> = std::result::Result<T, Diagnostic>;

/// Whether the module is written for whole arrays on a mesh, so that its `num_partitions` is yet to be applied.
pub fn awaits_partitioning(module: &Module) -> bool {
    attributes::meshes(module).is_some()
}

/// The module with an [`Op::ShardMap`] for each outermost region.
///
/// # Errors
///
/// If a region is malformed, or its attributes do not fit its arrays.
pub fn outline_shard_maps(module: &Module) -> Result<Cow<'_, Module>> {
    if !module.computations.iter().flat_map(|computation| &computation.instructions).any(is_border) {
        return Ok(Cow::Borrowed(module));
    }
    let mut rewriter = Rewriter::new(module, None);
    let entry = rewriter.computation(module.entry)?;
    let outlined = rewriter.finish(entry);
    hlojit_ir::verify(&outlined)?;
    Ok(Cow::Owned(outlined))
}

/// Writes one module, with only the computations that its entry needs.
struct Rewriter<'a> {
    source: &'a Module,
    /// The mesh, if the module is a region's.
    mesh: Option<&'a [usize]>,
    computations: Vec<Computation>,
    rewritten: HashMap<ComputationId, ComputationId>,
}

impl<'a> Rewriter<'a> {
    fn new(source: &'a Module, mesh: Option<&'a [usize]>) -> Self {
        Self { source, mesh, computations: Vec::new(), rewritten: HashMap::new() }
    }

    fn finish(self, entry: ComputationId) -> Module {
        Module {
            name: self.source.name.clone(),
            computations: self.computations,
            entry,
            replica_count: self.source.replica_count.filter(|_| self.mesh.is_none()),
            partition_count: self.mesh.map(|mesh| mesh.iter().product()),
            aliasing: if self.mesh.is_none() { self.source.aliasing.clone() } else { Aliasing::default() },
            annotations: if self.mesh.is_none() { self.source.annotations.clone() } else { Vec::new() },
            stack_frames: self.source.stack_frames.clone().filter(|_| self.mesh.is_none()),
        }
    }

    fn add(&mut self, computation: Computation) -> ComputationId {
        self.computations.push(computation);
        ComputationId(self.computations.len() as u32 - 1)
    }

    fn computation(&mut self, id: ComputationId) -> Result<ComputationId> {
        if let Some(&known) = self.rewritten.get(&id) {
            return Ok(known);
        }
        let source = &self.source[id];
        // Callees come first, so that the frames of this recursion stay small.
        let roles = Roles::of(self.source, source)?;
        for (id, instruction) in source.iter() {
            if self.mesh.is_some() || matches!(roles[id], Role::Plain) {
                instruction.op.computations().try_for_each(|callee| self.computation(callee).map(drop))?;
            }
        }
        let computation = self.instructions(source, &roles)?;
        let new = self.add(computation);
        self.rewritten.insert(id, new);
        Ok(new)
    }

    fn instructions(&mut self, source: &Computation, roles: &Roles<'_>) -> Result<Computation> {
        let (mut builder, mut values) = (Builder::default(), HashMap::new());
        for (id, instruction) in source.iter() {
            match &roles[id] {
                Role::Plain => {
                    let mut copy = instruction.clone();
                    copy.op.computations_mut().for_each(|callee| *callee = self.rewritten[callee]);
                    copy.operands.iter_mut().for_each(|operand| *operand = values[&*operand]);
                    copy.control_predecessors =
                        copy.control_predecessors.iter().filter_map(|id| values.get(id).copied()).collect();
                    values.insert(id, builder.push(copy));
                }
                Role::Call(region) => {
                    let wholes = Vec::from_iter(region.operands().iter().map(|operand| values[operand]));
                    let result = self.region(&mut builder, source, region, &wholes)?;
                    values.extend([(id, result)].into_iter().chain(region.exit.as_ref().map(|exit| (exit.id, result))));
                }
                Role::Border => {}
            }
        }
        Ok(builder.finish(source, values[&source.root]))
    }

    /// Returns what stands for the region's exit.
    fn region(
        &mut self,
        builder: &mut Builder,
        source: &Computation,
        region: &ShardMap<'_>,
        wholes: &[InstructionId],
    ) -> Result<InstructionId> {
        let (call, mesh) = (region.call, region.mesh());
        let locals = match self.mesh {
            Some(outer) if outer == mesh => self.call(builder, source, region, wholes)?,
            Some(_) => {
                let message = format!("`{}` uses another mesh than the region that holds it", call.name);
                return Err(Diagnostic::unsupported(call.position, message));
            }
            None => {
                let op = Op::ShardMap(Arc::new(self.module_of(source, region)?));
                let shape = call.shape.stacked(mesh.iter().product());
                builder.push(Instruction {
                    op,
                    shape,
                    operands: wholes.into(),
                    control_predecessors: Vec::new(),
                    ..call.clone()
                })
            }
        };
        let Some(exit) = &region.exit else { return Ok(builder.tuple(call, &[])) };
        let (origin, mut results) = (exit.instruction, Vec::new());
        for (number, (&operand, global)) in origin.operands.iter().zip(exit.result_shapes()).enumerate() {
            let mut value = locals;
            if let (Op::GetTupleElement(index), Shape::Tuple(parts)) = (&source[operand].op, builder.shape(locals)) {
                value = builder.derive(origin, Op::GetTupleElement(*index), &[locals], parts[*index].clone());
            }
            results.push(match Crossing::new(origin, &exit.border, number, &source[operand].shape, global)? {
                Some(crossing) if self.mesh.is_some() => crossing.gather(builder, value),
                Some(crossing) => crossing.join(builder, value, &Vec::from_iter(0..mesh.len())),
                None => value,
            });
        }
        Ok(if let Shape::Tuple(_) = origin.shape { builder.tuple(origin, &results) } else { results[0] })
    }

    /// The module that each device of a region runs.
    fn module_of(&self, source: &Computation, region: &ShardMap<'_>) -> Result<Module> {
        let mut inner = Rewriter::new(self.source, Some(region.mesh()));
        let mut builder = Builder::default();
        let parameter = |(number, &whole): (usize, &InstructionId)| {
            builder.derive(region.call, Op::Parameter(number), &[], source[whole].shape.clone())
        };
        let wholes = Vec::from_iter(region.operands().iter().enumerate().map(parameter));
        let root = inner.call(&mut builder, source, region, &wholes)?;
        let entry = inner.add(builder.finish(source, root));
        Ok(inner.finish(entry))
    }

    /// Calls the region's body on this device's parts of the operands.
    fn call(
        &mut self,
        builder: &mut Builder,
        source: &Computation,
        region: &ShardMap<'_>,
        wholes: &[InstructionId],
    ) -> Result<InstructionId> {
        let mut parts = Vec::new();
        if let Some(entrance) = &region.entrance {
            let (origin, border) = (entrance.instruction, &entrance.border);
            for &argument in &region.call.operands {
                let number = if let Op::GetTupleElement(index) = source[argument].op { index } else { 0 };
                let local = &source[argument].shape;
                let global = &source[origin.operands[number]].shape;
                let crossing = Crossing::new(origin, border, number, local, global)?;
                parts.push(crossing.map_or(wholes[number], |crossing| crossing.own_part(builder, wholes[number])));
            }
        }
        let op = Op::Call(self.computation(region.body)?);
        Ok(builder.push(Instruction {
            op,
            operands: parts.into(),
            control_predecessors: Vec::new(),
            ..region.call.clone()
        }))
    }
}
