//! Puts each instruction of the entry computation on a named device, and splits the module into a program for each.
//!
//! Requests are read, joined into groups that sit together, and narrowed to the devices that can serve them. Each
//! group then gets one device or composite, and what is on a composite is copied for each member.

mod assign;
mod catalogue;
mod colocate;
mod composite;
mod constrain;
mod device_set;
mod error;
mod facts;
mod name;
mod request;
mod schedule;
mod split;

pub use device_set::{DeviceSet, DeviceType};
pub use error::{PlacementError, PlacementFault};
pub use schedule::Transfer;
pub use split::Part;

use catalogue::{Catalogue, LogicalDevice};
use facts::Facts;
use hlojit_ir::Module;

type Result<T> = std::result::Result<T, PlacementError>;

/// A module in which every instruction of the entry computation has one device.
#[derive(Clone, Debug)]
pub struct Placed {
    /// With a copy of an instruction for each member of its composite. It can be run as a whole too.
    pub module: Module,
    /// The full name of each device.
    pub devices: Vec<String>,
    /// The task of each device. They count from 0, by job in the order of the list, then by replica and task number.
    pub tasks: Vec<usize>,
    /// For each instruction of the entry computation.
    pub locations: Vec<Location>,
}

/// Where an instruction is.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    /// The number of its device.
    pub device: usize,
    /// Whether nothing ties it there, so that a constant may be repeated elsewhere and a tuple need not be formed.
    is_loose: bool,
}

/// Places a verified module, where `registered` lists the custom-call targets of the embedder.
///
/// The time taken is nearly linear in its size.
///
/// # Errors
///
/// If the set of devices makes no sense, or the module's requests cannot be met on it.
pub fn place(module: &Module, devices: &DeviceSet, registered: &[&str]) -> Result<Placed> {
    let catalogue = Catalogue::new(devices, registered)?;
    let entry = module.entry_computation();
    let facts = Facts::of(module);
    let requests = request::read_all(entry, &catalogue)?;
    let groups = colocate::groups(module, &facts, &requests)?;
    let constraints = constrain::constraints(module, &catalogue, &requests, &groups)?;
    let choices = assign::choose(&facts, &catalogue, &groups, &constraints);
    if choices.iter().any(|choice| choice.logical != LogicalDevice::Device(0)) {
        facts.refuse_collectives()?;
    }
    let (placed_entry, locations) = composite::replicate(&facts, &catalogue, &choices)?;
    // A composite multiplies parameters or results, and the header does not say which copies belong together.
    let keeps_signature = placed_entry.parameters.len() == entry.parameters.len()
        && placed_entry[placed_entry.root].shape.matches(&entry[entry.root].shape);
    let aliasing = if keeps_signature { module.aliasing.clone() } else { Default::default() };
    Ok(Placed {
        module: Module { aliasing, ..module.with_entry(placed_entry) },
        devices: catalogue.devices.iter().map(ToString::to_string).collect(),
        tasks: catalogue.tasks(),
        locations,
    })
}
