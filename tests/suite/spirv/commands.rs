//! The commands on SPIR-V, and what clang writes.

use hsa_loader::Verifier;
use serde_json::json;

use super::{HIP_LABEL, check};
use crate::support::bundle::bundle;
use crate::support::command::{Folder, Ran, command};
use crate::support::gpu::Rocr;
use crate::support::tools::{build, source};
use crate::support::{assert_mentions, findings, fixture};

fn files() -> Folder {
    let kernel = super::kernel();
    Folder::with(&[
        ("fat", &bundle(&[("gfx1030", &fixture("gfx1030.hsaco")), (HIP_LABEL, &kernel)])),
        ("portable", &bundle(&[(HIP_LABEL, &kernel)])),
        ("bare", &kernel),
        ("cut", &kernel[..30]),
    ])
}

#[test]
fn verify_takes_the_environment_as_people_write_it() {
    let folder = files();
    for (name, code) in
        [("opencl2.2", 0), (" OpenCL 2.2\r", 0), ("SPIR-V 1.1", 1), ("vulkan1.3", 1), ("metal", 2)]
    {
        let ran = Ran::of(command(["verify", "bare", "--spirv-env", name]).current_dir(&folder.0));
        assert_eq!(ran.code, code, "{name}: {}{}", ran.stdout, ran.stderr);
    }
    let object = &folder.run("verify bare --format json").json()["objects"][0];
    assert_eq!(
        [&object["kind"], &object["target"], &object["kernels"]],
        [&json!("spirv"), &json!(null), &json!(1)]
    );
}

#[test]
fn list_inspect_and_extract_take_a_hip_entry_for_any_device() {
    let folder = files();
    assert_mentions(&folder.run("list fat").stdout, &["\namdgcnspirv  spirv"]);
    let object = &folder.run("list fat --format json").json()["objects"][1];
    assert_eq!([&object["target"], &object["kernels"]], [&json!("amdgcnspirv"), &json!(1)]);
    let kernels = &folder.run("inspect fat --target gfx90a --format json").json()["kernels"];
    assert_eq!(
        [&kernels[0]["name"], &kernels[0]["target"], &kernels[1]],
        [&json!("main"), &object["target"], &json!(null)]
    );
    assert_mentions(&folder.run("extract fat -o out --target gfx90a").stdout, &["wrote 1 object"]);
    assert_eq!(folder.read("out/0001-amdgcnspirv.spv"), folder.read("bare"));
    assert_mentions(&folder.run("inspect cut").stdout, &["spirv-instruction-malformed"]);
}

#[test]
fn without_a_device_load_says_that_spirv_needs_a_compiler() {
    let folder = files();
    for (file, code, text) in
        [("portable", 1, "needs HIP's compiler"), ("bare", 1, "only SPIR-V"), ("fat", 0, "software")]
    {
        let ran = folder.run(&format!("load {file}"));
        assert_eq!(ran.code, code, "{}", ran.stdout);
        assert_mentions(&ran.stdout, &[text]);
    }
}

#[test]
#[ignore = "needs ROCr"]
fn load_says_that_an_entry_needs_hip_unless_there_is_machine_code() {
    let folder = files();
    for (file, device, code, texts) in [
        ("fat", "gfx90a", 1, &["target-missing", "needs HIP's compiler", "--offload-arch=gfx90a"][..]),
        ("portable", "gfx90a", 1, &["target-missing", "needs HIP's compiler"]),
        ("bare", "gfx90a", 1, &["no-device-code", "only SPIR-V"]),
        ("fat", "gfx1030", 0, &["loaded"]),
    ] {
        let ran = Ran::of(Rocr::V6_3_3.simulate(&mut command(["load", file]), device).current_dir(&folder.0));
        assert_eq!(ran.code, code, "{}", ran.stdout);
        assert_mentions(&ran.stdout, texts);
    }
}

#[test]
#[ignore = "needs clang"]
fn what_clang_compiles_passes() {
    let wide = "extern \"C\" __attribute__((global)) void wide(__int128 *p, __bf16 *q) { p[0] += p[1]; q[0] = q[1]; }";
    for (code, flags, kernels) in [(wide, "-O2", 1), (wide, "-O0 -g", 1), ("int host_only;", "-O2", 0)] {
        let line = format!(
            "clang-22 -x hip --cuda-device-only --offload-arch=amdgcnspirv -use-spirv-backend -nogpulib -nogpuinc \
             {flags} -c in.hip -o out"
        );
        // Only an entry that HIP compiles for any device serves this target.
        let verifier = Verifier::new().target("gfx1201".parse().unwrap());
        let reports = verifier.check_all(&build(&[("in.hip", code.as_bytes())], &[&line]).unwrap());
        assert_eq!((findings(&reports), reports[0].kernel_count()), (vec![], kernels));
    }
    for flags in ["-O0", "-O2"] {
        let line = format!("clang-22 --target=spirv64v1.2 -cl-std=CL2.0 {flags} -c in.cl -o out");
        let report =
            check(&build(&[("in.cl", source("images.cl").as_bytes())], &[&line]).unwrap(), "opencl2.2");
        assert_eq!((report.findings(), report.kernel_count()), (&[][..], 3));
    }
}
