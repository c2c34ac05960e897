//! The attributes of array operations.

use crate::{ComputationId, Dims};

/// The part of one axis that `slice` keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SliceRange {
    /// The first index.
    pub start: usize,
    /// The index at which to stop.
    pub limit: usize,
    /// The distance between kept indices.
    pub stride: usize,
}

/// What `pad` adds to one axis. Negative edges remove elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Padding {
    /// Elements before the first.
    pub low: i64,
    /// Elements after the last.
    pub high: i64,
    /// Elements between neighbours.
    pub interior: usize,
}

/// How a window moves along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WindowAxis {
    /// The number of elements in the window.
    pub size: usize,
    /// The distance between windows.
    pub stride: usize,
    /// Padding before the dilated operand.
    pub low: i64,
    /// Padding after the dilated operand.
    pub high: i64,
    /// The distance between the operand's elements (`lhs_dilate`).
    pub base_dilation: usize,
    /// The distance between the window's elements (`rhs_dilate`).
    pub window_dilation: usize,
    /// Whether a convolution reads its kernel backwards (`rhs_reversal`).
    pub reversed: bool,
}

/// How `gather` and `scatter` pair an operand, an array of start indices, and an array of windows (the result of a
/// gather, the updates of a scatter).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct IndexingAxes {
    /// The axes of the windows array that run within a window: `offset_dims`, `update_window_dims`.
    pub window_axes: Dims,
    /// The operand axes that a window omits: `collapsed_slice_dims`, `inserted_window_dims`.
    pub collapsed_axes: Dims,
    /// The operand axis of each component of a start index: `start_index_map`, `scatter_dims_to_operand_dims`.
    pub indexed_axes: Dims,
    /// `operand_batching_dims`, `input_batching_dims`.
    pub operand_batch_axes: Dims,
    /// `start_indices_batching_dims`, `scatter_indices_batching_dims`.
    pub index_batch_axes: Dims,
    /// The axis of the indices that holds components; their rank if it is implied.
    pub index_vector_axis: usize,
}

/// The attributes of `scan`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scan {
    /// The axis of the inputs and outputs that the steps run along.
    pub axis: usize,
    /// How many of the last operands, and of the last results, pass from step to step.
    pub carries: usize,
    /// Whether the first step is at the end of the axis.
    pub is_reverse: bool,
    /// Takes a slice of each input and the carries, and returns a slice of each output and the next carries.
    pub body: ComputationId,
}

/// The axes that `dot` pairs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DotAxes {
    /// `lhs_batch_dims`.
    pub lhs_batch: Dims,
    /// `rhs_batch_dims`.
    pub rhs_batch: Dims,
    /// `lhs_contracting_dims`.
    pub lhs_contracting: Dims,
    /// `rhs_contracting_dims`.
    pub rhs_contracting: Dims,
}

/// The axes that `ragged-dot` pairs and groups.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RaggedDotAxes {
    /// The batch and contracting axes.
    pub dot: DotAxes,
    /// `lhs_ragged_dims`.
    pub lhs_ragged: Dims,
    /// `rhs_group_dims`.
    pub rhs_group: Dims,
}

/// The roles of the axes of one array of a convolution.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConvolutionAxes {
    /// The batch axis (`b`), or the kernel's output feature axis (`o`).
    pub outer: usize,
    /// The feature axis (`f`), or the kernel's input feature axis (`i`).
    pub feature: usize,
    /// The spatial axes, in the window's order.
    pub spatial: Dims,
}

/// The attributes of `convolution`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Convolution {
    /// One entry per spatial axis.
    pub window: Vec<WindowAxis>,
    /// The axes of the first operand.
    pub input: ConvolutionAxes,
    /// The axes of the second operand.
    pub kernel: ConvolutionAxes,
    /// The axes of the result.
    pub output: ConvolutionAxes,
    /// `feature_group_count`.
    pub feature_groups: usize,
    /// `batch_group_count`.
    pub batch_groups: usize,
}

/// The attributes of `triangular-solve`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TriangularSolve {
    /// Whether the matrix multiplies the unknown from the left.
    pub left_side: bool,
    /// Whether the lower triangle holds the matrix.
    pub lower: bool,
    /// Whether the diagonal is taken to be all ones.
    pub unit_diagonal: bool,
    /// What is done to the matrix first.
    pub transpose: Transposition,
}

/// The attributes of `custom-call`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CustomCall {
    /// The name of the function.
    pub target: Box<str>,
    /// `backend_config`, as written.
    pub config: Option<Box<str>>,
    /// `operand_layout_constraints`: the shapes of the operands, with the layouts in which the function takes them.
    pub operand_layouts: Option<Vec<crate::Shape>>,
    /// `custom_call_has_side_effect`.
    pub has_side_effect: bool,
    /// `called_computations` or `to_apply`.
    pub computations: Vec<ComputationId>,
}

keywords! {
    /// What `triangular-solve` does to its matrix.
    Transposition { None "NO_TRANSPOSE", Transpose "TRANSPOSE", Adjoint "ADJOINT", }
}

keywords! {
    /// The direction and domain of a Fourier transform.
    FftKind { Forward "FFT", Inverse "IFFT", RealForward "RFFT", RealInverse "IRFFT", }
}

keywords! {
    /// The batch normalisation opcodes.
    BatchNormKind { Training "batch-norm-training", Inference "batch-norm-inference", Gradient "batch-norm-grad", }
}

keywords! {
    /// What `rng` draws from.
    RngDistribution { Uniform "rng_uniform", Normal "rng_normal", }
}

keywords! {
    /// The generator behind `rng-bit-generator`.
    RngAlgorithm { Default "rng_default", ThreeFry "rng_three_fry", Philox "rng_philox", }
}
