//! A private copy of a code object's file, but for its debug information, which neither ROCr nor a check reads. In that
//! place the file is mapped, so a debugger finds it in the loaded object all the same.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{fmt, io};

use goblin::elf::section_header::{SHT_PROGBITS, SectionHeader};
use memmap2::MmapMut;

use super::mapping::{Stamp, map_over, populate_pages, stamp};
use crate::base::limits;
use crate::base::name::Span;
use crate::format::elf::{Elf, HEADER_BYTES};

/// A multiple of the size of a page, on any host.
const PAGE: usize = 64 << 10;

/// Less than this is not worth a mapping and an open file.
const LEFT_FROM: usize = 512 << 10;

pub(crate) struct PartialCopy {
    memory: MmapMut,
    /// Where the file is mapped. It may be cut short, so we never read these bytes through `memory`.
    left: Vec<Range<usize>>,
    file: Mutex<File>,
    path: PathBuf,
    stamp: Stamp,
    whole: OnceLock<Vec<u8>>,
}

impl PartialCopy {
    /// `None` unless it is a linked code object with much debug information, and nothing is amiss.
    pub(super) fn of(path: &Path) -> Option<Self> {
        let is_large = path.metadata().is_ok_and(|about| about.is_file() && about.len() > LEFT_FROM as u64);
        (is_large && cfg!(target_os = "linux")).then_some(())?;
        let mut file = File::open(path).ok()?;
        let before = stamp(&file).ok()?;
        let size = usize::try_from(before.0).ok().filter(|size| *size <= limits::OBJECT_BYTES)?;
        let mut memory = MmapMut::map_anon(size).ok()?;

        // Each of these tells where the next lies.
        read_into(&mut memory, &mut file, Some(0..HEADER_BYTES.min(size))).ok()?;
        let tables = header_tables(&Elf::read(&memory).ok()?)?.map(Span::range);
        read_into(&mut memory, &mut file, tables).ok()?;
        let names = Elf::read(&memory)
            .ok()
            .and_then(|elf| elf.contents(elf.sections.get(usize::from(elf.header.e_shstrndx))?))?;
        read_into(&mut memory, &mut file, [names.range()]).ok()?;

        let left = unread_pages(&Elf::read(&memory).ok()?).filter(|left| !left.is_empty())?;
        for part in outside(&left, size) {
            populate_pages(&mut memory[part.clone()]);
            read_into(&mut memory, &mut file, [part]).ok()?;
        }
        // The headers were read twice, and only the second reading stays.
        let elf = Elf::read(&memory).ok()?;
        (unread_pages(&elf)? == left && !exports_debug_information(&elf) && stamp(&file).ok()? == before)
            .then_some(())?;
        left.iter().try_for_each(|part| map_over(&mut memory, part.clone(), &file)).ok()?;
        Some(Self {
            memory,
            left,
            file: file.into(),
            path: path.into(),
            stamp: before,
            whole: OnceLock::new(),
        })
    }

    /// For ROCr and the checks, but for nothing that reads debug information.
    pub(super) fn bytes(&self) -> &[u8] {
        &self.memory
    }

    /// Another copy, with the debug information as it was. That is zeros if the file has since been overwritten.
    pub(crate) fn whole(&self) -> &[u8] {
        self.whole.get_or_init(|| {
            let mut whole = vec![0; self.memory.len()];
            outside(&self.left, whole.len())
                .for_each(|part| whole[part.clone()].copy_from_slice(&self.memory[part]));
            let file = &mut *self.file.lock().unwrap_or_else(PoisonError::into_inner);
            if read_into(&mut whole, file, self.left.clone()).and_then(|()| stamp(file)).ok()
                != Some(self.stamp)
            {
                log::warn!(
                    "{:?} has changed since it was loaded, so its debug information is lost",
                    self.path
                );
                self.left.iter().for_each(|part| whole[part.clone()].fill(0));
            }
            whole
        })
    }
}

impl fmt::Debug for PartialCopy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PartialCopy").field("left", &self.left).finish_non_exhaustive()
    }
}

fn read_into(
    memory: &mut [u8],
    file: &mut File,
    parts: impl IntoIterator<Item = Range<usize>>,
) -> io::Result<()> {
    parts.into_iter().try_for_each(|part| {
        file.seek(SeekFrom::Start(part.start as u64))?;
        file.read_exact(&mut memory[part])
    })
}

fn header_tables(elf: &Elf) -> Option<[Span; 2]> {
    Some([
        elf.span(elf.header.e_phoff, elf.segment_table_bytes())?,
        elf.span(elf.header.e_shoff, elf.section_table_bytes())?,
    ])
}

/// ROCr's libelf would copy a misaligned one.
fn is_debug_information(elf: &Elf, section: &SectionHeader) -> bool {
    section.sh_type == SHT_PROGBITS
        && !section.is_alloc()
        && !section.is_executable()
        && section.sh_offset.is_multiple_of(section.sh_addralign.max(1))
        && elf.section_name(section).is_some_and(|name| name.0.starts_with(b".debug_"))
}

/// The long runs of pages with no header, no segment and no section other than debug information.
fn unread_pages(elf: &Elf) -> Option<Vec<Range<usize>>> {
    elf.image()?;
    let sections = elf.sections.iter().filter(|section| !is_debug_information(elf, section));
    let segments = elf.segments.iter().filter_map(|segment| elf.span(segment.p_offset, segment.p_filesz));
    let read =
        sections.filter_map(|section| elf.contents(section)).chain(segments).chain(header_tables(elf)?);
    let mut read = Vec::from_iter(read.chain([Span::new(0, HEADER_BYTES)]).map(Span::range));
    read.sort_unstable_by_key(|part| part.start);
    let pages =
        outside(&read, elf.bytes.len()).map(|gap| gap.start.next_multiple_of(PAGE)..gap.end / PAGE * PAGE);
    Some(pages.filter(|pages| pages.len() >= LEFT_FROM).collect())
}

