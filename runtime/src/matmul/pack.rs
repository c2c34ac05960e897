//! Copies a block of an operand into panels, so that a micro-kernel reads it in order.

use super::grid::Layout;
use crate::simd::{CACHE_LINE, CompiledKernel, Kernel, MAX_LANES, Vector, prefetch, transpose};

/// The steps of depth that are copied together from adjacent lines.
const STEPS_AT_ONCE: usize = 8;

/// How to pack an operand whose strides are known.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Packer {
    pub(super) kernel: CompiledKernel<Pack>,
    /// The size of a word, which is an element of the copy.
    pub(super) element_bytes: usize,
    /// The bytes of the source from one line to the next.
    pub(super) line: usize,
    /// The bytes of the source from one element of a line to the next.
    pub(super) step: usize,
    /// The steps of the source in a word.
    pub(super) steps_per_word: usize,
    /// The words that follow each line of an interleaved panel.
    pub(super) extra_words: usize,
}

/// A copy of one block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pack {
    pub(super) source: Packer,
    pub(super) lines: usize,
    pub(super) depth: usize,
    /// The lines of a panel.
    pub(super) width: usize,
    pub(super) layout: Layout,
}

impl Packer {
    /// Takes the strides of the source, in bytes.
    pub(crate) fn new<V: Vector>(line: usize, step: usize) -> Self {
        let element_bytes = size_of::<V::Element>();
        let kernel: CompiledKernel<Pack> = if line == element_bytes {
            V::enter::<CopyVectors>
        } else if step == element_bytes {
            V::enter::<TransposeSquares>
        } else {
            V::enter::<CopyElements>
        };
        Self { kernel, element_bytes, line, step, steps_per_word: 1, extra_words: 0 }
    }

    /// Plans the copy of `lines` by `depth` elements into panels of `width` lines, with room for `pitch`.
    ///
    /// The kernels store whole vectors in order of depth. `pitch` must therefore be a multiple of the
    /// vector, or less than one vector, so that the next step overwrites the excess.
    pub(crate) fn block(self, lines: usize, depth: usize, width: usize, pitch: usize) -> Pack {
        let step = pitch * self.element_bytes;
        let words = depth.div_ceil(self.steps_per_word) + self.extra_words;
        // The extra line takes the last excess, and keeps the panels from sharing sets of the cache.
        let panel = (words * step).next_multiple_of(CACHE_LINE) + CACHE_LINE;
        Pack { source: self, lines, depth, width, layout: Layout { panel, line: self.element_bytes, step } }
    }

    /// Like [`Self::block`], for a kernel that leaves each line contiguous.
    pub(super) fn straight_block(self, lines: usize, depth: usize, width: usize) -> Pack {
        let step = self.element_bytes;
        // The extra cache line keeps the lines from sharing sets of the cache.
        let line = (depth.div_ceil(self.steps_per_word) * step).next_multiple_of(CACHE_LINE) + CACHE_LINE;
        Pack { source: self, lines, depth, width, layout: Layout { panel: width * line, line, step } }
    }
}

impl Pack {
    /// Where the copy has its elements.
    pub(crate) fn layout(&self) -> Layout {
        self.layout
    }

    /// The size of the copy, a multiple of the cache line.
    pub(crate) fn bytes(&self) -> usize {
        self.lines.div_ceil(self.width) * self.layout.panel
    }

    /// # Safety
    ///
    /// `from` must be valid for the block, and `to` for [`Self::bytes`].
    pub(crate) unsafe fn run(&self, from: *const u8, to: *mut u8) {
        // SAFETY: the kernel was chosen for the strides of the source.
        unsafe { (self.source.kernel)(self, from, std::ptr::null(), to) }
    }

    /// Cuts the lines of each panel into groups of at most `size`.
    #[inline(always)]
    pub(super) fn groups(&self, size: usize) -> Groups<'_> {
        Groups { pack: self, size, line: 0, within_panel: 0, panel_offset: 0 }
    }
}

