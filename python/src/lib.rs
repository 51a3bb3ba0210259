//! `hsa_loader._native`. Each function takes the parameters of its namesake in `hsa_loader/__init__.py`, as a dict.

#![forbid(unsafe_code)]

mod arguments;
mod call;
mod keywords;
mod report;
mod source;

use std::path::PathBuf;
use std::time::Duration;

use hsa_loader::inspect::{Disassembler, Query};
use hsa_loader::output::Options;
use hsa_loader::{Doctor, Inputs, KernelQuery, LaunchRequest, RuleSettings, Settings, Target};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::call;
use crate::keywords::Keywords;
use crate::report::{Contents, ListingJson, Report, listing_json};
use crate::source::Sources;

#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use super::{Report, check_launch, disassemble, doctor, inspect, verify};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

fn severities(keywords: &Keywords) -> PyResult<Settings> {
    let (mut settings, mut rules) = (Settings::default(), RuleSettings::default());
    rules.allow = keywords.names("allow")?;
    rules.warn = keywords.names("warn")?;
    rules.deny = keywords.names("deny")?;
    settings.rules = vec![rules];
    Ok(settings)
}

/// The keywords that choose what is checked, and how strictly.
fn checks(keywords: &Keywords) -> PyResult<Settings> {
    let mut settings = severities(keywords)?;
    settings.non_strict = keywords.flag("non_strict")?;
    settings.no_code = keywords.flag("no_code")?;
    settings.no_flow = keywords.flag("no_flow")?;
    settings.capability = keywords.names("capability")?;
    Ok(settings)
}

fn options(keywords: &Keywords) -> PyResult<Options> {
    Ok(Options::new().show_all(keywords.flag("show_all")?))
}

#[pyfunction]
fn verify(py: Python, keywords: Keywords) -> PyResult<Report> {
    let sources = Sources::several(&keywords)?.threads(keywords.threads()?);
    let mut flags = checks(&keywords)?;
    flags.target = keywords.targets("target")?;
    flags.only = keywords.targets("only")?;
    flags.rocm = keywords.text("rocm", str::parse)?;
    flags.spirv_env = keywords.text("spirv_env", str::parse)?;
    flags.exclude = keywords.patterns("exclude")?;
    flags.baseline = keywords.path("baseline")?;
    let (config, no_config) = (keywords.path("config")?, keywords.flag("no_config")?);
    let no_baseline = keywords.flag("no_baseline")?;
    if (no_config && config.is_some()) || (no_baseline && flags.baseline.is_some()) {
        return Err(PyValueError::new_err(
            "`config` excludes `no_config`, and `baseline` excludes `no_baseline`",
        ));
    }
    let outcome = call(py, || {
        let mut project = match config {
            Some(file) => Settings::read(file)?,
            None if no_config => Settings::default(),
            None => Settings::find(".")?,
        };
        project.baseline.take_if(|_| no_baseline);
        project.overridden_by(flags).check(sources.inputs())
    })?;
    Ok(Report::new(Contents::Verification(outcome), options(&keywords)?))
}

#[pyfunction]
fn inspect(py: Python, keywords: Keywords) -> PyResult<Report> {
    let sources = Sources::one(&keywords)?.threads(keywords.threads()?);
    let query = Query::new()
        .arguments(keywords.flag("arguments")?)
        .instructions(keywords.flag("instructions")?)
        .metadata(keywords.flag("metadata")?);
    let query = keywords.string("kernel")?.as_deref().into_iter().fold(query, Query::kernel);
    let query = keywords.text("target", Target::parse_one)?.into_iter().fold(query, Query::target);
    let query = keywords.text("sort", str::parse)?.into_iter().fold(query, Query::sort);
    let query = keywords.number("dynamic_lds")?.into_iter().fold(query, Query::dynamic_lds);
    let inspection = call(py, || sources.inputs().inspect(&query))?;
    Ok(Report::new(Contents::Inspection(inspection), options(&keywords)?))
}

#[pyfunction]
fn check_launch(py: Python, keywords: Keywords) -> PyResult<Report> {
    let (sources, verifier) = (Sources::one(&keywords)?, checks(&keywords)?.verifier());
    let kernel = KernelQuery::new(
        keywords::required("kernel", keywords.string("kernel")?)?,
        keywords::required("target", keywords.text("target", Target::parse_one)?)?,
    );
    let kernel = keywords.string("within")?.into_iter().fold(kernel, KernelQuery::within);
    let mut request = LaunchRequest::default();
    request.blocks = keywords.sizes("blocks")?;
    request.grid = keywords.sizes("grid")?;
    request.block = keywords.sizes("block")?;
    request.dynamic_lds = keywords.number("dynamic_lds")?;
    request.arguments = keywords.read("args", arguments::all)?;
    request.arg_bytes = keywords.number("arg_bytes")?;
    request.stack = keywords.number("stack")?;
    request.services = keywords.services("service")?;
    let checked = call(py, || verifier.check_request(&sources.inputs(), &kernel, &request))?;
    Ok(Report::new(Contents::Launch(checked), Options::new()))
}

#[pyfunction]
fn disassemble(py: Python, keywords: Keywords) -> PyResult<Report> {
    let (mut sources, options) = (Sources::one(&keywords)?.threads(keywords.threads()?), options(&keywords)?);
    let disassembler = Disassembler::new(checks(&keywords)?.verifier());
    let disassembler =
        keywords.string("kernel")?.as_deref().into_iter().fold(disassembler, Disassembler::kernel);
    let disassembler =
        keywords.text("target", Target::parse_one)?.into_iter().fold(disassembler, Disassembler::target);
    let (mut text, is_kept) = (Vec::new(), call(py, || sources.keep())?);
    let outcome = call(py, || disassembler.write_text(&sources.inputs(), &mut text, options))?;
    let json = match is_kept {
        true => ListingJson::Later(disassembler, sources),
        false => ListingJson::Written(listing_json(py, &disassembler, &sources, options)?),
    };
    Ok(Report::new(Contents::Disassembly { outcome, text, json }, options))
}

/// `command` is the path of `hsa-loader`, which starts the runtime in a process of its own.
#[pyfunction]
fn doctor(py: Python, keywords: Keywords, command: Option<PathBuf>) -> PyResult<Report> {
    let wait = keywords.read("wait", |value| match value.extract::<f64>()? {
        seconds @ 0.0.. => Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)),
        _ => Err(PyValueError::new_err("it must be a number of seconds from 0 up")),
    })?;
    let doctor = Doctor::new().verifier(severities(&keywords)?.verifier()).start_runtime_with(command);
    let doctor = keywords.paths("paths")?.into_iter().fold(doctor, Doctor::path);
    let doctor = keywords.patterns("exclude")?.into_iter().fold(doctor, Doctor::exclude);
    let (doctor, threads) = (wait.into_iter().fold(doctor, Doctor::wait), keywords.threads()?);
    let checkup = call(py, || doctor.examine_with(Inputs::new().threads(threads)))?;
    Ok(Report::new(Contents::Checkup(checkup), options(&keywords)?))
}
