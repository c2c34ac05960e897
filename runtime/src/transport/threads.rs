//! The communicator for devices that are threads of one process.

use std::mem::MaybeUninit;

use rustc_hash::FxHashMap;

use super::bulk::{fill_outputs, reduce_in_slices, scatter_in_windows};
use super::channel::{Channel, Mailbox, Membership, Offer, Operation, PAYLOAD_BYTES};
use super::inbox::Inbox;
use super::{Communicator, Meeting, Message, Reduction, Routes};
use crate::Failure;
use crate::run_state::RunState;
use crate::shared::Shared;
use crate::sync::{Arc, AtomicU64, Mutex, Ordering, Padded, Patience, lock};

/// Up to this many members and bytes in all, it is quicker for each member to reduce everything
/// than to share the work and synchronise twice.
const REDUNDANT_MEMBERS: usize = 8;
const REDUNDANT_BYTES: usize = 2 * PAYLOAD_BYTES;

type ByGroup<T> = FxHashMap<Box<[usize]>, T>;

/// The channels of one run, each made when its group first meets.
#[derive(Debug)]
pub(crate) struct Network {
    channels: Mutex<ByGroup<Arc<Channel>>>,
    /// By rank, each made when first used.
    inboxes: Mutex<FxHashMap<usize, Arc<Inbox>>>,
    state: Arc<RunState>,
    patience: Patience,
}

impl Network {
    pub(crate) fn new(state: Arc<RunState>, patience: Patience) -> Arc<Self> {
        Arc::new(Self { channels: Mutex::default(), inboxes: Mutex::default(), state, patience })
    }

    /// Connects the device of this rank, which must happen only once.
    pub(crate) fn endpoint(self: &Arc<Self>, rank: usize) -> Endpoint {
        Endpoint {
            network: Arc::clone(self),
            rank,
            run: AtomicU64::new(0),
            memberships: Padded::default(),
            inboxes: Mutex::default(),
        }
    }

    #[cold]
    fn inbox(&self, rank: usize) -> Arc<Inbox> {
        Arc::clone(lock(&self.inboxes).entry(rank).or_insert_with(|| Arc::new(Inbox::new(rank))))
    }

    #[cold]
    fn membership(&self, group: &[usize], rank: usize) -> Membership {
        let member = group.iter().position(|&member| member == rank);
        let new = || Arc::new(Channel::new(group, Arc::clone(&self.state), self.patience));
        let channel = Arc::clone(lock(&self.channels).entry(group.into()).or_insert_with(new));
        Membership::new(channel, member.expect("a device belongs to its group"))
    }
}

/// One device's side of a [`Network`].
#[derive(Debug)]
pub(crate) struct Endpoint {
    network: Arc<Network>,
    rank: usize,
    /// The number of runs begun.
    run: AtomicU64,
    /// The inboxes that this device has used. Only its own thread takes this lock and the next.
    inboxes: Mutex<FxHashMap<usize, Arc<Inbox>>>,
    memberships: Padded<Mutex<ByGroup<Padded<Membership>>>>,
}

impl Endpoint {
    fn with_inbox<T>(&self, rank: usize, action: impl FnOnce(&Arc<Inbox>, u64) -> T) -> T {
        let mut inboxes = lock(&self.inboxes);
        action(inboxes.entry(rank).or_insert_with(|| self.network.inbox(rank)), self.run.load(Ordering::Relaxed))
    }

    fn with_membership<T>(&self, group: &[usize], action: impl FnOnce(&mut Membership) -> T) -> T {
        let mut memberships = lock(&self.memberships);
        if let Some(membership) = memberships.get_mut(group) {
            return action(&mut membership.0);
        }
        let membership = Padded(self.network.membership(group, self.rank));
        action(&mut memberships.entry(group.into()).or_insert(membership).0)
    }
}

impl Communicator for Endpoint {
    fn begin_run(&self) {
        self.run.fetch_add(1, Ordering::Relaxed);
    }

