//! The messages that wait for one device, when devices are threads of one process.

use std::collections::VecDeque;
use std::mem::MaybeUninit;

use rustc_hash::FxHashMap;

use super::Message;
use super::backlog::{channel_capacity, reserve};
use crate::Site;
use crate::run_state::{RunState, Wait};
use crate::sync::{Arc, AtomicU64, Mutex, Ordering, Patience, Signal, lock};
use crate::{Failure, Stall};

/// An empty channel keeps this much memory, or that of one message, so that a steady exchange allocates nothing.
const KEPT_BYTES: usize = 16 << 20;

/// What a send and its receive agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Label {
    sender: usize,
    site: u32,
    bytes: usize,
}

/// The messages of one label, end to end.
#[derive(Debug, Default)]
struct Queue {
    messages: usize,
    data: VecDeque<MaybeUninit<u8>>,
}

#[derive(Debug, Default)]
struct Contents {
    /// The run that the messages were sent in.
    run: u64,
    queues: FxHashMap<Label, Queue>,
    /// What the owner last went to sleep for.
    awaited: Option<(Label, Arc<Site>)>,
}

impl Contents {
    /// The queue of a label, without what an earlier run left unread.
    fn queue(&mut self, run: u64, label: Label) -> &mut Queue {
        if self.run != run {
            self.run = run;
            for queue in self.queues.values_mut() {
                queue.messages = 0;
                queue.data.clear();
            }
        }
        self.queues.entry(label).or_default()
    }
}

#[derive(Debug)]
pub(super) struct Inbox {
    owner: usize,
    contents: Mutex<Contents>,
    /// Counts deliveries, so that the owner can poll without the lock.
    deliveries: AtomicU64,
    delivered: Signal,
    /// Says that a full channel has room again.
    drained: Signal,
}

impl Inbox {
    pub(super) fn new(owner: usize) -> Self {
        Self {
            owner,
            contents: Mutex::default(),
            deliveries: AtomicU64::new(0),
            delivered: Signal::default(),
            drained: Signal::default(),
        }
    }

    /// Keeps a copy of `data` for the owner, once the channel has room for it.
    pub(super) fn deliver(
        self: &Arc<Self>,
        run: u64,
        sender: usize,
        site: &Site,
        data: &[MaybeUninit<u8>],
        state: &RunState,
        patience: Patience,
    ) -> Result<(), Failure> {
        let label = Label { sender, site: site.id, bytes: data.len() };
        let mut contents = lock(&self.contents);
        if contents.queue(run, label).messages == channel_capacity(label.bytes) {
            drop(contents);
            // Nobody else sends with this label, so the room stays.
            FullChannel { inbox: Arc::clone(self), label, site: site.clone() }.await_room(state, patience)?;
            contents = lock(&self.contents);
        }
        let queue = contents.queue(run, label);
        if !reserve(&mut queue.data, data.len()) {
            return Err(Failure::Backlog { device: sender, site: site.clone(), messages: queue.messages });
        }
        queue.data.extend(data);
        queue.messages += 1;
        drop(contents);
        self.deliveries.fetch_add(1, Ordering::Release);
        self.delivered.notify();
        Ok(())
    }

    /// Waits for a message and moves it to `output`, which has its size. Only the owner may call this.
    pub(super) fn collect(
        self: &Arc<Self>,
        run: u64,
        message: Message<'_>,
        output: &mut [MaybeUninit<u8>],
        state: &RunState,
        patience: Patience,
    ) -> Result<(), Failure> {
        let label = Label { sender: message.peer, site: message.site.id, bytes: message.bytes };
        loop {
            state.check()?;
            let seen = self.deliveries.load(Ordering::Acquire);
            if self.take(run, label, output) {
                return Ok(());
            }
            if !patience.poll(|| self.deliveries.load(Ordering::Relaxed) != seen || state.is_stopped()) {
                self.sleep(label, message.site, state);
            }
        }
    }

    fn take(&self, run: u64, label: Label, output: &mut [MaybeUninit<u8>]) -> bool {
        let mut contents = lock(&self.contents);
        let queue = contents.queue(run, label);
        if queue.messages == 0 {
            return false;
        }
        let (front, back) = queue.data.as_slices();
        let (head, tail) = output.split_at_mut(front.len().min(label.bytes));
        head.copy_from_slice(&front[..head.len()]);
        tail.copy_from_slice(&back[..tail.len()]);
        queue.data.drain(..label.bytes);
        let was_full = queue.messages == channel_capacity(label.bytes);
        queue.messages -= 1;
        if queue.messages == 0 {
            queue.data.shrink_to(label.bytes.max(KEPT_BYTES));
        }
        drop(contents);
        if was_full {
            self.drained.notify();
        }
        true
    }

    #[cold]
    fn sleep(self: &Arc<Self>, label: Label, site: &Arc<Site>, state: &RunState) {
        lock(&self.contents).awaited = Some((label, Arc::clone(site)));
        let can_go_on = || self.is_over() || state.is_stopped();
        state.block(self.owner, self.clone(), &self.delivered, &can_go_on);
    }
}

impl Wait for Inbox {
    fn is_over(&self) -> bool {
        let contents = lock(&self.contents);
        contents.awaited.as_ref().is_none_or(|(label, _)| contents.queues[label].messages > 0)
    }

    fn stall(&self) -> Option<Stall> {
        let contents = lock(&self.contents);
        let (label, site) = contents.awaited.as_ref()?;
        let stall = || Stall { device: self.owner, site: Site::clone(site), missing: vec![label.sender], unread: None };
        (contents.queues[label].messages == 0).then(stall)
    }

    fn wake(&self) {
        self.delivered.notify();
    }
}

/// The wait of a sender for the owner of an inbox to receive.
#[derive(Debug)]
struct FullChannel {
    inbox: Arc<Inbox>,
    label: Label,
    site: Site,
}

impl FullChannel {
    #[cold]
    fn await_room(self, state: &RunState, patience: Patience) -> Result<(), Failure> {
        let wait = Arc::new(self);
        let can_go_on = || wait.is_over() || state.is_stopped();
        if !patience.poll(can_go_on) {
            state.block(wait.label.sender, wait.clone(), &wait.inbox.drained, &can_go_on);
        }
        state.check()
    }
}

impl Wait for FullChannel {
    fn is_over(&self) -> bool {
        lock(&self.inbox.contents).queues[&self.label].messages < channel_capacity(self.label.bytes)
    }

    fn stall(&self) -> Option<Stall> {
        (!self.is_over()).then(|| Stall {
            device: self.label.sender,
            site: self.site.clone(),
            missing: vec![self.inbox.owner],
            unread: Some(channel_capacity(self.label.bytes)),
        })
    }

    fn wake(&self) {
        self.inbox.drained.notify();
    }
}
