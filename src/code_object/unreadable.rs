//! The finding for a file of which nothing can be read.

use crate::base::limits;
use crate::base::name::Name;
use crate::format::elf::header_fields::{E_MACHINE, E_PHNUM};
use crate::format::elf::{HEADER_BYTES, Unreadable};
use crate::report::Finding;
use crate::rule::Rule;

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
