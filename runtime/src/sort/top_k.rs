//! Selects the smallest keys of each row, in time linear in the row.
//!
//! Keys below a bar join the candidates. When those fill their buffer the best `k` stay, and the worst of them is the
//! new bar. Soon few keys pass, and the scan skips whole blocks with vector comparisons.

use bytemuck::{cast_slice, cast_slice_mut};

use super::Rows;
use super::entry::{Entry, KeyAndPosition, WideEntry};
use crate::shared::Shared;
use crate::{Call, Failure, Routine, Workers};

/// The keys that are compared with the bar at once.
const BLOCK: usize = 32;

/// The type of the keys of a [`TopK`].
#[derive(Clone, Copy, Debug)]
pub enum KeyWidth {
    /// `u32`.
    U32,
    /// `u64`.
    U64,
}

/// A [`Routine`] with the buffers `[keys, positions]`.
///
/// Each row of `positions` gets the `u32` positions of the `k` smallest keys, in ascending order of key and position.
#[derive(Debug)]
pub struct TopK {
    /// The sizes of the keys.
    pub rows: Rows,
    /// At least 1, and at most the length of a row.
    pub k: usize,
    /// The type of the keys.
    pub width: KeyWidth,
}

impl TopK {
    fn capacity(&self) -> usize {
        2 * self.k + BLOCK
    }

    fn row_bytes(&self) -> usize {
        self.capacity() * size_of::<WideEntry>()
    }

    fn run_with<E: KeyAndPosition>(&self, workers: &Workers, keys: &[E::Key], output: &mut [u32], scratch: &mut [u8]) {
        self.rows.for_each(workers, output, scratch, self.row_bytes(), |row, positions, scratch| {
            select::<E>(&keys[self.rows.range(row)], positions, &mut cast_slice_mut(scratch)[..self.capacity()]);
        });
    }
}

impl Routine for TopK {
    fn scratch_bytes(&self, threads: usize) -> usize {
        self.rows.scratch_bytes(threads, self.row_bytes())
    }

    unsafe fn run(&self, call: Call<'_>) -> Result<(), Failure> {
        let (workers, buffers) = (call.device.workers(), Shared::each(call.buffers));
        let key_bytes = match self.width {
            KeyWidth::U32 => size_of::<u32>(),
            KeyWidth::U64 => size_of::<u64>(),
        };
        // SAFETY: The caller gives the buffers that this routine documents, and the scratch memory.
        let (keys, output, scratch) = unsafe {
            (
                buffers[0].slice(0..self.rows.elements() * key_bytes),
                buffers[1].cast().slice_mut(0..self.rows.count * self.k),
                Shared::new(call.scratch).slice_mut(0..self.scratch_bytes(workers.count())),
            )
        };
        match self.width {
            KeyWidth::U32 => self.run_with::<Entry>(workers, cast_slice(keys), output, scratch),
            KeyWidth::U64 => self.run_with::<WideEntry>(workers, cast_slice(keys), output, scratch),
        }
        Ok(())
    }
}

fn select<E: KeyAndPosition>(keys: &[E::Key], positions: &mut [u32], candidates: &mut [E]) {
    let k = positions.len();
    let keep_best = |candidates: &mut [E]| candidates.select_nth_unstable(k - 1).1.key();
    for (position, &key) in keys[..k].iter().enumerate() {
        candidates[position] = E::new(key, position);
    }
    // A later key that equals the bar loses the tie.
    let (mut count, mut bar) = (k, keep_best(&mut candidates[..k]));
    for (block, start) in keys[k..].chunks(BLOCK).zip((k..).step_by(BLOCK)) {
        if let Ok(whole) = <&[E::Key; BLOCK]>::try_from(block)
            && !whole.iter().fold(false, |passes, &key| passes | (key < bar))
        {
            continue;
        }
        for (&key, position) in block.iter().zip(start..) {
            candidates[count] = E::new(key, position);
            count += usize::from(key < bar);
        }
        if count + BLOCK > candidates.len() {
            (count, bar) = (k, keep_best(&mut candidates[..count]));
        }
    }
    keep_best(&mut candidates[..count]);
    candidates[..k].sort_unstable();
    positions.iter_mut().zip(candidates).for_each(|(position, candidate)| *position = candidate.position());
}
