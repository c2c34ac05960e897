//! `scan`: a loop that reads a slice of each input and writes a slice of each output.

use super::{Imported, Importer, Tree};
use crate::graph::NodeId;
use hlojit_ir::op::{BinaryOp, Direction, Scan};
use hlojit_ir::{ElementType, Shape};

impl Importer<'_> {
    pub(super) fn scan(&mut self, scan: &Scan, shape: &Shape, operands: &[Tree]) -> Imported<Tree> {
        let (inputs, carries) = operands.split_at(operands.len() - scan.carries);
        let steps = self.builder[inputs[0].leaves()[0]].dims[scan.axis] as i64;
        let carried: Vec<_> = carries.iter().flat_map(Tree::leaves).collect();

        // The outputs and then the carries, which is the order of the result.
        let mut state = self.zeros(shape).leaves();
        let outputs = state.len() - carried.len();
        state[outputs..].copy_from_slice(&carried);

        if steps > 0 {
            let (first, stride, end) = if scan.is_reverse { (steps - 1, -1, -1) } else { (0, 1, steps) };
            let live: Vec<_> = (0..state.len()).filter(|&number| self.builder[state[number]].count() > 0).collect();
            let [first, end] = [first, end].map(|place| self.builder.scalar(ElementType::S64, place as u64));
            let enter = self.builder.scalar(ElementType::Pred, 1);
            let initial: Vec<_> = live.iter().map(|&number| state[number]).chain([first]).collect();
            let current = self.builder.open_loop(&initial);
            live.iter().zip(&current).for_each(|(&number, &node)| state[number] = node);
            let place = current[live.len()];

            let stepped = self.scan_step(scan, operands, state.split_at(outputs), place)?;
            let place = self.builder.binary_with(BinaryOp::Add, place, stride);
            let next: Vec<_> = live.iter().map(|&number| stepped[number]).chain([place]).collect();
            let repeat = self.builder.compare(Direction::Ne, place, end);
            let last = self.builder.close_loop(&initial, enter, &next, repeat);
            live.iter().zip(last).for_each(|(&number, node)| state[number] = node);
        }
        Ok(Tree::of_leaves(shape, state))
    }

    /// The outputs and carries after the step at `place`.
    fn scan_step(
        &mut self,
        scan: &Scan,
        operands: &[Tree],
        (outputs, carries): (&[NodeId], &[NodeId]),
        place: NodeId,
    ) -> Imported<Vec<NodeId>> {
        let (inputs, initial) = operands.split_at(operands.len() - scan.carries);
        let axis = scan.axis;
        let zero = self.builder.scalar(ElementType::S64, 0);
        let starts = |rank| Vec::from_iter((0..rank).map(|other| if other == axis { place } else { zero }));
        let mut slice = |input| {
            let mut dims = self.builder.dims(input);
            dims[axis] = 1;
            let slice = self.builder.dynamic_slice(input, &starts(dims.len()), &dims);
            dims.remove(axis);
            self.builder.reshape(slice, &dims)
        };
        let mut arguments: Vec<_> = inputs.iter().map(|input| input.map(&mut slice)).collect();
        let mut carries = carries.iter();
        arguments.extend(initial.iter().map(|carry| carry.map(&mut |_| *carries.next().expect("one for each leaf"))));

        let mut results = self.inline(scan.body, &arguments)?.leaves();
        for (result, &output) in results.iter_mut().zip(outputs) {
            let mut dims = self.builder.dims(output);
            dims[axis] = 1;
            let slice = self.builder.reshape(*result, &dims);
            *result = self.builder.dynamic_update(output, slice, &starts(dims.len()));
        }
        Ok(results)
    }
}
