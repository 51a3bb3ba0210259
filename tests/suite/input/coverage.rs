//! "Will it run on my GPU, and why not?" Each case is of a kind that users have reported in public.

use crate::support::archive::zipped;
use crate::support::bundle::{HOST, bundle};
use crate::support::command::{Folder, run};
use crate::support::object::Object;
use crate::support::tools::{assemble, build, hip, host_object, source};
use crate::support::{assert_mentions, fixture};

fn for_cdna() -> Vec<u8> {
    bundle(&[HOST, ("gfx90a", &Object::sample().0)])
}

#[test]
fn every_bundle_must_serve_the_device_and_one_finding_says_how_many_do_not() {
    assert_eq!(run("verify tests/fixtures/libhost.so --target gfx90a:xnack-").code, 0);
    let ran = run("verify tests/fixtures/libhost.so --target gfx1030");
    assert_eq!((ran.code, ran.stdout.matches("error[").count()), (1, 1));
    assert_mentions(
        &ran.stdout,
        &["1 of 2 bundles has no code for gfx1030, only gfx90a", "--offload-arch=gfx1030"],
    );
}

#[test]
fn a_target_is_taken_as_people_paste_it() {
    let folder = Folder::with(&[("k", &for_cdna())]);
    for target in ["GFX90A", "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-", "MI250X", "mi210,gfx90a;gfx90a"] {
        assert_eq!(folder.run(&format!("verify k --target {target}")).code, 0, "{target}");
    }
    assert_mentions(&folder.run("verify k --target MI250;MI300X").stdout, &["no code for gfx942", "1 error"]);
    assert_eq!(folder.run("verify k --target H100").code, 2);
}

#[test]
fn a_generic_family_and_spirv_serve_and_a_contrary_feature_does_not() {
    let folder = Folder::with(&[
        ("generic", &bundle(&[("gfx11-generic", &fixture("gfx11-generic.hsaco"))])),
        ("spirv", &bundle(&[("hip-spirv64-amd-amdhsa--amdgcnspirv", &crate::spirv::kernel())])),
        ("xnack", &bundle(&[("gfx90a:xnack+", &Object::sample().0)])),
    ]);
    for (line, code) in [
        ("generic --target gfx1151", 0),
        ("generic --target gfx1200", 1),
        ("generic --rocm 7.0", 0),
        ("generic --rocm ROCm-6.3.3", 1),
        ("spirv --target gfx1200", 0),
        ("xnack --target gfx90a:xnack+", 0),
        ("xnack --target gfx90a:xnack-", 1),
        ("xnack --rocm 5.2", 0),
        ("xnack --rocm 5.1", 1),
    ] {
        assert_eq!(folder.run(&format!("verify {line}")).code, code, "{line}");
    }
}

#[test]
fn of_several_devices_the_uncovered_one_is_named() {
    let ran = Folder::with(&[("k", &for_cdna())]).run("verify k --target gfx1036,gfx90a");
    assert_mentions(&ran.stdout, &["no code for gfx1036", "1 error"]);
}

#[test]
fn side_files_cover_a_target_between_them_and_count_beside_the_library() {
    let files = [
        ("libk.so", &bundle(&[("gfx90a", &Object::sample().0), ("gfx1030", &Object::rdna().0)])[..]),
        ("library/gemm_gfx90a.co", &Object::sample().0),
        ("library/gemm_gfx1030.co", &Object::rdna().0),
        ("hsa/gfx90a/attention/k.co", &Object::sample().0),
    ];
    for folder in [Folder::with(&files), Folder::with(&[("in.whl", &zipped(&files))])] {
        assert_eq!(folder.run("verify . --target gfx90a").code, 0);
        assert_mentions(
            &folder.run("verify . --target gfx1030").stdout,
            &["the folder's side files have no code for gfx1030", "hsa\n", "1 error"],
        );
        assert_mentions(&folder.run("verify . --target gfx1036").stdout, &["hsa\n", "library\n", "3 errors"]);
    }
}

#[test]
#[ignore = "needs clang"]
fn a_build_for_a_neighbouring_or_the_default_processor_does_not_run() {
    let code = source("sample.hip");
    for (file, built, device) in [
        (hip(&code, "gfx906", ""), "gfx906", "gfx908"),
        (hip(&code, "gfx950", ""), "gfx950", "gfx942"),
        (host_object("-o out", &[]), "gfx906", "gfx1103"),
    ] {
        let tree = Folder::with(&[("lib/libk.so", &file)]);
        assert_eq!(tree.run(&format!("verify . --target {built}")).code, 0);
        let ran = tree.run(&format!("verify . --target {device}"));
        assert_mentions(&ran.stdout, &[&format!("no code for {device}, only {built}")]);
    }
}

#[test]
#[ignore = "needs clang"]
fn translation_units_that_were_joined_must_each_serve_the_device() {
    let flags = "-fgpu-rdc --offload-new-driver --offload-arch=gfx90a";
    let second = format!("clang-22 -x hip -nogpuinc -nogpulib -c in.hip {flags} -o b.o");
    let joined = host_object(
        &format!("{flags} --offload-arch=gfx1100 -o a.o"),
        &[&second, "ld.lld-22 -r a.o b.o -o out"],
    );
    let folder = Folder::with(&[("k", &joined)]);
    assert_eq!(folder.run("verify k --target gfx90a").code, 0);
    assert_mentions(&folder.run("verify k --target gfx1100").stdout, &["1 of 2 bundles has no code"]);
    assert_mentions(
        &folder.run("check-launch k --kernel clear --target gfx90a --blocks 1 --block 1").stdout,
        &["link or compile it"],
    );
}

