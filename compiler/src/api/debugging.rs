//! The settings behind [`Options::debug`](super::Options::debug).

use crate::passes::{Pass, Passes};
use crate::pipeline::Listings;
use hlojit_runtime::InstructionSet;
use std::path::PathBuf;
use std::{fs, io};

#[derive(Debug, thiserror::Error)]
pub(super) enum DebuggingError {
    #[error("unknown debug setting `{0}`: expected `disable=PASS`, `isa=NAME` or `dump=FOLDER`")]
    Setting(String),
    #[error("unknown pass `{0}` in the debug settings: expected one of {names}", names = Pass::NAMES.map(|pass| pass.0).join(", "))]
    Pass(String),
    #[error("unknown instruction set `{0}` in the debug settings: expected one of {names}", names = InstructionSet::ALL.map(InstructionSet::name).join(", "))]
    InstructionSet(String),
    #[error("cannot dump to {}: {cause}", folder.display())]
    Dump { folder: PathBuf, cause: io::Error },
}

#[derive(Default)]
pub(super) struct Debugging {
    pub passes: Passes,
    /// The widest instruction set that may be used.
    pub cap: Option<InstructionSet>,
    pub dump_folder: Option<PathBuf>,
}

impl Debugging {
    pub fn parse(settings: &str) -> Result<Self, DebuggingError> {
        let mut debugging = Self::default();
        for setting in settings.split(',').map(str::trim).filter(|setting| !setting.is_empty()) {
            match setting.split_once('=') {
                Some(("disable", name)) => {
                    let pass = Pass::NAMES.iter().find(|pass| pass.0 == name);
                    debugging.passes =
                        debugging.passes.without(pass.ok_or_else(|| DebuggingError::Pass(name.into()))?.1);
                }
                Some(("isa", name)) => {
                    let cap = InstructionSet::ALL.into_iter().find(|set| set.name() == name);
                    debugging.cap = Some(cap.ok_or_else(|| DebuggingError::InstructionSet(name.into()))?);
                }
                Some(("dump", folder)) => debugging.dump_folder = Some(folder.into()),
                _ => return Err(DebuggingError::Setting(setting.into())),
            }
        }
        Ok(debugging)
    }

    /// Writes the listings into the first numbered folder that does not exist yet.
    pub fn dump(&self, listings: &Listings) -> Result<(), DebuggingError> {
        let Some(parent) = &self.dump_folder else { return Ok(()) };
        let write = || {
            fs::create_dir_all(parent)?;
            let mut number = 0;
            let folder = loop {
                let folder = parent.join(number.to_string());
                match fs::create_dir(&folder) {
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
                    outcome => break outcome.map(|()| folder)?,
                }
            };
            listings.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))
        };
        write().map_err(|cause| DebuggingError::Dump { folder: parent.clone(), cause })
    }
}
