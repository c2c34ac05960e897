//! Selects the smallest keys of each row, in time linear in the row.
//!
//! Keys below a bar join the candidates. When those fill their buffer the best `k` stay, and the worst of them is the
//! new bar. Soon few keys pass, and the scan skips whole blocks with vector comparisons.

use super::Rows;
use crate::shared::Shared;
use crate::{Call, Failure, Routine};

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
        self.capacity() * size_of::<(u64, u32)>()
    }

    /// Has the contract of [`Routine::run`], and `Key` is the type of the keys.
    unsafe fn run_with<Key: Copy + Ord>(&self, call: Call<'_>) {
        let (keys, output) = (Shared::new(call.buffers[0].cast::<Key>()), Shared::new(call.buffers[1].cast::<u32>()));
        self.rows.for_each(call.device.workers(), Shared::new(call.scratch), self.row_bytes(), |row, scratch| {
            // SAFETY: The keys are only read, and no other task has this row of the output or this scratch memory.
            unsafe {
                let positions = output.skip(row * self.k).slice_mut(0..self.k);
                select(keys.slice(self.rows.range(row)), positions, scratch.cast().slice_mut(0..self.capacity()));
            }
        });
    }
}

impl Routine for TopK {
    fn scratch_bytes(&self, threads: usize) -> usize {
        self.rows.scratch_bytes(threads, self.row_bytes())
    }

    unsafe fn run(&self, call: Call<'_>) -> Result<(), Failure> {
        // SAFETY: The caller gives the buffers that this routine documents.
        unsafe {
            match self.width {
                KeyWidth::U32 => self.run_with::<u32>(call),
                KeyWidth::U64 => self.run_with::<u64>(call),
            }
        }
        Ok(())
    }
}

fn select<Key: Copy + Ord>(keys: &[Key], positions: &mut [u32], candidates: &mut [(Key, u32)]) {
    let k = positions.len();
    let keep_best = |candidates: &mut [(Key, u32)]| candidates.select_nth_unstable(k - 1).1.0;
    for (position, &key) in keys[..k].iter().enumerate() {
        candidates[position] = (key, position as u32);
    }
    // A later key that equals the bar loses the tie.
    let (mut count, mut bar) = (k, keep_best(&mut candidates[..k]));
    for (block, start) in keys[k..].chunks(BLOCK).zip((k..).step_by(BLOCK)) {
        if let Ok(whole) = <&[Key; BLOCK]>::try_from(block)
            && !whole.iter().fold(false, |passes, &key| passes | (key < bar))
        {
            continue;
        }
        for (&key, position) in block.iter().zip(start..) {
            candidates[count] = (key, position as u32);
            count += usize::from(key < bar);
        }
        if count + BLOCK > candidates.len() {
            (count, bar) = (k, keep_best(&mut candidates[..count]));
        }
    }
    keep_best(&mut candidates[..count]);
    candidates[..k].sort_unstable();
    positions.iter_mut().zip(candidates).for_each(|(position, candidate)| *position = candidate.1);
}
