//! The table of packages for this machine's GPUs.

use serde_json::json;

use super::{Environment, after_the_remedy, borrowed, headlines};
use crate::support::command::{Folder, Ran, doctor};
use crate::support::gpu::Rocr;
use crate::support::{assert_mentions, side_files};

/// A virtual environment with two distributions. Both have code for gfx1030, and only `wide` for gfx90a.
fn environment() -> Folder {
    let site = "venv/lib/python3.12/site-packages";
    let mut files = vec![("venv/pyvenv.cfg".to_string(), b"home = /usr/bin\n".to_vec())];
    for (name, targets) in [("narrow", &["gfx1030"][..]), ("wide", &["gfx1030", "gfx90a"])] {
        let mut record = String::new();
        for target in targets {
            files.push((format!("{site}/{name}/{target}/k.co"), side_files::kernels(target, ["add", "sum"])));
            record += &format!("{name}/{target}/k.co,,\n");
        }
        files.push((format!("{site}/{name}-1.0.dist-info/RECORD"), record.into()));
    }
    side_files::folder(&files)
}

fn examined(folder: &Folder, gpus: &str, line: &str, environment: Environment) -> Ran {
    let mut command = doctor(Rocr::V7_2_4, gpus, &Vec::from_iter(line.split_whitespace()));
    Ran::of(command.envs(environment.iter().copied()).current_dir(&folder.0))
}

#[test]
#[ignore = "needs ROCr"]
fn the_active_environment_is_judged_for_the_gpus_that_hip_shows() {
    let folder = environment();
    let venv = folder.0.path().join("venv");
    let active = [("VIRTUAL_ENV", venv.to_str().unwrap())];
    let statuses =
        |ran: &Ran| json!([0, 1].map(|row| ran.json()["packages"][row]["targets"][0]["status"].clone()));
    let sound = examined(&folder, "gfx1030", "--format json", &active);
    assert_eq!(
        (sound.code, headlines(&sound.json()), statuses(&sound)),
        (0, vec![], json!(["runs", "runs"]))
    );
    let lacking = examined(&folder, "gfx90a", "--format json", &active);
    assert_eq!((lacking.code, statuses(&lacking)), (1, json!(["missing", "runs"])));
    assert_eq!(examined(&folder, "gfx90a", "--exclude narrow", &active).code, 0);
    assert_eq!(examined(&folder, "gfx90a", "--allow target-missing", &active).code, 0);
    assert_eq!(examined(&folder, "gfx90a", "", &[]).code, 0);
}

#[test]
#[ignore = "needs ROCr"]
fn an_integrated_gpu_with_no_code_is_one_finding_whose_command_hides_it() {
    let folder = environment();
    for (gpus, mask, severity) in [
        ("gfx1036,gfx1030", "0,1", "error"),
        ("gfx1030,gfx1036", "0,1", "warning"),
        ("gfx1030,gfx1036,gfx1030", "1,2", "error"),
    ] {
        let masks = [("ROCR_VISIBLE_DEVICES", mask)];
        let document = examined(&folder, gpus, "venv --format json", &masks).json();
        assert_eq!(headlines(&document), [format!("{severity}[gpu-without-code]")], "{gpus}");
        let again =
            examined(&folder, gpus, "venv --format json", &borrowed(&after_the_remedy(&document, &masks)))
                .json();
        assert_eq!((headlines(&again), &again["gpus"][0]["target"]), (vec![], &json!("gfx1030")));
    }
}

#[test]
#[ignore = "needs ROCr"]
fn an_override_is_offered_where_it_serves_and_blamed_where_it_harms() {
    let (folder, variable) = (environment(), "HSA_OVERRIDE_GFX_VERSION");
    assert_mentions(&examined(&folder, "gfx1031", "venv", &[]).stdout, &["HSA_OVERRIDE_GFX_VERSION=10.3.0"]);
    assert_eq!(examined(&folder, "gfx1031", "venv", &[(variable, "10.3.0")]).code, 0);
    let harmful = examined(&folder, "gfx1030", "venv", &[(variable, "10.3.1")]);
    assert_mentions(&harmful.stdout, &["unset HSA_OVERRIDE_GFX_VERSION if there is code for gfx1030"]);
    let forgotten =
        examined(&folder, "gfx90a", "venv --exclude narrow --format json", &[(variable, "10.3.0")]).json();
    assert_eq!(headlines(&forgotten), ["error[override-unsound]"]);
}

#[test]
#[ignore = "needs ROCr"]
fn a_path_with_no_device_code_is_fine_and_a_missing_one_is_wrong_usage() {
    let folder = Folder::with(&[("plain/a.py", b"pass")]);
    let plain = examined(&folder, "gfx90a", "plain", &[]);
    assert_eq!(plain.code, 0, "{}", plain.stdout);
    assert_mentions(&plain.stdout, &["no device code"]);
    let missing = examined(&folder, "", "nothing", &[]);
    assert_eq!((missing.code, &*missing.stdout), (2, ""));
}

#[test]
#[ignore = "needs ROCr"]
fn an_environment_is_the_same_by_its_interpreter_and_ends_at_condas_stores() {
    let folder = environment();
    let write = |name: &str, bytes: &[u8]| {
        let path = folder.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    };
    write("venv/bin/python", b"");
    let mut inside = doctor(Rocr::V7_2_4, "gfx90a", &["./python", "--no-start"]);
    assert_mentions(&Ran::of(inside.current_dir(folder.0.path().join("venv/bin"))).stdout, &["narrow"]);

    write("base/conda-meta/history", b"");
    for (place, target) in [("envs/other", "gfx1030"), ("pkgs/old", "gfx1030"), ("envs/good", "gfx90a")] {
        write(&format!("base/{place}/k.co"), &side_files::kernels(target, ["add", "sum"]));
    }
    for (paths, code) in [("base", 0), ("base base/envs/good", 0), ("base base/envs/other", 1)] {
        let ran = examined(&folder, "gfx90a", &format!("{paths} --no-start"), &[]);
        assert_eq!(ran.code, code, "{}", ran.stdout);
    }
}

#[test]
#[ignore = "needs ROCr"]
fn a_stale_environment_and_a_pipe_are_not_checked() {
    let folder = Folder::with(&[]);
    assert_eq!(Ran::of(std::process::Command::new("mkfifo").arg(folder.0.path().join("pipe"))).code, 0);
    for (line, why) in [("--no-start", "environment gone"), ("pipe --no-start", "no file and no folder")] {
        let ran = examined(&folder, "gfx90a", line, &[("VIRTUAL_ENV", "gone")]);
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        assert_mentions(&ran.stdout, &[why]);
    }
}

#[test]
#[ignore = "needs ROCr"]
fn a_program_that_may_open_its_backend_is_not_called_fine() {
    let said = examined(&Folder::with(&[]), "gfx90a", "/bin/sh --no-start --format json", &[]).json();
    assert_mentions(&said["not_checked"].to_string(), &["what /bin/sh opens as it runs"]);
    assert!(!said["fine"].to_string().contains("/bin/sh"));
}
