//! Machines that are sound, broken or hard to read.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::process::Command;

use super::{Environment, VISIBLE_GPUS, examined, headlines, listed, shown_by_hip};
use crate::support::assert_mentions;
use crate::support::command::{Folder, Ran, command};
use crate::support::gpu::{RUNTIMES, Rocr, every_gpu};
use crate::support::object::Object;
use crate::support::programs::{built, plain};

const NODES: &str = "sys/devices/virtual/kfd/kfd/topology/nodes";
const KFD: &str = "SIMULATED_KFD";

/// Files that stand in for the machine's, which is no container unless they say so.
struct Root(Folder);

impl Root {
    fn with(files: &[(&str, &str)]) -> Self {
        let root =
            Self(Folder::with(&Vec::from_iter(files.iter().map(|(name, text)| (*name, text.as_bytes())))));
        let markers = [".dockerenv", "run/.containerenv", ".singularity.d"];
        let absent = markers.into_iter().filter(|marker| files.iter().all(|file| file.0 != *marker));
        absent.fold(root, |root, marker| root.linking(marker, "nowhere"))
    }

    fn linking(self, name: &str, target: &str) -> Self {
        let link = self.0.0.path().join(name);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(self.0.0.path().join(target), link).unwrap();
        self
    }

    fn doctor(&self, gpus: &str, environment: Environment) -> Ran {
        let root = [("SIMULATED_ROOT", self.0.0.path().to_str().unwrap())];
        examined(Rocr::V6_3_3, gpus, "", &[environment, &root].concat())
    }
}

#[test]
#[ignore = "needs HIP and gcc"]
fn a_sound_machine_gives_no_finding() {
    let several =
        [(Rocr::V7_2_4, "gfx1201,gfx1036:apu"), (Rocr::V6_3_3, "gfx942,gfx942,gfx942,gfx942,gfx942")];
    for (rocr, gpus) in every_gpu().chain(several) {
        let ran = examined(rocr, gpus, "--format json", &[]);
        let document = ran.json();
        assert_eq!((ran.code, headlines(&document)), (0, vec![]), "{rocr:?} {gpus}: {}", ran.stdout);
        assert_eq!(
            (listed(&document), &document["not_checked"]),
            (shown_by_hip(rocr, gpus, &[]), &serde_json::json!([]))
        );
        assert_mentions(&ran.stdout, &["ROCr starts", rocr.folder().file_name().unwrap().to_str().unwrap()]);
    }
}

/// The GPUs, a variable, the rule, and what `load` calls it.
#[rustfmt::skip]
const BROKEN: &[(&str, (&str, &str), &str, &str)] = &[
    ("gfx90a", (KFD, "absent"), "driver-unavailable", "no-driver"),
    ("gfx90a", (KFD, "not-passed"), "driver-unavailable", "no-driver"),
    ("gfx90a", (KFD, "forbidden"), "device-forbidden", "no-permission"),
    ("gfx90a", (KFD, "wsl"), "wsl-unsupported", "no-driver"),
    ("", (KFD, ""), "device-unavailable", "no-gpu"),
    ("gfx90a:no-render-node", (KFD, ""), "render-node-missing", "no-driver"),
    ("gfx90a:withheld", (KFD, ""), "render-node-missing", "no-driver"),
    ("gfx90a,gfx90a:forbidden", (KFD, ""), "device-forbidden", "no-permission"),
    ("gfx1250", (KFD, ""), "runtime-lacks-gpu", "no-gpu"),
    ("gfx90a", ("HSA_OVERRIDE_GFX_VERSION", "gfx90a"), "override-invalid", "no-gpu"),
    ("gfx90a", ("ROCR_VISIBLE_DEVICES", "1"), "gpus-hidden", "no-gpu"),
    ("gfx90a", ("ROCR_VISIBLE_DEVICES", ",0"), "gpus-hidden", "no-gpu"),
];

#[test]
#[ignore = "needs HIP and gcc"]
fn a_broken_machine_has_one_cause_and_every_command_gives_it() {
    for (rocr, &(gpus, variable, rule, missing)) in
        RUNTIMES.into_iter().flat_map(|it| BROKEN.iter().map(move |row| (it, row)))
    {
        let case = format!("{rocr:?} {gpus} {variable:?}");
        assert_eq!(shown_by_hip(rocr, gpus, &[variable]), [""; 0], "{case}");
        // With no home to hide, the messages are as the others print them.
        let ran =
            examined(rocr, gpus, "--format json", &[variable, ("HOME", "/"), ("USER", ""), ("LOGNAME", "")]);
        assert_eq!(
            (ran.code, headlines(&ran.json())),
            (1, vec![format!("error[{rule}]")]),
            "{case}: {}",
            ran.stdout
        );
        let message = ran.json()["findings"][0]["message"].as_str().unwrap().to_string();
        let start = message.split(" /").next().unwrap();
        for line in ["devices --format json", "load examples/saxpy.hsaco --no-code --format json"] {
            let document =
                Ran::of(rocr.simulate(&mut command(line.split(' ')), gpus).envs([variable])).json();
            assert_eq!(document["missing"], missing, "{case}");
            assert_mentions(document["reason"].as_str().unwrap(), &[start]);
        }
    }
}

