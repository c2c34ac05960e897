//! Entries for code that takes a problem of its own in each lane, and so needs all the arithmetic of a [`MathVector`].
//!
//! As in a [`Kernel`](super::Kernel), all that computes must be inlined into its entry, and must not be a closure.

use super::{MathVector, Vector};

/// A vector in a register, with all its arithmetic.
pub(crate) trait Lane: MathVector + Vector {}
impl<V: MathVector + Vector> Lane for V {}

/// Compiles `$function`, which is generic over a [`Lane`], for each instruction set. Gives the unsafe entry for a target
/// and a precision with its number of lanes, or `None` for the baseline.
macro_rules! lane_entry {
    ($target:expr, $precision:expr, $function:ident $parameters:tt -> $result:ty) => {{
        use $crate::precision::Precision::{F32, F64};
        use $crate::target::InstructionSet;
        match ($target.instruction_set(), $precision) {
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx512, F32) => lane_entry!(@ "avx512f,avx512dq", avx512::F32x16, $function $parameters $result),
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx512, F64) => lane_entry!(@ "avx512f,avx512dq", avx512::F64x8, $function $parameters $result),
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx2, F32) => lane_entry!(@ "avx2,fma", avx2::F32x8, $function $parameters $result),
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx2, F64) => lane_entry!(@ "avx2,fma", avx2::F64x4, $function $parameters $result),
            #[cfg(target_arch = "aarch64")]
            (InstructionSet::Neon, F32) => lane_entry!(@ "neon", neon::F32x4, $function $parameters $result),
            #[cfg(target_arch = "aarch64")]
            (InstructionSet::Neon, F64) => lane_entry!(@ "neon", neon::F64x2, $function $parameters $result),
            _ => None,
        }
    }};
    (@ $features:literal, $set:ident::$vector:ident, $function:ident ($($name:ident: $type:ty),*) $result:ty) => {{
        #[target_feature(enable = $features)]
        unsafe fn entry($($name: $type),*) -> $result {
            // SAFETY: The entry has the function's contract.
            #[allow(unused_unsafe, reason = "the function may have none")]
            unsafe {
                $function::<$crate::simd::$set::$vector>($($name),*)
            }
        }
        let lanes = <$crate::simd::$set::$vector as $crate::simd::Arithmetic>::LANES;
        Some((entry as unsafe fn($($type),*) -> $result, lanes))
    }};
}
pub(crate) use lane_entry;
