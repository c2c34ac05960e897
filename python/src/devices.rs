//! The devices to place a module on.

use hlojit::DeviceSet;
use pyo3::prelude::*;

/// See `hlojit/_devices.py`.
#[derive(FromPyObject)]
pub struct Devices {
    listing: Listing,
    composites: Vec<(String, Vec<String>)>,
    is_soft: bool,
}

#[derive(FromPyObject)]
enum Listing {
    Count(usize),
    Names(Vec<String>),
}

impl From<Devices> for DeviceSet {
    fn from(Devices { listing, composites, is_soft }: Devices) -> Self {
        let set = match listing {
            Listing::Count(count) => Self::cpus(count),
            Listing::Names(names) => Self::named(names),
        };
        composites.into_iter().fold(set, |set, (name, members)| set.composite(name, members)).soft_placement(is_soft)
    }
}