/// Neighbouring lines of one panel.
pub(super) struct Group {
    pub count: usize,
    pub source_offset: usize,
    pub packed_offset: usize,
}

pub(super) struct Groups<'a> {
    pack: &'a Pack,
    size: usize,
    line: usize,
    within_panel: usize,
    panel_offset: usize,
}

impl Iterator for Groups<'_> {
    type Item = Group;

    #[inline(always)]
    fn next(&mut self) -> Option<Group> {
        let Pack { source, lines, width, layout, .. } = self.pack;
        if self.line == *lines {
            return None;
        }
        let group = Group {
            count: self.size.min(width - self.within_panel).min(lines - self.line),
            source_offset: self.line * source.line,
            packed_offset: self.panel_offset + self.within_panel * layout.line,
        };
        self.line += group.count;
        self.within_panel += group.count;
        if self.within_panel == *width {
            self.within_panel = 0;
            self.panel_offset += layout.panel;
        }
        Some(group)
    }
}

/// For a source whose lines are adjacent.
struct CopyVectors;

impl Kernel for CopyVectors {
    type Arguments = Pack;

    #[inline(always)]
    unsafe fn run<V: Vector>(pack: &Pack, from: *const u8, _: *const u8, to: *mut u8) {
        for first in (0..pack.depth).step_by(STEPS_AT_ONCE) {
            let end = pack.depth.min(first + STEPS_AT_ONCE);
            for group in pack.groups(V::LANES) {
                // SAFETY: the mask keeps loads within the block, and the panel has room for whole vectors.
                unsafe {
                    let mask = V::mask(group.count);
                    for step in first..end {
                        let from = from.add(group.source_offset + step * pack.source.step);
                        prefetch(from.wrapping_add(STEPS_AT_ONCE * pack.source.step));
                        let to = to.add(group.packed_offset + step * pack.layout.step);
                        V::load_masked(from.cast(), mask).store(to.cast());
                    }
                }
            }
        }
    }
}

/// For a source whose lines are contiguous.
struct TransposeSquares;

impl Kernel for TransposeSquares {
    type Arguments = Pack;

    #[inline(always)]
    unsafe fn run<V: Vector>(pack: &Pack, from: *const u8, _: *const u8, to: *mut u8) {
        for group in pack.groups(V::LANES) {
            for first in (0..pack.depth).step_by(V::LANES) {
                let steps = V::LANES.min(pack.depth - first);
                // SAFETY: the mask keeps loads within the lines, a short group repeats its last line, and
                // the panel has room for whole vectors.
                unsafe {
                    let from = from.add(group.source_offset + first * pack.source.step);
                    let mask = V::mask(steps);
                    let mut square = [V::zero(); MAX_LANES];
                    for (line, vector) in square[..V::LANES].iter_mut().enumerate() {
                        let from = from.add(line.min(group.count - 1) * pack.source.line);
                        prefetch(from.wrapping_add(V::LANES * pack.source.line));
                        *vector = V::load_masked(from.cast(), mask);
                    }
                    transpose(&mut square);
                    for (step, &vector) in square[..V::LANES].iter().enumerate() {
                        if step < steps {
                            vector.store(to.add(group.packed_offset + (first + step) * pack.layout.step).cast());
                        }
                    }
                }
            }
        }
    }
}

/// For any source.
struct CopyElements;

impl Kernel for CopyElements {
    type Arguments = Pack;

    #[inline(always)]
    unsafe fn run<V: Vector>(pack: &Pack, from: *const u8, _: *const u8, to: *mut u8) {
        for group in pack.groups(V::LANES) {
            for step in 0..pack.depth {
                for line in 0..group.count {
                    // SAFETY: the element is in the block, and has its place in the panel.
                    unsafe {
                        let from = from.add(group.source_offset + step * pack.source.step + line * pack.source.line);
                        let to = to.add(group.packed_offset + step * pack.layout.step);
                        *to.cast::<V::Element>().add(line) = *from.cast();
                    }
                }
            }
        }
    }
}
