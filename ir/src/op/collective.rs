//! Operations in which devices meet.

use crate::ComputationId;

/// An operation that every member of a group of devices performs together.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Collective {
    /// What the members exchange.
    pub kind: CollectiveKind,
    /// `replica_groups` as lists, however they were written; empty means everyone. For `collective-permute`, the
    /// `source_target_pairs`, each a list of two.
    pub groups: Vec<Vec<usize>>,
    /// `channel_id`.
    pub channel_id: Option<u64>,
    /// `use_global_device_ids`.
    pub global_device_ids: bool,
}

/// What the members of a collective exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "variants and fields carry the names of XLA's opcodes and attributes")]
pub enum CollectiveKind {
    AllReduce {
        combiner: ComputationId,
    },
    /// `collective-reduce`. XLA defines only the first member's result, and every member gets that one.
    Reduce {
        combiner: ComputationId,
    },
    ReduceScatter {
        axis: usize,
        combiner: ComputationId,
    },
    AllGather {
        axis: usize,
    },
    /// Splits one array along `axis` or, without one, takes an operand per member.
    AllToAll {
        axis: Option<usize>,
    },
    RaggedAllToAll,
    Permute,
    Broadcast,
}

impl CollectiveKind {
    /// The axis along which arrays are split or joined, if there is one.
    pub fn axis(self) -> Option<usize> {
        match self {
            Self::ReduceScatter { axis, .. } | Self::AllGather { axis } => Some(axis),
            Self::AllToAll { axis } => axis,
            Self::AllReduce { .. } | Self::Reduce { .. } | Self::RaggedAllToAll | Self::Permute | Self::Broadcast => {
                None
            }
        }
    }

    /// What combines the members' elements, if this is a reduction.
    pub fn combiner(self) -> Option<ComputationId> {
        match self {
            Self::AllReduce { combiner } | Self::Reduce { combiner } | Self::ReduceScatter { combiner, .. } => {
                Some(combiner)
            }
            Self::AllGather { .. } | Self::AllToAll { .. } | Self::RaggedAllToAll | Self::Permute | Self::Broadcast => {
                None
            }
        }
    }
}

keywords! {
    /// The opcodes that end an asynchronous collective.
    AsyncCollective { AllReduce "all-reduce-done", AllGather "all-gather-done", Permute "collective-permute-done", }
}

keywords! {
    /// The opcodes of a transfer between two devices.
    TransferKind { Send "send", SendDone "send-done", Recv "recv", RecvDone "recv-done", }
}
