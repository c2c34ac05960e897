//! The name of each operation, and the computations that it calls.

use super::{AsyncCollective, CollectiveKind, Op, Scan};
use crate::ComputationId;
use smallvec::{SmallVec, smallvec};

/// Lists the computations that an op calls, borrowed in the way that the op is.
macro_rules! called_computations {
    ($op:expr, $($borrow:tt)+) => {
        match $op {
            Op::Map { body: callee }
            | Op::Scatter { combiner: callee, .. }
            | Op::Reduce { combiner: callee, .. }
            | Op::ReduceWindow { combiner: callee, .. }
            | Op::Sort { comparator: callee, .. }
            | Op::Scan(Scan { body: callee, .. })
            | Op::Call(callee)
            | Op::Fusion(callee)
            | Op::AsyncStart(callee) => smallvec![callee],
            Op::SelectAndScatter { select, scatter, .. } => smallvec![select, scatter],
            Op::While { condition, body } => smallvec![condition, body],
            Op::Conditional { branches } => branches.into_iter().collect(),
            Op::CustomCall(call) => ($($borrow)+ call.computations).into_iter().collect(),
            Op::Collective(collective) | Op::CollectiveStart(collective) => match $($borrow)+ collective.kind {
                CollectiveKind::AllReduce { combiner } | CollectiveKind::Reduce { combiner }
                | CollectiveKind::ReduceScatter { combiner, .. } => {
                    smallvec![combiner]
                }
                CollectiveKind::AllGather { .. } | CollectiveKind::AllToAll { .. } | CollectiveKind::RaggedAllToAll
                | CollectiveKind::Permute | CollectiveKind::Broadcast => SmallVec::new(),
            },
            Op::Parameter(_) | Op::Constant(_) | Op::Iota { .. } | Op::Unary(_) | Op::Binary(_) | Op::Compare(_)
            | Op::Select | Op::Clamp | Op::Convert | Op::BitcastConvert | Op::StochasticConvert
            | Op::ReducePrecision { .. } | Op::Broadcast { .. } | Op::Reshape | Op::DynamicReshape | Op::Bitcast
            | Op::Copy | Op::Transpose { .. } | Op::Reverse { .. } | Op::Slice(_) | Op::Pad(_)
            | Op::Concatenate { .. } | Op::DynamicSlice { .. } | Op::DynamicUpdateSlice | Op::Gather { .. }
            | Op::GetDimensionSize { .. } | Op::SetDimensionSize { .. } | Op::TopK { .. } | Op::Dot(_)
            | Op::RaggedDot(_) | Op::Convolution(_) | Op::Fft { .. } | Op::Cholesky { .. } | Op::TriangularSolve(_)
            | Op::BatchNorm { .. } | Op::Rng(_) | Op::RngBitGenerator(_) | Op::RngGetAndUpdateState { .. }
            | Op::Tuple | Op::GetTupleElement(_) | Op::AfterAll | Op::AddDependency | Op::OptimizationBarrier
            | Op::Domain | Op::CopyStart | Op::CopyDone | Op::AsyncUpdate | Op::AsyncDone | Op::Infeed | Op::Outfeed
            | Op::ReplicaId | Op::PartitionId | Op::CollectiveDone(_) | Op::Transfer { .. } | Op::Rotate { .. }
            | Op::ScaledDot(_) | Op::ShardMap(_) | Op::SendTo { .. } | Op::ReceiveFrom { .. } => SmallVec::new(),
        }
    };
}

impl Op {
    /// The computations that this op calls, in the order of its fields.
    pub fn computations(&self) -> impl Iterator<Item = ComputationId> + use<> {
        let callees: SmallVec<[&ComputationId; 2]> = called_computations!(self, &);
        callees.into_iter().copied().collect::<SmallVec<[_; 2]>>().into_iter()
    }

    /// The computations that this op calls, for renumbering.
    pub fn computations_mut(&mut self) -> impl Iterator<Item = &mut ComputationId> {
        let callees: SmallVec<[&mut ComputationId; 2]> = called_computations!(self, &mut);
        callees.into_iter()
    }

    /// The opcode in HLO text.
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
