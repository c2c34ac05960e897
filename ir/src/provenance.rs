//! The places in the user's own program that instructions were traced from.

use crate::annotation::{field, unescaped_text};
use crate::{Instruction, Module};
use std::collections::HashMap;

/// Reads `metadata`, which names a file and line itself or points into the module's tables of stack frames.
#[derive(Debug, Default)]
pub struct Provenance<'a> {
    /// The rows of the tables, by the table's name and the row's number.
    rows: HashMap<(&'a str, &'a str), &'a str>,
}

impl<'a> Provenance<'a> {
    /// Indexes the module's tables.
    pub fn of(module: &'a Module) -> Self {
        let (mut rows, mut table) = (HashMap::new(), "");
        for line in module.stack_frames.iter().flat_map(|tables| tables.lines()).map(str::trim) {
            match line.split_once(' ') {
                Some((number, row)) => rows.extend([((table, number), row)]),
                None => table = line,
            }
        }
        Self { rows }
    }

    /// The instruction's `file:line`, if the module tells.
    pub fn source(&self, instruction: &Instruction) -> Option<String> {
        let metadata = instruction.annotation("metadata")?;
        let (file, line) = match field(metadata, "stack_frame_id") {
            Some(frame) => {
                let location =
                    self.row("FileLocations", field(self.row("StackFrames", frame)?, "file_location_id")?)?;
                (self.row("FileNames", field(location, "file_name_id")?)?, field(location, "line")?)
            }
            None => (field(metadata, "source_file")?, field(metadata, "source_line")?),
        };
        Some(format!("{}:{line}", unescaped_text(file)))
    }

    fn row(&self, table: &str, number: &str) -> Option<&'a str> {
        self.rows.get(&(table, number)).copied()
    }
}
