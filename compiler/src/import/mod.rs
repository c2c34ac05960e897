//! Translates a verified module into the graph. Calls are inlined, and tuples, tokens and layouts disappear.

mod arrays;
mod asynchronous;
mod bitcast;
mod collectives;
mod complex;
mod control;
mod custom_call;
mod dynamic;
mod fft;
mod host;
mod lapack;
mod linalg;
mod map;
mod messages;
mod scan;
mod size;
mod tree;

use crate::graph::{Combiner, Graph, NodeId, ScalarFunction};
use crate::host::{Port, Regions, Service};
use crate::pipeline::Settings;
use crate::simplify::GraphBuilder;
use hlojit_ir::op::{AsyncCollective, BinaryOp};
use hlojit_ir::{ComputationId, Diagnostic, ElementType, Instruction, Module, Op};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use tree::Tree;

type Imported<T> = Result<T, Diagnostic>;

pub(crate) fn import(module: &Module, settings: &Settings, regions: &Regions) -> Imported<(Graph, Vec<Port>)> {
    let Some(expansion) = dynamic::expand(module)? else { return import_static(module, settings, regions) };
    // The compiler trusts only what the verifier has seen.
    hlojit_ir::verify(&expansion.module)?;
    let (mut graph, ports) = import_static(&expansion.module, settings, regions)?;
    graph.origins.values_mut().for_each(|origin| *origin = expansion.origin(*origin));
    Ok((graph, ports))
}

fn import_static(module: &Module, settings: &Settings, regions: &Regions) -> Imported<(Graph, Vec<Port>)> {
    size::check_inlined_size(module)?;
    let entry = module.entry_computation();
    let builder = GraphBuilder::new(settings.passes, (module.entry, entry.root));
    let mut importer = Importer {
        module,
        settings,
        regions,
        builder,
        functions: FxHashMap::default(),
        sites: FxHashMap::default(),
        ports: Vec::new(),
    };
    let results = importer.entry()?;
    Ok((importer.builder.finish(results), importer.ports))
}

struct Importer<'a> {
    module: &'a Module,
    settings: &'a Settings,
    regions: &'a Regions,
    builder: GraphBuilder,
    functions: FxHashMap<ComputationId, Arc<ScalarFunction>>,
    /// The number by which devices recognise the instructions that meet each other.
    sites: FxHashMap<collectives::Agreement, u32>,
    ports: Vec<Port>,
}

fn unsupported(instruction: &Instruction, what: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::unsupported(instruction.position, format!("{what} is not supported yet (in `{}`)", instruction.name))
}

