//! The name of each operation.

use super::{AsyncCollective, CollectiveKind, Op};

impl Op {
    /// The opcode in HLO text, or a name for messages if the op is internal.
    pub fn opcode(&self) -> &'static str {
        match self {
            Self::Parameter(_) => "parameter",
            Self::Constant(_) => "constant",
            Self::Iota { .. } => "iota",
            Self::Unary(op) => op.name(),
            Self::Binary(op) => op.name(),
            Self::Compare(_) => "compare",
            Self::Select => "select",
            Self::Clamp => "clamp",
            Self::Fma => "fma",
            Self::Convert => "convert",
            Self::BitcastConvert => "bitcast-convert",
            Self::StochasticConvert => "stochastic-convert",
            Self::ReducePrecision { .. } => "reduce-precision",
            Self::Map { .. } => "map",
            Self::Broadcast { .. } => "broadcast",
            Self::Reshape => "reshape",
            Self::DynamicReshape => "dynamic-reshape",
            Self::Bitcast => "bitcast",
            Self::Copy => "copy",
            Self::Transpose { .. } => "transpose",
            Self::Reverse { .. } => "reverse",
            Self::Slice(_) => "slice",
            Self::Pad(_) => "pad",
            Self::Concatenate { .. } => "concatenate",
            Self::DynamicSlice { .. } => "dynamic-slice",
            Self::DynamicUpdateSlice => "dynamic-update-slice",
            Self::Gather { .. } => "gather",
            Self::Scatter { .. } => "scatter",
            Self::GetDimensionSize { .. } => "get-dimension-size",
            Self::SetDimensionSize { .. } => "set-dimension-size",
            Self::Reduce { .. } => "reduce",
            Self::ReduceWindow { .. } => "reduce-window",
            Self::SelectAndScatter { .. } => "select-and-scatter",
            Self::Sort { .. } => "sort",
            Self::TopK { .. } => "topk",
            Self::Scan(_) => "scan",
            Self::Rotate { .. } => "shuffle",
            Self::ScaledDot(_) => "scaled-dot",
            Self::Dot(_) => "dot",
            Self::RaggedDot(_) => "ragged-dot",
            Self::Convolution(_) => "convolution",
            Self::Fft { .. } => "fft",
            Self::Cholesky { .. } => "cholesky",
            Self::TriangularSolve(_) => "triangular-solve",
            Self::BatchNorm { kind, .. } => kind.name(),
            Self::Rng(_) => "rng",
            Self::RngBitGenerator(_) => "rng-bit-generator",
            Self::RngGetAndUpdateState { .. } => "rng-get-and-update-state",
            Self::Tuple => "tuple",
            Self::GetTupleElement(_) => "get-tuple-element",
            Self::Call(_) => "call",
            Self::Fusion(_) => "fusion",
            Self::While { .. } => "while",
            Self::Conditional { .. } => "conditional",
            Self::CustomCall(_) => "custom-call",
            Self::ShardMap(_) => "shard-map",
            Self::AfterAll => "after-all",
            Self::AddDependency => "add-dependency",
            Self::OptimizationBarrier => "opt-barrier",
            Self::Domain => "domain",
            Self::CopyStart => "copy-start",
            Self::CopyDone => "copy-done",
            Self::AsyncStart(_) => "async-start",
            Self::AsyncUpdate => "async-update",
            Self::AsyncDone => "async-done",
            Self::Infeed => "infeed",
            Self::Outfeed => "outfeed",
            Self::ReplicaId => "replica-id",
            Self::PartitionId => "partition-id",
            Self::Collective(collective) => collective.kind.opcode(),
            Self::CollectiveStart(collective) => match collective.kind.asynchronous() {
                Some(AsyncCollective::AllReduce) => "all-reduce-start",
                Some(AsyncCollective::AllGather) => "all-gather-start",
                Some(AsyncCollective::Permute) => "collective-permute-start",
                None => collective.kind.opcode(),
            },
            Self::CollectiveDone(kind) => kind.name(),
            Self::Transfer { kind, .. } => kind.name(),
            Self::SendTo { .. } => "send",
            Self::ReceiveFrom { .. } => "recv",
        }
    }
}

impl CollectiveKind {
    /// The opcode of the synchronous form.
    pub fn opcode(self) -> &'static str {
        match self {
            Self::AllReduce { .. } => "all-reduce",
            Self::Reduce { .. } => "collective-reduce",
            Self::ReduceScatter { .. } => "reduce-scatter",
            Self::AllGather { .. } => "all-gather",
            Self::AllToAll { .. } => "all-to-all",
            Self::RaggedAllToAll => "ragged-all-to-all",
            Self::Permute => "collective-permute",
            Self::Broadcast => "collective-broadcast",
        }
    }

    /// The opcode that ends this collective, if it has start and done opcodes of its own.
    pub(crate) fn asynchronous(self) -> Option<AsyncCollective> {
        match self {
            Self::AllReduce { .. } => Some(AsyncCollective::AllReduce),
            Self::AllGather { .. } => Some(AsyncCollective::AllGather),
            Self::Permute => Some(AsyncCollective::Permute),
            Self::Reduce { .. }
            | Self::ReduceScatter { .. }
            | Self::AllToAll { .. }
            | Self::RaggedAllToAll
            | Self::Broadcast => None,
        }
    }
}
