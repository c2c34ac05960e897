//! `ragged-dot`, as a loop over the groups that covers each with tiles of a fixed height.
//!
//! A tile is as high as the average group, so the dots do at most about twice the necessary work. Rows of a tile
//! outside its group are replaced rather than multiplied by zero, which keeps infinities within their group.

use super::GraphBuilder;
use crate::graph::{Combiner, NodeId, working_type};
use hlojit_ir::ElementType::{self, S64, U64};
use hlojit_ir::op::BinaryOp::{Add, And, Divide, Maximum, Minimum, Remainder};
use hlojit_ir::op::{Direction, DotAxes, RaggedDotAxes};
use hlojit_ir::{Dims, ElementKind};

/// Some rows of the ragged axis, and the indices that select their matrices.
#[derive(Clone, Copy)]
struct Tile {
    batch: NodeId,
    /// The index along the axes of the ragged one's kind that precede it.
    outer: NodeId,
    group: NodeId,
    first_row: NodeId,
    /// For each row, whether it belongs to the group and to no earlier tile.
    is_member: NodeId,
}

impl GraphBuilder {
    pub fn ragged_dot(
        &mut self,
        operands: [NodeId; 3],
        axes: &RaggedDotAxes,
        element: ElementType,
        dims: &[usize],
    ) -> NodeId {
        if operands.iter().any(|&operand| self[operand].count() == 0) {
            return self.filled(element, dims, 0.0);
        }
        let [lhs, rhs, sizes] = operands;
        let DotAxes { lhs_batch, rhs_batch, lhs_contracting, rhs_contracting } = &axes.dot;
        let ragged = axes.lhs_ragged[0];
        let rows = self[lhs].dims[axes.lhs_ragged[0]];
        let sizes = self.clamped_sizes(sizes, rows);
        if let Some(axis) = lhs_batch.iter().position(|&axis| axis == ragged) {
            let product = self.dot(lhs, rhs, &axes.dot, element);
            return self.without_ungrouped(product, sizes, axis);
        }

        let others = |x: NodeId, taken: &[&[usize]]| -> Dims {
            (0..self[x].dims.len()).filter(|axis| !taken.iter().any(|list| list.contains(axis))).collect()
        };
        let lhs_free = others(lhs, &[lhs_batch, lhs_contracting]);
        let rhs_free = others(rhs, &[rhs_batch, rhs_contracting, &axes.rhs_group]);
        let result = if let Some(at) = lhs_contracting.iter().position(|&axis| axis == ragged) {
            let [a, b, c] = around(lhs_contracting, at);
            let [d, e, f] = around(rhs_contracting, at);
            let lhs = self.merge_axes(lhs, &[lhs_batch, a, b, c, &lhs_free]);
            let rhs = self.merge_axes(rhs, &[rhs_batch, d, e, f, &rhs_free]);
            self.dot_for_each_group(lhs, rhs, sizes, working_type(element))
        } else {
            let [a, b, c] = around(&lhs_free, lhs_free.partition_point(|&axis| axis < ragged));
            let lhs = self.merge_axes(lhs, &[lhs_batch, a, b, c, lhs_contracting]);
            let rhs = self.merge_axes(rhs, &[rhs_batch, &axes.rhs_group, rhs_contracting, &rhs_free]);
            self.dot_of_grouped_rows(lhs, rhs, sizes, element)
        };
        let result = self.reshape(result, dims);
        self.convert(result, element)
    }

    fn clamped_sizes(&mut self, sizes: NodeId, rows: usize) -> NodeId {
        let is_signed = self[sizes].element.kind() == ElementKind::Signed;
        let sizes = if is_signed { self.binary_with(Maximum, sizes, 0) } else { sizes };
        let sizes = self.convert(sizes, U64);
        let sizes = self.binary_with(Minimum, sizes, rows as i64);
        self.convert(sizes, S64)
    }

