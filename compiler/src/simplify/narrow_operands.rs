//! Finds the narrow arrays behind the operands of a product, which the runtime converts as it reads them.

use super::GraphBuilder;
use crate::graph::{Elementwise, NodeId, Op};
use hlojit_ir::{ElementKind, ElementType};
use hlojit_runtime::{NarrowTypes, Storage};

/// A larger second-level cache is often shared among cores.
const MAX_CACHED_BYTES: usize = 1 << 20;

/// Shorter lines fill too little of the vectors that pack them.
const MIN_PACKED_DEPTH: usize = 16;

/// The multiplications from which one product of floats is no slower for packing both operands, as measured.
const MIN_FLOAT_TERMS: usize = 1 << 19;

/// The same for integers, whose kernels are up to four times as fast as those for floats.
pub(super) const MIN_INTEGER_TERMS: usize = 1 << 15;

/// A conversion, a zero point, a scale, and one to spare.
const MAX_DEQUANTISING_OPS: usize = 4;

/// Generated code sums longer columns several times more slowly than the runtime, as measured.
const MAX_FUSED_COLUMN: usize = 8192;

/// From memory, the runtime's walk along the rows beats the strips of columns that generated code takes.
const MAX_FUSED_COLUMN_ELEMENTS: usize = 1 << 22;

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
    /// The size of an array that stays near one core.
    pub(super) fn cached_bytes(&self) -> usize {
        self.target.caches.l2_bytes.min(MAX_CACHED_BYTES)
    }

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

    /// Whether a matrix that meets only a vector is best computed within that product, by generated code. That is so
    /// for narrow weights that are converted, shifted and scaled, if their wide form would not stay in the cache.
    ///
    /// The summed axes of `matrix` come last, and have `depth` elements.
    pub(super) fn is_better_fused(&self, matrix: NodeId, vector: NodeId, depth: usize) -> bool {
        let (viewed, view) = self.as_view(matrix);
        let base = self.nodes().backing(viewed);
        let sums_columns = view.strides(&self[viewed].dims).1.last() != Some(&1);
        let is_only_converted = self[base].op == Op::Elementwise(Elementwise::Convert);
        let streams_better = is_only_converted && self[base].count() > MAX_FUSED_COLUMN_ELEMENTS;
        if sums_columns && (depth > MAX_FUSED_COLUMN || streams_better) {
            return false;
        }
        let element = self[base].element;
        let is_cached = self[base].count() * element.size() <= self.cached_bytes();
        // Nothing fuses into a loop from outside it.
        let is_beside_product = self.outermost_region(&[base]) == self.outermost_region(&[matrix, vector]);
        let is_read_once = self[matrix].count() == self[base].count();
        !is_cached && is_beside_product && is_read_once && self.is_dequantised(base, element, MAX_DEQUANTISING_OPS)
    }

    /// Whether at most `ops` operations with small arrays lead to `x` from an array of a narrower type than `wide`.
    fn is_dequantised(&self, x: NodeId, wide: ElementType, ops: usize) -> bool {
        let node = &self[self.nodes().backing(x)];
        if node.element.bits() < wide.bits() {
            return true;
        }
        let is_small = |&input: &NodeId| self[self.as_view(self.nodes().backing(input)).0].count() < node.count();
        let mut large = node.inputs.iter().copied().filter(|input| !is_small(input));
        match (&node.op, large.next(), large.next()) {
            (Op::Elementwise(_), Some(input), None) => ops > 0 && self.is_dequantised(input, wide, ops - 1),
            _ => false,
        }
    }

    /// The form in which the runtime should read a float operand. The product has `lines` of it, and `others` of the other.
    pub(super) fn stored_floats(&mut self, x: NodeId, [lines, others, depth]: [usize; 3]) -> NodeId {
        if self[x].element != ElementType::F32 || lines <= NarrowTypes::FEW_LINES || depth < MIN_PACKED_DEPTH {
            return x;
        }
        // A copy that stays in the cache is cheap: it fuses with what computes it, or leaves a loop, and is read in place.
        let (base, _) = self.as_view(x);
        let is_cached = self[base].count() * ElementType::F32.size() <= self.cached_bytes();
        let is_large = others > NarrowTypes::FEW_LINES && repays_packing([lines, others, depth], MIN_FLOAT_TERMS);
        if is_cached && !is_large { x } else { self.unconverted(x).unwrap_or(x) }
    }
}
