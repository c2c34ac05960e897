//! Rewrites a module with bounded dynamic axes (`<=n`) as one whose shapes are all static.
//!
//! An array keeps the size of its bounds, and each dynamic size is an `s32` scalar beside it. What lies beyond a size
//! is arbitrary, so an operation that would read it masks it first. Between computations, an array and its sizes travel
//! as a tuple.

mod emit;
mod movement;
mod reductions;
mod value;

use super::{Imported, unsupported};
use crate::graph::Origin;
use emit::Emitter;
use hlojit_ir::{ArrayShape, ComputationId, Diagnostic, Instruction, InstructionId, Module, Op, Shape};
use value::{Bounded, Value, is_dynamic, packed_shape, same_axes, static_shape};

/// A module without dynamic shapes, with the same parameters and results at their bounds.
pub(super) struct Expansion {
    pub module: Module,
    /// For each instruction of each computation, the one that it stands for.
    origins: Vec<Vec<Origin>>,
}

impl Expansion {
    pub fn origin(&self, (computation, instruction): Origin) -> Origin {
        self.origins[computation.0 as usize][instruction.0 as usize]
    }
}

/// `None` if the module has nothing dynamic.
pub(super) fn expand(module: &Module) -> Imported<Option<Expansion>> {
    let needs_expansion = |instruction: &Instruction| {
        matches!(instruction.op, Op::GetDimensionSize { .. } | Op::SetDimensionSize { .. } | Op::DynamicReshape)
            || is_dynamic(&instruction.shape)
    };
    if !module.computations.iter().flat_map(|computation| &computation.instructions).any(needs_expansion) {
        return Ok(None);
    }
    let mut expansion =
        Expansion { module: Module { computations: Vec::new(), ..module.clone() }, origins: Vec::new() };
    let mut renumbered = Vec::new();
    // Nothing that the entry calls comes after it.
    for id in (0..=module.entry.0).map(ComputationId) {
        let mut emitter = Emitter::new(module, &mut expansion, (id, module[id].root));
        let root = emitter.computation(id, &renumbered)?;
        renumbered.push(emitter.finish(&module[id].name, root));
    }
    expansion.module.entry = renumbered[module.entry.0 as usize];
    Ok(Some(expansion))
}

