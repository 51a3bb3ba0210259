//! Symbols. ROCr reads `.symtab`, or `.dynsym` if `LOADER_USE_DYNSYM` is set, so both must be sound.

use std::ops::Range;

use goblin::elf::section_header::{SHN_ABS, SHN_UNDEF, SHT_NOBITS, SHT_SYMTAB};
use goblin::elf::sym::STT_OBJECT;

use crate::format::descriptor::DESCRIPTOR_BYTES;
use crate::format::elf::{Elf, Exports, STT_AMDGPU_HSA_KERNEL, Symbol, SymbolTable};
use crate::report::Finding;
use crate::rule::sources::{REFUSED, SYMBOLS};
use crate::rule::{Rule, rules};
use crate::verify::Check;

rules! {
    EMPTY_VARIABLE_AT_END {
        name: "empty-variable-at-end",
        severity: Warning,
        attributes: [AlwaysStopsLoading],
        problem: "A variable of no size lies at the very end of the image. A ROCr that was built with \
            assertions, as Debian's is, aborts on it.",
        help: "give the variable a size of at least one byte, or make it static",
        reference: "ROCr, loader/executable.cpp",
        evidence: "Debian's ROCr 5.2.3 aborts, and conda-forge's 6.3.3 loads the object (run).",
        example: Assembly [
            ".bss",
            "buffer: .zero 64",
            ".globl buffer_end",
            ".type buffer_end, @object",
            "buffer_end:",
        ],
        cases: [
            file(0, 1, |before| {
                let empty = sample().in_symbol("zeros", ST_SIZE, 0);
                empty.in_symbol("zeros", ST_VALUE, sample().image_end() - before)
            }),
        ],
    }

    SYMBOL_INVALID {
        name: "symbol-invalid",
        severity: Error,
        attributes: [AlwaysStopsLoading],
        problem: "A symbol has a name, section or address that ROCr would follow out of bounds.",
        help: "link the object again, and check any tool that rewrites it",
        reference: SYMBOLS,
        evidence: "ROCr 5.2.3, 6.3.3 and 7.2.4 crash on a bad section, and hand out addresses beyond the \
            image (run). They read .dynsym only if LOADER_USE_DYNSYM is set (read).",
        example: Assembly [
            ".globl tile_size",
            ".type tile_size, @object",
            ".set tile_size, 64  ; a variable in no section",
        ],
        cases: [
            file(3, 4, |room| sample().in_symbol("counter", ST_VALUE, sample().image_end() - room)),
            file(sample().image_end(), of_symbol("counter", ST_VALUE), |address| {
                sample().in_table(".dynsym", "counter", ST_VALUE, address)
            }),
            // Global and undefined, as an object and with no type.
            file(0x11, 0x10, |info| sample().in_symbol("zeros", ST_SHNDX, 0).in_symbol("zeros", ST_INFO, info)),
            // A section at address 0 with no bytes in the file, which ends just past the descriptor's start or at it.
            file(1, 0, |past| {
                sample()
                    .in_section(".comment", SH_TYPE, 8)
                    .in_section(".comment", SH_SIZE, of_symbol("saxpy.kd", ST_VALUE) + past)
                    .in_table(".dynsym", "saxpy.kd", ST_SHNDX, section_index(".comment"))
            }),
            file(".symtab", ".dynsym", |table| {
                sample().in_table(table, "saxpy.kd", ST_SHNDX, section_index(".text"))
            }),
        ],
    }

    SYMBOL_DUPLICATE {
        name: "symbol-duplicate",
        severity: Error,
        problem: "Two global variables or descriptors have the same name, and ROCr refuses the object.",
        help: "rename one of them, or make it local",
        reference: SYMBOLS,
        evidence: REFUSED,
        example: Shell [
            "# The object has a variable named counter already.",
            "llvm-objcopy --redefine-sym zeros=counter kernel.hsaco",
            "hsa-loader verify kernel.hsaco",
        ],
        cases: [
            file(0x11, 0x01, |info| {
                let bound = sample().in_table(".symtab", "zeros", ST_INFO, info);
                bound.in_table(".symtab", "zeros", ST_NAME, of_symbol("counter", ST_NAME))
            }),
        ],
    }

    OBJECT_STRIPPED {
        name: "object-stripped",
        severity: Error,
        problem: "The object has lost `.symtab` and `.strtab`. ROCr then finds no kernel in it, and HIP \
            cannot read it.",
        help: "do not strip code objects fully; `llvm-strip --strip-debug` is safe",
        reference: SYMBOLS,
        evidence: "ROCr 5.2.3, 6.3.3 and 7.2.4 find no kernel, and HIP 6.3.3 and 7.2.4 refuse the object \
            (run).",
        example: Shell [
            "llvm-strip kernel.hsaco",
            "hsa-loader verify kernel.hsaco",
        ],
        cases: {
            let symtab = sample().section(".symtab");
            [files(sample().put(symtab, SH_TYPE, 1).put(symtab, SH_NAME, 0), sample())]
        },
    }
}

/// The size of `amd_kernel_code_t`, which heads a version 2 kernel.
const KERNEL_CODE_BYTES: u64 = 256;

