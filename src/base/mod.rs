//! What every other module may use: limits, names from files, and threads.

pub(crate) mod bytes;
pub(crate) mod c_numbers;
pub(crate) mod demangle;
pub(crate) mod group;
pub(crate) mod limits;
pub(crate) mod name;
pub(crate) mod parse;
pub(crate) mod path_pattern;
pub(crate) mod room;
pub(crate) mod stable_names;
pub(crate) mod text;
pub(crate) mod threads;
