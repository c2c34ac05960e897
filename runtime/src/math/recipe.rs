//! Formulas as lists of steps, which a compiler can put inline and so get the bits that the runtime gives.
//!
//! A formula is run once on a vector that computes nothing and notes what is asked of it.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Sub};

use super::formulas::{self, Formula};
use super::function::with_functions;
use super::{Function, Precision, apply};
use crate::simd::{Arithmetic, Float, MathVector};

/// What a step does with the results of two others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// Like the next three, on floats and correctly rounded.
    Add,
    /// The first less the second.
    Subtract,
    /// The product.
    Multiply,
    /// The first over the second.
    Divide,
    /// The first if it is less, and else the second.
    Minimum,
    /// The first if it is greater, and else the second.
    Maximum,
    /// Like the next, on the bits of floats or on conditions.
    And,
    /// The bits that either has.
    Or,
    /// The bits in which two floats differ.
    Xor,
    /// The sum of the bits as wrapping integers.
    AddBits,
    /// Their difference.
    SubtractBits,
    /// A condition, which is false for a NaN.
    Less,
    /// Likewise.
    AtMost,
}

/// One operation on vectors. It names earlier steps by their places in the list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// The function's first or second operand.
    Operand(usize),
    /// The float with these bits.
    Constant(u64),
    /// An operator on two results.
    Binary(Operator, [usize; 2]),
    /// `a * b + c`, rounded once.
    MultiplyAdd([usize; 3]),
    /// The square root.
    Sqrt(usize),
    /// The bits, shifted up.
    ShiftLeft(usize, u32),
    /// The bits, shifted down with zeros coming in.
    ShiftRight(usize, u32),
    /// The entry that the lowest four bits name.
    LookUp(usize, Box<[u64; 16]>),
    /// The condition that the lowest bit is set.
    IsOdd(usize),
    /// By a condition, the second or else the third.
    Select([usize; 3]),
}

/// How to compute a function on ordinary operands, for a processor with a fused multiply-add.
#[derive(Debug)]
pub struct Recipe {
    /// In order.
    pub steps: Vec<Step>,
    /// The step that gives the function's value.
    pub result: usize,
    /// The condition under which that is right. Other lanes need the runtime's function.
    pub is_valid: usize,
}

macro_rules! recorders {
    ($($(#[$doc:meta])* $variant:ident $name:literal $arity:ident $(by $formula:ident)? = $value:expr;)*) => {
        fn recorder<T: Float>(function: Function) -> Option<fn() -> Recipe> {
            match function {
                $($(Function::$variant => Some(record::<formulas::$formula, T>),)?)*
                _ => None,
            }
        }
    };
}

with_functions!(recorders);

impl Recipe {
    /// The recipe of a function that has a formula.
    pub fn of(function: Function, precision: Precision) -> Option<Self> {
        let record = if precision == Precision::F32 { recorder::<f32>(function) } else { recorder::<f64>(function) };
        record.map(|record| record())
    }

    /// Whether the function has a formula.
    pub fn exists_for(function: Function) -> bool {
        recorder::<f32>(function).is_some()
    }

    /// The number of steps that take an instruction.
    pub fn operations(&self) -> usize {
        self.steps.iter().filter(|step| !matches!(step, Step::Operand(_) | Step::Constant(_))).count()
    }
}

thread_local! {
    /// Formulas make constants out of nothing, so their vectors cannot carry a reference to the list.
    static STEPS: RefCell<Vec<Step>> = const { RefCell::new(Vec::new()) };
}

fn note(step: Step) -> usize {
    STEPS.with_borrow_mut(|steps| {
        steps.push(step);
        steps.len() - 1
    })
}

fn record<K: Formula, T: Float>() -> Recipe {
    let [a, b] = [0, 1].map(|number| Recorded::<T>::Step(note(Step::Operand(number))));
    let (result, Condition(is_valid)) = apply::with_vanishing_lanes::<K, _>(a, b);
    let result = result.step();
    Recipe { steps: STEPS.take(), result, is_valid }
}

#[derive(Clone, Copy)]
enum Recorded<T> {
    /// Arithmetic on constants is done at once.
    Known(T),
    Step(usize),
}

#[derive(Clone, Copy)]
struct Condition(usize);

impl<T: Float> Recorded<T> {
    fn step(self) -> usize {
        match self {
            Self::Known(number) => note(Step::Constant(number.bits())),
            Self::Step(step) => step,
        }
    }

    fn binary(self, operator: Operator, other: Self, fold: fn(T, T) -> T) -> Self {
        match (self, other) {
            (Self::Known(a), Self::Known(b)) => Self::Known(fold(a, b)),
            _ => Self::Step(note(Step::Binary(operator, [self.step(), other.step()]))),
        }
    }
}

macro_rules! binary_methods {
    ($($method:ident: $operator:ident),*) => {$(
        fn $method(self, other: Self) -> Self {
            self.binary(Operator::$operator, other, T::$method)
        }
    )*};
}

macro_rules! arithmetic {
    ($($operation:ident::$method:ident: $operator:ident),*) => {$(
        impl<T: Float> $operation for Recorded<T> {
            type Output = Self;
            binary_methods!($method: $operator);
        }
    )*};
}

arithmetic!(Add::add: Add, Sub::sub: Subtract, Mul::mul: Multiply, Div::div: Divide);

impl BitAnd for Condition {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(note(Step::Binary(Operator::And, [self.0, other.0])))
    }
}

impl BitOr for Condition {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(note(Step::Binary(Operator::Or, [self.0, other.0])))
    }
}

impl<T: Float> Arithmetic for Recorded<T> {
    type Element = T;
    /// Two lanes that never agree, so a formula skips nothing.
    const LANES: usize = 2;

    fn splat(value: T) -> Self {
        Self::Known(value)
    }

    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self::Step(note(Step::MultiplyAdd([self, factor, addend].map(Self::step))))
    }
}

impl<T: Float> MathVector for Recorded<T> {
    type Condition = Condition;

    binary_methods!(min: Minimum, max: Maximum, and: And, or: Or, xor: Xor, add_bits: AddBits, sub_bits: SubtractBits);

    fn sqrt(self) -> Self {
        Self::Step(note(Step::Sqrt(self.step())))
    }

    fn shift_left(self, count: u32) -> Self {
        Self::Step(note(Step::ShiftLeft(self.step(), count)))
    }

    fn shift_right(self, count: u32) -> Self {
        Self::Step(note(Step::ShiftRight(self.step(), count)))
    }

    fn look_up(self, table: &[T; 16]) -> Self {
        Self::Step(note(Step::LookUp(self.step(), Box::new(table.map(T::bits)))))
    }

    fn less(self, other: Self) -> Condition {
        Condition(note(Step::Binary(Operator::Less, [self.step(), other.step()])))
    }

    fn at_most(self, other: Self) -> Condition {
        Condition(note(Step::Binary(Operator::AtMost, [self.step(), other.step()])))
    }

    fn is_odd(self) -> Condition {
        Condition(note(Step::IsOdd(self.step())))
    }

    fn select(condition: Condition, if_true: Self, if_false: Self) -> Self {
        Self::Step(note(Step::Select([condition.0, if_true.step(), if_false.step()])))
    }

    fn condition_bits(_: Condition) -> u32 {
        0b01
    }
}
