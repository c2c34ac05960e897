//! Traces a loop, and those within it.
//!
//! A `while` under `vmap` runs until no row wants more, and holds the rows that are done:
//!
//! ```text
//! do { state = select(active(state), step(state), state) } while any(active(state))
//! ```
//!
//! A row that is not active never changes again, so a group may stop as soon as none of its own is. That has to be
//! proved from the scalars: a loop that goes on changing finished rows depends on the slowest of all.

use super::any::{any_operand, conjuncts};
use super::columns;
use super::scalars::Scalars;
use super::trace::Part;
use crate::graph::{Elementwise, NodeId, Op, RowCarry};
use crate::rewrite::stacks::Stack;

/// A loop on scalars, in which all else is still to be put in order.
pub(super) struct TracedLoop {
    pub carries: Vec<RowCarry>,
    pub enter: Vec<NodeId>,
    pub inner: Vec<TracedLoop>,
    pub stacks: Vec<TracedStack>,
    pub repeat: Vec<NodeId>,
    /// Whether it may turn out at run time, without a look at the rows, that there is no iteration.
    pub may_be_skipped: bool,
}

impl TracedLoop {
    /// Whether an iteration may leave the carry as it is, at no cost to the loop as written.
    pub fn may_keep(&self, carry: &RowCarry) -> bool {
        let mut value = carry.next;
        for inner in self.inner.iter().rev() {
            let passed = inner.carries.iter().find(|passed| passed.last == value);
            if let Some(passed) = passed.filter(|passed| inner.may_be_skipped || inner.may_keep(passed)) {
                value = passed.initial;
            }
        }
        value == carry.current
    }
}

/// The scalars that each iteration writes to an old output, at an index along its first axis.
pub(super) struct TracedStack {
    pub output: NodeId,
    pub index: NodeId,
    pub values: Vec<NodeId>,
}

