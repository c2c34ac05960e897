//! Which devices a `send` or a `recv` connects.

use super::device_groups;
use crate::op::{Collective, CollectiveKind, TransferKind};
use crate::{Computation, Diagnostic, ElementType, Instruction, Module, Op};
use std::collections::{HashMap, HashSet};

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

/// Finds the routes of a verified module's transfers, each in constant time.
#[derive(Debug)]
pub struct Routes<'a> {
    replicas: usize,
    partitions: usize,
    /// For each channel, its `recv`s that differ in their shape or their pairs.
    starts: HashMap<Option<u64>, Vec<&'a Instruction>>,
}

impl<'a> Routes<'a> {
    /// The routes in a run on `replicas` times `partitions` devices.
    pub fn new(module: &'a Module, replicas: usize, partitions: usize) -> Self {
        let (mut starts, mut seen) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        for start in module.computations.iter().flat_map(|computation| &computation.instructions) {
            if let Op::Transfer { kind: TransferKind::Recv, channel_id, .. } = start.op
                && seen.insert((channel_id, arrays(start), own_pairs(start).ok()))
            {
                starts.entry(channel_id).or_default().push(start);
            }
        }
        Self { replicas, partitions, starts }
    }

    /// The route of a `send`, `recv` or `recv-done` in `computation`.
    ///
    /// The pairs name partitions if there are several and the channel is not 0, and replicas otherwise.
    ///
    /// # Errors
    ///
    /// If the transfer involves the host or skips some of its executions, or its pairs are missing, malformed or name a
    /// device that the run lacks.
    pub fn of(&self, computation: &Computation, instruction: &Instruction) -> Result<Route, Diagnostic> {
        let Self { replicas, partitions, .. } = *self;
        let (channel, groups) = match instruction.op {
            Op::Transfer { kind: TransferKind::RecvDone, is_host_transfer: false, channel_id } => {
                let operand = &computation[instruction.operands[0]];
                if is_recv(operand) {
                    return self.of(computation, operand);
                }
                carried_pairs(self.starts.get(&channel_id).into_iter().flatten().copied(), instruction, operand)?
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
        Ok(Route { channel, targets, sources })
    }
}

/// A channel, and lists of a source and a target.
type Pairs = (u64, Vec<Vec<usize>>);

fn is_recv(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Transfer { kind: TransferKind::Recv, .. })
}

/// The types of an instruction's arrays, which tell its messages from the others on a channel.
fn arrays(instruction: &Instruction) -> Vec<(ElementType, &[usize])> {
    instruction.shape.leaves().into_iter().map(|array| (array.element, &array.dims[..])).collect()
}

/// Messages are taken at `recv-done`, so one that overtook an earlier `recv` on its channel would get the wrong data.
pub(super) fn check_order(computation: &Computation) -> Result<(), Diagnostic> {
    let mut latest = HashMap::<_, &Instruction>::new();
    for done in &computation.instructions {
        if let Op::Transfer { kind: TransferKind::RecvDone, channel_id, .. } = done.op
            && is_recv(&computation[done.operands[0]])
            && let Some(earlier) = latest.insert((channel_id, arrays(done)), done)
            && earlier.operands[0] > done.operands[0]
        {
            let fault = format!("must come after `{}`, whose recv started first on the same channel", done.name);
            return Err(unsupported(earlier, &fault));
        }
    }
    Ok(())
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
fn carried_pairs<'a>(
    starts: impl Iterator<Item = &'a Instruction>,
    done: &Instruction,
    operand: &Instruction,
) -> Result<Pairs, Diagnostic> {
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
