//! That the runtime can find each kernel's descriptor by its name.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashMapExt};

use super::placement;
use crate::base::name::Name;
use crate::code_object::Kernel;
use crate::format::elf::{Export, Exports};
use crate::format::metadata::KernelKey;
use crate::rule::sources::KERNEL;
use crate::rule::{Rule, rules};
use crate::verify::{Capability, Check};

rules! {
    KERNEL_SYMBOL_MISSING {
        name: "kernel-symbol-missing",
        severity: Error,
        attributes: [OnlyHipFails],
        problem: "The metadata names a symbol that the runtime will not find. HIP fails to load the whole \
            object. It is a warning where only .dynsym lacks the descriptor, since ROCr reads .symtab unless \
            LOADER_USE_DYNSYM is set.",
        help: "make .symbol the name of a global descriptor, which is the kernel's name followed by .kd",
        reference: KERNEL,
        evidence: "HIP 6.3.3 and 7.2.4 refuse the object. ROCr loads it, and finds the kernels that do have \
            a symbol (run).",
        example: Assembly [
            ".name: k",
            ".symbol: k  # the descriptor is k.kd",
        ],
        cases: [
            file("saxpy", "saxpy.kd", |symbol| sample().set("0/.symbol", symbol)),
            file(0x01, 0x21, |info| sample().in_table(".dynsym", "saxpy.kd", ST_INFO, info)),
            file("handle", "zeros", |symbol| sample().set("0/.device_enqueue_symbol", symbol)),
        ],
    }

    KERNEL_DUPLICATE {
        name: "kernel-duplicate",
        severity: Error,
        attributes: [OnlyHipFails],
        problem: "Two kernels in the metadata have the same name. HIP keeps only the last. It is a warning \
            where both have the same descriptor.",
        help: "remove or rename one of them",
        reference: KERNEL,
        evidence: "HIP 6.3.3 and 7.2.4 launch the last one for that name (run). ROCr goes by the symbols.",
        example: Metadata [
            "# The second entry was copied from the first, and kept its name.",
            "amdhsa.kernels: [",
            r#"  {".name": "saxpy", ".symbol": "saxpy.kd"},"#,
            r#"  {".name": "saxpy", ".symbol": "reverse.kd"}]"#,
        ],
        cases: [files(sample().set("1/.name", "saxpy"), sample().with_notes(&[sample().note(); 2]))],
    }
}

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
                let message = format!("kernels {first} and {second} are both named {}", kernel.quoted_name());
                check.add(
                    kernel
                        .finding_at_key(Rule::KERNEL_DUPLICATE, KernelKey::Name, message)
                        .warning_if(is_same_code),
                );
            }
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
            let message =
                format!("{} has a descriptor, but the metadata does not list it", kernel.quoted_name());
            check.add(
                kernel.finding(Rule::METADATA_MISSING, message).at(exports.table.offset_of(&export.symbol)),
            );
        }
        check.not_checked("arguments and workgroup sizes of the kernels that have no metadata");
    }
    if kernel.entry.descriptor.is_some() && !kernel.entry.repeated {
        placement::check_descriptor(check, kernel, exports, export);
        if check.contents.linked {
            check_dynamic_symbol(check, kernel, export);
            placement::check_entry(check, kernel, exports, export);
        }
    }
}

fn report_missing_symbol(check: &mut Check, kernel: &Kernel, exports: &Exports) {
    if kernel.number(KernelKey::Symbol).is_none() {
        return;
    }
    let (label, table) = (kernel.quoted_name(), exports.table.label());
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
            kernel.quoted_name(),
            name.quoted()
        );
        let finding = kernel.finding_at_key(Rule::KERNEL_SYMBOL_MISSING, key, message);
        check.add(finding.with_help("define the variable, and keep it global when linking"));
    }
}

fn check_dynamic_symbol(check: &mut Check, kernel: &Kernel, export: &Export) {
    let tables = check.tables;
    let is_unreadable = tables.dynsym.is_none() && tables.has_dynsym;
    let found = tables.dynsym.as_ref().and_then(|dynsym| Some(dynsym.namesake_of(export)?.symbol));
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
