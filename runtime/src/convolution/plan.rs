//! Chooses the order of the loops, the blocks and the packing. All of it follows from the shape and the target
//! alone, and it fixes the order of every sum.
//!
//! The target reaches that order in four ways. Each is there for speed.
//!
//! - `slices` follows the estimated time, so narrower vectors may get more of them.
//! - `block_features` follows the width of a tile and the second-level cache.
//! - Whether to pack follows the same two. Packing joins runs of terms, which moves the ends of the passes over them.
//! - With the lanes along the features, each lane has a partial sum.

use super::long_windows::{self, Blocks};
use super::segments::{Segment, segments};
use super::shape::{ConvolutionShape, LaneAxis, SharedAxis, Strides};
use super::tiles::{ROW_UNIT, Tiles};
use crate::matmul::Packer;
use crate::simd::{CACHE_LINE, CompiledKernel, MAX_LANES, Vector, WithVector};
use crate::target::Caches;
use crate::thresholds::{MAX_CHAIN, TASK_CYCLES};

/// The most slices of the features. Each costs a pass over the result, even on one thread.
const MAX_SLICES: usize = 8;

/// The most memory for the results of all the slices, so that they are still in a cache when they are added up.
const MAX_SLICE_BYTES: usize = 1 << 20;

/// Sizes that depend on the machine.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tuning {
    /// The bytes of the block of the kernel that stays in the second-level cache.
    pub block_bytes: usize,
    /// About the most terms that one lane adds in a row.
    pub depth: usize,
    /// The least work that is worth handing to a thread, in cycles.
    pub task_cycles: usize,
}

impl Tuning {
    pub(super) fn new(caches: Caches) -> Self {
        // Under a third of the cache, since the rows of the input that the taps meet again must stay there too.
        Self { block_bytes: caches.usable_l2_bytes() / 16 * 5, depth: MAX_CHAIN, task_cycles: TASK_CYCLES }
    }
}

/// A loop over rows or terms.
#[derive(Clone, Copy, Debug)]
pub(super) enum Axis {
    /// The batch among rows, and the features among terms.
    Shared,
    Spatial(usize),
}

/// An axis that stands for none.
const SINGLE: SharedAxis = SharedAxis { size: 1, strides: Strides { input: 0, kernel: 0, output: 0 } };

#[derive(Debug)]
pub(super) struct Plan {
    /// With strides in bytes, and the kernel as the tiles read it.
    pub shape: ConvolutionShape,
    /// The number of blocks and their kernel, if those take the place of segments and tiles.
    pub long_windows: Option<(usize, CompiledKernel<Blocks>)>,
    /// For each spatial axis.
    pub segments: Vec<Vec<Segment>>,
    /// Innermost first.
    pub row_order: Vec<Axis>,
    pub term_order: Vec<Axis>,
    /// The groups and the filters, counted in tiles where they run along the lanes. Strides are those of the buffers.
    pub panels: [SharedAxis; 2],
    pub packing: Option<Packing>,
    /// The most features in a block.
    pub block_features: usize,
    /// The parts of the features that are summed apart. A small result with long sums has little other work to share.
    pub slices: usize,
    pub output_bytes: usize,
    /// A rough time on one core.
    pub cycles: usize,
    pub tiles: Tiles,
    pub tuning: Tuning,
}

/// How a thread copies a block of the kernel, to make the filters of a tile adjacent and its terms consecutive.
#[derive(Debug)]
pub(super) struct Packing {
    pub packer: Packer,
    /// The elements from one term of the copy to the next.
    pub pitch: usize,
    /// For each of `term_order`: its size, and its strides in the kernel and in the copy.
    pub axes: Vec<(usize, [usize; 2])>,
    /// The stride of the features in the kernel.
    pub feature_stride: usize,
    pub bytes: usize,
}

pub(super) struct Planner {
    pub shape: ConvolutionShape,
    pub tuning: Tuning,
}

impl WithVector for Planner {
    type Output = Plan;

