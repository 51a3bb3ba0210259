//! Edited objects before everything that reads them: LLVM's tools and verifier, comgr, ROCr and HIP.

use std::fs;
use std::process::Command;

use hsa_loader::{Capability, Editor, Launch, Pointer, Verifier};

use super::comgr::assert_comgr_reads;
use super::{bare_fill, crowded_fill, edit, fill_metadata, try_fix};
use crate::support::bundle::{HOST, bundle, compressed};
use crate::support::command::Ran;
use crate::support::gpu::*;
use crate::support::hip::launch_with_hip;
use crate::support::launch::{PATIENCE, dispatch, load_for_made_up_pointers};
use crate::support::object::*;
use crate::support::tools::llvm_oracle;
use crate::support::tools::{build, run, source};
use crate::support::{assert_mentions, project_file};

const LDS: &str = "amdhsa.kernels[fill].group_segment_fixed_size";
const LDS_BYTES: u32 = 768;

/// Each has `fill(float *, float)` for gfx90a with its LDS raised. Version 4 is the newest that HIP 5.2 takes.
fn edited_objects() -> Vec<(&'static str, Object)> {
    let code = b"kernel void fill(global float *out, float value) { *out = value; }";
    let compile =
        "clang-22 --target=amdgcn-amd-amdhsa -mcpu=gfx90a -mcode-object-version=4 -nogpulib -O2 -c in.cl";
    let assemble = "llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu=gfx90a -filetype=obj in.s -o";
    let other = source("assembly.s").replace("code_object_version 5", "code_object_version 4");
    let link = |flags: &str| {
        let lines =
            [compile, &format!("{assemble} other.o"), &format!("ld.lld-22 -shared {flags} in.o -o out")];
        Object(build(&[("in.cl", code), ("in.s", other.as_bytes())], &lines).unwrap())
    };
    let grown =
        |object: &Object, bytes| edit(&object.0, |editor| editor.add("vendor.text", "x".repeat(bytes)));
    let attached = |object: &Object| edit(&object.0, |editor| editor.attach(&fill_metadata(&object.0)));
    let fixed = |object: &Object| Object(try_fix(&object.0).unwrap().into_bytes());
    let (compiled, with_build_id, bare) = (link(""), link("--build-id"), bare_fill());

    let fill = fs::read(project_file("examples/fill.s")).unwrap();
    let unlinked = build(&[("in.s", &fill)], &[&format!("{assemble} out")]).unwrap();
    let for_the_linker = Verifier::new().capability(Capability::Relocatable);
    let unlinked =
        Editor::new(&unlinked).unwrap().attach(&fill_metadata(&unlinked)).unwrap().finish(&for_the_linker);
    let linked_later =
        build(&[("in.o", unlinked.unwrap().bytes())], &["ld.lld-22 -shared in.o -o out"]).unwrap();
    let copied = |object: Object| {
        Object(build(&[("in", &object.0)], &["llvm-objcopy-22 --strip-debug in out"]).unwrap())
    };
    let cases = [
        ("shrunk", edit(&compiled.0, |editor| editor.erase("amdhsa.kernels[0].language"))),
        ("grown", grown(&compiled, 100)),
        ("grown by 1 MB", grown(&compiled, 1 << 20)),
        ("grown, then copied by objcopy", copied(grown(&compiled, 100))),
        (
            "shrunk beside a build id",
            edit(&with_build_id.0, |editor| editor.erase("amdhsa.kernels[0].language")),
        ),
        ("grown beside a build id", grown(&with_build_id, 100)),
        ("coerced", fixed(&compiled.clone().set("0/.args/1/.size", "0x4"))),
        ("merged from two versions", fixed(&link("other.o"))),
        ("attached", attached(&bare)),
        ("attached with no header to spare", attached(&crowded_fill())),
        ("attached before linking", Object(linked_later)),
    ];
    cases
        .into_iter()
        .map(|(name, object)| (name, edit(&object.0, |editor| editor.set(LDS, LDS_BYTES))))
        .collect()
}

#[test]
#[ignore = "needs LLVM"]
fn llvm_reads_and_verifies_edited_objects() {
    let (folder, objects) = (tempfile::tempdir().unwrap(), edited_objects());
    for (index, (name, object)) in objects.iter().enumerate() {
        let file = folder.path().join("object");
        fs::write(&file, &object.0).unwrap();
        fs::write(folder.path().join(index.to_string()), object.note()).unwrap();
        let ran = Ran::of(Command::new("llvm-readelf-22").arg("--all").arg(file));
        assert_eq!(
            (ran.code, &*ran.stderr, ran.stdout.matches("amdhsa.kernels:").count()),
            (0, "", 1),
            "{name}"
        );
        assert_mentions(&ran.stdout, &[&format!(".group_segment_fixed_size: {LDS_BYTES}")]);
        assert_eq!(ran.stdout.contains("Build ID: "), name.ends_with("build id"), "{name}");
        assert_eq!(ran.stdout.contains(&"x".repeat(1 << 20)), name.ends_with("1 MB"), "{name}");
    }
    let verdicts = run(llvm_oracle().arg("verify").arg(folder.path()).arg(objects.len().to_string()));
    assert_eq!(verdicts, "1 1\n".repeat(objects.len()));
}

/// Launches `fill` through HIP's module API and through ROCr, and checks what reaches the GPU.
fn assert_dispatches(rocr: Rocr, name: &str, file: &[u8]) {
    let (address, value) = (0x7000_1234_5600_u64, 2.5_f32);
    let arguments = [address.to_le_bytes().to_vec(), value.to_le_bytes().to_vec()];
    let through_hip = launch_with_hip(rocr, file, "fill", [[64, 1, 1]; 2], 0, &arguments);
    let device = device();
    let (queue, kernel) =
        (device.queue().unwrap(), load_for_made_up_pointers(&device, file).kernel("fill").unwrap());
    dispatch(&queue, &kernel, Launch::blocks([1], [64]), &[&Pointer(address), &value])
        .unwrap()
        .wait(PATIENCE)
        .unwrap();
    for arrived in [through_hip, arrived().pop().unwrap()] {
        assert_eq!(arrived.kernarg[..12], arguments.concat(), "{name}");
        assert_eq!(
            [&arrived.packet[28..32], &arrived.descriptor[..4]],
            [LDS_BYTES.to_le_bytes(); 2],
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs LLVM, HIP and ROCr"]
fn comgr_reads_edited_objects_and_the_runtimes_dispatch_them() {
    on_simulated("gfx90a", |rocr| {
        let objects = edited_objects();
        for (name, object) in &objects {
            println!("{name}");
            assert_comgr_reads(&rocr.folder(), &object.0, &object.metadata());
            assert_dispatches(rocr, name, &object.0);
        }
        let unedited = edit(&objects[0].1.0, |editor| editor.set(LDS, 0));
        let plain = bundle(&[HOST, ("gfx1030", &Object::rdna().0), ("gfx90a", &unedited.0)]);
        // HIP 5.2 reads no compressed bundle.
        let squeezed = (rocr != Rocr::V5_2_3).then(|| compressed(&plain, 2, 1));
        for file in [plain].into_iter().chain(squeezed) {
            let edited =
                edit(&file, |editor| editor.set(LDS, LDS_BYTES)?.add("vendor.text", "x".repeat(1 << 20)));
            assert_dispatches(rocr, "in a bundle", &edited.0);
        }
    });
}
