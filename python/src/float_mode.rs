//! Lets the package convert numbers with NumPy whatever floating-point mode its caller has set.

use pyo3::prelude::*;

/// Returns `function(argument)`, computed in the default mode.
#[pyfunction]
pub fn in_default_float_mode<'py>(
    function: &Bound<'py, PyAny>,
    argument: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    hlojit_float_mode::with_default(|| function.call1((argument,)))
}
