//! What the command and `libhsa_loader.so` need beyond the API. They are built from the same tree as this crate, so
//! anything here may change in any release. Each method is documented where it is implemented.

#![allow(missing_docs, clippy::missing_safety_doc)]

pub use crate::base::demangle::meant_by;
pub use crate::code_object::RegisterUse;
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
    InternalCodeObject for CodeObject<'_> {
        fn coerced(self: &Self) -> Option<Vec<u8>>;
        fn register_use(self: &Self) -> Vec<Option<RegisterUse>>;
    }
    InternalVerifier for Verifier {
        fn with_code_of(self: &Self, kernel: &Kernel, report: Report) -> Report;
    }
    InternalLoader for Loader {
        fn device_for(self: &Self, scan: &Scan) -> Result<Device>;
    }
    InternalReport for Report {
        fn render(self: &Self, finding: &Finding) -> String;
        fn is_portable(self: &Self) -> bool;
    }
}

impl Report {
    fn render(&self, finding: &Finding) -> String {
        self.diagnostic(finding).to_string()
    }

    fn is_portable(&self) -> bool {
        self.subject.is_portable()
    }
}
