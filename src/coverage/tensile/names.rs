//! The names by which Tensile and the libraries around it open their files.

use crate::target::Processor;

const LIBRARY: &str = "TensileLibrary";

/// The start of the name of the file with the kernels that scale and convert, which is loaded with the index.
pub(super) const HELPERS: &str = "Kernels.so-000-";

/// hipBLASLt opens a compressed file where the plain one is absent.
const ENDINGS: [&str; 3] = [".dat", ".dat.zlib", ".yaml"];

/// The settings that Tensile tries in a code file's name, until one loads.
pub(super) const XNACK_VARIANTS: [Option<bool>; 3] = [None, Some(false), Some(true)];

pub(super) fn xnack_variant(xnack: Option<bool>) -> &'static str {
    xnack.map_or("", |on| if on { "-xnack+" } else { "-xnack-" })
}

/// A library that loads a Tensile folder.
pub(crate) struct HostName {
    pub(crate) title: &'static str,
    /// That of its file and of its folder.
    pub(crate) stem: &'static str,
    /// The variable that names another folder.
    pub(crate) variable: &'static str,
}

impl HostName {
    /// What is not checked if only the library's file is.
    pub(crate) fn kernels(&self) -> String {
        format!("{}'s matrix kernels, which lie in `{}/library` beside it", self.title, self.stem)
    }
}

const HOSTS: &[HostName] = &[
    HostName { title: "rocBLAS", stem: "rocblas", variable: "ROCBLAS_TENSILE_LIBPATH" },
    HostName { title: "hipBLASLt", stem: "hipblaslt", variable: "HIPBLASLT_TENSILE_LIBPATH" },
    HostName { title: "hipSPARSELt", stem: "hipsparselt", variable: "ROCSPARSELT_TENSILE_LIBPATH" },
];

/// Takes a DLL's name, a version, and the hash that auditwheel and delvewheel add.
pub(crate) fn host(file: &str) -> Option<&'static HostName> {
    let (stem, ending) = file.strip_prefix("lib").unwrap_or(file).split_once('.')?;
    let (stem, hash) = stem.split_once('-').unwrap_or((stem, ""));
    let is_version = |text: &str| text.bytes().all(|letter| letter == b'.' || letter.is_ascii_digit());
    let is_library = ending == "dll" || ending.strip_prefix("so").is_some_and(is_version);
    let is_library = is_library && hash.bytes().all(|letter| letter.is_ascii_hexdigit());
    HOSTS.iter().find(|host| is_library && host.stem == stem)
}

pub(super) fn is_hosts_folder(name: &str) -> bool {
    HOSTS.iter().any(|host| host.stem == name)
}

pub(super) fn is_tensiles(file: &str) -> bool {
    file.starts_with(LIBRARY) || file.starts_with(HELPERS)
}

/// If it is an index, the processor that it is named for.
pub(super) fn index(file: &str) -> Option<Option<Processor>> {
    let stem = ENDINGS.iter().find_map(|ending| file.strip_suffix(ending))?;
    match stem.strip_prefix(LIBRARY)? {
        "" => Some(None),
        rest => Processor::from_name(rest.strip_prefix("_lazy_").or(rest.strip_prefix('_'))?).map(Some),
    }
}

/// In the order in which rocBLAS tries them, each with whether it is for all processors.
pub(super) fn indexes(processor: Processor) -> impl Iterator<Item = (String, bool)> {
    let middles = [format!("_lazy_{processor}"), format!("_{processor}"), String::new()];
    middles.into_iter().flat_map(|it| ENDINGS.map(|ending| (format!("{LIBRARY}{it}{ending}"), it.is_empty())))
}

/// The endings that the parts of this index can have.
pub(super) fn endings_beside(index: &str) -> &'static [&'static str] {
    if index.ends_with(".yaml") { &ENDINGS[2..] } else { &ENDINGS[..2] }
}

pub(super) fn is_subfolder(name: &str) -> bool {
    XNACK_VARIANTS
        .iter()
        .any(|it| name.strip_suffix(xnack_variant(*it)).and_then(Processor::from_name).is_some())
}

/// Where a device's files may lie, in order. The last is the folder itself.
pub(super) fn subfolders(processor: Processor, xnack: Option<bool>) -> impl Iterator<Item = String> {
    let variants = [Some(xnack.unwrap_or(false)), None, Some(true)].into_iter();
    let variants = variants.take(if xnack.is_some() { 2 } else { 3 });
    variants.map(move |it| format!("{processor}{}", xnack_variant(it))).chain([String::new()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_known_under_the_names_that_packages_give_it() {
        for name in ["librocblas.so", "librocblas.so.4.3.60303", "librocblas-1a2b3c4d.so.5", "rocblas.dll"] {
            assert_eq!(host(name).map(|it| it.title), Some("rocBLAS"), "{name}");
        }
        assert_eq!(host("libhipblaslt.dll").map(|it| it.title), Some("hipBLASLt"));
        for name in
            ["libhipblas.so", "librocblas.so.5.debug", "librocblas.a", "rocblas-bench", "librocblas-shim.so"]
        {
            assert!(host(name).is_none(), "{name}");
        }
    }

    #[test]
    fn an_index_is_told_from_its_parts() {
        for name in ["TensileLibrary_lazy_gfx90a.dat.zlib", "TensileLibrary_gfx90a.yaml"] {
            assert_eq!(index(name), Some(Processor::from_name("gfx90a")), "{name}");
        }
        assert_eq!(index("TensileLibrary.dat"), Some(None));
        for name in [
            "TensileLibrary_Type_SS_gfx90a.dat",
            "TensileLibrary_gfx90a.co",
            "TensileLiteLibrary_lazy_Mapping.dat",
        ] {
            assert_eq!(index(name), None, "{name}");
        }
    }
}
