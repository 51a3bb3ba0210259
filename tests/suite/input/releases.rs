//! The processors that a release of ROCm knows.

use std::process::Command;

use hsa_loader::{Processor, Rocm, Rule, Verifier};

use crate::support::bundle::bundle;
use crate::support::command::{Folder, Ran};
use crate::support::gpu::RUNTIMES;
use crate::support::object::{E_FLAGS, Object};
use crate::support::programs::{STRICT_C, compile};
use crate::support::{assert_mentions, findings, fixture, rules};

#[test]
#[ignore = "needs ROCr and gcc"]
fn a_release_lacks_just_the_processors_that_its_rocr_does_not_know() {
    let program = compile("isa_names.c".as_ref(), "isa-names", STRICT_C, &[]);
    let (gpus, file) =
        (Vec::from_iter(Processor::known().filter(|it| !it.is_generic())), fixture("gfx90a.hsaco"));
    for (rocr, release) in RUNTIMES.into_iter().zip([Rocm::new(5, 2), Rocm::new(6, 3), Rocm::new(7, 2)]) {
        let known =
            Ran::of(rocr.simulate(Command::new(&program).args(gpus.iter().map(Processor::name)), "gfx90a"));
        let is_known = |gpu: &&Processor| {
            let reports =
                Verifier::new().machine_code(false).target((**gpu).into()).rocm(release).check_all(&file);
            !rules(&findings(&reports)).contains(&Rule::RELEASE_LACKS_PROCESSOR)
        };
        let ours = Vec::from_iter(gpus.iter().filter(is_known).map(Processor::name));
        assert_eq!(ours, Vec::from_iter(known.stdout.lines()), "{release}");
    }
}

#[test]
fn code_for_an_unknown_processor_matters_only_if_there_is_no_other() {
    let newer = Object::rdna().header(E_FLAGS, 0x45).set("amdhsa.target", "amdgcn-amd-amdhsa--gfx1036").0;
    let both = bundle(&[("gfx1036", &newer), ("gfx1030", &Object::rdna().0)]);
    let folder = Folder::with(&[("newer", &newer), ("both", &both)]);
    assert_eq!(
        [folder.run("verify both --rocm 5.2").code, folder.run("verify newer --rocm 5.3").code],
        [0, 0]
    );
    let alone = folder.run("verify newer --rocm 5.2").stdout;
    assert_mentions(&alone, &["error[release-lacks-processor]", "only for gfx1036", "use ROCm 5.3 or later"]);
    let named = folder.run("verify both --rocm 5.2 --target gfx1030,gfx1036").stdout;
    assert_mentions(
        &named,
        &["ROCm 5.2 does not know gfx1036", "HSA_OVERRIDE_GFX_VERSION=10.3.0", "1 error"],
    );
    assert!(named.ends_with("both     runs      errors\n"), "{named}");
}

#[test]
fn nothing_is_claimed_of_a_release_after_those_that_are_tested() {
    let folder = Folder::with(&[("k", &fixture("gfx11-generic.hsaco"))]);
    let code = |release| folder.run(&format!("verify k --target gfx1154 --rocm {release}")).code;
    assert_eq!([code("7.2"), code("7.14"), code("10.1")], [1, 0, 0]);
}
