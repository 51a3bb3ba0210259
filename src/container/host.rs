//! Host programs, libraries and objects: ELF, PE and COFF.

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, Object, ObjectSection, elf};

use super::brig::BrigSections;
use super::label::Label;
use super::member::{Content, Member};
use super::members::Members;
use super::{bundle, embedded, kpack};
use crate::base::bytes::part;
use crate::base::name::Name;
use crate::report::ContainerKind;

pub(super) fn members(bytes: &[u8], members: &mut Members) -> Option<()> {
    let file = object::File::parse(bytes);
    locate(bytes, file.as_ref().ok(), members)?;
    // Whatever else is wrong with a file that holds no device code is not our concern.
    let has_code = !members.list.is_empty();
    let damage = match &file {
        Err(error) if has_code || (bytes.len() >= 64 && bytes.starts_with(&elf::ELFMAG)) => {
            Some(format!("the host file cannot be read: {error}"))
        }
        Ok(object::File::Elf64(file)) if has_code => unloadable(file),
        _ => None,
    };
    members.list.splice(..0, damage.map(|message| Member::unnamed(Content::damaged(message, 0))));
    Some(())
}

fn locate(bytes: &[u8], file: Option<&object::File>, members: &mut Members) -> Option<()> {
    // Where the sections lie that are read as what they are, so that the search can leave them out.
    let mut known = Vec::new();
    let mut brig = BrigSections::default();
    let (mut reference, mut wrappers) = (None, None);
    for section in file.iter().flat_map(|file| file.sections()) {
        // Any number of sections may share one long name, or one that never ends.
        let name = section.name_bytes();
        members.spend(name.unwrap_or(bytes).len() as u64)?;
        let (Ok(name), Some((offset, size))) = (name, section.file_range()) else { continue };
        let range = part(bytes, offset, size);
        if brig.add_if_brig(name, range.clone()) {
            continue;
        }
        let content =
            |open: fn(_) -> _| range.clone().map_or_else(|| Content::cut_short("section", bytes), open);
        let step = || Name(name).to_string_lossy();
        let member = match name {
            // A linked Windows image cuts names to 8 bytes.
            b".hip_fatbin" | b".hip_fat" => {
                Member::named(step(), content(Content::Bundles)).inside(ContainerKind::FatBinary)
            }
            b".llvm.offloading" | b".llvm.of" => {
                Member::named(step(), content(Content::OffloadBinaries)).inside(ContainerKind::LinkerInput)
            }
            b".rocm_kpack_ref" | b".kpackrf" if range.is_none() => {
                Member::unnamed(Content::cut_short("section", bytes))
            }
            // A library has one of each.
            b".rocm_kpack_ref" | b".kpackrf" => {
                reference = reference.or(range);
                continue;
            }
            b".hipFatBinSegment" | b".hipFatB" => {
                wrappers = wrappers.or(range);
                continue;
            }
            _ => {
                match name.strip_prefix(bundle::MAGIC).map(|id| Label::new(Name(id))).filter(Label::is_amdgpu)
                {
                    Some(label) => {
                        Member::labelled(label, content(Content::Stored)).inside(ContainerKind::LinkerInput)
                    }
                    None => continue,
                }
            }
        };
        members.push_unless_noise(member)?;
        known.extend(range);
    }
    if let Some(reference) = reference {
        let wrappers = &bytes[wrappers.unwrap_or_default()];
        // What is left in the section is never read. In a DLL it is not even wiped.
        if !kpack::registers_fat_binary(wrappers) {
            members.list.retain(|member| member.container_kind != Some(ContainerKind::FatBinary));
        }
        kpack::reference(&bytes[reference], wrappers, members)?;
    }
    brig.members(bytes, None, members)?;
    known.sort_by_key(|range| range.start);
    let mut searched = 0;
    for range in known.into_iter().chain(std::iter::once(bytes.len()..bytes.len())) {
        embedded::search(bytes, searched..range.start.max(searched), members)?;
        searched = searched.max(range.end);
    }
    Some(())
}

/// For a file with no device code, of which a scan says nothing.
pub(crate) fn why_unmappable(file: &[u8]) -> Option<String> {
    unloadable(&ElfFile64::parse(file).ok()?)
}

/// What the dynamic loader refuses or crashes on. Tools that patch large libraries have left each of these faults.
fn unloadable(file: &ElfFile64<Endianness>) -> Option<String> {
    const PAGE: u64 = 4096;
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
    if let Some((address, offset)) = of_type(elf::PT_LOAD)
        .map(|load| (load.p_vaddr(endian), load.p_offset(endian)))
        .find(|(address, offset)| address % PAGE != offset % PAGE)
    {
        return Some(format!(
            "a loadable segment of the host file lies at {address:#x} in memory but at {offset:#x} in the file, \
             so it cannot be mapped"
        ));
    }
    let table = of_type(elf::PT_PHDR).next()?;
    let (start, size) = (table.p_vaddr(endian), table.p_filesz(endian));
    let is_loaded = of_type(elf::PT_LOAD).any(|load| {
        // Whole pages are mapped.
        let (first, last) = (load.p_vaddr(endian), end(load.p_vaddr(endian), load.p_filesz(endian)));
        first / PAGE <= start / PAGE && end(start, size).div_ceil(PAGE) <= last.div_ceil(PAGE)
    });
    (!is_loaded).then(|| format!("the host file's program headers at {start:#x} lie in no loadable segment"))
}
