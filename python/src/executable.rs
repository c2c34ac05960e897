//! A compiled module that runs on the bytes of Python objects.

use crate::buffer::{Buffer, Loan};
use crate::callback;
use crate::devices::Devices;
use crate::error::Source;
use crate::fork::PerProcess;
use crate::interrupt::Interruption;
use hlojit::{Array, ArrayError, ArrayMut, ArrayRef, ArrayShape, DeviceSet, ErrorKind, Options, RunOptions};
use hlojit_ir::pool;
use pyo3::prelude::*;
use std::collections::HashMap;
use std::error::Error as _;
use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// The name of an element type, and the size of each axis.
type Shape = (&'static str, Vec<usize>);

/// See `hlojit/_native.pyi`.
#[pyclass(frozen, module = "hlojit._native")]
pub struct Executable {
    source: Source,
    options: Options,
    interruption: Interruption,
    compiled: PerProcess<Compiled>,
    /// Each run has a seed of its own, so that `rng` draws new numbers.
    next_seed: AtomicU64,
}

struct Compiled {
    executable: hlojit::Executable,
    /// One result of all devices lies in one array of this shape.
    stacked_results: Vec<ArrayShape>,
}

#[pymethods]
impl Executable {
    #[new]
    #[pyo3(signature = (
        text, name, *, replicas=None, partitions=None, threads=None, devices=None, custom_calls=HashMap::new(),
        has_effects=false, first_seed=0
    ))]
    #[expect(clippy::too_many_arguments, reason = "Python passes them by name")]
    fn new(
        py: Python<'_>,
        text: String,
        name: String,
        replicas: Option<usize>,
        partitions: Option<usize>,
        threads: Option<usize>,
        devices: Option<Devices>,
        custom_calls: HashMap<String, Py<PyAny>>,
        has_effects: bool,
        first_seed: u64,
    ) -> PyResult<Self> {
        let mut options = Options::new().debug_from_environment();
        options = replicas.into_iter().fold(options, Options::replicas);
        options = partitions.into_iter().fold(options, Options::partitions);
        options = threads.into_iter().fold(options, Options::threads);
        options = devices.into_iter().map(DeviceSet::from).fold(options, Options::devices);
        for (target, function) in custom_calls {
            options = options.custom_call(target, move |context, inputs, outputs| {
                callback::call(&function, context, inputs, outputs)
            });
        }
        let interruption = Interruption::new(&text, has_effects);
        let executable = Self {
            source: Source { name, text },
            options,
            interruption,
            compiled: PerProcess::new(),
            next_seed: AtomicU64::new(first_seed),
        };
        executable.compiled(py)?;
        Ok(executable)
    }

    #[getter]
    fn parameters(&self, py: Python<'_>) -> PyResult<Vec<(String, Shape)>> {
        let compiled = self.compiled(py)?;
        let parameters = compiled.executable.signature().parameters().iter();
        Ok(parameters.map(|parameter| (parameter.name().to_owned(), describe(parameter.shape()))).collect())
    }

    #[getter]
    fn results(&self, py: Python<'_>) -> PyResult<Vec<Shape>> {
        Ok(self.compiled(py)?.executable.signature().results().iter().map(describe).collect())
    }

    #[getter]
    fn device_count(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.compiled(py)?.executable.device_count())
    }

    #[getter]
    fn scratch_bytes(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.compiled(py)?.executable.scratch_bytes())
    }

    pub fn run(&self, py: Python<'_>, arguments: Vec<Bound<'_, PyAny>>) -> PyResult<Vec<Buffer>> {
        let compiled = self.compiled(py)?;
        let refuse = |error: ArrayError| self.source.exception(py, &error.into());
        let shapes = || compiled.executable.signature().parameters().iter().map(hlojit::Parameter::shape);
        let devices = compiled.executable.device_count();

        let loans = iter::zip(&arguments, shapes()).map(|(argument, shape)| borrow(argument, shape, devices));
        let loans = loans.collect::<PyResult<Vec<_>>>()?;
        let inputs_of = |device| iter::zip(&loans, shapes()).map(|(loan, shape)| view(loan, shape, device)).collect();
        let inputs = (0..devices).map(inputs_of).collect::<Result<Vec<Vec<_>>, _>>().map_err(refuse)?;
        let mut results = compiled.new_results().map_err(refuse)?;
        let mut outputs = compiled.split_by_device(&mut results).map_err(refuse)?;

        let seed = self.next_seed.fetch_add(1, Ordering::Relaxed);
        let run = |options: RunOptions<'_>| match compiled.executable.run_on_devices_into(
            &inputs,
            &mut outputs,
            &options.seed(seed),
        ) {
            Err(error) if error.kind() == ErrorKind::Cancelled && error.source().is_none() => None,
            outcome => Some(outcome),
        };
        self.interruption.allow(py, run)?.map_err(|error| self.source.exception(py, &error))?;
        Ok(results.into_iter().map(Buffer::from).collect())
    }
}

impl Executable {
    fn compiled(&self, py: Python<'_>) -> PyResult<Arc<Compiled>> {
        self.compiled.get_or_make(py, || {
            let executable = py.detach(|| hlojit::compile(&self.source.text, &self.options));
            executable.map(Compiled::new).map_err(|error| self.source.exception(py, &error))
        })
    }
}

impl Compiled {
    fn new(executable: hlojit::Executable) -> Self {
        let devices = [executable.device_count()];
        let stack = |shape: &ArrayShape| ArrayShape::new(shape.element, &[&devices, &shape.dims[..]].concat());
        let stacked_results = executable.signature().results().iter().map(stack).collect();
        Self { executable, stacked_results }
    }

    fn new_results(&self) -> Result<Vec<Array>, ArrayError> {
        self.stacked_results.iter().map(pool::take).collect()
    }

    fn split_by_device<'a>(&'a self, results: &'a mut [Array]) -> Result<Vec<Vec<ArrayMut<'a>>>, ArrayError> {
        let mut lists: Vec<_> =
            (0..self.executable.device_count()).map(|_| Vec::with_capacity(results.len())).collect();
        for (result, shape) in iter::zip(results, self.executable.signature().results()) {
            let mut rest = result.bytes_mut();
            for list in &mut lists {
                let part;
                (part, rest) = rest.split_at_mut(shape.byte_size());
                list.push(ArrayMut::from_bytes(shape.element, &shape.dims, part)?);
            }
        }
        Ok(lists)
    }
}

fn describe(shape: &ArrayShape) -> Shape {
    (shape.element.name(), shape.dims.to_vec())
}

/// Borrows the argument's bytes, or those of a copy if generated code cannot read them as they are.
fn borrow<'py>(argument: &Bound<'py, PyAny>, shape: &ArrayShape, devices: usize) -> PyResult<Loan<'py>> {
    match Loan::new(argument) {
        Ok(loan) if (0..devices).all(|device| view(&loan, shape, device).is_ok()) => Ok(loan),
        _ => {
            Loan::new(&argument.py().import("hlojit._arrays")?.call_method1("tidy", (argument, shape.element.name()))?)
        }
    }
}

/// One device's part of an argument, or all of it if it has no device axis.
fn view<'a>(loan: &'a Loan<'_>, shape: &'a ArrayShape, device: usize) -> Result<ArrayRef<'a>, ArrayError> {
    let (bytes, size) = (loan.bytes(), shape.byte_size());
    let part = bytes.get(device * size..(device + 1) * size).unwrap_or(bytes);
    ArrayRef::from_bytes(shape.element, &shape.dims, part)
}