    /// Zeroes the products along a batch axis that come after the last group.
    fn without_ungrouped(&mut self, product: NodeId, sizes: NodeId, axis: usize) -> NodeId {
        let dims = self.dims(product);
        let last = self[sizes].dims.len() - 1;
        let zero = self.scalar(S64, 0);
        let totals = self.reduce(&[sizes], &[zero], &[last], &Combiner::Simple(Add))[0];
        let totals = self.broadcast(totals, &Dims::from_iter(0..last), &dims);
        let places = self.iota(S64, &dims, axis);
        let is_grouped = self.compare(Direction::Lt, places, totals);
        let zeros = self.filled(self[product].element, &dims, 0.0);
        self.select(is_grouped, product, zeros)
    }

    /// Makes one axis of each list of axes.
    fn merge_axes(&mut self, x: NodeId, lists: &[&[usize]]) -> NodeId {
        let dims: Dims = lists.iter().map(|list| list.iter().map(|&axis| self[x].dims[axis]).product()).collect();
        let ordered = self.transpose(x, &lists.concat());
        self.reshape(ordered, &dims)
    }

    /// `[batch, outer, rows, inner, k]` times `[batch, groups, k, n]` gives `[batch, outer, rows, inner, n]`.
    fn dot_of_grouped_rows(&mut self, lhs: NodeId, rhs: NodeId, sizes: NodeId, element: ElementType) -> NodeId {
        let k = self[rhs].dims[2];
        let n = self[rhs].dims[3];
        let zero = self.scalar(S64, 0);
        let result = self.filled(element, &[&self[lhs].dims[..4], &[n]].concat(), 0.0);
        self.for_each_tile(lhs, sizes, result, |builder, tile, result| {
            let rows = builder.tile_of(lhs, tile);
            let matrix = builder.dynamic_slice(rhs, &[tile.batch, tile.group, zero, zero], &[1, 1, k, n]);
            let matrix = builder.reshape(matrix, &[k, n]);
            let product = builder.dot(rows, matrix, &contraction(&[4], &[0]), element);
            let old = builder.tile_of(result, tile);
            let new = builder.select_members(tile, product, old);
            builder.dynamic_update(result, new, &[tile.batch, tile.outer, tile.first_row, zero, zero])
        })
    }

    /// `[batch, outer, rows, inner, m]` times `[batch, outer, rows, inner, n]` gives `[groups, batch, m, n]`.
    fn dot_for_each_group(&mut self, lhs: NodeId, rhs: NodeId, sizes: NodeId, element: ElementType) -> NodeId {
        let m = self[lhs].dims[4];
        let n = self[rhs].dims[4];
        let zero = self.scalar(S64, 0);
        let groups = self[sizes].dims[self[sizes].dims.len() - 1];
        let result = self.filled(element, &[groups, self[lhs].dims[0], m, n], 0.0);
        self.for_each_tile(lhs, sizes, result, |builder, tile, result| {
            let [lhs, rhs] = [lhs, rhs].map(|operand| {
                let rows = builder.tile_of(operand, tile);
                let zeros = builder.filled(builder[rows].element, &builder.dims(rows), 0.0);
                builder.select_members(tile, rows, zeros)
            });
            let product = builder.dot(lhs, rhs, &contraction(&[0, 1, 2, 3], &[0, 1, 2, 3]), element);
            let product = builder.reshape(product, &[1, 1, m, n]);
            let starts = [tile.group, tile.batch, zero, zero];
            let old = builder.dynamic_slice(result, &starts, &[1, 1, m, n]);
            let new = builder.binary(Add, old, product);
            builder.dynamic_update(result, new, &starts)
        })
    }

    fn tile_of(&mut self, x: NodeId, tile: Tile) -> NodeId {
        let zero = self.scalar(S64, 0);
        let dims = [1, 1, self[tile.is_member].count(), self[x].dims[3], self[x].dims[4]];
        self.dynamic_slice(x, &[tile.batch, tile.outer, tile.first_row, zero, zero], &dims)
    }

