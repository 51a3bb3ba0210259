//! Host programs, libraries and objects: ELF, PE and COFF.

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, Object, ObjectSection, elf};

use super::brig::BrigSections;
use super::entry::Label;
use super::member::{Content, Member};
use super::{bundle, embedded, kpack};
use crate::bytes::part;
use crate::name::Name;
use crate::report::Holder;

pub(super) fn members(bytes: &[u8]) -> Vec<Member> {
    let mut members = Vec::new();
    // Where the sections lie that are read as what they are, so that the search can leave them out.
    let mut known = Vec::new();
    let mut brig = BrigSections::default();
    let file = object::File::parse(bytes);
    let sections = || file.iter().flat_map(|file| file.sections());
    let wrappers = sections().find(|section| matches!(section.name(), Ok(".hipFatBinSegment" | ".hipFatB")));
    // Taken once, so that a file with many references cannot multiply it.
    let mut wrappers = wrappers.and_then(|section| section.data().ok());
    for section in sections() {
        let (Ok(name), Some((offset, size))) = (section.name_bytes(), section.file_range()) else { continue };
        let range = part(bytes, offset, size);
        if brig.offer(name, range.clone()) {
            continue;
        }
        let content =
            |open: fn(_) -> _| range.clone().map_or_else(|| Content::cut_short("section", bytes), open);
        let step = || Name(name).to_string_lossy();
        members.push(match name {
            // A linked Windows image cuts names to 8 bytes.
            b".hip_fatbin" | b".hip_fat" => {
                Member::named(step(), content(Content::Bundles)).held_by(Holder::FatBinary)
            }
            b".llvm.offloading" | b".llvm.of" => {
                Member::named(step(), content(Content::OffloadBinaries)).held_by(Holder::LinkerInput)
            }
            b".rocm_kpack_ref" | b".kpackrf" => Member::unnamed(range.clone().map_or_else(
                || Content::cut_short("section", bytes),
                |range| kpack::reference(&bytes[range], wrappers.take().unwrap_or_default()),
            )),
            _ => match name
                .strip_prefix(bundle::MAGIC)
                .map(|id| Label::new(Name(id)))
                .filter(Label::is_amdgpu)
            {
                Some(label) => Member::labelled(label, content(Content::Stored)).held_by(Holder::LinkerInput),
                None => continue,
            },
        });
        known.extend(range);
        if super::member::stop_if_hopeless(&mut members) {
            return members;
        }
    }
    members.extend(brig.members(bytes));
    known.sort_by_key(|range| range.start);
    let mut searched = 0;
    for range in known.into_iter().chain(std::iter::once(bytes.len()..bytes.len())) {
        embedded::search(bytes, searched..range.start.max(searched), &mut members);
        searched = searched.max(range.end);
    }
    // Whatever else is wrong with a file that holds no device code is not our concern.
    let damage = match &file {
        Err(error) if !members.is_empty() || (bytes.len() >= 64 && bytes.starts_with(&elf::ELFMAG)) => {
            Some(format!("the host file cannot be read: {error}"))
        }
        Ok(object::File::Elf64(file)) if !members.is_empty() => unloadable(file),
        _ => None,
    };
    damage.map(|message| Member::unnamed(Content::damaged(message, 0))).into_iter().chain(members).collect()
}

/// What would crash the dynamic loader. Tools that patch large libraries have left both faults.
fn unloadable(file: &ElfFile64<Endianness>) -> Option<String> {
    let (endian, length) = (file.endian(), file.data().len() as u64);
    let of_type =
        |kind| file.elf_program_headers().iter().filter(move |segment| segment.p_type(endian) == kind);
    let end = |start: u64, size: u64| start.saturating_add(size);
    if let Some(end) = of_type(elf::PT_LOAD)
        .map(|load| end(load.p_offset(endian), load.p_filesz(endian)))
        .find(|end| *end > length)
    {
        return Some(format!(
            "a loadable segment of the host file ends at byte {end}, but the file has {length}"
        ));
    }
    let table = of_type(elf::PT_PHDR).next()?;
    let (start, size) = (table.p_vaddr(endian), table.p_filesz(endian));
    let is_loaded = of_type(elf::PT_LOAD).any(|load| {
        load.p_vaddr(endian) <= start && end(start, size) <= end(load.p_vaddr(endian), load.p_filesz(endian))
    });
    (!is_loaded).then(|| format!("the host file's program headers at {start:#x} lie in no loadable segment"))
}
