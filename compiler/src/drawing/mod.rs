//! Pictures of a program, as Graphviz DOT.

mod dot;
mod instructions;
mod steps;

pub(crate) use instructions::draw_instructions;
pub(crate) use steps::{draw_devices, draw_steps};
