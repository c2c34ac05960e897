//! `stochastic-convert`. Every step is exact in `f64`, up to the final conversion's overflow.

use super::GraphBuilder;
use crate::graph::NodeId;
use hlojit_ir::ElementType::{self, F64, U64};
use hlojit_ir::op::{BinaryOp, Direction, UnaryOp};
use hlojit_ir::{ElementKind, FloatFormat};

impl GraphBuilder {
    /// Rounds away from zero if `random`, as a fraction of its range, is below the fraction of a step that `x` is past
    /// the value nearer to zero.
    pub fn stochastic_convert(&mut self, x: NodeId, random: NodeId, element: ElementType) -> NodeId {
        let (x, dims) = (self.convert(x, F64), self.dims(x));
        let magnitude = self.unary(UnaryOp::Abs, x);
        let step = match element.kind() {
            ElementKind::Float(format) => self.spacing(magnitude, format),
            _ => self.filled(F64, &dims, 1.0),
        };
        let steps = self.binary(BinaryOp::Divide, magnitude, step);
        let whole = self.unary(UnaryOp::Floor, steps);
        let fraction = self.binary(BinaryOp::Subtract, steps, whole);
        let range = (1_u128 << self[random].element.bits()) as f64;
        let threshold = self.binary_with_float(BinaryOp::Multiply, fraction, range);
        let [random, threshold] = [random, threshold].map(|number| self.convert(number, U64));
        let rounds_up = self.compare(Direction::Lt, random, threshold);
        let increment = self.convert(rounds_up, F64);
        let steps = self.binary(BinaryOp::Add, whole, increment);
        let rounded = self.binary(BinaryOp::Multiply, steps, step);

        let [x, rounded] = [x, rounded].map(|number| self.bitcast(number, U64));
        let sign = self.binary_with(BinaryOp::And, x, i64::MIN);
        let rounded = self.binary_with(BinaryOp::And, rounded, i64::MAX);
        let signed = self.binary(BinaryOp::Or, rounded, sign);
        let signed = self.bitcast(signed, F64);
        self.convert(signed, element)
    }

    /// The distance between the format's values around `magnitude`, which is finite even for an infinity.
    fn spacing(&mut self, magnitude: NodeId, format: FloatFormat) -> NodeId {
        let power_of_two = |exponent: i32| i64::from(exponent + f64::MAX_EXP - 1) << (f64::MANTISSA_DIGITS - 1);
        // A format without a mantissa has no subnormals.
        let least_exponent = i32::from(format.mantissa_bits > 0) - format.bias;
        let bits = self.bitcast(magnitude, U64);
        let power = self.binary_with(BinaryOp::And, bits, power_of_two(f64::MAX_EXP));
        let power = self.binary_with(BinaryOp::Maximum, power, power_of_two(least_exponent));
        let power = self.binary_with(BinaryOp::Minimum, power, power_of_two(f64::MAX_EXP - 1));
        let power = self.bitcast(power, F64);
        let last_place = 1.0 / (1_u64 << format.mantissa_bits) as f64;
        self.binary_with_float(BinaryOp::Multiply, power, last_place)
    }
}
