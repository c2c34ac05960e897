//! How the micro-kernels reach a block of an operand: in place, or through a packed copy.

use super::grid::Layout;
use super::pack::{Pack, Packer};
use crate::simd::{MAX_LANES, Vector};

/// An operand, as lines along the depth.
#[derive(Clone, Copy, Debug)]
pub(super) struct Operand {
    /// The operand itself.
    source: Layout,
    /// The lines of a panel.
    width: usize,
    /// The size of an element of the source.
    pub element_bytes: usize,
    access: Access,
}

#[derive(Clone, Copy, Debug)]
enum Access {
    InPlace,
    /// Through a copy in which the lines of a panel are adjacent, with room for `pitch` of them.
    Interleaved {
        packer: Packer,
        pitch: usize,
    },
    /// Through a copy in which each line is contiguous.
    Straightened {
        packer: Packer,
    },
    /// The same, through a packer that converts.
    ConvertedLines {
        packer: Packer,
    },
}

/// One block of an operand.
#[derive(Clone, Copy, Debug)]
pub(super) struct Panels {
    pub layout: Layout,
    pack: Option<Pack>,
}

impl Operand {
    /// Takes the strides in elements, from line to line and along the depth.
    pub(super) fn in_place<V: Vector>(strides: [usize; 2], width: usize) -> Self {
        let element_bytes = size_of::<V::Element>();
        let [line, step] = strides.map(|stride| stride * element_bytes);
        Self { source: Layout { panel: width * line, line, step }, width, element_bytes, access: Access::InPlace }
    }

    /// An operand that `packer` converts. Its lines are interleaved if there is a `pitch`, and else contiguous.
    pub(super) fn converted(element_bytes: usize, width: usize, packer: Packer, pitch: Option<usize>) -> Self {
        let Packer { line, step, .. } = packer;
        let access = pitch.map_or(Access::ConvertedLines { packer }, |pitch| Access::Interleaved { packer, pitch });
        Self { source: Layout { panel: width * line, line, step }, width, element_bytes, access }
    }

    /// The steps of the depth that the kernels take at once.
    pub(super) fn steps_per_word(&self) -> usize {
        match self.access {
            Access::InPlace | Access::Straightened { .. } => 1,
            Access::Interleaved { packer, .. } | Access::ConvertedLines { packer } => packer.steps_per_word,
        }
    }

    /// Packs panels for the outer-product kernels, if there are `lines` in all.
    pub(super) fn interleaved<V: Vector>(self, lines: usize) -> Self {
        let packer = Packer::new::<V>(self.source.line, self.source.step);
        let used = self.width.min(lines);
        let pitch = if used < V::LANES { used.next_power_of_two() } else { used.next_multiple_of(V::LANES) };
        Self { access: Access::Interleaved { packer, pitch }, ..self }
    }

    /// Packs lines for the inner-product kernels.
    pub(super) fn straightened<V: Vector>(self) -> Self {
        let packer = Packer::new::<V>(self.source.step, self.source.line);
        Self { access: Access::Straightened { packer }, ..self }
    }

    /// The bytes from the start of the operand to an element.
    pub(super) fn offset(&self, line: usize, step: usize) -> usize {
        line * self.source.line + step * self.source.step
    }

    pub(super) fn block(&self, lines: usize, depth: usize) -> Panels {
        match self.access {
            Access::InPlace => Panels { layout: self.source, pack: None },
            Access::Interleaved { packer, pitch } => {
                let pack = packer.block(lines, depth, self.width, pitch);
                Panels { layout: pack.layout(), pack: Some(pack) }
            }
            Access::ConvertedLines { packer } => {
                let pack = packer.straight_block(lines, depth, self.width);
                Panels { layout: pack.layout(), pack: Some(pack) }
            }
            Access::Straightened { packer } => {
                // Contiguous lines are a single panel of the transposed block.
                let pack = packer.block(depth, lines, depth, depth.next_multiple_of(MAX_LANES));
                let Layout { line: step, step: line, .. } = pack.layout();
                Panels { layout: Layout { panel: self.width * line, line, step }, pack: Some(pack) }
            }
        }
    }
}

impl Panels {
    pub(super) fn scratch_bytes(&self) -> usize {
        self.pack.as_ref().map_or(0, Pack::bytes)
    }

    /// Packs the block if need be, and returns the address that `layout` describes.
    ///
    /// # Safety
    ///
    /// `block` must be valid for the block, and `scratch` for [`Self::scratch_bytes`].
    #[inline]
    pub(super) unsafe fn prepare(&self, block: *const u8, scratch: *mut u8) -> *const u8 {
        let Some(pack) = &self.pack else { return block };
        // SAFETY: the caller's contract is the copy's.
        unsafe { pack.run(block, scratch) };
        scratch
    }
}
