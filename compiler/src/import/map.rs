//! `map`: elementwise nodes where the body allows it, and else a loop over the elements.

use super::{Imported, Importer, Tree};
use crate::graph::NodeId;
use crate::simplify::GraphBuilder;
use hlojit_ir::op::{BinaryOp, Direction};
use hlojit_ir::{ArrayShape, ComputationId, ElementType};

impl Importer<'_> {
    pub(super) fn map(&mut self, body: ComputationId, operands: &[NodeId]) -> Imported<Vec<NodeId>> {
        // A body that is no scalar function is inlined below, which reports any real error in it.
        if let Ok(function) = self.function(body)
            && function.is_pointwise()
        {
            return Ok(self.builder.apply_pointwise(&function, operands));
        }
        let dims = self.builder.dims(operands[0]);
        let count = self.builder[operands[0]].count();
        let computation = &self.module[body];
        let zeros = |dims: &[usize], builder: &mut GraphBuilder| {
            Tree::build(&computation[computation.root].shape, &mut |part| builder.filled(part.element, dims, 0.0))
                .leaves()
        };
        if count == 0 {
            return Ok(zeros(&dims, &mut self.builder));
        }
        let initial = [vec![self.builder.scalar(ElementType::S64, 0)], zeros(&[count], &mut self.builder)].concat();
        let enter = self.builder.scalar(ElementType::Pred, 1);
        let end = self.builder.scalar(ElementType::S64, count as u64);
        let state = self.builder.open_loop(&initial);
        let (place, mut operands) = (&state[..1], operands.iter());
        let mut element = |_: &ArrayShape| {
            let flat = self.builder.reshape(*operands.next().expect("one for each part"), &[count]);
            let element = self.builder.dynamic_slice(flat, place, &[1]);
            self.builder.reshape(element, &[])
        };
        let arguments: Vec<_> =
            computation.parameters.iter().map(|&id| Tree::build(&computation[id].shape, &mut element)).collect();
        let values = self.inline(body, &arguments)?.leaves();
        let builder = &mut self.builder;
        let mut next = vec![builder.binary_with(BinaryOp::Add, state[0], 1)];
        for (&result, value) in state[1..].iter().zip(values) {
            let value = builder.reshape(value, &[1]);
            next.push(builder.dynamic_update(result, value, place));
        }
        let repeat = builder.compare(Direction::Lt, next[0], end);
        let last = builder.close_loop(&initial, enter, &next, repeat);
        Ok(last[1..].iter().map(|&flat| builder.reshape(flat, &dims)).collect())
    }
}
