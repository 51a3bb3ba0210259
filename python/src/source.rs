//! Paths and buffers, held so that the library can read them without the GIL.

use std::path::PathBuf;

use hsa_loader::Inputs;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyList, PyMemoryView, PyString, PyTuple};

use crate::keywords::{Keywords, required};

enum Source {
    Path(PathBuf),
    Bytes(PyBackedBytes),
    Kept(PathBuf, Vec<u8>),
}

pub(crate) struct Sources {
    list: Vec<Source>,
    threads: usize,
}

impl Source {
    fn of(value: &Bound<PyAny>) -> PyResult<Self> {
        if let Ok(bytes) = value.cast::<PyBytes>() {
            return Ok(Self::Bytes(bytes.clone().into()));
        }
        if value.is_instance_of::<PyString>() || value.hasattr("__fspath__")? {
            return value.extract().map(Self::Path);
        }
        // Another thread may change or resize any other buffer meanwhile, so it is copied.
        match PyMemoryView::from(value) {
            Ok(view) => Ok(Self::Bytes(view.call_method0("tobytes")?.extract()?)),
            Err(error) if error.is_instance_of::<PyTypeError>(value.py()) => {
                let name = value.get_type().name()?;
                Err(PyTypeError::new_err(format!("it must be a path, bytes or another buffer, not {name}")))
            }
            Err(error) => Err(error),
        }
    }
}

impl Sources {
    pub(crate) fn one(keywords: &Keywords) -> PyResult<Self> {
        Ok(Self { list: vec![required("source", keywords.read("source", Source::of)?)?], threads: 0 })
    }

    pub(crate) fn several(keywords: &Keywords) -> PyResult<Self> {
        let list = keywords.read("source", |value| {
            if !value.is_instance_of::<PyList>() && !value.is_instance_of::<PyTuple>() {
                return Ok(vec![Source::of(value)?]);
            }
            let list: Vec<_> = value.try_iter()?.map(|item| Source::of(&item?)).collect::<PyResult<_>>()?;
            // Among several inputs, the library takes a missing one for a finding.
            for source in &list {
                if let Source::Path(path) = source {
                    value.py().import("os")?.call_method1("stat", (path.as_os_str(),))?;
                }
            }
            Ok(list)
        })?;
        Ok(Self { list: required("source", list)?, threads: 0 })
    }

    pub(crate) fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Reads each file, so that every later walk sees the same. The result is whether that holds for all, as it does not
    /// for a folder.
    pub(crate) fn keep(&mut self) -> hsa_loader::Result<bool> {
        for source in &mut self.list {
            if let Source::Path(path) = source
                && !path.is_dir()
            {
                *source = Source::Kept(path.clone(), hsa_loader::read_file(&path)?);
            }
        }
        Ok(!self.list.iter().any(|source| matches!(source, Source::Path(_))))
    }

    /// Files are read rather than mapped, which would take a signal handler in the user's process.
    pub(crate) fn inputs(&self) -> Inputs<'_> {
        let none = Inputs::new().threads(self.threads);
        self.list.iter().enumerate().fold(none, |inputs, (index, source)| match source {
            Source::Path(path) => inputs.path(path),
            Source::Kept(path, bytes) => inputs.read_from(path, bytes),
            Source::Bytes(bytes) if self.list.len() == 1 => inputs.bytes("<bytes>", bytes),
            Source::Bytes(bytes) => inputs.bytes(format!("<bytes {index}>"), bytes),
        })
    }
}
