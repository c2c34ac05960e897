//! Programs that change a few windows of a large array in each step, written as passes over all of it.

use super::{Generator, Sample, Value, list};
use hlojit::ElementType::{self, *};

const MAX_DEPTH: usize = 3;

/// The length of the arrays that small operands and indices are cut from.
const SUPPLY: usize = 200;

/// What every computation of such a program is given beside its arrays.
#[derive(Clone)]
struct Supply {
    /// Differs from iteration to iteration.
    offset: Value,
    numbers: Value,
    indices: Value,
}

impl Supply {
    fn parts(&self) -> [Value; 3] {
        [self.offset.clone(), self.numbers.clone(), self.indices.clone()]
    }

    fn of(parts: &[Value]) -> Self {
        Self { offset: parts[0].clone(), numbers: parts[1].clone(), indices: parts[2].clone() }
    }
}

impl Sample {
    pub fn generate_sparse(seed: u64) -> Self {
        let mut generator = Generator::new(seed, 100);
        let element = generator.pick(&[F32, F32, F32, F32, F64, Bf16, F16, S32, U8, C64]);
        let dims = generator.pick(&[&[1500][..], &[300, 3], &[4, 400], &[90, 20], &[3, 200, 2]]);
        let supply = Supply {
            offset: generator.emit(S32, &[], "constant(0)"),
            numbers: generator.with_zeros(element, &[SUPPLY]),
            indices: generator.fresh(S32, &[SUPPLY]),
        };
        let mut x = generator.with_zeros(element, dims);
        if generator.one_in(2) {
            x = generator.filled(&x, 0);
        }
        let mut values = Vec::new();
        for _ in 0..generator.rng.usize(1..3) {
            x = if generator.one_in(2) { generator.looped(&supply, &x) } else { generator.changed(&supply, &x) };
            values.push(x.clone());
        }
        let instructions = std::mem::take(&mut generator.scope.instructions);
        let Generator { computations, parameters, .. } = generator;
        Self { computations, instructions, parameters, values, results: vec![x], alias_seed: None }
    }
}

impl Generator {
    /// An array in which both zeros are common.
    fn with_zeros(&mut self, element: ElementType, dims: &[usize]) -> Value {
        let (x, chosen) = (self.fresh(element, dims), self.fresh(Pred, dims));
        let zero = self.filled(&x, 0);
        let negative_zero = self.emit_like(&x, format!("negate({zero})"));
        self.select(&chosen, &negative_zero, &x)
    }

    /// Elements of one of the supply's arrays, from a place that moves with its offset.
    fn cut(&mut self, supply: &Supply, source: &Value, dims: &[usize]) -> Value {
        let (count, shift) = (dims.iter().product(), self.rng.i64(0..100));
        let shift = self.filled(&supply.offset, shift);
        let start = self.apply("add", &supply.offset, &shift);
        let run = self.emit(
            source.element,
            &[count],
            format!("dynamic-slice({source}, {start}), dynamic_slice_sizes={{{count}}}"),
        );
        self.reshape(&run, dims)
    }

    /// Indices that often repeat, and lie outside an axis of this size at either end.
    fn places(&mut self, supply: &Supply, dims: &[usize], size: usize) -> Value {
        let places = self.cut(supply, &supply.indices, dims);
        let (op, number) = self.pick(&[("remainder", 4), ("add", size as i64 - 2), ("add", 0), ("and", 1)]);
        let number = self.filled(&places, number);
        self.apply(op, &places, &number)
    }

    /// A `pred` for each place along some axes, repeated along the others.
    fn mask(&mut self, supply: &Supply, dims: &[usize]) -> Value {
        let axis = self.rng.usize(..dims.len());
        let axes = if dims[axis] <= SUPPLY && !self.one_in(3) { vec![axis] } else { Vec::new() };
        let numbers = self.cut(supply, &supply.indices, &Vec::from_iter(axes.iter().map(|&axis| dims[axis])));
        let zero = self.filled(&numbers, 0);
        let flags = self.compare("GT", &numbers, &zero);
        self.broadcast(&flags, &axes, dims)
    }

    /// The longest axis, and the sizes of a thin window across it.
    fn thin_window(&mut self, x: &Value) -> (usize, Vec<usize>) {
        let axis = (0..x.rank()).max_by_key(|&axis| x.dims[axis]).unwrap();
        let mut sizes: Vec<_> = x.dims.iter().map(|&size| if self.one_in(4) { 1 } else { size }).collect();
        sizes[axis] = self.rng.usize(1..3);
        (axis, sizes)
    }

