//! Runs one task. A subproduct, which is one segment of each spatial axis, is a plain matrix product whose rows and terms
//! are loop nests.

use std::ops::Range;

use super::nest::{Loop, Nest, Offsets, Run, advanced};
use super::plan::{Axis, Packing, Plan};
use super::segments::Segment;
use super::shape::LaneAxis;
use super::tiles::{Block, ROW_UNIT};
use crate::workers::share;

/// The rows that pass over some terms together, while their sums stay in the first-level cache.
const BLOCK_ROWS: usize = 4 * ROW_UNIT;

/// The most runs in one pass.
const BLOCK_RUNS: usize = 64;

/// The first elements of the three arrays.
#[derive(Clone, Copy)]
pub(super) struct Arrays {
    pub input: *const u8,
    pub kernel: *const u8,
    pub output: *mut u8,
}

/// One panel in one slice.
pub(super) struct Job {
    /// Where the panel starts.
    pub arrays: Arrays,
    pub columns: usize,
    /// The features that the slice sums over.
    pub features: Range<usize>,
}

/// One thread's work on a piece of the rows.
pub(super) struct Worker<'a> {
    plan: &'a Plan,
    scratch: *mut u8,
    piece: usize,
    pieces: usize,
    rows: [Offsets; BLOCK_ROWS],
    runs: [Run; BLOCK_RUNS],
}

impl<'a> Worker<'a> {
    pub(super) fn new(plan: &'a Plan, scratch: *mut u8, piece: usize, pieces: usize) -> Self {
        Self { plan, scratch, piece, pieces, rows: [[0; 2]; BLOCK_ROWS], runs: [Run::default(); BLOCK_RUNS] }
    }

    /// Stores the sums of a job in this worker's rows.
    ///
    /// # Safety
    ///
    /// The arrays must be valid for the panel, and the scratch memory for the plan's packing. No other thread may
    /// use the scratch memory or this piece of the output.
    pub(super) unsafe fn run(&mut self, Job { arrays, columns, features }: Job) {
        let plan = self.plan;
        let strides = plan.shape.features.strides;
        let subproducts: usize = plan.segments.iter().map(Vec::len).product();
        for first in features.clone().step_by(plan.block_features) {
            let count = plan.block_features.min(features.end - first);
            // SAFETY: the block lies within the features, and is no larger than the one that sized the copy.
            unsafe {
                let kernel = match &plan.packing {
                    Some(packing) => {
                        self.pack(packing, arrays.kernel.add(first * packing.feature_stride), columns, count)
                    }
                    None => arrays.kernel.add(first * strides.kernel),
                };
                let block = Arrays { input: arrays.input.add(first * strides.input), kernel, ..arrays };
                for number in 0..subproducts {
                    let subproduct = Subproduct::new(plan, number, columns, count);
                    self.multiply(&subproduct, self.share_of(&subproduct, number), block, first > features.start);
                }
            }
        }
    }

    /// Copies a block of the kernel into the scratch memory, which it returns.
    unsafe fn pack(&self, packing: &Packing, kernel: *const u8, columns: usize, features: usize) -> *const u8 {
        let mut loops = self.plan.term_order.iter().zip(&packing.axes).map(|(axis, &(size, strides))| {
            let count = if let Axis::Shared = axis { features } else { size };
            Loop { count, steps: strides.map(|stride| stride as isize) }
        });
        let depth = loops.next().map_or(1, |innermost| innermost.count);
        let pack = packing.packer.block(columns, depth, columns, packing.pitch);
        let lines = Nest::new(loops.map(|outer| ([0; 2], outer)));
        let mut walk = lines.walk_from(0);
        for _ in 0..lines.count() {
            let [from, to] = walk.take(1).start;
            // SAFETY: the line lies in the block. The pitch is whole vectors, so the copy writes nothing beyond it.
            unsafe { pack.run(kernel.offset(from), self.scratch.offset(to)) };
        }
        self.scratch
    }

    /// This worker's rows, in whole tiles. The pieces take turns at being first, since that one may get more.
    fn share_of(&self, subproduct: &Subproduct, number: usize) -> Range<usize> {
        let rows = subproduct.rows.count();
        if self.pieces == 1 {
            return 0..rows;
        }
        let height = self.plan.tiles.height(subproduct.columns);
        let tiles = share(rows.div_ceil(height), self.pieces, (self.piece + number) % self.pieces);
        tiles.start * height..rows.min(tiles.end * height)
    }

