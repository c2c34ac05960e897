//! Batch normalisation, as sums over the samples and elementwise arithmetic.

use super::GraphBuilder;
use crate::graph::{Combiner, NodeId, working_type};
use hlojit_ir::Dims;
use hlojit_ir::op::BinaryOp::{self, Add, Divide, Multiply, Subtract};
use hlojit_ir::op::{BatchNormKind, UnaryOp};

impl GraphBuilder {
    pub fn batch_norm(&mut self, operands: &[NodeId], kind: BatchNormKind, epsilon: f32, axis: usize) -> Vec<NodeId> {
        let element = self[operands[0]].element;
        let working = working_type(element);
        let operands: Vec<_> = operands.iter().map(|&operand| self.convert(operand, working)).collect();
        let features = &mut Features { builder: self, axis };
        let (x, scale) = (operands[0], operands[1]);
        let results = match kind {
            BatchNormKind::Inference => {
                let normalised = features.normalise(x, operands[3], operands[4], epsilon);
                vec![features.scale_and_shift(normalised, scale, operands[2])]
            }
            BatchNormKind::Training => {
                let mean = features.mean(x);
                let centred = features.apply(Subtract, x, mean);
                let squares = features.builder.binary(Multiply, centred, centred);
                let variance = features.mean(squares);
                let normalised = features.normalise(x, mean, variance, epsilon);
                vec![features.scale_and_shift(normalised, scale, operands[2]), mean, variance]
            }
            BatchNormKind::Gradient => {
                let mean = operands[2];
                let variance = operands[3];
                let gradient = operands[4];
                let normalised = features.normalise(x, mean, variance, epsilon);
                let weighted = features.builder.binary(Multiply, gradient, normalised);
                let slope = features.mean(weighted);
                let intercept = features.mean(gradient);
                let through_statistics = features.scale_and_shift(normalised, slope, intercept);
                let direct = features.builder.binary(Subtract, gradient, through_statistics);
                let deviation = features.deviation(variance, epsilon);
                let gain = features.builder.binary(Divide, scale, deviation);
                vec![features.apply(Multiply, direct, gain), features.sum(weighted), features.sum(gradient)]
            }
        };
        results.into_iter().map(|result| self.convert(result, element)).collect()
    }
}

/// Arithmetic between whole arrays and vectors with one element for each feature.
struct Features<'a> {
    builder: &'a mut GraphBuilder,
    axis: usize,
}

impl Features<'_> {
    fn apply(&mut self, op: BinaryOp, x: NodeId, vector: NodeId) -> NodeId {
        let repeated = self.builder.broadcast(vector, &[self.axis], &self.builder.dims(x));
        self.builder.binary(op, x, repeated)
    }

    fn sample_axes(&self, x: NodeId) -> Dims {
        (0..self.builder[x].dims.len()).filter(|&axis| axis != self.axis).collect()
    }

    fn sum(&mut self, x: NodeId) -> NodeId {
        let zero = self.builder.scalar(self.builder[x].element, 0);
        let axes = self.sample_axes(x);
        self.builder.reduce(&[x], &[zero], &axes, &Combiner::Simple(Add))[0]
    }

    fn mean(&mut self, x: NodeId) -> NodeId {
        let samples = self.sample_axes(x).iter().map(|&axis| self.builder[x].dims[axis] as f64).product();
        let sum = self.sum(x);
        self.builder.binary_with_float(Divide, sum, samples)
    }

    fn deviation(&mut self, variance: NodeId, epsilon: f32) -> NodeId {
        let padded = self.builder.binary_with_float(Add, variance, epsilon.into());
        self.builder.unary(UnaryOp::Sqrt, padded)
    }

    fn normalise(&mut self, x: NodeId, mean: NodeId, variance: NodeId, epsilon: f32) -> NodeId {
        let centred = self.apply(Subtract, x, mean);
        let deviation = self.deviation(variance, epsilon);
        self.apply(Divide, centred, deviation)
    }

    fn scale_and_shift(&mut self, x: NodeId, scale: NodeId, offset: NodeId) -> NodeId {
        let scaled = self.apply(Multiply, x, scale);
        self.apply(Add, scaled, offset)
    }
}
