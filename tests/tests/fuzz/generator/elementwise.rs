//! Steps that work element by element.

use super::{Generator, Value};
use hlojit::ElementType::{self, *};
use hlojit_ir::ElementKind;

impl Generator {
    pub(super) fn apply(&mut self, op: &str, a: &Value, b: &Value) -> Value {
        self.emit_like(a, format!("{op}({a}, {b})"))
    }

    pub(super) fn compare(&mut self, direction: &str, a: &Value, b: &Value) -> Value {
        self.emit(Pred, &a.dims, format!("compare({a}, {b}), direction={direction}"))
    }

    pub(super) fn select(&mut self, condition: &Value, yes: &Value, no: &Value) -> Value {
        self.emit_like(yes, format!("select({condition}, {yes}, {no})")).small_if(yes.is_small && no.is_small)
    }

    pub(super) fn convert(&mut self, x: Value, element: ElementType) -> Value {
        if x.element == element {
            return x;
        }
        let x = if element.is_complex() { x } else { self.real(x) };
        // This type has no NaN, and what stands for one depends on its sign.
        let x = if element == F4E2M1Fn { self.without_nans(x) } else { x };
        let is_small = x.is_small && x.element.is_float() && element != F8E8M0Fnu;
        self.emit(element, &x.dims, format!("convert({x})")).small_if(is_small)
    }

    /// One part of a complex array, or any other as it is.
    pub(super) fn real(&mut self, x: Value) -> Value {
        let ElementKind::Complex(part) = x.element.kind() else { return x };
        let op = self.pick(&["real", "imag"]);
        self.emit(part, &x.dims, format!("{op}({x})")).small_if(x.is_small)
    }

    pub(super) fn without_nans(&mut self, x: Value) -> Value {
        if !x.element.is_float() {
            return x;
        }
        let (is_number, one) = (self.compare("EQ", &x, &x), self.filled(&x, 1));
        self.select(&is_number, &x, &one)
    }

    /// An array of the same shape that can be summed in any order.
    pub(super) fn summable(&mut self, x: Value) -> Value {
        if x.is_small || !x.element.is_float() && !x.element.is_complex() {
            return x;
        }
        let element = x.element;
        let whole = self.convert(x, S32);
        let modulus = self.filled(&whole, 5);
        let small = self.apply("remainder", &whole, &modulus);
        self.convert(small, element).small_if(true)
    }

    pub(super) fn unary(&mut self, x: Value) -> Value {
        let ops: &[_] = match x.element.kind() {
            ElementKind::Pred => &["not", "copy"],
            ElementKind::Signed => &["not", "negate", "abs", "sign", "popcnt", "count-leading-zeros"],
            ElementKind::Unsigned => &["not", "negate", "popcnt", "count-leading-zeros"],
            ElementKind::Float(_) if x.element == F4E2M1Fn => &["negate", "abs", "floor"],
            ElementKind::Float(_) => {
                &["negate", "abs", "sign", "floor", "ceil", "round-nearest-even", "round-nearest-afz", "sqrt"]
            }
            ElementKind::Complex(_) => &["negate", "copy"],
        };
        let op = self.pick(ops);
        self.emit_like(&x, format!("{op}({x})")).small_if(x.is_small && x.element.is_float() && op != "sqrt")
    }

