//! What every other module may use: limits, and names from files.

pub(crate) mod bytes;
pub(crate) mod demangle;
pub(crate) mod group;
pub(crate) mod limits;
pub(crate) mod name;
pub(crate) mod parse;
