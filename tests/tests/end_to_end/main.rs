//! Modules that are compiled, run and checked, with one file for each topic.

mod bitcast;
mod collectives;
mod complex;
mod control;
mod convolution;
mod debugging;
mod dynamic;
mod elementwise;
mod expansions;
mod failures;
mod fast_paths;
mod fft;
mod harness;
mod host;
mod linalg;
mod movement;
mod operations;
mod placement;
mod profile;
mod promises;
mod reductions;
mod shard_map;
mod sort;
mod stress;
mod support;
mod windows;
