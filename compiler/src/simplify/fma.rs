//! `fma`, which rounds once in every float type.
//!
//! A fused multiply-add in `f32` would round a narrow float twice: a sum just beside a tie of the narrow type would
//! first become that tie. Rounding the sum to odd instead keeps it on its side (S. Boldo and G. Melquiond, "Emulation
//! of a FMA and correctly rounded sums", 2008).

use super::{GraphBuilder, unsigned_like};
use crate::graph::{Elementwise, NodeId, Op};
use hlojit_ir::op::{BinaryOp, Direction, UnaryOp};
use hlojit_ir::{ElementKind, ElementType};

impl GraphBuilder {
    pub fn fma(&mut self, a: NodeId, b: NodeId, addend: NodeId) -> NodeId {
        let element = self[a].element;
        // A type that holds every product exactly.
        let wide = match element.kind() {
            ElementKind::Float(format) if element.bits() < 32 && format.exponent_bits < 8 => ElementType::F32,
            _ if element.bits() < 32 => ElementType::F64,
            _ => return self.pointwise(Op::Elementwise(Elementwise::Fma), &[a, b, addend], element),
        };
        let [a, b, addend] = [a, b, addend].map(|x| self.convert(x, wide));
        let product = self.binary(BinaryOp::Multiply, a, b);
        let sum = self.sum_rounded_to_odd(product, addend);
        self.convert(sum, element)
    }

    /// The sum if it is exact, and otherwise whichever of the two nearest floats has its last bit set.
    fn sum_rounded_to_odd(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let (float, word) = (self[a].element, unsigned_like(self[a].element));
        let (sum, error) = self.sum_and_error(a, b);
        let [sum_bits, error_bits] = [sum, error].map(|x| self.bitcast(x, word));
        // If the signs differ, the sum was rounded away from zero.
        let differences = self.binary(BinaryOp::Xor, sum_bits, error_bits);
        let excess = self.binary_with(BinaryOp::ShiftRightLogical, differences, (word.bits() - 1).into());
        let truncated = self.binary(BinaryOp::Subtract, sum_bits, excess);
        let odd_bits = self.binary_with(BinaryOp::Or, truncated, 1);
        let odd = self.bitcast(odd_bits, float);

        // The error of an infinite sum is NaN, which this comparison passes over.
        let zero = self.filled(float, &self.dims(a), 0.0);
        let error_size = self.unary(UnaryOp::Abs, error);
        let is_inexact = self.compare(Direction::Gt, error_size, zero);
        self.select(is_inexact, odd, sum)
    }

    /// The rounded sum and what rounding took from it, by Knuth's two-sum.
    fn sum_and_error(&mut self, a: NodeId, b: NodeId) -> (NodeId, NodeId) {
        let sum = self.binary(BinaryOp::Add, a, b);
        let b_kept = self.binary(BinaryOp::Subtract, sum, a);
        let a_kept = self.binary(BinaryOp::Subtract, sum, b_kept);
        let a_lost = self.binary(BinaryOp::Subtract, a, a_kept);
        let b_lost = self.binary(BinaryOp::Subtract, b, b_kept);
        (sum, self.binary(BinaryOp::Add, a_lost, b_lost))
    }
}
