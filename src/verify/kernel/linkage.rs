//! That the runtime can find each kernel's descriptor, and the GPU its code.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashMapExt};

use crate::base::name::Name;
use crate::code_object::Kernel;
use crate::format::descriptor::{DESCRIPTOR_BYTES, fields};
use crate::format::elf::{Export, Exports};
use crate::format::metadata::KernelKey;
use crate::rule::Rule;
use crate::verify::{Capability, Check};

const ENTRY_ALIGNMENT: u64 = 256;

pub(super) fn check_names_are_unique(check: &mut Check) {
    let (object, contents) = (check.tables.elf.bytes, check.contents);
    let mut seen = HashMap::with_capacity(contents.kernels.len());
    for kernel in contents.kernels.iter().map(|entry| Kernel::new(object, contents, entry)) {
        let Some(record) = kernel.record.filter(|_| kernel.number(KernelKey::Name).is_some()) else {
            continue;
        };
        match seen.entry(kernel.name()) {
            Entry::Vacant(place) => drop(place.insert((kernel.entry, record.note))),
            // Linking two objects that have the same template kernel lists it in both their notes.
            Entry::Occupied(first)
                if first.get().1 != record.note && first.get().0.export == kernel.entry.export => {}
            Entry::Occupied(first) => {
                let is_same_code = first.get().0.export == kernel.entry.export;
                let [first, second] =
                    [first.get().0, kernel.entry].map(|entry| entry.record.unwrap_or_default());
                let message = format!("kernels {first} and {second} are both named {}", kernel.label());
                check.add(
                    kernel
                        .finding_at_key(Rule::KERNEL_DUPLICATE, KernelKey::Name, message)
                        .warning_if(is_same_code),
                );
            }
        }
    }
}

/// ROCr reports a descriptor as the file has it, and the GPU reads it as relocations leave it.
pub(super) fn check_descriptors_are_not_relocated(check: &mut Check) {
    let (elf, contents) = (check.tables.elf, check.contents);
    let mut relocations = elf.dynamic_relocations().flat_map(|(_, relocations)| relocations).peekable();
    if relocations.peek().is_none() {
        return;
    }
    let mut kernels: Vec<_> =
        contents.distinct_kernels().filter(|entry| entry.descriptor.is_some()).collect();
    kernels.sort_unstable_by_key(|entry| entry.address);
    for relocation in relocations {
        let start = relocation.entry.r_offset;
        let next = kernels.partition_point(|entry| entry.address.saturating_add(DESCRIPTOR_BYTES) <= start);
        if let Some((entry, width)) = kernels.get(next).zip(relocation.width())
            && entry.address < start.saturating_add(width)
        {
            let kernel = Kernel::new(elf.bytes, contents, entry);
            let message =
                format!("the relocation at {start:#x} writes into the descriptor of {}", kernel.label());
            let finding = kernel.finding(Rule::DESCRIPTOR_MISPLACED, message).at(relocation.at);
            check.add(finding.with_help("link the object again, and check any tool that rewrites it"));
        }
    }
}

pub(super) fn check(check: &mut Check, kernel: &Kernel) {
    let Some(exports) = check.tables.exports() else { return };
    check_enqueue_symbol(check, kernel, exports);
    let Some(export) = kernel.entry.export.map(|index| &exports.list[index as usize]) else {
        return report_missing_symbol(check, kernel, exports);
    };
    let metadata = &check.contents.metadata;
    if kernel.record.is_none() && metadata.complete && !metadata.notes.is_empty() {
        if !check.has(Capability::MissingMetadata) {
            let message = format!("{} has a descriptor, but the metadata does not list it", kernel.label());
            check.add(
                kernel.finding(Rule::METADATA_MISSING, message).at(exports.table.offset_of(&export.symbol)),
            );
        }
        check.not_checked("arguments and workgroup sizes of the kernels that have no metadata");
    }
    if kernel.entry.descriptor.is_some() && !kernel.entry.repeated {
        check_placement(check, kernel, exports, export);
        if check.contents.linked {
            check_dynamic_symbol(check, kernel, export);
            check_entry(check, kernel, exports, export);
        }
    }
}

fn report_missing_symbol(check: &mut Check, kernel: &Kernel, exports: &Exports) {
    if kernel.number(KernelKey::Symbol).is_none() {
        return;
    }
    let (label, table) = (kernel.label(), exports.table.label());
    let message = format!(
        "{label} has the symbol {}, but {table} has no such global descriptor",
        kernel.symbol().quoted()
    );
    let finding = kernel.finding_at_key(Rule::KERNEL_SYMBOL_MISSING, KernelKey::Symbol, message);
    let usual = [kernel.name().0, b".kd"].concat();
    check.add(match exports.find(Name(&usual)) {
        None if kernel.symbol().0 == usual => finding.with_help(why_not_exported(check, kernel, exports)),
        Some(_) => finding.with_help(format!("set .symbol to {}", Name(&usual).quoted())),
        None => finding,
    });
}

