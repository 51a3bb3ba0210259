//! The bindings of `hsa-sys`. What ROCr 6.3.3 declares keeps its shape from there, since later headers wrap fields of
//! the dispatch packet in unions, which would break programs. What ROCr 7.2 adds follows it.

use bindgen::CodegenConfig;
use bindgen::callbacks::{DeriveInfo, ParseCallbacks, TypeKind};

use crate::headers::Headers;
use crate::{Result, items};

const FILES: [&str; 3] = ["hsa.h", "hsa_ext_amd.h", "hsa_ven_amd_loader.h"];
const OUR_FILES: &str = r".*/hsa(_ext_amd|_ven_amd_loader)?\.h";
const ADDITIONS: &str = "// Added by the headers of ROCr 7.2.\n";

pub(crate) fn types(base: &Headers, later: Option<&Headers>, committed: &str) -> Result<String> {
    with_additions(base, later, committed, |headers| {
        let text = generate(headers, CodegenConfig::TYPES | CodegenConfig::VARS)?;
        let lines = text.lines().filter(|line| !line.starts_with("pub type _bindgen_ty_"));
        Ok(lines.map(|line| type_anonymous_constant(line) + "\n").collect())
    })
}

/// The declarations become the input of a macro that builds the table of entry points.
pub(crate) fn functions(base: &Headers, later: Option<&Headers>, committed: &str) -> Result<String> {
    let declarations = with_additions(base, later, committed.trim_end_matches("}\n"), |headers| {
        let text = generate(headers, CodegenConfig::FUNCTIONS)?;
        let inside = text.strip_prefix("unsafe extern \"C\" {\n").and_then(|rest| rest.strip_suffix("}\n"));
        Ok(inside.ok_or("unexpected output; is rustfmt installed?")?.into())
    })?;
    Ok(format!("entry_points! {{\n{declarations}}}\n"))
}

fn with_additions(
    base: &Headers,
    later: Option<&Headers>,
    committed: &str,
    declarations: impl Fn(&Headers) -> Result<String>,
) -> Result<String> {
    let base = declarations(base)?;
    let added = match later {
        Some(later) => items::added(&base, &declarations(later)?),
        None => committed.split_once(ADDITIONS).unwrap_or_default().1.into(),
    };
    Ok(base + ADDITIONS + &added)
}

/// The extension adds its status codes in an anonymous enum, but they are `hsa_status_t` values.
fn type_anonymous_constant(line: &str) -> String {
    let Some((declaration, rest)) = line.split_once(": _bindgen_ty_") else { return line.to_owned() };
    let value = rest.rsplit(' ').next().unwrap_or_default().trim_end_matches(';');
    if declaration.contains("HSA_STATUS_") {
        format!("{declaration}: hsa_status_t = hsa_status_t({value});")
    } else {
        format!("{declaration}: c_uint = {value};")
    }
}

fn generate(headers: &Headers, items: CodegenConfig) -> Result<String> {
    headers.generate(&FILES, |builder| {
        builder
            .clang_arg("-std=c11")
            // bindgen leaves out hidden functions.
            .clang_arg(r#"-DHSA_DEPRECATED=__attribute__((visibility("hidden")))"#)
            .with_codegen_config(items)
            .allowlist_file(OUR_FILES)
            // ROCr gives these out in a table, and exports none.
            .blocklist_function("hsa_ven_.*")
            // Packets for neural processors, whose bit fields would double the output.
            .blocklist_item("hsa_amd_aie_.*")
            // A version number in octal, under a name that is not a constant's.
            .blocklist_var("hsa_ven_amd_loader")
            .newtype_global_enum("hsa_.*")
            .prepend_enum_name(false)
            .derive_default(true)
            .derive_partialeq(true)
            .derive_eq(true)
            .parse_callbacks(Box::new(DefaultForEnums))
            .layout_tests(false)
    })
}

#[derive(Debug)]
struct DefaultForEnums;

impl ParseCallbacks for DefaultForEnums {
    fn add_derives(&self, info: &DeriveInfo<'_>) -> Vec<String> {
        if info.kind == TypeKind::Enum { vec!["Default".to_owned()] } else { Vec::new() }
    }
}
