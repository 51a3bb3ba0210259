//! Loading and dispatching on the real ROCr.

mod cooperative;
mod copies;
mod devices;
pub(crate) mod dispatch;
mod entry_points;
mod events;
mod faults;
mod hip;
mod init_fini;
mod loading;
mod services;
mod stress;
