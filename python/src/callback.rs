//! Custom calls that run a Python function.

use crate::buffer::{Buffer, Loan};
use hlojit::{Array, ArrayMut, ArrayRef, CallContext, HostResult};
use pyo3::prelude::*;
use std::cell::Cell;

thread_local! {
    /// The library passes on only the text of a failure, so the exception waits here for the run to end.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Calls `function(config, inputs)`, where an input is `(element type, dims, bytes)`. It returns the outputs' bytes.
pub fn call(
    function: &Py<PyAny>,
    context: &CallContext<'_>,
    inputs: &[ArrayRef<'_>],
    outputs: &mut [ArrayMut<'_>],
) -> HostResult {
    // The function may keep its arguments, while the run reuses their memory.
    let copy = |input: &ArrayRef<'_>| {
        let array = Array::from_bytes(input.element(), input.dims(), input.bytes());
        array.map(|array| (input.element().name(), input.dims().to_vec(), Buffer::from(array)))
    };
    let inputs = inputs.iter().map(copy).collect::<Result<Vec<_>, _>>()?;
    let config = context.config()?;
    Python::try_attach(|py| {
        let remember = |error: PyErr| {
            let text = error.to_string();
            RAISED.set(Some(error));
            text
        };
        let results = function.bind(py).call1((config, inputs)).map_err(remember)?;
        for (index, output) in outputs.iter_mut().enumerate() {
            let loan = results.get_item(index).and_then(|result| Loan::new(&result)).map_err(remember)?;
            output.copy_from_bytes(loan.bytes())?;
        }
        Ok(())
    })
    .unwrap_or_else(|| Err("Python is shutting down".into()))
}

/// The exception that failed the last run of this thread, if a function on its first device raised one.
pub fn take_exception() -> Option<PyErr> {
    RAISED.take()
}