/// The runtime needs a global descriptor. What is left of the kernel's symbols tells which step lost it.
fn why_not_exported(check: &Check, kernel: &Kernel, exports: &Exports) -> String {
    let symbol = kernel.symbol().quoted();
    let keep = format!("list {symbol} beside the kernel in the version script or export list");
    match exports.is_local(kernel.symbol()) {
        _ if !check.contents.linked => {
            "declare the kernel .globl, and give it a descriptor with .amdhsa_kernel".into()
        }
        true => format!(
            "the descriptor is local, most often because the linker did not export it: {keep}. Otherwise declare the \
             kernel .globl, with protected or default visibility"
        ),
        false => format!(
            "the linker drops a descriptor that is not exported: {keep}, or link without --gc-sections. In assembly, \
             check that the kernel has an .amdhsa_kernel block"
        ),
    }
}

fn check_enqueue_symbol(check: &mut Check, kernel: &Kernel, exports: &Exports) {
    let key = KernelKey::DeviceEnqueueSymbol;
    let Some(name) = kernel.record.and_then(|record| record.fields.text(key, kernel.object)) else { return };
    let name = name.name(kernel.object);
    if !name.0.is_empty() && exports.find(name).is_none() {
        let message = format!(
            "{} is enqueued through {}, which is not a global variable",
            kernel.label(),
            name.quoted()
        );
        let finding = kernel.finding_at_key(Rule::KERNEL_SYMBOL_MISSING, key, message);
        check.add(finding.with_help("define the variable, and keep it global when linking"));
    }
}

fn check_placement(check: &mut Check, kernel: &Kernel, exports: &Exports, export: &Export) {
    let elf = check.tables.elf;
    let (address, size) = (export.symbol.entry.st_value, export.symbol.entry.st_size);
    let misplaced = |problem: String| {
        let message = format!("the descriptor of {} {problem}", kernel.label());
        kernel.finding(Rule::DESCRIPTOR_MISPLACED, message).at(exports.table.offset_of(&export.symbol))
    };
    if size != DESCRIPTOR_BYTES {
        check.add(misplaced(format!("has the size {size}, not {DESCRIPTOR_BYTES}")).into_warning());
    }
    if !address.is_multiple_of(DESCRIPTOR_BYTES) {
        check.add(misplaced(format!("is at {address:#x}, which is not a multiple of {DESCRIPTOR_BYTES}")));
    }
    if elf.image().is_some()
        && elf.file_offset_of(address, DESCRIPTOR_BYTES) != kernel.entry.descriptor.map(u64::from)
    {
        check.add(misplaced(format!("is at {address:#x}, but no segment loads its bytes there")));
    }
}

fn check_dynamic_symbol(check: &mut Check, kernel: &Kernel, export: &Export) {
    let tables = check.tables;
    let is_unreadable = tables.dynsym.is_none() && tables.has_dynsym;
    let found =
        tables.dynsym.as_ref().and_then(|dynsym| Some(dynsym.list[dynsym.find(kernel.symbol())?].symbol));
    let (symbol, address) = (kernel.symbol(), export.symbol.entry.st_value);
    let message = match found.map(|symbol| symbol.entry.st_value) {
        _ if is_unreadable => return,
        Some(dynamic) if dynamic == address => return,
        Some(dynamic) => {
            format!("{} is at {address:#x} in .symtab, but at {dynamic:#x} in .dynsym", symbol.quoted())
        }
        None => format!("{} is in .symtab, but not in .dynsym", symbol.quoted()),
    };
    let finding = match kernel.record {
        Some(_) => kernel.finding_at_key(Rule::KERNEL_SYMBOL_MISSING, KernelKey::Symbol, message),
        None => kernel.finding_in_descriptor(Rule::KERNEL_SYMBOL_MISSING, 0, message),
    };
    check.add(
        finding
            .with_help("link with `ld.lld -shared`, and have the linker export the descriptor")
            .into_warning(),
    );
}

fn check_entry(check: &mut Check, kernel: &Kernel, exports: &Exports, export: &Export) {
    let elf = check.tables.elf;
    let Some(descriptor) = kernel.descriptor().filter(|_| elf.image().is_some()) else { return };
    let entry = export.symbol.entry.st_value.wrapping_add_signed(descriptor.entry_offset());
    let finding = |rule, problem: String| {
        let message = format!("the entry of {} is at {entry:#x}, {problem}", kernel.label());
        kernel.finding_at_field(rule, fields::ENTRY_OFFSET, message)
    };
    if !entry.is_multiple_of(ENTRY_ALIGNMENT) {
        check.add(finding(Rule::ENTRY_MISALIGNED, format!("which is not a multiple of {ENTRY_ALIGNMENT}")));
    }
    let function = exports.function_of(export).map(|function| function.entry.st_value);
    if elf.code_segment_at(entry).is_none() {
        let is_loaded_code = function == Some(entry) && elf.file_offset_of(entry, 4).is_some();
        let finding = finding(Rule::ENTRY_OUTSIDE_CODE, "where no executable segment has code".into());
        check.add(finding.warning_if(is_loaded_code));
    } else if let Some(function) = function.filter(|function| *function != entry) {
        check.add(finding(Rule::ENTRY_SYMBOL_MISMATCH, format!("but its function starts at {function:#x}")));
    }
}
