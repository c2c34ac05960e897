//! Modules for wide vectors: rows of a few registers and a tail, in lanes of every size.

use super::{Generator, STEPS, Sample, Step, Sums, Value, list};
use hlojit::ElementType::{self, *};

/// The sizes of arrays. Each has room for the longest row, and the last takes several tiles.
const SCALES: [usize; 7] = [600, 2500, 600, 2500, 600, 2500, 20_000];

const LANE_TYPES: &[ElementType] = &[Pred, S8, U8, S16, U16, F16, Bf16, S32, U32, F32, F32, S64, U64, F64];

const WIDE_STEPS: &[Step] = &[
    Generator::unary,
    Generator::binary,
    Generator::binary,
    Generator::choice,
    Generator::conversion,
    Generator::function,
    Generator::stencil,
    Generator::reduction,
    Generator::normalization,
    Generator::lookup,
    Generator::strided_view,
    Generator::foreign_mask,
];

const UNARY_FUNCTIONS: &[&str] = &[
    "exponential",
    "exponential-minus-one",
    "exp2",
    "log",
    "log2",
    "log-plus-one",
    "logistic",
    "rsqrt",
    "cbrt",
    "erf",
    "sine",
    "cosine",
    "tan",
    "tanh",
    "sinh",
    "cosh",
    "asin",
    "acos",
    "asinh",
    "acosh",
    "atanh",
];

impl Sample {
    /// A module that starts from rows of 17 to 300 elements, or now and then from very short or very long ones.
    pub fn generate_wide(seed: u64, sums: Sums) -> Self {
        let mut generator = Generator::new(seed, SCALES[seed as usize % SCALES.len()]);
        generator.sums = sums;
        generator.types = (0..3).map(|_| generator.pick(LANE_TYPES)).collect();
        generator.sizes = vec![generator.row_length(), generator.row_length(), generator.rng.usize(2..17)];
        generator.steps = (0..6).map(|_| generator.pick(WIDE_STEPS)).collect();
        let any_step = generator.pick(STEPS);
        generator.steps.push(any_step);
        if sums == Sums::Rounded {
            generator.types[0] = generator.pick(&[F16, Bf16, F32, F32, F64]);
            generator.steps.extend([Generator::unrounded_function, Generator::rounded_sum] as [Step; 2]);
        }

        let row = generator.sizes[0];
        let dims = match generator.rng.u8(..8) {
            0 => vec![generator.rng.usize(300..=generator.max_elements)],
            1 => vec![row, generator.sizes[2]],
            2 => vec![row],
            _ => vec![generator.rng.usize(1..=generator.max_elements / row), row],
        };
        let first = generator.fresh(generator.types[0], &dims);
        generator.into_sample(first)
    }
}

impl Generator {
    /// Half of these are within one element of a whole number of registers.
    fn row_length(&mut self) -> usize {
        if self.one_in(2) { 16 * self.rng.usize(2..=18) + self.rng.usize(..3) - 1 } else { self.rng.usize(17..=300) }
    }

    /// Takes single elements from a table, with as many indices as `x` has elements. Some tables fit in a register.
    fn lookup(&mut self, x: Value) -> Value {
        let size = if self.one_in(2) { self.rng.usize(1..=64) } else { self.row_length() };
        let table = self.operand(x.element, &[size]);
        let index_type = self.index_type();
        let indices = self.indices(index_type, &x.dims, size);
        let operation = format!(
            "gather({table}, {indices}), offset_dims={{}}, collapsed_slice_dims={{0}}, start_index_map={{0}}, \
             index_vector_dim={}, slice_sizes={{1}}",
            x.rank()
        );
        self.emit_moved(&table, &x.dims, operation)
    }

    /// Computes with every Nth element of each row, forwards or backwards, often up to the very end of the array.
    fn strided_view(&mut self, x: Value) -> Value {
        if x.rank() == 0 || x.count() == 0 {
            return self.fresh_array();
        }
        let last = x.rank() - 1;
        let length = x.dims[last];
        let stride = self.pick(&[1, 2, 2, 3, 4, 5, 8]);
        let start = if self.one_in(2) { (length - 1) % stride } else { self.rng.usize(..stride.min(length)) };
        let mut ranges: Vec<_> = x.dims.iter().map(|size| format!("[0:{size}]")).collect();
        ranges[last] = format!("[{start}:{length}:{stride}]");
        let mut dims = x.dims.clone();
        dims[last] = (length - start).div_ceil(stride);
        let mut view = self.emit_moved(&x, &dims, format!("slice({x}), slice={{{}}}", list(ranges)));
        if stride == 1 || self.one_in(3) {
            view = self.emit_moved(&view, &dims, format!("reverse({view}), dimensions={{{last}}}"));
        }
        self.binary(view)
    }

    /// Selects by comparisons of other types, so that a mask must change the size of its lanes.
    fn foreign_mask(&mut self, x: Value) -> Value {
        let mut mask = self.any_comparison(&x.dims);
        if self.one_in(2) {
            let other = self.any_comparison(&x.dims);
            mask = self.combine(&mask, &other);
        }
        if self.one_in(4) {
            self.scope.values.push(mask.clone());
        }
        let other = self.operand(x.element, &x.dims);
        self.select(&mask, &x, &other)
    }

    fn any_comparison(&mut self, dims: &[usize]) -> Value {
        let element = self.pick(LANE_TYPES);
        let left = self.operand(element, dims);
        let right = self.fresh(element, dims);
        let direction = self.pick(&["EQ", "NE", "LT", "LE", "GT", "GE"]);
        self.compare(direction, &left, &right)
    }

    fn ordinary_float(&mut self, x: Value) -> Value {
        let element = if matches!(x.element, F16 | Bf16 | F64) { x.element } else { F32 };
        self.convert(x, element)
    }

    /// A mathematical function of any values, with all of its bits.
    fn unrounded_function(&mut self, x: Value) -> Value {
        let x = self.ordinary_float(x);
        if self.one_in(6) {
            let op = self.pick(&["power", "atan2"]);
            let other = self.operand(x.element, &x.dims);
            return self.apply(op, &x, &other);
        }
        if x.element.size() >= 4 && self.one_in(8) {
            let op = self.pick(&["lgamma", "digamma"]);
            return self.emit_like(&x, format!("custom-call({x}), custom_call_target=\"cpu_{op}_ffi\""));
        }
        let op = self.pick(UNARY_FUNCTIONS);
        self.emit_like(&x, format!("{op}({x})"))
    }

    /// A sum whose last bits show the order of its terms.
    fn rounded_sum(&mut self, x: Value) -> Value {
        let x = self.ordinary_float(x);
        let seven = self.filled(&x, 7);
        let fractions = self.apply("divide", &x, &seven);
        let axes = self.reduced_axes(x.rank());
        self.reduce_with(fractions, &axes, "add")
    }
}
