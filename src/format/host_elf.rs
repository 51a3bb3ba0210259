//! What the dynamic loader reads of a host's program or shared library: ELF gABI, "Dynamic Linking".

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::dynamic::{
    DF_1_NODEFLIB, DF_1_NOW, DF_1_PIE, DF_BIND_NOW, DT_BIND_NOW, DT_FLAGS, DT_FLAGS_1, DT_NEEDED, DT_NULL,
    DT_RPATH, DT_RUNPATH, DT_SONAME, DT_STRSZ, DT_STRTAB,
};
use goblin::elf::header::{EM_X86_64, ET_DYN, ET_EXEC};
use goblin::elf::program_header::{PT_DYNAMIC, PT_GNU_STACK, PT_INTERP, PT_LOAD, ProgramHeader};
use goblin::elf::section_header::{SHT_DYNAMIC, SectionHeader};
use indexmap::IndexSet;

use crate::base::bytes::{number, part};
use crate::base::limits;

/// Why a file gets an executable stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExecutableStack {
    Demanded,
    /// It has no `PT_GNU_STACK`, on x86-64.
    ByDefault,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct HostElf {
    pub(crate) is_library: bool,
    pub(crate) soname: Option<String>,
    pub(crate) needed: Vec<String>,
    pub(crate) machine: u16,
    pub(crate) interpreter: Option<String>,
    pub(crate) runpath: Option<String>,
    /// `None` beside a `runpath`, where the loader ignores it.
    pub(crate) rpath: Option<String>,
    /// Whether its functions are looked up as it is loaded, and not at their first calls.
    pub(crate) binds_now: bool,
    pub(crate) skips_default_folders: bool,
    /// Whether the file ends before one of its loaded segments does.
    pub(crate) is_cut_short: bool,
    pub(crate) executable_stack: Option<ExecutableStack>,
    /// The address and the `p_align` of a segment whose offset in the file does not keep that alignment.
    pub(crate) misaligned: Option<(u64, u64)>,
    /// The minor number of the newest glibc whose symbols it names. It is read only if a segment is `misaligned`.
    pub(crate) glibc_minor: Option<u32>,
}

impl HostElf {
    /// `None` unless it is dynamically linked, of 64 bits and little-endian, as all that ROCm runs on is.
    pub(crate) fn read(file: &[u8]) -> Option<Self> {
        let context = Ctx::new(Container::Big, Endian::Little);
        file.strip_prefix(b"\x7fELF\x02\x01")?;
        let header =
            goblin::elf::Elf::parse_header(file).ok().filter(|it| matches!(it.e_type, ET_DYN | ET_EXEC))?;
        // A file of debug information keeps its library's program headers, and none of what they point to.
        let sections = SectionHeader::parse(file, header.e_shoff as usize, header.e_shnum.into(), context);
        if sections.is_ok_and(|all| !all.is_empty() && all.iter().all(|it| it.sh_type != SHT_DYNAMIC)) {
            return None;
        }
        let count = usize::from(header.e_phnum).min(limits::SEGMENTS);
        let segments = ProgramHeader::parse(file, header.e_phoff as usize, count, context).ok()?;
        let of_type = |kind| segments.iter().filter(move |segment| segment.p_type == kind);
        let dynamic = of_type(PT_DYNAMIC).next_back().filter(|it| it.p_filesz > 0)?;
        let entries = file[part(file, dynamic.p_offset, dynamic.p_filesz)?].as_chunks::<16>().0.iter();
        let entries = entries.filter_map(|entry| number::<8>(entry, 0).zip(number::<8>(entry, 8)));
        let entries = entries.take_while(|(tag, _)| *tag != DT_NULL);
        let values = |wanted| entries.clone().filter(move |(tag, _)| *tag == wanted).map(|(_, value)| value);

        let strings = values(DT_STRTAB).next().zip(values(DT_STRSZ).next()).and_then(|(address, size)| {
            let has_it =
                |it: &&ProgramHeader| address.checked_sub(it.p_vaddr).is_some_and(|at| at < it.p_filesz);
            let load = of_type(PT_LOAD).find(has_it)?;
            part(file, load.p_offset.checked_add(address - load.p_vaddr)?, size)
        });
        let strings = &file[strings.unwrap_or_default()];
        let name = |at: u64| {
            let rest = strings.get(usize::try_from(at).ok()?..)?;
            let length = memchr::memchr(0, &rest[..rest.len().min(limits::LIBRARY_NAME_BYTES)])?;
            str::from_utf8(&rest[..length]).ok()
        };
        let soname = values(DT_SONAME).find_map(name).map(String::from);
        // Names may overlap, and then add up to more than the table that holds them.
        let mut room = strings.len().saturating_mul(2);
        let needed: IndexSet<_> = values(DT_NEEDED).take(limits::NEEDED_LIBRARIES).filter_map(name).collect();
        let needed = needed.into_iter().map_while(|name| {
            room = room.checked_sub(name.len())?;
            Some(name.into())
        });

        let text =
            |bytes: &[u8]| Some(String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next()?).into_owned());
        let search_path = |tag| text(strings.get(usize::try_from(values(tag).next()?).ok()?..)?);
        let runpath = search_path(DT_RUNPATH);
        let rpath = search_path(DT_RPATH).filter(|_| runpath.is_none());
        let interpreter =
            of_type(PT_INTERP).next().and_then(|it| text(&file[part(file, it.p_offset, it.p_filesz)?]));
        let has_flag = |tag, flag| values(tag).any(|flags| flags & flag != 0);

