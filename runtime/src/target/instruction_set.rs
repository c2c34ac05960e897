//! The instruction sets that code is made for, and which of them this processor has.

/// A level of vector instructions. Of those that one processor has, each includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InstructionSet {
    /// What every processor of the architecture has. The routines then use plain Rust.
    Baseline,
    /// The 128-bit vectors of AArch64.
    Neon,
    /// AVX2, FMA, F16C and the bit manipulation of x86-64-v3.
    Avx2,
    /// The above, and AVX-512 F, DQ, VL and BW.
    Avx512,
}

/// Whether this is an x86 processor with all of the features.
macro_rules! has_x86_features {
    ($($feature:tt),*) => {{
        #[cfg(target_arch = "x86_64")]
        let present = $(is_x86_feature_detected!($feature))&&*;
        #[cfg(not(target_arch = "x86_64"))]
        let present = false;
        present
    }};
}

impl InstructionSet {
    /// In ascending order.
    pub const ALL: [Self; 4] = [Self::Baseline, Self::Neon, Self::Avx2, Self::Avx512];

    /// The name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Neon => "neon",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }

    /// The size of a vector register.
    pub fn vector_bytes(self) -> usize {
        match self {
            Self::Baseline | Self::Neon => 16,
            Self::Avx2 => 32,
            Self::Avx512 => 64,
        }
    }

    pub(super) fn is_present(self) -> bool {
        match self {
            Self::Baseline => true,
            Self::Neon => cfg!(all(target_arch = "aarch64", target_feature = "neon")),
            Self::Avx2 => has_x86_features!("avx2", "fma", "f16c", "bmi2", "lzcnt", "popcnt"),
            Self::Avx512 => Self::Avx2.is_present() && has_x86_features!("avx512f", "avx512dq", "avx512vl", "avx512bw"),
        }
    }

    /// The widest set of this processor that is not above `cap`.
    pub(super) fn widest_up_to(cap: Self) -> Self {
        Self::ALL.into_iter().rfind(|&set| set <= cap && set.is_present()).unwrap_or(Self::Baseline)
    }
}

/// The parts of AVX-512 that only some of its processors have. Below [`InstructionSet::Avx512`], all are absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Extensions {
    /// Counts the bits of 32-bit and 64-bit lanes.
    pub vpopcntdq: bool,
    /// Counts the bits of 8-bit and 16-bit lanes.
    pub bitalg: bool,
    /// Permutes bytes across a whole vector.
    pub vbmi: bool,
    /// Dot products of 8-bit and 16-bit integers.
    pub vnni: bool,
    /// Dot products of `bf16`, and conversion to it. Both flush subnormal numbers.
    pub bf16: bool,
}

impl Extensions {
    pub(super) fn detect(instruction_set: InstructionSet) -> Self {
        if instruction_set != InstructionSet::Avx512 {
            return Self::default();
        }
        Self {
            vpopcntdq: has_x86_features!("avx512vpopcntdq"),
            bitalg: has_x86_features!("avx512bitalg"),
            vbmi: has_x86_features!("avx512vbmi"),
            vnni: has_x86_features!("avx512vnni"),
            bf16: has_x86_features!("avx512bf16"),
        }
    }
}