impl Scalars<'_> {
    /// Afterwards, the columns of the loop's outputs are known.
    pub fn trace_loop(&mut self, head: NodeId) -> Option<TracedLoop> {
        let old = self.old;
        let Op::Loop(body) = old[head].op else { return None };
        let (inputs, region) = (&old[head].inputs, &old.graph.regions[body]);
        let mut stacks = Vec::new();
        let mut state = Vec::new();
        for (number, output) in old.live_outputs(head) {
            match Stack::of(old, body, number).filter(|_| body == self.body) {
                Some(stack) => stacks.push((output, stack)),
                None => {
                    let split = columns::split(&old[output].dims, &self.row_dims)?;
                    state.extend(split.into_iter().map(|column| (number, output, column)));
                }
            }
        }

        let mut carries = Vec::new();
        for (number, output, column) in &state {
            let initial = self.scalar((inputs[*number], column.clone()))?;
            let [current, last] = [(); 2].map(|()| self.builder.parameter(old[*output].element, &[]));
            self.known.insert((region.carries[*number], column.clone()), current);
            self.known.insert((*output, column.clone()), last);
            carries.push(RowCarry { initial, current, next: current, last, is_uniform: columns::is_uniform(column) });
        }
        let inner = self.nested[body].iter().map(|&inner| self.trace_loop(inner)).collect::<Option<_>>()?;
        for (carry, (number, _, column)) in carries.iter_mut().zip(&state) {
            carry.next = self.scalar((region.results[*number], column.clone()))?;
        }
        let stacks =
            stacks.into_iter().map(|(output, stack)| self.trace_stack(output, stack)).collect::<Option<_>>()?;

        let mut traced =
            TracedLoop { carries, enter: Vec::new(), inner, stacks, repeat: Vec::new(), may_be_skipped: false };
        let is_read = Vec::from_iter(state.iter().map(|&(_, output, _)| !old.uses(output).is_empty()));
        let initially_active = self.trace_repeat(&mut traced, region.results[region.carries.len()], &is_read)?;
        traced.enter = self.trace_enter(inputs[inputs.len() - 1], initially_active)?;
        let always_holds = |&term: &NodeId| self.builder.nodes().uniform_bits(term) == Some(1);
        traced.may_be_skipped = initially_active.is_none() && !traced.enter.iter().all(always_holds);
        Some(traced)
    }

    fn trace_stack(&mut self, output: NodeId, stack: Stack) -> Option<TracedStack> {
        let split = columns::split(&self.old[stack.slice].dims, &self.row_dims)?;
        let values = split.into_iter().map(|column| self.scalar((stack.slice, column))).collect::<Option<_>>()?;
        Some(TracedStack { output, index: self.uniform(stack.index)?, values })
    }

    /// The scalar of an array with one element.
    fn uniform(&mut self, id: NodeId) -> Option<NodeId> {
        self.scalar((id, columns::uniform(&vec![0; self.old[id].dims.len()], &self.row_dims)))
    }

    /// If the flag says whether a `pred` holds in any row: that `pred`.
    fn any_row(&mut self, flag: NodeId, trace: fn(&mut Self, Part) -> Option<NodeId>) -> Option<NodeId> {
        let operand = any_operand(self.old.nodes(), flag, self.row_dims.iter().product())?;
        let [column] = columns::split(&self.old[operand].dims, &self.row_dims)?.try_into().ok()?;
        trace(self, (operand, column))
    }

    /// Fills in when the loop repeats. If its rows end at different times, gives whether each is active at first.
    fn trace_repeat(&mut self, traced: &mut TracedLoop, flag: NodeId, is_read: &[bool]) -> Option<Option<NodeId>> {
        let mut initially_active = None;
        for term in conjuncts(self.old.nodes(), flag) {
            if let Some(uniform) = self.uniform(term) {
                traced.repeat.push(uniform);
                continue;
            }
            let stays_active = self.any_row(term, Self::scalar)?;
            if initially_active.is_some() || !traced.stacks.is_empty() {
                return None;
            }
            let (active, initial) = self.find_active(&traced.carries, is_read, stays_active)?;
            // Carrying the answer saves asking twice in each iteration.
            if active != stays_active && !matches!(self.builder[active].op, Op::Parameter(_)) {
                let last = self.builder.parameter(self.builder[active].element, &[]);
                traced.carries.push(RowCarry { initial, current: active, next: stays_active, last, is_uniform: false });
            }
            traced.repeat.push(stays_active);
            initially_active = Some(initial);
        }
        Some(initially_active)
    }

    /// The function of the state that holds all of it that is read later, and that gives `stays_active` for the next
    /// state. Returns its values for the current state and for the initial one.
    fn find_active(
        &mut self,
        carries: &[RowCarry],
        is_read: &[bool],
        stays_active: NodeId,
    ) -> Option<(NodeId, NodeId)> {
        let mask_of = |carry: &RowCarry| {
            let next = &self.builder[carry.next];
            (next.op == Op::Elementwise(Elementwise::Select) && next.inputs[2] == carry.current).then(|| next.inputs[0])
        };
        let read = || carries.iter().zip(is_read).filter(|(_, is_read)| **is_read).map(|(carry, _)| carry);
        let active = read().chain(carries).find_map(mask_of)?;
        let is_held = |carry: &&RowCarry| carry.next == carry.current || mask_of(carry) == Some(active);
        if !read().all(|carry| is_held(&carry)) {
            return None;
        }
        let held = || carries.iter().filter(is_held);
        let to_next = Vec::from_iter(held().map(|carry| (carry.current, carry.next)));
        let to_initial = Vec::from_iter(held().map(|carry| (carry.current, carry.initial)));
        let first = carries[0].current;
        if self.substituted(active, first, &to_next)? != stays_active {
            return None;
        }
        Some((active, self.substituted(active, first, &to_initial)?))
    }

    fn trace_enter(&mut self, flag: NodeId, initially_active: Option<NodeId>) -> Option<Vec<NodeId>> {
        let mut enter = Vec::from_iter(initially_active);
        for term in conjuncts(self.old.nodes(), flag) {
            // Where a row of the group is active, some row of all is, and so that need not be found out.
            if initially_active.is_none() || self.any_row(term, Self::expanded_scalar) != initially_active {
                enter.push(self.uniform(term)?);
            }
        }
        Some(enter)
    }
}
