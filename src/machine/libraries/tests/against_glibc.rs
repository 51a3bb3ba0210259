//! The search, against what the real loader lists on random layouts.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use test_support::gpu::Rocr;
use test_support::host::HostLibrary;
use test_support::object::E_MACHINE;

use crate::machine::libraries::process::Process;
use crate::machine::libraries::search::{Glibc, Search, folders};

const FOLDERS: [&str; 5] = ["a", "b", "c", "a/deep", "lib/x86_64-linux-gnu"];
const NAMES: [&str; 6] = ["liba.so", "libb.so", "libx.so", "libd.so.1", "libe.so", "libz.so.1"];

fn search_path(rng: &mut Rng, root: &Path) -> String {
    let mut entry = || {
        let folder = rng.choice(FOLDERS).unwrap();
        match rng.u8(..8) {
            0 => "$ORIGIN".into(),
            1 => format!("${{ORIGIN}}/../{folder}/"),
            2 => format!("$ORIGIN/../{folder}"),
            3 => format!("{}/$LIB", root.display()),
            4 => "$ORIGINAL".into(),
            _ => format!("{}/{folder}", root.display()),
        }
    };
    [entry(), entry(), entry()][..rng.usize(1..=3)].join(":")
}

fn library(rng: &mut Rng, root: &Path, soname: Option<&str>) -> HostLibrary {
    let needed = Vec::from_iter(NAMES.into_iter().filter(|_| rng.u8(..4) == 0));
    let mut library = soname.into_iter().fold(HostLibrary::new(), HostLibrary::soname).needing(&needed);
    if rng.bool() {
        library = library.with_rpath(&search_path(rng, root));
    }
    if rng.u8(..3) == 0 { library.searching(&search_path(rng, root)) } else { library }
}

fn lay_out(rng: &mut Rng, root: &Path) {
    for folder in FOLDERS.map(|folder| root.join(folder)) {
        fs::create_dir_all(&folder).unwrap();
        for name in NAMES {
            let soname = [Some(name), Some(name), None, rng.choice(NAMES)][rng.usize(..4)];
            let (path, file) = (folder.join(name), library(rng, root, soname).built());
            let other = root.join(rng.choice(FOLDERS).unwrap()).join(rng.choice(NAMES).unwrap());
            match rng.u8(..12) {
                0..6 => fs::write(path, file.0),
                6 => fs::write(path, file.header(E_MACHINE, 183).0),
                7 => fs::write(path, file.put(4, (0, 1), 1).0),
                8 if other.exists() => std::os::unix::fs::symlink(other, path),
                _ => Ok(()),
            }
            .unwrap();
        }
    }
    fs::write(root.join("a/first"), library(rng, root, None).needing(&NAMES[..2]).built().0).unwrap();
}

#[test]
#[ignore = "needs the glibc of ROCm 7"]
fn the_libraries_are_those_that_the_real_loader_lists() {
    let seeds = std::env::var("HSA_LOADER_SEEDS").map_or(150, |it| it.parse().unwrap());
    let loaders = [Path::new("/lib64"), &Rocr::V7_2_4.folder()].map(|it| it.join("ld-linux-x86-64.so.2"));
    let glibcs = loaders.map(|loader| std::sync::Arc::new(Glibc::at(&loader)));
    assert!(glibcs[0].minor < glibcs[1].minor && glibcs[1].minor >= Some(41));
    let (mut with_missing, mut libraries) = (0, 0);
    for seed in 0..seeds {
        let (mut rng, folder) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let (root, glibc) = (folder.path(), glibcs[seed as usize % 2].clone());
        lay_out(&mut rng, root);
        let library_path = if rng.bool() { search_path(&mut rng, root) } else { String::new() };
        let preload = root.join("b").join(rng.choice(NAMES).unwrap()).to_str().unwrap().to_owned();
        let preload = Vec::from_iter([preload, "libe.so".into()].into_iter().filter(|_| rng.u8(..4) == 0));

        let mut list = Command::new(&glibc.loader);
        list.env_clear().env("LD_TRACE_LOADED_OBJECTS", "1").env("LD_LIBRARY_PATH", &library_path);
        let output = list.env("LD_PRELOAD", preload.join(" ")).arg(root.join("a/first")).output().unwrap();
        let listed = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success(), "seed {seed}: {}", String::from_utf8_lossy(&output.stderr));
        let is_ours = |path: &PathBuf| path.starts_with(root) || path.to_str().unwrap().contains("libz.so");
        let paths = listed.split_whitespace().filter(|word| word.starts_with('/')).map(PathBuf::from);
        let expected = Vec::from_iter(paths.filter(is_ours).map(|path| path.canonicalize().unwrap()));
        let not_found =
            BTreeSet::from_iter(listed.lines().filter_map(|it| it.trim().strip_suffix(" => not found")));

        let library_path = folders(&library_path);
        let search = Search { glibc, is_launched: true, library_path, preload, ..Search::default() };
        let process = Process::start(&search, Some(&root.join("a/first")));
        let missing = BTreeSet::from_iter(process.missing.iter().map(|it| &*it.name));
        let loaded = process.loaded[1..].iter().map(|it| it.file.real.clone()).filter(is_ours);
        assert_eq!(
            (Vec::from_iter(loaded), &missing),
            (expected.clone(), &not_found),
            "seed {seed}\n{listed}"
        );
        with_missing += u64::from(!missing.is_empty());
        libraries += expected.len() as u64;
    }
    assert!(with_missing > seeds / 10 && with_missing < seeds * 9 / 10 && libraries > 2 * seeds);
}
