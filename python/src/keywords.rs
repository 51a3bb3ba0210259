//! From Python's values to the library's. An exception names the keyword.

use std::path::PathBuf;
use std::str::FromStr;

use hsa_loader::{ParseError, PathPattern, Service, Target};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

#[derive(FromPyObject)]
pub(crate) struct Keywords<'py>(Bound<'py, PyDict>);

pub(crate) fn invalid(error: ParseError) -> PyErr {
    PyValueError::new_err(error.to_string())
}

pub(crate) fn required<T>(name: &str, value: Option<T>) -> PyResult<T> {
    value.ok_or_else(|| PyTypeError::new_err(format!("{name}: it must not be None")))
}

/// A number too large for 64 bits is too large for the GPU as well, so it is kept for the check to report.
fn number(value: &Bound<PyAny>) -> PyResult<u64> {
    value.extract().or_else(|error: PyErr| match error.is_instance_of::<PyTypeError>(value.py()) {
        true => Err(error),
        false if value.lt(0)? => Err(PyValueError::new_err("it must not be negative")),
        false => Ok(u64::MAX),
    })
}

/// A string or a path stands for a list of itself.
fn items<'py>(value: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyAny>>> {
    match value.is_instance_of::<PyString>() || value.hasattr("__fspath__")? {
        true => Ok(vec![value.clone()]),
        false => value.try_iter()?.collect(),
    }
}

/// Each item may be several names with commas between them.
fn names(value: &Bound<PyAny>) -> PyResult<Vec<String>> {
    let texts = items(value)?.iter().map(|item| item.extract()).collect::<PyResult<Vec<String>>>()?;
    Ok(texts.iter().flat_map(|text| text.split(',')).map(String::from).collect())
}

impl Keywords<'_> {
    /// `None` stands for a keyword that is not given.
    pub(crate) fn read<T>(
        &self,
        name: &str,
        convert: impl FnOnce(&Bound<PyAny>) -> PyResult<T>,
    ) -> PyResult<Option<T>> {
        let (value, py) = (self.0.as_any().get_item(name)?, self.0.py());
        let named = |error: PyErr| match format!("{name}: {}", error.value(py)) {
            message if error.is_instance_of::<PyTypeError>(py) => PyTypeError::new_err(message),
            message if error.is_instance_of::<PyValueError>(py) => PyValueError::new_err(message),
            _ => error,
        };
        (!value.is_none()).then(|| convert(&value).map_err(named)).transpose()
    }

    pub(crate) fn flag(&self, name: &str) -> PyResult<bool> {
        Ok(self.read(name, |value| value.is_truthy())? == Some(true))
    }

    pub(crate) fn number(&self, name: &str) -> PyResult<Option<u64>> {
        self.read(name, number)
    }

    /// 0 stands for one for each core.
    pub(crate) fn threads(&self) -> PyResult<usize> {
        match self.number("jobs")? {
            Some(0) => Err(PyValueError::new_err("jobs: it must be 1 or more")),
            jobs => Ok(jobs.unwrap_or(0).try_into()?),
        }
    }

    pub(crate) fn string(&self, name: &str) -> PyResult<Option<String>> {
        self.read(name, |value| value.extract())
    }

    pub(crate) fn path(&self, name: &str) -> PyResult<Option<PathBuf>> {
        self.read(name, |value| value.extract())
    }

    pub(crate) fn paths(&self, name: &str) -> PyResult<Vec<PathBuf>> {
        Ok(self
            .read(name, |value| items(value)?.iter().map(|item| item.extract()).collect())?
            .unwrap_or_default())
    }

    pub(crate) fn text<T>(
        &self,
        name: &str,
        parse: fn(&str) -> Result<T, ParseError>,
    ) -> PyResult<Option<T>> {
        self.read(name, |value| parse(&value.extract::<String>()?).map_err(invalid))
    }

    pub(crate) fn sizes(&self, name: &str) -> PyResult<Option<[u64; 3]>> {
        self.read(name, |value| match value.len() {
            Ok(count @ 1..=3) => {
                let mut sizes = [1; 3];
                for (axis, size) in sizes.iter_mut().enumerate().take(count) {
                    *size = number(&value.get_item(axis)?)?;
                }
                Ok(sizes)
            }
            Ok(count) => Err(PyValueError::new_err(format!("it must have 1 to 3 dimensions, not {count}"))),
            Err(_) => Ok([number(value)?, 1, 1]),
        })
    }

    pub(crate) fn names<T: FromStr<Err = ParseError>>(&self, name: &str) -> PyResult<Vec<T>> {
        let parsed =
            self.read(name, |value| names(value)?.iter().map(|it| it.parse().map_err(invalid)).collect());
        Ok(parsed?.unwrap_or_default())
    }

    /// As for the flag, `none` stands for an empty list.
    pub(crate) fn services(&self, name: &str) -> PyResult<Option<Vec<Service>>> {
        let is_service = |name: &&String| !name.trim().eq_ignore_ascii_case("none");
        self.read(name, |value| {
            names(value)?.iter().filter(is_service).map(|it| it.parse().map_err(invalid)).collect()
        })
    }

    pub(crate) fn targets(&self, name: &str) -> PyResult<Vec<Target>> {
        let parse = |item: &Bound<PyAny>| Target::parse_list(&item.extract::<String>()?).map_err(invalid);
        let lists = self.read(name, |value| items(value)?.iter().map(parse).collect::<PyResult<Vec<_>>>());
        Ok(lists?.unwrap_or_default().concat())
    }

    pub(crate) fn patterns(&self, name: &str) -> PyResult<Vec<PathPattern>> {
        let parse =
            |item: &Bound<PyAny>| item.extract::<PathBuf>()?.to_string_lossy().parse().map_err(invalid);
        Ok(self.read(name, |value| items(value)?.iter().map(parse).collect())?.unwrap_or_default())
    }
}
