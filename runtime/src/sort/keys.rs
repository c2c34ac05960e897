//! A stable sort by unsigned keys of several 32-bit words. A word is read only where those before it tie.

use bytemuck::cast_slice_mut;
use smallvec::SmallVec;

use super::entry::{Entry, KeyAndPosition};
use super::radix::{self, DIGITS, Table};
use super::{Rows, run_tasks};
use crate::shared::Shared;
use crate::{Call, Failure, Routine, Workers};

/// Up to this length, comparing every pair costs less than the mispredicted branches of a sort.
const MAX_RANKED_LENGTH: usize = 10;

/// Keys of up to this many words are listed without an allocation.
const USUAL_WORDS: usize = 8;

/// The keys of one row.
#[derive(Clone, Copy)]
struct Keys<'a> {
    arrays: &'a [&'a [u32]],
    rows: Rows,
    row: usize,
}

impl<'a> Keys<'a> {
    /// The most significant word of every key.
    fn first(self) -> &'a [u32] {
        &self.arrays[0][self.rows.range(self.row)]
    }

    /// The keys without their first word, if they have another.
    fn rest(self) -> Option<Self> {
        (self.arrays.len() > 1).then(|| Self { arrays: &self.arrays[1..], ..self })
    }
}

/// A stable ascending sort, as a [`Routine`] with the buffers `[words..., positions]`.
///
/// All are `u32` arrays with these rows. The words make up the keys, and the most significant comes first.
#[derive(Debug)]
pub struct SortByKeys(pub Rows);

impl SortByKeys {
    /// The most words in a key, which bounds the depth of recursion.
    pub const MAX_WORDS: usize = 128;

    fn row_bytes(&self, threads: usize) -> usize {
        self.0.parts(threads) * size_of::<Table>() + 2 * self.0.length() * size_of::<Entry>()
    }
}

impl Routine for SortByKeys {
    fn scratch_bytes(&self, threads: usize) -> usize {
        self.0.shared_scratch_bytes(threads, self.row_bytes(threads))
    }

    unsafe fn run(&self, call: Call<'_>) -> Result<(), Failure> {
        let (output, arrays) = Shared::each(call.buffers).split_last().expect("a sort has an output");
        let (rows, length, workers) = (self.0, self.0.length(), call.device.workers());
        let (parts, row_bytes) = (rows.parts(workers.count()), self.row_bytes(workers.count()));
        // SAFETY: The caller gives arrays with these rows, of which only the last is written, and the scratch memory.
        let (arrays, output, scratch): (SmallVec<[&[u32]; USUAL_WORDS]>, _, _) = unsafe {
            (
                arrays.iter().map(|array| array.cast().slice(0..rows.elements())).collect(),
                output.cast().slice_mut(0..rows.elements()),
                Shared::new(call.scratch).slice_mut(0..self.scratch_bytes(workers.count())),
            )
        };
        rows.for_each_shared(workers, output, scratch, row_bytes, |workers, row, positions, scratch| {
            let keys = Keys { arrays: &arrays, rows, row };
            let (tables, entries) = scratch.split_at_mut(parts * size_of::<Table>());
            let (entries, spare) = cast_slice_mut(entries).split_at_mut(length);
            match parts {
                0 => sort_short_row(keys, positions, entries, spare),
                _ => sort_long_row(workers, keys, positions, [entries, spare], cast_slice_mut(tables)),
            }
        });
        Ok(())
    }
}

fn sort_short_row(keys: Keys<'_>, positions: &mut [u32], entries: &mut [Entry], spare: &mut [Entry]) {
    if positions.len() <= MAX_RANKED_LENGTH && keys.rest().is_none() {
        return rank(keys.first(), positions);
    }
    for (position, (entry, &word)) in entries.iter_mut().zip(keys.first()).enumerate() {
        *entry = Entry::new(word, position);
    }
    sort_entries(keys, entries, spare);
    write_positions(entries, positions);
}

fn sort_long_row(
    workers: Option<&Workers>,
    mut keys: Keys<'_>,
    positions: &mut [u32],
    [entries, spare]: [&mut [Entry]; 2],
    tables: &mut [Table],
) {
    // A word that never varies would leave one bucket, and so one worker.
    while let Some(rest) = keys.rest()
        && radix::varying_bits(keys.first().iter().copied()) == 0
    {
        keys = rest;
    }
    let bucket = radix::partition(workers, keys.first(), entries, tables);
    let ([entries, spare], positions) =
        ([entries, spare].map(|array| Shared::new(array.as_mut_ptr())), Shared::new(positions.as_mut_ptr()));
    run_tasks(workers, DIGITS, |digit| {
        // SAFETY: Buckets lie within the row and do not overlap.
        let (entries, spare, positions) = unsafe {
            (entries.slice_mut(bucket(digit)), spare.slice_mut(bucket(digit)), positions.slice_mut(bucket(digit)))
        };
        sort_entries(keys, entries, spare);
        write_positions(entries, positions);
    });
}

/// Sorts by whole keys. The entries hold the first word, and their positions ascend.
fn sort_entries(keys: Keys<'_>, entries: &mut [Entry], spare: &mut [Entry]) {
    radix::sort(entries, spare);
    let Some(rest) = keys.rest() else { return };
    let words = rest.first();
    for ties in entries.chunk_by_mut(|a, b| a.key() == b.key()).filter(|ties| ties.len() > 1) {
        for entry in &mut *ties {
            let position = entry.position() as usize;
            *entry = Entry::new(words[position], position);
        }
        sort_entries(rest, ties, &mut spare[..ties.len()]);
    }
}

pub(super) fn write_positions(entries: &[Entry], positions: &mut [u32]) {
    positions.iter_mut().zip(entries).for_each(|(position, entry)| *position = entry.position());
}

/// Places each element by counting those that come before it.
fn rank(words: &[u32], positions: &mut [u32]) {
    let entries = || words.iter().enumerate().map(|(position, &word)| Entry::new(word, position));
    for entry in entries() {
        positions[entries().filter(|&other| other < entry).count()] = entry.position();
    }
}
