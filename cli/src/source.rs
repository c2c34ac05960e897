//! The text of a module, and errors that quote it.

use crate::error::Error;
use hlojit_ir::Position;
use std::path::Path;
use std::{fs, io};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A module's text, and what to call it in messages.
pub struct Source {
    name: String,
    pub text: String,
}

/// A module's refusal or failure: `file:LINE:COLUMN: cause`, the offending line and a caret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ModuleError(String);

impl Source {
    /// Reads a file, or standard input if the path is `-`.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let (name, bytes) = if path == "-" {
            let mut bytes = Vec::new();
            ("<stdin>".to_owned(), io::Read::read_to_end(&mut io::stdin(), &mut bytes).map(|_| bytes))
        } else {
            (path.display().to_string(), fs::read(path))
        };
        let mut bytes = bytes.map_err(|error| Error::Read { file: name.clone(), error })?;
        if bytes.starts_with(BYTE_ORDER_MARK) {
            bytes.drain(..BYTE_ORDER_MARK.len());
        }
        match String::from_utf8(bytes) {
            Ok(text) => Ok(Self { name, text }),
            Err(error) => Err(not_text(name, error.as_bytes(), error.utf8_error().valid_up_to()).into()),
        }
    }

    /// Parses and verifies the text.
    pub fn parse(&self) -> Result<hlojit::Module, ModuleError> {
        self.explain(hlojit::Module::parse(&self.text))
    }

    /// Puts the file's name and the offending line to an error of the library.
    pub fn explain<T>(&self, outcome: Result<T, hlojit::Error>) -> Result<T, ModuleError> {
        outcome.map_err(|error| ModuleError(error.report(&self.name, &self.text)))
    }

    /// Like [`Source::explain`], for an error that did not come through the library.
    pub fn blame(&self, position: Option<Position>, cause: String) -> ModuleError {
        ModuleError(hlojit_ir::report(&self.name, &self.text, position, &cause))
    }
}

fn not_text(name: String, bytes: &[u8], offset: usize) -> ModuleError {
    let text = String::from_utf8_lossy(bytes).into_owned();
    let line = text[..offset].split('\n').count();
    let column = text[..offset].chars().rev().take_while(|&character| character != '\n').count() + 1;
    let cause = format!("expected HLO text in UTF-8, but found the byte {:#04x}", bytes[offset]);
    Source { name, text }.blame(Some(Position { line: line as u32, column: column as u32 }), cause)
}
