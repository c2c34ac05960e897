//! What processes send each other. They must agree on the order of the bytes in a word.

use std::hash::{DefaultHasher, Hash, Hasher};

const WORD: usize = size_of::<u64>();
const HEADER_WORDS: usize = 7;

/// What a packet is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Data for a device.
    Letter,
    /// None of the sender's devices can go on. It holds an [`Idle`](super::deadlock::Idle).
    Idle,
    /// The run has failed. It holds the cause as text.
    Failed,
    /// The sender is ending, and will finish neither this run nor a later one.
    Goodbye,
}

impl Kind {
    /// In the order of their discriminants.
    const ALL: [Self; 4] = [Self::Letter, Self::Idle, Self::Failed, Self::Goodbye];
}

/// The run that a packet belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Stamp {
    /// How many runs the sender has made before.
    pub(super) run: u64,
    /// A digest of what it runs.
    pub(super) program: u64,
}

/// A letter is read only by a device that expects exactly this. Letters with one address stay in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Address {
    /// The rank of the sending device.
    pub(super) from: usize,
    /// The rank of the receiving device.
    pub(super) to: usize,
    /// A digest of the operation.
    pub(super) subject: u64,
    pub(super) bytes: usize,
}

/// A number that is the same for equal values in every process of one program.
pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A header and a payload. It is made of words so that the payload is aligned for every element type.
#[derive(Debug)]
pub(super) struct Packet(pub(super) Vec<u64>);

impl Packet {
    /// Joins `parts` into a payload, whose size replaces that in `address`.
    pub(super) fn new(kind: Kind, stamp: Stamp, address: Address, parts: &[&[u8]]) -> Self {
        let bytes: usize = parts.iter().map(|part| part.len()).sum();
        let Address { from, to, subject, .. } = address;
        let header: [u64; HEADER_WORDS] =
            [kind as u64, stamp.run, stamp.program, from as u64, to as u64, subject, bytes as u64];
        let mut words = vec![0; HEADER_WORDS + bytes.div_ceil(WORD)];
        words[..HEADER_WORDS].copy_from_slice(&header);

        let payload: &mut [u8] = bytemuck::cast_slice_mut(&mut words[HEADER_WORDS..]);
        let mut offset = 0;
        for part in parts {
            payload[offset..][..part.len()].copy_from_slice(part);
            offset += part.len();
        }
        Self(words)
    }

    /// A packet for a process, rather than for one of its devices.
    pub(super) fn notice(kind: Kind, stamp: Stamp, payload: &[u8]) -> Self {
        Self::new(kind, stamp, Address::default(), &[payload])
    }

    pub(super) fn kind(&self) -> Kind {
        Kind::ALL[self.0[0] as usize]
    }

    pub(super) fn stamp(&self) -> Stamp {
        Stamp { run: self.0[1], program: self.0[2] }
    }

    pub(super) fn address(&self) -> Address {
        Address { from: self.0[3] as usize, to: self.0[4] as usize, subject: self.0[5], bytes: self.0[6] as usize }
    }

    pub(super) fn payload(&self) -> &[u8] {
        let padded: &[u8] = bytemuck::cast_slice(&self.0[HEADER_WORDS..]);
        &padded[..self.address().bytes]
    }
}
