//! The host's libraries: which ROCm a program would get, and whether its parts are there and fit.
//!
//! Files are only read. `process` follows the dynamic loader, `fault` judges the result, and `mend` follows it again to
//! find the change that helps.

mod fault;
mod file;
mod install;
mod installation;
mod loaded;
mod mend;
mod paths;
mod process;
mod python;
mod release;
mod rocm_library;
mod roots;
mod search;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod uses;
mod verdict;

pub(crate) use installation::Installation;
pub(crate) use loaded::{check_loaded, loaded_hip, loaded_rocr};
pub(crate) use paths::examine_paths;
pub(crate) use python::{active_python_environment, environment_of_interpreter};
pub(crate) use rocm_library::{RocmLibrary, WantedGpu};
pub(crate) use search::usual_places_of_rocr;

use crate::rule::Topic;

impl Topic {
    pub(crate) const MACHINE_LIBRARIES: Self =
        Self(&[rocm_library::RULES, installation::RULES, verdict::RULES, fault::RULES]);
}

const ROCR_SONAME: &str = "libhsa-runtime64.so.1";

// The stems of their sonames.
const ROCR: &str = "hsa-runtime64";
const HIP: &str = "amdhip64";
const COMGR: &str = "amd_comgr";
