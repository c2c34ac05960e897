//! Carries what is known about arrays through a loop, by adding to its state. What nothing reads of that dies.

use super::chain::Passage;
use super::masks::Masks;
use super::negative_zero::NegativeZeros;
use super::patch::Drawing;
use super::{MIN_ELEMENTS, Sparse, is_small_part};
use crate::graph::{NodeId, Op, RegionId};
use crate::rewrite::window::Window;
use crate::simplify::GraphBuilder;
use hlojit_ir::op::{BinaryOp, IndexingAxes};
use hlojit_ir::{Dims, ElementType};
use std::rc::Rc;

/// One array of a loop's state.
pub(in crate::rewrite) struct LoopState {
    pub initial: NodeId,
    pub carry: NodeId,
    pub next: NodeId,
    pub masks: Masks,
}

/// The initial and next values of all carries of a loop that is about to end, by their numbers.
struct Closing {
    body: RegionId,
    values: Vec<Option<[NodeId; 2]>>,
}

/// The carry that collects a window's indices in every iteration.
struct Log {
    number: usize,
    axes: IndexingAxes,
    dims: Dims,
    /// The carry that collects what the window held, if it is the only one.
    values: Option<usize>,
}

impl Sparse {
    /// Starts a loop's body and returns its carries, which are the copies of `old_carries`.
    pub fn open_loop(&mut self, builder: &mut GraphBuilder, initial: &[NodeId], old_carries: &[NodeId]) -> Vec<NodeId> {
        let flag = |(&initial, &old): (&NodeId, &NodeId)| {
            let is_large = builder[initial].element.is_float() && builder[initial].count() >= MIN_ELEMENTS;
            (self.is_enabled && is_large && !self.old_without_negative_zero.contains(old))
                .then(|| self.may_hold_negative_zero(builder, initial))
        };
        let flags: Vec<_> = initial.iter().zip(old_carries).map(flag).collect();
        let carries = builder.open_loop(initial);
        let body = builder.current_region();
        self.canvases.open(Some(body));
        for (&carry, flag) in carries.iter().zip(flags) {
            if let Some(flag) = flag {
                let anywhere = builder.add_carry(body, flag);
                self.initial_flags.insert(carry, [flag, anywhere]);
                self.negative_zeros.insert(carry, NegativeZeros::anywhere_if(anywhere));
            }
        }
        carries
    }

    /// Ends a loop of at most `trips` iterations, and returns its final state.
    pub fn close_loop(
        &mut self,
        builder: &mut GraphBuilder,
        mut state: Vec<LoopState>,
        [enter, repeat]: [NodeId; 2],
        trips: Option<usize>,
    ) -> Vec<NodeId> {
        let mut closing = Closing { body: builder.current_region(), values: Vec::new() };
        let (mut flags, mut logs) = (Vec::new(), Vec::new());
        for LoopState { carry, next, masks, .. } in &mut state {
            *masks = self.obey(builder, next, *carry, masks);
            flags.push(self.initial_flags.remove(carry).map(|[initial, flag]| {
                let next = self.may_hold_negative_zero(builder, *next);
                closing.set(builder, flag, [initial, next])
            }));
            logs.push(
                trips
                    .filter(|_| self.is_enabled)
                    .and_then(|trips| self.log(builder, &mut closing, *carry, *next, trips)),
            );
        }
        let scope = self.canvases.close(builder);
        let carried = |&(canvas, [initial, carry]): &(_, [NodeId; 2])| {
            (canvas, closing.set(builder, carry, [initial, scope.blanks[&canvas]]))
        };
        let canvases: Vec<_> = scope.carried.iter().map(carried).collect();

        // A fill that the loop changes little starts as a canvas, so that an outer loop need not fill it each time.
        let mut drawings = Vec::new();
        for (LoopState { initial, carry, next, .. }, logs) in state.iter_mut().zip(&logs) {
            let fill = builder.nodes().fill_of(*initial).filter(|_| logs.is_some());
            drawings.push(fill.map(|fill| {
                let canvas = self.canvases.acquire_except(builder, fill, &builder.dims(*initial), &scope);
                *initial = canvas.map_or(*initial, |canvas| self.canvases.blank(builder, canvas));
                Drawing { fill, windows: Vec::new(), canvas }
            }));
            closing.set(builder, *carry, [*initial, *next]);
        }

        let (initial, next): (Vec<_>, Vec<_>) = closing.values.into_iter().flatten().map(<(_, _)>::from).unzip();
        // A loop that does not start leaves its logs unwritten.
        let is_entered = builder.nodes().uniform_bits(enter) == Some(1);
        let mut last = builder.close_loop(&initial, enter, &next, repeat);
        canvases.into_iter().for_each(|(canvas, number)| self.canvases.note_blank(canvas, last[number]));
        for (number, ((state, logs), drawing)) in state.into_iter().zip(logs).zip(drawings).enumerate() {
            let window = |log: &Log| log.window(last[log.number]);
            let windows: Option<Vec<_>> = logs.as_ref().map(|logs| logs.iter().map(window).collect());
            let undo = logs.iter().flatten().filter(|_| is_entered).find_map(|log| {
                let [indices, values] = [log.number, log.values?].map(|number| builder.reverse(last[number], &[0]));
                Some((log.window(indices), values))
            });
            self.finish_drawing(builder, drawing, last[number], windows.as_deref().unwrap_or_default());
            if windows.is_some() || !state.masks.is_empty() {
                self.passages
                    .insert(last[number], Passage { parent: state.initial, windows, masks: state.masks, undo });
            }
            if let Some(flag) = flags[number] {
                self.negative_zeros.insert(last[number], NegativeZeros::anywhere_if(last[flag]));
            }
        }
        last.truncate(flags.len());
        last
    }

