//! What a check has to say, and about which place in a run.

use super::Subject;
use hlojit_interpreter::{Event, Passage};
use hlojit_ir::{Array, Diagnostic, ElementType, Instruction, Op, Position, Provenance, coordinates};
use hlojit_partition::PlacementError;
use std::fmt::Display;
use std::sync::{Mutex, PoisonError};

#[derive(Debug)]
pub struct Finding {
    pub position: Option<Position>,
    pub message: String,
}

impl Finding {
    pub(super) fn general(message: String) -> Self {
        Self { position: None, message }
    }

    pub(super) fn and(self, more: impl Display) -> Self {
        Self { message: format!("{}; {more}", self.message), ..self }
    }
}

impl From<Diagnostic> for Finding {
    fn from(refusal: Diagnostic) -> Self {
        Self { position: Some(refusal.position), message: refusal.message }
    }
}

impl From<PlacementError> for Finding {
    fn from(error: PlacementError) -> Self {
        Self { position: error.position, message: error.to_string() }
    }
}

impl From<hlojit_interpreter::Error> for Finding {
    fn from(error: hlojit_interpreter::Error) -> Self {
        Self { position: error.position(), message: error.to_string() }
    }
}

/// Keeps the earliest of the events that it is told about, whichever device tells first.
pub(super) struct Earliest<'a> {
    provenance: Provenance<'a>,
    device_count: usize,
    kept: Mutex<Option<([u64; 4], Finding)>>,
}

impl<'a> Earliest<'a> {
    pub fn new(subject: &Subject<'a>) -> Self {
        Self {
            provenance: Provenance::of(subject.module),
            device_count: subject.arguments.len(),
            kept: Mutex::default(),
        }
    }

    /// `what` continues a sentence that starts with the instruction.
    pub fn offer(&self, event: &Event<'_>, what: impl FnOnce() -> String) {
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        if kept.as_ref().is_none_or(|(moment, _)| event.moment() < *moment) {
            let message = format!("{} {}{}", subject_of(event.instruction), what(), self.circumstances(event));
            *kept = Some((event.moment(), Finding { position: Some(event.instruction.position), message }));
        }
    }

    pub fn is_found(&self) -> bool {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner).is_some()
    }

    pub fn into_finding(self) -> Option<Finding> {
        self.kept.into_inner().unwrap_or_else(PoisonError::into_inner).map(|(_, finding)| finding)
    }

    fn circumstances(&self, event: &Event<'_>) -> String {
        let mut text = on_device(event.outer_device(), self.device_count);
        for (caller, passage) in event.callers() {
            let passage = match passage {
                Passage::Call => "within".to_owned(),
                Passage::Condition(number) => format!("in the test before iteration {number} of"),
                Passage::Iteration(number) => format!("in iteration {number} of"),
                Passage::Branch(number) => format!("in branch {number} of"),
                Passage::Device(number) => format!("on device {number} of the mesh of"),
            };
            text += &format!(", {passage} {}", mention(caller));
        }
        text.extend(self.provenance.source(event.instruction).map(|source| format!(", traced from {source}")));
        text
    }
}

/// A clause that names the device, if there are several.
pub(super) fn on_device(device: usize, device_count: usize) -> String {
    if device_count > 1 { format!(", on device {device}") } else { String::new() }
}

pub(super) fn mention(instruction: &Instruction) -> String {
    format!("`{}` (line {})", instruction.name, instruction.position.line)
}

fn subject_of(instruction: &Instruction) -> String {
    let operation = if let Op::CustomCall(call) = &instruction.op { &call.target } else { instruction.op.opcode() };
    format!("`{}` ({operation})", instruction.name)
}

/// A clause that names an element of one of `arrays`, as far as there is a choice.
pub(super) fn at_element(arrays: &[Array], array: usize, index: usize) -> String {
    let dims = &arrays[array].shape().dims;
    let element = if dims.is_empty() { String::new() } else { format!(" at {:?}", coordinates(dims, index)) };
    if arrays.len() > 1 { format!(" in result {array}{element}") } else { element }
}

/// Whether arithmetic on the type rounds, and can make a NaN.
pub(super) fn is_floating(element: ElementType) -> bool {
    element.is_float() || element.is_complex()
}

pub(super) fn gives_floats(instruction: &Instruction) -> bool {
    instruction.shape.leaves().iter().any(|leaf| is_floating(leaf.element))
}
