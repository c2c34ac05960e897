//! The `extern "C"` functions that compiled code calls, for each instruction set.

use super::Function;
use super::apply::SliceFn;
use crate::abi::Callee;
use crate::simd::Float;

/// A function's scalar and slice entries. Only a [`Variant`](super::Variant) hands them out.
#[derive(Clone, Copy)]
pub enum EntryPoints<T> {
    Unary { scalar: unsafe extern "C" fn(T) -> T, slice: unsafe extern "C" fn(*mut T, *const T, usize) },
    Binary { scalar: unsafe extern "C" fn(T, T) -> T, slice: SliceFn<T> },
}

/// How generated code calls a function.
pub struct Callees {
    /// `(T) -> T`, or `(T, T) -> T` for a function of two operands.
    pub scalar: Callee,
    /// `(out: *mut T, a: *const T, n: usize)`, with `b: *const T` after `a` for a function of two operands.
    ///
    /// Each pointer must have `n` elements and need only be aligned for `T`. `out` may equal an input, but must not
    /// overlap one otherwise.
    pub slice: Callee,
}

impl<T: Float> EntryPoints<T> {
    pub fn callees(self) -> Callees {
        match self {
            Self::Unary { scalar, slice } => Callees { scalar: Callee::of(scalar), slice: Callee::of(slice) },
            Self::Binary { scalar, slice } => Callees { scalar: Callee::of(scalar), slice: Callee::of(slice) },
        }
    }

    pub fn evaluate(self, a: T, b: T) -> T {
        // SAFETY: a scalar entry needs nothing but the features, which the target of its variant proves.
        unsafe {
            match self {
                Self::Unary { scalar, .. } => scalar(a),
                Self::Binary { scalar, .. } => scalar(a, b),
            }
        }
    }
}

