//! Sliding windows: a padded array, a view with an axis for the windows and one within them, and a reduction.
//! Padding and the holes of dilation add nothing to a window.

use super::{GraphBuilder, flat_indexing};
use crate::elements::arithmetic::identity_bits;
use crate::graph::{AxisStep, Combiner, NodeId, Op, ScalarFunction, View, working_type};
use hlojit_ir::op::{BinaryOp, Direction, Padding, WindowAxis};
use hlojit_ir::{Dims, ElementType};
use std::sync::Arc;

/// A window that leaves an axis as it is.
pub(super) const POINT: WindowAxis =
    WindowAxis { size: 1, stride: 1, low: 0, high: 0, base_dilation: 1, window_dilation: 1, reversed: false };

/// From this length on, a running total is computed in one pass and not window by window.
const MIN_SCAN_LENGTH: usize = 5;

/// Whether window `i` holds elements `0..=i` (`Some(false)`), or `i..` (`Some(true)`), of an axis of this length.
fn runs_backwards(window: &WindowAxis, length: usize) -> Option<bool> {
    let reach = window.size as i64 - 1;
    let is_plain = (window.stride, window.base_dilation, window.window_dilation) == (1, 1, 1);
    let is_running = is_plain && window.size >= length && length >= MIN_SCAN_LENGTH;
    [(reach, 0), (0, reach)]
        .iter()
        .position(|&edges| is_running && edges == (window.low, window.high))
        .map(|at| at == 1)
}

/// The number of places from the first element of a dilated axis to its last.
fn dilated_length(window: &WindowAxis, length: usize) -> i64 {
    (length.saturating_sub(1) * window.base_dilation + length.min(1)) as i64
}

fn window_count(window: &WindowAxis, length: usize) -> usize {
    let span = (window.size - 1) * window.window_dilation + 1;
    let room = dilated_length(window, length) + window.low + window.high - span as i64;
    usize::try_from(room).map_or(0, |room| room / window.stride + 1)
}

/// The same windows without the places at either end that are padding in all of them.
fn trimmed(window: &WindowAxis, length: usize) -> WindowAxis {
    let last = window.size as i64 - 1;
    let step = window.window_dilation as i64;
    let last_start = (window_count(window, length).saturating_sub(1) * window.stride) as i64;
    let first_kept = (window.low - last_start + step - 1).div_euclid(step).clamp(0, last);
    let last_kept = (window.low + dilated_length(window, length) - 1).div_euclid(step).clamp(first_kept, last);
    let low = window.low - first_kept * step;
    let high = window.high - (last - last_kept) * step;
    WindowAxis { size: (last_kept - first_kept + 1) as usize, low, high, ..*window }
}

impl GraphBuilder {
    fn trimmed_window(&self, x: NodeId, window: &[WindowAxis]) -> Vec<WindowAxis> {
        window.iter().zip(&self[x].dims).map(|(axis, &length)| trimmed(axis, length)).collect()
    }

    pub fn reduce_window(
        &mut self,
        operands: &[NodeId],
        initial: &[NodeId],
        window: &[WindowAxis],
        combiner: &Combiner,
    ) -> Vec<NodeId> {
        let window = &self.trimmed_window(operands[0], window);
        let axes: Dims = (0..window.len()).filter(|&axis| window[axis] != POINT).collect();
        let function = match combiner {
            Combiner::Simple(op) => return vec![self.reduce_axis_by_axis(operands[0], initial[0], window, &axes, *op)],
            Combiner::Custom(function) => function,
            Combiner::Products => unreachable!("HLO has no windowed dot"),
        };
        if let [axis] = axes[..]
            && let Some(is_backwards) = runs_backwards(&window[axis], self[operands[0]].dims[axis])
        {
            // Going backwards, each new element comes before those already combined.
            let types: Vec<_> = initial.iter().map(|&value| self[value].element).collect();
            let mut inner = self.nested();
            let mut arguments = inner.scalar_parameters(types.repeat(2));
            arguments.rotate_left(if is_backwards { types.len() } else { 0 });
            let results = inner.call(function, &arguments);
            return self.scan(
                operands,
                initial,
                axis,
                is_backwards,
                Combiner::Custom(inner.into_function(results)),
                &types,
            );
        }
        let within: Dims = (window.len()..2 * window.len()).collect();
        let mut items: Vec<_> =
            operands.iter().zip(initial).map(|(&x, &filler)| self.windows(x, filler, window)).collect();
        if window.iter().all(|axis| axis.low <= 0 && axis.high <= 0 && axis.base_dilation == 1) {
            return self.reduce(&items, initial, &within, combiner);
        }
        let present = self.filled(ElementType::Pred, &self.dims(operands[0]), 1.0);
        let absent = self.scalar(ElementType::Pred, 0);
        items.push(self.windows(present, absent, window));
        let mut inner = self.nested();
        let arguments = inner.scalar_parameters([initial, &items].concat().iter().map(|&x| self[x].element));
        let (is_present, arguments) = arguments.split_last().expect("just added");
        let combined = inner.call(function, arguments);
        let results = combined.iter().zip(arguments).map(|(&new, &old)| inner.select(*is_present, new, old)).collect();
        self.reduce(&items, initial, &within, &Combiner::Custom(inner.into_function(results)))
    }

