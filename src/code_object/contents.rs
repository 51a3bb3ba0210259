//! Joins an object's metadata with its symbols.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashMapExt, HashSet};
use goblin::elf::section_header::{SHT_DYNSYM, SHT_SYMTAB};

use super::CodeMap;
use super::atlas::Atlas;
use crate::base::name::{Name, Span};
use crate::format::descriptor::{DESCRIPTOR_BYTES, Descriptor};
use crate::format::elf::{
    Elf, Exports, Identity, NEWEST_VERSION, Notes, STT_AMDGPU_HSA_KERNEL, Symbol, SymbolTable,
};
use crate::format::metadata::{Document, KernelKey, KernelRecord};
use crate::target::{Facts, Target};

/// The tables of an object that both the view and the checks draw on.
pub(crate) struct Tables<'e, 'a> {
    pub(crate) elf: &'e Elf<'a>,
    pub(crate) notes: Notes<'a>,
    pub(crate) symtab: Option<Exports<'e, 'a>>,
    pub(crate) dynsym: Option<Exports<'e, 'a>>,
    /// Whether there is a `.dynsym`, readable or not.
    pub(crate) has_dynsym: bool,
}

impl<'e, 'a> Tables<'e, 'a> {
    pub(crate) fn read(elf: &'e Elf<'a>) -> Self {
        Self {
            elf,
            notes: Notes::read(elf),
            symtab: Exports::read(elf, SHT_SYMTAB),
            dynsym: Exports::read(elf, SHT_DYNSYM),
            has_dynsym: elf.last_section(SHT_DYNSYM).is_some(),
        }
    }

    /// The table that ROCr reads, or what a stripped object has left.
    pub(crate) fn exports(&self) -> Option<&Exports<'e, 'a>> {
        self.symtab.as_ref().or(self.dynsym.as_ref())
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct KernelEntry {
    pub(crate) name: Span,
    pub(crate) symbol: Span,
    /// The index in the metadata.
    pub(crate) record: Option<u32>,
    /// The index in [`Tables::exports`].
    pub(crate) export: Option<u32>,
    /// Where the descriptor starts in the object.
    pub(crate) descriptor: Option<u32>,
    /// Where the descriptor is loaded.
    pub(crate) address: u64,
    /// Whether an earlier entry has the same descriptor symbol.
    pub(crate) repeated: bool,
    /// The index of the first entry with that symbol.
    pub(crate) first: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct VariableEntry {
    pub(crate) name: Span,
    pub(crate) size: u64,
}

/// A symbol that the application must define before the object can load.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Undefined {
    pub(crate) name: Span,
    /// Where its first use lies in the object.
    pub(crate) used_at: u64,
}

/// What an object holds, as offsets into its bytes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Contents {
    pub(crate) identity: Identity,
    pub(crate) linked: bool,
    pub(crate) has_sections: bool,
    /// Whether the loader may change its instructions.
    pub(crate) relocates_code: bool,
    pub(crate) metadata: Document,
    /// Those in the metadata first, in its order; then those that only have a symbol.
    pub(crate) kernels: Vec<KernelEntry>,
    pub(crate) variables: Vec<VariableEntry>,
    pub(crate) undefined: Vec<Undefined>,
    /// For the hash of each kernel's name and symbol, the first kernel that has it.
    kernel_by_hash: OnceLock<HashMap<u64, usize>>,
    pub(super) code_map: OnceLock<Arc<CodeMap>>,
    pub(super) atlas: OnceLock<Arc<Atlas>>,
    pub(super) has_compilers_traces: OnceLock<Option<bool>>,
    pub(super) abi_version_variable: OnceLock<Option<(i64, u32)>>,
}

impl Contents {
    pub(crate) fn read(tables: &Tables) -> Self {
        let elf = tables.elf;
        let identity = Identity::read(elf, &tables.notes);
        let metadata =
            Document::decode(elf.bytes, tables.notes.metadata().filter(|_| identity.version >= Some(3)));
        let undefined = undefined_symbols(tables);
        let mut contents = Self {
            identity,
            linked: !elf.is_unlinked(),
            has_sections: !elf.sections.is_empty(),
            relocates_code: elf.relocates_code(),
            metadata,
            undefined,
            ..Self::default()
        };
        contents.list_kernels_and_variables(elf, tables.exports());
        contents
    }

