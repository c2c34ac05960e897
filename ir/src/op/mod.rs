//! Typed operations. Operands come in the order of XLA's operation semantics.

/// Declares an enum whose variants each have one spelling in HLO text.
macro_rules! keywords {
    ($(#[$doc:meta])* $type:ident { $($variant:ident $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $type {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl $type {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The spelling in HLO text.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The variant with this spelling in HLO text.
            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

mod attributes;
mod callees;
mod collective;
mod elementwise;
mod opcode;

pub use attributes::*;
pub use collective::*;
pub use elementwise::*;

use crate::{Array, ComputationId, Dims, Module};
use std::sync::Arc;

/// What an instruction computes, with the attributes that affect the result.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "variants and fields carry the names of XLA's opcodes and attributes")]
pub enum Op {
    Parameter(usize),
    /// The arrays of the literal, depth first; `None` if a dump left the literal out (`{...}`).
    Constant(Option<Vec<Arc<Array>>>),
    Iota {
        axis: usize,
    },

    Unary(UnaryOp),
    Binary(BinaryOp),
    Compare(Comparison),
    Select,
    Clamp,
    /// `a * b + c`, rounded once.
    Fma,
    Convert,
    BitcastConvert,
    StochasticConvert,
    ReducePrecision {
        exponent_bits: u32,
        mantissa_bits: u32,
    },
    Map {
        body: ComputationId,
    },

    Broadcast {
        axes: Dims,
    },
    Reshape,
    DynamicReshape,
    Bitcast,
    Copy,
    Transpose {
        permutation: Dims,
    },
    Reverse {
        axes: Dims,
    },
    /// `shuffle` in its one mode: along each of `axes`, the element at its shift becomes the first.
    Rotate {
        axes: Dims,
        shifts: Vec<i64>,
    },
    Slice(Vec<SliceRange>),
    Pad(Vec<Padding>),
    Concatenate {
        axis: usize,
    },
    DynamicSlice {
        sizes: Dims,
    },
    DynamicUpdateSlice,
    Gather {
        axes: Box<IndexingAxes>,
        slice_sizes: Dims,
    },
    Scatter {
        axes: Box<IndexingAxes>,
        combiner: ComputationId,
    },
    GetDimensionSize {
        axis: usize,
    },
    SetDimensionSize {
        axis: usize,
    },

    Reduce {
        axes: Dims,
        combiner: ComputationId,
    },
    ReduceWindow {
        window: Vec<WindowAxis>,
        combiner: ComputationId,
    },
    SelectAndScatter {
        window: Vec<WindowAxis>,
        select: ComputationId,
        scatter: ComputationId,
    },
    Scan(Scan),
    Sort {
        axis: usize,
        comparator: ComputationId,
    },
    TopK {
        k: usize,
        largest: bool,
    },

    Dot(Box<DotAxes>),
    ScaledDot(Box<DotAxes>),
    RaggedDot(Box<RaggedDotAxes>),
    Convolution(Box<Convolution>),
    Fft {
        kind: FftKind,
        lengths: Dims,
    },
    Cholesky {
        lower: bool,
    },
    TriangularSolve(TriangularSolve),
    BatchNorm {
        kind: BatchNormKind,
        epsilon: f32,
        feature_axis: usize,
    },

    Rng(RngDistribution),
    RngBitGenerator(RngAlgorithm),
    RngGetAndUpdateState {
        delta: i64,
    },

    Tuple,
    GetTupleElement(usize),
    Call(ComputationId),
    Fusion(ComputationId),
    While {
        condition: ComputationId,
        body: ComputationId,
    },
    /// With a `pred` selector, the first branch is the true one.
    Conditional {
        branches: Vec<ComputationId>,
    },
    CustomCall(Box<CustomCall>),

    AfterAll,
    AddDependency,
    OptimizationBarrier,
    Domain,
    CopyStart,
    CopyDone,
    AsyncStart(ComputationId),
    AsyncUpdate,
    AsyncDone,
    Infeed,
    Outfeed,

    ReplicaId,
    PartitionId,
    Collective(Box<Collective>),
    /// `all-reduce-start`, `all-gather-start` or `collective-permute-start`.
    CollectiveStart(Box<Collective>),
    CollectiveDone(AsyncCollective),
    Transfer {
        kind: TransferKind,
        channel_id: Option<u64>,
        is_host_transfer: bool,
    },

    // The rest are internal. `hlojit-partition` makes them, and no text spells them.
    /// A region of JAX's `shard_map`. Runs the module once on each of its partitions, with the same operands, and
    /// stacks each result along a new first axis.
    ShardMap(Arc<Module>),
    /// Sends its operand, if it has one, to another device of a placed module, without waiting.
    SendTo {
        device: usize,
        channel: u32,
    },
    /// Waits for the [`Op::SendTo`] with this channel.
    ReceiveFrom {
        device: usize,
        channel: u32,
    },
}
