//! Preloads the interposer, the library that routes a program's HIP calls through the layer.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::escape::shown_path;

pub const INTERPOSER: &str = "libhsa_loader_hip.so";
const SEPARATORS: &[u8] = b" :";

/// Why HIP's calls go unchecked.
pub struct NoInterposer {
    pub cause: String,
    pub help: Option<&'static str>,
}

/// The interposer comes first, so that it sees each call as the program made it, and who made it.
pub fn add_interposer(command: &mut Command, layer: &Path) -> Result<(), NoInterposer> {
    // Tells the interposer, which may be an outer `run`'s, which of the tools is the layer.
    command.env("HSA_LOADER_LAYER", layer);
    let mut preloads = OsString::from(find_beside(layer)?);
    let inherited = env::var_os("LD_PRELOAD").unwrap_or_default();
    let others = inherited.as_bytes().split(|byte| SEPARATORS.contains(byte)).map(OsStr::from_bytes);
    // An outer `run` has put its own there.
    for other in others.filter(|it| !it.is_empty() && !Path::new(it).ends_with(INTERPOSER)) {
        preloads.extend([":".as_ref(), other]);
    }
    command.env("LD_PRELOAD", preloads);

    // The interposer has this as a default too, but a program's own `__asan_default_options` replaces that.
    let mut asan_options = OsString::from("verify_asan_link_order=0");
    if let Some(own) = env::var_os("ASAN_OPTIONS") {
        asan_options.extend([":".into(), own]);
    }
    command.env("ASAN_OPTIONS", asan_options);
    Ok(())
}

fn find_beside(layer: &Path) -> Result<PathBuf, NoInterposer> {
    if !cfg!(all(target_arch = "x86_64", target_env = "gnu")) {
        return Err(NoInterposer { cause: "the interposer needs x86-64 and glibc".into(), help: None });
    }
    let path = layer.with_file_name(INTERPOSER);
    File::open(&path).map_err(|error| NoInterposer {
        cause: format!("cannot read {}: {error}", shown_path(&path)),
        help: Some("copy it there from the build or the package that the layer came from"),
    })?;
    if can_be_listed(&path) {
        return Ok(path);
    }
    link_to(&path).ok_or_else(|| NoInterposer {
        cause: format!("LD_PRELOAD cannot name {}, and no link to it could be made", shown_path(&path)),
        help: Some("set XDG_CACHE_HOME to a folder of yours whose path has no space, colon or dollar sign"),
    })
}

/// `LD_PRELOAD` has no escapes, and expands words such as `$LIB`.
fn can_be_listed(path: &Path) -> bool {
    path.is_absolute() && !path.as_os_str().as_bytes().iter().any(|it| SEPARATORS.contains(it) || *it == b'$')
}

/// The link stays, since the job's daemons may outlive this command. It is not in `/tmp`, where another user could put
/// a library of theirs in its place once it has been cleaned away.
fn link_to(interposer: &Path) -> Option<PathBuf> {
    let folder = |variable| env::var_os(variable).map(PathBuf::from);
    let places =
        [folder("XDG_CACHE_HOME"), folder("HOME").map(|it| it.join(".cache")), folder("XDG_RUNTIME_DIR")];
    let key = BuildHasherDefault::<DefaultHasher>::new().hash_one(interposer);
    places.into_iter().flatten().filter(|place| can_be_listed(place)).find_map(|place| {
        let folder = place.join(format!("hsa-loader/interposer-{key:016x}"));
        let link = folder.join(INTERPOSER);
        // An earlier run may have made it.
        let _ = fs::create_dir_all(&folder).and_then(|()| symlink(interposer, &link));
        (fs::read_link(&link).ok()? == interposer).then_some(link)
    })
}
