//! Where the members of one group meet, when they are threads of one process.
//!
//! A group's collectives are numbered in rounds. To enter a round, a member posts a notice in its
//! own mailbox, and the round is complete once every member has posted the same operation. Odd and
//! even rounds have separate mailboxes, which makes one synchronisation a round enough: a member
//! enters round `n + 2` only after all have entered `n + 1`, and so have stopped reading `n`.
//!
//! Work on the members' own buffers is cut into slices that any member may claim. Nobody leaves
//! while a claimed slice is unfinished, not even after a failure.

use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use crate::Site;
use crate::run_state::{RunState, Wait};
use crate::sync::{
    Arc, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, Mutex, Ordering, Padded, Patience, Signal, fence, lock,
};
use crate::{Failure, Stall};

/// The most bytes that a notice carries.
pub(super) const PAYLOAD_BYTES: usize = 4096;

/// Set in the count of claimed slices once a member has given up.
const CLOSED: u64 = 1 << 63;

/// What members must agree on to meet. An exchange gives the bytes of its input and its output as the two sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Operation {
    pub(super) site: u32,
    pub(super) elements: usize,
    pub(super) element_size: usize,
}

/// What a member brings to a round.
pub(super) enum Offer<'a> {
    /// Data to copy into the mailbox, so that the member need not wait for its readers.
    Payload(&'a [MaybeUninit<u8>]),
    /// Buffers for the holders of slices to use in place.
    Buffers { input: *const u8, output: *mut u8 },
}

/// The start of the payload shares a cache line with `round`, so a scalar arrives with its flag.
#[derive(Debug)]
#[repr(C, align(128))]
pub(super) struct Mailbox {
    round: AtomicU64,
    site: AtomicU32,
    elements: AtomicUsize,
    element_size: AtomicUsize,
    input: AtomicPtr<u8>,
    output: AtomicPtr<u8>,
    /// How often a window of the output has been asked for in this round.
    windows: AtomicUsize,
    payload: UnsafeCell<Payload>,
}

/// Aligned for the widest element.
type Payload = MaybeUninit<[u128; PAYLOAD_BYTES / size_of::<u128>()]>;

// SAFETY: Only its owner writes the payload, before it publishes `round`. Others read it after
// seeing that round, and before they enter the next one.
unsafe impl Sync for Mailbox {}

impl Mailbox {
    fn new() -> Self {
        Self {
            round: AtomicU64::new(0),
            site: AtomicU32::new(0),
            elements: AtomicUsize::new(0),
            element_size: AtomicUsize::new(0),
            input: AtomicPtr::default(),
            output: AtomicPtr::default(),
            windows: AtomicUsize::new(0),
            payload: UnsafeCell::new(Payload::uninit()),
        }
    }

    fn announces(&self, round: u64, operation: Operation) -> bool {
        self.round.load(Ordering::Acquire) == round
            && self.site.load(Ordering::Relaxed) == operation.site
            && self.elements.load(Ordering::Relaxed) == operation.elements
            && self.element_size.load(Ordering::Relaxed) == operation.element_size
    }

    pub(super) fn payload(&self) -> *const u8 {
        self.payload.get().cast()
    }

    /// Claims one of `count` windows of the output, if any is left. Only the holder of a slice may.
    pub(super) fn claim_window(&self, count: usize) -> Option<usize> {
        Some(self.windows.fetch_add(1, Ordering::Relaxed)).filter(|&window| window < count)
    }

    pub(super) fn input(&self) -> *const u8 {
        self.input.load(Ordering::Relaxed)
    }

    pub(super) fn output(&self) -> *mut u8 {
        self.output.load(Ordering::Relaxed)
    }
}

/// What the members of a group share.
#[derive(Debug)]
pub(super) struct Channel {
    ranks: Box<[usize]>,
    /// For even and for odd rounds, in member order.
    mailboxes: [Box<[Mailbox]>; 2],
    /// Slices are numbered on from round to round, so that neither count is ever reset.
    claimed: Padded<AtomicU64>,
    finished: Padded<AtomicU64>,
    progress: Padded<Signal>,
    state: Arc<RunState>,
    patience: Patience,
}

