use std::path::PathBuf;

use clap::Args;
use hsa_loader::output::DeviceList;
use hsa_loader::{Error, Loader, Missing, Runtime};

use crate::failure::Failure;
use crate::options::FormatFlag;
use crate::outcome::Verdict;

#[derive(Args)]
pub struct RuntimeFlag {
    /// ROCr's library [default: libhsa-runtime64.so.1 from the loader's path, $ROCM_PATH or /opt/rocm]
    #[arg(long, value_name = "LIB")]
    runtime: Option<PathBuf>,
}

#[allow(unsafe_code)]
impl RuntimeFlag {
    fn open(&self) -> Result<Runtime, Error> {
        // SAFETY: the user has named this library as the ROCr to run.
        self.runtime.as_ref().map_or_else(Runtime::open, |library| unsafe { Runtime::open_library(library) })
    }

    pub fn loader(&self) -> Loader {
        // SAFETY: as above.
        self.runtime.iter().fold(Loader::new(), |loader, library| unsafe { loader.runtime_library(library) })
    }
}

#[derive(Args)]
pub struct Devices {
    #[command(flatten)]
    runtime: RuntimeFlag,
    #[command(flatten)]
    format: FormatFlag,
}

impl Devices {
    pub fn run(self) -> Result<Verdict, Failure> {
        let list = match self.runtime.open() {
            Err(Error::Unavailable(why))
                if why.missing() == Missing::Runtime && self.runtime.runtime.is_some() =>
            {
                Err(why.into())
            }
            opened => DeviceList::of(opened),
        };
        self.format.print(&list?, false).map(|()| Verdict::Passed)
    }
}