    fn select_members(&mut self, tile: Tile, members: NodeId, others: NodeId) -> NodeId {
        let is_member = self.broadcast(tile.is_member, &[2], &self.dims(members));
        self.select(is_member, members, others)
    }

    /// Passes `result` through `update` for each tile of `lhs`, whose axes start with `[batch, outer, rows]`.
    fn for_each_tile(
        &mut self,
        lhs: NodeId,
        sizes: NodeId,
        result: NodeId,
        update: impl FnOnce(&mut Self, Tile, NodeId) -> NodeId,
    ) -> NodeId {
        let [batches, outers, rows] = [0, 1, 2].map(|axis| self[lhs].dims[axis]);
        let groups = self[sizes].dims[self[sizes].dims.len() - 1];
        let height = rows.div_ceil(groups);
        let count = batches * outers * groups;
        let sizes = self.reshape(sizes, &[self[sizes].count()]);
        let zero = self.scalar(S64, 0);
        let count = self.scalar(S64, count as u64);
        let state = self.count_up(&[zero, zero, result], count, |builder, state| {
            let number = state[0];
            let previous_end = state[1];
            let result = state[2];
            let (line, group) = builder.divide(number, groups);
            let (batch, outer) = builder.divide(line, outers);
            let (_, place) = builder.divide(number, builder[sizes].count());
            let size = builder.dynamic_slice(sizes, &[place], &[1]);
            let size = builder.reshape(size, &[]);
            let is_first = builder.compare(Direction::Eq, group, zero);
            let start = builder.select(is_first, zero, previous_end);
            let end = builder.binary(Add, start, size);
            let end = builder.binary_with(Minimum, end, rows as i64);
            let state = builder.count_up(&[start, result], end, |builder, state| {
                let first_row = builder.binary_with(Minimum, state[0], (rows - height) as i64);
                let is_member = builder.rows_between(first_row, height, state[0], end);
                let result = update(builder, Tile { batch, outer, group, first_row, is_member }, state[1]);
                vec![builder.binary_with(Add, state[0], height as i64), result]
            });
            vec![builder.binary_with(Add, number, 1), end, state[1]]
        });
        state[2]
    }

    fn divide(&mut self, number: NodeId, divisor: usize) -> (NodeId, NodeId) {
        [Divide, Remainder].map(|op| self.binary_with(op, number, divisor as i64)).into()
    }

    /// For `height` rows from `first`, whether each is in `start..end`.
    fn rows_between(&mut self, first: NodeId, height: usize, start: NodeId, end: NodeId) -> NodeId {
        let [first, start, end] = [first, start, end].map(|scalar| self.splat(scalar, &[height]));
        let offsets = self.iota(S64, &[height], 0);
        let rows = self.binary(Add, first, offsets);
        let has_started = self.compare(Direction::Ge, rows, start);
        let continues = self.compare(Direction::Lt, rows, end);
        self.binary(And, has_started, continues)
    }

    /// A loop that runs while the first array of its state, a scalar, is less than `end`.
    fn count_up(
        &mut self,
        initial: &[NodeId],
        end: NodeId,
        body: impl FnOnce(&mut Self, &[NodeId]) -> Vec<NodeId>,
    ) -> Vec<NodeId> {
        let enter = self.compare(Direction::Lt, initial[0], end);
        let state = self.open_loop(initial);
        let next = body(self, &state);
        let repeat = self.compare(Direction::Lt, next[0], end);
        self.close_loop(initial, enter, &next, repeat)
    }
}

/// The axes before `at`, the one there, and those after it.
fn around(axes: &[usize], at: usize) -> [&[usize]; 3] {
    [&axes[..at], &axes[at..=at], &axes[at + 1..]]
}

fn contraction(lhs: &[usize], rhs: &[usize]) -> DotAxes {
    DotAxes { lhs_contracting: lhs.into(), rhs_contracting: rhs.into(), ..DotAxes::default() }
}
