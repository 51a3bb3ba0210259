//! A small machine in a folder, whose libraries gcc builds.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use test_support::tools::run;

use super::Installation;
use super::file::{file_name, folder_of};
use super::search::{Glibc, Search};
use crate::machine::notes::Notes;
use crate::report::Finding;

/// Its default folder is `usr/lib`, and it knows nothing of the real machine's libraries but libc.
pub(super) struct Tree {
    folder: TempDir,
    glibc_minor: u32,
    library_path: Vec<String>,
}

impl Tree {
    pub(super) fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), glibc_minor: 36, library_path: Vec::new() }
    }

    pub(super) fn with_glibc(self, glibc_minor: u32) -> Self {
        Self { glibc_minor, ..self }
    }

    pub(super) fn with_library_path(self, folders: &[&str]) -> Self {
        Self {
            library_path: folders.iter().map(|it| self.path(it).to_str().unwrap().into()).collect(),
            ..self
        }
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    pub(super) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(folder_of(&self.path(name))).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn build(&self, name: &str, defines: &str, calls: &str, flags: &str) {
        let declared = String::from_iter(calls.split_whitespace().map(|it| format!("int {it}();")));
        let body = String::from_iter(calls.split_whitespace().map(|it| format!("{it}();")));
        let defined = defines.split_whitespace().map(|it| format!("int {it}() {{ {body} return 0; }}"));
        self.write("source.c", &(declared + &String::from_iter(defined)));
        self.write(name, "");
        let mut gcc = Command::new("gcc");
        gcc.args(["source.c", "-fPIC", "-Wl,--no-as-needed,--allow-shlib-undefined", "-o", name]);
        run(gcc.args(flags.split_whitespace()).current_dir(&self.folder));
    }

    /// Its soname is its name up to the first number, and a link of that name leads to it.
    pub(super) fn library(&self, name: &str, defines: &str, calls: &str, flags: &str) {
        let own = file_name(Path::new(name));
        let soname = match own.split_once(".so.") {
            Some((stem, numbers)) => format!("{stem}.so.{}", numbers.split('.').next().unwrap()),
            None => own.into(),
        };
        self.build(name, defines, calls, &format!("-shared -Wl,-soname,{soname} {flags}"));
        if soname != own {
            std::os::unix::fs::symlink(own, self.path(name).with_file_name(soname)).unwrap();
        }
    }

    pub(super) fn program(&self, name: &str, calls: &str, flags: &str) {
        self.build(name, "main", calls, flags);
    }

    fn search(&self) -> Search {
        let real = Search::of_this_process().glibc;
        let mut glibc = Glibc {
            minor: Some(self.glibc_minor),
            default_folders: vec![self.path("usr/lib")],
            ..(*real).clone()
        };
        glibc.cache.retain(|name, _| name == "libc.so.6");
        Search {
            glibc: glibc.into(),
            library_path: self.library_path.clone(),
            opt: self.path("opt"),
            ..Search::default()
        }
    }

    pub(super) fn runtime(&self) -> Notes {
        let mut notes = Notes::default();
        Installation::found_by(&self.search()).examine(&[], &mut notes);
        notes
    }

    pub(super) fn notes(&self, name: &str) -> Notes {
        self.notes_in(None, name)
    }

    /// With an active environment. All that is named `excluded` is left out.
    pub(super) fn notes_in(&self, environment: Option<&str>, name: &str) -> Notes {
        let (mut notes, active) = (Notes::default(), environment.map(|it| self.path(it)));
        let is_excluded = |path: &Path| path.ends_with("excluded");
        super::paths::examine_with(
            &self.search(),
            &[self.path(name)],
            active.as_ref(),
            &is_excluded,
            &[],
            &mut notes,
        );
        notes
    }

    pub(super) fn findings(&self, name: &str) -> Vec<Finding> {
        self.notes(name).findings.into_iter().map(|it| it.1).collect()
    }
}
