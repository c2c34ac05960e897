//! Calls the runtime's convolution. Operands stay where they are if their layout suits it, and are transposed if not.

use crate::graph::{Combiner, LibraryCall, NodeId, Operation, precision};
use crate::simplify::GraphBuilder;
use hlojit_ir::Dims;
use hlojit_ir::op::{BinaryOp, WindowAxis};
use hlojit_runtime::{Convolution, ConvolutionShape, LaneAxis, SharedAxis, SpatialAxis, Strides};

/// The shape, and the offsets of both operands.
pub(in crate::simplify) type ConvolutionKey = (ConvolutionShape, [usize; 2]);

/// Up to this many multiplications, generated code beats a call.
const MAX_INLINE_MULTIPLICATIONS: usize = 1024;

/// The lanes of the widest vector. The choice of an axis is the same on all machines.
const FULL_LANES: usize = 16;

/// The most taps for which the runtime may transpose the kernel itself, which bounds its scratch memory.
const MAX_PACKED_TAPS: usize = 1024;

/// An operand in memory.
struct Strided {
    base: NodeId,
    offset: usize,
    strides: Dims,
    /// The axes that run against memory. `offset` is at their last index.
    reversed: Dims,
}

impl Strided {
    fn is_unit(&self, axis: usize) -> bool {
        self.strides[axis] == 1
    }
}

/// The strides of an array whose axes lie in memory in `order`.
fn dense_strides(dims: &[usize], order: &[usize]) -> Dims {
    let (mut strides, mut stride) = (Dims::from_slice(dims), 1);
    for &axis in order.iter().rev() {
        strides[axis] = stride;
        stride *= dims[axis];
    }
    strides
}

fn with_last(order: impl IntoIterator<Item = usize>, last: usize) -> Dims {
    order.into_iter().filter(|&axis| axis != last).chain([last]).collect()
}

impl GraphBuilder {
    /// Convolves grouped operands into `dims`, unless generated code would be faster. `wanted` is the order in which
    /// the result's axes should lie in memory.
    pub(super) fn convolve_in_runtime(
        &mut self,
        [input, kernel]: [NodeId; 2],
        window: &[WindowAxis],
        dims: &[usize],
        wanted: &[usize],
    ) -> Option<NodeId> {
        let (rank, element) = (window.len(), self[input].element);
        let lanes = self.lane_axis([input, kernel], window, dims)?;
        let input_dims = self.dims(input);
        let [group, filter] = [rank + 1, rank + 2];
        let input = self.input_for(lanes, input, window);
        let kernel = self.kernel_for(lanes, kernel);
        let innermost = match lanes {
            LaneAxis::Filters => filter,
            LaneAxis::Groups => group,
            LaneAxis::Places => rank,
            LaneAxis::Features => wanted[rank + 2],
        };
        let order = with_last(wanted.iter().copied(), innermost);
        let output = dense_strides(dims, &order);

        let shared = |size, input, kernel, output| SharedAxis { size, strides: Strides { input, kernel, output } };
        let spatial = |(axis, window): (usize, &WindowAxis)| SpatialAxis {
            input_size: input_dims[axis + 1],
            taps: window.size,
            output_size: dims[axis + 1],
            stride: window.stride,
            padding: window.low,
            input_dilation: window.base_dilation,
            kernel_dilation: window.window_dilation,
            reversed: kernel.reversed.contains(&axis),
            strides: Strides { input: input.strides[axis + 1], kernel: kernel.strides[axis], output: output[axis + 1] },
        };
        let shape = ConvolutionShape {
            precision: precision(element),
            batch: shared(dims[0], input.strides[0], 0, output[0]),
            features: shared(input_dims[rank + 2], input.strides[rank + 2], kernel.strides[rank], 0),
            groups: shared(dims[group], input.strides[group], kernel.strides[group], output[group]),
            filters: shared(dims[filter], 0, kernel.strides[filter], output[filter]),
            spatial: window.iter().enumerate().map(spatial).collect(),
            lanes,
        };
        let key = (shape, [input.offset, kernel.offset]);
        let planned = self.convolutions.entry(key).or_insert_with_key(|(shape, offsets)| {
            // The graph adds up the partial results, so it must know already how many the routine will leave.
            let slices = Convolution::new(shape.clone(), self.target).slices();
            let input_offsets = offsets.map(|offset| offset * element.size()).to_vec();
            let call = LibraryCall::of("convolution", Operation::Convolution(shape.clone()));
            (LibraryCall { input_offsets, ..call }.into(), slices)
        });
        let (call, slices) = planned.clone();

        let stored: Dims = order.iter().map(|&axis| dims[axis]).collect();
        let sliced = Dims::from_slice(&[slices, dims.iter().product()]);
        let mut sums = self.library(call, &[input.base, kernel.base], &[(element, sliced)])[0];
        if slices > 1 {
            let zero = self.scalar(element, 0);
            sums = self.reduce(&[sums], &[zero], &[0], &Combiner::Simple(BinaryOp::Add))[0];
        }
        let sums = self.reshape(sums, &stored);
        Some(self.broadcast(sums, &order, dims))
    }