/// ROCr and the checks read a descriptor from whichever section its symbol names.
fn exports_debug_information(elf: &Elf) -> bool {
    let is_debug = Vec::from_iter(elf.sections.iter().map(|section| is_debug_information(elf, section)));
    let mut tables = (0..elf.sections.len()).filter_map(|index| elf.symbol_table(index));
    tables.any(|table| {
        table.iter().any(|it| it.is_exported() && is_debug.get(it.entry.st_shndx) == Some(&true))
    })
}

/// What lies between the parts, which are in the order of their starts.
fn outside(parts: &[Range<usize>], size: usize) -> impl Iterator<Item = Range<usize>> {
    let gaps = parts
        .iter()
        .cloned()
        .chain(std::iter::once(size..size))
        .scan(0, |covered, part| Some(std::mem::replace(covered, part.end.max(*covered))..part.start));
    gaps.filter(|gap| !gap.is_empty())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::fs::FileExt;

    use test_support::tools::{hip, source};

    use super::*;
    use crate::container::scan_path_for_loading;
    use crate::registry::cases::*;
    use crate::{CodeObject, Finding, Kernel, Loader, Rule, Verified, Verifier};

    /// What we read of its debug information lies between two megabytes that we do not.
    fn with_debug_information() -> Object {
        let object = Object(hip(&source("sample.hip"), "gfx90a", "-g"));
        let moved = |object: Object, name| {
            let contents = object.0[object.contents(name)].to_vec();
            object.with_contents(name, &contents)
        };
        let object = object.with_contents(".debug_frame", &vec![7; 1 << 20]);
        let object = [".debug_line", ".debug_info"].into_iter().fold(object, moved);
        object.with_contents(".debug_addr", &vec![7; 1 << 20])
    }

    fn load(path: &Path) -> Verified {
        Loader::new().software_only().load_file(path).unwrap().objects()[0].clone()
    }

    fn source_line(kernel: &Kernel, object: &Object) -> String {
        let finding = Finding::new(Rule::REGISTER_UNSET, "").at(object.contents(".text").start);
        format!("{:?}", kernel.with_sites(finding))
    }

    fn saved(object: &Object) -> tempfile::NamedTempFile {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().write_all_at(&object.0, 0).unwrap();
        file
    }

    #[test]
    #[ignore = "needs clang"]
    fn a_debugger_and_we_find_the_debug_information_even_of_a_deleted_file() {
        let object = with_debug_information();
        let verified = load(saved(&object).path());
        assert!(verified.check_all_code().is_ok());
        let copy = verified.bytes.partial_copy().unwrap();
        assert!(copy.whole.get().is_none());
        assert!(copy.left.iter().any(|part| part.contains(&object.contents(".debug_line").start)));

        let mut seen = vec![0; object.0.len()];
        File::open("/proc/self/mem")
            .unwrap()
            .read_exact_at(&mut seen, verified.bytes.as_ptr() as u64)
            .unwrap();
        assert!(seen == object.0 && verified.bytes() == object.0);

        let kernel = verified.kernel("saxpy").unwrap();
        assert_eq!(kernel.argument_at(8), "`x`");
        assert!(source_line(&kernel, &object).contains("prelude.h"));
    }

    #[test]
    #[ignore = "needs clang"]
    fn nothing_that_happens_to_the_file_touches_what_is_verified() {
        let object = with_debug_information();
        let file = saved(&object);
        let scan = scan_path_for_loading(file.path()).unwrap();
        file.as_file().set_len(0).unwrap();
        let verified = &Verifier::new().verify_for(scan, "gfx90a".parse().unwrap()).unwrap()[0];
        assert!(!source_line(&verified.kernel("saxpy").unwrap(), &object).contains("prelude.h"));
        assert_eq!(verified.kernel("saxpy").unwrap().argument_at(8), "argument 1");
        for section in [".note", ".rodata", ".text", ".symtab", ".strtab", ".comment"] {
            assert_eq!(verified.bytes()[object.contents(section)], object.0[object.contents(section)]);
        }
        assert!(verified.bytes()[object.contents(".debug_line")].iter().all(|byte| *byte == 0));
        assert_eq!(
            CodeObject::parse(verified.bytes()).unwrap().kernels().count(),
            verified.kernels().count()
        );
    }

    #[test]
    #[ignore = "needs clang"]
    fn whatever_rocr_may_read_is_copied() {
        let object = with_debug_information();
        let left = |object: Object| {
            let left = PartialCopy::of(saved(&object).path()).map(|copy| copy.left).unwrap_or_default();
            left.iter().any(|part| part.contains(&object.contents(".debug_line").start))
        };
        let (lines, index) =
            (object.contents(".debug_line").start as u64, object.section_index(".debug_line").unwrap());
        assert!(left(object.clone()));
        assert!(!left(object.clone().in_section(".debug_line", SH_FLAGS, 2)));
        assert!(!left(object.clone().in_section(".debug_line", SH_ADDRALIGN, 1 << 30)));
        assert!(!left(object.clone().in_section(".comment", SH_OFFSET, lines)));
        assert!(!left(object.clone().in_segment(1, P_OFFSET, lines)));
        assert!(!left(object.in_table(".dynsym", "saxpy.kd", ST_SHNDX, index)));
    }
}
