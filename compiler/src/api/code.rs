//! The native code of each device, and which of the caller's arrays it gets.

use super::Signature;
use super::workspace::{Frame, FrameSize};
use crate::program::Program;
use hlojit_ir::ArrayShape;

pub(super) enum Code {
    /// Every device runs this, on a list of arrays of its own.
    Shared(Box<Program>),
    /// Each device runs its part of a placed module, on some arrays of one list. That has a frame of its own, the last.
    Placed(Vec<Part>),
}

#[derive(Default)]
pub(super) struct Part {
    pub device: String,
    /// None if the device is idle, or in another process.
    pub program: Option<Program>,
    /// Places in the signature's parameters.
    pub arguments: Vec<usize>,
    /// Places in the signature's results.
    pub results: Vec<usize>,
}

impl Code {
    pub fn program(&self, rank: usize) -> Option<&Program> {
        match self {
            Self::Shared(program) => Some(program),
            Self::Placed(parts) => parts[rank].program.as_ref(),
        }
    }

    /// Each program of this process once.
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        let count = if let Self::Placed(parts) = self { parts.len() } else { 1 };
        (0..count).filter_map(|rank| self.program(rank))
    }

    /// For each argument of a list, whether it may lie in the memory of its aliased result.
    pub fn in_place_arguments(&self, signature: &Signature) -> Vec<bool> {
        let mut flags = vec![false; signature.parameters().len()];
        match self {
            Self::Shared(program) => program.in_place_arguments.iter().for_each(|&argument| flags[argument] = true),
            // A parameter is on one device, whose part keeps the alias only if it has the result too.
            Self::Placed(parts) => {
                for part in parts {
                    let own = part.program.iter().flat_map(|program| &program.in_place_arguments);
                    own.for_each(|&argument| flags[part.arguments[argument]] = true);
                }
            }
        }
        flags
    }

    /// The number of lists of arguments that a run on this many devices takes.
    pub fn list_count(&self, devices: usize) -> usize {
        if let Self::Placed(_) = self { 1 } else { devices }
    }

    /// What a message calls a device, unless it is the only one.
    pub fn device_name(&self, rank: usize, devices: usize) -> Option<String> {
        match self {
            Self::Shared(_) => (devices > 1).then(|| rank.to_string()),
            Self::Placed(parts) => Some(parts[rank].device.clone()),
        }
    }

    /// The frames of a run. `arenas` has the size of each device's.
    pub fn frame_sizes(&self, signature: &Signature, arenas: impl Iterator<Item = usize>) -> Vec<FrameSize> {
        let whole = signature.parameters().len() + signature.results().len();
        let Self::Placed(parts) = self else {
            return arenas.map(|arena| FrameSize { buffers: whole, arena }).collect();
        };
        let own = parts
            .iter()
            .zip(arenas)
            .map(|(part, arena)| FrameSize { buffers: part.arguments.len() + part.results.len(), arena });
        own.chain([FrameSize { buffers: whole, arena: 0 }]).collect()
    }

    /// The frames for the caller's lists.
    pub fn lists<'a>(&self, frames: &'a mut [Frame]) -> &'a mut [Frame] {
        if let Self::Placed(parts) = self { &mut frames[parts.len()..] } else { frames }
    }

    /// Gives each device its arrays, once those frames are filled.
    pub fn distribute(&self, signature: &Signature, frames: &mut [Frame]) {
        let (Self::Placed(parts), [frames @ .., list]) = (self, frames) else { return };
        let (arguments, results) = list.buffers.split_at(signature.parameters().len());
        for (part, frame) in parts.iter().zip(frames) {
            let own = part
                .arguments
                .iter()
                .map(|&place| arguments[place])
                .chain(part.results.iter().map(|&place| results[place]));
            frame.buffers.iter_mut().zip(own).for_each(|(slot, buffer)| *slot = buffer);
        }
    }

    /// The address and size of each array that a device writes.
    pub fn results(&self, signature: &Signature, rank: usize, frame: &Frame) -> Vec<(*mut u8, usize)> {
        let sizes: Vec<_> = match self {
            Self::Shared(_) => signature.results().iter().map(ArrayShape::byte_size).collect(),
            Self::Placed(parts) => {
                parts[rank].results.iter().map(|&place| signature.results()[place].byte_size()).collect()
            }
        };
        frame.buffers[frame.buffers.len() - sizes.len()..].iter().copied().zip(sizes).collect()
    }
}
