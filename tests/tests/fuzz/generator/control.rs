//! Loops and conditionals, whose arrays are handed on, swapped, repeated and updated in place.

use super::{Generator, Value, list};
use hlojit::ElementType::{Pred, S32};

pub(super) const MAX_DEPTH: usize = 3;

impl Generator {
    /// `x` and a few more arrays, which are often of its shape or the same one.
    fn state(&mut self, x: Value) -> Vec<Value> {
        let mut state = vec![x.clone()];
        for _ in 0..self.rng.usize(..4) {
            state.push(if self.one_in(2) { self.recent() } else { self.operand(x.element, &x.dims) });
        }
        self.rng.shuffle(&mut state);
        state
    }

    /// Takes a few steps from the current values, and returns an array of the shape of each of `inputs`.
    fn successors(&mut self, inputs: &[Value]) -> Vec<Value> {
        let steps = self.rng.usize(..4);
        self.take_steps(steps);
        let mut successor = |input: &Value| {
            let is_alike = |value: &&Value| (value.element, &value.dims) == (input.element, &input.dims);
            let alike: Vec<_> = self.scope.values.iter().filter(is_alike).cloned().collect();
            let source = if self.one_in(3) { self.pick(&alike) } else { input.clone() };
            let next = match self.rng.u8(..10) {
                0 | 1 => source,
                2 | 3 => self.dynamic_update(source),
                4 => self.stencil(source),
                5 => self.operand(input.element, &input.dims),
                6 if self.scope.depth < MAX_DEPTH && self.one_in(2) => self.conditional(source),
                6 if self.scope.depth < MAX_DEPTH => self.repetition(source),
                7 => self.scatter(source),
                _ => self.binary(source),
            };
            let next = self.fit(next, &input.dims);
            let next = self.convert(next, input.element);
            self.scope.values.push(next.clone());
            next
        };
        inputs.iter().map(&mut successor).collect()
    }

    /// A number from 0 to `max`, which is known during compilation or not.
    pub(super) fn small_count(&mut self, max: i64) -> Value {
        if self.one_in(2) {
            let count = self.rng.i64(0..=max);
            return self.emit(S32, &[], format!("constant({count})"));
        }
        let any = self.operand(S32, &[]);
        let mask = self.filled(&any, max);
        self.apply("and", &any, &mask)
    }

    pub(super) fn repetition(&mut self, x: Value) -> Value {
        if self.scope.depth >= MAX_DEPTH {
            return self.dynamic_update(x);
        }
        let state = [vec![self.small_count(3)], self.state(x)].concat();
        let condition = self.computation(|this| {
            let counter = this.emit_tuple(&state, "parameter(0)").remove(0);
            let zero = this.filled(&counter, 0);
            this.compare("GT", &counter, &zero).name
        });
        let body = self.computation(|this| {
            let current = this.emit_tuple(&state, "parameter(0)");
            this.scope.values.clone_from(&current);
            let one = this.filled(&current[0], 1);
            let next = [vec![this.apply("subtract", &current[0], &one)], this.successors(&current[1..])].concat();
            this.pack(&next)
        });
        let initial = self.pack(&state);
        let last = self.emit_tuple(&state, format!("while({initial}), condition={condition}, body={body}"));
        self.offer_some(last[1..].to_vec())
    }

    pub(super) fn conditional(&mut self, x: Value) -> Value {
        if self.scope.depth >= MAX_DEPTH {
            return self.dynamic_update(x);
        }
        let (state, is_binary) = (self.state(x), self.one_in(2));
        let mut arms = Vec::new();
        for _ in 0..if is_binary { 2 } else { self.rng.usize(1..4) } {
            arms.push(self.computation(|this| {
                let current = this.emit_tuple(&state, "parameter(0)");
                this.scope.values.clone_from(&current);
                let next = if this.one_in(4) { current } else { this.successors(&current) };
                this.pack(&next)
            }));
        }
        let selector = self.operand(if is_binary { Pred } else { S32 }, &[]);
        let arguments = list(vec![self.pack(&state); arms.len()]);
        let branches = match is_binary {
            true => format!("true_computation={}, false_computation={}", arms[0], arms[1]),
            false => format!("branch_computations={{{}}}", list(&arms)),
        };
        let results = self.emit_tuple(&state, format!("conditional({selector}, {arguments}), {branches}"));
        self.offer_some(results)
    }

    /// Like [`Generator::offer`], but may leave the last value unused.
    fn offer_some(&mut self, mut values: Vec<Value>) -> Value {
        if values.len() > 1 && self.one_in(4) {
            values.pop();
        }
        self.offer(values)
    }
}
