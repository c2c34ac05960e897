//! Where the instructions of a module go.

use super::{Error, Signature};
use crate::drawing;
use hlojit_partition::Placed;

/// The device of each instruction of a module's entry computation, from [`Module::place`](super::Module::place).
#[derive(Clone, Debug)]
pub struct Placement {
    placed: Placed,
    signature: Signature,
    transfers: Vec<hlojit_partition::Transfer>,
}

/// A value that passes between two devices in each run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transfer<'a> {
    /// The name of the instruction that gives it.
    pub instruction: &'a str,
    /// The full name of the device that sends it.
    pub from: &'a str,
    /// The full name of the device that receives it.
    pub to: &'a str,
    /// Its size. A token or a control dependency has none.
    pub bytes: usize,
}

impl Placement {
    pub(super) fn new(placed: Placed) -> Result<Self, Error> {
        let transfers = placed.transfers().map_err(Error::placement)?;
        Ok(Self { signature: Signature::of(&placed.module), transfers, placed })
    }

    /// The name of each instruction and the full name of its device, in order, with the copies that composites make.
    pub fn instructions(&self) -> impl Iterator<Item = (&str, &str)> {
        let Placed { module, devices, locations, .. } = &self.placed;
        let names = module.entry_computation().instructions.iter().map(|instruction| &*instruction.name);
        names.zip(locations.iter().map(|location| &devices[location.device][..]))
    }

    /// What crosses between devices, in the order in which it is sent.
    pub fn transfers(&self) -> impl Iterator<Item = Transfer<'_>> {
        let Placed { module, devices, .. } = &self.placed;
        self.transfers.iter().map(|transfer| Transfer {
            instruction: &module.entry_computation()[transfer.instruction].name,
            from: &devices[transfer.from],
            to: &devices[transfer.to],
            bytes: transfer.bytes,
        })
    }

    /// The arrays that a run takes and returns. A composite multiplies those that are on it.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Like [`Module::to_dot`](super::Module::to_dot), with a colour for each device.
    pub fn to_dot(&self) -> String {
        drawing::draw_instructions(&self.placed.module, &Vec::from_iter(self.instructions().map(|(_, device)| device)))
    }
}
