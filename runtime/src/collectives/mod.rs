//! Operations that the devices of a group perform together.
//!
//! Each collective is a [`Routine`](crate::Routine) that finds its device's group and hands the
//! transfer to the device's [`Communicator`].

mod all_reduce;
mod backlog;
mod bulk;
mod channel;
mod communicator;
mod inbox;
#[cfg(feature = "mpi")]
pub(crate) mod mpi;
mod point_to_point;
mod ragged;
mod shuffle;
pub(crate) mod threads;

use std::fmt;

pub use all_reduce::{AllReduce, ReduceScatter};
pub(crate) use communicator::{Communicator, Exchange, Meeting, Message, Piece, Reduction, Routes};
pub use point_to_point::{Peers, PointToPoint};
pub use ragged::{RaggedAllToAll, RaggedShape};
pub use shuffle::{Pattern, Shuffle};

/// The instruction that a collective comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// Devices meet only if they come with the same id.
    pub id: u32,
    /// The instruction's opcode, for messages.
    pub opcode: &'static str,
    /// The instruction's name, for messages.
    pub name: String,
    /// The instruction's line, for messages.
    pub line: u32,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}` (line {})", self.opcode, self.name, self.line)
    }
}

/// A division of the devices into ordered groups.
#[derive(Debug)]
struct Groups {
    groups: Box<[Vec<usize>]>,
    group_of_rank: Box<[usize]>,
}

impl Groups {
    fn new(groups: &[Vec<usize>]) -> Self {
        let mut group_of_rank = vec![None; groups.iter().map(Vec::len).sum()];
        for (index, group) in groups.iter().enumerate() {
            for &rank in group {
                let is_new = matches!(group_of_rank.get(rank), Some(None));
                assert!(is_new, "rank {rank} is repeated or out of range in {groups:?}");
                group_of_rank[rank] = Some(index);
            }
        }
        Self { groups: groups.into(), group_of_rank: group_of_rank.into_iter().flatten().collect() }
    }

    fn largest(&self) -> usize {
        self.groups.iter().map(Vec::len).max().unwrap_or(0)
    }

    fn containing(&self, rank: usize) -> &[usize] {
        &self.groups[self.group_of_rank[rank]]
    }
}
