//! Tests that drive the `hlojit` program as a user does.

mod commands;
mod graph;
mod inputs;
mod inspect;
mod outputs;
mod placement;
mod support;
