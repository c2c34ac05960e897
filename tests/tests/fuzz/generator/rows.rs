//! Loops as `vmap` makes them, whose rows do not depend on each other, and now and then one that only looks so.

use super::control::MAX_DEPTH;
use super::{Generator, Step, Value, list};
use hlojit::ElementType::{Pred, S32};

/// The most iterations, which is also the length of what a loop scans and stacks.
const TRIPS: usize = 11;

const ROW_STEPS: &[Step] = &[
    Generator::unary,
    Generator::binary,
    Generator::binary,
    Generator::choice,
    Generator::conversion,
    Generator::function,
    Generator::row_loop,
];

impl Generator {
    /// The state is a counter, an array to scan, one to stack into, and arrays with a few columns. The counter is either a
    /// scalar, or has an element for each row and holds the rows in which it has run out.
    pub(super) fn row_loop(&mut self, x: Value) -> Value {
        let is_nested = self.scope.depth > 0 && x.count() > 16;
        if self.scope.depth >= MAX_DEPTH || self.max_elements < 2 * TRIPS {
            return self.binary(x);
        }
        let rows = match self.rng.u8(..4) {
            _ if is_nested => x.dims.clone(),
            0 => vec![self.rng.usize(2..8), self.rng.usize(9..20)],
            _ => vec![self.rng.usize(17..=18 + self.max_elements / TRIPS)],
        };
        let is_masked = self.one_in(2);
        let counter = self.first_counter(&rows, is_masked);
        let slices = [&[TRIPS], &rows[..]].concat();
        let first = self.fit(x, &rows);
        let scanned = self.broadcast(&first, &Vec::from_iter(1..slices.len()), &slices);
        let scanned = if is_nested { scanned } else { self.binary(scanned) };
        let mut state = vec![counter, scanned.clone(), scanned, first];
        for _ in 0..self.rng.usize(..3) {
            let (element, width) = (self.any_type(), self.rng.usize(1..5));
            let columns = Vec::from_iter((0..width).map(|_| self.operand(element, &rows)));
            state.push(self.side_by_side(&columns));
        }

        let condition = self.computation(|this| {
            let counter = this.emit_tuple(&state, "parameter(0)").remove(0);
            let active = this.is_active(&counter);
            if is_masked { this.any_of(&active).name } else { active.name }
        });
        let stacks = !is_masked && !is_nested && self.one_in(2);
        let body = self.computation(|this| this.row_body(&state, &rows, stacks));
        let initial = self.pack(&state);
        let mut last = self.emit_tuple(&state, format!("while({initial}), condition={condition}, body={body}"));
        let result = last.remove(3);
        if !is_nested {
            self.scope.values.extend(last);
        }
        result
    }

    fn first_counter(&mut self, rows: &[usize], is_masked: bool) -> Value {
        if !is_masked {
            return if self.one_in(3) { self.small_count(3) } else { self.emit(S32, &[], "constant(0)") };
        }
        let any = self.operand(S32, rows);
        let mask = self.filled(&any, 15);
        self.apply("and", &any, &mask)
    }

    fn is_active(&mut self, counter: &Value) -> Value {
        let limit = self.filled(counter, TRIPS as i64);
        self.compare("LT", counter, &limit)
    }

    fn any_of(&mut self, flags: &Value) -> Value {
        let or = self.scalar_function(&[Pred; 2], |this, pair| vec![this.apply("or", &pair[0], &pair[1])]);
        let never = self.emit(Pred, &[], "constant(false)");
        self.emit(
            Pred,
            &[],
            format!("reduce({flags}, {never}), dimensions={{{}}}, to_apply={or}", list(0..flags.rank())),
        )
    }

    fn row_body(&mut self, state: &[Value], rows: &[usize], stacks: bool) -> String {
        let current = self.emit_tuple(state, "parameter(0)");
        let [counter, scanned, stack, arrays @ ..] = &current[..] else { unreachable!("the state starts with these") };
        let origin = self.emit(S32, &[], "constant(0)");
        let starts = format!("{counter}, {}", list(vec![&origin; rows.len()]));
        let slice_dims = [&[1], rows].concat();
        if counter.rank() == 0 {
            let sizes = list(&slice_dims);
            let operation = format!("dynamic-slice({scanned}, {starts}), dynamic_slice_sizes={{{sizes}}}");
            let slice = self.emit_moved(scanned, &slice_dims, operation);
            let input = self.reshape(&slice, rows);
            self.scope.values.push(input);
        }
        let counts = self.fit(counter.clone(), rows);
        self.scope.values.push(counts);
        for array in arrays {
            let columns = self.columns_of(array, rows);
            self.scope.values.extend(columns);
        }
        for _ in 0..self.rng.usize(..5) {
            let step = if self.one_in(12) { Self::stencil } else { self.pick(ROW_STEPS) };
            let operand = self.recent();
            let value = step(self, operand);
            let column = self.fit(value, rows);
            self.scope.values.push(column);
        }

        let one = self.filled(counter, 1);
        let following = self.apply("add", counter, &one);
        let mut next = vec![self.held(counter, following, counter), scanned.clone(), stack.clone()];
        if stacks {
            let result = self.operand(stack.element, rows);
            let slice = self.reshape(&result, &slice_dims);
            next[2] = self.emit_like(stack, format!("dynamic-update-slice({stack}, {slice}, {starts})"));
        }
        for array in arrays {
            let width = array.count() / rows.iter().product::<usize>();
            let columns = Vec::from_iter((0..width).map(|_| self.operand(array.element, rows)));
            let joined = self.side_by_side(&columns);
            let changed = self.reshape(&joined, &array.dims);
            next.push(if self.one_in(10) { changed } else { self.held(counter, changed, array) });
        }
        self.pack(&next)
    }

    /// `new` in the rows that are active, if each has its own counter.
    fn held(&mut self, counter: &Value, new: Value, old: &Value) -> Value {
        if counter.rank() == 0 {
            return new;
        }
        let active = self.is_active(counter);
        let mask = self.broadcast(&active, &Vec::from_iter(0..counter.rank()), &old.dims);
        self.select(&mask, &new, old)
    }

    /// Stacks arrays of one shape along a new last axis.
    fn side_by_side(&mut self, columns: &[Value]) -> Value {
        let (element, rows) = (columns[0].element, &columns[0].dims);
        let parts = Vec::from_iter(columns.iter().map(|column| self.reshape(column, &[rows, &[1][..]].concat())));
        let operation = format!("concatenate({}), dimensions={{{}}}", list(&parts), rows.len());
        self.emit(element, &[rows, &[columns.len()][..]].concat(), operation)
    }

    fn columns_of(&mut self, array: &Value, rows: &[usize]) -> Vec<Value> {
        let Some(&width) = array.dims.get(rows.len()) else { return vec![array.clone()] };
        let whole = list(rows.iter().map(|size| format!("[0:{size}]")));
        let column = |at: usize| {
            let operation = format!("slice({array}), slice={{{whole},[{at}:{}]}}", at + 1);
            let slice = self.emit_moved(array, &[rows, &[1]].concat(), operation);
            self.reshape(&slice, rows)
        };
        (0..width).map(column).collect()
    }
}
