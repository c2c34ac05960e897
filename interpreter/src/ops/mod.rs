//! The operations on whole arrays.

pub mod batch_norm;
pub mod contraction;
pub mod fft;
pub mod indexing;
pub mod lapack;
pub mod linalg;
pub mod movement;
pub mod random;
pub mod reduction;
pub mod scaled_dot;
mod scan;
pub mod sort;
pub mod sparse;
mod wide;
mod window;
