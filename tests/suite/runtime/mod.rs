//! Loading and dispatching on the real ROCr.

pub(crate) mod dispatch;
mod hip;
mod loading;
