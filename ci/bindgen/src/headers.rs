//! One release's headers, and the settings with which bindgen reads any of them.

use std::fs;
use std::path::{Path, PathBuf};

use bindgen::{Builder, RustTarget};

use crate::Result;

pub(crate) const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");

/// The folder that holds `hsa.h`.
pub(crate) struct Headers(PathBuf);

impl Headers {
    pub(crate) fn find(include: &str) -> Result<Self> {
        let folders = [Path::new(include).join("hsa"), include.into()];
        let folder = folders.into_iter().find(|folder| folder.join("hsa.h").is_file());
        Ok(Self(folder.ok_or_else(|| format!("{include} holds neither hsa/hsa.h nor hsa.h"))?))
    }

    /// Debian's newest release moves on, and the output must not move with it.
    pub(crate) fn are_of_rocr_7_2(&self) -> bool {
        let text = fs::read_to_string(self.0.join("hsa_ext_amd.h")).unwrap_or_default();
        text.contains("#define HSA_AMD_INTERFACE_VERSION_MINOR 15\n")
    }

    /// Runs bindgen on these files. Each constant and function of the output is on one line.
    pub(crate) fn generate(&self, files: &[&str], choose: impl FnOnce(Builder) -> Builder) -> Result<String> {
        let builder = Builder::default()
            .headers(files.iter().map(|name| self.0.join(name).display().to_string()))
            // A fixed target and our own standard headers keep the machine out of the output.
            .clang_args(["--target=x86_64-unknown-linux-gnu", "-nostdinc"])
            .clang_arg(format!("-I{PACKAGE}/include"))
            .detect_include_paths(false)
            .generate_comments(false)
            .disable_header_comment()
            .merge_extern_blocks(true)
            .use_core()
            .rust_target(env!("CARGO_PKG_RUST_VERSION").parse::<RustTarget>()?)
            .rustfmt_configuration_file(Some(Path::new(PACKAGE).join("output.toml")));
        Ok(choose(builder)
            .generate()?
            .to_string()
            .replace("::core::ffi::", "")
            .replace("::core::option::", ""))
    }
}
