//! Capabilities and severities.

use hsa_loader::{Capability, Error, Loader, Missing, Rule, Severity, Verifier};

use crate::support::object::*;
use crate::support::{fixture, rules};

#[test]
fn each_capability_relaxes_its_own_rule_and_no_other() {
    let cases = [
        (Capability::Relocatable, Rule::OBJECT_NOT_LINKED, Object::fixture("assembly.o")),
        (Capability::MissingMetadata, Rule::METADATA_MISSING, Object::sample().in_first(".note", N_TYPE, 0)),
        (Capability::ExternalSymbols, Rule::SYMBOL_UNDEFINED, Object::fixture("external.hsaco")),
        (Capability::UnknownProcessors, Rule::PROCESSOR_UNKNOWN, Object::sample().header(E_FLAGS, 0xf0)),
    ];
    assert!(Capability::all().eq(cases.iter().map(|case| case.0)));
    for (own, rule, object) in cases {
        for capability in Capability::all() {
            let report = Verifier::new().capability(capability).check(&object.0);
            assert_eq!(rules(report.findings()), Vec::from_iter((capability != own).then_some(rule)));
        }
        assert_eq!(own.name().to_uppercase().parse::<Capability>().unwrap(), own);
    }
}

#[test]
fn relaxed_objects_still_get_the_other_checks() {
    let unlinked = Object::fixture("assembly.o").in_descriptor("store", KD_LDS, 4);
    let report = Verifier::new().capability(Capability::Relocatable).check(&unlinked.0);
    assert_eq!(rules(report.findings()), [Rule::LDS_SIZE_MISMATCH]);
    let bare = Object::sample().in_first(".note", N_TYPE, 0).in_descriptor("saxpy", KD_LDS, 1 << 20);
    let report = Verifier::new().capability(Capability::MissingMetadata).check(&bare.0);
    assert_eq!((rules(report.findings()), report.kernel_count()), (vec![Rule::LDS_LIMIT_EXCEEDED], 2));
}

#[test]
fn severities_can_be_changed_by_rule() {
    let (error, warning) = (Rule::ARGUMENT_OVERLAP, Rule::METADATA_TARGET_MISMATCH);
    let object = Object::sample().set("0/.args/0/.size", 9).set("amdhsa.target", "amdgcn-amd-amdhsa--gfx908");
    let counts = |verifier: Verifier| {
        let report = verifier.check(&object.0);
        assert_eq!(verifier.verify(&object.0).is_ok(), report.is_ok());
        (report.error_count(), report.warning_count())
    };
    assert_eq!(counts(Verifier::new()), (1, 1));
    assert_eq!(counts(Verifier::new().allow(error)), (0, 1));
    assert_eq!(counts(Verifier::new().warn(error)), (0, 2));
    assert_eq!(counts(Verifier::new().deny(warning)), (2, 0));
    assert_eq!(counts(Verifier::new().deny_warnings()), (2, 0));
    assert_eq!(counts(Verifier::new().deny_warnings().allow(warning).warn(error)), (0, 1));
}

#[test]
fn a_binding_rule_can_be_allowed_offline_but_not_for_loading() {
    let object = Object::sample().in_first(".rela.dyn", R_OFFSET, 1 << 30);
    let verifier = Verifier::new().allow(Rule::RELOCATION_INVALID);
    assert!(verifier.check(&object.0).is_ok());
    let error = verifier.verify(&object.0).unwrap_err();
    let finding = error.findings().next().unwrap();
    assert_eq!((finding.rule(), finding.severity()), (Rule::RELOCATION_INVALID, Severity::Error));
}

#[test]
fn without_a_runtime_the_loader_checks_in_software_and_says_why() {
    let loader = Loader::new().software_only();
    let loaded = loader.load_bytes(&fixture("libhost.so")).unwrap();
    assert_eq!((loaded.objects().len(), loaded.module().unwrap_err().missing()), (4, Missing::Runtime));
    assert_eq!(loaded.kernel("reverse").unwrap().lds_bytes(), Some(256));
    assert!(matches!(loaded.into_module(), Err(Error::Unavailable(_))));

    let external = fixture("external.hsaco");
    assert_eq!(rules(loader.load_bytes(&external).unwrap_err().findings()), [Rule::SYMBOL_UNDEFINED]);
    assert!(loader.clone().define("scale", [0; 4]).load_bytes(&external).is_ok());
    assert!(matches!(loader.load_file("/nonexistent/kernel"), Err(Error::Io { .. })));
}
