//! The description of a convolution. Every size is at least 1.

use crate::precision::Precision;

/// The elements from one index of an axis to the next, in each array. An array without the axis has 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Strides {
    /// In the input.
    pub input: usize,
    /// In the kernel.
    pub kernel: usize,
    /// In the output.
    pub output: usize,
}

/// An axis that has the same size in the arrays that share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SharedAxis {
    /// The number of indices.
    pub size: usize,
    /// Where they are in memory.
    pub strides: Strides,
}

/// An axis along which the kernel slides.
///
/// Tap `t` of output place `p` reads the input at `(p * stride + t * kernel_dilation - padding) / input_dilation`,
/// and adds nothing unless that is a whole number below `input_size`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SpatialAxis {
    /// The places of the input.
    pub input_size: usize,
    /// The places of the kernel.
    pub taps: usize,
    /// The places of the output.
    pub output_size: usize,
    /// The distance between windows.
    pub stride: usize,
    /// The distance from the first window to the input's first place.
    pub padding: i64,
    /// The distance between the input's places.
    pub input_dilation: usize,
    /// The distance between taps.
    pub kernel_dilation: usize,
    /// Whether the first tap is the kernel's last place.
    pub reversed: bool,
    /// Where the places are in memory.
    pub strides: Strides,
}

/// The axis that runs along the lanes of a vector. If the output has it, its stride there must be 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaneAxis {
    /// The filters of one group. Unless their stride in the kernel is 1, each thread needs scratch memory for a few
    /// vectors for each tap.
    Filters,
    /// The groups, whose stride must be 1 in all arrays.
    Groups,
    /// The last spatial axis, whose `stride`, `input_dilation` and stride in the input must be 1.
    Places,
    /// The features, whose stride must be 1 in the input and the kernel. Each result takes a sum across the lanes.
    Features,
}

/// The sizes and layouts of a convolution.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConvolutionShape {
    /// The type of the operands, the sums and the result.
    pub precision: Precision,
    /// An axis of the input and the output.
    pub batch: SharedAxis,
    /// The axis of the input and the kernel that is summed over.
    pub features: SharedAxis,
    /// An axis of all three arrays.
    pub groups: SharedAxis,
    /// An axis of the kernel and the output: the output features of one group.
    pub filters: SharedAxis,
    /// The axes of the window.
    pub spatial: Vec<SpatialAxis>,
    /// The axis to vectorise.
    pub lanes: LaneAxis,
}

impl ConvolutionShape {
    /// The places of the output, over the whole batch.
    pub(super) fn rows(&self) -> usize {
        self.batch.size * self.spatial.iter().map(|axis| axis.output_size).product::<usize>()
    }

    pub(super) fn taps(&self) -> usize {
        self.spatial.iter().map(|axis| axis.taps).product()
    }
}
