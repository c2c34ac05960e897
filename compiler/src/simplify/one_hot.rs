//! A product with one-hot rows, as a look-up in the other operand.

use super::GraphBuilder;
use crate::graph::{Combiner, Elementwise, NodeId, Op};
use hlojit_ir::op::{BinaryOp, Comparison, Direction, DotAxes, IndexingAxes, UnaryOp};
use hlojit_ir::{Dims, ElementType};

/// A shorter product runs as fast as a look-up.
const MIN_CLASSES: usize = 64;

/// Floats take a pass over the table first, which costs as much as its product with about this many rows.
const MIN_ROWS_OF_FLOATS: usize = 16;

impl GraphBuilder {
    /// `lhs` times `table`, if `lhs` is one-hot along the one contracted axis. Both have one type.
    ///
    /// Zero times an infinity is NaN, so a table of floats that holds one is left to `multiply`.
    pub(super) fn look_up_rows(
        &mut self,
        lhs: NodeId,
        table: NodeId,
        axes: &DotAxes,
        multiply: impl FnOnce(&mut Self) -> NodeId,
    ) -> NodeId {
        let Some(rows) = self.chosen_rows(lhs, axes).filter(|_| self[table].count() > 0) else { return multiply(self) };
        if !self[table].element.is_float() {
            return self.rows_or_zeros(table, axes.rhs_contracting[0], rows);
        }
        // A product can leave a loop that does not change it, and a branch cannot.
        let is_invariant = self.outermost_region(&[lhs, table]) != self.current_region();
        if self.is_function || is_invariant || self[rows].count() < MIN_ROWS_OF_FLOATS {
            return multiply(self);
        }
        let finite = self.unary(UnaryOp::IsFinite, table);
        let truth = self.scalar(ElementType::Pred, 1);
        let all_axes = Dims::from_iter(0..self[table].dims.len());
        let is_finite = self.reduce(&[finite], &[truth], &all_axes, &Combiner::Simple(BinaryOp::And))[0];
        let look_up = |builder: &mut Self| {
            let found = builder.rows_or_zeros(table, axes.rhs_contracting[0], rows);
            // A sum starts from `+0`, so it is never `-0`.
            builder.binary_with_float(BinaryOp::Add, found, 0.0)
        };
        self.either(is_finite, look_up, multiply)
    }

    /// The place of the one in each row, if the operand is made by comparing places with those.
    fn chosen_rows(&mut self, mut lhs: NodeId, axes: &DotAxes) -> Option<NodeId> {
        // Zero and one are exact in every type but the one that lacks a zero.
        while self[lhs].op == Op::Elementwise(Elementwise::Convert) && self[lhs].element != ElementType::F8E8M0Fnu {
            lhs = self[lhs].inputs[0];
        }
        let is_equality =
            matches!(self[lhs].op, Op::Elementwise(Elementwise::Compare(Comparison { direction: Direction::Eq, .. })));
        let (axis, chosen) = self.nodes().one_hot(lhs).filter(|_| is_equality)?;
        let is_plain = axes.lhs_batch.is_empty() && axes.lhs_contracting[..] == [axis];
        (is_plain && self[lhs].dims[axis] >= MIN_CLASSES).then(|| self.pick(chosen, axis, 0))
    }

    /// The slices of the table at these places along an axis, and zeros for a place that it lacks.
    fn rows_or_zeros(&mut self, table: NodeId, axis: usize, rows: NodeId) -> NodeId {
        let (element, mut row_dims) = self.output_type(table);
        let (length, rank) = (row_dims.remove(axis), self[rows].dims.len());
        let dims = [&self[rows].dims[..], &row_dims].concat();
        let only = Dims::from_slice(&[axis]);
        let axes = IndexingAxes {
            window_axes: (rank..dims.len()).collect(),
            collapsed_axes: only.clone(),
            indexed_axes: only,
            index_vector_axis: rank,
            ..Default::default()
        };
        let found = self.gather(table, rows, &axes, &dims);
        // A negative place becomes a huge one.
        let unsigned = self.convert(rows, ElementType::U64);
        let limit = self.integer_like(unsigned, length as i64);
        let is_inside = self.compare(Direction::Lt, unsigned, limit);
        let is_inside = self.broadcast(is_inside, &Dims::from_iter(0..rank), &dims);
        let zeros = self.filled(element, &dims, 0.0);
        self.select(is_inside, found, zeros)
    }
}