        let is_program = header.e_type == ET_EXEC
            || has_flag(DT_FLAGS_1, DF_1_PIE)
            || of_type(PT_INTERP).next().is_some() && soname.is_none();
        let executable_stack = match of_type(PT_GNU_STACK).next_back() {
            Some(stack) => stack.is_executable().then_some(ExecutableStack::Demanded),
            None => (header.e_machine == EM_X86_64).then_some(ExecutableStack::ByDefault),
        };
        let misaligned = of_type(PT_LOAD)
            .find(|it| it.p_align.is_power_of_two() && it.p_vaddr.wrapping_sub(it.p_offset) % it.p_align != 0)
            .map(|it| (it.p_vaddr, it.p_align));
        let glibc_minor = misaligned.and_then(|_| newest_glibc_in(strings));
        Some(Self {
            is_library: !is_program,
            soname,
            needed: needed.collect(),
            machine: header.e_machine,
            interpreter,
            runpath,
            rpath,
            binds_now: has_flag(DT_FLAGS, DF_BIND_NOW)
                || has_flag(DT_FLAGS_1, DF_1_NOW)
                || values(DT_BIND_NOW).next().is_some(),
            skips_default_folders: has_flag(DT_FLAGS_1, DF_1_NODEFLIB),
            is_cut_short: of_type(PT_LOAD)
                .any(|it| it.p_filesz > 0 && it.p_offset.saturating_add(it.p_filesz) > file.len() as u64),
            executable_stack,
            misaligned,
            glibc_minor,
        })
    }

    /// If its search path starts from `$ORIGIN`, the most folders that a part of it goes up.
    pub(crate) fn search_climbs(&self) -> Option<usize> {
        let folders = self.runpath.as_ref().or(self.rpath.as_ref())?.split(':');
        folders.filter(|folder| folder.contains("ORIGIN")).map(|folder| folder.matches("/..").count()).max()
    }
}

fn newest_glibc_in(strings: &[u8]) -> Option<u32> {
    let minors = strings.split(|byte| *byte == 0).filter_map(|name| name.strip_prefix(b"GLIBC_2."));
    minors.filter_map(|minor| str::from_utf8(minor).ok()?.parse().ok()).max()
}

#[cfg(test)]
mod tests {
    use test_support::host::HostLibrary;
    use test_support::object::{E_MACHINE, E_TYPE, P_TYPE, SH_TYPE};

    use super::*;

    #[test]
    fn the_names_and_the_stack_are_read() {
        let file =
            HostLibrary::new().soname("libk.so.1").needing(&["liba.so", "libb.so.2", "liba.so"]).built();
        let read = HostElf::read(&file.0).unwrap();
        assert_eq!((read.is_library, read.soname.as_deref()), (true, Some("libk.so.1")));
        assert_eq!((read.needed, read.executable_stack), (vec!["liba.so".into(), "libb.so.2".into()], None));
        assert!(!HostElf::read(&file.clone().header(E_TYPE, 2).0).unwrap().is_library);

        let stack = file.segments(PT_GNU_STACK.into())[0];
        let silent = file.put(stack, P_TYPE, 0);
        assert_eq!(HostElf::read(&silent.0).unwrap().executable_stack, Some(ExecutableStack::ByDefault));
        assert_eq!(HostElf::read(&silent.header(E_MACHINE, 183).0).unwrap().executable_stack, None);
    }

    #[test]
    fn a_file_of_debug_information_is_no_library() {
        assert_eq!(HostElf::read(&HostLibrary::new().built().in_section(".dynamic", SH_TYPE, 8).0), None);
    }

    #[test]
    fn no_damage_makes_it_panic_or_keep_more_than_the_file() {
        let sound = HostLibrary::new().soname("libk.so.1").needing(&["liba.so"]).built();
        for at in 0..sound.0.len() - 8 {
            for value in [0, 1, 1 << 63, u64::MAX] {
                let file = sound.clone().put(at, (0, 8), value).0;
                assert!(HostElf::read(&file).is_none_or(|it| it.needed.concat().len() < file.len()));
            }
            HostElf::read(&sound.0[..at]);
        }
    }
}
