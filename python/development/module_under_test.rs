//! `hsa_loader._native` as `cargo build --examples` makes it, so that its tests need no second build of the library.

use hsa_loader_python as _;
