//! The way into the library and back.

use std::panic::{AssertUnwindSafe, catch_unwind};

use hsa_loader::Error;
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// Runs `work` without the GIL. PyO3 would raise a panic as a `BaseException`, which `except Exception` lets through.
pub(crate) fn call<T: Send>(py: Python, work: impl FnOnce() -> hsa_loader::Result<T> + Send) -> PyResult<T> {
    match py.detach(|| catch_unwind(AssertUnwindSafe(work))) {
        Ok(result) => result.map_err(|error| exception(py, error)),
        Err(panic) => {
            let message =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            Err(PyRuntimeError::new_err(format!("a bug in hsa-loader: {}", message.unwrap_or("it panicked"))))
        }
    }
}

fn exception(py: Python, error: Error) -> PyErr {
    match &error {
        Error::Io { path, source, .. } => match source.raw_os_error() {
            Some(number) => os_error(py, number, path),
            None => PyOSError::new_err(error.to_string()),
        },
        Error::NotFound { .. } | Error::InvalidInput { .. } => {
            PyValueError::new_err(error.to_string().replace("with --within", "with `within=`"))
        }
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

/// As `open` raises it: the number picks the subclass.
fn os_error(py: Python, number: i32, path: &std::path::Path) -> PyErr {
    match py.import("os").and_then(|os| os.call_method1("strerror", (number,))) {
        Ok(words) => PyOSError::new_err((number, words.unbind(), path.as_os_str().to_owned())),
        Err(error) => error,
    }
}