    /// The axis that keeps the most lanes busy, if the runtime is worth calling.
    fn lane_axis(&self, [input, kernel]: [NodeId; 2], window: &[WindowAxis], dims: &[usize]) -> Option<LaneAxis> {
        let rank = window.len();
        let multiplications = dims[..=rank].iter().product::<usize>().saturating_mul(self[kernel].count());
        if !self[input].element.is_float() || multiplications <= MAX_INLINE_MULTIPLICATIONS {
            return None;
        }
        let places = window.last().filter(|axis| axis.stride == 1 && axis.base_dilation == 1).map_or(0, |axis| {
            if Convolution::vectorises_borders(axis.size, axis.window_dilation, dims[rank]) {
                return dims[rank];
            }
            // Only windows that lie wholly within the input have the same taps as their neighbours.
            self[input].dims[rank].saturating_sub((axis.size - 1) * axis.window_dilation).min(dims[rank])
        });
        // A vector of filters shares each load of the input. The other kinds do not, and may need a transposition.
        let weight = |axis: usize| if self.in_place(input).is_unit(axis) { 2 } else { 1 };
        // It takes several vectors of features to pay for each sum across the lanes.
        let features = if self.in_place(input).is_unit(rank + 2) { self[input].dims[rank + 2] / 4 } else { 0 };
        let candidates = [
            (LaneAxis::Places, places, weight(rank)),
            (LaneAxis::Groups, dims[rank + 1], weight(rank + 1)),
            (LaneAxis::Features, features, 2),
            (LaneAxis::Filters, dims[rank + 2], 4),
        ];
        let useful = candidates.into_iter().filter(|&(_, size, _)| size > 1);
        useful.max_by_key(|&(_, size, weight)| size.min(FULL_LANES) * weight).map(|(axis, ..)| axis)
    }

    /// Takes `[batch, places..., group, feature]`.
    fn input_for(&mut self, lanes: LaneAxis, input: NodeId, window: &[WindowAxis]) -> Strided {
        let last_place = window.len();
        let group = window.len() + 1;
        let feature = window.len() + 2;
        let innermost = match lanes {
            LaneAxis::Filters | LaneAxis::Features => feature,
            LaneAxis::Groups => group,
            LaneAxis::Places => last_place,
        };
        // For filters, it is enough that either the rows of a tile or long runs of its terms share cache lines.
        let has_long_runs = self[input].dims[feature] <= 2 * window.last().map_or(1, |axis| axis.size);
        let found = self.in_place(input);
        let suits = found.is_unit(innermost) || lanes == LaneAxis::Filters && (found.is_unit(0) || has_long_runs);
        if suits && found.reversed.is_empty() { found } else { self.copied(input, innermost) }
    }

    /// Takes `[taps..., feature, group, filter]`.
    fn kernel_for(&mut self, lanes: LaneAxis, kernel: NodeId) -> Strided {
        let rank = self[kernel].dims.len() - 3;
        let feature = rank;
        let group = rank + 1;
        let filter = rank + 2;
        let can_pack = self[kernel].dims[..rank].iter().product::<usize>() <= MAX_PACKED_TAPS;
        let found = self.in_place(kernel);
        let (suits, innermost) = match lanes {
            LaneAxis::Filters => (found.is_unit(filter) || found.is_unit(feature) && can_pack, filter),
            LaneAxis::Groups => (found.is_unit(group), group),
            LaneAxis::Places => (true, filter),
            LaneAxis::Features => (found.is_unit(feature), feature),
        };
        if suits && found.reversed.iter().all(|&axis| axis < rank) { found } else { self.copied(kernel, innermost) }
    }

    /// A view as strides in the array behind it.
    fn in_place(&self, operand: NodeId) -> Strided {
        let (base, view) = self.as_view(operand);
        let (first, strides) = view.strides(&self[base].dims);
        let reversed: Dims = (0..strides.len()).filter(|&axis| strides[axis] < 0).collect();
        let back: i64 = reversed.iter().map(|&axis| strides[axis] * (self[operand].dims[axis] as i64 - 1)).sum();
        let strides = strides.iter().map(|stride| stride.unsigned_abs() as usize).collect();
        Strided { base, offset: (first + back) as usize, strides, reversed }
    }

    /// A dense copy with one axis moved to the end.
    fn copied(&mut self, operand: NodeId, innermost: usize) -> Strided {
        let order = with_last(0..self[operand].dims.len(), innermost);
        let strides = dense_strides(&self[operand].dims, &order);
        Strided { base: self.transpose(operand, &order), offset: 0, strides, reversed: Dims::new() }
    }
}