    fn block_update(&mut self, supply: &Supply, x: &Value) -> Value {
        let (_, sizes) = self.thin_window(x);
        let starts = |this: &mut Self| list(x.dims.iter().map(|&size| this.places(supply, &[], size)));
        let (own, mut values) = (starts(self), self.cut(supply, &supply.numbers, &sizes));
        if self.one_in(2) {
            let from = if self.one_in(3) { starts(self) } else { own.clone() };
            let read = self
                .emit_like(&values, format!("dynamic-slice({x}, {from}), dynamic_slice_sizes={{{}}}", list(&sizes)));
            values = self.apply("add", &read, &values);
        }
        self.emit_like(x, format!("dynamic-update-slice({x}, {values}, {own})"))
    }

    /// A few windows across the longest axis, or one in each row as `vmap` makes it.
    fn scattered(&mut self, supply: &Supply, x: &Value) -> Value {
        let (axis, sizes) = self.thin_window(x);
        let is_batched = axis == 1 && self.one_in(2);
        let count = if is_batched { x.dims[0] } else { self.rng.usize(1..5) };
        let dims = [&[count], &sizes[usize::from(is_batched)..]].concat();
        let (indices, values) = (self.places(supply, &[count], x.dims[axis]), self.cut(supply, &supply.numbers, &dims));
        let values = if self.one_in(5) { self.filled(&values, 0) } else { values };
        let replaces = self.one_in(3);
        let combiner = self.scalar_function(&[x.element; 2], |this, pair| {
            vec![if replaces { pair[1].clone() } else { this.apply("add", &pair[0], &pair[1]) }]
        });
        let batch = if is_batched { "input_batching_dims={0}, scatter_indices_batching_dims={0}, " } else { "" };
        let axes = format!(
            "update_window_dims={{{}}}, inserted_window_dims={{}}, scatter_dims_to_operand_dims={{{axis}}}",
            list(1..dims.len())
        );
        self.emit_like(
            x,
            format!("scatter({x}, {indices}, {values}), {axes}, {batch}index_vector_dim=1, to_apply={combiner}"),
        )
    }

    fn one_hot(&mut self, supply: &Supply, x: &Value) -> Value {
        let (axis, _) = self.thin_window(x);
        let counter = self.emit(S32, &x.dims, format!("iota(), iota_dimension={axis}"));
        let axes = if axis > 0 && self.one_in(2) { vec![0] } else { Vec::new() };
        let chosen = self.places(supply, &x.dims[..axes.len()], x.dims[axis]);
        let chosen = self.broadcast(&chosen, &axes, &x.dims);
        let direction = if self.one_in(4) { "NE" } else { "EQ" };
        self.compare(direction, &counter, &chosen)
    }

    /// An array like `x` that is mostly `fill`.
    fn patch(&mut self, supply: &Supply, x: &Value, fill: i64) -> Value {
        let blank = self.filled(x, fill);
        match self.rng.u8(..14) {
            0..=2 => self.block_update(supply, &blank),
            3..=5 => self.scattered(supply, &blank),
            6 => {
                let (_, sizes) = self.thin_window(x);
                let values = self.cut(supply, &supply.numbers, &sizes);
                let value = self.filled(&Value { dims: Vec::new(), ..x.clone() }, fill);
                let edges = x.dims.iter().zip(sizes).map(|(room, size)| {
                    let low = self.rng.usize(..=(room - size).min(2));
                    format!("{low}_{}", room - size - low)
                });
                let padding = super::joined(edges, "x");
                self.emit_like(x, format!("pad({values}, {value}), padding={padding}"))
            }
            7 => {
                let flags = self.one_hot(supply, x);
                self.convert(flags, x.element)
            }
            8 => {
                let (patch, factor) = (self.patch(supply, x, fill), self.cut(supply, &supply.numbers, &[]));
                let factor = if self.one_in(2) { self.splat(&factor, &x.dims) } else { self.filled(x, -2) };
                self.apply("multiply", &patch, &factor)
            }
            9 => {
                let dims = x.dims.iter().rev().copied().collect();
                let model = self.filled(&Value { dims, ..x.clone() }, 1);
                let patch = self.patch(supply, &model, fill);
                if self.one_in(2) {
                    self.reshape(&patch, &x.dims)
                } else {
                    self.transpose(&patch, &Vec::from_iter((0..x.rank()).rev()))
                }
            }
            10 if self.scope.depth < MAX_DEPTH => self.branched(supply, x, |this, supply, x| {
                if this.one_in(3) { this.filled(x, fill) } else { this.patch(supply, x, fill) }
            }),
            11 => self.looped(supply, &blank),
            _ => {
                let first = self.patch(supply, x, fill);
                self.changed(supply, &first)
            }
        }
    }

