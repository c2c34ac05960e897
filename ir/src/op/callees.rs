//! The computations that each operation calls.

use super::{CollectiveKind, Op, Scan};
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
            | Op::Select | Op::Clamp | Op::Fma | Op::Convert | Op::BitcastConvert | Op::StochasticConvert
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
}
