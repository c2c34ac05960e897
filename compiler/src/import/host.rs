//! Instructions that need something from whoever started the run: functions, feeds and the seed.

use super::complex::packed_type;
use super::{Importer, Tree};
use crate::graph::{LibraryCall, NodeId, Operation};
use crate::ports::{Port, Service};
use hlojit_ir::op::RngDistribution;
use hlojit_ir::{ArrayShape, ElementType, Instruction, Module};
use std::sync::Arc;

impl Importer<'_> {
    /// The value of an instruction that the host computes from the arrays of its operands.
    pub(super) fn host_step(
        &mut self,
        instruction: &Instruction,
        service: Service,
        operands: &[Tree],
        has_effects: bool,
    ) -> Tree {
        let computation = self.computation();
        let inputs = instruction.operands.iter().flat_map(|&operand| computation[operand].shape.leaves());
        let port = Port::new(instruction, service, inputs, instruction.shape.leaves());
        let inputs: Vec<_> = operands.iter().flat_map(Tree::arrays).map(|array| self.packed(array)).collect();
        let mut outputs = self.call_host(port, &inputs, has_effects).into_iter();
        Tree::from_arrays(&instruction.shape, &mut |shape| {
            self.unpacked(outputs.next().expect("one output for each leaf"), shape)
        })
    }

    /// A body that is inlined in several places is listed, and so compiled, once.
    pub(super) fn shard_map(&mut self, instruction: &Instruction, body: &Arc<Module>, operands: &[Tree]) -> Tree {
        let listed = &mut self.outside.shard_maps;
        let number = listed.iter().position(|(_, other)| Arc::ptr_eq(other, body)).unwrap_or_else(|| {
            listed.push((instruction.name.clone(), body.clone()));
            listed.len() - 1
        });
        self.host_step(instruction, Service::ShardMap(number), operands, true)
    }

    /// `rng`, as a function of a generator state that no other draw of the run has.
    pub(super) fn rng(
        &mut self,
        instruction: &Instruction,
        distribution: RngDistribution,
        parameters: [NodeId; 2],
    ) -> NodeId {
        let port = Port::new(instruction, Service::NextStream, [], [&ArrayShape::new(ElementType::U64, &[3])]);
        let state = self.call_host(port, &[], true)[0];
        self.builder.draw(state, distribution, parameters, &instruction.shape.leaves()[0].dims)
    }

    fn call_host(&mut self, port: Port, inputs: &[NodeId], has_effects: bool) -> Vec<NodeId> {
        let outputs: Vec<_> = port.outputs.iter().map(packed_type).collect();
        let operation = Operation::Host { port: self.outside.ports.len() };
        let call = LibraryCall { has_effects, ..LibraryCall::of(port.opcode, operation) };
        self.outside.ports.push(port);
        self.builder.library(call.into(), inputs, &outputs)
    }
}
