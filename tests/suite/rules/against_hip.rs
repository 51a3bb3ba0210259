//! Severities against what HIP really does: a defect is an error exactly if HIP then fails or sends something else.

use hsa_loader::validation::{Caller, Validator};
use hsa_loader::{Rocm, Rule, Verifier, scan};
use rmpv::Value;

use crate::support::bundle::{HOST, bundle, compressed};
use crate::support::gpu::{Rocr, setup_of_this_child, this_test_again};
use crate::support::hip::launch_with_hip;
use crate::support::metadata::list;
use crate::support::object::*;
use crate::support::tools::{assemble, source};
use crate::support::{findings, rules};

const RUNTIMES: [(Rocr, Rocm); 2] = [(Rocr::V6_3_3, Rocm::new(6, 3)), (Rocr::V7_2_4, Rocm::new(7, 2))];

/// What HIP sends the GPU for `saxpy`: its code, the sizes in the packet, and the arguments that it reads.
fn sent_by_hip(rocr: Rocr, file: &[u8]) -> [Vec<u8>; 5] {
    let arguments = [4_u8, 8, 8, 4].into_iter().zip(1..).map(|(size, byte)| vec![byte; size.into()]);
    let sent =
        launch_with_hip(rocr, file, "saxpy", [[128, 1, 1], [64, 1, 1]], 0, &arguments.collect::<Vec<_>>());
    let kernarg = |range: std::ops::Range<usize>| sent.kernarg[range].to_vec();
    [sent.code.clone(), sent.packet[4..32].to_vec(), kernarg(0..4), kernarg(8..28), kernarg(32..56)]
}