impl Emitter<'_> {
    /// Emits the instructions of a computation, and returns the new root.
    fn computation(&mut self, id: ComputationId, renumbered: &[ComputationId]) -> Imported<InstructionId> {
        let computation = &self.source[id];
        let is_entry = id == self.source.entry;
        let mut values: Vec<Value> = Vec::new();
        for (instruction_id, instruction) in computation.iter() {
            self.origin = (id, instruction_id);
            let operands: Vec<_> =
                instruction.operands.iter().map(|operand| values[operand.0 as usize].clone()).collect();
            let mut op = instruction.op.clone();
            op.computations_mut().for_each(|callee| *callee = renumbered[callee.0 as usize]);
            values.push(match op {
                Op::Parameter(_) if is_entry => Value::Static(self.restate(op, &[])),
                _ => self.instruction(op, &operands)?,
            });
        }
        self.origin = (id, computation.root);
        let root = &values[computation.root.0 as usize];
        if is_entry { Ok(self.zero_padded(root)) } else { self.pack(root, &computation[computation.root].shape) }
    }

    fn instruction(&mut self, op: Op, operands: &[Value]) -> Imported<Value> {
        let instruction = self.current();
        let is_too_long =
            |array: &ArrayShape, axis| array.is_dynamic_axis(axis) && array.dims[axis] > i32::MAX as usize;
        if instruction.shape.leaves().iter().any(|array| (0..array.rank()).any(|axis| is_too_long(array, axis))) {
            return Err(unsupported(instruction, "a dynamic axis whose bound does not fit in s32"));
        }
        let statics: Option<Vec<_>> = operands.iter().map(Value::as_static).collect();
        Ok(match (&op, statics) {
            (Op::Parameter(_) | Op::Call(_) | Op::Fusion(_) | Op::While { .. } | Op::Conditional { .. }, _) => {
                self.call(op, operands)?
            }
            (&Op::GetDimensionSize { axis }, _) => {
                let array = self.bounded(&operands[0]);
                Value::Static(self.size(&array, axis))
            }
            (&Op::SetDimensionSize { axis }, _) => self.set_size(operands, axis).into(),
            (Op::DynamicReshape, _) => self.dynamic_reshape(operands)?.into(),
            (Op::Scan(_) | Op::AsyncStart(_), _) if self.callee_is_dynamic() => {
                return Err(self.refusal());
            }
            (_, Some(statics)) => Value::Static(self.restate(op, &statics)),

            (Op::Tuple, None) => Value::Tuple(operands.into()),
            (&Op::GetTupleElement(index), None) => self.part(&operands[0], index),
            (Op::Copy | Op::OptimizationBarrier | Op::Domain | Op::AddDependency, None) => operands[0].clone(),
            (_, None) => {
                let is_array = |&operand| matches!(self.source[self.origin.0][operand].shape, Shape::Array(_));
                if !instruction.operands.iter().all(is_array) {
                    return Err(self.refusal());
                }
                let arrays: Vec<_> = operands.iter().map(|operand| self.bounded(operand)).collect();
                self.array_op(op, &arrays)?
            }
        })
    }

    /// An operation on arrays, at least one of which is dynamic.
    fn array_op(&mut self, op: Op, arrays: &[Bounded]) -> Imported<Value> {
        let x = &arrays[0];
        let (operands, sizes) = match &op {
            Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Select | Op::Clamp | Op::Convert => self.alike(arrays),
            Op::Fma | Op::StochasticConvert | Op::ReducePrecision { .. } | Op::Map { .. } => self.alike(arrays),
            Op::Transpose { permutation } => (vec![x.data], permutation.iter().map(|&axis| x.sizes[axis]).collect()),
            Op::Broadcast { axes } => {
                let mut sizes = vec![None; self.current().shape.leaves()[0].rank()];
                axes.iter().zip(&x.sizes).for_each(|(&axis, &size)| sizes[axis] = size);
                (vec![x.data], sizes)
            }
            Op::Slice(ranges) => self.slice(x, ranges),
            Op::Pad(paddings) => self.pad(x, arrays[1].data, paddings)?,
            Op::Reduce { axes, .. } => self.reduce(arrays, axes),
            Op::ReduceWindow { window, .. } => self.reduce_window(arrays, window),
            Op::Dot(axes) => self.dot(arrays, axes),
            Op::Convolution(convolution) => self.convolution(arrays, convolution)?,
            Op::Reshape => return Ok(self.reshape(x)?.into()),
            Op::Reverse { axes } => return Ok(self.reverse(x, axes).into()),
            &Op::Concatenate { axis } => return Ok(self.concatenate(arrays, axis)?.into()),
            &Op::Sort { axis, comparator } => return Ok(self.sort(arrays, axis, comparator)),
            _ => return Err(self.refusal()),
        };
        let results = self.restate(op, &operands);
        Ok(self.with_sizes(results, &sizes))
    }

    /// A parameter, or an operation that hands its operands to other computations.
    fn call(&mut self, op: Op, operands: &[Value]) -> Imported<Value> {
        let (source, instruction) = (self.source, self.current());
        let callees: Vec<_> = instruction.op.computations().map(|id| &source[id]).collect();
        let parameters = callees.iter().flat_map(|callee| callee.parameters.iter().map(|&id| &callee[id].shape));
        let results = callees.iter().map(|callee| &callee[callee.root].shape);
        let (parameters, results): (Vec<_>, Vec<_>) = (parameters.collect(), results.collect());
        let selector = instruction.operands.first().map(|&first| &source[self.origin.0][first].shape);
        let (takes, gives) = match op {
            Op::Parameter(_) => (Vec::new(), vec![&instruction.shape]),
            Op::While { .. } => (vec![parameters[1]], vec![parameters[0], parameters[1], results[1]]),
            Op::Conditional { .. } => (selector.into_iter().chain(parameters).collect(), results),
            _ => (parameters, results),
        };
        let shape = packed_shape(gives[0]);
        if let Some(other) = gives.iter().find(|other| !same_axes(other, gives[0])) {
            return Err(unsupported(instruction, format_args!("passing one value as both {} and {other}", gives[0])));
        }
        let packed = operands.iter().zip(takes).map(|(operand, shape)| self.pack(operand, shape));
        let packed = packed.collect::<Imported<Vec<_>>>()?;
        // A static shape keeps its layout, which a `bitcast` may read.
        let result = if is_dynamic(gives[0]) { self.emit(op, &packed, shape) } else { self.restate(op, &packed) };
        Ok(self.unpack(result, gives[0]))
    }

    fn callee_is_dynamic(&self) -> bool {
        self.current()
            .op
            .computations()
            .map(|id| &self.source[id])
            .any(|callee| callee.parameters.iter().chain([&callee.root]).any(|&id| is_dynamic(&callee[id].shape)))
    }

    /// The current instruction at its bounds, with a new op and operands.
    fn restate(&mut self, op: Op, operands: &[InstructionId]) -> InstructionId {
        let id = self.emit(op, operands, static_shape(&self.current().shape));
        self.builder[id].annotations.clone_from(&self.source[self.origin.0][self.origin.1].annotations);
        id
    }

    fn refusal(&self) -> Diagnostic {
        let instruction = self.current();
        unsupported(instruction, format_args!("this `{}` of an array with a dynamic size", instruction.op.opcode()))
    }
}
