//! Reductions. Long ones are split into blocks, which keeps sums accurate and lets threads share the work, and very
//! short ones become elementwise, which lets them fuse.

use super::GraphBuilder;
use crate::elements::arithmetic::identity_bits;
use crate::graph::{Combiner, NodeId, Op, REGISTER_ELEMENTS, working_type};
use hlojit_ir::op::BinaryOp;
use hlojit_ir::{Dims, ElementType};

/// The elements that one block reads, unless that would give it fewer than `MIN_BLOCK_ROWS`.
const BLOCK_ELEMENTS: usize = 4096;

/// So few blocks give threads too little to pay for a second stage.
const UNSPLIT_BLOCKS: usize = 4;

/// Each row of a block is a stream of memory, and hardware prefetchers follow about this many.
const MIN_BLOCK_ROWS: usize = 16;

/// The longest reduction that is written out. It then fuses, and its vectors run along the kept axes.
const MAX_EXPANDED_LENGTH: usize = 4;

/// The longest that is written out in a scalar function, which can hold no reduction. It bounds the size of the code.
const MAX_LENGTH_IN_FUNCTION: usize = 64;

/// With fewer copies of each element, taking them all is as quick as the further steps of taking one.
pub(super) const MIN_REPETITIONS: usize = 8;

impl GraphBuilder {
    pub fn reduce(
        &mut self,
        operands: &[NodeId],
        initial: &[NodeId],
        axes: &[usize],
        combiner: &Combiner,
    ) -> Vec<NodeId> {
        let element = self[operands[0]].element;
        if let Combiner::Simple(_) = combiner
            && working_type(element) != element
        {
            let [operand, initial] = [operands[0], initial[0]].map(|x| self.convert(x, working_type(element)));
            let exact = self.reduce(&[operand], &[initial], axes, combiner)[0];
            return vec![self.convert(exact, element)];
        }
        let dims = self.dims(operands[0]);
        let (reduced, kept): (Dims, Dims) = (0..dims.len()).partition(|axis| axes.contains(axis));
        let kept_dims: Dims = kept.iter().map(|&axis| dims[axis]).collect();
        if dims.contains(&0) {
            return initial.iter().map(|&value| self.splat(value, &kept_dims)).collect();
        }
        if let &Combiner::Simple(op) = combiner
            && let Some(result) = self.reduce_repetitions(operands[0], initial[0], &reduced, op)
        {
            return vec![result];
        }
        if let Some(result) = self.reduce_in_blocks(operands, initial[0], &reduced, combiner) {
            return vec![result];
        }
        let order = [&kept[..], &reduced].concat();
        let arranged: Vec<_> = operands.iter().map(|&operand| self.transpose(operand, &order)).collect();
        let (length, count) =
            (reduced.iter().map(|&axis| dims[axis]).product::<usize>(), kept_dims.iter().product::<usize>());
        let is_pointwise = !matches!(combiner, Combiner::Custom(function) if !function.is_pointwise());
        let longest = match (self.is_function, count > REGISTER_ELEMENTS) {
            (true, _) => MAX_LENGTH_IN_FUNCTION,
            (false, true) => MAX_EXPANDED_LENGTH,
            (false, false) => 1,
        };
        if is_pointwise && length <= longest {
            return self.reduce_by_steps(&arranged, initial, &kept_dims, combiner);
        }
        let types: Vec<_> = initial.iter().map(|&value| (self[value].element, kept_dims.clone())).collect();
        let mut results = self.add_head(Op::Reduce(combiner.clone()), &[&arranged, initial].concat(), &types);
        if let Combiner::Custom(function) = combiner
            && let Some(place) = self.place_of_extreme(operands, initial, axes, function)
        {
            results[1] = place;
        }
        results
    }

