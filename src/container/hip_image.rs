//! What a program hands to HIP: one code object or one bundle, often as a bare address, or a kpack reference.

use std::path::Path;

use super::budget::budget_for;
use super::format::{Format, no_device_code};
use super::member::Content;
use super::members::Members;
use super::scan::{Scan, scan};
use super::{Damage, Entry, bundle, compressed_bundle, kpack};
use crate::base::bytes::number;
use crate::base::limits;
use crate::report::{Finding, ObjectKind};
use crate::rule::Rule;
use crate::target::Target;

/// Any header of ours fits, and so does the list of entries of any bundle that HIP reads.
const HEAD_BYTES: u64 = 16 << 10;

/// A code object or an offload bundle of which only the address is known: as many bytes as its own headers describe.
///
/// `readable` gives as many bytes from that address on as it is asked for, or fewer where the memory ends. If the
/// result is shorter than the last request, the headers have not said where it ends, or it is cut short.
///
/// ```
/// let object = std::fs::read("tests/fixtures/gfx90a.hsaco")?;
/// let memory = [&object[..], &[0xee; 4096]].concat();
/// let image = hsa_loader::validation::image_in_memory(|size| &memory[..size.min(memory.len())]);
/// assert_eq!(image, object);
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn image_in_memory<'a>(readable: impl Fn(usize) -> &'a [u8]) -> &'a [u8] {
    let up_to = |size: u64| readable(size.min(limits::FILE_BYTES) as usize);
    let head = up_to(HEAD_BYTES);
    if head.starts_with(b"\x7fELF") {
        let tables_end = ElfTable::BOTH.map(|table| table.end(head)).into_iter().fold(64, u64::max);
        let tables = up_to(tables_end);
        up_to(ElfTable::BOTH.iter().flat_map(|table| table.part_ends(tables)).fold(tables_end, u64::max))
    } else if head.starts_with(bundle::MAGIC) {
        up_to(bundle::stated_size(head))
    } else if head.starts_with(compressed_bundle::MAGIC) {
        compressed_bundle::largest_size(head).map_or(head, up_to)
    } else {
        // Only its start is named. A string ends within that, and memory that a sanitizer watches may too.
        &head[..head.len().min(4)]
    }
}

/// Where `Elf64_Ehdr` has a table's start and count, and where an entry has the start and size of its contents.
#[derive(Clone, Copy)]
struct ElfTable {
    start_at: usize,
    count_at: usize,
    entry_bytes: usize,
    offset_at: usize,
    size_at: usize,
}

impl ElfTable {
    const SEGMENTS: Self = Self { start_at: 32, count_at: 56, entry_bytes: 56, offset_at: 8, size_at: 32 };
    const SECTIONS: Self = Self { start_at: 40, count_at: 60, entry_bytes: 64, offset_at: 24, size_at: 32 };
    const BOTH: [Self; 2] = [Self::SEGMENTS, Self::SECTIONS];

    fn start(self, file: &[u8]) -> u64 {
        number::<8>(file, self.start_at).unwrap_or(0)
    }

    fn end(self, file: &[u8]) -> u64 {
        let count = number::<2>(file, self.count_at).unwrap_or(0);
        self.start(file).saturating_add(count * self.entry_bytes as u64)
    }

    fn part_ends(self, file: &[u8]) -> impl Iterator<Item = u64> {
        const NOBITS: u64 = 8;
        let table = file.get(self.start(file) as usize..self.end(file) as usize).unwrap_or_default();
        let is_sections = self.start_at == Self::SECTIONS.start_at;
        let stored = table.chunks_exact(self.entry_bytes);
        stored.filter(move |entry| !is_sections || number::<4>(entry, 4) != Some(NOBITS)).filter_map(
            move |entry| {
                Some(number::<8>(entry, self.offset_at)?.saturating_add(number::<8>(entry, self.size_at)?))
            },
        )
    }
}

pub(crate) type Found<'a> = Vec<Result<Entry<'a>, Damage>>;

/// What HIP finds in an image, or why it finds nothing. No runtime minds a bundle's hash, so that is left out.
pub(crate) fn open_hip_image(image: &[u8]) -> Result<Found<'_>, Finding> {
    let is_in_first_bundle = |found: &Result<Entry, Damage>| {
        let within = found.as_ref().map_or_else(Damage::within, Entry::within);
        within.first().is_none_or(|step| step == "bundle 0")
    };
    let found: Found = match Format::of(image) {
        Format::Code(ObjectKind::CodeObject) => scan(image).take(1).collect(),
        Format::Bundles => {
            scan(image).of_one_bundle().skip_hashes(true).take_while(is_in_first_bundle).collect()
        }
        Format::Other => Vec::new(),
        _ => {
            let message = "the file is neither an AMDGPU code object nor an offload bundle";
            return Err(Finding::new(Rule::NO_DEVICE_CODE, message)
                .with_help("give HIP what `hipcc --genco`, hipRTC or `hsa-loader extract` writes"));
        }
    };
    if found.is_empty() { Err(no_device_code(Some(image))) } else { Ok(found) }
}

/// The objects of the one bundle that a wrapper registers, from the archives beside its library. With `devices`, only
/// those that one of them runs are expanded. The last item is always the reference itself.
pub(crate) fn open_kpack_bundle(
    wrapper: &[u8],
    reference: &[u8],
    library: &Path,
    devices: &[Target],
) -> Found<'static> {
    let mut members = Members::within(budget_for(reference.len() as u64));
    kpack::reference(reference, wrapper, &mut members);
    let open = |mut content: Content| {
        if let Content::KpackReference(reference) = &mut content {
            reference.only_for = Some(devices.into());
        }
        Scan::of_content(content).located_at(library)
    };
    members.list.into_iter().flat_map(|member| open(member.content)).collect()
}

#[cfg(test)]
mod tests {
    use test_support::bundle::{HOST, bundle, compressed};
    use test_support::object::Object;

    use super::*;

    fn size_in(memory: &[u8]) -> usize {
        image_in_memory(|size| &memory[..size.min(memory.len())]).len()
    }

    #[test]
    fn an_image_ends_where_its_headers_say_or_where_the_memory_does() {
        let object = Object::sample().0;
        let plain = bundle(&[HOST, ("gfx90a", &object), ("gfx906", &object)]);
        for image in [&object, &plain, &compressed(&plain, 2, 1), &compressed(&plain, 3, 0)] {
            assert_eq!(size_in(&[image, &[0xee; 50_000][..]].concat()), image.len());
            for kept in [0, 3, 30, 70, image.len() - 1] {
                assert_eq!(size_in(&image[..kept]), kept);
            }
        }
    }

    /// Version 1 does not state its size, and HIP reads one bundle, whatever follows it.
    #[test]
    fn what_follows_the_first_bundle_is_no_part_of_the_image() {
        let plain = bundle(&[HOST, ("gfx90a", &Object::sample().0)]);
        let memory = [compressed(&plain, 1, 0), vec![0xee; 100], plain].concat();
        let found = open_hip_image(image_in_memory(|size| &memory[..size.min(memory.len())])).unwrap();
        assert!(matches!(&found[..], [Ok(entry)] if entry.bytes() == Object::sample().0));
    }
}
