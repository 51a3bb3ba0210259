//! Links in a directory, and the kpack archives that the environment names.

use std::os::unix::fs::symlink;

use hsa_loader::scan_path;

use crate::support::archive::{kpack, split_library};
use crate::support::assert_mentions;
use crate::support::command::{Folder, Ran, command};
use crate::support::object::Object;

fn found_with(links: &[(&str, &str)]) -> Vec<String> {
    let code = Object::sample().0;
    let folder = Folder::with(&[("in/lib/a.co", &code), ("out/b.co", &code), ("out/sub/c.co", &code)]);
    links.iter().for_each(|(link, target)| symlink(target, folder.0.path().join(link)).unwrap());
    let found = scan_path(folder.0.path().join("in")).unwrap().map(|found| match found {
        Ok(entry) => entry.within()[0].clone(),
        Err(damage) => format!("{} {}", damage.within()[0], damage.finding().rule()),
    });
    found.collect()
}

#[test]
fn each_file_is_read_once_however_many_links_lead_to_it() {
    assert_eq!(
        found_with(&[("in/lib64", "lib"), ("in/lib/self", "."), ("in/lib/b.co", "a.co")]),
        ["lib/a.co"]
    );
    let twice = [("in/x", "../out"), ("in/y", "../out"), ("in/z", "../out/sub"), ("out/back", "../in")];
    assert_eq!(found_with(&twice), ["lib/a.co", "x/b.co", "x/sub/c.co"]);
    let parts_first = [("in/x", "../out/sub"), ("in/y", "../out/b.co"), ("in/z", "../out")];
    assert_eq!(found_with(&parts_first), ["lib/a.co", "x/c.co", "y"]);
    assert_eq!(
        found_with(&[("in/x", "../out/sub"), ("out/sub/up", "..")]),
        ["lib/a.co", "x/c.co", "x/up/b.co"]
    );
}

#[test]
fn a_kernel_file_counts_in_each_folder_that_links_to_it() {
    assert_eq!(found_with(&[("in/b.co", "lib/a.co"), ("in/other", "lib/a.co")]), ["b.co", "lib/a.co"]);
}

#[test]
fn a_link_is_named_if_it_leads_above_the_input_or_should_lead_to_code() {
    let links = [("in/up", ".."), ("in/libk.so", "nothing"), ("in/README", "nothing"), ("in/k.co", "k.co")];
    assert_eq!(
        found_with(&links),
        ["k.co kernel-file-unusable", "lib/a.co", "libk.so kernel-file-unusable", "up container-unsupported"]
    );
}

/// As kpack's loader does: the first variable replaces a library's search paths, and the second adds to them.
#[test]
fn the_environment_names_a_librarys_kpack_archives() {
    let installed = split_library(&[("gfx90a", &[0, 1])]);
    let elsewhere = Folder::with(&[("k.kpack", &kpack("gfx90a:xnack+", &[0, 1], true))]);
    let (other, own) = (elsewhere.0.path().join("k.kpack"), installed.0.path().join(".kpack/k_gfx90a.kpack"));
    let both = std::env::join_paths([&other, &own]).unwrap();
    for input in ["lib/libk.so", "."] {
        let run = |variable: &str, value: &std::ffi::OsStr, flags: &str| {
            let mut verify = command(["verify", input].into_iter().chain(flags.split_whitespace()));
            Ran::of(verify.env(variable, value).current_dir(&installed.0))
        };
        for (variable, value, objects) in [
            ("ROCM_KPACK_PATH", "".as_ref(), 2),
            ("ROCM_KPACK_PATH", other.as_os_str(), 2),
            ("ROCM_KPACK_PATH", &both, 4),
            ("ROCM_KPACK_PATH_PREFIX", other.as_os_str(), 4),
        ] {
            assert_eq!(run(variable, value, "--format json").json()["summary"]["objects"], objects);
        }
        assert_eq!(run("ROCM_KPACK_PATH", own.as_os_str(), "--target gfx90a:xnack-").code, 0);
        assert_eq!(run("ROCM_KPACK_PATH", other.as_os_str(), "--target gfx90a:xnack-").code, 1);
        let folder = run("ROCM_KPACK_PATH", elsewhere.0.path().as_os_str(), "--target gfx90a");
        assert_mentions(&folder.stdout, &["kpack-archive-missing", "ROCM_KPACK_PATH", "not their folder"]);
        assert_eq!(folder.code, 1);
    }
}