    unsafe fn reduce(
        &self,
        meeting: Meeting<'_>,
        reduction: Reduction,
        input: *const u8,
        output: *mut u8,
    ) -> Result<(), Failure> {
        let Meeting { site, group, .. } = meeting;
        let operation = Operation { site: site.id, elements: reduction.elements, element_size: reduction.element_size };
        let bytes = reduction.bytes();
        let is_small = group.len() <= REDUNDANT_MEMBERS && bytes <= REDUNDANT_BYTES / group.len();
        self.with_membership(group, |membership| {
            if bytes == 0 {
                membership.meet(site, operation, Offer::Payload(&[])).map(drop)
            } else if is_small {
                // SAFETY: The input holds this many bytes, and is not written until `meet` returns.
                let data = unsafe { Shared::new(input).cast().slice(0..bytes) };
                let share = reduction.share(membership.member(), group.len());
                let mailboxes = membership.meet(site, operation, Offer::Payload(data))?;
                let offset = share.start * reduction.element_size;
                let copies = mailboxes.iter().map(|mailbox| mailbox.payload().wrapping_add(offset));
                // SAFETY: The members agree on the size, and their payloads stay as they are until
                // this member enters its next round.
                unsafe { reduction.fold(output, copies, 0..share.len()) };
                Ok(())
            } else {
                membership.meet(site, operation, Offer::Buffers { input, output })?;
                // SAFETY: The members agree on the size, so all of them offered their buffers.
                unsafe {
                    if reduction.scatters {
                        scatter_in_windows(membership, meeting, reduction)
                    } else {
                        reduce_in_slices(membership, meeting, reduction)
                    }
                }
            }
        })
    }

    fn exchange(
        &self,
        meeting: Meeting<'_>,
        routes: &dyn Routes,
        input: &[MaybeUninit<u8>],
        output: &mut [MaybeUninit<u8>],
    ) -> Result<(), Failure> {
        let (input_bytes, output_bytes) = (input.len(), output.len());
        let Meeting { site, group, .. } = meeting;
        let operation = Operation { site: site.id, elements: input_bytes, element_size: output_bytes };
        self.with_membership(group, |membership| {
            if input_bytes <= PAYLOAD_BYTES {
                let member = membership.member();
                let mailboxes = membership.meet(site, operation, Offer::Payload(input))?;
                // SAFETY: The members agree on the sizes, and their payloads stay as they are until
                // this member enters its next round.
                let read = |mailbox: &Mailbox| unsafe { Shared::new(mailbox.payload()).cast().slice(0..input_bytes) };
                copy_pieces(routes, mailboxes.iter().map(read), member, output, 0);
                return Ok(());
            }
            let offer = Offer::Buffers { input: input.as_ptr().cast(), output: output.as_mut_ptr().cast() };
            membership.meet(site, operation, offer)?;
            fill_outputs(membership, meeting, output_bytes, 1, |mailboxes, receiver, window| {
                let output = Shared::new(mailboxes[receiver].output()).cast();
                // SAFETY: The members agree on the sizes, so all offered their buffers, and this
                // thread alone has the window.
                unsafe {
                    let read = |mailbox: &Mailbox| Shared::new(mailbox.input()).cast().slice(0..input_bytes);
                    copy_pieces(
                        routes,
                        mailboxes.iter().map(read),
                        receiver,
                        output.slice_mut(window.clone()),
                        window.start,
                    );
                }
            })
        })
    }

    fn send(&self, message: Message<'_>, data: &[MaybeUninit<u8>]) -> Result<(), Failure> {
        let Network { state, patience, .. } = &*self.network;
        self.with_inbox(message.peer, |inbox, run| inbox.deliver(run, self.rank, message.site, data, state, *patience))
    }

    fn receive(&self, message: Message<'_>, output: &mut [MaybeUninit<u8>]) -> Result<(), Failure> {
        let Network { state, patience, .. } = &*self.network;
        self.with_inbox(self.rank, |inbox, run| inbox.collect(run, message, output, state, *patience))
    }
}

/// Copies whatever the members' inputs contribute to a window of one member's output, which starts at `offset`.
fn copy_pieces<'a>(
    routes: &dyn Routes,
    inputs: impl Iterator<Item = &'a [MaybeUninit<u8>]>,
    receiver: usize,
    window: &mut [MaybeUninit<u8>],
    offset: usize,
) {
    for (sender, input) in inputs.enumerate() {
        routes.pieces(sender, receiver, &mut |piece| {
            let start = piece.target.max(offset);
            let end = (piece.target + piece.bytes).min(offset + window.len());
            if start < end {
                let source = piece.source + (start - piece.target);
                window[start - offset..end - offset].copy_from_slice(&input[source..][..end - start]);
            }
        });
    }
}
