//! Where the threads of the devices meet.
//!
//! A device waits at one collective at a time. So when none is running and some are waiting, they wait for ever, and
//! no timeout is needed to tell.

use crate::error::{Cause, Error, Result};
use crate::tensor::Tensor;
use hlojit_ir::{Dims, ElementType, Instruction, InstructionId, Op};
use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

/// The operands of each member of a group, in group order.
pub type Contributions = Arc<[Vec<Tensor>]>;

/// What a device waits for.
#[derive(PartialEq)]
pub enum Purpose {
    Collective {
        opcode: &'static str,
        channel: Option<u64>,
        axis: Option<usize>,
        groups: Vec<Vec<usize>>,
        combiner: Vec<(Op, Vec<InstructionId>)>,
    },
    Message(Label),
    /// For this receiver to take a message from a channel that is full.
    Space(usize, Label),
}

/// What a `send` and its `recv` agree on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Label {
    pub sender: usize,
    pub channel: u64,
    pub arrays: Vec<(ElementType, Dims)>,
}

impl Label {
    /// Compiled code sends the arrays of a tuple one by one, so the largest sets the limit.
    fn capacity(&self) -> usize {
        let sizes = self.arrays.iter().map(|(element, dims)| element.size() * dims.iter().product::<usize>());
        hlojit_ir::limits::channel_capacity(sizes.max().unwrap_or(0))
    }
}

pub struct Rendezvous {
    room: Mutex<Room>,
    changed: Condvar,
    cancelled: AtomicBool,
}

struct Room {
    running: usize,
    /// What each device waits for.
    waiting: Vec<Option<Arrival>>,
    /// What each device finds when it wakes.
    delivered: Vec<Option<Contributions>>,
    /// The messages that have been sent but not asked for, by receiver and label.
    unread: HashMap<(usize, Label), VecDeque<Vec<Tensor>>>,
}

struct Arrival {
    instruction: Instruction,
    purpose: Purpose,
    group: Vec<usize>,
    operands: Vec<Tensor>,
}

impl Arrival {
    /// Two instructions meet if they ask for the same exchange, as the branches of a conditional may.
    fn meets(&self, other: &Self) -> bool {
        let alike = |(a, b): (&Tensor, &Tensor)| a.element == b.element && a.dims == b.dims;
        self.group == other.group
            && self.purpose == other.purpose
            && self.operands.len() == other.operands.len()
            && self.operands.iter().zip(&other.operands).all(alike)
    }
}

/// Tells the other devices when one stops, however it does.
pub struct Attendance<'a> {
    rendezvous: &'a Rendezvous,
    pub succeeded: bool,
}

impl Drop for Attendance<'_> {
    fn drop(&mut self) {
        if self.succeeded {
            self.rendezvous.lock().running -= 1;
            self.rendezvous.changed.notify_all();
        } else {
            self.rendezvous.cancel();
        }
    }
}

impl Rendezvous {
    pub fn new(devices: usize) -> Self {
        let room = Room {
            running: devices,
            waiting: (0..devices).map(|_| None).collect(),
            delivered: vec![None; devices],
            unread: HashMap::new(),
        };
        Self { room: Mutex::new(room), changed: Condvar::new(), cancelled: AtomicBool::new(false) }
    }

