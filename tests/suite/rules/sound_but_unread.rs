//! The cases of the rules that a sound file breaks when the system will not let it be read.

use std::os::unix::fs::symlink;

use hsa_loader::{Rule, Verifier, scan_path};

use crate::support::archive::library_with_kpack_reference;
use crate::support::bundle::{bundle, compressed};
use crate::support::command::Folder;
use crate::support::object::Object;
use crate::support::{assert_mentions, findings, rules};

pub(super) const RULES: [Rule; 2] = [Rule::FILE_UNREADABLE, Rule::OUT_OF_MEMORY];

const LAUNCH: &str = "--kernel saxpy --target gfx90a --blocks 1 --block 64";

/// Permissions do not stop root. This is a regular file whose first page nobody can read.
fn add_unreadable(folder: &Folder, name: &str) {
    symlink("/proc/self/mem", folder.0.path().join(name)).unwrap();
}

#[test]
fn an_unreadable_file_in_a_directory_ends_every_command_alike() {
    let folder = Folder::with(&[("in/sound", &Object::sample().0)]);
    let lines = ["verify in", "list in", "inspect in", "load in", &format!("check-launch in {LAUNCH}")];
    assert_eq!(lines.map(|line| folder.run(line).code), [0; 5]);
    add_unreadable(&folder, "in/closed");
    for line in lines {
        let ran = folder.run(line);
        assert_eq!(ran.code, 2, "{line}");
        assert_mentions(&ran.stderr, &["cannot read in/closed"]);
    }
    let verifier = Verifier::new().allow(Rule::CONTAINER_DAMAGED);
    let reports = verifier.check_scan(scan_path(folder.0.path()).unwrap());
    assert_eq!(rules(&findings(&reports)), [Rule::FILE_UNREADABLE]);
}

#[test]
fn so_does_an_archive_that_a_library_refers_to() {
    let folder = Folder::with(&[("lib/libk.so", &library_with_kpack_reference()), (".kpack/notes", b"")]);
    add_unreadable(&folder, ".kpack/k_gfx90a.kpack");
    let ran = folder.run("verify lib/libk.so");
    assert_eq!(ran.code, 2, "{}", ran.stdout);
    assert_mentions(&ran.stderr, &["cannot read /proc/"]);
}

#[test]
fn a_lack_of_memory_is_not_called_damage() {
    let mut padded = bundle(&[("gfx90a", &Object::sample().0)]);
    padded.resize(64 << 20, 0);
    let folder = Folder::with(&[("file", &compressed(&padded, 3, 1))]);
    for line in ["verify file", &format!("check-launch file {LAUNCH}")] {
        let run = |megabytes| folder.run_capped(&format!("{line} --format json"), megabytes);
        let (short, enough) = (run(40), run(200));
        assert_eq!((short.code, enough.code), (1, 0), "{}{}", short.stdout, enough.stdout);
        assert_eq!(short.json()["summary"]["errors"], 1);
        assert_eq!(short.json()["findings"][0]["rule"], Rule::OUT_OF_MEMORY.name());
    }
}
