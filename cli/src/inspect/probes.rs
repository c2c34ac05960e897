//! Where a module can be probed, and the module with its probes.
//!
//! A probe is a custom call with a side effect, so compiled code makes it each time that it passes, and in order. The
//! value that it reads must exist in memory, so a probe also keeps an instruction from fusing into its readers.

use super::accuracy::{Accuracy, accuracies, any, is_control};
use super::finding::gives_floats;
use hlojit_ir::op::CustomCall;
use hlojit_ir::{Annotation, Builder, Computation, ElementType, Instruction, InstructionId, Module, Op, Shape};
use std::collections::HashSet;

/// The target of the probes. The `backend_config` of each is the number of its site.
pub const TARGET: &str = "hlojit.probe";

/// The annotation that gives the interpreter the number of a site.
const MARK: &str = "hlojit.site";

/// An instruction of the module. They are numbered in the order of the text, so each comes after its operands.
pub struct Site<'a> {
    pub instruction: &'a Instruction,
    /// `Exact` for a call or a loop whose instructions answer for themselves.
    pub accuracy: Accuracy,
    pub can_be_probed: bool,
    /// Whether the interpreter needs the compiled value to keep the same bits as compiled code.
    pub is_essential: bool,
}

pub fn sites(module: &Module) -> Vec<Site<'_>> {
    let are_closed = applied_to_elements(module);
    let mut sites = Vec::new();
    for ((computation, accuracies), &is_closed) in module.computations.iter().zip(accuracies(module)).zip(&are_closed) {
        let has_regions = computation.instructions.iter().any(hlojit_partition::is_border);
        let exposed = computation.instructions.iter().filter(|instruction| reads_nan_bits(instruction));
        let exposed: HashSet<_> = exposed.flat_map(|instruction| &instruction.operands).collect();
        for ((id, instruction), accuracy) in computation.iter().zip(accuracies) {
            let is_entered = is_control(&instruction.op) && !any(&instruction.op, &are_closed);
            let accuracy = if is_entered || is_closed { Accuracy::Exact } else { accuracy };
            let is_essential = accuracy != Accuracy::Exact || exposed.contains(&id) && gives_floats(instruction);
            // Nothing may come between a region's call and the borders on either side.
            let may_be_local = has_regions
                && (matches!(instruction.op, Op::Call(_) | Op::GetTupleElement(_))
                    || hlojit_partition::is_border(instruction));
            let can_be_probed = !is_closed && !may_be_local && has_own_value(instruction, accuracy);
            sites.push(Site { instruction, accuracy, can_be_probed, is_essential });
        }
    }
    sites
}

/// For each computation, whether some instruction applies it to single elements, where no effect is allowed.
fn applied_to_elements(module: &Module) -> Vec<bool> {
    let mut flags = vec![false; module.computations.len()];
    for (number, computation) in module.computations.iter().enumerate().rev() {
        for instruction in &computation.instructions {
            if flags[number] || !is_control(&instruction.op) {
                instruction.op.computations().for_each(|callee| flags[callee.0 as usize] = true);
            }
        }
    }
    flags
}

/// Whether the op can tell one NaN from another, although arithmetic may make any.
fn reads_nan_bits(instruction: &Instruction) -> bool {
    match &instruction.op {
        Op::Compare(comparison) => comparison.total_order,
        Op::Convert => instruction.shape.leaves()[0].element == ElementType::F4E2M1Fn,
        op => matches!(op, Op::BitcastConvert | Op::Sort { .. } | Op::TopK { .. } | Op::CustomCall(_)),
    }
}

/// Whether the value is finished and static, and more than a tuple of values that have probes of their own.
fn has_own_value(instruction: &Instruction, accuracy: Accuracy) -> bool {
    let leaves = instruction.shape.leaves();
    let is_own = match &instruction.op {
        Op::CopyStart | Op::AsyncStart(_) | Op::AsyncUpdate | Op::CollectiveStart(_) | Op::Transfer { .. } => false,
        Op::Tuple | Op::Parameter(_) | Op::GetTupleElement(_) => instruction.shape.as_array().is_some(),
        op if is_control(op) => instruction.shape.as_array().is_some() || accuracy != Accuracy::Exact,
        _ => true,
    };
    is_own && !leaves.is_empty() && leaves.iter().all(|leaf| leaf.dynamic_axes == 0)
}

/// The module with the number of its site on each instruction, where it outlasts the outlining of regions.
pub fn marked(module: &Module) -> Module {
    let mut marked = module.clone();
    let instructions = marked.computations.iter_mut().flat_map(|computation| &mut computation.instructions);
    for (number, instruction) in instructions.enumerate() {
        instruction.annotations.insert(0, Annotation { name: MARK.into(), value: number.to_string().into() });
    }
    marked
}

pub fn site_of(instruction: &Instruction) -> Option<usize> {
    instruction.annotation(MARK)?.parse().ok()
}

/// The module with a probe after each site whose flag is set.
pub fn probed(module: &Module, flags: &[bool]) -> Module {
    let mut flags = flags.iter().copied().enumerate();
    let computations = module.computations.iter().map(|computation| with_probes(computation, &mut flags)).collect();
    Module { computations, ..module.clone() }
}

fn with_probes(computation: &Computation, flags: &mut impl Iterator<Item = (usize, bool)>) -> Computation {
    let mut builder = Builder::default();
    let mut new_ids = Vec::new();
    for (instruction, (site, is_probed)) in computation.instructions.iter().zip(flags) {
        // Everything gets a new name, so that none is taken.
        let mut copy = Instruction { name: format!("site.{site}").into(), ..instruction.clone() };
        copy.operands.iter_mut().chain(&mut copy.control_predecessors).for_each(|id| *id = new_ids[id.0 as usize]);
        let id = builder.push(copy);
        new_ids.push(id);
        if is_probed {
            builder.push(probe(site, id, instruction));
        }
    }
    builder.finish(computation, new_ids[computation.root.0 as usize])
}

fn probe(site: usize, operand: InstructionId, original: &Instruction) -> Instruction {
    let config = Some(format!("\"{site}\"").into());
    let call = CustomCall {
        target: TARGET.into(),
        config,
        operand_layouts: None,
        has_side_effect: true,
        computations: Vec::new(),
    };
    let op = Op::CustomCall(call.into());
    Instruction::new(format!("probe.{site}"), Shape::Tuple(Vec::new()), op, &[operand], original.position)
}
