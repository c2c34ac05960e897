//! Feeds the micro-kernel its rows and its terms through tables of offsets, so that no patch is ever copied.

use std::marker::PhantomData;

use super::nest::{Offsets, Run};
use super::shape::LaneAxis;
use crate::microkernel::{Feed, Row, last_vector_mask, step};
use crate::simd::{CompiledKernel, Kernel, Vector};

/// The rows of the tiles for what tall ones leave over, and of all tiles that load the input as vectors.
const SHORT: usize = 4;

/// A multiple of the height of every tile.
pub(super) const ROW_UNIT: usize = 24;

/// Sums for some rows, as wide as one tile.
#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    /// The place of each row in the input and in the output.
    pub rows: &'a [Offsets],
    /// The terms, as places in a row of the input and in the kernel.
    pub runs: &'a [Run],
    /// From one term of a run to the next.
    pub steps: Offsets,
    pub columns: usize,
    /// Whether to add to the output.
    pub accumulate: bool,
}

/// A [`Block`] without its lifetime, which a [`Kernel`] cannot name.
struct Tables {
    rows: *const [Offsets],
    runs: *const [Run],
    steps: Offsets,
    columns: usize,
    accumulate: bool,
}

/// The micro-kernel of one height.
#[derive(Clone, Copy)]
struct Tile {
    rows: usize,
    entry: CompiledKernel<Tables>,
}

/// The micro-kernels of one instruction set, for one choice of lanes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tiles {
    /// The most columns of a block.
    pub width: usize,
    /// Takes the rows and columns that remain.
    choose: fn(usize, usize) -> Tile,
}

impl Tiles {
    pub(super) fn new<V: Vector>(axis: LaneAxis) -> Self {
        let choose = match axis {
            LaneAxis::Filters => tile::<V, AlongFilters>,
            LaneAxis::Groups => tile::<V, AlongGroups>,
            LaneAxis::Places => tile::<V, AlongPlaces>,
            LaneAxis::Features => tile::<V, AlongFeatures>,
        };
        Self { width: V::REGISTERS / 8 * V::LANES, choose }
    }

    /// The rows of the tallest tile.
    pub(super) fn height(&self, columns: usize) -> usize {
        (self.choose)(ROW_UNIT, columns).rows
    }

    /// # Safety
    ///
    /// The pointers must be valid at all offsets of the block, for its columns if the array has the lane axis.
    pub(super) unsafe fn run(&self, block: Block<'_>, input: *const u8, kernel: *const u8, output: *mut u8) {
        let Block { mut rows, runs, steps, columns, accumulate } = block;
        while !rows.is_empty() {
            let tile = (self.choose)(rows.len(), columns);
            let covered = if rows.len() < tile.rows { rows.len() } else { rows.len() - rows.len() % tile.rows };
            let tables = Tables { rows: &raw const rows[..covered], runs, steps, columns, accumulate };
            // SAFETY: the tables outlive the call, the tile suits the columns, and the caller guarantees the arrays.
            unsafe { (tile.entry)(&tables, input, kernel, output) };
            rows = &rows[covered..];
        }
    }
}

/// Which arrays have the lane axis, and so an element for each column. The others have one for all columns.
trait LaneLayout {
    const IN_INPUT: bool = true;
    const IN_KERNEL: bool = true;
    const IN_OUTPUT: bool = true;
}

struct AlongFilters;
struct AlongGroups;
struct AlongPlaces;
struct AlongFeatures;

impl LaneLayout for AlongFilters {
    const IN_INPUT: bool = false;
}

impl LaneLayout for AlongGroups {}

impl LaneLayout for AlongPlaces {
    const IN_KERNEL: bool = false;
}

impl LaneLayout for AlongFeatures {
    const IN_OUTPUT: bool = false;
}

fn tile<V: Vector, L: LaneLayout>(rows: usize, columns: usize) -> Tile {
    let (vectors, masked) = (columns.div_ceil(V::LANES), !columns.is_multiple_of(V::LANES));
    if const { V::REGISTERS >= 32 } {
        match vectors {
            4 => return tile_of_width::<V, L, 6, 4>(rows, masked),
            3 => return tile_of_width::<V, L, 8, 3>(rows, masked),
            2 => return tile_of_width::<V, L, 8, 2>(rows, masked),
            _ => {}
        }
    } else if vectors == 2 {
        return tile_of_width::<V, L, 6, 2>(rows, masked);
    }
    tile_of_width::<V, L, 8, 1>(rows, masked)
}

