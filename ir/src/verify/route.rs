//! Which devices a `send` or a `recv` connects.

use super::device_groups;
use crate::op::{Collective, CollectiveKind, TransferKind};
use crate::{Computation, Diagnostic, Instruction, Module, Op};

const PAIRS: &str = "_xla_send_recv_source_target_pairs";

/// Says which executions of a transfer move data: none if it is `invalid`, and otherwise a range for each pair.
const VALIDATION: &str = "_xla_send_recv_validation";

/// The way that the data of a transfer between devices takes. Devices are numbered as in [`device_groups`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Route {
    /// `channel_id`, or 0 without one.
    pub channel: u64,
    /// Whom each device sends to.
    pub targets: Vec<Option<usize>>,
    /// Whom each device receives from.
    pub sources: Vec<Option<usize>>,
}

impl Route {
    /// The route of a `send`, `recv` or `recv-done` in `computation` of a verified module.
    ///
    /// The pairs name partitions if there are several and the channel is not 0, and replicas otherwise.
    ///
    /// # Errors
    ///
    /// If the transfer involves the host or skips some of its executions, or its pairs are missing, malformed or name a
    /// device that the run lacks.
    pub fn of(
        module: &Module,
        computation: &Computation,
        instruction: &Instruction,
        replicas: usize,
        partitions: usize,
    ) -> Result<Self, Diagnostic> {
        let (channel, groups) = match instruction.op {
            Op::Transfer { kind: TransferKind::RecvDone, is_host_transfer: false, channel_id } => {
                let operand = &computation[instruction.operands[0]];
                if is_recv(operand) {
                    check_order(computation, instruction)?;
                    return Self::of(module, computation, operand, replicas, partitions);
                }
                carried_pairs(module, instruction, operand, channel_id)?
            }
            _ => own_pairs(instruction)?,
        };
        let names_partitions = channel != 0 && partitions > 1;
        let (member, count) = if names_partitions { ("partition", partitions) } else { ("replica", replicas) };
        if let Some(id) = groups.iter().flatten().find(|&&id| id >= count) {
            return Err(invalid(instruction, &format!("names {member} {id}, but the {member} count is {count}")));
        }
        let channel_id = names_partitions.then_some(channel);
        let permute = Collective { kind: CollectiveKind::Permute, groups, channel_id, global_device_ids: false };
        let (mut targets, mut sources) = (vec![None; replicas * partitions], vec![None; replicas * partitions]);
        for pair in device_groups(&permute, replicas, partitions) {
            if targets[pair[0]].replace(pair[1]).is_some() || sources[pair[1]].replace(pair[0]).is_some() {
                return Err(invalid(instruction, &format!("repeats a source or a target in {PAIRS}")));
            }
        }
        Ok(Self { channel, targets, sources })
    }
}

/// A channel, and lists of a source and a target.
type Pairs = (u64, Vec<Vec<usize>>);

fn is_recv(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Transfer { kind: TransferKind::Recv, .. })
}

/// Messages are taken at `recv-done`, so one that overtook an earlier `recv` on its channel would get the wrong data.
fn check_order(computation: &Computation, done: &Instruction) -> Result<(), Diagnostic> {
    let (start, mut later) = (done.operands[0], computation.instructions.iter().rev());
    let is_overtaken = |other: &Instruction| {
        other.op == done.op
            && other.shape.matches(&done.shape)
            && other.operands[0] < start
            && is_recv(&computation[other.operands[0]])
    };
    match later.find(|other| std::ptr::eq(*other, done) || is_overtaken(other)) {
        Some(other) if is_overtaken(other) => Err(unsupported(
            done,
            &format!("must come after `{}`, whose recv started first on the same channel", other.name),
        )),
        _ => Ok(()),
    }
}

fn own_pairs(instruction: &Instruction) -> Result<Pairs, Diagnostic> {
    let Op::Transfer { channel_id, is_host_transfer: false, .. } = instruction.op else {
        return Err(unsupported(instruction, "is a host transfer, and only transfers between devices are supported"));
    };
    let Some(value) = instruction.frontend_attribute(PAIRS) else {
        return Err(unsupported(instruction, &format!("is not supported without the frontend attribute {PAIRS}")));
    };
    let pairs = parse_pairs(&String::from_iter(value.split_whitespace()));
    let pairs = pairs.ok_or_else(|| invalid(instruction, &format!("needs {PAIRS} of the form {{{{0,1}},{{1,2}}}}")))?;
    let channel = channel_id.unwrap_or(0);
    match instruction.frontend_attribute(VALIDATION).as_deref() {
        None => Ok((channel, pairs)),
        Some("invalid") => Ok((channel, Vec::new())),
        Some(_) => {
            Err(unsupported(instruction, &format!("is not supported with ranges of executions in {VALIDATION}")))
        }
    }
}

/// The pairs of a `recv-done` whose operand came through a loop or a call, on which its channel's `recv`s must agree.
fn carried_pairs(
    module: &Module,
    done: &Instruction,
    operand: &Instruction,
    channel: Option<u64>,
) -> Result<Pairs, Diagnostic> {
    let is_on_channel = |op: &Op| matches!(op, Op::Transfer { channel_id, .. } if *channel_id == channel);
    let instructions = module.computations.iter().flat_map(|computation| &computation.instructions);
    let starts = instructions.filter(|start| is_recv(start) && is_on_channel(&start.op));
    let candidates = starts.filter(|start| start.shape.matches(&operand.shape)).map(own_pairs);
    let mut candidates = candidates.collect::<Result<Vec<_>, _>>()?;
    candidates.dedup();
    match <[Pairs; 1]>::try_from(candidates) {
        Ok([pairs]) => Ok(pairs),
        Err(_) => Err(unsupported(done, "must have a recv as its operand, or one list of pairs on its channel")),
    }
}

/// Reads the `{{0,1},{1,2}}` that a text without spaces starts with.
fn parse_pairs(text: &str) -> Option<Vec<Vec<usize>>> {
    if text.starts_with("{}") {
        return Some(Vec::new());
    }
    let (list, _) = text.strip_prefix("{{")?.split_once("}}")?;
    let pair = |text: &str| {
        let (source, target) = text.split_once(',')?;
        Some(vec![source.parse().ok()?, target.parse().ok()?])
    };
    list.split("},{").map(pair).collect()
}

fn invalid(instruction: &Instruction, fault: &str) -> Diagnostic {
    Diagnostic::invalid(instruction.position, format!("{} `{}` {fault}", instruction.op.opcode(), instruction.name))
}

fn unsupported(instruction: &Instruction, fault: &str) -> Diagnostic {
    Diagnostic::unsupported(instruction.position, format!("{} `{}` {fault}", instruction.op.opcode(), instruction.name))
}
