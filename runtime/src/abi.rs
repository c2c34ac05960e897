//! The signatures of the functions that generated code calls.
//!
//! A signature is derived from the function's Rust type, so the emitter cannot disagree with it.

/// A compiled loop nest, which runs tiles `begin..end`. `scratch` is this worker's private memory.
pub type KernelFn = unsafe extern "C" fn(buffers: *const *mut u8, scratch: *mut u8, begin: usize, end: usize);

/// The type of a parameter or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AbiType {
    /// A pointer or a `usize`.
    Word,
    /// A 32-bit integer, signed or not.
    I32,
    /// An `f32`.
    F32,
    /// An `f64`.
    F64,
}

/// The type of a [`Symbol`](crate::Symbol).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    /// The parameters, in order.
    pub parameters: &'static [AbiType],
    /// The result, if there is one.
    pub result: Option<AbiType>,
}

/// A Rust type that is passed in one register.
pub(crate) trait Parameter {
    const TYPE: AbiType;
}

impl<T> Parameter for *const T {
    const TYPE: AbiType = AbiType::Word;
}

impl<T> Parameter for *mut T {
    const TYPE: AbiType = AbiType::Word;
}

impl<T> Parameter for &T {
    const TYPE: AbiType = AbiType::Word;
}

macro_rules! parameters {
    ($abi:ident: $($rust:ty),+) => {
        $(impl Parameter for $rust {
            const TYPE: AbiType = AbiType::$abi;
        })+
    };
}

parameters!(Word: usize, KernelFn, Option<KernelFn>);
parameters!(I32: i32, u32);
parameters!(F32: f32);
parameters!(F64: f64);

/// A Rust type that a function may return.
pub(crate) trait Returned {
    const RESULT: Option<AbiType>;
}

impl Returned for () {
    const RESULT: Option<AbiType> = None;
}

impl<T: Parameter> Returned for T {
    const RESULT: Option<AbiType> = Some(T::TYPE);
}

/// Where a function is, and how to call it.
#[derive(Clone, Copy)]
pub(crate) struct Callee {
    pub address: usize,
    pub signature: Signature,
}

impl Callee {
    pub(crate) fn of<F: CFunction>(function: F) -> Self {
        Self { address: function.address(), signature: F::SIGNATURE }
    }
}

/// The [`Callee`] of a function that is named with an `_` for each parameter. Its types are inferred.
macro_rules! callee {
    ($function:ident($($parameter:tt),+)) => {
        $crate::abi::Callee::of($function as unsafe extern "C" fn($($parameter),+) -> _)
    };
}
pub(crate) use callee;

/// A pointer to a function with the C calling convention.
pub(crate) trait CFunction {
    const SIGNATURE: Signature;

    fn address(self) -> usize;
}

macro_rules! c_function {
    ($($parameter:ident),+) => {
        impl<$($parameter: Parameter,)+ R: Returned> CFunction for unsafe extern "C" fn($($parameter),+) -> R {
            const SIGNATURE: Signature = Signature {
                parameters: &[$($parameter::TYPE),+],
                result: R::RESULT,
            };

            fn address(self) -> usize {
                self as usize
            }
        }
    };
}

c_function!(A);
c_function!(A, B);
c_function!(A, B, C);
c_function!(A, B, C, D);
c_function!(A, B, C, D, E, F);
