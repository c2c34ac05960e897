//! The thresholds that several routines share. Those of one routine stand beside it.

/// The least work that is worth handing to a thread: a few microseconds, which is what it takes to wake one.
pub(crate) const TASK_CYCLES: usize = 8_000;

/// About the most terms of a product that one lane adds in a row. The rounding error of a sum grows with this, while
/// the cost of adding each partial sum to the result is already under 1%.
pub(crate) const MAX_CHAIN: usize = 256;