    /// Reduces an array that is the same all along some axes by taking one element of each.
    fn reduce_repetitions(&mut self, x: NodeId, initial: NodeId, axes: &[usize], op: BinaryOp) -> Option<NodeId> {
        let (element, dims) = self.output_type(x);
        let is_idempotent = matches!(op, BinaryOp::Minimum | BinaryOp::Maximum | BinaryOp::And | BinaryOp::Or);
        let is_sum = op == BinaryOp::Add && element != ElementType::Pred;
        let mut once = self.without_repetitions(x, 0..dims.len());
        if !is_idempotent && !is_sum {
            once = self.without_repetitions(x, (0..dims.len()).filter(|axis| !axes.contains(axis)));
        }
        if self[x].count() / self[once].count() < MIN_REPETITIONS {
            return None;
        }
        let copies: usize = axes.iter().map(|&axis| dims[axis] / self[once].dims[axis]).product();
        let total = if is_sum && copies > 1 {
            let neutral = self.scalar(element, identity_bits(op, element));
            let sum = self.reduce(&[once], &[neutral], axes, &Combiner::Simple(op))[0];
            let copies = self.scalar(ElementType::U64, copies as u64);
            let copies = self.convert(copies, element);
            let [copies, initial] = [copies, initial].map(|scalar| self.splat(scalar, &self.dims(sum)));
            let product = self.binary(BinaryOp::Multiply, sum, copies);
            self.binary(op, initial, product)
        } else {
            self.reduce(&[once], &[initial], axes, &Combiner::Simple(op))[0]
        };
        let kept: Dims = (0..dims.len()).filter(|axis| !axes.contains(axis)).map(|axis| dims[axis]).collect();
        Some(self.stretch(total, &kept))
    }

    /// Reduces trailing axes with one elementwise step for each of their elements.
    fn reduce_by_steps(
        &mut self,
        operands: &[NodeId],
        initial: &[NodeId],
        kept: &[usize],
        combiner: &Combiner,
    ) -> Vec<NodeId> {
        let dims = self.dims(operands[0]);
        let mut totals: Vec<_> = initial.iter().map(|&value| self.splat(value, kept)).collect();
        for step in 0..dims[kept.len()..].iter().product() {
            let (mut items, mut rest) = (operands.to_vec(), step);
            for axis in (kept.len()..dims.len()).rev() {
                items = items.iter().map(|&item| self.pick(item, axis, rest % dims[axis])).collect();
                rest /= dims[axis];
            }
            totals = match combiner {
                Combiner::Simple(op) => vec![self.binary(*op, totals[0], items[0])],
                Combiner::Products => vec![self.multiply_add(items[0], items[1], totals[0])],
                Combiner::Custom(function) => self.apply_pointwise(function, &[totals, items].concat()),
            };
        }
        totals
    }

    /// Reduces blocks of a long reduction, and then their results.
    fn reduce_in_blocks(
        &mut self,
        operands: &[NodeId],
        initial: NodeId,
        axes: &[usize],
        combiner: &Combiner,
    ) -> Option<NodeId> {
        let op = match combiner {
            Combiner::Simple(op) => *op,
            Combiner::Products => BinaryOp::Add,
            Combiner::Custom(_) => return None,
        };
        let dims = self.dims(operands[0]);
        let length = |axes: &[usize]| axes.iter().map(|&axis| dims[axis]).product::<usize>();
        let row: usize = dims[axes.last()? + 1..].iter().product();
        let block = (BLOCK_ELEMENTS / row).max(MIN_BLOCK_ROWS);
        if length(axes) <= UNSPLIT_BLOCKS * block {
            return None;
        }
        let at = (0..axes.len()).rfind(|&at| length(&axes[at..]) > block)?;
        let (axis, largest) = (axes[at], block / length(&axes[at + 1..]));
        let size = (largest.div_ceil(2)..=2 * largest)
            .rev()
            .filter(|&size| size < dims[axis] && dims[axis].is_multiple_of(size));
        let size = size.min_by_key(|size| size.abs_diff(largest)).unwrap_or(largest);
        let (blocks, rest) = (dims[axis] / size, dims[axis] % size);
        if size == 1 && at + 1 == axes.len() {
            return None;
        }

        let neutral = self.scalar(self[initial].element, identity_bits(op, self[initial].element));
        let mut blocked_dims = dims.clone();
        blocked_dims[axis] = size;
        blocked_dims.insert(axis, blocks);
        let blocked = |builder: &mut Self, operand| {
            let whole_blocks = builder.slice_axis(operand, axis, 0, blocks * size);
            builder.reshape(whole_blocks, &blocked_dims)
        };
        let parts: Vec<_> = operands.iter().map(|&operand| blocked(self, operand)).collect();
        let inner_axes: Dims = axes[at..].iter().map(|axis| axis + 1).collect();
        let partial = self.reduce(&parts, &[neutral], &inner_axes, combiner)[0];
        let total = self.reduce(&[partial], &[initial], &axes[..=at], &Combiner::Simple(op))[0];
        if rest == 0 {
            return Some(total);
        }
        let parts: Vec<_> =
            operands.iter().map(|&operand| self.slice_axis(operand, axis, blocks * size, rest)).collect();
        let remainder = self.reduce(&parts, &[neutral], axes, combiner)[0];
        Some(self.binary(op, total, remainder))
    }
}
