//! Where the results go: to the terminal, or to one of NumPy's files.

use crate::error::Error;
use crate::numpy::{Dtype, Header, write_npy, write_npz};
use crate::output;
use hlojit::Array;
use std::fmt;
use std::io::{self, Write};
use std::path::Path;

/// Prints each device's results. A result that is the same on every device is printed once.
pub fn print(out: &mut dyn Write, results: &[Vec<Array>]) -> io::Result<()> {
    let devices = results.len();
    for (index, first) in results[0].iter().enumerate() {
        if devices == 1 {
            print_array(out, format_args!("result {index}"), first)?;
        } else if results.iter().all(|list| list[index] == *first) {
            print_array(out, format_args!("result {index} on all {devices} devices"), first)?;
        } else {
            for (device, list) in results.iter().enumerate() {
                print_array(out, format_args!("result {index} on device {device}"), &list[index])?;
            }
        }
    }
    Ok(())
}

fn print_array(out: &mut dyn Write, title: fmt::Arguments<'_>, array: &Array) -> io::Result<()> {
    // Rows line up only if the first one starts a line too.
    let gap = if array.shape().rank() > 1 { '\n' } else { ' ' };
    writeln!(out, "{title}: {}{gap}{array:#}", array.shape())
}

/// A file for the results.
pub struct Destination<'a> {
    path: &'a Path,
    /// Whether to write one bare array, and not an archive.
    is_npy: bool,
}

impl<'a> Destination<'a> {
    /// Refuses now what would otherwise fail after a run that may be long.
    pub fn new(path: &'a Path, results: usize) -> Result<Self, Error> {
        let destination = Self { path, is_npy: path.extension().is_some_and(|extension| extension == "npy") };
        if destination.is_npy && results != 1 {
            return Err(Error::NotOneResult { file: path.display().to_string(), results });
        }
        output::check_writable(path)?;
        Ok(destination)
    }

    /// Writes the results, with a leading device axis if there are several devices.
    pub fn save(&self, results: &[Vec<Array>]) -> Result<(), Error> {
        output::save(self.path, |out| self.write(out, results))
    }

    fn write(&self, writer: &mut dyn Write, results: &[Vec<Array>]) -> io::Result<()> {
        let stack = |(index, first): (usize, &Array)| {
            let device_axis = (results.len() > 1).then_some(results.len());
            let dims = device_axis.into_iter().chain(first.shape().dims.iter().copied()).collect();
            let parts: Vec<&[u8]> = results.iter().map(|list| list[index].bytes()).collect();
            (Header::new(Dtype::storing(first.shape().element), dims), parts)
        };
        let arrays: Vec<_> = results[0].iter().enumerate().map(stack).collect();

        match &arrays[..] {
            [(header, parts)] if self.is_npy => write_npy(writer, header, parts),
            _ => write_npz(writer, &arrays),
        }
    }
}
