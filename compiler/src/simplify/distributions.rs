//! The distributions of `rng`, from Philox's bits.

use super::GraphBuilder;
use crate::graph::NodeId;
use hlojit_ir::ElementKind;
use hlojit_ir::ElementType::{self, F32, F64, U32, U64};
use hlojit_ir::op::BinaryOp::{Add, And, MulHi, Multiply, ShiftRightLogical, Subtract};
use hlojit_ir::op::{Direction, RngAlgorithm, RngDistribution, UnaryOp};

impl GraphBuilder {
    /// Random numbers with the type of the distribution's two scalar `parameters`.
    pub fn draw(
        &mut self,
        state: NodeId,
        distribution: RngDistribution,
        parameters: [NodeId; 2],
        dims: &[usize],
    ) -> NodeId {
        let element = self[parameters[0]].element;
        let count = dims.iter().product();
        if count == 0 {
            return self.empty(element, dims);
        }
        let parameters = parameters.map(|parameter| self.splat(parameter, &[count]));
        let numbers = match (distribution, element.kind()) {
            (RngDistribution::Normal, _) => self.normal(state, parameters),
            (RngDistribution::Uniform, ElementKind::Float(format)) => {
                self.uniform_floats(state, parameters, format.mantissa_bits.max(1))
            }
            (RngDistribution::Uniform, _) => self.uniform_integers(state, parameters),
        };
        self.reshape(numbers, dims)
    }

    fn uniform_integers(&mut self, state: NodeId, bounds: [NodeId; 2]) -> NodeId {
        let [_, bits] = self.random_bits(state, RngAlgorithm::Philox, U64, &self.dims(bounds[0]));
        let [low, high] = bounds.map(|bound| self.convert(bound, U64));
        let range = self.binary(Subtract, high, low);
        let offsets = self.binary(MulHi, bits, range);
        let numbers = self.binary(Add, low, offsets);
        self.within(numbers, bounds)
    }

    fn uniform_floats(&mut self, state: NodeId, bounds: [NodeId; 2], precision: u32) -> NodeId {
        let wide = wide_float(self[bounds[0]].element);
        let count = self[bounds[0]].count();
        let [low, high] = bounds.map(|bound| self.convert(bound, wide));
        let fractions = self.fractions(state, wide, precision, count);
        // The distance between the bounds may overflow, where a weighted mean does not.
        let rests = self.complement(fractions);
        let [low, high] = [(low, rests), (high, fractions)].map(|(bound, weight)| self.binary(Multiply, bound, weight));
        let numbers = self.binary(Add, low, high);
        self.within(numbers, bounds)
    }

    /// Converts to the type of the bounds. What rounding or an empty interval leaves outside becomes the lower one.
    fn within(&mut self, numbers: NodeId, [low, high]: [NodeId; 2]) -> NodeId {
        let numbers = self.convert(numbers, self[low].element);
        let above = self.compare(Direction::Ge, numbers, low);
        let below = self.compare(Direction::Lt, numbers, high);
        let is_inside = self.binary(And, above, below);
        self.select(is_inside, numbers, low)
    }

    /// The transform of Box and Muller.
    fn normal(&mut self, state: NodeId, parameters: [NodeId; 2]) -> NodeId {
        let element = self[parameters[0]].element;
        let count = self[parameters[0]].count();
        let wide = wide_float(element);
        let precision = if wide == F64 { f64::MANTISSA_DIGITS } else { f32::MANTISSA_DIGITS };
        let fractions = self.fractions(state, wide, precision, 2 * count);
        let [radial, angular] = [0, count].map(|start| self.slice_axis(fractions, 0, start, count));
        let positive = self.complement(radial);
        let logarithm = self.unary(UnaryOp::Log, positive);
        let square = self.binary_with_float(Multiply, logarithm, -2.0);
        let angle = self.binary_with_float(Multiply, angular, std::f64::consts::TAU);
        let radius = self.unary(UnaryOp::Sqrt, square);
        let cosine = self.unary(UnaryOp::Cos, angle);
        let standard = self.binary(Multiply, radius, cosine);
        let [mean, deviation] = parameters.map(|parameter| self.convert(parameter, wide));
        let spread = self.binary(Multiply, deviation, standard);
        let numbers = self.binary(Add, mean, spread);
        self.convert(numbers, element)
    }

    /// Multiples of `2^-precision` from 0 up to but excluding 1.
    fn fractions(&mut self, state: NodeId, float: ElementType, precision: u32, count: usize) -> NodeId {
        let word = if float == F64 { U64 } else { U32 };
        let [_, bits] = self.random_bits(state, RngAlgorithm::Philox, word, &[count]);
        let leading = self.binary_with(ShiftRightLogical, bits, i64::from(word.bits() - precision));
        let numerators = self.convert(leading, float);
        self.binary_with_float(Multiply, numerators, 1.0 / (1_u64 << precision) as f64)
    }

    fn complement(&mut self, fractions: NodeId) -> NodeId {
        let one = self.filled(self[fractions].element, &self.dims(fractions), 1.0);
        self.binary(Subtract, one, fractions)
    }
}

fn wide_float(element: ElementType) -> ElementType {
    if element == F64 { F64 } else { F32 }
}