#[test]
fn a_folder_is_for_a_target_only_if_its_name_says_so() {
    for (first, second, code) in
        [("GFX90A", "GFX1030", 0), ("MI250", "RX6800", 0), ("gfxlibs/blas", "gfxlibs/fft", 1)]
    {
        let files = [
            (&format!("{first}/k.co")[..], &Object::sample().0[..]),
            (&format!("{second}/k.co"), &Object::rdna().0),
        ];
        assert_eq!(Folder::with(&files).run("verify . --target gfx1030").code, code, "{first}");
    }
}

#[test]
fn what_the_verdict_does_not_rest_on_is_said() {
    let folder = Folder::with(&[("k", &for_cdna()), ("library.bc", b"BC\xc0\xde amdgcn")]);
    assert_mentions(&folder.run("verify library.bc --target gfx90a").stdout, &["not certain"]);
    assert_mentions(&folder.run("verify . --target gfx90a").stdout, &["nothing is known of 1 part"]);
    let mislabelled = Folder::with(&[("k", &bundle(&[("gfx942", &Object::sample().0)]))]);
    assert_mentions(
        &mislabelled.run("verify k --target gfx942 --warn bundle-label-mismatch").stdout,
        &["not certain"],
    );
    assert_mentions(&folder.run("verify k --rocm 6.0").stdout, &["not checked: whether ROCm 6.0 supports"]);
    assert_mentions(&folder.run("verify k --target gfx1109").stdout, &["check the name"]);
}

#[test]
#[ignore = "needs llvm-mc"]
fn linking_mistakes_are_named_with_their_cure() {
    for name in ["__ocml_sin_f32", "__oclc_ABI_version"] {
        let object = assemble(&format!(".data\n.quad {name}\n"), "gfx90a").unwrap();
        assert_mentions(&Folder::with(&[("k", &object)]).run("verify k").stdout, &[name, "device libraries"]);
    }
    assert_mentions(
        &run("verify tests/fixtures/assembly.o").stdout,
        &["object-not-linked", "ld.lld -shared"],
    );
}

#[test]
#[ignore = "needs llvm-mc"]
fn a_descriptor_that_the_linker_lost_is_put_down_to_the_link() {
    let code = source("assembly.s");
    let link = |exports: &str, flags: &str| {
        let script = format!("{{ global: {exports}; local: *; }};");
        let lines = [
            "llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu=gfx90a -filetype=obj in.s -o in.o",
            &format!("ld.lld-22 -shared --version-script=map {flags} in.o -o out"),
        ];
        let object = build(&[("in.s", code.as_bytes()), ("map", script.as_bytes())], &lines).unwrap();
        Folder::with(&[("k", &object)]).run("verify k")
    };
    assert_mentions(&link("store", "").stdout, &["error[", "did not export", "list `store.kd`"]);
    assert_mentions(
        &link("store", "--gc-sections").stdout,
        &["error[", "without --gc-sections", "list `store.kd`"],
    );
    assert_eq!(link("store; store.kd", "--gc-sections").code, 0);
}

#[test]
#[ignore = "needs clang"]
fn the_command_and_the_library_reach_the_same_verdict() {
    use hsa_loader::{Rocm, Verifier};

    let linked = hip(&source("sample.hip"), "gfx90a", "-Xoffload-linker --emit-relocs");
    let labelled = bundle(&[("gfx90a:xnack+", &Object::sample().0)]);
    let device = |name: &str| Verifier::new().target(name.parse().unwrap());
    for (file, flags, verifier, passes) in [
        (&linked, "--rocm 6.1", Verifier::new().rocm(Rocm::new(6, 1)), false),
        (&linked, "--rocm 60200", Verifier::new().rocm(Rocm::new(6, 2)), true),
        (&labelled, "--target gfx90a:xnack-", device("gfx90a:xnack-"), false),
        (&labelled, "--target gfx90a:xnack+", device("gfx90a:xnack+"), true),
    ] {
        assert_eq!(
            Folder::with(&[("k", file)]).run(&format!("verify k {flags}")).code == 0,
            passes,
            "{flags}"
        );
        assert_eq!(verifier.check_all(file).iter().all(|report| report.is_ok()), passes, "{flags}");
    }
}

#[test]
fn a_verifier_holds_one_bare_object_to_its_targets_and_release() {
    use hsa_loader::{Rocm, Rule, Verifier};

    let object = fixture("gfx90a.hsaco");
    let for_device = |name: &str| Verifier::new().target(name.parse().unwrap());
    assert!(for_device("MI250X").rocm(Rocm::new(5, 2)).verify(&object).is_ok());
    for (verifier, rule) in [
        (for_device("gfx942"), Rule::TARGET_MISSING),
        (Verifier::new().rocm(Rocm::new(5, 1)), Rule::RUNTIME_TOO_OLD),
    ] {
        assert_eq!(crate::support::rules(verifier.check(&object).findings()), [rule]);
        assert_eq!(crate::support::rules(verifier.verify(&object).unwrap_err().findings()), [rule]);
    }
}

#[test]
fn every_way_to_a_verified_object_holds_it_to_the_release() {
    use hsa_loader::{Rocm, Rule, Verifier, scan};

    let (object, device) = (fixture("gfx90a.hsaco"), "gfx90a".parse().unwrap());
    for (minor, expected) in [(1, vec![Rule::RUNTIME_TOO_OLD]), (2, vec![])] {
        let verifier = Verifier::new().rocm(Rocm::new(5, minor));
        let entry = scan(&object).next().unwrap().unwrap();
        for refusal in [verifier.verify_for(scan(&object), device).err(), verifier.verify_entry(&entry).err()]
        {
            assert_eq!(crate::support::rules(refusal.iter().flat_map(|error| error.findings())), expected);
        }
    }
}