    /// A simple combiner allows one axis at a time, which takes fewer steps than whole windows do.
    fn reduce_axis_by_axis(
        &mut self,
        x: NodeId,
        initial: NodeId,
        window: &[WindowAxis],
        axes: &[usize],
        op: BinaryOp,
    ) -> NodeId {
        let element = self[x].element;
        let working = working_type(self[x].element);
        let [mut x, initial] = [x, initial].map(|value| self.convert(value, working));
        let identity = self.scalar(working, identity_bits(op, working));
        if axes.is_empty() {
            x = self.reduce(&[x], &[initial], &[], &Combiner::Simple(op))[0];
        }
        for (number, &axis) in axes.iter().enumerate() {
            let initial = if number + 1 == axes.len() { initial } else { identity };
            x = if let Some(is_backwards) = runs_backwards(&window[axis], self[x].dims[axis]) {
                self.running_totals(x, initial, axis, is_backwards, op)
            } else {
                let single: Vec<_> =
                    (0..window.len()).map(|other| if other == axis { window[axis] } else { POINT }).collect();
                let items = self.windows(x, identity, &single);
                // The window's axis goes next to the one that it slides along, as it lies in memory.
                let mut order: Dims = (0..window.len()).collect();
                order.insert(axis + 1, window.len() + axis);
                let view = View::new(2 * window.len(), order.iter().copied().map(AxisStep::along));
                let items = self.view(items, view, &order.iter().map(|&from| self[items].dims[from]).collect::<Dims>());
                self.reduce(&[items], &[initial], &[axis + 1], &Combiner::Simple(op))[0]
            };
        }
        self.convert(x, element)
    }

    /// Running totals along an axis, converted to the given types.
    pub(super) fn scan(
        &mut self,
        operands: &[NodeId],
        initial: &[NodeId],
        axis: usize,
        is_backwards: bool,
        combiner: Combiner,
        types: &[ElementType],
    ) -> Vec<NodeId> {
        let dims = self.dims(operands[0]);
        let reversed = is_backwards.then_some(axis);
        if dims.contains(&0) {
            return types.iter().map(|&element| self.empty(element, &dims)).collect();
        }
        let order: Dims = (0..dims.len()).filter(|&other| other != axis).chain([axis]).collect();
        let arrange = |&operand: &NodeId| {
            let forwards = self.reverse(operand, reversed.as_slice());
            self.transpose(forwards, &order)
        };
        let inputs: Vec<_> = operands.iter().map(arrange).chain(initial.iter().copied()).collect();
        let types: Vec<_> = types.iter().map(|&element| (element, dims.clone())).collect();
        let totals = self.add_head(Op::Scan { axis, combiner }, &inputs, &types);
        totals.into_iter().map(|total| self.reverse(total, reversed.as_slice())).collect()
    }

    /// An array with an axis for the windows along each axis of `x`, and then an axis within them for each.
    pub fn windows(&mut self, x: NodeId, filler: NodeId, window: &[WindowAxis]) -> NodeId {
        let counts = window.iter().zip(&self[x].dims).map(|(axis, &length)| window_count(axis, length));
        let dims: Dims = counts.chain(window.iter().map(|axis| axis.size)).collect();
        if dims.contains(&0) {
            return self.empty(self[x].element, &dims);
        }
        let padding: Vec<_> = window
            .iter()
            .map(|axis| Padding { low: axis.low, high: axis.high, interior: axis.base_dilation - 1 })
            .collect();
        let padded = self.pad(x, filler, &padding);
        let between = window.iter().enumerate().map(|(axis, window)| AxisStep { axis, by: window.stride as i64 });
        let within =
            window.iter().enumerate().map(|(axis, window)| AxisStep { axis, by: window.window_dilation as i64 });
        self.view(padded, View::new(window.len(), between.chain(within)), &dims)
    }

    /// Finds the place that each window selects, and scatters the sources there. The lists hold the parts of one array.
    pub fn select_and_scatter(
        &mut self,
        [operands, sources, initial]: [&[NodeId]; 3],
        window: &[WindowAxis],
        select: &ScalarFunction,
        scatter: Arc<ScalarFunction>,
    ) -> Vec<NodeId> {
        let window = &self.trimmed_window(operands[0], window);
        let (dims, count) = (self.dims(operands[0]), self[operands[0]].count());
        let index_type = if count > i32::MAX as usize { ElementType::S64 } else { ElementType::S32 };
        let places = self.iota(index_type, &[count], 0);
        let nowhere = self.scalar(index_type, u64::MAX);
        let places = self.reshape(places, &dims);
        let fillers = [initial, &[nowhere]].concat();
        let items: Vec<_> = operands
            .iter()
            .chain([&places])
            .zip(&fillers)
            .map(|(&x, &filler)| self.windows(x, filler, window))
            .collect();

        let mut inner = self.nested();
        let [best, item] = [(); 2].map(|()| inner.scalar_parameters(fillers.iter().map(|&x| self[x].element)));
        let (parts, zero) = (operands.len(), inner.scalar(index_type, 0));
        let is_better = inner.call(select, &[&best[..parts], &item[..parts]].concat())[0];
        let has_best = inner.compare(Direction::Ge, best[parts], zero);
        let is_padding = inner.compare(Direction::Lt, item[parts], zero);
        let wins = inner.binary(BinaryOp::And, has_best, is_better);
        let stays = inner.binary(BinaryOp::Or, wins, is_padding);
        let results = best.iter().zip(&item).map(|(&old, &new)| inner.select(stays, old, new)).collect();
        let within: Dims = (dims.len()..2 * dims.len()).collect();
        let chosen = self.reduce(&items, &fillers, &within, &Combiner::Custom(inner.into_function(results)))[parts];

        let targets: Vec<_> = initial.iter().map(|&value| self.splat(value, &[count])).collect();
        self.scatter(&targets, chosen, sources, &flat_indexing(dims.len()), scatter)
            .into_iter()
            .map(|flat| self.reshape(flat, &dims))
            .collect()
    }
}
