//! A stable merge sort that calls a compiled comparator.
//!
//! Which runs are merged depends on the length alone, and a merge takes each element once whatever the comparator
//! says. So even one that is no order gives a permutation, and the same one on any number of workers.

use bytemuck::cast_slice_mut;

use super::{Rows, TASK_ELEMENTS};
use crate::parallel::for_each_part;
use crate::shared::Shared;
use crate::{Call, Failure, KernelFn, Routine, Workers};

/// A stable sort, as a [`Routine`] with the buffers `[operands..., positions]`, all with these rows.
///
/// The callback gets the buffers, and the offsets of two elements as `begin` and `end`. It writes one byte to its
/// scratch memory, which is 1 if the first element belongs before the second and else 0.
#[derive(Debug)]
pub struct SortByComparator(pub Rows);

impl SortByComparator {
    fn row_bytes(&self) -> usize {
        self.0.length() * size_of::<u32>()
    }
}

impl Routine for SortByComparator {
    fn scratch_bytes(&self, threads: usize) -> usize {
        self.0.shared_scratch_bytes(threads, self.row_bytes())
    }

    unsafe fn run(&self, call: Call<'_>) -> Result<(), Failure> {
        let comparator: KernelFn = call.callback.expect("a sort needs a comparator");
        let (rows, workers, buffers) = (self.0, call.device.workers(), Shared::new(call.buffers.as_ptr()));
        let output = Shared::new(call.buffers[call.buffers.len() - 1].cast::<u32>());
        let (scratch, scratch_bytes) = (Shared::new(call.scratch), self.scratch_bytes(workers.count()));
        // SAFETY: The caller gives an output with these rows, and this much scratch memory.
        let (output, scratch) = unsafe { (output.slice_mut(0..rows.elements()), scratch.slice_mut(0..scratch_bytes)) };
        rows.for_each_shared(workers, output, scratch, self.row_bytes(), |workers, row, positions, scratch| {
            let start = rows.range(row).start;
            let less = |a: u32, b: u32| {
                let mut answer = 0;
                // SAFETY: Both offsets are within the operands, and the comparator writes only the answer.
                unsafe { comparator(buffers.at(0), &raw mut answer, start + a as usize, start + b as usize) };
                answer != 0
            };
            merge_sort(workers, positions, cast_slice_mut(scratch), less);
        });
        Ok(())
    }
}

/// `spare` is as long as `positions`.
fn merge_sort(
    workers: Option<&Workers>,
    positions: &mut [u32],
    spare: &mut [u32],
    less: impl Fn(u32, u32) -> bool + Sync,
) {
    let length = positions.len();
    // Each level changes buffers, and the last must end in `positions`.
    let levels = length.next_power_of_two().ilog2();
    let (mut from, mut to) = if levels.is_multiple_of(2) { (positions, spare) } else { (spare, positions) };
    from.iter_mut().enumerate().for_each(|(place, position)| *position = place as u32);
    for run in (0..levels).map(|level| 1 << level) {
        for_each_part(workers, length.div_ceil(TASK_ELEMENTS), to, 2 * run, |pairs, to| {
            let from = &from[pairs.start * 2 * run..][..to.len()];
            for (pair, merged) in from.chunks(2 * run).zip(to.chunks_mut(2 * run)) {
                let (left, right) = pair.split_at(run.min(pair.len()));
                merge(left, right, merged, &less);
            }
        });
        std::mem::swap(&mut from, &mut to);
    }
}

fn merge(left: &[u32], right: &[u32], merged: &mut [u32], less: impl Fn(u32, u32) -> bool) {
    let (mut i, mut j) = (0, 0);
    while let (Some(&a), Some(&b)) = (left.get(i), right.get(j)) {
        let overtakes = less(b, a);
        merged[i + j] = if overtakes { b } else { a };
        i += usize::from(!overtakes);
        j += usize::from(overtakes);
    }
    merged[i + j..].copy_from_slice(if i < left.len() { &left[i..] } else { &right[j..] });
}
