//! Loading and dispatching on the real ROCr.

mod devices;
pub(crate) mod dispatch;
mod entry_points;
mod faults;
mod hip;
mod loading;
mod services;
