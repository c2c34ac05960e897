//! Packs a block of a narrow operand into words. Zeros fill the last word of a line, and the last vector of a panel.

use std::marker::PhantomData;
use std::ptr::copy_nonoverlapping;

use super::sources::{Source, splat_bits};
use crate::matmul::pack::{Pack, Packer};
use crate::simd::{
    CACHE_LINE, CompiledKernel, Kernel, MAX_LANES, Vector, WordOp, from_words, prefetch, to_words, transpose,
};

pub(super) const WORD_BYTES: usize = 4;

/// How far ahead adjacent lines are fetched. Steps may all share a set of the cache, which has about twice as many ways.
const PREFETCH_STEPS: usize = 6;

/// Takes the strides of the source in bytes, from line to line and along the depth.
pub(super) fn packer<V: Vector, S: Source>([line, step]: [usize; 2], is_straight: bool) -> Packer {
    let kernel: CompiledKernel<Pack> = if is_straight {
        V::enter::<CopyLines<S>>
    } else if line == S::BYTES {
        V::enter::<InterleaveSteps<S>>
    } else {
        V::enter::<TransposeWords<S>>
    };
    let extra_words = usize::from(V::IS_CORRECTED);
    Packer { kernel, element_bytes: WORD_BYTES, line, step, steps_per_word: S::STEPS, extra_words }
}

/// Whether no factor and no sum in the product of two packed blocks of `bf16` can be subnormal.
///
/// Each product is a multiple of the last places of its factors, multiplied. If that is at least the least normal
/// number, all products are multiples of that number, and so are their rounded sums.
///
/// # Safety
///
/// Each address must be the end of a block that was packed from a watched source.
pub(crate) unsafe fn keeps_sums_normal(ends: [*const u8; 2]) -> bool {
    const FRACTION_BITS: u16 = 7;
    const BIAS: u16 = 127;
    // SAFETY: packing has left the least magnitude there.
    let [lhs, rhs] = ends.map(|end| unsafe { end.cast::<u16>().sub(1).read_unaligned() } >> FRACTION_BITS);
    lhs > 0 && rhs > 0 && lhs + rhs > BIAS + 2 * FRACTION_BITS
}

/// Stores the words of one block, and watches their magnitudes if the source asks for it.
struct Writer<'a, V, S> {
    pack: &'a Pack,
    to: *mut u8,
    /// For each field of a vector, one less than its least magnitude so far. Zero wraps, and so does not count.
    least: V,
    source: PhantomData<S>,
}

impl<'a, V: Vector, S: Source> Writer<'a, V, S> {
    #[inline(always)]
    fn new(pack: &'a Pack, to: *mut u8) -> Self {
        Self { pack, to, least: splat_bits(u32::MAX), source: PhantomData }
    }

    /// The copy must have room for a vector at `offset`.
    #[inline(always)]
    unsafe fn store(&mut self, words: V, offset: usize) {
        // SAFETY: the caller's promise.
        unsafe { words.store(self.to.add(offset).cast()) };
        if S::IS_WATCHED {
            self.least = words.map_words(WordOp::LeastMagnitude(self.least));
        }
    }

    /// Leaves the least magnitude at the end of the copy, in the cache line that only pads the last panel.
    #[inline(always)]
    unsafe fn finish(self) {
        if S::IS_WATCHED {
            let halves = to_words(self.least).map(|word| (word as u16).min((word >> 16) as u16));
            let least = halves[..V::LANES].iter().copied().fold(u16::MAX, u16::min).saturating_add(1);
            // SAFETY: that is within the copy.
            unsafe { self.to.add(self.pack.bytes()).cast::<u16>().sub(1).write_unaligned(least) };
        }
    }

    /// Like [`Self::finish`], and ends interleaved panels with what takes the other operand's bias out of their sums.
    #[inline(always)]
    unsafe fn finish_panels(self) {
        let (words, step) = (self.pack.depth.div_ceil(S::STEPS), self.pack.layout.step);
        // SAFETY: every word of the groups has been stored, and a panel for such a vector has room for one more step.
        unsafe {
            if V::IS_CORRECTED {
                let bias: V = splat_bits(S::OTHER_BIAS);
                for group in self.pack.groups(V::LANES) {
                    let panel = self.to.add(group.packed_offset);
                    let mut excess = V::zero();
                    for word in 0..if S::OTHER_BIAS == 0 { 0 } else { words } {
                        // Adding apart keeps the latency of the product out of the chain.
                        excess = excess + bias.mul_add(V::load(panel.add(word * step).cast()), V::zero());
                    }
                    from_words::<V>(to_words(excess).map(u32::wrapping_neg)).store(panel.add(words * step).cast());
                }
            }
            self.finish();
        }
    }
}

/// The next vector of words of a line that has `steps` more numbers, `step` bytes apart.
#[inline(always)]
unsafe fn words_of_line<V: Vector, S: Source>(from: *const u8, step: usize, steps: usize) -> V {
    let (size, whole) = (S::BYTES, V::LANES * S::STEPS);
    // SAFETY: no more than `steps` numbers are read. They are no larger than their fields, which fill a vector.
    unsafe {
        if step == size && steps >= whole {
            return S::along(from);
        }
        if step == size {
            let numbers = V::load_bytes(from, steps * size);
            return S::along((&raw const numbers).cast());
        }
        let mut numbers = [0_u8; MAX_LANES * WORD_BYTES];
        for index in 0..steps.min(whole) {
            copy_nonoverlapping(from.add(index * step), numbers.as_mut_ptr().add(index * size), size);
        }
        S::along(numbers.as_ptr())
    }
}

