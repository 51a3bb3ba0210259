//! Whether a device file opens, and what would give this user the permission.

use std::fs::{self, OpenOptions};
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use super::host::{Container, Host, system_text};
use crate::base::group::grouped;
use crate::base::text::{escaped, some_of};
use crate::report::Finding;
use crate::rule::{Rule, rules};

rules! {
    DEVICE_FORBIDDEN {
        name: "device-forbidden",
        severity: Error,
        problem: "The user may not open `/dev/kfd` or a GPU's render node. ROCr then fails with \
            `HSA_STATUS_ERROR_OUT_OF_RESOURCES`, and HIP finds no device.",
        help: "join the group that owns the file, and log in again",
        reference: "ROCm's installation guide, \"Configuring permissions for GPU access\"",
        evidence: "Run on ROCr 5.2.3, 6.3.3 and 7.2.4: none starts if it is refused `/dev/kfd`, or the render \
            node of any one GPU.",
        example: Text ["crw-rw---- 1 root render 235, 0 /dev/kfd   # and `groups` does not list render"],
        #[ignore = "needs the command and ROCr"]
        cases: [
            command("forbidden", "", |access| doctor("gfx90a", &[("SIMULATED_KFD", access)])).says("/dev/kfd"),
            command("gfx90a,gfx90a:forbidden", "gfx90a,gfx90a", |gpus| doctor(gpus, &[])).says("renderD129"),
        ],
    }
}

/// Linux's `EPERM`, which Rust does not tell from `EACCES`.
const NOT_PERMITTED: i32 = 1;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Granted,
    Missing,
    /// By the file's mode.
    Forbidden,
    /// By the devices' control group, as a container or a batch job has one.
    Withheld,
    Failed(String),
    /// Since an earlier file has hung.
    Untried,
}

impl Access {
    pub(super) fn is_granted(&self) -> bool {
        *self == Self::Granted
    }
}

/// Opens device files on a thread of their own, since a driver that has lost its GPU may never return.
pub(super) struct Opener {
    patience: Duration,
    pub(super) has_hung: bool,
}

impl Opener {
    pub(super) fn new(patience: Duration) -> Self {
        Self { patience, has_hung: false }
    }

    /// After one has hung no other is tried.
    pub(super) fn open(&mut self, path: &str) -> Access {
        if self.has_hung {
            return Access::Untried;
        }
        let ((sender, answer), path) = (mpsc::channel(), path.to_string());
        let open = move || sender.send(OpenOptions::new().read(true).write(true).open(path).map(drop));
        match thread::Builder::new().spawn(open).map(|_| answer.recv_timeout(self.patience)) {
            Ok(Ok(opened)) => opened.map_or_else(|error| Access::from(&error), |()| Access::Granted),
            Ok(Err(_)) => {
                self.has_hung = true;
                Access::Failed(format!("no answer within {:?}", self.patience))
            }
            Err(error) => Access::Failed(format!("no thread to do it on: {error}")),
        }
    }
}

impl From<&io::Error> for Access {
    fn from(error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Missing,
            _ if error.raw_os_error() == Some(NOT_PERMITTED) => Self::Withheld,
            io::ErrorKind::PermissionDenied => Self::Forbidden,
            _ => Self::Failed(error.to_string()),
        }
    }
}

/// The file's group, if that may read and write it.
#[cfg(unix)]
fn group_with_access(path: &str) -> io::Result<Option<u32>> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).map(|file| (file.mode() & 0o060 == 0o060).then(|| file.gid()))
}

#[cfg(not(unix))]
fn group_with_access(path: &str) -> io::Result<Option<u32>> {
    fs::metadata(path).map(|_| None)
}

/// The groups that count for this process's access to files.
fn own_groups() -> Vec<u32> {
    let status = system_text("/proc/self/status").unwrap_or_default();
    let lists = status.lines().filter_map(|line| line.strip_prefix("Groups:").or(line.strip_prefix("Gid:")));
    lists.flat_map(str::split_whitespace).flat_map(str::parse).collect()
}

/// Its name, and whether /etc/group has this user in it.
fn group_entry(group: u32) -> Option<(String, bool)> {
    let (entries, user) = (system_text("/etc/group").ok()?, std::env::var("USER").ok());
    entries.lines().find_map(|line| match Vec::from_iter(line.split(':'))[..] {
        [name, _, number, members] if number.parse() == Ok(group) => {
            Some((escaped(name), members.split(',').any(|member| Some(member) == user.as_deref())))
        }
        _ => None,
    })
}

fn remedy(path: &str, host: &Host) -> String {
    /// What a user namespace shows for an id that it does not map.
    const UNMAPPED: u32 = 65534;
    let group = match group_with_access(path) {
        Err(_) => return Rule::DEVICE_FORBIDDEN.help().into(),
        Ok(Some(UNMAPPED)) if host.container.is_some() => {
            return "on the host, join the file's group, and use `podman run --group-add keep-groups …`"
                .into();
        }
        Ok(group) => group,
    };
    match (group, host.container) {
        (Some(group), _) if own_groups().contains(&group) => {
            "the user is in its group, so a security module refuses it; under SELinux, a container needs \
             `sudo setsebool -P container_use_devices on`"
                .into()
        }
        (Some(group), Some(container @ (Container::Docker | Container::Podman))) => {
            format!("start the container with `{} run --group-add {group} …`", container.name())
        }
        (Some(group), Some(Container::Kubernetes)) => {
            format!("give the pod `securityContext.supplementalGroups: [{group}]`")
        }
        (None | Some(0), _) => format!(
            "run `sudo chgrp render {path} && sudo chmod g+rw {path}` on the host, join that group, and keep it \
             so with a udev rule"
        ),
        (Some(group), _) => match group_entry(group) {
            Some((name, true)) => {
                format!("the user has joined `{name}` since logging in: run `newgrp {name}`, or log in again")
            }
            Some((name, false)) => format!("run `sudo usermod -aG {name} $USER`, and log in again"),
            None => format!("run `sudo usermod -aG {group} $USER`, and log in again"),
        },
    }
}

/// One finding for the files that one remedy opens.
pub(super) fn forbidden(paths: &[&str], host: &Host) -> Vec<Finding> {
    let by_remedy = grouped(paths.iter().map(|path| (remedy(path, host), *path)));
    let finding = |(help, paths): (String, Vec<&str>)| {
        let message = format!("there is no permission to open {}", some_of(&paths));
        Finding::new(Rule::DEVICE_FORBIDDEN, message).with_help(help)
    };
    by_remedy.into_iter().map(finding).collect()
}