impl Channel {
    pub(super) fn new(ranks: &[usize], state: Arc<RunState>, patience: Patience) -> Self {
        Self {
            ranks: ranks.into(),
            mailboxes: [(); 2].map(|()| ranks.iter().map(|_| Mailbox::new()).collect()),
            claimed: Padded::default(),
            finished: Padded::default(),
            progress: Padded::default(),
            state,
            patience,
        }
    }

    fn mailboxes(&self, round: u64) -> &[Mailbox] {
        &self.mailboxes[(round % 2) as usize]
    }

    fn await_finished(&self, slices: u64) {
        let are_finished = || self.finished.load(Ordering::Acquire) >= slices;
        self.progress.wait(self.patience, are_finished);
    }

    /// Stops further claims, and returns once no member's buffers are in use.
    fn close(&self) {
        let claimed = self.claimed.fetch_or(CLOSED, Ordering::Release) & !CLOSED;
        self.await_finished(claimed);
    }
}

/// One member's place in a channel. There must be only one for each member.
#[derive(Debug)]
pub(super) struct Membership {
    channel: Arc<Channel>,
    member: usize,
    round: u64,
    /// The number of slices in all earlier rounds.
    slices: u64,
    /// Made once, so that going to sleep allocates nothing.
    sleeper: Arc<Sleeper>,
}

impl Membership {
    pub(super) fn new(channel: Arc<Channel>, member: usize) -> Self {
        let sleeper = Sleeper { channel: Arc::clone(&channel), member, awaited: Mutex::new(None) };
        Self { channel, member, round: 0, slices: 0, sleeper: Arc::new(sleeper) }
    }

    pub(super) fn member(&self) -> usize {
        self.member
    }

    /// Enters the next round, and returns every member's mailbox once all have entered it.
    pub(super) fn meet(
        &mut self,
        site: &Arc<Site>,
        operation: Operation,
        offer: Offer<'_>,
    ) -> Result<&[Mailbox], Failure> {
        let channel = &*self.channel;
        // A member that gave up on a round does not know who still reads the one before it.
        channel.state.check()?;
        self.round += 1;
        self.post(operation, offer);

        let mailboxes = channel.mailboxes(self.round);
        let present = Cell::new(0);
        let is_complete = || {
            let announces = |mailbox: &&Mailbox| mailbox.announces(self.round, operation);
            let arrivals = mailboxes[present.get()..].iter().take_while(announces);
            present.set(present.get() + arrivals.count());
            present.get() == mailboxes.len()
        };
        // The member whose fence comes last sees every notice, so the others need wake nobody.
        fence(Ordering::SeqCst);
        if is_complete() {
            channel.progress.notify();
            return Ok(mailboxes);
        }
        let can_go_on = || is_complete() || channel.state.is_stopped();
        if !channel.patience.poll(can_go_on) {
            self.sleep(site, operation, &can_go_on);
        }
        if !is_complete() {
            channel.close();
            channel.state.check()?;
        }
        Ok(mailboxes)
    }

    fn post(&self, operation: Operation, offer: Offer<'_>) {
        let mailbox = &self.channel.mailboxes(self.round)[self.member];
        match offer {
            Offer::Payload(data) => {
                assert!(data.len() <= PAYLOAD_BYTES);
                let payload = mailbox.payload.get().cast();
                // SAFETY: The data fits, and every member has left this mailbox's last round.
                unsafe { ptr::copy_nonoverlapping(data.as_ptr(), payload, data.len()) };
            }
            Offer::Buffers { input, output } => {
                mailbox.input.store(input.cast_mut(), Ordering::Relaxed);
                mailbox.output.store(output, Ordering::Relaxed);
                mailbox.windows.store(0, Ordering::Relaxed);
            }
        }
        mailbox.site.store(operation.site, Ordering::Relaxed);
        mailbox.elements.store(operation.elements, Ordering::Relaxed);
        mailbox.element_size.store(operation.element_size, Ordering::Relaxed);
        mailbox.round.store(self.round, Ordering::Release);
    }

