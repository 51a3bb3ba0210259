use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use hsa_loader::{Device, Error, Loader, Missing, Runtime, Unavailable};
use serde_json::{Value, json};

use crate::escape::{shown, shown_path};
use crate::failure::Failure;
use crate::options::{Format, FormatFlag};
use crate::outcome::Verdict;
use crate::output::style::STRONG;
use crate::output::{self, json};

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
        let (runtime, why_none) = match self.runtime.open() {
            Ok(runtime) => (Some(runtime.clone()), runtime.default_device().err()),
            Err(error) => (None, Some(error)),
        };
        let why_none = match why_none {
            Some(Error::Unavailable(why))
                if why.missing() != Missing::Runtime || self.runtime.runtime.is_none() =>
            {
                Some(why)
            }
            Some(error) => return Err(error.into()),
            None => None,
        };
        let devices = runtime.as_ref().map_or(&[][..], Runtime::devices);
        let runtime = runtime
            .as_ref()
            .map(|runtime| runtime.version().map(|version| (runtime.library(), version)))
            .transpose()?;
        match self.format.format {
            Format::Json => {
                let runtime = runtime.map(
                    |(library, version)| json!({"library": library.to_string_lossy(), "version": version}),
                );
                let devices: Vec<_> = devices.iter().map(device_json).collect();
                json::print([
                    json!({"runtime": runtime, "devices": devices}),
                    unavailable_json(why_none.as_ref()),
                ])?;
            }
            Format::Text => output::print(|output| {
                if let Some((library, version)) = runtime {
                    writeln!(output, "runtime: ROCr {} from {}", shown(&version), shown_path(library))?;
                }
                if let Some(why) = why_none {
                    writeln!(output, "no devices: {why}\n  help: {}", why.help())?;
                }
                devices.iter().enumerate().try_for_each(|(index, device)| write_device(output, index, device))
            })?,
        }
        Ok(Verdict::Passed)
    }
}

/// `reason` and `missing`.
pub fn unavailable_json(why: Option<&Unavailable>) -> Value {
    json!({"reason": why.map(ToString::to_string), "missing": why.map(|why| why.missing().to_string())})
}

fn device_json(device: &Device) -> Value {
    let limits = device.limits();
    json!({
        "name": device.name(),
        "target": device.target().to_string(),
        "compute_units": device.compute_units(),
        "wavefront_size": device.wavefront_size(),
        "memory_bytes": device.memory_bytes(),
        "lds_bytes": limits.lds_bytes(),
        "max_workgroup_size": limits.max_workgroup_size(),
        "max_workgroup": limits.max_workgroup(),
        "host_atomics": limits.has_host_atomics(),
    })
}

fn write_device(output: &mut dyn Write, index: usize, device: &Device) -> io::Result<()> {
    let limits = device.limits();
    let by = |sizes: [u32; 3]| sizes.map(|size| size.to_string()).join(" × ");
    writeln!(output, "device {index}: {STRONG}{}{STRONG:#} ({})", device.target(), device.name())?;
    writeln!(
        output,
        "  compute units  {}, with waves of {}",
        device.compute_units(),
        device.wavefront_size()
    )?;
    writeln!(output, "  memory         {} MiB", device.memory_bytes() >> 20)?;
    writeln!(output, "  LDS            {} KiB for each workgroup", limits.lds_bytes() >> 10)?;
    writeln!(
        output,
        "  workgroup      {} work-items, within {}",
        limits.max_workgroup_size(),
        by(limits.max_workgroup())
    )
}