/// Leaves each line contiguous.
struct CopyLines<S>(PhantomData<S>);

impl<S: Source> Kernel for CopyLines<S> {
    type Arguments = Pack;

    #[inline(always)]
    unsafe fn run<V: Vector>(pack: &Pack, from: *const u8, _: *const u8, to: *mut u8) {
        let Pack { source, lines, depth, layout, .. } = *pack;
        let mut writer = Writer::<V, S>::new(pack, to);
        // SAFETY: the loads stay within each line, and its copy has room for whole vectors.
        unsafe {
            for line in 0..lines {
                let mut offset = line * layout.line;
                for first in (0..depth).step_by(V::LANES * S::STEPS) {
                    let from = from.add(line * source.line + first * source.step);
                    // A block has too little of a line for the processor to see a stream.
                    prefetch(from.wrapping_add(2 * source.line));
                    writer.store(words_of_line::<V, S>(from, source.step, depth - first), offset);
                    offset += size_of::<V>();
                }
            }
            writer.finish();
        }
    }
}

/// Interleaves the lines of a source in which they are adjacent.
struct InterleaveSteps<S>(PhantomData<S>);

impl<S: Source> Kernel for InterleaveSteps<S> {
    type Arguments = Pack;

    #[inline(always)]
    unsafe fn run<V: Vector>(pack: &Pack, from: *const u8, _: *const u8, to: *mut u8) {
        let Pack { source, depth, layout, .. } = *pack;
        let mut writer = Writer::<V, S>::new(pack, to);
        // SAFETY: only the lines and the steps of the block are read, and the panel has room for whole vectors.
        unsafe {
            for first in (0..depth).step_by(S::STEPS) {
                for panel in pack.groups(pack.width) {
                    let mut from = from.add(panel.source_offset + first * source.step);
                    let mut offset = panel.packed_offset + first / S::STEPS * layout.step;
                    for index in 0..S::STEPS {
                        for byte in (0..panel.count * S::BYTES).step_by(CACHE_LINE) {
                            prefetch(from.wrapping_add((PREFETCH_STEPS + index) * source.step + byte));
                        }
                    }
                    let mut lines = panel.count;
                    while lines >= V::LANES && first + S::STEPS <= depth {
                        writer.store(S::across(from, source.step), offset);
                        from = from.wrapping_add(V::LANES * S::BYTES);
                        offset += size_of::<V>();
                        lines -= V::LANES;
                    }
                    while lines > 0 {
                        writer.store(Self::partial(from, source.step, lines.min(V::LANES), depth - first), offset);
                        from = from.wrapping_add(V::LANES * S::BYTES);
                        offset += size_of::<V>();
                        lines = lines.saturating_sub(V::LANES);
                    }
                }
            }
            writer.finish_panels();
        }
    }
}

impl<S: Source> InterleaveSteps<S> {
    /// Like [`Source::across`], where only `lines` and `steps` are valid.
    #[inline(always)]
    unsafe fn partial<V: Vector>(from: *const u8, step: usize, lines: usize, steps: usize) -> V {
        let mut numbers = [V::zero(); WORD_BYTES];
        // SAFETY: the caller guarantees the numbers. Those of a step are no larger than a vector.
        unsafe {
            for (index, numbers) in numbers[..S::STEPS].iter_mut().enumerate() {
                if index < steps {
                    *numbers = V::load_bytes(from.add(index * step), lines * S::BYTES);
                }
            }
            S::across(numbers.as_ptr().cast(), size_of::<V>())
        }
    }
}

/// Interleaves the lines of any source.
struct TransposeWords<S>(PhantomData<S>);

impl<S: Source> Kernel for TransposeWords<S> {
    type Arguments = Pack;

    #[inline(always)]
    unsafe fn run<V: Vector>(pack: &Pack, from: *const u8, _: *const u8, to: *mut u8) {
        let Pack { source, depth, layout, .. } = *pack;
        let mut writer = Writer::<V, S>::new(pack, to);
        // SAFETY: the loads stay within the lines of the group, and the panel has room for whole vectors.
        unsafe {
            for group in pack.groups(V::LANES) {
                for first in (0..depth).step_by(V::LANES * S::STEPS) {
                    let mut square = [V::zero(); MAX_LANES];
                    for (line, words) in square[..group.count].iter_mut().enumerate() {
                        let from = from.add(group.source_offset + line * source.line + first * source.step);
                        prefetch(from.wrapping_add(V::LANES * source.line));
                        *words = words_of_line::<V, S>(from, source.step, depth - first);
                    }
                    transpose(&mut square);
                    let count = V::LANES.min((depth - first).div_ceil(S::STEPS));
                    for (index, &words) in square[..count].iter().enumerate() {
                        writer.store(words, group.packed_offset + (first / S::STEPS + index) * layout.step);
                    }
                }
            }
            writer.finish_panels();
        }
    }
}
