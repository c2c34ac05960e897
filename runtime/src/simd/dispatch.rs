//! Picks the vector of a target at run time.

use super::{Vector, portable};
use crate::precision::Precision;
use crate::target::{InstructionSet, Target};

/// A computation on the type of a vector, such as filling a table with kernels.
pub(crate) trait WithVector {
    type Output;

    fn apply<V: Vector>(self) -> Self::Output;
}

/// Applies `job` to the target's vector of the given precision.
pub(crate) fn with_vector<J: WithVector>(target: Target, precision: Precision, job: J) -> J::Output {
    match (target.instruction_set(), precision) {
        #[cfg(target_arch = "x86_64")]
        (InstructionSet::Avx512, Precision::F32) => job.apply::<super::avx512::F32x16>(),
        #[cfg(target_arch = "x86_64")]
        (InstructionSet::Avx512, Precision::F64) => job.apply::<super::avx512::F64x8>(),
        #[cfg(target_arch = "x86_64")]
        (InstructionSet::Avx2, Precision::F32) => job.apply::<super::avx2::F32x8>(),
        #[cfg(target_arch = "x86_64")]
        (InstructionSet::Avx2, Precision::F64) => job.apply::<super::avx2::F64x4>(),
        #[cfg(target_arch = "aarch64")]
        (InstructionSet::Neon, Precision::F32) => job.apply::<super::neon::F32x4>(),
        #[cfg(target_arch = "aarch64")]
        (InstructionSet::Neon, Precision::F64) => job.apply::<super::neon::F64x2>(),
        (_, Precision::F32) => job.apply::<portable::Array<f32, 4>>(),
        (_, Precision::F64) => job.apply::<portable::Array<f64, 2>>(),
    }
}