    pub fn attend(&self) -> Attendance<'_> {
        Attendance { rendezvous: self, succeeded: false }
    }

    /// Makes every device stop at its next call or collective.
    pub fn cancel(&self) {
        let _room = self.lock();
        self.cancelled.store(true, Ordering::Relaxed);
        self.changed.notify_all();
    }

    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) { Err(Cause::Cancelled.into()) } else { Ok(()) }
    }

    /// Waits until every member of `group`, which holds `device`, has brought its operands.
    pub fn meet(
        &self,
        device: usize,
        instruction: &Instruction,
        purpose: Purpose,
        group: &[usize],
        operands: Vec<Tensor>,
    ) -> Result<Contributions> {
        let arrival = Arrival { instruction: instruction.clone(), purpose, group: group.to_vec(), operands };
        let mut room = self.lock();
        let is_here = |member: usize| room.waiting[member].as_ref().is_some_and(|other| other.meets(&arrival));
        let is_last = group.iter().all(|&member| member == device || is_here(member));
        room.waiting[device] = Some(arrival);
        room.running -= 1;
        if is_last {
            let arrivals = group.iter().filter_map(|&member| room.waiting[member].take());
            let contributions: Contributions = arrivals.map(|arrival| arrival.operands).collect();
            group.iter().for_each(|&member| room.delivered[member] = Some(contributions.clone()));
            room.running += group.len();
            self.changed.notify_all();
        }
        self.await_delivery(room, device)
    }

    /// Hands a message to `receiver` if it waits for one like it, and otherwise keeps it, once there is space.
    pub fn send(&self, receiver: usize, instruction: &Instruction, label: Label, data: Vec<Tensor>) -> Result<()> {
        let mut room = self.lock();
        if room.unread.get(&(receiver, label.clone())).is_some_and(|queue| queue.len() == label.capacity()) {
            self.wait_alone(room, label.sender, instruction, Purpose::Space(receiver, label.clone()))?;
            room = self.lock();
        }
        if room.waits_for(receiver, &Purpose::Message(label.clone())) {
            self.wake(&mut room, receiver, data);
        } else {
            room.unread.entry((receiver, label)).or_default().push_back(data);
        }
        Ok(())
    }

    /// Waits for the oldest message with this label.
    pub fn receive(&self, device: usize, instruction: &Instruction, label: Label) -> Result<Vec<Tensor>> {
        let mut room = self.lock();
        if let Some(data) = room.unread.get_mut(&(device, label.clone())).and_then(VecDeque::pop_front) {
            let sender = label.sender;
            if room.waits_for(sender, &Purpose::Space(device, label)) {
                self.wake(&mut room, sender, Vec::new());
            }
            return Ok(data);
        }
        self.wait_alone(room, device, instruction, Purpose::Message(label))
    }

    /// Waits for another device to call [`Self::wake`], and returns what that brings.
    fn wait_alone(
        &self,
        mut room: MutexGuard<'_, Room>,
        device: usize,
        instruction: &Instruction,
        purpose: Purpose,
    ) -> Result<Vec<Tensor>> {
        let instruction = instruction.clone();
        room.waiting[device] = Some(Arrival { instruction, purpose, group: Vec::new(), operands: Vec::new() });
        room.running -= 1;
        Ok(self.await_delivery(room, device)?[0].clone())
    }

    fn wake(&self, room: &mut Room, device: usize, data: Vec<Tensor>) {
        room.waiting[device] = None;
        room.delivered[device] = Some([data].into());
        room.running += 1;
        self.changed.notify_all();
    }

    fn await_delivery(&self, mut room: MutexGuard<'_, Room>, device: usize) -> Result<Contributions> {
        loop {
            self.check_cancelled()?;
            if let Some(contributions) = room.delivered[device].take() {
                return Ok(contributions);
            }
            if room.running == 0 {
                return Err(room.deadlock());
            }
            room = self.changed.wait(room).unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Room> {
        self.room.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Room {
    fn waits_for(&self, device: usize, purpose: &Purpose) -> bool {
        self.waiting[device].as_ref().is_some_and(|arrival| arrival.purpose == *purpose)
    }

    /// Says where the devices are, and blames the instruction of the first that waits.
    fn deadlock(&self) -> Error {
        let mut places: Vec<(String, Vec<usize>)> = Vec::new();
        for (device, arrival) in self.waiting.iter().enumerate() {
            let place = arrival.as_ref().map_or("finished".to_owned(), |Arrival { instruction, purpose, .. }| {
                let Instruction { op, name, position, .. } = instruction;
                let place = format!("waiting at {} `{name}` on line {}", op.opcode(), position.line);
                match purpose {
                    Purpose::Space(_, label) => {
                        format!("{place} with {} unread messages, the limit of a channel", label.capacity())
                    }
                    _ => place,
                }
            });
            match places.iter_mut().find(|(known, _)| *known == place) {
                Some((_, devices)) => devices.push(device),
                None => places.push((place, vec![device])),
            }
        }
        let lines = places.iter().map(|(place, devices)| match devices[..] {
            [device] => format!("device {device} is {place}"),
            _ => format!("devices {devices:?} are {place}"),
        });
        let error = Error::from(Cause::Deadlock(lines.collect()));
        self.waiting.iter().flatten().fold(error, |error, arrival| error.at(&arrival.instruction))
    }
}