impl Importer<'_> {
    /// Imports the entry computation, whose parameters and results are arrays as they lie in memory.
    fn entry(&mut self) -> Imported<Vec<NodeId>> {
        let (id, mut arguments) = (self.module.entry, Vec::new());
        let computation = &self.module[id];
        for &parameter in &computation.parameters {
            self.builder.origin = (id, parameter);
            arguments.push(Tree::from_arrays(&computation[parameter].shape, &mut |shape| {
                let (element, dims) = complex::packed_type(shape);
                let parameter = self.builder.parameter(element, &dims);
                self.unpacked(parameter, shape)
            }));
        }
        let value = self.inline(id, &arguments)?;
        self.builder.origin = (id, computation.root);
        Ok(value.arrays().into_iter().map(|array| self.packed(array)).collect())
    }

    /// Imports a computation whose flattened parameters are the graph's, and returns its flattened results.
    fn with_parameters(&mut self, id: ComputationId) -> Imported<Vec<NodeId>> {
        let computation = &self.module[id];
        let mut arguments = Vec::new();
        for &parameter in &computation.parameters {
            self.builder.origin = (id, parameter);
            arguments.push(Tree::build(&computation[parameter].shape, &mut |shape| {
                self.builder.parameter(shape.element, &shape.dims)
            }));
        }
        Ok(self.inline(id, &arguments)?.leaves())
    }

    fn inline(&mut self, id: ComputationId, arguments: &[Tree]) -> Imported<Tree> {
        let (computation, caller) = (&self.module[id], self.builder.origin);
        let mut values: Vec<Tree> = Vec::with_capacity(computation.instructions.len());
        for (instruction_id, instruction) in computation.iter() {
            self.builder.origin = (id, instruction_id);
            let operands: Vec<_> =
                instruction.operands.iter().map(|operand| values[operand.0 as usize].clone()).collect();
            values.push(match instruction.op {
                Op::Parameter(number) => arguments[number].clone(),
                _ => self.instruction(instruction, &operands)?,
            });
        }
        self.builder.origin = caller;
        Ok(values.swap_remove(computation.root.0 as usize))
    }

    fn instruction(&mut self, instruction: &Instruction, operands: &[Tree]) -> Imported<Tree> {
        Ok(match &instruction.op {
            Op::Tuple => Tree::Tuple(operands.into()),
            Op::GetTupleElement(index) => operands[0].part(*index).clone(),
            Op::Copy | Op::OptimizationBarrier | Op::Domain | Op::AddDependency => operands[0].clone(),
            Op::AfterAll => Tree::Token,
            Op::Call(callee) | Op::Fusion(callee) => self.inline(*callee, operands)?,
            Op::CopyStart => self.started(&instruction.shape, [operands[0].clone(), operands[0].clone()]),
            Op::CopyDone => operands[0].part(0).clone(),
            Op::AsyncStart(callee) => {
                let result = self.inline(*callee, operands)?;
                self.started(&instruction.shape, [Tree::Tuple(operands.into()), result])
            }
            Op::AsyncUpdate => operands[0].clone(),
            Op::AsyncDone => operands[0].part(1).clone(),
            Op::Collective(collective) => self.collective(instruction, collective, operands, &instruction.shape)?,
            Op::CollectiveStart(collective) => self.start_collective(instruction, collective, operands)?,
            Op::CollectiveDone(AsyncCollective::AllReduce) => operands[0].clone(),
            Op::CollectiveDone(AsyncCollective::AllGather | AsyncCollective::Permute) => operands[0].part(1).clone(),
            Op::Transfer { kind, .. } => self.transfer(instruction, *kind, operands)?,
            &Op::SendTo { device, channel } => self.send_to(instruction, device, channel, operands),
            &Op::ReceiveFrom { device, channel } => self.receive_from(instruction, device, channel),
            // The devices of a placed module all count as the one partition.
            Op::PartitionId if self.settings.partitions == 1 => Tree::Array(self.builder.scalar(ElementType::U32, 0)),
            Op::CustomCall(call) => self.custom_call(instruction, call, operands)?,
            Op::ShardMap(module) => {
                self.host_step(instruction, Service::Region(self.regions.get(module)), operands, true)
            }
            Op::Infeed => self.host_step(instruction, Service::Infeed, operands, true),
            Op::Outfeed => self.host_step(instruction, Service::Outfeed, operands, true),
            &Op::RngGetAndUpdateState { delta } => {
                self.host_step(instruction, Service::AdvanceCounter(delta), operands, true)
            }
            Op::While { condition, body } => self.repeat(*condition, *body, &operands[0])?,
            Op::Scan(scan) => self.scan(scan, &instruction.shape, operands)?,
            Op::Conditional { branches } => self.choose(instruction, branches, operands)?,
            Op::Cholesky { lower } => self.cholesky(&operands[0], *lower, instruction.shape.leaves()[0]),
            Op::TriangularSolve(options) => self.triangular_solve(operands, *options, instruction.shape.leaves()[0]),
            _ => {
                if instruction.op == Op::Bitcast {
                    return self.bitcast(instruction, &operands[0]);
                }
                if let Some(value) = self.complex(instruction, operands)? {
                    return Ok(value);
                }
                let operands: Vec<_> = operands.iter().flat_map(Tree::leaves).collect();
                let mut results = self.arrays(instruction, &operands)?.into_iter();
                Tree::build(&instruction.shape, &mut |_| results.next().expect("one result for each leaf"))
            }
        })
    }

    /// A computation on scalars, as a function that is compiled wherever it is applied.
    fn function(&mut self, id: ComputationId) -> Imported<Arc<ScalarFunction>> {
        if let Some(known) = self.functions.get(&id) {
            return Ok(known.clone());
        }
        let nested = self.builder.nested();
        let outer = std::mem::replace(&mut self.builder, nested);
        let results = self.with_parameters(id);
        let function = std::mem::replace(&mut self.builder, outer).finish_function(results?).map_err(|name| {
            let computation = &self.module[id];
            let message =
                format!("`{}` is applied to single elements, where {name} is not supported", computation.name);
            Diagnostic::unsupported(computation.position, message)
        })?;
        self.functions.insert(id, function.clone());
        Ok(function)
    }

    fn combiner(&mut self, id: ComputationId) -> Imported<Combiner> {
        use BinaryOp::*;
        let computation = &self.module[id];
        let root = &computation[computation.root];
        let takes_both =
            computation.parameters.len() == 2 && computation.parameters.iter().all(|p| root.operands.contains(p));
        let is_complex = root.shape.as_array().is_some_and(|shape| shape.element.is_complex());
        Ok(match root.op {
            // Only a sum treats the parts of complex numbers separately.
            Op::Binary(op) if is_complex && op != Add => Combiner::Custom(self.function(id)?),
            Op::Binary(op @ (Add | Multiply | Minimum | Maximum | And | Or | Xor)) if takes_both => {
                Combiner::Simple(op)
            }
            _ => Combiner::Custom(self.function(id)?),
        })
    }
}