    pub(super) fn binary_op(&mut self, element: ElementType) -> &'static str {
        const RARE: &[&str] =
            &["divide", "remainder", "power", "shift-left", "shift-right-logical", "shift-right-arithmetic"];
        let is_rare = self.one_in(4);
        self.pick(match element.kind() {
            ElementKind::Pred => &["and", "or", "xor", "xor", "minimum", "maximum"],
            ElementKind::Signed | ElementKind::Unsigned if is_rare => RARE,
            ElementKind::Signed | ElementKind::Unsigned => {
                &["add", "add", "subtract", "subtract", "multiply", "xor", "and", "or", "minimum", "maximum"]
            }
            ElementKind::Float(_) if is_rare && element != F4E2M1Fn => &RARE[..2],
            ElementKind::Float(_) => &["add", "add", "subtract", "subtract", "multiply", "minimum", "maximum"],
            ElementKind::Complex(_) => &["add", "subtract"],
        })
    }

    /// Any binary operation, with the operands in either order.
    pub(super) fn combine(&mut self, a: &Value, b: &Value) -> Value {
        let op = self.binary_op(a.element);
        if self.one_in(2) { self.apply(op, a, b) } else { self.apply(op, b, a) }
    }

    pub(super) fn binary(&mut self, x: Value) -> Value {
        let other = self.operand(x.element, &x.dims);
        if x.element.is_float() && self.one_in(6) {
            let addend = self.operand(x.element, &x.dims);
            return self.emit_like(&x, format!("fma({x}, {other}, {addend})"));
        }
        self.combine(&x, &other)
    }

    pub(super) fn choice(&mut self, x: Value) -> Value {
        let [y, z] = [(); 2].map(|()| self.operand(x.element, &x.dims));
        if x.element.is_complex() {
            let condition = self.compare("NE", &x, &y);
            return self.select(&condition, &x, &z);
        }
        if self.one_in(4) {
            return self.emit_like(&x, format!("clamp({y}, {x}, {z})"));
        }
        let direction = self.pick(&["EQ", "NE", "LT", "LE", "GT", "GE"]);
        let condition = if self.one_in(4) { self.operand(Pred, &x.dims) } else { self.compare(direction, &x, &y) };
        if self.one_in(4) {
            self.scope.values.push(condition.clone());
        }
        self.select(&condition, &x, &z)
    }

    pub(super) fn conversion(&mut self, x: Value) -> Value {
        if x.element.is_float() && x.element.bits() > 8 && self.one_in(4) {
            let (exponent, mantissa) = (self.rng.u8(1..12), self.rng.u8(1..30));
            let operation = format!("reduce-precision({x}), exponent_bits={exponent}, mantissa_bits={mantissa}");
            return self.emit_like(&x, operation);
        }
        let element = if self.one_in(4) { self.pick(ElementType::ALL) } else { self.any_type() };
        self.convert(x, element)
    }

    pub(super) fn reinterpretation(&mut self, x: Value) -> Value {
        let x = self.real(x);
        let x = if x.element.bits() < 8 { self.convert(x, U8) } else { self.without_nans(x) };
        let element = self.pick(&[S8, U8, F8E5M2, S16, F16, Bf16, S32, U32, F32, S64, F64]);
        let (from, to, mut dims) = (x.element.size(), element.size(), x.dims.clone());
        if from > to && x.count() * from / to <= 2 * self.max_elements {
            dims.push(from / to);
        } else if from != to && (from > to || dims.pop() != Some(to / from)) {
            return x;
        }
        self.emit(element, &dims, format!("bitcast-convert({x})"))
    }

    /// A mathematical function, perhaps moved or reduced, and then rounded to quarters.
    pub(super) fn function(&mut self, x: Value) -> Value {
        let element = if x.element == F64 { F64 } else { F32 };
        let x = self.convert(x, element);
        let x = self.summable(x);
        let op = self.pick(&[
            "exponential",
            "exp2",
            "log2",
            "lgamma",
            "digamma",
            "tanh",
            "sine",
            "cosine",
            "logistic",
            "erf",
            "atan2",
        ]);
        let mut y = if op == "atan2" {
            let other = self.operand(element, &x.dims);
            let other = self.summable(other);
            self.apply(op, &x, &other)
        } else if op.ends_with("gamma") {
            self.emit_like(&x, format!("custom-call({x}), custom_call_target=\"cpu_{op}_ffi\""))
        } else {
            self.emit_like(&x, format!("{op}({x})"))
        };
        if self.one_in(3) {
            y = self.movement(y);
        }
        if self.one_in(3) {
            let axes = self.reduced_axes(y.rank());
            y = self.reduce_with(y, &axes, "maximum");
        }
        let four = self.filled(&y, 4);
        let scaled = self.apply("multiply", &y, &four);
        self.emit_like(&scaled, format!("round-nearest-even({scaled})"))
    }
}