pub(super) fn check(check: &mut Check) {
    let (elf, tables) = (check.tables.elf, check.tables);
    let has_exports = !check.contents.kernels.is_empty() || !check.contents.variables.is_empty();
    if !elf.sections.is_empty() && elf.last_section(SHT_SYMTAB).is_none() && has_exports {
        check.add(Finding::new(
            Rule::OBJECT_STRIPPED,
            "the object has no .symtab, where ROCr looks for kernels",
        ));
    }
    for table in (0..elf.sections.len()).filter_map(|index| elf.symbol_table(index)) {
        check_names(check, &table);
    }
    for exports in [&tables.symtab, &tables.dynsym].into_iter().flatten() {
        check_exports(check, exports);
    }
}

fn check_names(check: &mut Check, table: &SymbolTable) {
    for symbol in table.iter().filter(|symbol| symbol.entry.st_name >= table.names_size()) {
        let (offset, size) = (symbol.entry.st_name, table.names_size());
        let message =
            format!("{} has its name at {offset}, but the names take {size} bytes", table.describe(&symbol));
        check.add(Finding::new(Rule::SYMBOL_INVALID, message).at(table.offset_of(&symbol)));
    }
}

fn check_exports(check: &mut Check, exports: &Exports) {
    let (elf, table) = (check.tables.elf, &exports.table);
    let image = elf.image();
    let is_spare = table.section.sh_type != SHT_SYMTAB && check.tables.symtab.is_some();
    let named =
        exports.list.iter().map(|export| (&export.symbol, export.name.name(elf.bytes).0.ends_with(b".kd")));
    // ROCr stops at a repeated name, but has read a version 2 kernel's header by then.
    for (symbol, is_descriptor) in named.chain(exports.repeats.iter().map(|symbol| (symbol, false))) {
        // Removing a section leaves the section numbers in `.dynsym` stale, which only `LOADER_USE_DYNSYM` shows.
        let may_be_stale = is_spare && !is_in_section_without_bytes(elf, symbol);
        if let Some(problem) = problem(elf, image.as_ref(), symbol, is_descriptor, may_be_stale) {
            let message = format!("{} {problem}", table.describe(symbol));
            let is_empty_at_end = !is_descriptor
                && symbol.entry.st_type() == STT_OBJECT
                && (symbol.entry.st_size, Some(symbol.entry.st_value))
                    == (0, image.as_ref().map(|image| image.end))
                && elf.section_of(symbol).is_some();
            let rule = if is_empty_at_end { Rule::EMPTY_VARIABLE_AT_END } else { Rule::SYMBOL_INVALID };
            check.add(Finding::new(rule, message).at(table.offset_of(symbol)));
        }
    }
    for symbol in &exports.repeats {
        let message = format!("{} is defined more than once", table.describe(symbol));
        check.add(Finding::new(Rule::SYMBOL_DUPLICATE, message).at(table.offset_of(symbol)));
    }
}

/// ROCr compares a descriptor with its section's size, and would then copy this one from a null pointer.
fn is_in_section_without_bytes(elf: &Elf, symbol: &Symbol) -> bool {
    elf.section_of(symbol).is_some_and(|section| {
        section.sh_type == SHT_NOBITS && symbol.entry.st_value.wrapping_sub(section.sh_addr) < section.sh_size
    })
}

/// What keeps ROCr from placing a kernel or variable, as the end of a sentence about it.
fn problem(
    elf: &Elf,
    image: Option<&Range<u64>>,
    symbol: &Symbol,
    is_descriptor: bool,
    may_be_stale: bool,
) -> Option<String> {
    let (address, index) = (symbol.entry.st_value, symbol.entry.st_shndx);
    let Some(section) = elf.section_of(symbol) else {
        // A linker still resolves the variables of an unlinked object, and ROCr never gets to them.
        let left_to_linker = elf.is_unlinked() && symbol.entry.st_type() != STT_AMDGPU_HSA_KERNEL;
        return (!left_to_linker).then(|| match u32::try_from(index) {
            Ok(SHN_UNDEF) => {
                "is an undefined variable with the type OBJECT; ROCr only takes NOTYPE for those".into()
            }
            Ok(SHN_ABS) => {
                "is an absolute symbol with the type OBJECT; ROCr needs a section for those".into()
            }
            _ => format!("lies in section {index}, but there are only {}", elf.sections.len()),
        });
    };
    let header_bytes = match symbol.entry.st_type() {
        STT_AMDGPU_HSA_KERNEL => KERNEL_CODE_BYTES,
        _ if is_descriptor => DESCRIPTOR_BYTES,
        _ => 0,
    };
    if header_bytes > 0 && !may_be_stale && elf.bytes_at(symbol, header_bytes).is_none() {
        return Some(format!(
            "is at {address:#x}, where section {index} does not have the {header_bytes} bytes of a descriptor"
        ));
    }
    let image = image?;
    let size = symbol.entry.st_size.max(header_bytes);
    let section_is_loaded = image.contains(&section.sh_addr);
    let inside = section_is_loaded && image.contains(&address) && size <= image.end - address;
    // An empty variable in an empty section at the image's end gets a null address, and does no harm.
    (!inside && (size > 0 || section_is_loaded)).then(|| {
        format!(
            "has {size} bytes at {address:#x} in a section at {:#x}, outside the image from {:#x} to {:#x}",
            section.sh_addr, image.start, image.end
        )
    })
}
