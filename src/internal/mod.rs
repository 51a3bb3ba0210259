//! What the command and `libhsa_loader.so` need beyond the API. They are built from the same tree as this crate, so
//! anything here may change in any release. Each method is documented where it is implemented.

#![allow(missing_docs, clippy::missing_safety_doc)]

use std::path::{Path, PathBuf};

pub use crate::base::demangle::{by_likeness, meant_by};
pub use crate::base::group::grouped;
pub use crate::code_object::RegisterUse;
pub use crate::container::{files_below, unreadable_file};
pub use crate::file::{read_file, read_stream};
pub use crate::report::{Cause, Occurrence, causes};
pub use crate::runtime::device_required;
pub use crate::target::target_order;
use crate::*;

/// Lends crate-private methods to whoever imports the trait.
macro_rules! lend {
    ($($trait:ident for $type:ty {
        $(fn $method:ident $(<$life:lifetime>)? (self: $receiver:ty $(, $name:ident: $argument:ty)*) $(-> $result:ty)?;)*
    })*) => {$(
        pub trait $trait: Sized {
            $(fn $method $(<$life>)? (self: $receiver $(, $name: $argument)*) $(-> $result)?;)*
        }

        #[deny(unconditional_recursion)]
        impl $trait for $type {
            $(#[inline]
            fn $method $(<$life>)? (self: $receiver $(, $name: $argument)*) $(-> $result)? {
                <$type>::$method(self $(, $name)*)
            })*
        }
    )*};
}

lend! {
    InternalReport for Report {
        fn file_names(self: &Self) -> Vec<&str>;
        fn file_steps(self: &Self) -> &[String];
        fn is_portable(self: &Self) -> bool;
        fn render(self: &Self, finding: &Finding) -> String;
        fn merge(self: Self, other: Self) -> Self;
        fn split_off_file(self: Self) -> (Option<String>, Self);
    }
    InternalScan for Scan<'_> {
        fn found_in_directory(self: Self, path: &Path) -> Self;
        fn located_at(self: Self, path: &Path) -> Self;
        fn next_expansion(self: &Self) -> u64;
        fn split(self: Self) -> Vec<Self>;
    }
    InternalEntry for Entry<'_> {
        fn kernel_count(self: &Self) -> usize;
        fn kernel_names(self: &Self) -> Option<Vec<String>>;
        fn outline(self: &Self) -> Report;
    }
    InternalCodeObject for CodeObject<'_> {
        fn coerced(self: &Self) -> Option<Vec<u8>>;
        fn may_hide_kernels(self: &Self) -> bool;
        fn register_use(self: &Self) -> Vec<Option<RegisterUse>>;
    }
    InternalKernel for Kernel<'_> {
        fn launch_difference(self: &Self, other: &Kernel) -> Option<&'static str>;
    }
    InternalVerifier for Verifier {
        fn check_damage(self: &Self, damage: &Damage) -> Report;
        fn check_together(self: &Self, root: &Path, files: &mut Vec<(PathBuf, Vec<Report>)>);
        fn prepare<'a>(self: &Self, scan: Scan<'a>) -> Scan<'a>;
        fn reweigh(self: &Self, problem: &Report) -> Report;
        fn why_empty(self: &Self, scan: &Scan) -> Report;
        fn with_code_of(self: &Self, kernel: &Kernel, report: Report) -> Report;
    }
    InternalLoader for Loader {
        fn device_for(self: &Self, scan: &Scan) -> Result<Device>;
    }
}

mod layer;
pub use layer::*;
