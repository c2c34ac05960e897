//! Whether a job fits in memory. Linux grants allocations that it cannot back, and kills whoever touches them.

use std::cmp::Reverse;
use std::fmt;

use crate::available_memory::available_memory;

/// Smaller needs are granted without asking the system, which takes as long as a small compilation.
const ALWAYS_AVAILABLE: usize = 16 << 20;

/// A refusal names this many buffers.
const LISTED: usize = 5;

/// An array to name in a [`Shortage`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// Its size on one device.
    pub bytes: usize,
    /// Its shape and where it comes from.
    pub description: String,
}

/// A job needs more memory than it may have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortage {
    needed: usize,
    bound: Bound,
    largest: Vec<Buffer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Bound {
    Chosen(usize),
    Available(usize),
}

impl Shortage {
    /// Succeeds if `needed` bytes are within `limit` and available. `buffers` is called only if they are not.
    pub fn check(needed: usize, limit: Option<usize>, buffers: impl FnOnce() -> Vec<Buffer>) -> Result<(), Self> {
        Self::check_beside(0, needed, limit, buffers)
    }

    /// Like [`Self::check`], for a job that has `held` bytes already and needs `more`.
    pub fn check_beside(
        held: usize,
        more: usize,
        limit: Option<usize>,
        buffers: impl FnOnce() -> Vec<Buffer>,
    ) -> Result<(), Self> {
        let needed = held.saturating_add(more);
        let bound = match limit {
            Some(limit) if needed > limit => Bound::Chosen(limit),
            _ if more <= ALWAYS_AVAILABLE => return Ok(()),
            _ => match available_memory() {
                available if more > available => Bound::Available(held + available),
                _ => return Ok(()),
            },
        };
        let mut largest = buffers();
        largest.sort_by_key(|buffer| Reverse(buffer.bytes));
        largest.truncate(LISTED);
        Err(Self { needed, bound, largest })
    }
}

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Bound::Chosen(most) | Bound::Available(most)) = self.bound;
        write!(f, "a run needs {} of memory, {} too much: ", Size(self.needed), Size(self.needed - most))?;
        match self.bound {
            Bound::Chosen(bytes) => write!(f, "the limit is {}", Size(bytes))?,
            Bound::Available(bytes) => write!(f, "only {} is available", Size(bytes))?,
        }
        if !self.largest.is_empty() {
            f.write_str("; the largest buffers of a device are:")?;
        }
        self.largest.iter().try_for_each(|buffer| write!(f, "\n  {}: {}", Size(buffer.bytes), buffer.description))
    }
}

impl std::error::Error for Shortage {}

struct Size(usize);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = self.0.max(1).ilog(1024) as usize;
        match ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power] {
            unit if power == 0 => write!(f, "{} {unit}", self.0),
            unit => write!(f, "{:.2} {unit}", self.0 as f64 / (1_u64 << (10 * power)) as f64),
        }
    }
}
