//! What one row of a loop computes, where the loop's rows do not depend on each other.

use super::{NodeId, Nodes, joined};
use std::fmt::{self, Display, Formatter};

/// A program on scalars, which runs for a group of rows side by side. Its arrays are a call's inputs and then its outputs.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct RowFunction {
    pub rows: usize,
    /// The rows of a group, which are at most all.
    pub lanes: usize,
    pub nodes: Nodes,
    pub body: Vec<RowStatement>,
}

/// Each node that is read has been given its value by an earlier statement.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum RowStatement {
    /// A constant, an elementwise node or a mathematical function.
    Compute(NodeId),
    Load(NodeId, Column),
    /// The columns are of one array, and differ only in their offsets.
    Store(Vec<(NodeId, Column)>),
    Loop(RowLoop),
}

/// One element of an array for each row.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Column {
    pub array: usize,
    /// The place for the first row.
    pub offset: i64,
    /// From one row's place to the next; zero if all rows share one element.
    pub stride: i64,
    /// What moves the place at run time, each with its index.
    pub shifts: Vec<(NodeId, Shift)>,
}

/// Moves a place by an index, clamped to `0..=max`, times a stride.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Shift {
    pub max: usize,
    pub stride: i64,
}

/// A condition is a list of `pred`s, each of which must hold in some row of the group.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct RowLoop {
    pub carries: Vec<RowCarry>,
    pub enter: Vec<NodeId>,
    pub body: Vec<RowStatement>,
    pub repeat: Vec<NodeId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct RowCarry {
    pub initial: NodeId,
    pub current: NodeId,
    pub next: NodeId,
    /// Its value after the loop.
    pub last: NodeId,
    /// Whether all rows have the same value, as they have of a counter.
    pub is_uniform: bool,
}

impl Display for Column {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "array {} at {} + {} * row", self.array, self.offset, self.stride)?;
        self.shifts.iter().try_for_each(|(index, shift)| write!(f, " + {} * {index}", shift.stride))
    }
}

impl RowFunction {
    /// Writes a line for each statement.
    pub(super) fn write(&self, f: &mut Formatter<'_>, statements: &[RowStatement], indent: usize) -> fmt::Result {
        let margin = " ".repeat(indent);
        for statement in statements {
            match statement {
                RowStatement::Compute(id) => writeln!(f, "{margin}{id} = {}", self.nodes[*id])?,
                RowStatement::Load(id, column) => writeln!(f, "{margin}{id} = load {column}")?,
                RowStatement::Store(columns) => {
                    columns.iter().try_for_each(|(id, column)| writeln!(f, "{margin}store {id} to {column}"))?;
                }
                RowStatement::Loop(RowLoop { carries, enter, body, repeat }) => {
                    writeln!(f, "{margin}loop if any of each of [{}]", joined(enter))?;
                    for RowCarry { initial, current, next, last, is_uniform } in carries {
                        let kind = if *is_uniform { "uniform carry" } else { "carry" };
                        writeln!(f, "{margin}  {current} = {kind} from {initial}, then {next}, leaving {last}")?;
                    }
                    self.write(f, body, indent + 2)?;
                    writeln!(f, "{margin}repeat if any of each of [{}]", joined(repeat))?;
                }
            }
        }
        Ok(())
    }
}
