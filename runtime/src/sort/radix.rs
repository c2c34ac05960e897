//! Radix sorts of entries by their words.
//!
//! A pass that scatters a long row waits for memory. So such a row takes one pass on its most significant digit, and
//! each bucket then finishes in the cache of one worker, from the least significant digit up.

use std::ops::Range;

use super::entry::{Entry, KeyAndPosition};
use crate::Workers;
use crate::parallel::for_each_part;
use crate::shared::Shared;
use crate::workers::share;

/// Three passes cover a word, with a table that fits the first-level cache.
pub(super) const DIGIT_BITS: u32 = 11;
pub(super) const DIGITS: usize = 1 << DIGIT_BITS;
/// With fewer entries for each pass, a comparison sort costs less than the tables.
pub(super) const MIN_ENTRIES_PER_PASS: usize = 400;

/// For each digit, the number of entries that have it, and later the place of the next one.
pub(super) type Table = [u32; DIGITS];

pub(super) fn digit(word: u32, shift: u32) -> usize {
    (word >> shift) as usize % DIGITS
}

/// The number of low bits above which all the words agree.
pub(super) fn varying_bits(words: impl Iterator<Item = u32>) -> u32 {
    let [in_any, in_all] = common_bits(words);
    u32::BITS - (in_any & !in_all).leading_zeros()
}

/// The bits that are set in any of the words, and in all. The two vary in the same bits as the words do.
fn common_bits(words: impl Iterator<Item = u32>) -> [u32; 2] {
    words.fold([0, u32::MAX], |[in_any, in_all], word| [in_any | word, in_all & word])
}

pub(super) fn counts_to_places(tables: &mut [Table]) {
    let mut next = 0;
    for digit in 0..DIGITS {
        tables.iter_mut().for_each(|table| next += std::mem::replace(&mut table[digit], next));
    }
}

/// Sorts entries whose positions ascend. `spare` is as long as they are.
pub(super) fn sort(entries: &mut [Entry], spare: &mut [Entry]) {
    if entries.len() >= MIN_ENTRIES_PER_PASS {
        let passes = varying_bits(entries.iter().map(|entry| entry.key())).div_ceil(DIGIT_BITS);
        if entries.len() >= passes as usize * MIN_ENTRIES_PER_PASS {
            return sort_by_digits(entries, spare, passes);
        }
    }
    entries.sort_unstable();
}

/// Out of line, so that only long runs pay for the table's stack frame.
#[inline(never)]
fn sort_by_digits<'a>(mut from: &'a mut [Entry], mut to: &'a mut [Entry], passes: u32) {
    for shift in (0..passes).map(|pass| pass * DIGIT_BITS) {
        let mut table = [0; DIGITS];
        from.iter().for_each(|entry| table[digit(entry.key(), shift)] += 1);
        counts_to_places(std::slice::from_mut(&mut table));
        for &entry in &*from {
            let place = &mut table[digit(entry.key(), shift)];
            to[*place as usize] = entry;
            *place += 1;
        }
        std::mem::swap(&mut from, &mut to);
    }
    if !passes.is_multiple_of(2) {
        to.copy_from_slice(from);
    }
}

/// Writes the words' entries in the order of their highest varying digit, with a task for each table.
///
/// Returns the range of each digit's entries, whose positions ascend.
pub(super) fn partition<'a>(
    workers: Option<&Workers>,
    words: &[u32],
    entries: &mut [Entry],
    tables: &'a mut [Table],
) -> impl Fn(usize) -> Range<usize> + Sync + use<'a> {
    assert_eq!(words.len(), entries.len());
    let parts = tables.len();
    let for_each_table = |tables: &mut [Table], body: &(dyn Fn(&mut Table, Range<usize>) + Sync)| {
        for_each_part(workers, parts, tables, 1, |numbers, tables| {
            numbers.zip(tables).for_each(|(part, table)| body(table, share(words.len(), parts, part)));
        });
    };
    for_each_table(tables, &|table, range| table[..2].copy_from_slice(&common_bits(words[range].iter().copied())));
    let shift = varying_bits(tables.iter().flat_map(|table| [table[0], table[1]])).saturating_sub(DIGIT_BITS);
    for_each_table(tables, &|counts, range| {
        counts.fill(0);
        words[range].iter().for_each(|&word| counts[digit(word, shift)] += 1);
    });
    counts_to_places(tables);
    let entries = Shared::new(entries.as_mut_ptr());
    for_each_table(tables, &move |places, range| {
        for (&word, position) in words[range.clone()].iter().zip(range) {
            let place = &mut places[digit(word, shift)];
            // SAFETY: The counts gave every word a place of its own among the entries.
            unsafe { entries.at(*place as usize).write(Entry::new(word, position)) };
            *place += 1;
        }
    });
    let ends = &tables[parts - 1];
    move |digit| digit.checked_sub(1).map_or(0, |previous| ends[previous] as usize)..ends[digit] as usize
}
