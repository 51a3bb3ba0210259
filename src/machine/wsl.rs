//! Windows' Linux, which has no amdgpu driver. A ROCr that is built for it reaches the GPU through `/dev/dxg`.

use std::fs;

use memchr::memmem::find;

use super::device_file::{Access, forbidden};
use super::host::DXG;
use super::libraries::{Installation, RocmLibrary};
use super::{Area, Machine, Notes};
use crate::base::text::escaped_path;
use crate::report::Finding;
use crate::rule::{Rule, rules};

rules! {
    WSL_UNSUPPORTED {
        name: "wsl-unsupported",
        severity: Error,
        problem: "Under WSL there is no `/dev/kfd`, and this ROCr does not use `/dev/dxg` in its place: it is a \
            build for native Linux, it has not been told to, or it lacks librocdxg.",
        help: "install ROCm 7.2 or later with librocdxg, and run `export HSA_ENABLE_DXG_DETECTION=1`",
        reference: "AMD's guide \"Use ROCm on Radeon and Ryzen\", on WSL",
        evidence: "Run with `/dev/dxg` and no `/dev/kfd`: ROCr 5.2.3 and 6.3.3 do not start, 7.2.4 looks for \
            librocdxg only if the variable is 1, and crashes if it is not there.",
        example: Shell ["SIMULATED_KFD=wsl hsa-loader doctor"],
        #[ignore = "needs the command and ROCr"]
        cases: [command("wsl", "", |access| doctor("gfx1100", &[("SIMULATED_KFD", access)])).says("WSL")],
    }
}

pub(super) const DETECTION: &str = "HSA_ENABLE_DXG_DETECTION";
const THUNK: &str = "librocdxg.so";

/// For a runtime that might have used `/dev/dxg`, and has not started.
pub(super) const WSL_HELP: &str =
    "install librocdxg where the dynamic loader finds it, and on Windows AMD's driver for WSL";

impl Machine {
    pub(super) fn check_wsl(&self, dxg: &Access, rocr: Option<&RocmLibrary>, notes: &mut Notes) {
        let unreachable = |what: String| {
            let help = self.host.container.map(|it| it.passing(&[DXG]));
            let help = help
                .unwrap_or_else(|| "on Windows, install AMD's driver for WSL, and run `wsl --update`".into());
            vec![Finding::new(Rule::DRIVER_UNAVAILABLE, format!("this is WSL, and {what}")).with_help(help)]
        };
        let findings = match dxg {
            Access::Granted => {
                notes.fine(Area::Driver, format!("this is WSL; {DXG} opens"));
                Vec::from_iter(rocr.and_then(|rocr| self.check_wsl_runtime(rocr)))
            }
            Access::Forbidden => forbidden(&[DXG], &self.host),
            Access::Missing | Access::Withheld | Access::Untried => unreachable(format!("there is no {DXG}")),
            Access::Failed(error) => unreachable(format!("opening {DXG} gives {error}")),
        };
        findings.into_iter().for_each(|finding| notes.add(Area::Driver, finding));
    }

    fn check_wsl_runtime(&self, rocr: &RocmLibrary) -> Option<Finding> {
        let (bytes, path) = (fs::read(&rocr.path).ok()?, escaped_path(&rocr.path));
        let has = |text: &str| find(&bytes, text.as_bytes()).is_some();
        if !["/dev/dxg", "rocdxg", "dxcore"].into_iter().any(has) {
            let message = format!("this is WSL, but {path} is a ROCr for native Linux, which needs /dev/kfd");
            return Some(Finding::new(Rule::WSL_UNSUPPORTED, message));
        }
        // From ROCm 7.13 on it is on unless it is 0.
        let is_off = match self.variables.get(DETECTION) {
            Some("1") => false,
            Some("0") => true,
            _ => rocr.is_after_tested() == Some(false),
        };
        let lacks_thunk = has(THUNK) && !Installation::rocr_finds(rocr, THUNK);
        let (problem, help) = match (is_off && has(DETECTION), lacks_thunk) {
            (false, false) => return None,
            (false, true) => {
                (format!("needs {THUNK}, which the dynamic loader does not find"), WSL_HELP.into())
            }
            (true, _) => (
                format!("uses {DXG} only if {DETECTION} is 1"),
                format!(
                    "{}run `export {DETECTION}=1`",
                    if lacks_thunk { "install librocdxg, and " } else { "" }
                ),
            ),
        };
        Some(
            Finding::new(Rule::WSL_UNSUPPORTED, format!("this is WSL, but {path} {problem}")).with_help(help),
        )
    }
}
