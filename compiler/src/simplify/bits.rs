//! Reading the bits of an array as another type.

use super::GraphBuilder;
use crate::graph::NodeId;
use hlojit_ir::op::BinaryOp;
use hlojit_ir::{ElementKind, ElementType};

/// The unsigned type with the bits of `element`, taking a `pred` as a byte.
pub(crate) fn unsigned_like(element: ElementType) -> ElementType {
    let bits = if element == ElementType::Pred { 8 } else { element.bits() };
    let fits = |ty: &&ElementType| ty.kind() == ElementKind::Unsigned && ty.bits() == bits;
    *ElementType::ALL.iter().find(fits).expect("every real type has an unsigned one of its width")
}

impl GraphBuilder {
    /// A narrower type adds a trailing axis, and a wider one consumes it; the lowest bits come first.
    pub fn reinterpret(&mut self, x: NodeId, element: ElementType) -> NodeId {
        let from = unsigned_like(self[x].element);
        let to = unsigned_like(element);
        let (words, mut dims) = (self.same_bits(x, from), self.dims(x));
        let words = if from.bits() > to.bits() {
            let rank = dims.len();
            dims.push((from.bits() / to.bits()) as usize);
            let repeated = self.broadcast(words, &Vec::from_iter(0..rank), &dims);
            let places = self.iota(from, &dims, rank);
            let shifts = self.binary_with(BinaryOp::Multiply, places, to.bits().into());
            let shifted = self.binary(BinaryOp::ShiftRightLogical, repeated, shifts);
            self.convert(shifted, to)
        } else if from.bits() < to.bits() {
            let parts = dims.pop().expect("the verifier saw the axis");
            let mut joined = self.filled(to, &dims, 0.0);
            for place in 0..parts {
                let part = self.pick(words, dims.len(), place);
                let part = self.convert(part, to);
                let part = self.binary_with(BinaryOp::ShiftLeft, part, place as i64 * i64::from(from.bits()));
                joined = self.binary(BinaryOp::Or, joined, part);
            }
            joined
        } else {
            words
        };
        self.same_bits(words, element)
    }

    fn same_bits(&mut self, x: NodeId, element: ElementType) -> NodeId {
        let has_pred = [self[x].element, element].contains(&ElementType::Pred);
        if has_pred { self.convert(x, element) } else { self.bitcast(x, element) }
    }
}
