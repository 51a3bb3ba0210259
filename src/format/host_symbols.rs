//! What a host file takes from other libraries and gives to them: LSB Core, "Symbol Versioning".

use object::LittleEndian as Endian;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};

use crate::base::limits;

fn sections(file: &[u8]) -> Option<SectionTable<'_, FileHeader64<Endian>>> {
    FileHeader64::<Endian>::parse(file).ok()?.sections(Endian, file).ok()
}

fn text(name: &[u8]) -> Option<String> {
    str::from_utf8(name).ok().filter(|name| name.len() <= limits::LIBRARY_NAME_BYTES).map(String::from)
}

/// The strings and tables that the compiler left, but not the kernels and headers that were embedded.
pub(crate) fn constants(file: &[u8]) -> Option<&[u8]> {
    sections(file)?.section_by_name(Endian, b".rodata")?.1.data(Endian, file).ok()
}

#[derive(Debug, Default)]
pub(crate) struct Versions {
    pub(crate) defined: Vec<String>,
    /// Each with the library that must define it. Weak ones are left out.
    pub(crate) needed: Vec<(String, String)>,
}

impl Versions {
    /// Both lists are empty if the file has lost its section headers.
    pub(crate) fn read(file: &[u8]) -> Self {
        let defined = || {
            let sections = sections(file)?;
            let (all, strings) = sections.gnu_verdef(Endian, file).ok()??;
            let strings = sections.strings(Endian, file, strings).ok()?;
            let names = all.map_while(Result::ok).take(limits::SYMBOL_VERSIONS);
            Some(
                names
                    .filter_map(|(_, mut names)| text(names.next().ok()??.name(Endian, strings).ok()?))
                    .collect(),
            )
        };
        let needed = || {
            let sections = sections(file)?;
            let (all, strings) = sections.gnu_verneed(Endian, file).ok()??;
            let strings = sections.strings(Endian, file, strings).ok()?;
            let all = all.map_while(Result::ok).flat_map(|(library, versions)| {
                versions.map_while(Result::ok).map(move |version| (library, version))
            });
            let all = all.take(limits::SYMBOL_VERSIONS);
            let strong =
                all.filter(|(_, version)| !version.vna_flags.get(Endian).contains(elf::VER_FLG_WEAK));
            let named = strong.filter_map(|(library, version)| {
                text(version.name(Endian, strings).ok()?).zip(text(library.file(Endian, strings).ok()?))
            });
            Some(named.collect())
        };
        Self { defined: defined().unwrap_or_default(), needed: needed().unwrap_or_default() }
    }
}

#[derive(Debug)]
pub(crate) struct Import {
    pub(crate) name: String,
    pub(crate) version: Option<String>,
    /// The one that the linker found a versioned symbol in.
    pub(crate) library: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Symbols {
    /// Weak ones are left out.
    pub(crate) imports: Vec<Import>,
    /// Each name with its version, in order.
    exports: Vec<(String, Option<String>)>,
}

impl Symbols {
    /// Those whose names start with one of the `prefixes`.
    pub(crate) fn read(file: &[u8], prefixes: &[&str]) -> Option<Self> {
        let sections = sections(file)?;
        let table = sections.symbols(Endian, file, elf::SHT_DYNSYM).ok().filter(|table| !table.is_empty())?;
        let names = sections.section(table.string_section()).ok()?.data(Endian, file).ok()?;
        let versions = sections.versions(Endian, file).ok()?.unwrap_or_default();
        let mut symbols = Self::default();
        for (index, symbol) in table.enumerate() {
            let rest = names.get(symbol.st_name(Endian) as usize..)?;
            if !prefixes.iter().any(|prefix| rest.starts_with(prefix.as_bytes())) {
                continue;
            }
            let end = memchr::memchr(0, &rest[..rest.len().min(limits::LIBRARY_NAME_BYTES)]);
            let Some(name) = end.and_then(|end| text(&rest[..end])) else { continue };
            let known = versions.version(versions.version_index(Endian, index).index()).ok()?;
            let version = known.and_then(|it| text(it.name()));
            if !symbol.is_undefined(Endian) {
                symbols.exports.push((name, version));
            } else if !symbol.is_weak() {
                symbols.imports.push(Import {
                    name,
                    version,
                    library: known.and_then(|it| text(it.file()?)),
                });
            }
        }
        symbols.exports.sort_unstable();
        Some(symbols)
    }

    /// A definition with no version serves any, as an interposer's does.
    pub(crate) fn serves(&self, import: &Import) -> bool {
        let first = self.exports.partition_point(|(name, _)| *name < import.name);
        let mut versions = self.exports[first..].iter().take_while(|(name, _)| *name == import.name);
        versions
            .any(|(_, version)| version.is_none() || import.version.is_none() || *version == import.version)
    }
}

#[cfg(test)]
mod tests {
    use test_support::object::Object;
    use test_support::tools::build;

    use super::*;

    #[test]
    #[ignore = "needs gcc"]
    fn names_and_versions_are_read_and_no_damage_makes_it_panic() {
        let source = b"int puts(const char *), hip_weak(void) __attribute__((weak));
            int hip_own(void) { return puts(\"gfx90a\") + hip_weak(); }";
        let files = [("in.c", &source[..]), ("map", b"hip_4.2 { *; };")];
        let sound =
            Object(build(&files, &["gcc -shared -fPIC -s in.c -Wl,--version-script=map -o out"]).unwrap());
        let (symbols, versions) =
            (Symbols::read(&sound.0, &["hip", "puts"]).unwrap(), Versions::read(&sound.0));
        let [puts] = &symbols.imports[..] else { panic!("{symbols:?}") };
        assert_eq!((&*puts.name, puts.library.as_deref()), ("puts", Some("libc.so.6")));
        assert!(versions.defined.contains(&"hip_4.2".into()));
        assert_eq!(versions.needed, [(puts.version.clone().unwrap(), "libc.so.6".into())]);
        let own = |version: Option<&str>| Import {
            name: "hip_own".into(),
            version: version.map(Into::into),
            library: None,
        };
        assert_eq!(
            [None, Some("hip_4.2"), Some("hip_6.0")].map(|it| symbols.serves(&own(it))),
            [true, true, false]
        );

        for (at, value) in (0..sound.0.len() - 8).flat_map(|at| [1, u64::MAX].map(|value| (at, value))) {
            let file = sound.clone().put(at, (0, 8), value).0;
            let _ = (Symbols::read(&file, &[""]), Versions::read(&file), constants(&file));
        }
    }
}
