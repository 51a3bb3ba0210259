//! The layer's end of the channel to `hsa-loader run`, whose `channel.rs` describes it.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

use hsa_loader::validation::events::Message;

/// Once `run` has ended, a stranger could bind its address and never read.
const PATIENCE: Duration = Duration::from_secs(30);

/// One `hsa-loader run` that this process is under.
pub(crate) struct Run {
    secret: Vec<u8>,
    addresses: Vec<SocketAddr>,
    pub(crate) has_log: bool,
}

impl Run {
    /// The innermost comes first.
    pub(crate) fn all_in(variable: &OsStr) -> Vec<Self> {
        variable.as_bytes().split(|byte| *byte == b';').filter_map(Self::parse).collect()
    }

    fn parse(item: &[u8]) -> Option<Self> {
        let mut fields = item.splitn(3, |byte| *byte == b':');
        let (secret, log, path) = (fields.next()?, fields.next()?, OsStr::from_bytes(fields.next()?));
        let name = std::path::Path::new(path).file_name()?;
        let addresses = [SocketAddr::from_abstract_name(name.as_bytes()), SocketAddr::from_pathname(path)];
        Some(Self {
            secret: secret.into(),
            addresses: addresses.into_iter().flatten().collect(),
            has_log: log == b"log",
        })
    }

    /// Each message has a socket of its own, because programs close descriptors that they do not know.
    pub(crate) fn tell(&self, message: &Message) -> io::Result<()> {
        let (socket, datagram) =
            (UnixDatagram::unbound()?, [&self.secret, message.to_json().as_bytes()].concat());
        socket.set_write_timeout(Some(PATIENCE))?;
        let send = |address| loop {
            match socket.send_to_addr(&datagram, address) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => return result.is_ok(),
            }
        };
        if self.addresses.iter().any(send) { Ok(()) } else { Err(ErrorKind::NotConnected.into()) }
    }
}
