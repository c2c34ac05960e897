//! What an executable takes and returns, as C reads it.

use crate::c_string;
use crate::executable::Executable;
use hlojit::ArrayShape;
use std::ffi::{CString, c_char};

/// Describes one parameter or result, for as long as its executable lives. Later versions may add fields.
#[repr(C)]
pub struct ArrayInfo {
    /// A parameter's name, with its path if it is in a tuple: `state{1}{0}`. A result's name is empty.
    pub name: *const c_char,
    /// The type of the elements as HLO writes it: `f32`, `s64`, `pred`, `bf16`, `c64` and so on.
    pub element_type: *const c_char,
    /// The bytes of one element. A type narrower than a byte fills the low bits of one, and the rest are zero.
    pub element_size: usize,
    /// The number of axes, which is 0 for a scalar.
    pub rank: usize,
    /// The size of each axis. The last varies fastest, whatever layout the module states.
    pub dims: *const usize,
    /// The bytes of the whole array.
    pub size: usize,
}

/// An [`ArrayInfo`] with the allocations that it points into.
pub(crate) struct Description {
    info: ArrayInfo,
    _storage: (CString, CString, Vec<usize>),
}

// SAFETY: the pointers lead only into the storage, which is never written.
unsafe impl Send for Description {}
// SAFETY: as above.
unsafe impl Sync for Description {}

impl Description {
    pub(crate) fn new(name: &str, shape: &ArrayShape) -> Self {
        let (name, element_type, dims) = (c_string(name), c_string(shape.element.name()), shape.dims.to_vec());
        let info = ArrayInfo {
            name: name.as_ptr(),
            element_type: element_type.as_ptr(),
            element_size: shape.element.size(),
            rank: dims.len(),
            dims: dims.as_ptr(),
            size: shape.byte_size(),
        };
        Self { info, _storage: (name, element_type, dims) }
    }
}

/// The number of devices, each of which needs its own `hlojit_buffers`.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_device_count(executable: Option<&Executable>) -> usize {
    executable.map_or(0, |executable| executable.compiled.device_count())
}

/// The number of arrays that each device takes. Tuples are flattened depth first, and tokens are left out.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_parameter_count(executable: Option<&Executable>) -> usize {
    executable.map_or(0, |executable| executable.parameters.len())
}

/// Describes a parameter, or returns NULL if `index` is past the last.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_parameter_info(executable: Option<&Executable>, index: usize) -> Option<&ArrayInfo> {
    Some(&executable?.parameters.get(index)?.info)
}

/// The number of arrays that each device returns, flattened as the parameters are.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_result_count(executable: Option<&Executable>) -> usize {
    executable.map_or(0, |executable| executable.results.len())
}

/// Describes a result, or returns NULL if `index` is past the last.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_result_info(executable: Option<&Executable>, index: usize) -> Option<&ArrayInfo> {
    Some(&executable?.results.get(index)?.info)
}

/// The index of the result that may have the same buffer as a parameter's argument, by the module's
/// `input_output_alias` or `buffer_donor`. It is `SIZE_MAX` if there is none.
#[unsafe(no_mangle)]
pub extern "C" fn hlojit_aliased_result(executable: Option<&Executable>, parameter: usize) -> usize {
    let parameter = executable.and_then(|executable| executable.compiled.signature().parameters().get(parameter));
    parameter.and_then(hlojit::Parameter::aliased_result).unwrap_or(usize::MAX)
}
