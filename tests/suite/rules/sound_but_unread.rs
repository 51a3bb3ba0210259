//! What each command does with a sound file when the system will not let it be read.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use hsa_loader::{Rule, Verifier, scan_path};

use crate::support::archive::library_with_kpack_reference;
use crate::support::bundle::bundle_of_64_mib;
use crate::support::command::{Folder, Ran, unreadable_file};
use crate::support::object::Object;
use crate::support::tools::run;
use crate::support::{assert_mentions, findings, rules};

const LAUNCH: &str = "--kernel saxpy --target gfx90a --blocks 1 --block 64";

#[test]
fn an_unreadable_file_in_a_directory_ends_every_command_alike_and_hides_nothing() {
    let folder = Folder::with(&[("in/sound", &Object::sample().0)]);
    let lines = ["verify in", "list in", "inspect in", "load in", &format!("check-launch in {LAUNCH}")];
    assert_eq!(lines.map(|line| folder.run(line).code), [0; 5]);
    unreadable_file(&folder, "in/closed");
    for line in lines {
        let ran = folder.run(line);
        assert_eq!(ran.code, 2, "{line}");
        assert_mentions(&ran.stderr, &["cannot read in/closed"]);
    }
    assert_mentions(&folder.run("list in").stdout, &["in/sound", "error[file-unreadable]"]);
    let allowed = folder.run("verify in --allow file-unreadable --format json");
    assert_eq!((allowed.code, &allowed.json()["not_opened"][0]["source"]), (0, &"in/closed".into()));
    for line in ["verify in", "verify in/closed in/sound", "verify in/sound absent"] {
        let ran = folder.run(&format!("{line} --target gfx942"));
        assert_eq!(ran.code, 2);
        assert_mentions(&ran.stdout, &["error[file-unreadable]", "error[target-missing]"]);
    }
    let verifier = Verifier::new().allow(Rule::CONTAINER_DAMAGED);
    let reports = verifier.check_scan(scan_path(folder.0.path()).unwrap());
    assert_eq!(rules(&findings(&reports)), [Rule::FILE_UNREADABLE]);
}

#[test]
fn so_does_a_folder_that_cannot_be_listed() {
    let folder = Folder::with(&[("in/sound", &Object::sample().0), ("in/closed/hidden", b"")]);
    let permit =
        |name, mode| fs::set_permissions(folder.0.path().join(name), Permissions::from_mode(mode)).unwrap();
    // Root may list anything, and another user may not reach the build folder.
    let program = folder.0.path().join("hsa-loader");
    run(Command::new("cp").arg(env!("CARGO_BIN_EXE_hsa-loader")).arg(&program));
    let mut verify = Command::new(program);
    if rustix::process::geteuid().is_root() {
        verify.uid(65534);
    }
    permit("", 0o755);
    permit("in/closed", 0);
    let ran = Ran::of(verify.args(["verify", "in", "--format", "json"]).current_dir(&folder.0));
    permit("in/closed", 0o755);
    assert_eq!((ran.code, &ran.json()["summary"]["objects"]), (2, &1.into()));
    assert_eq!(ran.json()["findings"][0]["rule"], Rule::FILE_UNREADABLE.name());
}

#[test]
fn so_does_an_archive_that_a_library_refers_to() {
    let folder = Folder::with(&[("lib/libk.so", &library_with_kpack_reference()), (".kpack/notes", b"")]);
    unreadable_file(&folder, ".kpack/k_gfx90a.kpack");
    let ran = folder.run("verify lib/libk.so");
    assert_eq!(ran.code, 2, "{}", ran.stdout);
    assert_mentions(&ran.stderr, &["cannot read /proc/"]);
}

#[test]
fn a_lack_of_memory_is_not_called_damage() {
    let folder = Folder::with(&[("file", &bundle_of_64_mib())]);
    for line in ["verify file", &format!("check-launch file {LAUNCH}")] {
        let run = |megabytes| folder.run_capped(&format!("{line} --format json"), megabytes);
        let (short, enough) = (run(40), run(200));
        assert_eq!((short.code, enough.code), (1, 0), "{}{}", short.stdout, enough.stdout);
        assert_eq!(short.json()["summary"]["errors"], 1);
        assert_eq!(short.json()["findings"][0]["rule"], Rule::OUT_OF_MEMORY.name());
    }
}
