//! Finds the narrow arrays behind the operands of a product, which the runtime converts as it reads them.

use super::GraphBuilder;
use crate::graph::{Elementwise, NodeId, Op};
use hlojit_ir::{ElementKind, ElementType};
use hlojit_runtime::{NarrowTypes, Storage};

/// With fewer elements, a converted copy stays in the first-level cache, and the product may need no packing at all.
const MIN_PACKED_ELEMENTS: usize = 1024;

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

    /// The form in which the runtime should read a float operand of so many lines, whose elements are used `reuse` times.
    pub(super) fn stored_floats(&mut self, x: NodeId, lines: usize, reuse: usize) -> NodeId {
        let (base, _) = self.as_view(x);
        let count = self[base].count();
        // A copy that a loop does not change is made once. That wins if it stays in the cache, and little else is done.
        let is_cached = count * ElementType::F32.size() <= self.target.caches.l2_bytes;
        let is_invariant = self.outermost_region(&[base]) != self.current_region();
        let is_better_hoisted = is_invariant && is_cached && reuse <= NarrowTypes::FEW_LINES;
        let is_small = count < MIN_PACKED_ELEMENTS || lines <= NarrowTypes::FEW_LINES;
        if self[x].element != ElementType::F32 || is_small || is_better_hoisted {
            return x;
        }
        self.unconverted(x).unwrap_or(x)
    }
}
