//! The first thing that keeps this process from using a GPU, for all that is not `doctor`.

use std::env;
use std::path::Path;

use super::device_file::Access;
use super::host::DXG;
use super::libraries::{Installation, RocmLibrary, loaded_hip, loaded_rocr};
use super::mask::ROCR_MASK;
use super::wsl::DETECTION;
use super::{Area, Machine, Notes};
use crate::error::{Missing, Unavailable};
use crate::rule::{Rule, Severity};

/// ROCr has been opened by a path, or by its bare name.
pub(crate) fn opened_rocr(library: &Path) -> Option<RocmLibrary> {
    if library.components().count() > 1 { RocmLibrary::at(library) } else { loaded_rocr() }
}

/// Why this ROCr has not started, or has no GPU to use, if the machine shows it.
pub(crate) fn cause(library: &Path) -> Option<Unavailable> {
    let machine = Machine::read();
    machine.first_error(machine.faults(opened_rocr(library).as_ref(), None)).or_else(|| {
        let (detail, help) =
            ("this is WSL, and ROCr reaches no GPU through /dev/dxg".into(), machine.start_advice()?.into());
        machine.dxg.is_some().then_some(Unavailable { missing: Missing::Driver, detail, help })
    })
}

/// ROCr aborts on an empty entry in its list if it is built with assertions, and crashes under WSL if it lacks its thunk.
/// No file is read unless a variable leads there.
pub(crate) fn would_crash(library: &Path) -> Option<Unavailable> {
    let has_gap =
        env::var(ROCR_MASK).is_ok_and(|list| list.split_terminator(',').any(|it| it.trim().is_empty()));
    let may_use_wsl = env::var(DETECTION).is_ok_and(|it| it == "1") && Path::new(DXG).exists();
    let (machine, rocr) = (has_gap || may_use_wsl).then(|| (Machine::read(), opened_rocr(library)))?;
    let is_later = rocr.as_ref().and_then(RocmLibrary::is_after_tested) == Some(true);
    let is_proved = machine.dxg.is_some() || !is_later && machine.rocr_mask()?.stops_rocr();
    machine.first_error(machine.faults(rocr.as_ref(), None)).filter(|_| is_proved)
}

impl Unavailable {
    /// Why HIP finds no GPU with this process's variables, if the machine shows a cause. It starts no runtime, and
    /// blames only one that the process has loaded. [`Doctor`](crate::Doctor) tells more.
    ///
    /// ```
    /// if let Some(why) = hsa_loader::Unavailable::diagnose() {
    ///     println!("{why}; {}", why.help());
    /// }
    /// ```
    pub fn diagnose() -> Option<Self> {
        let (machine, rocr, hip) = (Machine::read(), loaded_rocr(), loaded_hip());
        let mut notes = machine.faults(rocr.as_ref(), hip.as_ref());
        machine.check_hip_mask(
            &machine.rocr_gpus(rocr.as_ref()).unwrap_or_default(),
            hip.as_ref(),
            &mut notes,
        );
        machine.first_error(notes)
    }
}

impl Machine {
    /// All that can be wrong below HIP's list of devices.
    fn faults(&self, rocr: Option<&RocmLibrary>, hip: Option<&RocmLibrary>) -> Notes {
        let (mut notes, seen) = (Notes::default(), self.rocr_gpus(rocr).unwrap_or_default());
        self.check(rocr, &mut notes);
        self.check_overrides(rocr, &Vec::from_iter(&seen), &mut notes);
        self.check_known(rocr, hip, &mut notes);
        notes
    }

    pub(crate) fn check_known(
        &self,
        rocr: Option<&RocmLibrary>,
        hip: Option<&RocmLibrary>,
        notes: &mut Notes,
    ) {
        Installation::with(rocr.cloned(), hip.cloned()).check_gpus(
            &self.wanted_gpus(rocr),
            Area::Runtime,
            notes,
        );
    }

    fn first_error(&self, notes: Notes) -> Option<Unavailable> {
        let (area, finding) = notes.findings.into_iter().find(|(_, it)| it.severity() == Severity::Error)?;
        let missing = match (finding.rule(), area) {
            (Rule::DEVICE_FORBIDDEN, _) => Missing::Permission,
            (Rule::DEVICE_UNAVAILABLE, _) if self.kfd != Access::Missing => Missing::Gpu,
            (_, Area::Driver | Area::Gpus) => Missing::Driver,
            _ => Missing::Gpu,
        };
        Some(Unavailable { missing, detail: finding.message().into(), help: finding.help().into() })
    }
}
