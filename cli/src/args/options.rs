//! The flags as the library's options, with its defaults for those that are absent.

use super::{Devices, Job, NamedDevices, values};
use hlojit::{DeviceSet, Options, RunOptions};

impl NamedDevices {
    /// The devices to place on, if any flag asks for placement.
    pub fn requested(&self) -> Option<DeviceSet> {
        (self.list.is_some() || !self.composites.is_empty() || self.soft_placement).then(|| self.set())
    }

    /// Without a list, there is one CPU.
    pub fn set(&self) -> DeviceSet {
        let list = self.list.as_deref().unwrap_or("1");
        let devices = list.trim().parse().map_or_else(|_| DeviceSet::named(values::names(list)), DeviceSet::cpus);
        let add = |devices: DeviceSet, (name, members): &(String, Vec<String>)| devices.composite(name, members);
        self.composites.iter().fold(devices, add).soft_placement(self.soft_placement)
    }
}

impl Devices {
    pub fn options(&self) -> Options {
        let mut options = Options::new().debug_from_environment();
        if let Some(count) = self.replicas {
            options = options.replicas(count.get());
        }
        if let Some(count) = self.partitions {
            options = options.partitions(count.get());
        }
        if let Some(devices) = self.named.requested() {
            options = options.devices(devices);
        }
        options
    }
}

impl Job {
    pub fn options(&self) -> Options {
        let mut options = self.devices.options().collectives(self.collectives);
        if let Some(count) = self.threads {
            options = options.threads(count.get());
        }
        if let Some(bytes) = self.memory_limit {
            options = options.memory_limit(bytes);
        }
        options
    }

    pub fn run_options(&self) -> RunOptions<'static> {
        let mut options = RunOptions::new().seed(self.seed);
        if let Some(timeout) = self.timeout {
            options = options.timeout(timeout);
        }
        if let Some(wait) = self.warn_after {
            options = options.warn_after(wait);
        }
        options
    }
}
