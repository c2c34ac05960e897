//! A set of devices once it has been checked: who is there, and what each can run.

use super::PlacementFault::{InvalidDevices, NoDevices};
use super::Result;
use super::device_set::{DeviceSet, DeviceType, Listing};
use super::error::listed;
use super::name::DeviceName;
use hlojit_ir::limits::MAX_DEVICES;
use hlojit_ir::{Computation, Instruction, Intrinsic, Lapack, Op};
use std::collections::{BTreeSet, HashSet};

const CPU: &str = "CPU";

/// A set of the types that devices have, with a bit for each.
pub type Types = u64;

/// What an instruction can be placed on, by its number: a device, or a composite of several.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LogicalDevice {
    Device(usize),
    Composite(usize),
}

pub struct Composite<'a> {
    pub name: &'a str,
    pub members: Vec<usize>,
}

pub struct Catalogue<'a> {
    pub devices: Vec<DeviceName>,
    pub composites: Vec<Composite<'a>>,
    pub set: &'a DeviceSet,
    /// The custom-call targets that the embedder has code for.
    registered: &'a [&'a str],
    /// The types that some device has. The built-in one has no description.
    types: Vec<Option<&'a DeviceType>>,
    type_of_device: Vec<usize>,
}

impl<'a> Catalogue<'a> {
    pub fn new(set: &'a DeviceSet, registered: &'a [&'a str]) -> Result<Self> {
        let devices = full_names(&set.devices)?;
        let kinds = Vec::from_iter(BTreeSet::from_iter(devices.iter().flat_map(|device| device.kind.as_deref())));
        if kinds.len() > Types::BITS as usize {
            return Err(InvalidDevices.of_devices(format!("the devices have more than {} types", Types::BITS)));
        }
        let describe = |&kind: &&str| match set.types.iter().find(|added| added.name == kind) {
            None if kind != CPU => {
                Err(InvalidDevices.of_devices(format!("unknown device type {kind}: only {CPU} is built in")))
            }
            found => Ok(found),
        };
        let types = kinds.iter().map(describe).collect::<Result<_>>()?;
        let number = |device: &DeviceName| kinds.partition_point(|&kind| Some(kind) < device.kind.as_deref());
        let type_of_device = devices.iter().map(number).collect();
        let mut catalogue = Self { devices, composites: Vec::new(), set, registered, types, type_of_device };
        set.composites.iter().try_for_each(|(name, members)| catalogue.add_composite(name, members))?;
        Ok(catalogue)
    }

    fn add_composite(&mut self, name: &'a str, member_names: &[String]) -> Result<()> {
        let refuse = |fault: &str| InvalidDevices.of_devices(format!("the composite `{name}` {fault}"));
        let is_taken = self.composites.iter().any(|other| other.name == name)
            || name.parse().is_ok_and(|name| self.matching(&name).next().is_some());
        if name.is_empty() || name.starts_with('@') || is_taken {
            return Err(refuse("needs a name of its own, which does not start with `@`"));
        }
        let mut members = Vec::new();
        for text in member_names {
            let member =
                text.parse().map_err(|fault| refuse(&format!("has the malformed member `{text}`: {fault}")))?;
            match Vec::from_iter(self.matching(&member))[..] {
                [device] if members.contains(&device) => return Err(refuse(&format!("lists {text} twice"))),
                [device] => members.push(device),
                [] => return Err(refuse(&format!("has the unknown member {text}; {}", self.roll()))),
                _ => return Err(refuse(&format!("has the member {text}, which is not unique"))),
            }
        }
        if members.is_empty() {
            return Err(refuse("has no members"));
        }
        self.composites.push(Composite { name, members });
        Ok(())
    }

    pub fn matching(&self, name: &DeviceName) -> impl Iterator<Item = usize> {
        (0..self.devices.len()).filter(|&device| name.matches(&self.devices[device]))
    }

    /// The devices that a logical one stands for.
    pub fn members<'t>(&'t self, logical: &'t LogicalDevice) -> &'t [usize] {
        match logical {
            LogicalDevice::Device(device) => std::slice::from_ref(device),
            LogicalDevice::Composite(number) => &self.composites[*number].members,
        }
    }

    pub fn label(&self, logical: LogicalDevice) -> String {
        match logical {
            LogicalDevice::Device(device) => self.devices[device].to_string(),
            LogicalDevice::Composite(number) => format!("the composite `{}`", self.composites[number].name),
        }
    }

    /// For a message that tells what there is.
    pub fn roll(&self) -> String {
        format!("the devices are {}", listed(self.devices.iter()))
    }

    pub fn all_types(&self) -> Types {
        Types::MAX >> (Types::BITS as usize - self.types.len())
    }

    /// Whether each of its members has one of the types.
    pub fn is_of(&self, logical: LogicalDevice, types: Types) -> bool {
        self.members(&logical).iter().all(|&device| types >> self.type_of_device[device] & 1 == 1)
    }

    pub fn priority(&self, device: usize) -> i32 {
        self.types[self.type_of_device[device]].map_or(0, |added| added.priority)
    }

    /// The types that support the op itself, whatever it calls.
    pub fn types_for(&self, computation: &Computation, instruction: &Instruction) -> Types {
        let supports = |kind: Option<&DeviceType>| match (kind, &instruction.op) {
            (_, Op::Parameter(_) | Op::Constant(_) | Op::Tuple | Op::GetTupleElement(_)) => true,
            (None, Op::CustomCall(call)) => {
                let is_claimed = self.set.types.iter().any(|added| added.targets.contains(&*call.target));
                Intrinsic::of(computation, instruction, call).is_some()
                    || Lapack::of(computation, instruction, call).is_some()
                    || self.registered.contains(&&*call.target) && !is_claimed
            }
            (None, _) => true,
            (Some(added), Op::CustomCall(call)) => added.targets.contains(&*call.target),
            (Some(added), op) => added.opcodes.contains(op.opcode()),
        };
        self.types.iter().enumerate().map(|(bit, &kind)| Types::from(supports(kind)) << bit).sum()
    }

    pub fn tasks(&self) -> Vec<usize> {
        let first_of_job = |job| self.devices.iter().position(|other| other.job == job);
        let key = |device: &DeviceName| (first_of_job(device.job.clone()), device.replica, device.task);
        let keys = Vec::from_iter(self.devices.iter().map(key));
        let tasks = Vec::from_iter(BTreeSet::from_iter(&keys));
        keys.iter().map(|key| tasks.partition_point(|&task| task < key)).collect()
    }
}

fn full_names(listing: &Listing) -> Result<Vec<DeviceName>> {
    let count = match listing {
        Listing::LocalCpus(count) => *count,
        Listing::Names(names) => names.len(),
    };
    if count == 0 {
        return Err(NoDevices.of_devices("there are no devices to place the module on"));
    }
    if count > MAX_DEVICES {
        return Err(InvalidDevices.of_devices(format!("{count} devices are over the limit of {MAX_DEVICES}")));
    }
    let names: Vec<_> = match listing {
        Listing::LocalCpus(_) => (0..count).map(|number| full_name(&format!("/{CPU}:{number}"))).collect(),
        Listing::Names(names) => names.iter().map(|name| full_name(name)).collect::<Result<_>>(),
    }?;
    let mut seen = HashSet::new();
    match names.iter().find(|&name| !seen.insert(name)) {
        Some(name) => Err(InvalidDevices.of_devices(format!("the device {name} is not unique: it is listed twice"))),
        None => Ok(names),
    }
}

fn full_name(text: &str) -> Result<DeviceName> {
    let refuse = |fault: &str| InvalidDevices.of_devices(format!("malformed device `{text}`: {fault}"));
    let name: DeviceName = text.parse().map_err(|fault: String| refuse(&fault))?;
    if name.kind.is_none() || name.number.is_none() {
        return Err(refuse("it needs a type and a number, as in /device:CPU:0"));
    }
    let job = name.job.or_else(|| Some("localhost".into()));
    Ok(DeviceName { job, replica: name.replica.or(Some(0)), task: name.task.or(Some(0)), ..name })
}