    unsafe fn multiply(&mut self, subproduct: &Subproduct, rows: Range<usize>, arrays: Arrays, accumulate: bool) {
        let (terms, depth) = (subproduct.terms.count(), self.plan.tuning.depth);
        let (columns, steps) = (subproduct.columns, subproduct.terms.inner_steps());
        for first in rows.clone().step_by(BLOCK_ROWS) {
            let table = &mut self.rows[..BLOCK_ROWS.min(rows.end - first)];
            list_rows(&subproduct.rows, first, table);
            let mut walk = (terms > 0).then(|| subproduct.terms.walk_from(0));
            let mut done = 0;
            // Rows without any term still take one pass, which writes their zeros.
            loop {
                let (accumulate, goal) = (accumulate || done > 0, terms.min(done + depth));
                let mut count = 0;
                while let Some(walk) = &mut walk
                    && done < goal
                    && count < BLOCK_RUNS
                {
                    self.runs[count] = walk.take(depth);
                    done += self.runs[count].length;
                    count += 1;
                }
                let block = Block { rows: table, runs: &self.runs[..count], steps, columns, accumulate };
                // SAFETY: a subproduct has only rows of the output, and only terms that lie in the input and the kernel.
                unsafe { self.plan.tiles.run(block, arrays.input, arrays.kernel, arrays.output) };
                if done == terms {
                    break;
                }
            }
        }
    }
}

/// Fills `table` with the offsets of the rows from `first` on.
fn list_rows(rows: &Nest, first: usize, mut table: &mut [Offsets]) {
    let mut walk = rows.walk_from(first);
    while !table.is_empty() {
        let Run { mut start, length } = walk.take(table.len());
        let (line, rest) = table.split_at_mut(length);
        for row in line {
            *row = start;
            start = advanced(start, rows.inner_steps(), 1);
        }
        table = rest;
    }
}

struct Subproduct {
    /// Walks the input and the output.
    rows: Nest,
    /// Walks the input and the kernel.
    terms: Nest,
    columns: usize,
}

impl Subproduct {
    fn new(plan: &Plan, number: usize, columns: usize, features: usize) -> Self {
        let shape = &plan.shape;
        let segment = |axis: usize| -> &Segment {
            let later: usize = plan.segments[axis + 1..].iter().map(Vec::len).product();
            &plan.segments[axis][number / later % plan.segments[axis].len()]
        };
        let (columns, features) = match shape.lanes {
            LaneAxis::Filters | LaneAxis::Groups => (columns, features),
            LaneAxis::Places => (segment(shape.spatial.len() - 1).width, features),
            LaneAxis::Features => (features, 1),
        };
        let bytes =
            |counts: [usize; 2], strides: [usize; 2]| [0, 1].map(|i| counts[i].wrapping_mul(strides[i]) as isize);
        let whole = |count, strides| ([0; 2], Loop { count, steps: bytes([1; 2], strides) });
        let rows = Nest::new(plan.row_order.iter().map(|&axis| match axis {
            Axis::Shared => whole(shape.batch.size, [shape.batch.strides.input, shape.batch.strides.output]),
            Axis::Spatial(axis) => {
                let (Segment { places, first_input, input_per_place, .. }, axis) =
                    (*segment(axis), &shape.spatial[axis]);
                let strides = [axis.strides.input, axis.strides.output];
                let steps = bytes([input_per_place, places.step], strides);
                (bytes([first_input, places.first], strides), Loop { count: places.count, steps })
            }
        }));
        let terms = Nest::new(plan.term_order.iter().map(|&axis| match axis {
            Axis::Shared => whole(features, [shape.features.strides.input, shape.features.strides.kernel]),
            Axis::Spatial(axis) => {
                let (Segment { taps, input_per_tap, .. }, axis) = (*segment(axis), &shape.spatial[axis]);
                let (first, step) = match axis.reversed {
                    true => (axis.taps - 1 - taps.first, taps.step.wrapping_neg()),
                    false => (taps.first, taps.step),
                };
                let strides = [axis.strides.input, axis.strides.kernel];
                (bytes([0, first], strides), Loop { count: taps.count, steps: bytes([input_per_tap, step], strides) })
            }
        }));
        Self { rows, terms, columns }
    }
}