fn tile_of_width<V: Vector, L: LaneLayout, const TALL: usize, const VECTORS: usize>(rows: usize, masked: bool) -> Tile {
    if const { !L::IN_INPUT } {
        match (rows > SHORT, masked) {
            (true, true) => return Sums::<L, TALL, VECTORS, true>::tile::<V>(),
            (true, false) => return Sums::<L, TALL, VECTORS, false>::tile::<V>(),
            (false, _) => {}
        }
    }
    match rows {
        1 => Sums::<L, 1, VECTORS, true>::tile::<V>(),
        _ => Sums::<L, SHORT, VECTORS, true>::tile::<V>(),
    }
}

/// Tiles of `ROWS` by `VECTORS`, of which the last may be partial if `MASKED`.
struct Sums<L, const ROWS: usize, const VECTORS: usize, const MASKED: bool>(PhantomData<L>);

impl<L: LaneLayout, const ROWS: usize, const VECTORS: usize, const MASKED: bool> Kernel
    for Sums<L, ROWS, VECTORS, MASKED>
{
    type Arguments = Tables;

    #[inline(always)]
    unsafe fn run<V: Vector>(tables: &Tables, input: *const u8, kernel: *const u8, output: *mut u8) {
        let mask = last_vector_mask::<V>(tables.columns);
        // SAFETY: the caller guarantees the tables and what they point to, and the mask leaves out the other lanes.
        unsafe {
            for rows in (*tables.rows).chunks(ROWS) {
                // A tile that lacks rows repeats its last one.
                let mut inputs = [input; ROWS];
                for (row, start) in inputs.iter_mut().enumerate() {
                    *start = input.wrapping_offset(rows[row.min(rows.len() - 1)][0]);
                }
                let mut sums = [Row::<V, VECTORS, MASKED>::zero(); ROWS];
                for run in &*tables.runs {
                    let (term, weights) = (run.start[0], kernel.wrapping_offset(run.start[1]));
                    let mut feed = Tabulated { inputs, term, weights, steps: tables.steps, axis: PhantomData::<L> };
                    for _ in 0..run.length {
                        step(&mut sums, &mut feed, mask);
                    }
                }
                for (row, sums) in sums.iter().enumerate() {
                    let Some(&[_, offset]) = rows.get(row) else { continue };
                    Self::write(*sums, output.offset(offset), tables.accumulate, mask);
                }
            }
        }
    }
}

impl<L: LaneLayout, const ROWS: usize, const VECTORS: usize, const MASKED: bool> Sums<L, ROWS, VECTORS, MASKED> {
    fn tile<V: Vector>() -> Tile {
        Tile { rows: ROWS, entry: V::enter::<Self> }
    }

    #[inline(always)]
    unsafe fn write<V: Vector>(mut sums: Row<V, VECTORS, MASKED>, to: *mut u8, accumulate: bool, mask: V::Mask) {
        // SAFETY: the caller guarantees one row of the tile if the output has the lane axis, and else one element.
        unsafe {
            if L::IN_OUTPUT {
                if accumulate {
                    sums.add(&Row::load(to, true, mask));
                }
                sums.store(to, mask);
            } else {
                let (to, total) = (to.cast::<V::Element>(), sums.total());
                *to = if accumulate { *to + total } else { total };
            }
        }
    }
}

/// Feeds a tile with one run of terms, from rows whose places come from a table.
struct Tabulated<L, const ROWS: usize> {
    inputs: [*const u8; ROWS],
    /// The offset of this term from each of `inputs`.
    term: isize,
    weights: *const u8,
    steps: Offsets,
    axis: PhantomData<L>,
}

impl<L: LaneLayout, const ROWS: usize> Feed for Tabulated<L, ROWS> {
    const ROWS_ARE_WIDE: bool = L::IN_INPUT;
    const SHARED_IS_WIDE: bool = L::IN_KERNEL;

    #[inline(always)]
    fn row(&self, row: usize) -> *const u8 {
        self.inputs[row].wrapping_offset(self.term)
    }

    #[inline(always)]
    fn shared(&self) -> *const u8 {
        self.weights
    }

    #[inline(always)]
    fn advance(&mut self) {
        self.term = self.term.wrapping_add(self.steps[0]);
        self.weights = self.weights.wrapping_offset(self.steps[1]);
    }
}
