//! The routines, threads and collectives that code compiled by hlojit calls.
//!
//! A [`Cluster`] runs a compiled function once on each [`Device`]. That code reaches the runtime only
//! through the [`Symbol`] table: it splits loops over the device's [`Workers`], and runs steps that
//! were planned at compile time, each a [`Routine`]. The first [`Failure`] stops every device.

pub mod math;

mod abi;
mod assignment;
mod available_memory;
mod caller;
mod cluster;
mod collectives;
mod controls;
mod convolution;
mod device;
mod failure;
mod fft;
mod host;
mod host_memory;
mod linalg;
mod matmul;
mod parallel;
mod routine;
mod run_state;
mod shared;
mod simd;
mod sort;
mod sparse;
mod symbols;
mod sync;
mod target;
mod thresholds;
mod timeline;
mod wide;
mod workers;

pub use abi::{AbiType, Signature};
pub use assignment::{AssignmentError, DeviceAssignment};
pub use caller::Caller;
pub use cluster::{Cluster, ClusterConfig};
#[cfg(feature = "mpi")]
pub use collectives::mpi::{Job, JobError, Share};
pub use collectives::{
    AllReduce, Pattern, Peers, PointToPoint, RaggedAllToAll, RaggedShape, ReduceScatter, Shuffle, Site,
};
pub use controls::{Cancellation, Controls};
pub use convolution::{Convolution, ConvolutionShape, LaneAxis, SharedAxis, SpatialAxis, Strides};
pub use device::Device;
pub use failure::{Failure, Stall, panic_message};
pub use fft::{Fft, FftShape};
pub use host::{Host, HostStep};
pub use host_memory::{Buffer, Shortage};
pub use linalg::Linalg;
pub use matmul::{BatchAxis, Matmul, MatmulShape};
pub use routine::{Call, KernelFn, Routine, Tables};
pub use sort::{KeyWidth, Rows, SortByComparator, SortByKeys, TopK};
pub use sparse::{SparseElement, SparseProduct};
pub use symbols::Symbol;
pub use sync::{available_threads, lock};
pub use target::{Caches, Extensions, InstructionSet, Target};
pub use timeline::Timeline;
pub use wide::Extreme;
pub use workers::Workers;

/// The stack of each thread that the runtime starts: as much as a main thread usually has.
pub const STACK_BYTES: usize = 8 << 20;