    fn list_kernels_and_variables(&mut self, elf: &Elf, exports: Option<&Exports>) {
        let list = exports.map_or(&[][..], |exports| &exports.list);
        let is_descriptor = |index: &usize| list[*index].name.name(elf.bytes).0.ends_with(b".kd");
        let descriptor = |index: usize| Some(elf.bytes_at(&list[index].symbol, DESCRIPTOR_BYTES)?.start);
        let mut described = vec![None; list.len()];
        self.kernels.reserve(self.metadata.kernels.len());
        let mut next = 0;
        for (index, record) in self.metadata.kernels.iter().enumerate() {
            let text = |key| record.fields.text(key, elf.bytes).unwrap_or_default();
            let symbol = text(KernelKey::Symbol);
            let export = exports.and_then(|exports| exports.find_likely_at(next, symbol.name(elf.bytes)));
            let export = export.inspect(|export| next = export + 1).filter(is_descriptor);
            let first = export.map_or(index as u32, |export| *described[export].get_or_insert(index as u32));
            self.kernels.push(KernelEntry {
                name: text(KernelKey::Name),
                symbol,
                record: Some(index as u32),
                export: export.map(|index| index as u32),
                descriptor: export.and_then(descriptor),
                address: export.map_or(0, |index| list[index].symbol.entry.st_value),
                repeated: first != index as u32,
                first,
            });
        }
        for (index, export) in list.iter().enumerate().filter(|(index, _)| described[*index].is_none()) {
            let kernel = KernelEntry {
                name: export.name,
                symbol: export.name,
                export: Some(index as u32),
                address: export.symbol.entry.st_value,
                first: self.kernels.len() as u32,
                ..KernelEntry::default()
            };
            if is_descriptor(&index) {
                let name = Span { length: export.name.length - ".kd".len() as u32, ..export.name };
                self.kernels.push(KernelEntry { name, descriptor: descriptor(index), ..kernel });
            } else if export.symbol.entry.st_type() == STT_AMDGPU_HSA_KERNEL {
                self.kernels.push(kernel);
            } else {
                self.variables.push(VariableEntry { name: export.name, size: export.symbol.entry.st_size });
            }
        }
    }

    /// The kernels that a user can tell apart. Linking two objects with one template kernel lists it twice.
    pub(crate) fn distinct_kernels(&self) -> impl Iterator<Item = &KernelEntry> {
        self.kernels.iter().filter(|kernel| !kernel.repeated)
    }

    /// The index of the kernel with this name or descriptor symbol.
    pub(crate) fn position_of(&self, name: &str, object: &[u8]) -> Option<usize> {
        let names = |index: usize| {
            [self.kernels[index].name, self.kernels[index].symbol].map(|span| span.name(object))
        };
        let by_hash = self.kernel_by_hash.get_or_init(|| {
            let mut by_hash = HashMap::with_capacity(2 * self.kernels.len());
            for index in 0..self.kernels.len() {
                for known in names(index) {
                    by_hash.entry(by_hash.hasher().hash_one(known)).or_insert(index);
                }
            }
            by_hash
        });
        // An earlier name may have the same hash.
        let first = *by_hash.get(&by_hash.hasher().hash_one(Name::from(name)))?;
        (first..self.kernels.len()).find(|index| names(*index).contains(&name.into()))
    }

    /// What the object was built for. Only the metadata can name a processor that is newer than we are.
    pub(crate) fn target(&self, object: &[u8]) -> Option<Target> {
        let named = || Target::find_in(self.metadata.view(object).target()?);
        self.identity.target.or_else(|| named().filter(|target| !target.processor.is_known()))
    }

    /// The processor's facts, if the version is one whose descriptors we can read.
    pub(crate) fn facts(&self) -> Option<&'static Facts> {
        self.identity.version.filter(|version| (3..=NEWEST_VERSION).contains(version))?;
        self.identity.target?.processor.facts()
    }

    pub(crate) fn record(&self, kernel: &KernelEntry) -> Option<&KernelRecord> {
        Some(&self.metadata.kernels[kernel.record? as usize])
    }

    pub(crate) fn descriptor(&self, kernel: &KernelEntry, object: &[u8]) -> Option<Descriptor> {
        Some(Descriptor::new(object[kernel.descriptor? as usize..].first_chunk()?, self.facts()?))
    }
}

fn undefined_symbols(tables: &Tables) -> Vec<Undefined> {
    let (mut undefined, mut seen_symbols, mut seen_names) =
        (Vec::new(), HashSet::default(), HashSet::default());
    let mut add = |table: &SymbolTable, symbol: Symbol, used_at| {
        if seen_symbols.insert(table.offset_of(&symbol))
            && let Some(name) = table.name(&symbol)
            && seen_names.insert(name.name(tables.elf.bytes))
        {
            undefined.push(Undefined { name, used_at });
        }
    };
    for (table, relocations) in tables.elf.dynamic_relocations() {
        for relocation in relocations.filter(|relocation| relocation.entry.r_sym != 0) {
            if let Some(symbol) = table.get(relocation.entry.r_sym).filter(Symbol::is_undefined) {
                add(&table, symbol, relocation.at);
            }
        }
    }
    if let Some(Exports { table, declarations, .. }) = tables.exports() {
        declarations.iter().for_each(|symbol| add(table, *symbol, table.offset_of(symbol)));
    }
    undefined
}
