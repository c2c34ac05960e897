//! Scans with a simple combiner. A few long lines are cut into blocks, which fill vectors and which threads share.

use super::GraphBuilder;
use crate::elements::arithmetic::identity_bits;
use crate::graph::{Combiner, NodeId};
use hlojit_ir::op::{BinaryOp, Padding};
use hlojit_ir::{Dims, ElementType};

/// Shorter lines take too little time to repay a second pass.
const MIN_BLOCKED_LENGTH: usize = 1 << 15;

/// This many lines fill vectors as they are.
const MIN_UNBLOCKED_LINES: usize = 8;

/// The lengths of a block, and the best one: its lines stream well, and their totals are few.
const BLOCK_LENGTHS: std::ops::RangeInclusive<usize> = 64..=4096;
const BEST_BLOCK_LENGTH: usize = 500;

impl GraphBuilder {
    /// `x` has a working type.
    pub(super) fn running_totals(
        &mut self,
        x: NodeId,
        initial: NodeId,
        axis: usize,
        is_backwards: bool,
        op: BinaryOp,
    ) -> NodeId {
        let (element, dims) = self.output_type(x);
        let Some(block) = block_length(&dims, axis, op, element) else {
            return self.scan_whole_lines(x, initial, axis, is_backwards, op);
        };
        let reversed = is_backwards.then_some(axis);
        let blocks = dims[axis] / block;
        let blocked_dims = Dims::from_slice(&[&dims[..axis], &[blocks, block], &dims[axis + 1..]].concat());
        let forwards = self.reverse(x, reversed.as_slice());
        let blocked = self.reshape(forwards, &blocked_dims);
        let identity = self.scalar(element, identity_bits(op, element));
        let within = self.scan_whole_lines(blocked, identity, axis + 1, false, op);

        // A block starts from the very number at which the one before ends, so a sum of positive terms never falls.
        let [within, initial] = [within, initial].map(|value| self.convert(value, total_type(op, element)));
        let ends = self.slice_axis(within, axis + 1, block - 1, 1);
        let ends = self.scan_whole_lines(ends, initial, axis, false, op);
        let mut shift = vec![Padding { low: 0, high: 0, interior: 0 }; blocked_dims.len()];
        shift[axis] = Padding { low: 1, high: -1, interior: 0 };
        let starts = self.pad(ends, initial, &shift);
        let starts = self.stretch(starts, &blocked_dims);

        let totals = self.binary(op, starts, within);
        let totals = self.convert(totals, element);
        let totals = self.reshape(totals, &dims);
        self.reverse(totals, reversed.as_slice())
    }

    fn scan_whole_lines(
        &mut self,
        x: NodeId,
        initial: NodeId,
        axis: usize,
        is_backwards: bool,
        op: BinaryOp,
    ) -> NodeId {
        let element = self[x].element;
        let [x, initial] = [x, initial].map(|value| self.convert(value, total_type(op, element)));
        self.scan(&[x], &[initial], axis, is_backwards, Combiner::Simple(op), &[element])[0]
    }
}

/// A running sum adds one term at a time, so it keeps its accuracy by a wider total.
fn total_type(op: BinaryOp, element: ElementType) -> ElementType {
    if op == BinaryOp::Add && element.is_float() { ElementType::F64 } else { element }
}

/// The length of the equal blocks into which to cut an axis, if any.
fn block_length(dims: &[usize], axis: usize, op: BinaryOp, element: ElementType) -> Option<usize> {
    let length = dims[axis];
    // The product of a block of floats can overflow where no running product does.
    let may_reorder = op != BinaryOp::Multiply || !element.is_float();
    if !may_reorder || length < MIN_BLOCKED_LENGTH || dims.iter().product::<usize>() / length >= MIN_UNBLOCKED_LINES {
        return None;
    }
    BLOCK_LENGTHS.filter(|&block| length.is_multiple_of(block)).min_by_key(|block| block.abs_diff(BEST_BLOCK_LENGTH))
}
