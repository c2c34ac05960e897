//! Collectives, `send` and `recv`.
//!
//! Every member sees every member's operands, and works out its own result from them.

use crate::combiner::Combiner;
use crate::device::Device;
use crate::elementwise::Function;
use crate::error::{Cause, Result};
use crate::ops::movement::concatenate;
use crate::ops::reduction::combine_in_order;
use crate::rendezvous::{Label, Purpose};
use crate::tensor::Tensor;
use hlojit_ir::op::{Collective, CollectiveKind, TransferKind};
use hlojit_ir::{Computation, ComputationId, ElementType, Instruction, Route, device_groups};
use std::collections::BTreeSet;

impl Device<'_> {
    pub fn exchange(
        &self,
        instruction: &Instruction,
        collective: &Collective,
        operands: Vec<Tensor>,
    ) -> Result<Vec<Tensor>> {
        let groups = &device_groups(collective, self.options.replicas, self.options.partitions);
        let group = match collective.kind {
            CollectiveKind::Permute => connected(self.id, groups),
            _ => groups.iter().find(|group| group.contains(&self.id)).cloned().unwrap_or_default(),
        };
        let zeros = || operands.iter().map(|operand| Tensor::zeros(operand.element, &operand.dims)).collect();
        let rank_of = |device: usize| group.iter().position(|&member| member == device);
        // Only a broadcast may leave a device out of its groups.
        let Some(rank) = rank_of(self.id) else { return zeros() };
        let purpose = self.purpose(collective, groups);
        let members = self.rendezvous.meet(self.id, instruction, purpose, &group, operands.clone())?;

        let own_share = |tensor: &Tensor, axis: usize| {
            let size = tensor.dims[axis] / members.len();
            tensor.read(&tensor.view().sliced(axis, rank * size, size, 1))
        };
        // For each operand: every member's copy, or this device's share of each copy along an axis.
        let columns = |split: Option<usize>| {
            let (members, piece) = (&members, move |tensor: &Tensor| match split {
                Some(axis) => own_share(tensor, axis),
                None => Ok(tensor.clone()),
            });
            (0..operands.len()).map(move |i| members.iter().map(|member| piece(&member[i])).collect::<Result<Vec<_>>>())
        };
        let reduce = |split, id| columns(split).map(|terms| self.combine(&terms?, id, operands[0].element)).collect();
        let join = |split, axis| columns(split).map(|pieces| concatenate(&pieces?, axis)).collect();
        match collective.kind {
            CollectiveKind::AllReduce { combiner } | CollectiveKind::Reduce { combiner } => reduce(None, combiner),
            CollectiveKind::ReduceScatter { axis, combiner } => reduce(Some(axis), combiner),
            CollectiveKind::AllGather { axis } => join(None, axis),
            CollectiveKind::AllToAll { axis: Some(axis) } => join(Some(axis), axis),
            CollectiveKind::AllToAll { axis: None } => Ok(members.iter().map(|member| member[rank].clone()).collect()),
            CollectiveKind::RaggedAllToAll => Ok(vec![ragged_all_to_all(&members, rank)?]),
            CollectiveKind::Broadcast => Ok(members[0].clone()),
            CollectiveKind::Permute => {
                let source = groups.iter().find(|pair| pair[1] == self.id).and_then(|pair| rank_of(pair[0]));
                source.map_or_else(zeros, |source| Ok(members[source].clone()))
            }
        }
    }

    /// Folds arrays with a combiner that was written for elements of type `own`.
    fn combine(&self, terms: &[Tensor], combiner: ComputationId, own: ElementType) -> Result<Tensor> {
        let first = &terms[0];
        let generic = self.module[combiner].generic_combiner().map(Function::Binary);
        match generic {
            Some(function) if first.element != own => terms[1..].iter().try_fold(first.clone(), |total, term| {
                function.map(first.element, &first.dims, &[total, term.clone()])
            }),
            _ => combine_in_order(terms, &mut Combiner::new(self, combiner)),
        }
    }

    fn purpose(&self, collective: &Collective, groups: &[Vec<usize>]) -> Purpose {
        let axis = collective.kind.axis();
        let combiner = collective.kind.combiner();
        let steps = combiner.iter().flat_map(|&id| &self.module[id].instructions);
        let combiner = steps.map(|step| (step.op.clone(), step.operands.to_vec())).collect();
        let mut groups = groups.to_vec();
        groups.sort_unstable();
        Purpose::Collective { opcode: collective.kind.opcode(), channel: collective.channel_id, axis, groups, combiner }
    }

    /// The leading arrays of the value of a `send`, a `recv` or their ends. The others are zeros.
    pub fn transfer(
        &self,
        computation: &Computation,
        instruction: &Instruction,
        kind: TransferKind,
        operands: Vec<Tensor>,
    ) -> Result<Vec<Tensor>> {
        let route = || self.routes.of(computation, instruction);
        let label = |sender, channel, count| {
            let arrays = instruction.shape.leaves().into_iter().take(count);
            Label { sender, channel, arrays: arrays.map(|array| (array.element, array.dims.clone())).collect() }
        };
        match kind {
            TransferKind::Recv | TransferKind::SendDone => Ok(Vec::new()),
            TransferKind::Send => {
                let Route { channel, targets, .. } = route()?;
                if let Some(target) = targets[self.id] {
                    self.rendezvous.send(
                        target,
                        instruction,
                        label(self.id, channel, operands.len()),
                        operands.clone(),
                    )?;
                }
                Ok(operands)
            }
            TransferKind::RecvDone => {
                let Route { channel, sources, .. } = route()?;
                let count = instruction.shape.leaves().len();
                match sources[self.id] {
                    Some(source) if count > 0 => {
                        self.rendezvous.receive(self.id, instruction, label(source, channel, count))
                    }
                    _ => Ok(Vec::new()),
                }
            }
        }
    }
}

/// The devices that a chain of pairs links to `device`, in order. Separate chains need not keep in step.
fn connected(device: usize, pairs: &[Vec<usize>]) -> Vec<usize> {
    let mut found = BTreeSet::from([device]);
    let mut pending = vec![device];
    while let Some(next) = pending.pop() {
        let neighbours = pairs.iter().filter(|pair| pair.contains(&next)).flatten();
        pending.extend(neighbours.filter(|&&neighbour| found.insert(neighbour)));
    }
    found.into_iter().collect()
}

/// The operands are the input, the output, and lists of input offsets, sizes to send, offsets in the receiver's output
/// and sizes to receive. Each list has the same number of entries for every receiver.
fn ragged_all_to_all(members: &[Vec<Tensor>], rank: usize) -> Result<Tensor> {
    let mut output = members[rank][1].clone();
    for sender in members {
        let updates = sender[2].count() / members.len();
        for update in rank * updates..(rank + 1) * updates {
            let count = sender[3].get(update).integer();
            if count == 0 {
                continue;
            }
            let rows = |tensor: &Tensor, offsets: &Tensor| {
                let (first, rows) = (offsets.get(update).integer(), tensor.dims[0]);
                if first < 0 || count < 0 || first + count > rows as i128 {
                    return Err(Cause::RaggedRows { first, count, rows });
                }
                Ok(tensor.view().sliced(0, first as usize, count as usize, 1))
            };
            output.write(&rows(&output, &sender[4])?, &sender[0].read(&rows(&sender[0], &sender[2])?)?)?;
        }
    }
    Ok(output)
}
