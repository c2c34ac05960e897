//! Lets threads share a scatter of many updates into a small array.
//!
//! The updates are cut into blocks, and each block goes into a table of its own. The first table starts as the operand
//! and the others as the combiner's identity. A reduction then merges them. The cut depends on the shapes alone, and so
//! does the order of a sum.

use super::GraphBuilder;
use crate::elements::arithmetic::identity_bits;
use crate::graph::{
    Combiner, MIN_REORDERED_WINDOWS, Node, NodeId, Op, OverlayAxis, RegionId, ScalarFunction, stream_length,
};
use hlojit_ir::Dims;
use hlojit_ir::op::IndexingAxes;
use std::sync::Arc;

/// A block takes a few microseconds at least, which is what it takes to wake a thread.
const MIN_BLOCK_WINDOWS: usize = MIN_REORDERED_WINDOWS / 2;

const MAX_TABLES: usize = 64;

/// All the tables together. They are scratch memory, and should stay in the caches until they are merged.
const MAX_TABLE_BYTES: usize = 2 << 20;

/// Filling and merging an element of a table takes about a quarter of the time of an update of one element. In a long
/// window, an update is about this many times cheaper.
const WINDOW_SAVING: usize = 8;

/// Threads that write this close to each other would take the same cache lines from each other.
const GAP_BYTES: usize = 128;

/// Between larger tables, few of the updates fall on such lines.
const MAX_SPACED_BYTES: usize = 8192;

/// Where no even cut is found, blocks are a multiple of this, which divides into streams.
const BLOCK_UNIT: usize = 512;

impl GraphBuilder {
    pub(super) fn scatter_into_private_tables(
        &mut self,
        operand: NodeId,
        indices: NodeId,
        updates: NodeId,
        axes: &IndexingAxes,
        combiner: &Arc<ScalarFunction>,
    ) -> Option<NodeId> {
        let op = combiner.as_reorderable()?;
        let (tables, size) = self.cut_into_blocks(operand, updates, axes)?;
        let (element, dims) = self.output_type(operand);
        let identity = self.scalar(element, identity_bits(op, element));

        // The second axis holds the table and, after a small one, unused copies that keep the next table away.
        let bytes = self[operand].bytes();
        let spacers = if bytes <= MAX_SPACED_BYTES { GAP_BYTES.div_ceil(bytes) } else { 0 };
        let first = self.reshape(operand, &[&[1, 1], &dims[..]].concat());
        let all_dims = Dims::from_slice(&[&[tables, 1 + spacers], &dims[..]].concat());
        let empty = self.splat(identity, &all_dims);
        let fresh = self.overlay(empty, first, vec![OverlayAxis { start: 0, stride: 1 }; all_dims.len()]);

        let [block_indices, block_updates] = [indices, updates].map(|array| {
            let blocks = self.slice_axis(array, 0, 0, tables * size);
            self.reshape(blocks, &[&[tables, size], &self[array].dims[1..]].concat())
        });
        let filled = self.scatter(&[fresh], block_indices, &[block_updates], &with_tables(axes), combiner.clone())[0];
        let filled = self.pick(filled, 1, 0);
        let merged = self.reduce(&[filled], &[identity], &[0], &Combiner::Simple(op))[0];

        let rest = self[updates].dims[0] - tables * size;
        if rest == 0 {
            return Some(merged);
        }
        let [indices, updates] = [indices, updates].map(|array| self.slice_axis(array, 0, tables * size, rest));
        Some(self.scatter(&[merged], indices, &[updates], axes, combiner.clone())[0])
    }

    /// The operand of a scatter in `region`. Fresh tables are made there: hoisted out of a loop, they would be kept, and
    /// copied in each iteration.
    pub(super) fn unhoisted_tables(&mut self, operand: NodeId, region: RegionId) -> NodeId {
        let node = &self[operand];
        let is_fresh = matches!(node.op, Op::Overlay(_)) && self.nodes().fill_of(node.inputs[0]).is_some();
        if is_fresh && node.region != region { self.share(Node { region, ..node.clone() }) } else { operand }
    }

    /// The number of tables, and how much of the first axis of the updates each takes, if tables are worth having.
    fn cut_into_blocks(&self, operand: NodeId, updates: NodeId, axes: &IndexingAxes) -> Option<(usize, usize)> {
        let (operand, updates) = (&self[operand], &self[updates]);
        // A scatter with batch axes has its blocks already.
        if axes.window_axes.contains(&0) || axes.index_vector_axis == 0 || !axes.operand_batch_axes.is_empty() {
            return None;
        }
        let length = *updates.dims.first()?;
        let window: usize = axes.window_axes.iter().map(|&axis| updates.dims[axis]).product();
        let windows = updates.count() / window;
        let repaid = updates.count() / window.min(WINDOW_SAVING) / operand.count();
        // Two tables gain the most for their cost. More must be cheaper, since few cores gain nothing by them.
        let repaid = repaid.min(2).max(repaid / 2);
        let limits = [repaid, length, windows / MIN_BLOCK_WINDOWS, MAX_TABLE_BYTES / operand.bytes()];
        let most = limits.into_iter().fold(MAX_TABLES, usize::min);
        if most < 2 {
            return None;
        }
        // An odd number of tables would leave one of two threads idle.
        let is_even_cut = |&tables: &usize| {
            tables.is_multiple_of(2)
                && length.is_multiple_of(tables)
                && (window > 1 || stream_length(windows / tables).is_some())
        };
        if let Some(tables) = (most / 2 + 1..=most).rev().find(is_even_cut) {
            return Some((tables, length / tables));
        }
        let tables = 1 << most.ilog2();
        let size = length / tables;
        Some((tables, if size >= MIN_BLOCK_WINDOWS { size - size % BLOCK_UNIT } else { size }))
    }
}

/// The axes for an operand with two more leading axes, and for indices and updates with one, which numbers the tables.
fn with_tables(axes: &IndexingAxes) -> IndexingAxes {
    let after = |axes: &Dims, added: usize| axes.iter().map(|axis| axis + added).collect::<Dims>();
    IndexingAxes {
        window_axes: after(&axes.window_axes, 1),
        collapsed_axes: std::iter::once(1).chain(after(&axes.collapsed_axes, 2)).collect(),
        indexed_axes: after(&axes.indexed_axes, 2),
        operand_batch_axes: Dims::from_slice(&[0]),
        index_batch_axes: Dims::from_slice(&[0]),
        index_vector_axis: axes.index_vector_axis + 1,
    }
}
