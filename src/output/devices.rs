//! What `devices` prints.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;

use super::json::UnavailableRecord;
use super::{Document, Options, write_json};
use crate::base::text::{escaped, escaped_path};
use crate::error::{Error, Result, Unavailable};
use crate::report::{Diagnostic, Report};
use crate::runtime::{Device, Runtime};

/// A runtime's version and its GPUs, or why there are none.
#[derive(Clone, Debug)]
pub struct DeviceList {
    /// With its version.
    runtime: Option<(Runtime, String)>,
    why_none: Option<Unavailable>,
    /// The indexes of the devices that HIP shows, in its order.
    hip_order: Vec<usize>,
    /// On the variables, and on the GPUs that the runtime leaves out.
    report: Report,
}

#[derive(Serialize)]
struct DeviceListRecord<'a> {
    runtime: Option<RuntimeRecord<'a>>,
    devices: Vec<DeviceRecord<'a>>,
    hip_order: &'a [usize],
    findings: Vec<Diagnostic<'a>>,
    #[serde(flatten)]
    unavailable: UnavailableRecord<'a>,
}

#[derive(Serialize)]
struct RuntimeRecord<'a> {
    library: Cow<'a, str>,
    version: &'a str,
}

#[derive(Serialize)]
struct DeviceRecord<'a> {
    name: &'a str,
    target: String,
    pci_address: String,
    uuid: &'a str,
    compute_units: u32,
    wavefront_size: u32,
    memory_bytes: u64,
    lds_bytes: u32,
    max_workgroup_size: u32,
    max_workgroup: [u32; 3],
    host_atomics: bool,
}

impl DeviceList {
    /// Takes what [`Runtime::open`] gave. The lack of a runtime or of a GPU is no error, but part of the list.
    pub fn of(opened: Result<Runtime>) -> Result<Self> {
        let (runtime, failure) = match opened {
            Ok(runtime) => (Some((runtime.clone(), runtime.version()?)), runtime.default_device().err()),
            Err(error) => (None, Some(error)),
        };
        let why_none = match failure {
            Some(Error::Unavailable(why)) => Some(why),
            Some(error) => return Err(error),
            None => None,
        };
        Ok(match runtime.as_ref().filter(|(runtime, _)| !runtime.devices().is_empty()) {
            Some((opened, _)) => {
                let (hip_order, report) = opened.as_hip_shows_it();
                Self { runtime, why_none: None, hip_order, report }
            }
            None => Self { runtime, why_none, hip_order: Vec::new(), report: Report::default() },
        })
    }

    fn findings(&self) -> impl Iterator<Item = Diagnostic<'_>> {
        self.report.findings().iter().map(|finding| self.report.diagnostic(finding))
    }

    fn devices(&self) -> impl Iterator<Item = DeviceRecord<'_>> {
        self.runtime.iter().flat_map(|(runtime, _)| runtime.devices()).map(DeviceRecord::of)
    }
}

impl<'a> DeviceRecord<'a> {
    fn of(device: &'a Device) -> Self {
        let limits = device.limits();
        Self {
            name: device.name(),
            target: device.target().to_string(),
            pci_address: device.pci_address().to_string(),
            uuid: device.uuid(),
            compute_units: device.compute_units(),
            wavefront_size: device.wavefront_size(),
            memory_bytes: device.memory_bytes(),
            lds_bytes: limits.lds_bytes(),
            max_workgroup_size: limits.max_workgroup_size(),
            max_workgroup: limits.max_workgroup(),
            host_atomics: limits.has_host_atomics(),
        }
    }
}

impl Document for DeviceList {
    fn write_text(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        if let Some((runtime, version)) = &self.runtime {
            writeln!(output, "runtime: ROCr {} from {}", escaped(version), escaped_path(runtime.library()))?;
        }
        if let Some(why) = &self.why_none {
            writeln!(output, "no devices: {why}\n  help: {}", why.help())?;
        }
        let strong = options.palette().strong;
        for (index, device) in self.devices().enumerate() {
            let DeviceRecord { name, target, compute_units, wavefront_size, max_workgroup_size, .. } = device;
            let [x, y, z] = device.max_workgroup;
            writeln!(output, "device {index}: {strong}{target}{strong:#} ({name})")?;
            writeln!(output, "  address        {}, {}", device.pci_address, escaped(device.uuid))?;
            if !self.hip_order.iter().copied().eq(0..self.devices().count()) {
                let number = self.hip_order.iter().position(|it| *it == index);
                writeln!(
                    output,
                    "  in HIP         {}",
                    number.map_or("hidden".into(), |it| format!("GPU {it}"))
                )?;
            }
            writeln!(output, "  compute units  {compute_units}, with waves of {wavefront_size}")?;
            writeln!(output, "  memory         {} MiB", device.memory_bytes >> 20)?;
            writeln!(output, "  LDS            {} KiB for each workgroup", device.lds_bytes >> 10)?;
            writeln!(output, "  workgroup      {max_workgroup_size} work-items, within {x} × {y} × {z}")?;
        }
        self.findings().try_for_each(|mut diagnostic| {
            diagnostic.palette = options.palette();
            writeln!(output, "\n{diagnostic}")
        })
    }

    fn write_json(&self, output: &mut dyn Write, _: Options) -> io::Result<()> {
        let runtime = self.runtime.as_ref();
        let record = DeviceListRecord {
            runtime: runtime.map(|(runtime, version)| RuntimeRecord {
                library: runtime.library().to_string_lossy(),
                version,
            }),
            devices: self.devices().collect(),
            hip_order: &self.hip_order,
            findings: self.findings().collect(),
            unavailable: UnavailableRecord::of(self.why_none.as_ref()),
        };
        write_json(output, &record)
    }
}