/// Compares `is_error` with a launch of each file, in a process of its own since HIP may crash.
fn assert_errors_are_failures(files: &[(String, Vec<u8>)], is_error: impl Fn(Rocm, &[u8]) -> bool) {
    if let Some(setup) = setup_of_this_child() {
        let index: usize = setup.parse().unwrap();
        let (rocr, file) = (RUNTIMES[index % 2].0, &files[index / 2].1);
        // The sound one goes last, since HIP may use its kernarg memory again.
        assert_eq!(sent_by_hip(rocr, file), sent_by_hip(rocr, &Object::sample().0));
        return;
    }
    let mut wrong = Vec::new();
    for (index, (what, file)) in files.iter().flat_map(|file| [file; 2]).enumerate() {
        let ((rocr, release), trace) = (RUNTIMES[index % 2], tempfile::NamedTempFile::new().unwrap());
        let mut child = this_test_again(&index.to_string());
        // comgr would take a bundle's entries from its cache, by the hash alone.
        child.env("AMD_COMGR_CACHE", "0");
        let output =
            rocr.simulate(&mut child, "gfx90a").env("SIMULATED_TRACE", trace.path()).output().unwrap();
        if output.status.success() == is_error(release, file) {
            wrong.push(format!("{what} on {rocr:?}: {}", output.status));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn with_values(values: impl IntoIterator<Item = (&'static str, Value)>) -> Vec<(String, Vec<u8>)> {
    values
        .into_iter()
        .map(|(path, value)| (format!("{path} = {value}"), Object::sample().set(path, value).0))
        .collect()
}

#[test]
#[ignore = "needs HIP"]
fn a_defect_of_the_metadata_is_an_error_exactly_if_hip_fails_on_it() {
    let removed = "amdhsa.version amdhsa.kernels 0/.name 0/.symbol 0/.kernarg_segment_size 0/.kernarg_segment_align \
        0/.group_segment_fixed_size 0/.wavefront_size 0/.vgpr_count 0/.max_flat_workgroup_size 0/.args/1/.size \
        0/.args/1/.offset";
    let mut files = with_values([
        ("amdhsa.version", list([1, 2, 0])),
        ("amdhsa.version", 1.into()),
        ("amdhsa.target", "amdgcn-amd-amdhsa--gfx1100".into()),
        ("amdhsa.printf", 5.into()),
        ("0/.kernarg_segment_align", 3.into()),
        ("0/.kernarg_segment_align", (-8).into()),
        ("0/.kernarg_segment_size", 16.into()),
        ("0/.kernarg_segment_size", 320.into()),
        ("0/.max_flat_workgroup_size", 0.into()),
        ("0/.max_flat_workgroup_size", 2048.into()),
        ("0/.wavefront_size", 32.into()),
        ("0/.vgpr_count", 300.into()),
        ("0/.vgpr_count", Value::Nil),
        ("0/.language", "Zig".into()),
        ("0/.workgroup_processor_mode", true.into()),
        ("0/.reqd_workgroup_size", list([64, 0, 0])),
        ("0/.reqd_workgroup_size", list([2048, 1, 1])),
        ("0/.reqd_workgroup_size", list([32, 1])),
        ("0/.device_enqueue_symbol", "nothing".into()),
        ("0/.args/1/.address_space", "flat".into()),
        ("0/.args/2/.offset", 12.into()),
        ("1/.symbol", "nothing.kd".into()),
        ("1/.name", "saxpy".into()),
    ]);
    files.extend(
        removed.split_whitespace().map(|path| (format!("no {path}"), Object::sample().remove(path).0)),
    );
    files.push(("not in .dynsym".into(), Object::sample().in_table(".dynsym", "saxpy.kd", ST_INFO, 0x01).0));
    files.push(("a descriptor of 32 bytes".into(), Object::sample().in_symbol("saxpy.kd", ST_SIZE, 32).0));
    assert_errors_are_failures(&files, |_, file| {
        let report = Verifier::new().check(file);
        assert_ne!(report.findings(), []);
        !report.is_ok()
    });
}

/// HIP then writes outside its pool, and crashes unless something happens to lie there. So no test can launch it.
#[test]
fn a_kernarg_alignment_beyond_hips_pool_is_an_error() {
    let passes = |bits: u32| {
        Verifier::new().check(&Object::sample().set("0/.kernarg_segment_align", 1 << bits).0).is_ok()
    };
    assert_eq!([22, 24, 30].map(passes), [true, false, false]);
}

#[test]
#[ignore = "needs HIP"]
fn under_the_layer_a_string_is_an_error_exactly_if_hip_misreads_it() {
    let strings = [
        ("0/.vgpr_count", "0x4"),
        ("0/.args/2/.offset", "16"),
        ("0/.args/2/.offset", "0x10"),
        ("0/.args/2/.offset", "020"),
    ];
    let files = with_values(strings.map(|(path, text)| (path, text.into())));
    assert_errors_are_failures(&files, |_, file| {
        Validator::new(Verifier::new()).verifier(Caller::Hip).verify(file).is_err()
    });
}

#[test]
#[ignore = "needs HIP"]
fn a_compressed_bundle_is_an_error_exactly_for_a_hip_that_cannot_read_it() {
    let plain = bundle(&[HOST, ("gfx90a", &Object::sample().0)]);
    // HIP may read as far as the bundle expands.
    let padded = |file: Vec<u8>| [file, vec![0; plain.len()]].concat();
    let mut files =
        Vec::from([1, 2, 3].map(|it| (format!("version {it}"), padded(compressed(&plain, it, 1)))));
    files.push(("version 1 with zlib".into(), padded(compressed(&plain, 1, 0))));
    files.push(("a wrong hash".into(), Object(compressed(&plain, 2, 1)).put(16, (0, 8), 1).0));
    files.push(("a wrong payload".into(), Object(compressed(&plain, 2, 1)).put(24, (0, 4), 1).0));
    assert_errors_are_failures(&files, |release, file| {
        !Verifier::new().rocm(release).check_all(file).iter().all(|report| report.is_ok())
    });
}

#[test]
fn we_open_a_bundle_ourselves_so_its_version_never_stops_our_own_load() {
    let (file, verifier) = (
        compressed(&bundle(&[("gfx90a", &Object::sample().0)]), 3, 1),
        Verifier::new().rocm(Rocm::new(6, 1)),
    );
    assert_eq!(rules(&findings(&verifier.check_all(&file))), [Rule::RUNTIME_TOO_OLD]);
    assert!(verifier.verify_for(scan(&file), "gfx90a".parse().unwrap()).is_ok());
}

/// hipBLASLt ships kernels with each of the two as the larger.
#[test]
fn sizes_that_disagree_are_a_warning() {
    for (key, field) in
        [("1/.group_segment_fixed_size", KD_LDS), ("1/.private_segment_fixed_size", KD_SCRATCH)]
    {
        for (in_descriptor, in_metadata) in [(0, 2048), (32, 16)] {
            let object =
                Object::sample().in_descriptor("reverse", field, in_descriptor).set(key, in_metadata).0;
            let report = Verifier::new().check(&object);
            assert_eq!((report.error_count(), report.warning_count()), (0, 1), "{report}");
        }
    }
}

#[test]
#[ignore = "needs llvm-mc"]
fn metadata_that_leaves_code_with_no_lds_is_an_error_in_a_file() {
    let unused = source("assembly.s")
        .replace("amdhsa_group_segment_fixed_size 0", "amdhsa_group_segment_fixed_size 64");
    let used = unused.replace("s_endpgm", "ds_write_b32 v0, v1\ns_endpgm");
    let [unused, used] = [unused, used].map(|code| assemble(&code, "gfx90a").unwrap());
    assert_eq!([&unused, &used].map(|object| Verifier::new().check(object).is_ok()), [true, false]);
    assert!(Verifier::new().verify(&used).is_ok());
}

#[test]
fn what_only_hip_fails_on_does_not_stop_a_plain_hsa_program() {
    let object = Object::sample().set("1/.symbol", "nothing.kd").0;
    assert!(Validator::new(Verifier::new()).verifier(Caller::Hip).verify(&object).is_err());
    assert!(Validator::new(Verifier::new()).verifier(Caller::PlainHsa).verify(&object).is_ok());
}

#[test]
fn in_anothers_program_a_kernels_own_error_waits_for_its_launch() {
    let object = Object::sample().descriptor_bits("reverse", KD_RSRC2, 1, 5, 0).0;
    assert!(Verifier::new().machine_code(false).verify(&object).is_err());
    let verified =
        Validator::new(Verifier::new().machine_code(false)).verifier(Caller::Hip).verify(&object).unwrap();
    let at_launch = |name| rules(verified.check_code(&verified.kernel(name).unwrap()).findings());
    assert_eq!([at_launch("saxpy"), at_launch("reverse")], [vec![], vec![Rule::USER_SGPR_COUNT_INVALID]]);
}

#[test]
fn what_shipped_code_does_and_no_runtime_minds_is_no_finding() {
    let no_arguments = Object::sample().set("0/.args", list::<u8>([])).set("0/.kernarg_segment_size", 0);
    let from_gcc = no_arguments.in_descriptor("saxpy", KD_KERNARG, 0).set("0/.kernarg_segment_align", 0);
    for object in
        [from_gcc, Object::sample().remove("amdhsa.target"), Object::sample().set("amdhsa.version/1", 0)]
    {
        assert_eq!(Verifier::new().machine_code(false).deny_warnings().check(&object.0).findings(), []);
    }
}
