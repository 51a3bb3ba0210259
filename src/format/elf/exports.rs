//! The kernels and variables of one symbol table, by name.

use std::cell::OnceCell;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashMapExt, HashSet};
use goblin::elf::sym::{STB_LOCAL, STT_FUNC};

use super::{Elf, Symbol, SymbolTable};
use crate::base::name::{Name, Span};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Export {
    pub(crate) name: Span,
    pub(crate) symbol: Symbol,
    hash: u64,
}

/// A template's name may have a thousand bytes, so it is hashed once for both tables.
#[derive(PartialEq, Eq)]
struct Hashed<'a>(u64, Name<'a>);

impl<'a> Hashed<'a> {
    fn new(name: Name<'a>) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        Self(HASHER.hash_one(name), name)
    }
}

impl Hash for Hashed<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0);
    }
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
    by_name: HashMap<Hashed<'a>, usize>,
    global_functions: OnceCell<HashMap<u64, usize>>,
    functions: OnceCell<HashMap<Name<'a>, Symbol>>,
    locals: OnceCell<HashSet<Name<'a>>>,
}

impl<'e, 'a> Exports<'e, 'a> {
    /// Reads the table that ROCr would take for this section type.
    pub(crate) fn read(elf: &'e Elf<'a>, section_type: u32) -> Option<Self> {
        let table = elf.symbol_table(elf.last_section(section_type)?)?;
        table.read_names_ahead();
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
            match by_name.entry(Hashed::new(name.name(elf.bytes))) {
                Entry::Occupied(_) => repeats.push(symbol),
                Entry::Vacant(place) => {
                    list.push(Export { name, symbol, hash: place.key().0 });
                    place.insert(list.len() - 1);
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
            global_functions: OnceCell::new(),
            functions: OnceCell::new(),
            locals: OnceCell::new(),
        })
    }

    /// The index in [`Self::list`].
    pub(crate) fn find(&self, name: Name) -> Option<usize> {
        self.by_name.get(&Hashed::new(name)).copied()
    }

    /// The same, sooner if the index is this one. Compilers list kernels in the order of their descriptors.
    pub(crate) fn find_likely_at(&self, index: usize, name: Name) -> Option<usize> {
        let is_there = self.list.get(index).is_some_and(|export| export.name.name(self.object) == name);
        if is_there { Some(index) } else { self.find(name) }
    }

    /// The export with the name of one from the object's other table.
    pub(crate) fn namesake_of(&self, export: &Export) -> Option<&Export> {
        Some(&self.list[*self.by_name.get(&Hashed(export.hash, export.name.name(self.object)))?])
    }

    /// Whether the table has the name, but only for the object's own use.
    pub(crate) fn is_local(&self, name: Name) -> bool {
        let locals = self.locals.get_or_init(|| {
            let locals = self.table.iter().filter(|symbol| symbol.entry.st_bind() == STB_LOCAL);
            locals.filter_map(|symbol| Some(self.table.name(&symbol)?.name(self.object))).collect()
        });
        locals.contains(&name)
    }

    /// The function that a descriptor is named after. It is found sooner if it lies at the descriptor's `entry`.
    pub(crate) fn function_of(&self, descriptor: &Export, entry: u64) -> Option<Symbol> {
        let name = descriptor.name.name(self.object).0.strip_suffix(b".kd")?;
        let is_function = |symbol: &Symbol| symbol.entry.st_type() == STT_FUNC && !symbol.is_undefined();
        // Either of these guesses spares hashing every name.
        let is_it = |symbol: &Symbol| is_function(symbol) && self.table.is_named(symbol, name);
        let at_entry = || {
            let by_address = self.global_functions.get_or_init(|| {
                let functions =
                    self.table.iter().filter(|it| is_function(it) && it.entry.st_bind() != STB_LOCAL);
                functions.map(|function| (function.entry.st_value, function.index)).collect()
            });
            self.table.get(*by_address.get(&entry)?).filter(is_it)
        };
        if let Some(function) =
            self.table.get(descriptor.symbol.index.wrapping_sub(1)).filter(is_it).or_else(at_entry)
        {
            return Some(function);
        }
        let functions = self.functions.get_or_init(|| {
            let named = |symbol: Symbol| Some((self.table.name(&symbol)?.name(self.object), symbol));
            self.table.iter().filter(is_function).filter_map(named).collect()
        });
        functions.get(&Name(name)).copied()
    }
}