    /// An array that is mostly `x`.
    fn changed(&mut self, supply: &Supply, x: &Value) -> Value {
        // Every choice below may branch out, so long programs must come to an end.
        let choices = if self.names > 1500 { 2 } else { 14 };
        match self.rng.u8(..choices) {
            0 => self.block_update(supply, x),
            1 => self.scattered(supply, x),
            2..=6 => {
                let ops = [("add", 0), ("add", 0), ("add", 0), ("subtract", 0), ("multiply", 1), ("add", 1)];
                let (op, fill) = self.pick(&ops[..if x.element.is_complex() { 4 } else { ops.len() }]);
                let patch = self.patch(supply, x, fill);
                if self.one_in(4) { self.apply(op, &patch, x) } else { self.apply(op, x, &patch) }
            }
            7..=9 => {
                let mask = self.mask(supply, &x.dims);
                let one = if self.one_in(3) { self.looped(supply, x) } else { self.changed(supply, x) };
                let other = if self.one_in(3) { self.changed(supply, x) } else { x.clone() };
                if self.one_in(2) { self.select(&mask, &one, &other) } else { self.select(&mask, &other, &one) }
            }
            13 => {
                let (mask, zeros) = (self.mask(supply, &x.dims), self.filled(x, 0));
                let (half, rest) = (self.select(&mask, x, &zeros), self.select(&mask, &zeros, x));
                let half =
                    if self.one_in(2) { self.block_update(supply, &half) } else { self.scattered(supply, &half) };
                self.apply("add", &rest, &half)
            }
            10 => {
                let (flags, value) = (self.one_hot(supply, x), self.cut(supply, &supply.numbers, &[]));
                let value = self.splat(&value, &x.dims);
                self.select(&flags, &value, x)
            }
            11 if self.scope.depth < MAX_DEPTH => {
                self.branched(
                    supply,
                    x,
                    |this, supply, x| if this.one_in(3) { x.clone() } else { this.changed(supply, x) },
                )
            }
            _ => {
                let first = self.changed(supply, x);
                self.changed(supply, &first)
            }
        }
    }

    fn branched(&mut self, supply: &Supply, x: &Value, arm: impl Fn(&mut Self, &Supply, &Value) -> Value) -> Value {
        let state = [&supply.parts()[..], std::slice::from_ref(x)].concat();
        let arm = |this: &mut Self| {
            let current = this.emit_tuple(&state, "parameter(0)");
            arm(this, &Supply::of(&current), &current[3]).name
        };
        let arms: Vec<_> = (0..self.rng.usize(2..4)).map(|_| self.computation(arm)).collect();
        let (selector, arguments) = (self.places(supply, &[], 2), list(vec![self.pack(&state); arms.len()]));
        self.emit_like(x, format!("conditional({selector}, {arguments}), branch_computations={{{}}}", list(arms)))
    }

    /// Changes `x` up to three times, in a loop whose count is known during compilation or not.
    fn looped(&mut self, supply: &Supply, x: &Value) -> Value {
        if self.scope.depth >= MAX_DEPTH {
            return self.changed(supply, x);
        }
        let (zero, count) = (self.filled(&supply.offset, 0), self.rng.i64(1..4));
        let limit = if self.one_in(3) {
            let (any, mask) = (self.cut(supply, &supply.indices, &[]), self.filled(&zero, 3));
            self.apply("and", &any, &mask)
        } else {
            self.emit(S32, &[], format!("constant({count})"))
        };
        let zero = self.emit_like(&zero, "constant(0)");
        let state = [&supply.parts()[..], &[x.clone(), zero, limit]].concat();
        let condition = self.computation(|this| {
            let current = this.emit_tuple(&state, "parameter(0)");
            this.compare("LT", &current[4], &current[5]).name
        });
        let body = self.computation(|this| {
            let mut next = this.emit_tuple(&state, "parameter(0)");
            next[3] = this.changed(&Supply::of(&next), &next[3]);
            let one = this.emit(S32, &[], "constant(1)");
            [next[0], next[4]] = [0, 4].map(|at| this.apply("add", &next[at], &one));
            this.pack(&next)
        });
        let initial = self.pack(&state);
        self.emit_tuple(&state, format!("while({initial}), condition={condition}, body={body}")).swap_remove(3)
    }
}
