//! The loops over the leaves of a cached `hlojit.jit` call, which in Python would take longer than the run.

use crate::executable::Executable;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use std::iter;

/// For each leaf, its class and then `functions[class](leaf)`.
#[pyfunction]
pub fn fingerprint<'py>(leaves: &Bound<'py, PyList>, functions: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyTuple>> {
    let mut parts = Vec::with_capacity(2 * leaves.len());
    for leaf in leaves {
        let class = leaf.get_type().into_any();
        let details = functions.get_item(&class)?.call1((leaf,))?;
        parts.extend([class, details]);
    }
    PyTuple::new(leaves.py(), parts)
}

/// See `hlojit/_native.pyi`.
#[pyclass(frozen, module = "hlojit._native")]
pub struct Plan {
    #[pyo3(get)]
    executable: Py<Executable>,
    leading_constants: Vec<Py<PyAny>>,
    readers: Vec<(usize, Option<Py<PyAny>>)>,
    trailing_constants: Vec<Py<PyAny>>,
    makers: Vec<Py<PyAny>>,
}

#[pymethods]
impl Plan {
    #[new]
    fn new(
        executable: Py<Executable>,
        leading_constants: Vec<Py<PyAny>>,
        readers: Vec<(usize, Option<Py<PyAny>>)>,
        trailing_constants: Vec<Py<PyAny>>,
        makers: Vec<Py<PyAny>>,
    ) -> Self {
        Self { executable, leading_constants, readers, trailing_constants, makers }
    }

    fn run<'py>(&self, leaves: &Bound<'py, PyList>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let py = leaves.py();
        let bind = |constant: &Py<PyAny>| constant.bind(py).clone();
        let count = self.leading_constants.len() + self.readers.len() + self.trailing_constants.len();
        let mut arguments = Vec::with_capacity(count);
        arguments.extend(self.leading_constants.iter().map(bind));
        for (index, reader) in &self.readers {
            let leaf = leaves.get_item(*index)?;
            arguments.push(match reader {
                Some(reader) => reader.bind(py).call1((leaf,))?,
                None => leaf,
            });
        }
        arguments.extend(self.trailing_constants.iter().map(bind));
        let buffers = self.executable.get().run(py, arguments)?;
        iter::zip(&self.makers, buffers).map(|(maker, buffer)| maker.bind(py).call1((buffer,))).collect()
    }
}
