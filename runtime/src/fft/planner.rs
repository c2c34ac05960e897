//! Picks the algorithms of `rustfft` that a target allows.

use std::sync::Arc;

use rustfft::{Fft, FftDirection, FftNum, FftPlanner, FftPlannerScalar};

use crate::target::{InstructionSet, Target};

/// Plans complex transforms. `realfft` offers no such choice, so real rows use what the processor has.
pub(super) enum Planner<T: FftNum> {
    Scalar(FftPlannerScalar<T>),
    /// With AVX or NEON. `rustfft` has nothing wider.
    Vector(FftPlanner<T>),
}

impl<T: FftNum> Planner<T> {
    pub fn new(target: Target) -> Self {
        match target.instruction_set() {
            InstructionSet::Baseline => Self::Scalar(FftPlannerScalar::new()),
            InstructionSet::Neon | InstructionSet::Avx2 | InstructionSet::Avx512 => Self::Vector(FftPlanner::new()),
        }
    }

    pub fn plan_fft(&mut self, length: usize, direction: FftDirection) -> Arc<dyn Fft<T>> {
        match self {
            Self::Scalar(planner) => planner.plan_fft(length, direction),
            Self::Vector(planner) => planner.plan_fft(length, direction),
        }
    }
}