    /// Adds state that collects the windows in which a carry changes, if those of all iterations are still few.
    ///
    /// An entry that no iteration writes is a window at the origin, which does no harm.
    fn log(
        &self,
        builder: &mut GraphBuilder,
        closing: &mut Closing,
        carry: NodeId,
        next: NodeId,
        trips: usize,
    ) -> Option<Vec<Log>> {
        let (_, windows) = self.changes_since(builder, next, |id| id == carry)?;
        let elements = windows.iter().map(Window::count).sum::<usize>().saturating_mul(trips);
        if !is_small_part(elements, builder[carry].count()) {
            return None;
        }
        let zero = builder.scalar(ElementType::S64, 0);
        let counter = builder.add_carry(closing.body, zero);
        let following = builder.binary_with(BinaryOp::Add, counter, 1);
        closing.set(builder, counter, [zero, following]);

        let log = |window: &Window| {
            let (indices, mut axes) = window.indexing(builder, &builder.dims(carry));
            axes.window_axes.iter_mut().chain(&mut axes.index_batch_axes).for_each(|axis| *axis += 1);
            axes.index_vector_axis += 1;
            // The writes of several windows would have to be undone in turns.
            let values = (windows.len() == 1).then(|| window.read(builder, carry));
            let mut collect = |entry: NodeId| closing.collect(builder, entry, counter, trips);
            Log {
                number: collect(indices),
                values: values.map(collect),
                axes,
                dims: with_leading(trips, window.dims()),
            }
        };
        Some(windows.iter().map(log).collect())
    }
}

fn with_leading(size: usize, dims: &[usize]) -> Dims {
    [&[size], dims].concat().into()
}

impl Log {
    fn window(&self, indices: NodeId) -> Window {
        Window::Indexed { indices, axes: Rc::new(self.axes.clone()), dims: self.dims.clone() }
    }
}

impl Closing {
    /// Adds a carry that stacks the values of `entry` in all iterations, and returns its number.
    fn collect(&mut self, builder: &mut GraphBuilder, entry: NodeId, counter: NodeId, trips: usize) -> usize {
        let zero = builder.scalar(builder[entry].element, 0);
        let dims = builder.dims(entry);
        let empty = builder.splat_in_entry(zero, &with_leading(trips, &dims));
        let entries = builder.add_carry(self.body, empty);
        let entry = builder.reshape(entry, &with_leading(1, &dims));
        let mut starts = vec![builder.scalar(ElementType::S64, 0); 1 + dims.len()];
        starts[0] = counter;
        let extended = builder.dynamic_update(entries, entry, &starts);
        self.set(builder, entries, [empty, extended])
    }

    /// Returns the number of the carry.
    fn set(&mut self, builder: &GraphBuilder, carry: NodeId, values: [NodeId; 2]) -> usize {
        let Op::Carry(number) = builder[carry].op else { unreachable!("only carries have a next value") };
        self.values.resize(self.values.len().max(number + 1), None);
        self.values[number] = Some(values);
        number
    }
}
