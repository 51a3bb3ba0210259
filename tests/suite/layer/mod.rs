//! Unmodified C and HIP programs under the validation layer, on the real ROCr over the simulated driver.

mod command;
mod device_memory;
mod dispatches;
mod dry_run;
mod faults;
mod gfx_override;
mod hip;
mod later_rocr;
mod loads;
mod queue_errors;
mod segments;
mod tools;

use std::path::PathBuf;
use std::sync::OnceLock;

use crate::support::gpu::Rocr;
use crate::support::object::*;
use crate::support::programs::{Observed, Run, compile};

/// `module.c` under the layer on one gfx90a. The arguments follow the object.
fn module(rocr: Rocr, object: &[u8], flags: &str, arguments: &str) -> Observed {
    module_run(rocr, object, flags, arguments).observe()
}

fn module_run(rocr: Rocr, object: &[u8], flags: &str, arguments: &str) -> Run {
    static PROGRAMS: [OnceLock<PathBuf>; 3] = [const { OnceLock::new() }; 3];
    let program = PROGRAMS[rocr as usize].get_or_init(|| {
        let (line, hip) =
            ("gcc -Wall -Wextra -Werror -Wl,--allow-shlib-undefined", rocr.folder().join("libamdhip64.so"));
        compile("module.c".as_ref(), &format!("module-{rocr:?}"), line, &[&hip])
    });
    Run::layered(rocr, object, flags, program, &format!("object {arguments}")).env("SIMULATED_GPUS", "gfx90a")
}

/// The program's one dispatch got these findings, each as in `error[RULE]`, and was withheld if one is an error.
#[track_caller]
fn assert_judged(seen: &Observed, expected: &[&str]) {
    let text = |finding: &serde_json::Value, key: &str| finding[key].as_str().unwrap().to_owned();
    let found: Vec<_> = seen
        .of_kind("finding")
        .iter()
        .map(|it| format!("{}[{}]", text(it, "severity"), text(it, "rule")))
        .collect();
    let (has_error, output) =
        (expected.concat().contains("error["), [&*seen.ran.stdout, &seen.ran.stderr].concat());
    assert_eq!(found, expected, "{output}");
    if has_error {
        // A program that is told may abort, and then there is no summary.
        assert_eq!(seen.of_kind("finding").last().unwrap()["action"], "withheld", "{output}");
        assert!(seen.ran.code != 0 && seen.arrived.is_empty(), "{output}");
    } else {
        let [dispatches, withheld] = seen.counts(["dispatches", "withheld"]);
        assert_eq!((seen.ran.code, withheld), (0, 0), "{output}");
        assert!(dispatches > 0 && seen.arrived.len() as u64 == dispatches, "{output}");
    }
}

/// ROCr follows this relocation out of its image.
fn crasher(object: Object) -> Vec<u8> {
    object.in_first(".rela.dyn", R_OFFSET, 1 << 39).0
}
