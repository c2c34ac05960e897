//! The functions that were compiled for each instruction set.

use super::Function;
use super::entries::{self, Entries};
use crate::simd::{InstructionSet, Name};

/// The functions for one instruction set. Holding one proves that this processor can run them.
#[derive(Clone, Copy)]
pub struct Variant {
    pub single: fn(Function) -> Entries<f32>,
    pub double: fn(Function) -> Entries<f64>,
}

impl Variant {
    pub fn fastest() -> Self {
        Self::of(InstructionSet::widest())
    }

    pub fn of(instructions: InstructionSet) -> Self {
        match instructions.name() {
            #[cfg(target_arch = "x86_64")]
            Name::Avx512 => Self {
                single: entries::avx512::entries::<super::lanes::avx512::F32x16, f32>,
                double: entries::avx512::entries::<super::lanes::avx512::F64x8, f64>,
            },
            #[cfg(target_arch = "x86_64")]
            Name::Avx2 => Self {
                single: entries::avx2::entries::<super::lanes::avx2::F32x8, f32>,
                double: entries::avx2::entries::<super::lanes::avx2::F64x4, f64>,
            },
            #[cfg(target_arch = "aarch64")]
            Name::Neon => Self {
                single: entries::neon::entries::<super::lanes::neon::F32x4, f32>,
                double: entries::neon::entries::<super::lanes::neon::F64x2, f64>,
            },
            Name::Portable => Self { single: entries::portable::entries, double: entries::portable::entries },
        }
    }
}