#[test]
#[ignore = "needs HIP and gcc"]
fn run_names_the_cause_whether_or_not_rocr_starts() {
    let rocr = Rocr::V6_3_3;
    for (gpus, environment, says) in [
        ("gfx90a", &[(KFD, "forbidden")][..], "no permission to open /dev/kfd"),
        ("gfx90a", &[("HSA_OVERRIDE_GFX_VERSION", "gfx90a")], "`export HSA_OVERRIDE_GFX_VERSION=9.0.10`"),
        (
            "gfx90a,gfx90a",
            &[("ROCR_VISIBLE_DEVICES", "1"), ("HIP_VISIBLE_DEVICES", "1")],
            "`unset HIP_VISIBLE_DEVICES`",
        ),
        ("gfx90a:no-render-node", &[], "there is no /dev/dri/renderD128"),
        ("gfx950", &[], "does not know gfx950"),
    ] {
        let mut run = Command::new(built().join("hsa-loader"));
        run.args(["run", "--"]).arg(&*VISIBLE_GPUS).arg(rocr.folder().join("libamdhip64.so"));
        let ran = Ran::of(rocr.simulate(&mut run, gpus).envs(environment.iter().copied()));
        assert_eq!(ran.stderr.matches(says).count(), 1, "{}", ran.stderr);
    }
    let script = format!(
        "import ctypes, os; os.environ['HSA_OVERRIDE_GFX_VERSION'] = '9.0.a'; ctypes.CDLL('{}/libamdhip64.so').hipInit(0)",
        rocr.folder().display()
    );
    let mut python = Command::new(built().join("hsa-loader"));
    let ran = Ran::of(rocr.simulate(python.args(["run", "--", "/usr/bin/python3", "-c", &script]), "gfx90a"));
    assert_mentions(&ran.stderr, &["HSA_OVERRIDE_GFX_VERSION=9.0.a is not a version"]);
    let plain = plain(rocr, &Object::sample().0, "", "").env(KFD, "forbidden").observe();
    assert_mentions(&plain.ran.stderr, &["no permission to open /dev/kfd"]);
}

#[test]
#[ignore = "needs ROCr"]
fn an_override_of_another_architecture_is_named_by_devices_and_load() {
    for rocr in RUNTIMES {
        let run = |line: &str| {
            Ran::of(
                rocr.simulate(&mut command(line.split(' ')), "gfx90a")
                    .env("HSA_OVERRIDE_GFX_VERSION", "10.3.0"),
            )
        };
        assert_mentions(&run("devices").stdout, &["device 0: gfx1030", "error[override-unsound]"]);
        for file in ["examples/saxpy.hsaco", "tests/fixtures/gfx90a.hsaco"] {
            let ran = run(&format!("load {file} --no-code --require-device"));
            assert_eq!((ran.code, ran.stdout.contains("rebuild")), (1, false), "{}", ran.stdout);
            assert_mentions(&ran.stdout, &["`unset HSA_OVERRIDE_GFX_VERSION`"]);
        }
    }
}

#[test]
#[ignore = "needs HIP and gcc"]
fn gpus_that_a_container_was_not_given_are_not_counted() {
    let gpus = "gfx1030:withheld,gfx1031:no-render-node,gfx1032,gfx1034";
    let environment = [("HSA_OVERRIDE_GFX_VERSION_2", "10.3.0"), ("ROCR_VISIBLE_DEVICES", "1,0")];
    for rocr in [Rocr::V6_3_3, Rocr::V7_2_4] {
        let document = examined(rocr, gpus, "--no-start --format json", &environment).json();
        assert_eq!(
            (headlines(&document), listed(&document)),
            (vec![], shown_by_hip(rocr, gpus, &environment))
        );
        assert_eq!(listed(&document).len(), 2);
    }
}

#[test]
#[ignore = "needs ROCr"]
fn a_runtime_that_aborts_or_hangs_is_a_finding() {
    for rocr in [Rocr::V6_3_3, Rocr::V7_2_4] {
        for (access, flags, says) in
            [("aborts", "", "SIGABRT"), ("hangs", "--wait 0.5", "hangs as it starts")]
        {
            let ran = examined(rocr, "gfx90a", flags, &[(KFD, access)]);
            assert_eq!(ran.code, 1);
            assert_mentions(&ran.stdout, &["error[runtime-start-failed]", says, "will see no GPUs; 1 error"]);
        }
    }
    let environment = [(KFD, "aborts"), ("HSA_OVERRIDE_GFX_VERSION", "10.3.0")];
    assert_eq!(examined(Rocr::V6_3_3, "gfx90a", "--allow override-unsound", &environment).code, 1);
    let wedged = examined(Rocr::V6_3_3, "gfx90a", "--wait 0.5", &[(KFD, "wedged")]);
    assert_mentions(&wedged.stdout, &["opening /dev/kfd gives no answer within", "1 error"]);
}

