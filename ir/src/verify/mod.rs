//! The checks that make a module safe to compile.

mod aliasing;
mod devices;
mod route;

pub use devices::{device_groups, verify_devices};
pub use route::{Route, Routes};

use crate::infer::{self, check_shape, infer_within_limits, require};
use crate::limits::MAX_CALL_DEPTH;
use crate::{Computation, Diagnostic, Instruction, InstructionId, Module, Op, Position, Shape, ShapeError};
use std::cell::LazyCell;

/// Checks the structure of `module`, and the operands, attributes and shape of every instruction.
///
/// Code that is given a verified module may trust all of these, and the bounds in [`limits`](crate::limits). What
/// depends on the devices is left to [`verify_devices`], and a `custom-call` to whoever knows its target.
/// Time is linear in the size of the module and of the operands' shapes.
pub fn verify(module: &Module) -> Result<(), Diagnostic> {
    if module.entry.0 as usize >= module.computations.len() {
        return Err(Diagnostic::invalid(HEADER, "the module has no entry computation"));
    }
    devices::check_counts(module.replica_count.unwrap_or(1), module.partition_count.unwrap_or(1))?;
    let mut depths = Vec::with_capacity(module.computations.len());
    for (index, computation) in module.computations.iter().enumerate() {
        depths.push(call_depth(computation, &depths)?);
        verify_computation(computation, &module.computations[..index], index == module.entry.0 as usize)?;
    }
    aliasing::verify_aliasing(&module.aliasing, module.entry_computation())
}

/// The place to blame for what concerns the whole module.
const HEADER: Position = Position { line: 1, column: 1 };

fn blame(instruction: &Instruction, error: ShapeError) -> Diagnostic {
    error.at(instruction.position, &instruction.op, &instruction.name)
}

/// The longest chain of calls from `computation`, given those from the computations before it.
fn call_depth(computation: &Computation, earlier: &[usize]) -> Result<usize, Diagnostic> {
    let mut deepest = 0;
    for instruction in &computation.instructions {
        for callee in instruction.op.computations() {
            let error = match earlier.get(callee.0 as usize) {
                Some(&depth) if depth < MAX_CALL_DEPTH => {
                    deepest = deepest.max(depth);
                    continue;
                }
                Some(_) => ShapeError::unsupported(format_args!("calls nest more than {MAX_CALL_DEPTH} deep")),
                None => ShapeError::invalid(format_args!("computation {} does not precede its caller", callee.0)),
            };
            return Err(blame(instruction, error));
        }
    }
    Ok(deepest + 1)
}

fn verify_computation(computation: &Computation, earlier: &[Computation], is_entry: bool) -> Result<(), Diagnostic> {
    let refuse = |reason| Diagnostic::invalid(computation.position, format!("`{}` {reason}", computation.name));
    let op_of = |id: InstructionId| computation.instructions.get(id.0 as usize).map(|instruction| &instruction.op);
    match op_of(computation.root) {
        None => return Err(refuse("has no root".into())),
        Some(op) if is_in_flight(op) => return Err(refuse(format!("returns an unfinished {}", op.opcode()))),
        Some(_) => {}
    }
    for (number, &id) in computation.parameters.iter().enumerate() {
        if op_of(id) != Some(&Op::Parameter(number)) {
            return Err(refuse(format!("has no parameter {number}")));
        }
    }

    let has_requests = LazyCell::new(|| {
        is_entry
            && computation.instructions.iter().any(|instruction| instruction.frontend_attribute("device").is_some())
    });
    let mut operands = Vec::new();
    for (id, instruction) in computation.iter() {
        check_links(computation, id).map_err(|error| blame(instruction, error))?;
        if let Op::ShardMap(module) = &instruction.op {
            verify(module)?;
            verify_devices(module, 1, module.partition_count.unwrap_or(1))?;
        }
        operands.clear();
        operands.extend(instruction.operands.iter().map(|&operand| &computation[operand].shape));
        let mut outcome = check_result(instruction, &operands, earlier);
        if let (Err(_), Op::Call(callee)) = (&outcome, &instruction.op)
            && *has_requests
        {
            assume_packed(&mut operands, &earlier[callee.0 as usize]);
            outcome = check_result(instruction, &operands, earlier);
        }
        outcome.map_err(|error| blame(instruction, error))?;
    }
    Ok(())
}

/// A call may take a tuple of an operand's copies, which exists only once the operand is placed on a composite device.
fn assume_packed<'a>(operands: &mut [&'a Shape], callee: &'a Computation) {
    for (operand, &parameter) in operands.iter_mut().zip(&callee.parameters) {
        if let packed @ Shape::Tuple(copies) = &callee[parameter].shape
            && copies.len() > 1
            && copies.iter().all(|copy| copy.matches(operand))
        {
            *operand = packed;
        }
    }
}

/// Checks how the instruction `id` is tied to the others of its computation.
fn check_links(computation: &Computation, id: InstructionId) -> infer::Result<()> {
    let Instruction { op, operands, control_predecessors, .. } = &computation[id];
    for input in operands.iter().chain(control_predecessors) {
        require!(*input < id, "needs instruction {}, which does not precede it", input.0);
    }
    if let Op::Parameter(number) = *op {
        require!(computation.parameters.get(number) == Some(&id), "the number {number} is repeated or leaves a gap");
    }
    let is_continuation = matches!(op, Op::CopyDone | Op::AsyncUpdate | Op::AsyncDone | Op::CollectiveDone(_));
    for operand in operands.iter().map(|&operand| &computation[operand]) {
        require!(
            !(is_continuation || is_in_flight(&operand.op)) || continues(op, &operand.op),
            "is not the next step of the {} `{}`",
            operand.op.opcode(),
            operand.name
        );
    }
    Ok(())
}

/// Whether the value of `op` stands for unfinished work, so that only the next step of that work may use it.
fn is_in_flight(op: &Op) -> bool {
    matches!(op, Op::CopyStart | Op::AsyncStart(_) | Op::AsyncUpdate | Op::CollectiveStart(_))
}

fn continues(next: &Op, previous: &Op) -> bool {
    match (previous, next) {
        (Op::CopyStart, Op::CopyDone) | (Op::AsyncStart(_) | Op::AsyncUpdate, Op::AsyncUpdate | Op::AsyncDone) => true,
        (Op::CollectiveStart(started), Op::CollectiveDone(done)) => started.kind.asynchronous() == Some(*done),
        _ => false,
    }
}

fn check_result(instruction: &Instruction, operands: &[&Shape], earlier: &[Computation]) -> infer::Result<()> {
    let declared = &instruction.shape;
    check_shape(declared)?;
    let inferred = infer_within_limits(earlier, &instruction.op, operands, Some(declared))?;
    require!(inferred.matches(declared), "the result is {inferred}, but is declared as {declared}");
    Ok(())
}
