//! The place of the greatest or least element, as two simple reductions: the extreme, and the first place that holds it.
//! Unlike the one reduction that HLO writes, these vectorise along the axis and split among threads.

use super::{GraphBuilder, unsigned_like};
use crate::elements::arithmetic::identity_bits;
use crate::graph::{Combiner, NodeId, ScalarFunction, working_type};
use hlojit_ir::op::{BinaryOp, Direction, UnaryOp};
use hlojit_ir::{Dims, ElementType};
use std::sync::Arc;

/// A shorter search is done as it is written: it fills no vectors, so a second pass would only add work.
const MIN_LENGTH: usize = 8;

impl GraphBuilder {
    /// The second result of a reduction of values and their places, if it finds the first NaN or else the first extreme.
    pub(super) fn place_of_extreme(
        &mut self,
        operands: &[NodeId],
        initial: &[NodeId],
        axes: &[usize],
        function: &ScalarFunction,
    ) -> Option<NodeId> {
        let (&[x, places], &[least, zero], &[axis]) = (operands, initial, axes) else { return None };
        let types = [self[x].element, self[places].element];
        let dims = self.dims(x);
        let counts_places =
            types[1].is_integer() && types[1].bits() >= 32 && places == self.iota(types[1], &dims, axis);
        if !counts_places
            || !(MIN_LENGTH..i32::MAX as usize).contains(&dims[axis])
            || self.nodes().uniform_bits(zero) != Some(0)
        {
            return None;
        }
        let (op, _) = [(BinaryOp::Maximum, Direction::Gt), (BinaryOp::Minimum, Direction::Lt)]
            .into_iter()
            .filter(|&(op, _)| {
                types[0].bits() >= 16 && self.nodes().uniform_bits(least) == Some(identity_bits(op, types[0]))
            })
            .find(|&(_, better)| self.search_step(types, better).computes_the_same(function))?;

        let extreme = self.reduce(&[x], &[least], axes, &Combiner::Simple(op))[0];
        let kept: Dims = (0..dims.len()).filter(|&other| other != axis).collect();
        let x = self.convert(x, working_type(types[0]));
        let (direction, bar) = self.test_for_losers(op, extreme);
        let bar = self.broadcast(bar, &kept, &dims);
        let loses = self.compare(direction, x, bar);
        // With every bit set, choosing this takes one instruction.
        let nowhere = self.scalar(ElementType::U32, u32::MAX.into());
        let places = self.iota(ElementType::U32, &dims, axis);
        let elsewhere = self.splat(nowhere, &dims);
        let candidates = self.select(loses, elsewhere, places);
        let first = self.reduce(&[candidates], &[nowhere], axes, &Combiner::Simple(BinaryOp::Minimum))[0];
        Some(self.convert(first, types[1]))
    }

    /// One comparison that holds for every element but NaN and those equal to the extreme: its direction and right side.
    ///
    /// For a maximum of floats, that is being at most the float just below it. Below `-inf` lies a NaN, so nothing loses.
    fn test_for_losers(&mut self, op: BinaryOp, extreme: NodeId) -> (Direction, NodeId) {
        let element = working_type(self[extreme].element);
        let dims = self.dims(extreme);
        let extreme = self.convert(extreme, element);
        if !element.is_float() {
            return (Direction::Ne, extreme);
        }
        let is_maximum = op == BinaryOp::Maximum;
        let [zero, infinity] = [0.0, f64::INFINITY].map(|number| self.filled(element, &dims, number));
        // The least of the numbers or of their negations, with a zero made positive.
        let least = self.binary(if is_maximum { BinaryOp::Subtract } else { BinaryOp::Add }, zero, extreme);
        let bits = self.bitcast(least, unsigned_like(element));
        let is_negative = self.compare(Direction::Lt, least, zero);
        let [down, up] = [-1, 1].map(|step| self.integer_like(bits, step));
        let step = self.select(is_negative, down, up);
        let next = self.binary(BinaryOp::Add, bits, step);
        let next = self.bitcast(next, element);
        let is_nan = self.compare(Direction::Ne, least, least);
        if is_maximum {
            let previous = self.unary(UnaryOp::Negate, next);
            (Direction::Le, self.select(is_nan, infinity, previous))
        } else {
            let lowest = self.unary(UnaryOp::Negate, infinity);
            (Direction::Ge, self.select(is_nan, lowest, next))
        }
    }

    /// The combiner of such a search.
    fn search_step(&self, types: [ElementType; 2], better: Direction) -> Arc<ScalarFunction> {
        let mut inner = self.nested();
        let [best, best_place, item, place] = [0, 1, 0, 1].map(|number| inner.parameter(types[number], &[]));
        let is_better = inner.compare(better, best, item);
        let is_nan = inner.compare(Direction::Ne, best, best);
        let wins = inner.binary(BinaryOp::Or, is_better, is_nan);
        let is_equal = inner.compare(Direction::Eq, best, item);
        let is_earlier = inner.compare(Direction::Lt, best_place, place);
        let wins_tie = inner.binary(BinaryOp::And, is_equal, is_earlier);
        let keeps_place = inner.binary(BinaryOp::Or, wins, wins_tie);
        let results = vec![inner.select(wins, best, item), inner.select(keeps_place, best_place, place)];
        inner.into_function(results)
    }
}

impl ScalarFunction {
    /// Whether the results are the same trees of operations. The time taken is bounded by the trees of `self`.
    fn computes_the_same(&self, other: &Self) -> bool {
        fn is_same(functions: [&ScalarFunction; 2], a: NodeId, b: NodeId) -> bool {
            let (a, b) = (&functions[0].nodes[a], &functions[1].nodes[b]);
            (&a.op, a.element, &a.dims) == (&b.op, b.element, &b.dims)
                && a.inputs.iter().zip(&b.inputs).all(|(&a, &b)| is_same(functions, a, b))
        }
        self.results.iter().zip(&other.results).all(|(&a, &b)| is_same([self, other], a, b))
    }
}
