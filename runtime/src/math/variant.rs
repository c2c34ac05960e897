//! The functions that were compiled for each instruction set.

use super::Function;
use super::entries::{self, EntryPoints};
use crate::target::{InstructionSet, Target};

/// The functions for one instruction set. Holding one proves that this processor can run them.
#[derive(Clone, Copy)]
pub struct Variant {
    pub single: fn(Function) -> EntryPoints<f32>,
    pub double: fn(Function) -> EntryPoints<f64>,
}

impl Variant {
    pub fn of(target: Target) -> Self {
        match target.instruction_set() {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => Self {
                single: entries::avx512::entries::<crate::simd::avx512::F32x16, f32>,
                double: entries::avx512::entries::<crate::simd::avx512::F64x8, f64>,
            },
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => Self {
                single: entries::avx2::entries::<crate::simd::avx2::F32x8, f32>,
                double: entries::avx2::entries::<crate::simd::avx2::F64x4, f64>,
            },
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => Self {
                single: entries::neon::entries::<crate::simd::neon::F32x4, f32>,
                double: entries::neon::entries::<crate::simd::neon::F64x2, f64>,
            },
            _ => Self { single: entries::portable::entries, double: entries::portable::entries },
        }
    }
}
