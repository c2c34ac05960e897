//! The library's errors as the exceptions of `hlojit/_errors.py`.

use hlojit::{Error, ErrorKind};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use std::error::Error as _;

/// A module's text, and what to call it in messages.
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    /// The exception for `error`, whose cause is what a callback raised, if one did.
    pub fn exception(&self, py: Python<'_>, error: &Error) -> PyErr {
        let cause = error.source().and_then(|source| source.downcast_ref::<PyErr>()).map(|cause| cause.clone_ref(py));
        // `KeyboardInterrupt` and `SystemExit` must not turn into something that `except Exception` catches.
        let cause = match cause {
            Some(cause) if !cause.is_instance_of::<PyException>(py) => return cause,
            cause => cause,
        };
        let class = match error.kind() {
            ErrorKind::InvalidModule | ErrorKind::Unsupported => "ModuleError",
            ErrorKind::InvalidArguments => "ArgumentError",
            ErrorKind::RunFailed | ErrorKind::Cancelled | ErrorKind::TimedOut => "RunError",
            _ => "Error",
        };
        let arguments = (error.report(&self.name, &self.text), error.line(), error.column());
        let instance = py.import("hlojit._errors").and_then(|errors| errors.call_method1(class, arguments));
        let exception = instance.map_or_else(|failure| failure, PyErr::from_value);
        if cause.is_some() {
            exception.set_cause(py, cause);
        }
        exception
    }
}
