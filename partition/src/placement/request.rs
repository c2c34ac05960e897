//! What each instruction asks for.

use super::PlacementFault::{AmbiguousAssignment, MalformedRequest, UnknownAssignment};
use super::Result;
use super::catalogue::Catalogue;
use super::name::DeviceName;
use hlojit_ir::{Computation, Instruction};

/// The devices that an instruction asks for.
#[derive(Clone, PartialEq, Eq)]
pub enum DeviceSpec {
    /// Any device that matches, which the empty name always does.
    Name(DeviceName),
    Composite(usize),
    /// A choice that was made earlier, and stands.
    Assigned(usize),
}

pub struct Request {
    pub spec: Option<DeviceSpec>,
    /// The name of the instruction to sit with.
    pub neighbour: Option<String>,
}

pub fn read_all(entry: &Computation, catalogue: &Catalogue<'_>) -> Result<Vec<Request>> {
    entry.instructions.iter().map(|instruction| read(instruction, catalogue)).collect()
}

fn read(instruction: &Instruction, catalogue: &Catalogue<'_>) -> Result<Request> {
    let text = instruction.frontend_attribute("device").unwrap_or_default();
    let malformed =
        |fault: &str| MalformedRequest.at(instruction, format!("has the malformed request {text:?}: {fault}"));
    let mut request = Request { spec: None, neighbour: None };
    if let Some(number) = catalogue.composites.iter().position(|composite| composite.name == text) {
        request.spec = Some(DeviceSpec::Composite(number));
    } else if let Some(name) = text.strip_prefix('@') {
        let name = Some(name.trim_start_matches('%')).filter(|name| !name.is_empty());
        request.neighbour = Some(name.ok_or_else(|| malformed("`@` needs the name of an instruction"))?.into());
    } else if text.starts_with('/') {
        request.spec = Some(DeviceSpec::Name(text.parse().map_err(|fault: String| malformed(&fault))?));
    } else if !text.is_empty() {
        return Err(malformed("it is not a device such as /cpu:0, a known composite, or `@` and an instruction"));
    }
    request.spec = assignment(instruction, catalogue)?.map(DeviceSpec::Assigned).or(request.spec);
    Ok(request)
}

/// The device of `{maximal device=N}`, which a tuple has for each of its arrays.
fn assignment(instruction: &Instruction, catalogue: &Catalogue<'_>) -> Result<Option<usize>> {
    let parts = instruction.annotation("sharding").unwrap_or_default().split('{');
    let mut numbers = parts.filter_map(|part| {
        let value = part.trim_start().strip_prefix("maximal")?.trim_start().strip_prefix("device")?;
        value.trim_start_matches([' ', '=']).split([' ', '}']).next()
    });
    let Some(first) = numbers.next() else { return Ok(None) };
    if let Some(other) = numbers.find(|&other| other != first) {
        let predicate = format!("has an assigned device that is not unique: its sharding names {first} and {other}");
        return Err(AmbiguousAssignment.at(instruction, predicate));
    }
    let known = first.parse().ok().filter(|&device| device < catalogue.devices.len());
    let unknown = || {
        UnknownAssignment.at(instruction, format!("is assigned to the unknown device {first}; {}", catalogue.roll()))
    };
    known.map(Some).ok_or_else(unknown)
}