#[test]
#[ignore = "needs ROCr"]
fn the_remedy_fits_the_container_and_the_reason_for_a_missing_module() {
    for (files, access, says) in [
        (&[(".dockerenv", "")][..], "not-passed", "`docker run --device /dev/kfd --device /dev/dri …`"),
        (&[("run/.containerenv", "")], "not-passed", "`podman run --device /dev/kfd"),
        (&[("proc/cmdline", "ro quiet")], "absent", "`sudo modprobe amdgpu`"),
        (
            &[("proc/cmdline", "ro modprobe.blacklist=nouveau,amdgpu\n")],
            "absent",
            "take `modprobe.blacklist=nouveau,amdgpu` off",
        ),
        (
            &[("conf/a.conf", "blacklist  amdgpu\n"), ("proc/cmdline", "")],
            "absent",
            "out of /etc/modprobe.d/a.conf",
        ),
        (
            &[(
                "sys/bus/pci/devices/0000:03:00.0/uevent",
                "DRIVER=vfio-pci\nPCI_CLASS=30000\nPCI_ID=1002:744C\n",
            )],
            "absent",
            "driverctl",
        ),
    ] {
        let ran = Root::with(files).linking("etc/modprobe.d", "conf").doctor("gfx90a", &[(KFD, access)]);
        assert_mentions(&ran.stdout, &["error[driver-unavailable]", says, "1 error"]);
    }
    let display = [("bus/0000:01:00.0/uevent", "PCI_CLASS=30000\nPCI_ID=1002:515E\n")];
    let server = Root::with(&display).linking("sys/bus/pci/devices", "bus").doctor("gfx90a", &[]);
    assert_mentions(&server.stdout, &["no errors, no warnings"]);
}

#[test]
#[ignore = "needs ROCr and root"]
fn as_root_the_remedy_for_a_refusal_names_the_files_own_group() {
    for (members, marker, mode, says) in [
        ("", "other", 0o660, "`sudo usermod -aG gpu-users $USER`"),
        ("x,someone", "other", 0o660, "`newgrp gpu-users`"),
        ("", ".dockerenv", 0o660, "`docker run --group-add 4321 …`"),
        ("", "other", 0o600, "chmod g+rw /dev/kfd"),
    ] {
        let root = Root::with(&[
            ("dev/kfd", ""),
            ("etc/group", &format!("gpu-users:x:4321:{members}\n")),
            (marker, ""),
        ]);
        let file = root.0.0.path().join("dev/kfd");
        chown(&file, None, Some(4321))
            .and_then(|()| fs::set_permissions(&file, Permissions::from_mode(mode)))
            .unwrap();
        let ran = root.doctor("gfx90a", &[(KFD, "forbidden"), ("USER", "someone")]);
        assert_mentions(&ran.stdout, &["error[device-forbidden]", says]);
    }
}

#[test]
#[ignore = "needs ROCr"]
fn what_cannot_be_read_is_said_and_not_guessed() {
    let [properties, link] = ["properties", "io_links/0/properties"].map(|name| format!("{NODES}/1/{name}"));
    for name in [NODES, &properties, &link, "sys/bus/pci/devices"] {
        // A link to nowhere is missing, and one to itself cannot be read.
        for target in ["nowhere", name] {
            let root = Root::with(&[]).linking(name, target);
            let environment = [("SIMULATED_ROOT", root.0.0.path().to_str().unwrap())];
            let document = examined(Rocr::V6_3_3, "gfx90a", "--no-start --format json", &environment).json();
            assert_eq!(headlines(&document), [""; 0], "{name}");
            assert_mentions(&document["not_checked"].to_string(), &[&format!("/{name} cannot be read")]);
            assert_eq!(document["gpus"].is_null(), name == NODES || name == properties, "{name}");
        }
    }
    let garbled =
        Root::with(&[(&properties, "simd_count 4\n\u{1b}gfx_target_version x")]).doctor("gfx90a", &[]);
    assert_mentions(&garbled.stdout, &["1/properties gives no gfx_target_version"]);
}

#[test]
#[ignore = "needs ROCr"]
fn a_rocr_that_can_use_wsl_is_told_how() {
    let said = |environment| examined(Rocr::V7_2_4, "gfx1100", "", environment).stdout;
    let posing = said(&[(KFD, "wsl"), ("HSA_OVERRIDE_GFX_VERSION", "11.0.0")]);
    assert_mentions(&posing, &["not checked: whether HSA_OVERRIDE_GFX_VERSION=11.0.0 suits"]);
    assert_mentions(&said(&[(KFD, "wsl")]), &["`export HSA_ENABLE_DXG_DETECTION=1`", "1 error"]);
    assert_mentions(
        &said(&[(KFD, "wsl"), ("HSA_ENABLE_DXG_DETECTION", "1")]),
        &["install librocdxg", "1 error"],
    );
}
