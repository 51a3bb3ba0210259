//! Puts into words why ROCr refused an object that had passed verification.

use hsa_sys::{HSA_STATUS_ERROR_VARIABLE_UNDEFINED, hsa_status_t};

use super::Runtime;
use super::session::status_description;
use crate::report::Finding;
use crate::rule::sources::EXECUTABLE;
use crate::rule::{Rule, rules};
use crate::verify::Verified;

rules! {
    RUNTIME_REFUSED {
        name: "runtime-refused",
        severity: Error,
        attributes: [AlwaysStopsLoading],
        problem: "The runtime refused an object that passed verification, for instance for lack of memory.",
        help: "set LOADER_ENABLE_LOGGING=1 to have ROCr print its own reason",
        reference: EXECUTABLE,
        evidence: "It is reported only after the running ROCr has refused the object.",
        example: Shell [
            "# ROCr is told to load another file instead, which does not exist.",
            "LOADER_OPTIONS_APPEND=-substitute:00-99=absent.hsaco hsa-loader load kernel.hsaco",
        ],
        #[ignore = "needs the command and ROCr"]
        cases: [
            command("-substitute:00-99=absent", "-substitute:00-99=object", |option| {
                load(Rocr::V6_3_3, &sample().0, &[("LOADER_OPTIONS_APPEND", option)])
            }),
        ],
    }
}

const NAMES_SHOWN: usize = 8;

impl Runtime {
    /// Explains the status of a failed load, for a program that has handed an object's bytes to ROCr itself.
    pub fn explain_refusal(&self, object: &Verified, status: hsa_status_t) -> Finding {
        let names: Vec<_> =
            object.undefined_symbols().take(NAMES_SHOWN).map(|name| format!("`{name}`")).collect();
        if status == HSA_STATUS_ERROR_VARIABLE_UNDEFINED && !names.is_empty() {
            let message =
                format!("the executable does not define all that the object uses: {}", names.join(", "));
            return Finding::new(Rule::SYMBOL_UNDEFINED, message);
        }
        let text = status_description(self.raw_api(), status).unwrap_or_default();
        let message = format!("ROCr refused the object with status {:#x}, {text}", status.0);
        Finding::new(Rule::RUNTIME_REFUSED, message)
    }
}
