//! Which devices meet in a collective, and the checks that depend on how many there are.

use super::route::check_order;
use super::{HEADER, Routes, blame, check_result};
use crate::infer::{self, require};
use crate::limits::MAX_DEVICES;
use crate::op::{Collective, CollectiveKind, TransferKind};
use crate::{Computation, Diagnostic, Instruction, Module, Op, Shape};

/// What the numbers in a collective's groups stand for.
#[derive(Clone, Copy)]
enum GroupMode {
    /// Replicas, which meet within each partition.
    Replicas,
    /// Partitions, which meet within each replica.
    Partitions,
    /// Replicas, each of which brings all its partitions.
    WholeReplicas,
    /// Flat device numbers.
    Devices,
}

impl GroupMode {
    fn of(collective: &Collective) -> Self {
        use CollectiveKind::*;
        match collective.kind {
            _ if collective.channel_id.is_none() => Self::Replicas,
            _ if collective.global_device_ids => Self::Devices,
            AllReduce { .. } | Reduce { .. } | ReduceScatter { .. } | AllGather { .. } => Self::WholeReplicas,
            AllToAll { .. } | RaggedAllToAll | Permute | Broadcast => Self::Partitions,
        }
    }

    /// What is numbered, and how many of those there are.
    fn members(self, replicas: usize, partitions: usize) -> (&'static str, usize) {
        match self {
            Self::Replicas | Self::WholeReplicas => ("replica", replicas),
            Self::Partitions => ("partition", partitions),
            Self::Devices => ("device", replicas * partitions),
        }
    }
}

/// The groups of a collective that has passed [`verify_devices`], as lists of devices in member order.
///
/// A device's number is `replica * partitions + partition`. Each group of a `collective-permute` is a source and a
/// target. Only that op and `collective-broadcast` may leave a device out.
pub fn device_groups(collective: &Collective, replicas: usize, partitions: usize) -> Vec<Vec<usize>> {
    let mode = GroupMode::of(collective);
    let groups = if collective.groups.is_empty() && collective.kind != CollectiveKind::Permute {
        &vec![Vec::from_iter(0..mode.members(replicas, partitions).1)]
    } else {
        &collective.groups
    };
    let device = |replica: usize, partition: usize| replica * partitions + partition;
    let mut devices = Vec::new();
    for group in groups {
        let ids = || group.iter().copied();
        match mode {
            GroupMode::Replicas => devices.extend((0..partitions).map(|p| ids().map(|r| device(r, p)).collect())),
            GroupMode::Partitions => devices.extend((0..replicas).map(|r| ids().map(|p| device(r, p)).collect())),
            GroupMode::WholeReplicas => devices.push(ids().flat_map(|r| device(r, 0)..device(r + 1, 0)).collect()),
            GroupMode::Devices => devices.push(group.clone()),
        }
    }
    devices
}

/// Checks that the collectives of a verified module suit a run on `replicas` times `partitions` devices, and that no
/// call still waits for the copies that a composite device would make.
pub fn verify_devices(module: &Module, replicas: usize, partitions: usize) -> Result<(), Diagnostic> {
    check_counts(replicas, partitions)?;
    let entry = module.entry_computation();
    for call in entry.instructions.iter().filter(|instruction| matches!(instruction.op, Op::Call(_))) {
        let operands = Vec::from_iter(call.operands.iter().map(|&operand| &entry[operand].shape));
        check_result(call, &operands, &module.computations).map_err(|error| blame(call, error))?;
    }
    let routes = Routes::new(module, replicas, partitions);
    for computation in &module.computations {
        for instruction in &computation.instructions {
            if let Op::Collective(collective) | Op::CollectiveStart(collective) = &instruction.op {
                group_sizes(collective, replicas, partitions)
                    .and_then(|sizes| {
                        sizes.into_iter().try_for_each(|size| check_shares(computation, instruction, collective, size))
                    })
                    .map_err(|error| blame(instruction, error))?;
            }
            if matches!(instruction.op, Op::Transfer { kind, .. } if kind != TransferKind::SendDone) {
                routes.of(computation, instruction)?;
            }
        }
        check_order(computation)?;
    }
    Ok(())
}

pub(super) fn check_counts(replicas: usize, partitions: usize) -> Result<(), Diagnostic> {
    let counts = format_args!("{replicas} replicas of {partitions} partitions");
    match replicas.saturating_mul(partitions) {
        0 => Err(Diagnostic::invalid(HEADER, format!("{counts} make no device"))),
        1..=MAX_DEVICES => Ok(()),
        _ => Err(Diagnostic::unsupported(HEADER, format!("{counts} are over the limit of {MAX_DEVICES} devices"))),
    }
}

/// The distinct numbers of devices in a group, once the members are known to exist and to include all that must.
fn group_sizes(collective: &Collective, replicas: usize, partitions: usize) -> infer::Result<Vec<usize>> {
    let mode = GroupMode::of(collective);
    let (member, count) = mode.members(replicas, partitions);
    for &id in collective.groups.iter().flatten() {
        require!(id < count, "names {member} {id}, but the {member} count is {count}");
    }
    let mut sizes: Vec<usize> = collective.groups.iter().map(Vec::len).collect();
    if sizes.is_empty() {
        sizes.push(count);
    }
    // No member is listed twice, so counting them shows whether one is missing.
    let listed: usize = sizes.iter().sum();
    require!(
        listed == count || matches!(collective.kind, CollectiveKind::Permute | CollectiveKind::Broadcast),
        "replica_groups lists {listed} {member}s, but the {member} count is {count}"
    );
    sizes.sort_unstable();
    sizes.dedup();
    if let GroupMode::WholeReplicas = mode {
        sizes.iter_mut().for_each(|size| *size *= partitions);
    }
    Ok(sizes)
}

/// Checks that the arrays of a collective divide among a group of `members` devices.
fn check_shares(
    computation: &Computation,
    instruction: &Instruction,
    collective: &Collective,
    members: usize,
) -> infer::Result<()> {
    let operands: Vec<_> = instruction.operands.iter().flat_map(|&id| computation[id].shape.leaves()).collect();
    let results = match (&instruction.op, &instruction.shape, collective.kind) {
        (Op::CollectiveStart(_), Shape::Tuple(parts), CollectiveKind::AllGather { .. }) => parts[1].leaves(),
        (_, shape, _) => shape.leaves(),
    };
    match collective.kind {
        CollectiveKind::AllGather { axis } | CollectiveKind::ReduceScatter { axis, .. } => {
            let gathers = matches!(collective.kind, CollectiveKind::AllGather { .. });
            let (shares, wholes) = if gathers { (operands, results) } else { (results, operands) };
            for (share, whole) in shares.iter().zip(wholes) {
                require!(
                    share.dims[axis].checked_mul(members) == Some(whole.dims[axis]),
                    "{whole} is not {share} from each of {members} devices, joined along axis {axis}"
                );
            }
        }
        CollectiveKind::AllToAll { axis: Some(axis) } => require!(
            operands[0].dims[axis].is_multiple_of(members),
            "axis {axis} of {} does not split among {members} devices",
            operands[0]
        ),
        CollectiveKind::AllToAll { axis: None } => {
            require!(operands.len() == members, "has {} operands for {members} devices", operands.len());
        }
        CollectiveKind::RaggedAllToAll => require!(
            operands[2].dims[0].is_multiple_of(members),
            "the offsets {} do not split among {members} devices",
            operands[2]
        ),
        CollectiveKind::AllReduce { .. }
        | CollectiveKind::Reduce { .. }
        | CollectiveKind::Permute
        | CollectiveKind::Broadcast => {}
    }
    Ok(())
}
