//! How the instructions of different devices recognise each other.

use super::Importer;
use crate::graph::{LibraryCall, ScalarFunction};
use hlojit_ir::{ArrayShape, ElementType, Instruction};
use hlojit_runtime::{Routine, Site};
use std::sync::Arc;

/// What instructions must have in common for their devices to meet.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Agreement {
    purpose: Purpose,
    arrays: Vec<(ElementType, Vec<usize>)>,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Purpose {
    Collective {
        opcode: &'static str,
        channel: Option<u64>,
        axis: Option<usize>,
        groups: Vec<Vec<usize>>,
        combiners: Vec<Arc<ScalarFunction>>,
    },
    Message {
        channel: u64,
    },
}

impl Importer<'_> {
    /// The site of an instruction, with the id of all others that have the same purpose and arrays.
    pub(super) fn site(&mut self, instruction: &Instruction, purpose: Purpose, arrays: &[&ArrayShape]) -> Site {
        let arrays = arrays.iter().map(|array| (array.element, array.dims.to_vec())).collect();
        let next_id = self.sites.len() as u32;
        site_with_id(instruction, *self.sites.entry(Agreement { purpose, arrays }).or_insert(next_id))
    }
}

pub(super) fn site_with_id(instruction: &Instruction, id: u32) -> Site {
    Site { id, opcode: instruction.op.opcode(), name: instruction.name.to_string(), line: instruction.position.line }
}

/// A call that other devices wait for, so that it is never dropped, shared or moved out of its region.
pub(super) fn meeting(site: &Site, routine: impl Routine + 'static) -> LibraryCall {
    LibraryCall { has_effects: true, ..LibraryCall::new(site.opcode, routine) }
}
