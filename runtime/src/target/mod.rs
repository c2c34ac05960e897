//! All that the compiler and the routines know of the machine.

mod caches;
mod instruction_set;

use std::num::NonZero;
use std::sync::OnceLock;

pub use caches::Caches;
pub use instruction_set::{Extensions, InstructionSet};

/// The machine that code is made for: this one, or this one without its wider instructions.
///
/// A target never has an instruction that this processor lacks, so holding one proves that its instructions can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    instruction_set: InstructionSet,
    extensions: Extensions,
    /// The data caches of one core.
    pub caches: Caches,
    /// The number of threads that this process can run at once.
    pub cores: usize,
}

impl Target {
    /// This machine.
    pub fn host() -> Self {
        // Asking reads several files, which would show in compile times.
        static HOST: OnceLock<Target> = OnceLock::new();
        *HOST.get_or_init(|| {
            let instruction_set = InstructionSet::widest_up_to(InstructionSet::Avx512);
            Self {
                instruction_set,
                extensions: Extensions::detect(instruction_set),
                caches: Caches::detect().unwrap_or(Caches::typical(instruction_set)),
                cores: std::thread::available_parallelism().map_or(1, NonZero::get),
            }
        })
    }

    /// This machine once with each of its instruction sets, narrowest first.
    pub fn each_instruction_set() -> impl Iterator<Item = Self> {
        InstructionSet::ALL.into_iter().filter(|set| set.is_present()).map(|set| Self::host().capped(set))
    }

    /// The same machine with no instruction set above `cap`.
    #[must_use]
    pub fn capped(self, cap: InstructionSet) -> Self {
        let instruction_set = InstructionSet::widest_up_to(cap.min(self.instruction_set));
        Self { instruction_set, extensions: Extensions::detect(instruction_set), ..self }
    }

    /// The widest instructions that code may use.
    pub fn instruction_set(self) -> InstructionSet {
        self.instruction_set
    }

    /// What code may use beyond [`Self::instruction_set`].
    pub fn extensions(self) -> Extensions {
        self.extensions
    }

    /// Whether `a * b + c` with one rounding is an instruction. On AArch64 even the baseline has it.
    pub fn has_fma(self) -> bool {
        self.instruction_set != InstructionSet::Baseline || cfg!(target_arch = "aarch64")
    }

    /// Whether there are dot products of bytes on 256 bits. A cap takes them away, so that plain AVX2 can be tested.
    #[cfg(target_arch = "x86_64")]
    pub(crate) fn has_avx_vnni(self) -> bool {
        let is_uncapped = self.instruction_set == Self::host().instruction_set;
        is_uncapped && self.instruction_set >= InstructionSet::Avx2 && is_x86_feature_detected!("avxvnni")
    }

    /// Whether a dot product of `bf16` is faster than its two multiply-adds. Only AMD's cores start two in a cycle.
    #[cfg(target_arch = "x86_64")]
    pub(crate) fn has_fast_bf16(self) -> bool {
        // A virtual machine takes microseconds to answer.
        static IS_AMD: OnceLock<bool> = OnceLock::new();
        self.extensions.bf16 && *IS_AMD.get_or_init(|| std::arch::x86_64::__cpuid(0).ebx.to_le_bytes() == *b"Auth")
    }

    /// Whether one instruction gives the minimum or maximum of floats, with NaN propagated and -0 less than +0.
    pub fn has_float_extremes(self) -> bool {
        !cfg!(target_arch = "x86_64")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cap_only_takes_instructions_away() {
        let host = Target::host();
        assert_eq!(host.capped(InstructionSet::Avx512), host);
        for cap in InstructionSet::ALL {
            let capped = host.capped(cap);
            assert!(capped.instruction_set() <= cap && capped.instruction_set().is_present());
            assert_eq!(capped.capped(InstructionSet::Avx512), capped);
        }
        assert_eq!(host.capped(InstructionSet::Avx2).extensions(), Extensions::default());
        assert_eq!(Target::each_instruction_set().last(), Some(host));
    }
}
