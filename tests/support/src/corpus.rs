//! Conformance corpora, which are not part of the project. Their tests lie in modules named `corpus`.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use super::tools::run;

/// `NAME.tar.zst`, unpacked.
pub struct Corpus {
    folder: TempDir,
    name: &'static str,
}

impl Corpus {
    pub fn unpack(name: &'static str) -> Self {
        let corpora =
            env::var_os("HSA_LOADER_CORPORA").expect("HSA_LOADER_CORPORA names no folder of corpora");
        let (archive, folder) =
            (Path::new(&corpora).join(format!("{name}.tar.zst")), TempDir::new().unwrap());
        run(Command::new("tar").arg("--zstd").arg("-xf").arg(archive).arg("-C").arg(folder.path()));
        Self { folder, name }
    }

    pub fn path(&self, file: &str) -> std::path::PathBuf {
        self.folder.path().join(self.name).join(file)
    }

    /// The rows of `verdicts.tsv` below its heading.
    pub fn verdicts(&self) -> Vec<Vec<String>> {
        let table = fs::read_to_string(self.path("verdicts.tsv")).unwrap();
        table.lines().skip(1).map(|row| row.split('\t').map(String::from).collect()).collect()
    }
}
