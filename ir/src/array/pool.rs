//! The process's one pool of large blocks of memory, whose fresh pages cost more to fault in than to fill.
//!
//! Results and arenas of all executables come from here and return here. Idle memory is bounded by `BASE_BYTES`
//! plus the largest [`Reservation`], however many executables there are.

use super::{Allocation, Array, ArrayError};
use crate::ArrayShape;
use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The system allocator recycles smaller blocks well.
pub const MIN_POOLED_BYTES: usize = 32 << 10;

/// Holds the results and arenas of most programs, and is little beside the memory of a machine that runs them.
const BASE_BYTES: usize = 256 << 20;

/// Sizes are rounded up to this many steps between two powers of two, so that similar shapes share their blocks.
const CLASSES_PER_DOUBLING: usize = 8;

static POOL: Pool = Pool::new(BASE_BYTES);

/// An array whose contents are initialised but unspecified. Its memory returns to the pool when it is dropped.
pub fn take(shape: &ArrayShape) -> Result<Array, ArrayError> {
    match shape.byte_size() {
        ..MIN_POOLED_BYTES => Array::try_zeros(shape),
        bytes => Ok(Array::from_parts(shape, POOL.take(bytes)?, true)),
    }
}

/// Drops an array and gives its memory to the system, even if it came from the pool.
pub fn free(mut array: Array) {
    array.is_pooled = false;
}

/// Gives all idle memory to the system.
pub fn free_idle() {
    POOL.shrink_to(0);
}

pub(super) fn give_back(block: Allocation) {
    POOL.give_back(block);
}

/// Makes room in the pool for arenas that would crowd out everything else, for as long as it lives.
#[derive(Debug)]
pub struct Reservation {
    /// The room is 2 to this power.
    power: Option<usize>,
}

impl Reservation {
    /// Room for `bytes`. Reservations do not add up: only the largest counts.
    pub fn new(bytes: usize) -> Self {
        Self { power: POOL.reserve(bytes) }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some(power) = self.power {
            POOL.release(power);
        }
    }
}

struct Pool {
    base_bytes: usize,
    /// The number of reservations of each power of two.
    reservations: [AtomicUsize; usize::BITS as usize],
    /// Nobody waits for this lock, since a forked child may have inherited it taken. Who finds it so uses the system's
    /// allocator instead.
    idle: Mutex<Idle>,
}

struct Idle {
    /// The longest idle first.
    blocks: VecDeque<Allocation>,
    bytes: usize,
}

impl Pool {
    const fn new(base_bytes: usize) -> Self {
        Self {
            base_bytes,
            reservations: [const { AtomicUsize::new(0) }; usize::BITS as usize],
            idle: Mutex::new(Idle { blocks: VecDeque::new(), bytes: 0 }),
        }
    }

    fn take(&self, bytes: usize) -> Result<Allocation, ArrayError> {
        let step = (1 << bytes.ilog2()) / CLASSES_PER_DOUBLING;
        let class = bytes.checked_next_multiple_of(step).unwrap_or(bytes);
        let recycled = self.idle.try_lock().ok().and_then(|mut idle| idle.remove(class));
        let fresh = || {
            Allocation::zeroed(class).or_else(|_| {
                self.shrink_to(0);
                Allocation::zeroed(bytes)
            })
        };
        recycled.map_or_else(fresh, Ok)
    }

    fn give_back(&self, block: Allocation) {
        let size = block.bytes().len();
        // Reading the reservations takes longer than the rest, and most processes never fill the base.
        let fits = |bytes| bytes <= self.base_bytes || bytes <= self.bound();
        if fits(size)
            && let Ok(mut idle) = self.idle.try_lock()
        {
            idle.bytes += size;
            idle.blocks.push_back(block);
            if !fits(idle.bytes) {
                drop(idle);
                self.shrink_to(self.bound());
            }
        }
    }

    /// Frees what has been idle longest, outside the lock because unmapping is slow.
    fn shrink_to(&self, bytes: usize) {
        while let Some(block) = self.idle.try_lock().ok().and_then(|mut idle| idle.remove_oldest_beyond(bytes)) {
            drop(block);
        }
    }

    fn bound(&self) -> usize {
        let largest = self.reservations.iter().rposition(|count| count.load(Ordering::Relaxed) > 0);
        self.base_bytes + largest.map_or(0, |power| 1 << power)
    }

    fn reserve(&self, bytes: usize) -> Option<usize> {
        let power = bytes.checked_next_power_of_two().filter(|_| bytes > self.base_bytes / 2)?.ilog2() as usize;
        self.reservations[power].fetch_add(1, Ordering::Relaxed);
        Some(power)
    }

    fn release(&self, power: usize) {
        self.reservations[power].fetch_sub(1, Ordering::Relaxed);
        self.shrink_to(self.bound());
    }
}

impl Idle {
    /// Takes out the block of this size that was used last, and so is the likeliest to be in cache.
    fn remove(&mut self, bytes: usize) -> Option<Allocation> {
        let place = self.blocks.iter().rposition(|block| block.bytes().len() == bytes)?;
        self.bytes -= bytes;
        self.blocks.remove(place)
    }

    fn remove_oldest_beyond(&mut self, bytes: usize) -> Option<Allocation> {
        let oldest = self.blocks.pop_front_if(|_| self.bytes > bytes)?;
        self.bytes -= oldest.bytes().len();
        Some(oldest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCK: usize = 1 << 16;

    /// Takes blocks of these sizes and returns their first bytes. Then marks them 1, 2 and so on, and gives them back.
    fn cycle<const N: usize>(pool: &Pool, sizes: [usize; N]) -> [u8; N] {
        let blocks = sizes.map(|size| pool.take(size).unwrap());
        let marks = blocks.each_ref().map(|block| block.bytes()[0]);
        for (mut block, mark) in blocks.into_iter().zip(1..) {
            block.bytes_mut()[0] = mark;
            pool.give_back(block);
        }
        marks
    }

    #[test]
    fn the_latest_blocks_are_kept_up_to_the_bound() {
        let pool = Pool::new(2 * BLOCK);
        assert_eq!(cycle(&pool, [BLOCK; 3]), [0, 0, 0]);
        assert_eq!(cycle(&pool, [BLOCK; 3]), [3, 2, 0]);
    }

    #[test]
    fn similar_sizes_share_a_block() {
        let pool = Pool::new(4 * BLOCK);
        cycle(&pool, [BLOCK + 100]);
        assert_eq!(cycle(&pool, [BLOCK, BLOCK + 5000]), [0, 1]);
    }

    #[test]
    fn a_block_past_the_base_is_kept_only_while_reserved() {
        let pool = Pool::new(BLOCK);
        cycle(&pool, [4 * BLOCK]);
        let power = pool.reserve(4 * BLOCK).unwrap();
        assert_eq!(cycle(&pool, [4 * BLOCK]), [0]);
        assert_eq!(cycle(&pool, [4 * BLOCK]), [1]);
        pool.release(power);
        assert_eq!(pool.idle.lock().unwrap().bytes, 0);
    }

    #[test]
    fn a_taken_lock_delays_nobody() {
        let pool = Pool::new(BLOCK);
        let _taken = pool.idle.lock().unwrap();
        cycle(&pool, [BLOCK]);
        assert_eq!(cycle(&pool, [BLOCK]), [0]);
    }
}
