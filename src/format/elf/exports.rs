//! The kernels and variables of one symbol table, by name.

use std::cell::OnceCell;
use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashMapExt, HashSet};
use goblin::elf::sym::{STB_LOCAL, STT_FUNC};

use super::{Elf, Symbol, SymbolTable};
use crate::base::name::{Name, Span};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Export {
    pub(crate) name: Span,
    pub(crate) symbol: Symbol,
}

pub(crate) struct Exports<'e, 'a> {
    object: &'a [u8],
    pub(crate) table: SymbolTable<'e, 'a>,
    /// In the order of the table, without repeats.
    pub(crate) list: Vec<Export>,
    /// Symbols whose name an earlier one has.
    pub(crate) repeats: Vec<Symbol>,
    /// Symbols that the application must define, used or not.
    pub(crate) declarations: Vec<Symbol>,
    by_name: HashMap<Name<'a>, usize>,
    functions: OnceCell<HashMap<Name<'a>, Symbol>>,
    locals: OnceCell<HashSet<Name<'a>>>,
}

impl<'e, 'a> Exports<'e, 'a> {
    /// Reads the table that ROCr would take for this section type.
    pub(crate) fn read(elf: &'e Elf<'a>, section_type: u32) -> Option<Self> {
        let table = elf.symbol_table(elf.last_section(section_type)?)?;
        // Each kernel has a function and a descriptor.
        let expected = table.len() / 2;
        let (mut list, mut repeats, mut declarations) =
            (Vec::with_capacity(expected), Vec::new(), Vec::new());
        let mut by_name = HashMap::with_capacity(expected);
        for symbol in table.iter() {
            if symbol.is_declaration() {
                // ROCr looks each up by its whole name, so each counts against the budget.
                table.name(&symbol);
                declarations.push(symbol);
            }
            let Some(name) = symbol.is_exported().then(|| table.name(&symbol)).flatten() else { continue };
            match by_name.entry(name.name(elf.bytes)) {
                Entry::Occupied(_) => repeats.push(symbol),
                Entry::Vacant(place) => {
                    place.insert(list.len());
                    list.push(Export { name, symbol });
                }
            }
        }
        Some(Self {
            object: elf.bytes,
            table,
            list,
            repeats,
            declarations,
            by_name,
            functions: OnceCell::new(),
            locals: OnceCell::new(),
        })
    }

    /// The index in [`Self::list`].
    pub(crate) fn find(&self, name: Name) -> Option<usize> {
        self.by_name.get(&name).copied()
    }

    /// Whether the table has the name, but only for the object's own use.
    pub(crate) fn is_local(&self, name: Name) -> bool {
        let locals = self.locals.get_or_init(|| {
            let locals = self.table.iter().filter(|symbol| symbol.entry.st_bind() == STB_LOCAL);
            locals.filter_map(|symbol| Some(self.table.name(&symbol)?.name(self.object))).collect()
        });
        locals.contains(&name)
    }

    /// The function that a descriptor is named after.
    pub(crate) fn function_of(&self, descriptor: &Export) -> Option<Symbol> {
        let name = descriptor.name.name(self.object).0.strip_suffix(b".kd")?;
        let is_function = |symbol: &Symbol| symbol.entry.st_type() == STT_FUNC && !symbol.is_undefined();
        // Compilers put the function just before its descriptor, which spares hashing every name.
        let previous = self.table.get(descriptor.symbol.index.wrapping_sub(1)).filter(is_function);
        if let Some(function) = previous.filter(|function| self.table.is_named(function, name)) {
            return Some(function);
        }
        let functions = self.functions.get_or_init(|| {
            let named = |symbol: Symbol| Some((self.table.name(&symbol)?.name(self.object), symbol));
            self.table.iter().filter(is_function).filter_map(named).collect()
        });
        functions.get(&Name(name)).copied()
    }
}