    fn apply<V: Vector>(self) -> Plan {
        let Self { mut shape, tuning } = self;
        let (tiles, element_bytes) = (Tiles::new::<V>(shape.lanes), size_of::<V::Element>());
        let shared = [&mut shape.batch, &mut shape.features, &mut shape.groups, &mut shape.filters];
        let spatial = shape.spatial.iter_mut().map(|axis| &mut axis.strides);
        for Strides { input, kernel, output } in shared.into_iter().map(|axis| &mut axis.strides).chain(spatial) {
            [input, kernel, output].into_iter().for_each(|stride| *stride *= element_bytes);
        }

        let long_windows =
            long_windows::count::<V>(&shape).map(|count| (count, V::enter::<Blocks> as CompiledKernel<Blocks>));
        let cut = |axis| if long_windows.is_some() { Vec::new() } else { segments(axis) };
        let mut segments: Vec<_> = shape.spatial.iter().map(cut).collect();
        let (panels, columns) = match shape.lanes {
            LaneAxis::Filters => ([in_tiles(shape.filters, tiles.width), shape.groups], shape.filters.size),
            LaneAxis::Groups => ([in_tiles(shape.groups, tiles.width), shape.filters], shape.groups.size),
            LaneAxis::Features => ([shape.filters, shape.groups], shape.features.size),
            LaneAxis::Places => {
                let last = segments.last_mut().expect("the lanes run along a spatial axis");
                *last = last.iter().flat_map(|segment| segment.strips(tiles.width)).collect();
                ([shape.filters, shape.groups], 1)
            }
        };

        let (features, taps) = (shape.features.size, shape.taps());
        let outputs = shape.rows() * shape.groups.size * shape.filters.size;
        let holes = shape.spatial.iter().fold(1_usize, |holes, axis| holes.saturating_mul(axis.input_dilation));
        // A core takes two multiply-adds in a cycle, of as many lanes as the columns fill.
        let cycles = (outputs / V::LANES.min(columns.max(4))).saturating_mul((features * taps / holes).max(1)) / 2;
        // A slice must be long enough to pay for its pass, and longer where there are rows to share instead.
        let least_terms = (8 * shape.rows()).clamp(2 * tuning.depth, 16 * tuning.depth);
        let slices = (MAX_SLICE_BYTES / (outputs * element_bytes))
            .min(features * taps / least_terms)
            .min(cycles / tuning.task_cycles)
            .min(features);
        let slices = if long_windows.is_some() { 1 } else { 1 << slices.clamp(1, MAX_SLICES).ilog2() };

        let pitch = columns.min(tiles.width).next_multiple_of(V::LANES);
        let feature_bytes = taps * pitch * element_bytes;
        let block_features = match shape.lanes {
            LaneAxis::Features => tiles.width,
            LaneAxis::Filters | LaneAxis::Groups | LaneAxis::Places => {
                even_part(features.div_ceil(slices), tuning.block_bytes / feature_bytes)
            }
        };
        let term_order = loop_order(&shape, shape.features, |axis| shape.spatial[axis].taps);
        let row_order = loop_order(&shape, shape.batch, |axis| shape.spatial[axis].output_size);

        // In place, a tile's share of a wide kernel would crowd into a few sets of the cache.
        let pays = columns > tiles.width && feature_bytes <= tuning.block_bytes && shape.rows() >= ROW_UNIT;
        let is_scattered = columns > 1 && shape.filters.strides.kernel != element_bytes;
        let packing = (shape.lanes == LaneAxis::Filters && (pays || is_scattered))
            .then(|| pack::<V>(&mut shape, &term_order, block_features, pitch));
        let output_bytes = outputs * element_bytes;
        Plan {
            shape,
            long_windows,
            segments,
            row_order,
            term_order,
            panels,
            packing,
            block_features,
            slices,
            output_bytes,
            cycles,
            tiles,
            tuning,
        }
    }
}

fn in_tiles(SharedAxis { size, strides }: SharedAxis, width: usize) -> SharedAxis {
    if size <= width {
        return SINGLE;
    }
    let Strides { input, kernel, output } = strides;
    let strides = Strides { input: input * width, kernel: kernel * width, output: output * width };
    SharedAxis { size: size.div_ceil(width), strides }
}

/// Follows the input's memory. Axes of size 1 go outside.
fn loop_order(shape: &ConvolutionShape, shared: SharedAxis, spatial_size: impl Fn(usize) -> usize) -> Vec<Axis> {
    let mut order: Vec<_> = (0..shape.spatial.len()).map(Axis::Spatial).chain([Axis::Shared]).collect();
    order.sort_by_key(|&axis| match axis {
        Axis::Shared => (shared.size == 1, shared.strides.input),
        Axis::Spatial(axis) => (spatial_size(axis) == 1, shape.spatial[axis].strides.input),
    });
    order
}

/// The size that cuts `total` into the fewest nearly equal parts of about `limit`, in whole vectors if it is long.
fn even_part(total: usize, limit: usize) -> usize {
    let part = total.div_ceil(total.div_ceil(limit.max(1)));
    if part > 2 * MAX_LANES { part.next_multiple_of(MAX_LANES).min(total) } else { part }
}

/// Plans the copy of a block, and gives `shape` the strides of the copy.
fn pack<V: Vector>(shape: &mut ConvolutionShape, order: &[Axis], features: usize, pitch: usize) -> Packing {
    let feature_stride = shape.features.strides.kernel;
    let mut bytes = pitch * size_of::<V::Element>();
    let mut axes = Vec::new();
    for &axis in order {
        let (size, strides) = match axis {
            Axis::Shared => (features, &mut shape.features.strides),
            Axis::Spatial(axis) => (shape.spatial[axis].taps, &mut shape.spatial[axis].strides),
        };
        axes.push((size, [std::mem::replace(&mut strides.kernel, bytes), bytes]));
        bytes *= size;
    }
    let (_, [inner_stride, _]) = axes[0];
    let packer = Packer::new::<V>(shape.filters.strides.kernel, inner_stride);
    Packing { packer, pitch, axes, feature_stride, bytes: bytes.next_multiple_of(CACHE_LINE) }
}
