//! Rewrites that split a module among devices before it is compiled or interpreted.
//!
//! This crate is a part of `hlojit`. It takes verified modules and gives verified modules.

#![forbid(unsafe_code)]

mod placement;
mod shard_map;

pub use placement::{DeviceSet, DeviceType, Location, Part, Placed, PlacementError, PlacementFault, Transfer, place};
pub use shard_map::{awaits_partitioning, is_border, outline_shard_maps};
