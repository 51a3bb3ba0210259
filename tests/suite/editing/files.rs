//! What a command that writes a file leaves of the one that was there, and of its own work.

use std::fs::{self, Metadata, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::fs::{XattrFlags, getxattr, setxattr};

use crate::support::assert_mentions;
use crate::support::bundle::bundle;
use crate::support::command::{Folder, Ran, command};
use crate::support::object::Object;

const NOBODY: u32 = 65534;
/// Version 2, with `CAP_NET_RAW` permitted and effective.
const CAPABILITY: [u8; 20] = [1, 0, 0, 2, 0, 0x20, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];

/// A folder, and the path of an object in it that `fix` changes.
fn with_untyped() -> (Folder, PathBuf) {
    let folder = Folder::with(&[("in", &Object::sample().set("0/.wavefront_size", "64").0)]);
    let path = folder.0.path().join("in");
    (folder, path)
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn attribute(path: &Path, name: &str) -> Option<Vec<u8>> {
    let mut value = [0; 256];
    getxattr(path, name, &mut value[..]).ok().map(|size| value[..size].into())
}

/// The owner, one more user, the group, the mask and the others, as the kernel stores them.
fn access_list() -> Vec<u8> {
    let entries =
        [(1_u16, 7_u16, u32::MAX), (2, 5, 1234), (4, 5, u32::MAX), (16, 5, u32::MAX), (32, 0, u32::MAX)];
    let entry = |(tag, rights, id): (u16, u16, u32)| {
        [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat()
    };
    [2, 0, 0, 0].into_iter().chain(entries.into_iter().flat_map(entry)).collect()
}

fn ownership(path: &Path) -> (u32, u32, u32) {
    let about = path.metadata().unwrap();
    (about.uid(), about.gid(), about.mode() & 0o7777)
}

#[test]
#[ignore = "needs root"]
fn as_root_the_owner_the_mode_and_the_attributes_stay() {
    for line in ["fix in -o in", "edit in -o in --non-strict --set a=1"] {
        let (folder, path) = with_untyped();
        let old = folder.read("in");
        chown(&path, Some(NOBODY), Some(NOBODY - 1)).unwrap();
        set_mode(&path, 0o6750);
        let attributes = [
            ("user.origin", b"here".into()),
            ("security.capability", CAPABILITY.into()),
            ("system.posix_acl_access", access_list()),
        ];
        attributes
            .iter()
            .for_each(|(name, value)| setxattr(&path, *name, value, XattrFlags::empty()).unwrap());
        assert_eq!(folder.run(line).code, 0);
        assert_ne!(folder.read("in"), old);
        assert_eq!(ownership(&path), (NOBODY, NOBODY - 1, 0o6750));
        attributes
            .into_iter()
            .for_each(|(name, value)| assert_eq!(attribute(&path, name), Some(value), "{name}"));
    }
}

#[test]
fn a_file_gains_no_access_list_from_its_folder() {
    let (folder, path) = with_untyped();
    setxattr(folder.0.path(), "system.posix_acl_default", &access_list(), XattrFlags::empty()).unwrap();
    assert_eq!(folder.run("fix in -o in").code, 0);
    assert_eq!(attribute(&path, "system.posix_acl_access"), None);
}

#[test]
#[ignore = "needs root"]
fn as_root_another_user_writes_into_the_file_or_is_refused() {
    for (folder_mode, mode, is_linked, refusal) in [
        (0o777, 0o666, false, None),
        (0o755, 0o666, false, None),
        (0o777, 0o644, false, Some("Permission denied")),
        (0o777, 0o4777, false, Some("privileges")),
        (0o777, 0o666, true, Some("hard links")),
    ] {
        let (folder, path) = with_untyped();
        let (old, own_copy) = (folder.read("in"), folder.0.path().join("hsa-loader"));
        // A copy made by this process could be open for writing in another test's child.
        assert!(
            Command::new("cp")
                .arg(env!("CARGO_BIN_EXE_hsa-loader"))
                .arg(&own_copy)
                .status()
                .unwrap()
                .success()
        );
        set_mode(folder.0.path(), folder_mode);
        set_mode(&path, mode);
        if is_linked {
            fs::hard_link(&path, folder.0.path().join("other")).unwrap();
        }
        let mut fix = Command::new(own_copy);
        let ran = Ran::of(fix.args(["fix", "in", "-o", "in"]).current_dir(&folder.0).uid(NOBODY).gid(NOBODY));
        assert_eq!(
            (ran.code == 0, folder.read("in") == old),
            (refusal.is_none(), refusal.is_some()),
            "{}",
            ran.stderr
        );
        assert_mentions(&ran.stderr, refusal.as_slice());
        assert_eq!(ownership(&path), (0, 0, mode));
        assert!(refusal.is_some() || folder.run("verify in").code == 0);
    }
}

#[test]
fn what_has_not_changed_is_not_written() {
    let folder = Folder::with(&[("in", &Object::sample().0)]);
    for (line, output) in [
        ("fix in -o in", "in"),
        ("edit in -o edited --set a=1", "edited"),
        ("extract in -o out", "out/0000-gfx90a.hsaco"),
        ("verify in --dump out", "out/0000-gfx90a.before.json"),
    ] {
        let identity = |about: Metadata| (about.ino(), about.modified().unwrap());
        folder.run(line);
        let file = fs::File::open(folder.0.path().join(output)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        assert_eq!(folder.run(line).code, 0);
        let now = folder.0.path().join(output).metadata().unwrap();
        assert_eq!(identity(now), (file.metadata().unwrap().ino(), std::time::UNIX_EPOCH), "{line}");
    }
    assert_mentions(&folder.run("fix in -o in").stdout, &["left as it is"]);
}

#[test]
fn other_hard_links_keep_the_old_contents_and_the_user_is_told() {
    let (folder, path) = with_untyped();
    fs::hard_link(path, folder.0.path().join("backup")).unwrap();
    assert_mentions(&folder.run("fix in -o in").stderr, &["1 other hard link"]);
    assert_eq!([folder.run("verify in").code, folder.run("verify backup").code], [0, 1]);
}

#[test]
fn a_link_is_followed_only_where_the_user_named_it() {
    let folder = Folder::with(&[("in", &Object::sample().0), ("kept", b"kept")]);
    let [link, generated] = ["link", "0000-gfx90a.hsaco"].map(|name| folder.0.path().join(name));
    symlink("not-yet", &link).unwrap();
    symlink("kept", &generated).unwrap();
    assert_eq!([folder.run("fix in -o link").code, folder.run("extract in -o .").code], [0, 0]);
    assert!(link.is_symlink() && !generated.is_symlink());
    assert_eq!((folder.read("not-yet"), folder.read("kept")), (Object::sample().0, b"kept".into()));
}

#[test]
fn extracted_and_dumped_files_keep_the_mode_of_those_they_replace() {
    let names = ["0000-gfx90a.hsaco", "0000-gfx90a.before.json"];
    let folder = Folder::with(&[("in", &Object::sample().0), (names[0], b""), (names[1], b"")]);
    for (name, line) in names.into_iter().zip(["extract in -o .", "verify in --dump ."]) {
        let path = folder.0.path().join(name);
        set_mode(&path, 0o604);
        folder.run(line);
        assert!(ownership(&path).2 == 0o604 && !folder.read(name).is_empty(), "{line}");
    }
}

#[test]
fn a_killed_command_leaves_only_whole_files() {
    let object = Object::sample().0;
    let many = bundle(&vec![("gfx90a", &object[..]); 500]);
    for line in ["extract many -o out", "verify many --dump out"] {
        let folder = Folder::with(&[("many", &many)]);
        let out = folder.0.path().join("out");
        let mut child =
            command(line.split(' ')).current_dir(&folder.0).stdout(Stdio::null()).spawn().unwrap();
        while !fs::read_dir(&out).is_ok_and(|mut files| files.next().is_some()) {
            assert!(child.try_wait().unwrap().is_none() || out.exists());
        }
        child.kill().unwrap();
        assert!(child.wait().is_ok_and(|status| status.success() || status.signal() == Some(libc::SIGKILL)));
        for file in fs::read_dir(out).unwrap().map(Result::unwrap) {
            let (name, bytes) = (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap());
            assert!(name.starts_with('0') && (bytes == object || bytes.ends_with(b"\n}\n")), "{name}");
        }
    }
}
