//! `send` and `recv` between devices.

use std::mem::MaybeUninit;

use crate::shared::Shared;
use crate::site::Site;
use crate::sync::Arc;
use crate::transport::Message;
use crate::{Call, Failure, Routine};

/// One end of a transfer between pairs of devices. The only buffer is the data.
///
/// A send and a receive belong together if their sites have the same id and their sizes are equal.
#[derive(Debug)]
pub struct PointToPoint {
    site: Arc<Site>,
    sends: bool,
    peers: Peers,
    bytes: usize,
}

/// Whom a device sends to or receives from.
#[derive(Clone, Debug)]
pub enum Peers {
    /// An entry for each rank. One without a peer sends nothing, or receives zeros.
    ByRank(Vec<Option<usize>>),
    /// This rank, in a program that only one device runs.
    Only(usize),
}

impl PointToPoint {
    /// Plans a send. It waits for the receiver only while the channel is full.
    pub fn send(site: Site, peers: Peers, bytes: usize) -> Self {
        Self { site: Arc::new(site), sends: true, peers, bytes }
    }

    /// Plans a receive.
    pub fn receive(site: Site, peers: Peers, bytes: usize) -> Self {
        Self { site: Arc::new(site), sends: false, peers, bytes }
    }
}

impl Routine for PointToPoint {
    fn scratch_bytes(&self, _threads: usize) -> usize {
        0
    }

    unsafe fn run(&self, call: Call<'_>) -> Result<(), Failure> {
        let (data, communicator) = (Shared::new(call.buffers[0]).cast(), call.device.communicator());
        let peer = match &self.peers {
            Peers::ByRank(peers) => peers[call.device.rank()],
            Peers::Only(peer) => Some(*peer),
        };
        let message = peer.map(|peer| Message { site: &self.site, peer, bytes: self.bytes });
        // SAFETY: The caller gives a buffer of this size, which is an output unless it is sent.
        unsafe {
            match message {
                Some(message) if self.sends => return communicator.send(message, data.slice(0..self.bytes)),
                Some(message) => return communicator.receive(message, data.slice_mut(0..self.bytes)),
                None if self.sends => {}
                None => data.slice_mut(0..self.bytes).fill(MaybeUninit::new(0)),
            }
        }
        Ok(())
    }
}
