//! Finds the narrow arrays behind the operands of a product, which the runtime converts as it reads them.

use super::GraphBuilder;
use crate::graph::{Elementwise, NodeId, Op};
use hlojit_ir::{ElementKind, ElementType};
use hlojit_runtime::{NarrowTypes, Storage};

/// Shorter lines fill too little of the vectors that pack them.
const MIN_PACKED_DEPTH: usize = 16;

/// The multiplications from which one product of floats is no slower for packing both operands, as measured.
const MIN_FLOAT_TERMS: usize = 1 << 19;

/// The same for integers, whose kernels are up to four times as fast as those for floats.
pub(super) const MIN_INTEGER_TERMS: usize = 1 << 15;

/// Whether a product of these sizes has `min_terms` multiplications, in long enough sums.
pub(super) fn repays_packing([m, n, k]: [usize; 3], min_terms: usize) -> bool {
    k >= MIN_PACKED_DEPTH && m.saturating_mul(n).saturating_mul(k) >= min_terms
}

/// The runtime's name for the type of an operand, if it can read that.
pub(super) fn storage(element: ElementType) -> Option<Storage> {
    Some(match element {
        ElementType::F32 => Storage::F32,
        ElementType::Bf16 => Storage::Bf16,
        ElementType::F16 => Storage::F16,
        ElementType::S16 => Storage::S16,
        ElementType::S8 => Storage::S8,
        ElementType::U8 => Storage::U8,
        _ => return None,
    })
}

/// The bits of the greatest magnitude of an integer type.
pub(super) fn magnitude_bits(element: ElementType) -> u32 {
    element.bits() - u32::from(element.kind() == ElementKind::Signed)
}

/// Whether a conversion keeps every value of a narrow type.
fn is_exact(from: ElementType, to: ElementType) -> bool {
    match (from, to) {
        (ElementType::Bf16 | ElementType::F16 | ElementType::S16, ElementType::F32) => true,
        (ElementType::S8 | ElementType::U8, ElementType::Bf16 | ElementType::F16 | ElementType::F32) => true,
        _ => {
            let keeps_sign = from.kind() == ElementKind::Unsigned || to.kind() == ElementKind::Signed;
            from.is_integer() && to.is_integer() && keeps_sign && from.bits() < to.bits()
        }
    }
}

impl GraphBuilder {
    /// The same numbers before any exact conversions, in the narrowest type that the runtime reads.
    fn unconverted(&mut self, x: NodeId) -> Option<NodeId> {
        let (element, dims) = self.output_type(x);
        let earlier = match self[x].op.clone() {
            Op::View(view) => self.unconverted(self[x].inputs[0]).map(|input| self.view(input, view, &dims)),
            Op::Reshape => self.unconverted(self[x].inputs[0]).map(|input| self.reshape(input, &dims)),
            Op::Elementwise(Elementwise::Convert) if is_exact(self[self[x].inputs[0]].element, element) => {
                self.unconverted(self[x].inputs[0])
            }
            _ => None,
        };
        earlier.or(storage(element).map(|_| x))
    }

    /// The operands as `s8`, `u8` or `s16`, if the runtime's sums in `s32` give a result of type `element`.
    pub(super) fn small_integers(
        &mut self,
        operands: [NodeId; 2],
        element: ElementType,
        depth: usize,
    ) -> Option<[NodeId; 2]> {
        let are_integers = element.is_integer() && operands.iter().all(|&x| self[x].element.is_integer());
        if !are_integers || !NarrowTypes::allows_integer_sums(self.target) {
            return None;
        }
        let [lhs, rhs] = operands.map(|x| match self[x].element.bits() {
            ..8 => Some(self.convert(x, ElementType::S8)),
            _ => self.unconverted(x),
        });
        let operands = [lhs?, rhs?];
        let factor_bits: u32 = operands.iter().map(|&x| magnitude_bits(self[x].element)).sum();
        let may_wrap = factor_bits + depth.next_power_of_two().ilog2() >= magnitude_bits(ElementType::S32);
        (element.bits() <= 32 || !may_wrap).then_some(operands)
    }

    /// The form in which the runtime should read a float operand. The product has `lines` of it, and `others` of the other.
    pub(super) fn stored_floats(&mut self, x: NodeId, [lines, others, depth]: [usize; 3]) -> NodeId {
        if self[x].element != ElementType::F32 || lines <= NarrowTypes::FEW_LINES || depth < MIN_PACKED_DEPTH {
            return x;
        }
        // A copy that stays in the cache is cheap: it fuses with what computes it, or leaves a loop, and is read in place.
        let (base, _) = self.as_view(x);
        let is_cached = self[base].count() * ElementType::F32.size() <= self.target.caches.l2_bytes;
        let is_large = others > NarrowTypes::FEW_LINES && repays_packing([lines, others, depth], MIN_FLOAT_TERMS);
        if is_cached && !is_large { x } else { self.unconverted(x).unwrap_or(x) }
    }
}
