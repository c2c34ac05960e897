//! Narrows each group to the devices that meet its requests and can run all its members.

use super::PlacementFault::{
    ConflictingColocation, ConflictingType, UnfitAssignment, UnsatisfiedRequest, UnsupportedOp,
};
use super::catalogue::{Catalogue, LogicalDevice, Types};
use super::colocate::Groups;
use super::error::{cited, listed};
use super::name::DeviceName;
use super::request::{DeviceSpec, Request};
use super::{PlacementError, Result};
use hlojit_ir::{Computation, Instruction, InstructionId, Module, Op};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::rc::Rc;

pub struct Constraint {
    /// At least one, the most preferred first.
    pub candidates: Rc<[LogicalDevice]>,
    /// The types that support every member.
    pub types: Types,
    pub is_requested: bool,
    /// Whether it is one instruction that asks for nothing and runs anywhere.
    pub is_loose: bool,
}

pub fn constraints(
    module: &Module,
    catalogue: &Catalogue<'_>,
    requests: &[Request],
    groups: &Groups,
) -> Result<Vec<Constraint>> {
    let entry = module.entry_computation();
    let has_aliases = !module.aliasing.aliases.is_empty();
    let mut solver = Solver {
        entry,
        has_aliases,
        catalogue,
        types: supporting_types(module, catalogue),
        candidates: FxHashMap::default(),
    };
    let spec = |((id, _), request): ((InstructionId, _), &Request)| solver.feasible_spec(id, request.spec.clone());
    let specs = entry.iter().zip(requests).map(spec).collect::<Result<Vec<_>>>()?;
    groups.members.iter().map(|members| solver.group(members, &specs)).collect()
}

/// For each instruction of the entry, the types that support it and the code that it calls. Combiners do not count.
fn supporting_types(module: &Module, catalogue: &Catalogue<'_>) -> Vec<Types> {
    let types_of = |computation: &Computation, instruction: &Instruction, callees: &[Types]| {
        let op = &instruction.op;
        let is_code =
            matches!(op, Op::Call(_) | Op::Fusion(_) | Op::While { .. } | Op::Conditional { .. } | Op::AsyncStart(_));
        op.computations()
            .filter(|_| is_code)
            .fold(catalogue.types_for(computation, instruction), |types, callee| types & callees[callee.0 as usize])
    };
    let mut callees = Vec::new();
    for callee in &module.computations[..module.entry.0 as usize] {
        callees.push(
            callee.instructions.iter().fold(Types::MAX, |types, inner| types & types_of(callee, inner, &callees)),
        );
    }
    let entry = module.entry_computation();
    entry.instructions.iter().map(|instruction| types_of(entry, instruction, &callees)).collect()
}

/// Which of the devices that could serve are candidates.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Keep {
    All,
    HighestPriority,
}

struct Solver<'a> {
    entry: &'a Computation,
    has_aliases: bool,
    catalogue: &'a Catalogue<'a>,
    types: Vec<Types>,
    candidates: FxHashMap<(DeviceName, Types, Keep), Rc<[LogicalDevice]>>,
}

