//! The arguments of a dry run.

use hsa_loader::DryRunArgument;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::keywords::invalid;

/// A list may contain itself.
const DEEPEST_STRUCT: usize = 16;

pub(crate) fn all(values: &Bound<PyAny>) -> PyResult<Vec<DryRunArgument>> {
    if values.is_instance_of::<PyString>() || values.is_instance_of::<PyBytes>() {
        return Err(PyTypeError::new_err("it must be a list, with an item for each argument"));
    }
    members(values, 0)
}

fn members(values: &Bound<PyAny>, depth: usize) -> PyResult<Vec<DryRunArgument>> {
    if depth > DEEPEST_STRUCT {
        return Err(PyValueError::new_err(format!("structs are nested more than {DEEPEST_STRUCT} deep")));
    }
    values.try_iter()?.map(|value| argument(&value?, depth)).collect()
}

fn argument(value: &Bound<PyAny>, depth: usize) -> PyResult<DryRunArgument> {
    if value.is_none() {
        Ok(DryRunArgument::null())
    } else if value.is_instance_of::<PyFloat>() {
        Ok(DryRunArgument::float(value.extract()?))
    } else if value.is_instance_of::<PyInt>() {
        let too_large = |_| PyValueError::new_err("a number has more than 128 bits");
        Ok(DryRunArgument::integer(value.extract::<i128>().map_err(too_large)?))
    } else if let Ok(text) = value.cast::<PyString>() {
        text.to_cow()?.parse().map_err(invalid)
    } else if let Ok(bytes) = value.cast::<PyBytes>() {
        Ok(DryRunArgument::bytes(bytes.as_bytes()))
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        members(value, depth + 1).map(DryRunArgument::structure)
    } else {
        other_number(value)
    }
}

/// Such as NumPy's. A tensor of one element converts to a number too, but stands for a pointer.
fn other_number(value: &Bound<PyAny>) -> PyResult<DryRunArgument> {
    let numbers = value.py().import("numbers")?;
    if value.is_instance(&numbers.getattr("Integral")?)? {
        Ok(DryRunArgument::integer(value.call_method0("__index__")?.extract::<i128>()?))
    } else if value.is_instance(&numbers.getattr("Real")?)? {
        Ok(DryRunArgument::float(value.extract()?))
    } else if let Ok(flag) = value.extract::<bool>() {
        Ok(DryRunArgument::integer(flag))
    } else {
        Err(PyTypeError::new_err(format!(
            "an argument must be a number, None, a string, bytes or a tuple, not {}; give a tensor as \
            f\"buffer:{{tensor.nbytes}}\"",
            value.get_type().name()?
        )))
    }
}
