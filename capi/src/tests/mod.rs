//! Calls the exported functions as C does. `.ci/c` tests the header and the libraries.

mod compiling;
mod running;

use crate::buffers::{Argument, Buffers, ResultBuffer};
use crate::error::{Error, ErrorKind};
use crate::executable::{Executable, hlojit_compile, hlojit_run};
use crate::options::{Options, RunOptions};
use std::ffi::{CStr, c_char};
use std::ptr;

type Outcome<T = ()> = Result<T, Failure>;

/// A copy of an error's fields.
#[derive(Debug, PartialEq)]
struct Failure {
    kind: ErrorKind,
    message: String,
    report: String,
    place: (usize, usize),
}

fn outcome(error: Option<Box<Error>>) -> Outcome {
    let Some(error) = error else { return Ok(()) };
    let (message, report) = (string(error.message), string(error.report));
    Err(Failure { kind: error.kind, message, report, place: (error.line, error.column) })
}

fn string(text: *const c_char) -> String {
    // SAFETY: the tests pass only the library's strings, while they live.
    unsafe { CStr::from_ptr(text) }.to_str().unwrap().to_owned()
}

#[track_caller]
fn assert_misuse<T>(outcome: Outcome<T>, message: &str) {
    let failure = outcome.err().expect(message);
    assert_eq!((failure.kind, failure.message.as_str()), (ErrorKind::InvalidArguments, message));
}

fn compile(text: impl AsRef<[u8]>, options: Option<&Options>) -> Outcome<Box<Executable>> {
    let (text, mut executable) = (text.as_ref(), ptr::dangling_mut());
    // SAFETY: the pointers come from references.
    let error =
        unsafe { hlojit_compile(c"m.hlo".as_ptr(), text.as_ptr().cast(), text.len(), options, &mut executable) };
    assert_eq!(executable.is_null(), error.is_some());
    // SAFETY: on success it is a box that nothing else owns.
    outcome(error).map(|()| unsafe { Box::from_raw(executable) })
}

fn argument<T>(elements: &[T]) -> Argument {
    Argument { data: elements.as_ptr().cast(), size: size_of_val(elements) }
}

fn result<T>(elements: &mut [T]) -> ResultBuffer {
    ResultBuffer { size: size_of_val(elements), data: elements.as_mut_ptr().cast() }
}

fn buffers(arguments: &[Argument], results: &[ResultBuffer]) -> Buffers {
    Buffers {
        arguments: arguments.as_ptr(),
        argument_count: arguments.len(),
        results: results.as_ptr(),
        result_count: results.len(),
    }
}

fn run(executable: &Executable, devices: &[Buffers], options: Option<&RunOptions>) -> Outcome {
    // SAFETY: each test's buffers are live locals, or are wrong in a way that is refused before any is read.
    outcome(unsafe { hlojit_run(Some(executable), devices.as_ptr(), devices.len(), options) })
}