impl Solver<'_> {
    /// The spec of one instruction, or under soft placement the nearest that some device can grant.
    fn feasible_spec(&mut self, id: InstructionId, spec: Option<DeviceSpec>) -> Result<Option<DeviceSpec>> {
        let instruction = &self.entry[id];
        let types = self.types[id.0 as usize];
        let catalogue = self.catalogue;
        let unfit = |verb: &str, target: &str| format!("{verb} {target}, which cannot run {}", operation(instruction));
        match spec {
            Some(DeviceSpec::Assigned(device)) if !catalogue.is_of(LogicalDevice::Device(device), types) => {
                Err(UnfitAssignment
                    .at(instruction, unfit("is assigned to", &catalogue.label(LogicalDevice::Device(device)))))
            }
            _ if types == 0 => {
                let predicate =
                    format!("needs {}, which no device supports; {}", operation(instruction), catalogue.roll());
                Err(UnsupportedOp.at(instruction, predicate))
            }
            Some(DeviceSpec::Composite(number)) if !catalogue.is_of(LogicalDevice::Composite(number), types) => {
                let label = catalogue.label(LogicalDevice::Composite(number));
                if catalogue.set.is_soft {
                    Ok(None)
                } else {
                    Err(UnsatisfiedRequest.at(instruction, unfit("requests", &label)))
                }
            }
            Some(DeviceSpec::Name(name)) => match self.feasible_name(&name, types) {
                Some(name) => Ok(Some(name).filter(|name| *name != DeviceName::default()).map(DeviceSpec::Name)),
                None if catalogue.matching(&name).next().is_some() => {
                    Err(UnsatisfiedRequest.at(instruction, unfit("requests", &name.to_string())))
                }
                None => {
                    let predicate = format!("requests {name}, which no device satisfies; {}", catalogue.roll());
                    Err(UnsatisfiedRequest.at(instruction, predicate))
                }
            },
            spec => Ok(spec),
        }
    }

    fn feasible_name(&mut self, name: &DeviceName, types: Types) -> Option<DeviceName> {
        if !self.candidates(name, types, Keep::HighestPriority).is_empty() {
            return Some(name.clone());
        }
        let mut fallbacks = self.catalogue.set.is_soft.then(|| name.fallbacks())?;
        fallbacks.find(|name| !self.candidates(name, types, Keep::HighestPriority).is_empty())
    }

    fn candidates(&mut self, name: &DeviceName, types: Types, keep: Keep) -> Rc<[LogicalDevice]> {
        let catalogue = self.catalogue;
        let find = || {
            let is_fit = |&device: &usize| catalogue.is_of(LogicalDevice::Device(device), types);
            let mut devices = Vec::from_iter(catalogue.matching(name).filter(is_fit));
            devices.sort_by_key(|&device| Reverse(catalogue.priority(device)));
            let is_kept =
                |device: usize| keep == Keep::All || catalogue.priority(device) == catalogue.priority(devices[0]);
            devices.iter().copied().filter(|&device| is_kept(device)).map(LogicalDevice::Device).collect()
        };
        self.candidates.entry((name.clone(), types, keep)).or_insert_with(find).clone()
    }

    fn group(&mut self, members: &[InstructionId], specs: &[Option<DeviceSpec>]) -> Result<Constraint> {
        let (types, spec) = self.merge(members, specs)?;
        let (catalogue, is_alone) = (self.catalogue, members.len() == 1);
        let only = |logical: LogicalDevice| catalogue.is_of(logical, types).then(|| Rc::from([logical]));
        let mut matching = |name: &DeviceName| {
            self.feasible_name(name, types).map(|name| self.candidates(&name, types, Keep::HighestPriority))
        };
        let candidates = match &spec {
            Some(DeviceSpec::Assigned(device)) => only(LogicalDevice::Device(*device)),
            Some(DeviceSpec::Composite(number)) => only(LogicalDevice::Composite(*number))
                .or_else(|| matching(&DeviceName::default()).filter(|_| catalogue.set.is_soft)),
            Some(DeviceSpec::Name(name)) => matching(name),
            None => Some(self.candidates(
                &DeviceName::default(),
                types,
                if is_alone { Keep::All } else { Keep::HighestPriority },
            )),
        };
        let is_loose = is_alone && spec.is_none() && types == catalogue.all_types();
        match (candidates, spec) {
            (Some(candidates), spec) => Ok(Constraint { candidates, types, is_requested: spec.is_some(), is_loose }),
            (None, spec) => Err(self.refuse_group(members, &spec.expect("some device has a type that all support"))),
        }
    }

    /// What all members can run on, and what they all want.
    fn merge(&self, members: &[InstructionId], specs: &[Option<DeviceSpec>]) -> Result<(Types, Option<DeviceSpec>)> {
        let (mut types, mut merged) = (self.catalogue.all_types(), None);
        for (place, &id) in members.iter().enumerate() {
            let own_types = self.types[id.0 as usize];
            if types & own_types == 0 {
                let shares_least = |other: &&InstructionId| (self.types[other.0 as usize] & own_types).count_ones();
                let other = members[..place].iter().min_by_key(shares_least).expect("the first member has a type");
                let [own, theirs] = [id, *other].map(|id| operation(&self.entry[id]));
                return Err(self.conflict(
                    id,
                    *other,
                    &format!("no type of device runs {own}, {theirs} and their group"),
                ));
            }
            types &= own_types;
            let Some(own) = &specs[id.0 as usize] else { continue };
            merged = merged.map_or(Some(own.clone()), |earlier| self.both(&earlier, own));
            if merged.is_none() {
                let mut earlier = members.iter().filter_map(|other| Some((*other, specs[other.0 as usize].as_ref()?)));
                let (other, theirs) =
                    earlier.find(|(_, theirs)| self.both(theirs, own).is_none()).expect("a part came from one");
                return Err(self.conflict(
                    id,
                    other,
                    &format!("one wants {}, the other {}", self.label(own), self.label(theirs)),
                ));
            }
        }
        Ok((types, merged))
    }

    /// The spec that satisfies both, if one can.
    fn both(&self, a: &DeviceSpec, b: &DeviceSpec) -> Option<DeviceSpec> {
        let covers = |name: &DeviceName, logical| {
            self.catalogue.members(&logical).iter().all(|&device| name.matches(&self.catalogue.devices[device]))
        };
        match (a, b) {
            (DeviceSpec::Name(a), DeviceSpec::Name(b)) => a.merged(b).map(DeviceSpec::Name),
            (DeviceSpec::Name(name), exact) | (exact, DeviceSpec::Name(name)) => {
                covers(name, logical(exact)?).then(|| exact.clone())
            }
            _ => (a == b).then(|| a.clone()),
        }
    }

    fn conflict(&self, id: InstructionId, other: InstructionId, reason: &str) -> PlacementError {
        let hint = if self.has_aliases { "; an aliased parameter sits with what gives its output" } else { "" };
        ConflictingColocation
            .at(&self.entry[id], format!("and {} cannot sit together: {reason}{hint}", cited(&self.entry[other])))
    }

    fn refuse_group(&self, members: &[InstructionId], spec: &DeviceSpec) -> PlacementError {
        let (first, others) = (&self.entry[members[0]], listed(members[1..].iter().map(|&id| cited(&self.entry[id]))));
        let group = format!("sits with {others}, and their merged request is {}", self.label(spec));
        match spec {
            DeviceSpec::Name(name) if self.catalogue.matching(name).next().is_none() => {
                UnsatisfiedRequest.at(first, format!("{group}, which no device satisfies; {}", self.catalogue.roll()))
            }
            _ => ConflictingType
                .at(first, format!("{group}, which conflicts with the type of device that all of them need")),
        }
    }

    fn label(&self, spec: &DeviceSpec) -> String {
        match *spec {
            DeviceSpec::Name(ref name) => name.to_string(),
            DeviceSpec::Composite(number) => self.catalogue.label(LogicalDevice::Composite(number)),
            DeviceSpec::Assigned(device) => format!("the assigned {}", self.catalogue.devices[device]),
        }
    }
}

fn logical(spec: &DeviceSpec) -> Option<LogicalDevice> {
    match *spec {
        DeviceSpec::Name(_) => None,
        DeviceSpec::Composite(number) => Some(LogicalDevice::Composite(number)),
        DeviceSpec::Assigned(device) => Some(LogicalDevice::Device(device)),
    }
}

fn operation(instruction: &Instruction) -> String {
    match &instruction.op {
        Op::CustomCall(call) => format!("the custom call {:?}", call.target),
        op @ (Op::Call(_) | Op::Fusion(_) | Op::While { .. } | Op::Conditional { .. }) => {
            format!("`{}` with the ops in it", op.opcode())
        }
        op => format!("`{}`", op.opcode()),
    }
}
