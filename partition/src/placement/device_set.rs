//! The devices that the embedder offers, as they were described.

use std::collections::BTreeSet;

/// The devices to place a module on. Mistakes in it are reported when a module is placed.
#[derive(Clone, Debug)]
#[must_use]
pub struct DeviceSet {
    pub(super) devices: Listing,
    pub(super) types: Vec<DeviceType>,
    pub(super) composites: Vec<(String, Vec<String>)>,
    pub(super) is_soft: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Listing {
    LocalCpus(usize),
    Names(Vec<String>),
}

impl DeviceSet {
    /// `/job:localhost/replica:0/task:0/device:CPU:0` and so on.
    pub fn cpus(count: usize) -> Self {
        Self::new(Listing::LocalCpus(count))
    }

    /// Devices with names such as `/job:worker/replica:0/task:1/device:CPU:0`. Each needs a type and a number. The
    /// job is `localhost`, and the replica and task are 0, unless it says otherwise.
    pub fn named(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(Listing::Names(names.into_iter().map(Into::into).collect()))
    }

    fn new(devices: Listing) -> Self {
        Self { devices, types: Vec::new(), composites: Vec::new(), is_soft: false }
    }

    /// Adds a type that devices may have. It replaces an earlier one of its name, even `CPU`.
    pub fn device_type(mut self, device_type: DeviceType) -> Self {
        self.types.retain(|other| other.name != device_type.name);
        self.types.push(device_type);
        self
    }

    /// Adds a set of devices that can be requested by `name`. A member's name may be partial if it matches one device.
    pub fn composite(mut self, name: impl Into<String>, members: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.composites.push((name.into(), members.into_iter().map(Into::into).collect()));
        self
    }

    /// Sets whether a request for a device that does not exist, or cannot run the op, falls back to one that can.
    /// By default that is an error.
    pub fn soft_placement(self, enabled: bool) -> Self {
        Self { is_soft: enabled, ..self }
    }
}

/// A kind of device, and what may be placed on it. Its instructions still run as native code, on threads of their own.
///
/// The built-in `CPU` has priority 0. It supports every op, hlojit's own custom-call targets, and those that are
/// registered with `Options::custom_call` unless an added type names them.
#[derive(Clone, Debug)]
#[must_use]
pub struct DeviceType {
    pub(super) name: String,
    pub(super) priority: i32,
    pub(super) opcodes: BTreeSet<String>,
    pub(super) targets: BTreeSet<String>,
}

impl DeviceType {
    /// A type that supports only `parameter`, `constant`, `tuple` and `get-tuple-element`. The case of its name does
    /// not matter. Of the types that can run an instruction, the one with the highest priority is preferred.
    pub fn new(name: &str, priority: i32) -> Self {
        Self { name: name.to_uppercase(), priority, opcodes: BTreeSet::new(), targets: BTreeSet::new() }
    }

    /// Adds opcodes, such as `dot`. A call, fusion, loop or conditional also needs those of its computations.
    pub fn ops(mut self, opcodes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.opcodes.extend(opcodes.into_iter().map(Into::into));
        self
    }

    /// Adds targets of `custom-call`.
    pub fn custom_calls(mut self, targets: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.targets.extend(targets.into_iter().map(Into::into));
        self
    }
}
