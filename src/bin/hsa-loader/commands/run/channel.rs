//! How the layer, in any process of the job, reports to this command.
//!
//! A message is one datagram: a secret, then a [`Message`]. The address is public, and the secret is only in the job's
//! environment, so any user that the job becomes can send and no other can. The socket has two addresses: an abstract
//! one, which needs no file, and a path, which reaches into other network namespaces.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::{self, Path, PathBuf};
use std::{env, iter};

use hsa_loader::validation::events::Message;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg, sockopt};
use rustix::rand::{GetRandomFlags, getrandom};

/// `SECRET:log:PATH` or `SECRET::PATH`, then a `;` and the same for each `run` around this one.
const VARIABLE: &str = "HSA_LOADER_RUN";
/// Above what Linux lets a datagram have by default.
const MESSAGE_BYTES: usize = 256 << 10;
/// More than a socket can queue. A stranger who keeps it full must not keep the command from its other work.
const MESSAGES_AT_ONCE: usize = 4096;

pub struct Channel {
    secret: String,
    pub path: PathBuf,
    sockets: Vec<UnixDatagram>,
    buffer: Vec<u8>,
}

fn random_text() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom(&mut bytes, GetRandomFlags::empty())?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}

impl Channel {
    pub fn open() -> io::Result<Self> {
        let name = format!("hsa-loader-{}", &random_text()?[..16]);
        let mut sockets = vec![UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name)?)?];
        let folder = path::absolute(env::temp_dir()).ok().filter(|it| !it.to_string_lossy().contains(';'));
        // An address holds 107 bytes. Few jobs need this one, so none is stopped if neither folder takes it.
        let mut path = folder.unwrap_or("/tmp".into()).join(&name);
        let bound = UnixDatagram::bind(&path).or_else(|_| {
            path = Path::new("/tmp").join(&name);
            UnixDatagram::bind(&path)
        });
        if let Ok(socket) = bound {
            let _ = fs::set_permissions(&path, Permissions::from_mode(0o666));
            sockets.push(socket);
        }
        sockets.iter().try_for_each(|socket| sockopt::set_socket_passcred(socket, true))?;
        Ok(Self { secret: random_text()?, path, sockets, buffer: vec![0; MESSAGE_BYTES] })
    }

    pub fn variable(&self, has_log: bool) -> (&'static str, OsString) {
        let mut value = OsString::from(format!("{}:{}:", self.secret, if has_log { "log" } else { "" }));
        value.push(&self.path);
        if let Some(outer) = env::var_os(VARIABLE) {
            value.extend([";".into(), outer]);
        }
        (VARIABLE, value)
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.sockets.iter().map(AsFd::as_fd)
    }

    /// What has arrived, each with its sender's process id as the kernel gives it.
    pub fn receive(&mut self) -> Vec<(i32, Message)> {
        let mut messages = Vec::new();
        for socket in &self.sockets {
            let next = || {
                let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmCredentials(1))];
                let mut control = RecvAncillaryBuffer::new(&mut space);
                let slices = &mut [IoSliceMut::new(&mut self.buffer)];
                let size = recvmsg(socket, slices, &mut control, RecvFlags::DONTWAIT).ok()?.bytes;
                let Some(text) = self.buffer[..size].strip_prefix(self.secret.as_bytes()) else {
                    return Some(None);
                };
                let sender = control.drain().find_map(|item| match item {
                    RecvAncillaryMessage::ScmCredentials(sender) => Some(sender.pid.as_raw_pid()),
                    _ => None,
                });
                Some(sender.zip(Message::from_json(text)))
            };
            messages.extend(iter::from_fn(next).take(MESSAGES_AT_ONCE).flatten());
        }
        messages
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        // The job may have removed it.
        let _ = fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_message_with_the_secret_counts_at_either_address() {
        let mut channel = Channel::open().unwrap();
        let sender = UnixDatagram::unbound().unwrap();
        for address in channel.sockets.iter().map(|socket| socket.local_addr().unwrap()) {
            let (error, began) = (Message::Error.to_json(), Message::Began.to_json());
            for text in [error.clone(), format!("{:032}{error}", 0), format!("{}{began}", channel.secret)] {
                sender.send_to_addr(text.as_bytes(), &address).unwrap();
            }
        }
        let pid = std::process::id() as i32;
        assert_eq!(channel.receive(), [(pid, Message::Began), (pid, Message::Began)]);
    }
}
