//! Operations that the devices of a group perform together.
//!
//! Each collective is a [`Routine`](crate::Routine) that finds its device's group and hands the
//! transfer to the device's [`Communicator`](crate::transport::Communicator).

mod all_reduce;
mod point_to_point;
mod ragged;
mod shuffle;

pub use all_reduce::AllReduce;
pub use point_to_point::{Peers, PointToPoint};
pub use ragged::{RaggedAllToAll, RaggedShape};
pub use shuffle::{Pattern, Shuffle};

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
