//! The C interface. `include/hlojit.h` is generated from the items here, so their comments address a C programmer.
//!
//! A handle that may be null arrives as an `Option<&T>`, or as an `Option<Box<T>>` to be freed, which leaves `unsafe`
//! to the functions that take text and buffers.

mod buffers;
mod error;
mod executable;
mod options;
mod signature;
#[cfg(test)]
mod tests;

use std::ffi::{CString, c_char};

/// The version of the library, such as `0.1.0`.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// A message may quote a zero byte of the module, which would end it early.
fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}
