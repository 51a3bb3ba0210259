//! How an object is held, which decides what it must cover together with.

use crate::target::Target;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Holder {
    /// A file of its own, bare or a bundle.
    #[default]
    File,
    /// A fat binary section, each bundle of which HIP registers.
    FatBinary,
    /// A section that a linker has yet to process.
    LinkerInput,
    /// Somewhere else in a host binary, whose own code picks what to load.
    Embedded,
    /// A BRIG section of a code object.
    CodeObject,
    /// A kpack archive. The last step of the way names the library and its bundle.
    Kpack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Compression {
    pub(crate) version: u8,
    pub(crate) is_zstd: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) holder: Holder,
    /// How many steps of the way are file names.
    pub(crate) file_steps: usize,
    /// The same without the members of a static library, which is built and shipped as one.
    pub(crate) library_steps: usize,
    /// The target that HIP takes it to be for: its label's, or else its header's.
    pub(crate) picked_as: Option<Target>,
    /// That of the bundle that HIP must open to get at it.
    pub(crate) compression: Option<Compression>,
    /// Whether it is a bundle's entry.
    pub(crate) is_labelled: bool,
    /// Whether it is `amdgcnspirv`, which HIP compiles for any device.
    pub(crate) is_portable: bool,
    /// Whether it is from a compressed bundle whose hash was left out.
    pub(crate) is_unhashed: bool,
    /// For a library whose code lies in kpack archives, the names of its bundles there.
    pub(crate) wanted: Box<[String]>,
}
