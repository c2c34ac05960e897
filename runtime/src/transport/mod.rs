//! Moves and combines bytes between devices: the [`Communicator`] trait, and its implementation for threads.

pub(crate) mod backlog;
mod bulk;
mod channel;
mod communicator;
mod inbox;
pub(crate) mod threads;
#[cfg(feature = "mpi")]
pub(crate) mod turn;

pub(crate) use communicator::{Communicator, Meeting, Message, Piece, Reduction, Routes};
