//! Gives the files of every rule's cases to ROCr and to the reference validators.

use std::path::PathBuf;
use std::{env, fs};

use test_support::brig::reference;
use test_support::gpu::on_simulated;
use test_support::spirv::assembler::{bytes, words};
use test_support::spirv::oracle::refusals;

use super::runner::Input;
use crate::{Capability, Loader, Rule, Severity, Verifier};

struct Files {
    rule: Rule,
    failing: Vec<u8>,
    passing: Vec<u8>,
    spirv_environment: &'static str,
}

fn files_of(is_wanted: impl Fn(&str) -> bool) -> Vec<Files> {
    let mut all = Vec::new();
    for declared in crate::registry::declared().filter(|declared| is_wanted(declared.rule.name())) {
        for case in (declared.cases)() {
            if let (Input::File(failing), Input::File(passing)) = (case.failing, case.passing) {
                all.push(Files {
                    rule: declared.rule,
                    failing,
                    passing,
                    spirv_environment: case.spirv_environment,
                });
            }
        }
    }
    assert!(!all.is_empty());
    all
}

fn is_brig(name: &str) -> bool {
    name.starts_with("brig-")
}

fn is_spirv(name: &str) -> bool {
    name.starts_with("spirv-")
}

#[test]
#[ignore = "needs ROCr and llvm-mc"]
fn the_passing_case_of_each_rule_loads_and_the_failing_one_does_no_harm() {
    on_simulated("gfx90a,gfx1030", |_| {
        let allowing_all = Rule::all().fold(Verifier::new().strict(false), Verifier::allow);
        let most_lenient = Capability::all().fold(allowing_all, Verifier::capability);
        let loader = Loader::new();
        let lenient = loader.clone().verifier(most_lenient).define("scale", [0; 4]);
        for Files { rule, failing, passing, .. } in files_of(|name| !is_brig(name) && !is_spirv(name)) {
            let refusal = loader.load_bytes(&passing).err();
            let mut findings = refusal.iter().flat_map(|error| error.findings());
            assert!(findings.all(|found| found.rule() == Rule::TARGET_MISSING), "{rule}: {refusal:?}");
            assert!(lenient.load_bytes(&failing).is_err() || !rule.is_binding(), "{rule}");
        }
    });
}

#[test]
#[ignore = "needs ROCr and llvm-mc"]
fn a_case_in_assembly_loads() {
    on_simulated("gfx90a", |_| _ = Loader::new().load_bytes(&super::assembly(&["s_endpgm"]).0).unwrap());
}

#[test]
#[ignore = "needs HSAILasm"]
fn hsailasm_refuses_each_error_and_lets_each_warning_pass() {
    for (index, Files { rule, failing, .. }) in files_of(is_brig).into_iter().enumerate() {
        let passes = reference(&failing).map(|verdict| verdict.is_ok());
        assert_eq!(passes, Some(rule.severity() == Severity::Warning), "case {index}, of {rule}");
    }
}

#[test]
#[ignore = "needs spirv-val"]
fn spirv_val_agrees_on_each_case() {
    for (index, case) in files_of(is_spirv).into_iter().enumerate() {
        let refusals = refusals(&[case.failing, case.passing], case.spirv_environment);
        assert!(
            refusals[0].is_some() && refusals[1].is_none(),
            "case {index}, of {}: {refusals:?}",
            case.rule
        );
    }
}

#[test]
fn each_spirv_case_gives_the_same_report_in_either_byte_order() {
    for case in files_of(is_spirv) {
        let swapped = bytes(&Vec::from_iter(words(&case.failing).into_iter().map(u32::swap_bytes)));
        let verifier = Verifier::new().spirv_environment(case.spirv_environment.parse().unwrap());
        assert_eq!(verifier.check_all(&swapped), verifier.check_all(&case.failing));
    }
}

/// The suite's test of this name has the other seeds. `FUZZ_CORPUS=DIR` has them written there.
#[test]
fn every_target_takes_its_seeds() {
    let folder = env::var_os("FUZZ_CORPUS").map(|all| PathBuf::from(all).join("spirv"));
    for (index, case) in files_of(is_spirv).into_iter().enumerate() {
        assert_ne!(Verifier::new().check(&case.failing).to_string(), "");
        crate::spirv::kernel_names(&case.failing);
        if let Some(folder) = &folder {
            fs::create_dir_all(folder).unwrap();
            fs::write(folder.join(format!("case-{index}")), case.failing).unwrap();
        }
    }
}