/// Defines a module of the formulas compiled with `$features`, which only an attribute can say.
macro_rules! instruction_set {
    ($module:ident, $features:literal) => {
        pub mod $module {
            use super::{EntryPoints, Float, Function, portable};
            use crate::math::apply;
            use crate::math::formulas::{self, Formula};
            use crate::simd::MathVector;

            pub fn entries<V: MathVector<Element = T>, T: Float>(function: Function) -> EntryPoints<T> {
                match function {
                    Function::Exp => unary::<formulas::Exp, V, T>(),
                    Function::Exp2 => unary::<formulas::Exp2, V, T>(),
                    Function::Expm1 => unary::<formulas::Expm1, V, T>(),
                    Function::Log => unary::<formulas::Log, V, T>(),
                    Function::Log1p => unary::<formulas::Log1p, V, T>(),
                    Function::Log2 => unary::<formulas::Log2, V, T>(),
                    Function::Logistic => unary::<formulas::Logistic, V, T>(),
                    Function::Tanh => unary::<formulas::Tanh, V, T>(),
                    Function::Sin => unary::<formulas::Sin, V, T>(),
                    Function::Cos => unary::<formulas::Cos, V, T>(),
                    Function::Tan => unary::<formulas::Tan, V, T>(),
                    Function::Erf => unary::<formulas::Erf, V, T>(),
                    Function::Lgamma => unary::<formulas::Lgamma, V, T>(),
                    Function::Digamma => unary::<formulas::Digamma, V, T>(),
                    Function::Rsqrt => unary::<formulas::Rsqrt, V, T>(),
                    Function::Pow => binary::<formulas::Pow, V, T>(),
                    Function::Atan2 => binary::<formulas::Atan2, V, T>(),
                    Function::Cbrt
                    | Function::Acos
                    | Function::Acosh
                    | Function::Asin
                    | Function::Asinh
                    | Function::Atanh
                    | Function::Cosh
                    | Function::Sinh
                    | Function::Remainder => portable::entries(function),
                }
            }

            fn unary<K: Formula, V: MathVector<Element = T>, T: Float>() -> EntryPoints<T> {
                EntryPoints::Unary { scalar: unary_scalar::<K, T>, slice: unary_slice::<K, V, T> }
            }

            fn binary<K: Formula, V: MathVector<Element = T>, T: Float>() -> EntryPoints<T> {
                EntryPoints::Binary { scalar: binary_scalar::<K, T>, slice: binary_slice::<K, V, T> }
            }

            #[target_feature(enable = $features)]
            extern "C" fn unary_scalar<K: Formula, T: Float>(a: T) -> T {
                apply::scalar::<K, T>(a, a)
            }

            #[target_feature(enable = $features)]
            extern "C" fn binary_scalar<K: Formula, T: Float>(a: T, b: T) -> T {
                apply::scalar::<K, T>(a, b)
            }

            #[target_feature(enable = $features)]
            unsafe extern "C" fn unary_slice<K: Formula, V: MathVector<Element = T>, T: Float>(
                out: *mut T,
                a: *const T,
                n: usize,
            ) {
                // SAFETY: the caller keeps the contract of `Callees::slice`.
                unsafe { apply::ordinary_slice::<K, V>(out, a, a, n, general_slice::<K, V, T>) }
            }

            #[target_feature(enable = $features)]
            unsafe extern "C" fn binary_slice<K: Formula, V: MathVector<Element = T>, T: Float>(
                out: *mut T,
                a: *const T,
                b: *const T,
                n: usize,
            ) {
                // SAFETY: the caller keeps the contract of `Callees::slice`.
                unsafe { apply::ordinary_slice::<K, V>(out, a, b, n, general_slice::<K, V, T>) }
            }

            #[cold]
            #[inline(never)]
            #[target_feature(enable = $features)]
            unsafe extern "C" fn general_slice<K: Formula, V: MathVector<Element = T>, T: Float>(
                out: *mut T,
                a: *const T,
                b: *const T,
                n: usize,
            ) {
                // SAFETY: the caller passes on the rest of its own slices.
                unsafe { apply::general_slice::<K, V>(out, a, b, n) }
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
instruction_set!(avx512, "avx512f,avx512dq,avx512vl");
#[cfg(target_arch = "x86_64")]
instruction_set!(avx2, "avx2,fma");
#[cfg(target_arch = "aarch64")]
instruction_set!(neon, "neon");

/// Loops over `reference`, for the rarer functions and for processors without a fused multiply-add.
pub mod portable {
    use super::{EntryPoints, Float, Function};
    use crate::math::reference::reference;

    pub fn entries<T: Float>(function: Function) -> EntryPoints<T> {
        match function {
            Function::Exp => of::<T, { Function::Exp as usize }>(),
            Function::Exp2 => of::<T, { Function::Exp2 as usize }>(),
            Function::Expm1 => of::<T, { Function::Expm1 as usize }>(),
            Function::Log => of::<T, { Function::Log as usize }>(),
            Function::Log1p => of::<T, { Function::Log1p as usize }>(),
            Function::Log2 => of::<T, { Function::Log2 as usize }>(),
            Function::Logistic => of::<T, { Function::Logistic as usize }>(),
            Function::Tanh => of::<T, { Function::Tanh as usize }>(),
            Function::Sin => of::<T, { Function::Sin as usize }>(),
            Function::Cos => of::<T, { Function::Cos as usize }>(),
            Function::Tan => of::<T, { Function::Tan as usize }>(),
            Function::Erf => of::<T, { Function::Erf as usize }>(),
            Function::Lgamma => of::<T, { Function::Lgamma as usize }>(),
            Function::Digamma => of::<T, { Function::Digamma as usize }>(),
            Function::Cbrt => of::<T, { Function::Cbrt as usize }>(),
            Function::Rsqrt => of::<T, { Function::Rsqrt as usize }>(),
            Function::Acos => of::<T, { Function::Acos as usize }>(),
            Function::Acosh => of::<T, { Function::Acosh as usize }>(),
            Function::Asin => of::<T, { Function::Asin as usize }>(),
            Function::Asinh => of::<T, { Function::Asinh as usize }>(),
            Function::Atanh => of::<T, { Function::Atanh as usize }>(),
            Function::Cosh => of::<T, { Function::Cosh as usize }>(),
            Function::Sinh => of::<T, { Function::Sinh as usize }>(),
            Function::Pow => of::<T, { Function::Pow as usize }>(),
            Function::Atan2 => of::<T, { Function::Atan2 as usize }>(),
            Function::Remainder => of::<T, { Function::Remainder as usize }>(),
        }
    }

    /// `F` is a position in [`Function::ALL`], because an enum cannot be a generic parameter.
    fn of<T: Float, const F: usize>() -> EntryPoints<T> {
        if Function::ALL[F].arity() == 1 {
            EntryPoints::Unary { scalar: unary_scalar::<T, F>, slice: unary_slice::<T, F> }
        } else {
            EntryPoints::Binary { scalar: binary_scalar::<T, F>, slice: binary_slice::<T, F> }
        }
    }

    extern "C" fn unary_scalar<T: Float, const F: usize>(a: T) -> T {
        reference(Function::ALL[F], a, a)
    }

    extern "C" fn binary_scalar<T: Float, const F: usize>(a: T, b: T) -> T {
        reference(Function::ALL[F], a, b)
    }

    unsafe extern "C" fn unary_slice<T: Float, const F: usize>(out: *mut T, a: *const T, n: usize) {
        // SAFETY: the caller keeps the contract of `Callees::slice`.
        unsafe { binary_slice::<T, F>(out, a, a, n) }
    }

    unsafe extern "C" fn binary_slice<T: Float, const F: usize>(out: *mut T, a: *const T, b: *const T, n: usize) {
        for i in 0..n {
            // SAFETY: the caller gives `n` elements behind each pointer.
            unsafe { *out.add(i) = binary_scalar::<T, F>(*a.add(i), *b.add(i)) }
        }
    }
}
