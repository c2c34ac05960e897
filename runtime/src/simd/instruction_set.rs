//! Finds the instruction sets of this CPU.

#[cfg(target_arch = "aarch64")]
use super::neon;
use super::{WithVector, portable};
#[cfg(target_arch = "x86_64")]
use super::{avx2, avx512};
use crate::math::Precision;

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct InstructionSet(Name);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Name {
    /// With F, DQ and VL.
    #[cfg(target_arch = "x86_64")]
    Avx512,
    /// With FMA.
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "aarch64")]
    Neon,
    Portable,
}

impl InstructionSet {
    /// Every instruction set of this CPU, widest first.
    pub(crate) fn available() -> impl Iterator<Item = Self> {
        let candidates = [
            #[cfg(target_arch = "x86_64")]
            (
                Name::Avx512,
                is_x86_feature_detected!("avx512f")
                    && is_x86_feature_detected!("avx512dq")
                    && is_x86_feature_detected!("avx512vl"),
            ),
            #[cfg(target_arch = "x86_64")]
            (Name::Avx2, is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")),
            #[cfg(target_arch = "aarch64")]
            (Name::Neon, std::arch::is_aarch64_feature_detected!("neon")),
            (Name::Portable, true),
        ];
        candidates.into_iter().filter_map(|(name, present)| present.then_some(Self(name)))
    }

    pub(crate) fn widest() -> Self {
        Self::available().next().unwrap_or(Self(Name::Portable))
    }

    pub(crate) fn name(self) -> Name {
        self.0
    }

    /// Applies `job` to this instruction set's vector of the given precision.
    pub(crate) fn with_vector<J: WithVector>(self, precision: Precision, job: J) -> J::Output {
        match (self.0, precision) {
            #[cfg(target_arch = "x86_64")]
            (Name::Avx512, Precision::F32) => job.apply::<avx512::F32x16>(),
            #[cfg(target_arch = "x86_64")]
            (Name::Avx512, Precision::F64) => job.apply::<avx512::F64x8>(),
            #[cfg(target_arch = "x86_64")]
            (Name::Avx2, Precision::F32) => job.apply::<avx2::F32x8>(),
            #[cfg(target_arch = "x86_64")]
            (Name::Avx2, Precision::F64) => job.apply::<avx2::F64x4>(),
            #[cfg(target_arch = "aarch64")]
            (Name::Neon, Precision::F32) => job.apply::<neon::F32x4>(),
            #[cfg(target_arch = "aarch64")]
            (Name::Neon, Precision::F64) => job.apply::<neon::F64x2>(),
            (Name::Portable, Precision::F32) => job.apply::<portable::Lanes<f32, 4>>(),
            (Name::Portable, Precision::F64) => job.apply::<portable::Lanes<f64, 2>>(),
        }
    }
}
