//! The finding for a file of which nothing can be read.

use crate::base::limits;
use crate::base::name::Name;
use crate::format::elf::header_fields::{E_MACHINE, E_PHNUM};
use crate::format::elf::{HEADER_BYTES, Unreadable};
use crate::report::Finding;
use crate::rule::sources::{HEADER, REFUSED};
use crate::rule::{Rule, Topic, rules};

impl Topic {
    pub(crate) const UNREADABLE_ELF: Self = Self(&[RULES]);
}

rules! {
    ELF_HEADER_INVALID {
        name: "elf-header-invalid",
        severity: Error,
        attributes: [AlwaysStopsLoading],
        problem: "The ELF header is not that of a 64-bit little-endian AMDGPU file.",
        help: "build the object again for the triple amdgcn-amd-amdhsa",
        reference: HEADER,
        evidence: REFUSED,
        example: Shell [
            "# The host's object goes where the GPU's should.",
            r"clang-offload-bundler --type=bc --targets=hipv4-amdgcn-amd-amdhsa--gfx90a \",
            "    --input=host.o --output=kernels.hipfb",
            "hsa-loader verify kernels.hipfb",
        ],
        cases: [
            file(62, 224, |machine| sample().header(E_MACHINE, machine)),
            file(32, 64, |size| sample().header(E_SHENTSIZE, size)),
        ],
    }

    ELF_TRUNCATED {
        name: "elf-truncated",
        severity: Error,
        attributes: [AlwaysStopsLoading],
        problem: "A table, segment or section reaches past the end of the object. ROCr never looks at the \
            size of the buffer, and crashes.",
        help: "the file was cut short or its headers are corrupt; copy or build it again",
        reference: "System V ABI, \"Object Files\"",
        evidence: "ROCr 5.2.3, 6.3.3 and 7.2.4 read past the buffer, and crash where nothing lies there \
            (run).",
        example: Shell [
            "head -c 4096 kernel.hsaco >copy.hsaco  # as after an interrupted download",
            "hsa-loader verify copy.hsaco",
        ],
        cases: [file(1, 0, |lost| sample().cut(sample().0.len() - lost))],
    }
}

pub(crate) fn unreadable(why: Unreadable, bytes: &[u8]) -> Finding {
    let header = |message: String, at: usize| Finding::new(Rule::ELF_HEADER_INVALID, message).at(at);
    let limit = |message: String| Finding::new(Rule::LIMIT_EXCEEDED, message);
    match why {
        Unreadable::Magic if bytes.is_empty() => header("the object is empty".into(), 0),
        Unreadable::Magic if crate::container::is_bundle(bytes) => {
            header("this is an offload bundle, not one code object".into(), 0)
                .with_help("ROCr takes one bare object: load the bundle through HIP, or take the device's object out of it first, as `hsa-loader extract` does")
        }
        Unreadable::Magic => {
            let start = Name(bytes).prefix(4).0.escape_ascii();
            header(format!("the object starts with `{start}`, not with ELF's `\\x7fELF`"), 0)
        }
        Unreadable::Truncated => Finding::new(
            Rule::ELF_TRUNCATED,
            format!("the object has {} bytes, and the ELF header alone takes {HEADER_BYTES}", bytes.len()),
        )
        .at(0),
        Unreadable::Class => header(format!("the ELF class is {}, not 2 (64-bit)", bytes[4]), 4),
        Unreadable::ByteOrder => {
            header(format!("the ELF byte order is {}, not 1 (little-endian)", bytes[5]), 5)
        }
        Unreadable::Machine(machine) => {
            header(format!("the ELF machine is {machine}, not 224 (AMDGPU)"), E_MACHINE)
        }
        Unreadable::TooLarge => {
            limit(format!("the object has {} bytes, and the limit is {}", bytes.len(), limits::OBJECT_BYTES))
        }
        Unreadable::TooManySegments(count) => {
            limit(format!("the object has {count} program headers, and the limit is {}", limits::SEGMENTS))
                .at(E_PHNUM)
        }
        Unreadable::TablesOverlap => limit(format!(
            "the object's sections overlap, and add up to more than {} times its size",
            limits::OVERLAP_FACTOR
        )),
    }
}
