//! Instructions in which the devices of a group meet.

use super::complex::packed_type;
use super::sites::{Purpose, meeting};
use super::{Imported, Importer, Tree};
use crate::graph::{Callback, LibraryCall, NodeId, ScalarFunction};
use hlojit_ir::op::{Collective, CollectiveKind};
use hlojit_ir::{ArrayShape, ElementType, Instruction, Shape, device_groups};
use hlojit_runtime::{AllReduce, Pattern, RaggedAllToAll, RaggedShape, Shuffle, Site};
use std::sync::Arc;

/// What the calls for each operand of a collective share.
struct Exchange {
    site: Site,
    /// Every device is in exactly one.
    groups: Vec<Vec<usize>>,
    /// In a reduction, one for each operand.
    combiners: Vec<Arc<ScalarFunction>>,
    /// In a permutation or a broadcast, where each device gets its result.
    sources: Option<Vec<Option<usize>>>,
}

impl Exchange {
    /// Whether each device is alone, and keeps what it has.
    fn is_identity(&self) -> bool {
        self.groups.iter().all(|group| group.len() == 1) && self.sources.iter().flatten().all(Option::is_some)
    }
}

impl Importer<'_> {
    /// The value of an asynchronous collective, which is complete as soon as it has started.
    pub(super) fn start_collective(
        &mut self,
        instruction: &Instruction,
        collective: &Collective,
        operands: &[Tree],
    ) -> Imported<Tree> {
        match (collective.kind, &instruction.shape) {
            (CollectiveKind::AllGather { .. } | CollectiveKind::Permute, Shape::Tuple(parts)) => {
                let result = self.collective(instruction, collective, operands, &parts[1])?;
                let operands = if let [only] = operands { only.clone() } else { Tree::Tuple(operands.into()) };
                Ok(self.started(&instruction.shape, [operands, result]))
            }
            (_, shape) => self.collective(instruction, collective, operands, shape),
        }
    }

    pub(super) fn collective(
        &mut self,
        instruction: &Instruction,
        collective: &Collective,
        operands: &[Tree],
        shape: &Shape,
    ) -> Imported<Tree> {
        let exchange = self.exchange(instruction, collective)?;
        let shapes = shape.leaves();
        let results = if exchange.is_identity() && collective.kind != CollectiveKind::RaggedAllToAll {
            operands.to_vec()
        } else {
            // Both parts of a complex number go through a combiner together, so they travel as one element.
            let inputs: Vec<_> = operands.iter().map(|operand| self.packed(operand)).collect();
            let outputs = self.communicate(&exchange, collective.kind, &inputs, &shapes);
            outputs.into_iter().zip(shapes).map(|(output, shape)| self.unpacked(output, shape)).collect()
        };
        Ok(Tree::of_arrays(shape, results))
    }

    fn exchange(&mut self, instruction: &Instruction, collective: &Collective) -> Imported<Exchange> {
        use CollectiveKind::{Broadcast, Permute};
        let replicas = self.settings.replicas;
        let partitions = self.settings.partitions;
        let mut listed = device_groups(collective, replicas, partitions);
        listed.sort_unstable();
        let (groups, sources) = if matches!(collective.kind, Permute | Broadcast) {
            let mut sources = vec![None; replicas * partitions];
            for group in &listed {
                let targets = if collective.kind == Permute { &group[1..] } else { group };
                targets.iter().for_each(|&target| sources[target] = Some(group[0]));
            }
            (linked_devices(&sources), Some(sources))
        } else {
            (listed.clone(), None)
        };
        let computation = self.computation();
        let arrays: Vec<_> = instruction.operands.iter().flat_map(|&id| computation[id].shape.leaves()).collect();
        let combiners = collective.kind.combiner().map_or(Ok(Vec::new()), |id| self.combiners(id, &arrays))?;
        let purpose = Purpose::Collective {
            opcode: collective.kind.opcode(),
            channel: collective.channel_id,
            axis: collective.kind.axis(),
            groups: listed,
            combiners: combiners.clone(),
        };
        Ok(Exchange { site: self.site(instruction, purpose, &arrays), groups, combiners, sources })
    }

    /// The packed results of the given shapes, from the packed operands.
    fn communicate(
        &mut self,
        exchange: &Exchange,
        kind: CollectiveKind,
        inputs: &[NodeId],
        shapes: &[&ArrayShape],
    ) -> Vec<NodeId> {
        let Exchange { site, groups, sources, .. } = exchange;
        let one_array = |(operand, &input): (usize, &NodeId)| {
            let shape = shapes[operand];
            let callback = exchange.combiners.get(operand).cloned().map(Callback::Combiner);
            let bytes = self.builder[input].bytes();
            let element_size = shape.element.size();
            let site = site.clone();
            let elements = bytes / element_size;
            let dims = packed_type(shape).1;
            let shuffle = |pattern| meeting(&exchange.site, Shuffle::new(site.clone(), groups, pattern, bytes));
            let (call, axis) = match kind {
                CollectiveKind::AllReduce { .. } | CollectiveKind::Reduce { .. } => {
                    let call = meeting(&exchange.site, AllReduce::new(site, groups, elements, element_size));
                    (LibraryCall { works_in_place: true, ..call }, 0)
                }
                CollectiveKind::ReduceScatter { axis, .. } => {
                    (meeting(&exchange.site, AllReduce::new(site, groups, elements, element_size).scattered()), axis)
                }
                CollectiveKind::AllGather { axis } => (shuffle(Pattern::Gather), axis),
                CollectiveKind::AllToAll { axis: Some(axis) } => (shuffle(Pattern::AllToAll), axis),
                CollectiveKind::Permute | CollectiveKind::Broadcast => {
                    (shuffle(Pattern::Forward(sources.clone().expect("the exchange has sources"))), 0)
                }
                CollectiveKind::AllToAll { axis: None } | CollectiveKind::RaggedAllToAll => {
                    unreachable!("these take their operands together")
                }
            };
            self.call_along(LibraryCall { callback, ..call }, input, axis, &dims)
        };
        match kind {
            CollectiveKind::AllToAll { axis: None } => self.tuple_all_to_all(exchange, inputs),
            CollectiveKind::RaggedAllToAll => vec![self.ragged_all_to_all(exchange, inputs)],
            _ => inputs.iter().enumerate().map(one_array).collect(),
        }
    }

    /// Makes a call with `axis` outermost in its input and output, so that each member's part is contiguous.
    fn call_along(&mut self, call: LibraryCall, input: NodeId, axis: usize, dims: &[usize]) -> NodeId {
        let element = self.builder[input].element;
        if axis == 0 {
            return self.builder.library(call.into(), &[input], &[(element, dims.into())])[0];
        }
        let forth: Vec<_> = [axis].into_iter().chain(0..axis).chain(axis + 1..dims.len()).collect();
        let back: Vec<_> = (1..=axis).chain([0]).chain(axis + 1..dims.len()).collect();
        let input = self.builder.transpose(input, &forth);
        let output = self.call_along(call, input, 0, &Vec::from_iter(forth.iter().map(|&axis| dims[axis])));
        self.builder.transpose(output, &back)
    }

    fn tuple_all_to_all(&mut self, exchange: &Exchange, inputs: &[NodeId]) -> Vec<NodeId> {
        let stack = self.stacked(inputs, 0);
        let routine =
            Shuffle::new(exchange.site.clone(), &exchange.groups, Pattern::AllToAll, self.builder[stack].bytes());
        let output = self.call_along(meeting(&exchange.site, routine), stack, 0, &self.builder.dims(stack));
        (0..inputs.len()).map(|member| self.builder.pick(output, 0, member)).collect()
    }

    /// The sizes to receive, which are the last operand, only repeat what the senders say.
    fn ragged_all_to_all(&mut self, exchange: &Exchange, inputs: &[NodeId]) -> NodeId {
        let (input, background) = (inputs[0], inputs[1]);
        let columns = [2, 3, 4].map(|operand| self.builder.convert(inputs[operand], ElementType::S64));
        let updates = self.stacked(&columns, 1);
        let element = self.builder[background].element;
        let dims = self.builder.dims(background);
        let shape = RaggedShape {
            input_rows: self.builder[input].dims[0],
            output_rows: dims[0],
            row_bytes: self.builder[background].bytes() / dims[0].max(1),
            updates: self.builder[updates].dims[0],
        };
        let call = meeting(&exchange.site, RaggedAllToAll::new(exchange.site.clone(), &exchange.groups, shape));
        self.builder.library(call.into(), &[input, background, updates], &[(element, dims)])[0]
    }

    /// Arrays of one shape, joined along a new axis.
    fn stacked(&mut self, arrays: &[NodeId], axis: usize) -> NodeId {
        let mut dims = self.builder.dims(arrays[0]);
        dims.insert(axis, 1);
        let layers: Vec<_> = arrays.iter().map(|&array| self.builder.reshape(array, &dims)).collect();
        self.builder.concatenate(&layers, axis)
    }
}

/// The sets of devices that chains of sources link. Separate sets need not keep in step.
fn linked_devices(sources: &[Option<usize>]) -> Vec<Vec<usize>> {
    let mut neighbours = vec![Vec::new(); sources.len()];
    for (target, &source) in sources.iter().enumerate() {
        if let Some(source) = source {
            neighbours[source].push(target);
            neighbours[target].push(source);
        }
    }
    let (mut is_placed, mut groups) = (vec![false; sources.len()], Vec::new());
    for first in 0..sources.len() {
        let (mut group, mut pending) = (Vec::new(), vec![first]);
        while let Some(device) = pending.pop() {
            if !std::mem::replace(&mut is_placed[device], true) {
                group.push(device);
                pending.extend(&neighbours[device]);
            }
        }
        if !group.is_empty() {
            group.sort_unstable();
            groups.push(group);
        }
    }
    groups
}
