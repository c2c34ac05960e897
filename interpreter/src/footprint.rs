//! How much memory interpreting takes.

use hlojit_ir::{Computation, Instruction, Module, Op, Shape};

/// An estimate of the most bytes that one device of [`run`](crate::run) holds at once, beside the caller's arguments.
///
/// It counts the values of instructions while they are live, and not the work space of single operations.
pub fn peak_bytes(module: &Module) -> usize {
    let mut peaks = Vec::new();
    for computation in &module.computations {
        peaks.push(peak(computation, &peaks));
    }
    // Arguments are copied in, and results out.
    let entry = module.entry_computation();
    let copies = entry.parameters.iter().chain([&entry.root]).map(|&id| bytes(&entry[id].shape));
    copies.fold(peaks[module.entry.0 as usize], usize::saturating_add)
}

/// `callees` has the peak of every earlier computation.
fn peak(computation: &Computation, callees: &[usize]) -> usize {
    let count = computation.instructions.len();
    let mut last_uses: Vec<_> = (0..count).collect();
    last_uses[computation.root.0 as usize] = count;
    for (place, instruction) in computation.instructions.iter().enumerate().rev() {
        let until = if shares_storage(instruction) { last_uses[place] } else { place };
        for operand in &instruction.operands {
            last_uses[operand.0 as usize] = last_uses[operand.0 as usize].max(until);
        }
    }
    let (mut live, mut peak, mut freed) = (0_u128, 0, vec![0_u128; count + 1]);
    for (place, instruction) in computation.instructions.iter().enumerate() {
        let own = if shares_storage(instruction) { 0 } else { bytes(&instruction.shape) as u128 };
        let called = match &instruction.op {
            Op::ShardMap(module) => Some(peak_bytes(module).saturating_mul(module.partition_count.unwrap_or(1))),
            op => op.computations().map(|callee| callees[callee.0 as usize]).max(),
        };
        // A callee's peak includes its result.
        peak = peak.max(live + own.max(called.unwrap_or(0) as u128));
        freed[last_uses[place]] += own;
        live = live + own - freed[place];
    }
    peak.try_into().unwrap_or(usize::MAX)
}

fn shares_storage(instruction: &Instruction) -> bool {
    use Op::*;
    matches!(instruction.op, Parameter(_) | Tuple | GetTupleElement(_) | Copy | Reshape | OptimizationBarrier)
}

fn bytes(shape: &Shape) -> usize {
    shape.leaves().into_iter().map(|leaf| leaf.byte_size()).fold(0, usize::saturating_add)
}
