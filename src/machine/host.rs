//! Where this process runs, which decides how a device is made to appear in it.

use std::path::Path;
use std::{env, fs};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Container {
    Docker,
    Podman,
    Kubernetes,
    Apptainer,
}

#[derive(Clone, Debug)]
pub(crate) struct Host {
    pub(crate) container: Option<Container>,
    /// Whether it is Windows' Linux, where the GPU is behind `/dev/dxg`.
    pub(crate) is_wsl: bool,
    pub(crate) kernel: Option<String>,
}

pub(super) const DXG: &str = "/dev/dxg";

/// The text of a small file in /proc, /sys or /etc, without its last line break.
pub(super) fn system_text(path: impl AsRef<Path>) -> std::io::Result<String> {
    Ok(String::from_utf8_lossy(fs::read(path)?.trim_ascii_end()).into())
}

impl Host {
    pub(super) fn read() -> Self {
        let markers = [
            ("/.singularity.d", Container::Apptainer),
            ("/run/.containerenv", Container::Podman),
            ("/.dockerenv", Container::Docker),
        ];
        let marked = markers.into_iter().find(|(marker, _)| Path::new(marker).exists()).map(|it| it.1);
        let container = env::var_os("KUBERNETES_SERVICE_HOST").map(|_| Container::Kubernetes).or(marked);
        let kernel = system_text("/proc/sys/kernel/osrelease").ok();
        let is_microsofts = kernel.as_ref().is_some_and(|it| it.to_lowercase().contains("microsoft"));
        Self { container, is_wsl: is_microsofts || Path::new(DXG).exists(), kernel }
    }
}

impl Container {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Docker => "docker",
            Self::Podman => "podman",
            Self::Kubernetes => "kubernetes",
            Self::Apptainer => "apptainer",
        }
    }

    /// How it gets these device files, or folders of them.
    pub(super) fn passing(self, devices: &[&str]) -> String {
        let flags = Vec::from_iter(devices.iter().map(|device| format!("--device {device}"))).join(" ");
        match self {
            Self::Docker | Self::Podman => {
                format!("start the container with `{} run {flags} …`", self.name())
            }
            Self::Kubernetes => "ask for a GPU in the pod's `resources.limits`, with `amd.com/gpu: 1`".into(),
            Self::Apptainer => "start the container with `apptainer exec --rocm …`".into(),
        }
    }
}