    #[cold]
    fn sleep(&self, site: &Arc<Site>, operation: Operation, can_go_on: &dyn Fn() -> bool) {
        let channel = &*self.channel;
        *lock(&self.sleeper.awaited) = Some(Awaited { round: self.round, operation, site: Arc::clone(site) });
        let rank = channel.ranks[self.member];
        channel.state.block(rank, self.sleeper.clone(), &channel.progress, can_go_on);
    }

    /// Cuts the work of the round just met into `count` slices. Every member must do so alike.
    pub(super) fn divide(&mut self, count: usize) -> Slices<'_> {
        let first = self.slices;
        self.slices += count as u64;
        Slices { channel: &self.channel, mailboxes: self.channel.mailboxes(self.round), numbers: first..self.slices }
    }
}

/// The work of one round.
pub(super) struct Slices<'a> {
    channel: &'a Channel,
    mailboxes: &'a [Mailbox],
    numbers: Range<u64>,
}

impl Slices<'_> {
    /// Claims slices until none is left. During `work`, which must not panic, the buffers that the
    /// members offered are alive, and nobody else has that slice.
    pub(super) fn drain(&self, work: impl Fn(usize, &[Mailbox])) {
        let Channel { claimed, finished, progress, .. } = self.channel;
        let claim = |next| (next < self.numbers.end).then_some(next + 1);
        let mut count = 0;
        while let Ok(number) = claimed.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim) {
            work((number - self.numbers.start) as usize, self.mailboxes);
            count += 1;
        }
        if count > 0 {
            let total = finished.fetch_add(count, Ordering::AcqRel) + count;
            let last = claimed.load(Ordering::Relaxed) & !CLOSED;
            if total >= last.min(self.numbers.end) {
                progress.notify();
            }
        }
    }

    /// After [`Self::drain`], waits for the slices that other members hold.
    pub(super) fn finish(self) -> Result<(), Failure> {
        // Draining ended because every slice is claimed or the channel is closed.
        let claimed = self.channel.claimed.load(Ordering::Acquire) & !CLOSED;
        self.channel.await_finished(claimed.min(self.numbers.end));
        if claimed < self.numbers.end {
            // Only a member that saw the run stop closes the channel.
            self.channel.state.check()?;
        }
        Ok(())
    }
}

/// What other devices can learn about a member that sleeps in [`Membership::meet`].
#[derive(Debug)]
struct Sleeper {
    channel: Arc<Channel>,
    member: usize,
    awaited: Mutex<Option<Awaited>>,
}

#[derive(Debug)]
struct Awaited {
    round: u64,
    operation: Operation,
    site: Arc<Site>,
}

impl Wait for Sleeper {
    fn stall(&self) -> Option<Stall> {
        let awaited = lock(&self.awaited);
        let Awaited { round, operation, site } = awaited.as_ref()?;
        let ranks = &self.channel.ranks;
        let members = ranks.iter().zip(self.channel.mailboxes(*round));
        let absent = members.filter(|(_, mailbox)| !mailbox.announces(*round, *operation));
        let missing: Vec<_> = absent.map(|(&rank, _)| rank).collect();
        (!missing.is_empty()).then(|| Stall {
            device: ranks[self.member],
            site: Site::clone(site),
            missing,
            unread: None,
        })
    }

    fn is_over(&self) -> bool {
        lock(&self.awaited).as_ref().is_none_or(|awaited| {
            let announces = |mailbox: &Mailbox| mailbox.announces(awaited.round, awaited.operation);
            self.channel.mailboxes(awaited.round).iter().all(announces)
        })
    }

    fn wake(&self) {
        self.channel.progress.notify();
    }
}
