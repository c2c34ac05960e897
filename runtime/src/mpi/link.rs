//! Carries packets between processes, in order and without ever blocking.

use std::collections::VecDeque;
use std::{mem, ptr};

use mpi::request::{Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Equivalence, Source};
use mpi::{Rank, Tag};

use super::packet::Packet;
use crate::sync::Arc;

/// MPI counts in 32 bits, so a long packet goes as several messages of at most 16 MiB.
const MESSAGE_WORDS: usize = 2 << 20;
/// The tags say whether a message ends its packet.
const LAST: Tag = 0;
const MORE: Tag = 1;

/// Further packets for a process wait their turn here, since MPI slows down with the number of open transfers.
/// It is also the most that can move between two polls, which may be milliseconds apart.
const MAX_TRANSFERS: usize = 4096;

/// One process's end of a private communicator. It must never be dropped, since MPI may be using its buffers.
pub(super) struct Link {
    communicator: SimpleCommunicator,
    /// By receiver.
    outgoing: Box<[Outgoing]>,
    /// By sender.
    incoming: Box<[Incoming]>,
}

// SAFETY: A link is made only if MPI takes calls from any thread, one at a time, which `&mut self` ensures.
unsafe impl Send for Link {}

#[derive(Default)]
struct Outgoing {
    transfers: VecDeque<Transfer<Arc<Packet>>>,
    /// Empty unless there are [`MAX_TRANSFERS`] or more.
    waiting: VecDeque<Arc<Packet>>,
}

impl Outgoing {
    /// Hands waiting packets to MPI while there is room.
    fn start(&mut self, communicator: &SimpleCommunicator, process: usize) {
        while let Some(packet) = self.waiting.pop_front_if(|_| self.transfers.len() < MAX_TRANSFERS) {
            let destination = communicator.process_at_rank(process as Rank);
            let mut messages = packet.0.chunks(MESSAGE_WORDS).peekable();
            while let Some(words) = messages.next() {
                let tag = if messages.peek().is_some() { MORE } else { LAST };
                // SAFETY: The transfer keeps the packet, which nobody can change, until the request is complete.
                let words = unsafe { &*ptr::from_ref(words) };
                let request = destination.immediate_send_with_tag(StaticScope, words, tag);
                self.transfers.push_back(Transfer { request: Some(request), owner: Arc::clone(&packet) });
            }
        }
    }
}

#[derive(Default)]
struct Incoming {
    messages: VecDeque<(Tag, Transfer<Vec<u64>>)>,
    /// The start of the next packet.
    words: Vec<u64>,
}

/// A message on its way, and the owner of the memory that MPI uses for it.
struct Transfer<T> {
    request: Option<Request<'static, [u64]>>,
    owner: T,
}

impl<T> Transfer<T> {
    fn is_complete(&mut self) -> bool {
        self.request = self.request.take().and_then(|request| request.test().err());
        self.request.is_none()
    }
}

impl Link {
    /// Waits for every process to do the same. MPI must take calls from any thread.
    pub(super) fn open() -> Self {
        let communicator = SimpleCommunicator::world().duplicate();
        let incoming = (0..communicator.size()).map(|_| Incoming::default()).collect();
        let outgoing = (0..communicator.size()).map(|_| Outgoing::default()).collect();
        Self { communicator, outgoing, incoming }
    }

    pub(super) fn process(&self) -> usize {
        self.communicator.rank() as usize
    }

    pub(super) fn processes(&self) -> usize {
        self.incoming.len()
    }

    /// Whether packets are still on their way out, for which [`Self::poll`] must be called.
    pub(super) fn is_sending(&self) -> bool {
        self.outgoing.iter().any(|outgoing| !outgoing.transfers.is_empty())
    }

    pub(super) fn send(&mut self, process: usize, packet: &Arc<Packet>) {
        let outgoing = &mut self.outgoing[process];
        outgoing.waiting.push_back(Arc::clone(packet));
        outgoing.start(&self.communicator, process);
    }

    /// Lets the transfers advance, and hands over the packets that have arrived with their senders.
    pub(super) fn poll(&mut self, mut deliver: impl FnMut(usize, Packet)) {
        for (process, outgoing) in self.outgoing.iter_mut().enumerate() {
            // They complete roughly in order, so testing them all would be wasted.
            while outgoing.transfers.pop_front_if(Transfer::is_complete).is_some() {}
            outgoing.start(&self.communicator, process);
        }
        self.accept_messages();
        for (sender, Incoming { messages, words }) in self.incoming.iter_mut().enumerate() {
            while let Some((tag, transfer)) = messages.pop_front_if(|(_, transfer)| transfer.is_complete()) {
                if words.is_empty() {
                    *words = transfer.owner;
                } else {
                    words.extend(transfer.owner);
                }
                if tag == LAST {
                    deliver(sender, Packet(mem::take(words)));
                }
            }
        }
    }

    fn accept_messages(&mut self) {
        while let Some((message, status)) = self.communicator.any_process().immediate_matched_probe() {
            let mut owner = vec![0; status.count(u64::equivalent_datatype()) as usize];
            // SAFETY: The transfer keeps the words, and nothing reads them, until the request is complete.
            let words = unsafe { &mut *ptr::slice_from_raw_parts_mut(owner.as_mut_ptr(), owner.len()) };
            let request = Some(message.immediate_matched_receive_into(StaticScope, words));
            let sender = status.source_rank() as usize;
            self.incoming[sender].messages.push_back((status.tag(), Transfer { request, owner }));
        }
    }
}
