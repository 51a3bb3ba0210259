//! The offset and the type of each entry that the layer uses in the tables that ROCr passes to its tools.

use std::fmt::Write;

use bindgen::CodegenConfig;

use crate::Result;
use crate::headers::Headers;

/// To hook another function, add it here.
const CORE: &[&str] = &[
    "hsa_shut_down",
    "hsa_system_get_extension_table",
    "hsa_system_get_major_extension_table",
    "hsa_queue_create",
    "hsa_queue_destroy",
    "hsa_memory_allocate",
    "hsa_memory_free",
    "hsa_memory_copy",
    "hsa_code_object_deserialize",
    "hsa_code_object_destroy",
    "hsa_code_object_reader_create_from_file",
    "hsa_code_object_reader_create_from_memory",
    "hsa_code_object_reader_destroy",
    "hsa_executable_destroy",
    "hsa_executable_freeze",
    "hsa_executable_load_code_object",
    "hsa_executable_load_program_code_object",
    "hsa_executable_load_agent_code_object",
];
const EXTENSION: &[&str] = &[
    "hsa_amd_memory_pool_allocate",
    "hsa_amd_memory_pool_free",
    "hsa_amd_agents_allow_access",
    "hsa_amd_memory_lock",
    "hsa_amd_memory_lock_to_pool",
    "hsa_amd_memory_unlock",
    "hsa_amd_ipc_memory_attach",
    "hsa_amd_ipc_memory_detach",
    "hsa_amd_interop_map_buffer",
    "hsa_amd_interop_unmap_buffer",
    "hsa_amd_svm_attributes_set",
    "hsa_amd_svm_prefetch_async",
    "hsa_amd_vmem_address_reserve",
    "hsa_amd_vmem_address_reserve_align",
    "hsa_amd_vmem_address_free",
    "hsa_amd_vmem_map",
    "hsa_amd_vmem_unmap",
    "hsa_amd_vmem_set_access",
    "hsa_amd_queue_intercept_create",
    "hsa_amd_queue_intercept_register",
];

/// The types in those entries that only `hsa_api_trace.h` declares.
const CALLBACKS: &str = "hsa_amd_queue_intercept_(handler|packet_writer)";

pub(crate) fn entries(headers: &Headers) -> Result<String> {
    let bindings = headers.generate(&["hsa_api_trace.h"], |builder| {
        builder
            .clang_args(["-xc++", "-std=c++17", "-DAMD_INTERNAL_BUILD"])
            .with_codegen_config(CodegenConfig::TYPES)
            .allowlist_type(format!("CoreApiTable|AmdExtTable|{CALLBACKS}"))
            .allowlist_recursively(false)
            // Their assertions have the offsets that clang has worked out.
            .layout_tests(true)
    })?;
    let callbacks = bindings.lines().filter(|line| line.starts_with("pub type "));
    let mut text: String = callbacks.map(|line| line.replacen("pub", "pub(crate)", 1) + "\n").collect();
    let mut list = String::new();
    for (table, functions) in [("CoreApiTable", CORE), ("AmdExtTable", EXTENSION)] {
        for function in functions {
            let (constant, field) = (function.to_uppercase(), format!("{function}_fn"));
            let signature = between(&bindings, &format!("pub {field}: Option<"), ">,\n")?;
            let offset = between(&bindings, &format!("offset_of!({table}, {field}) - "), "usize")?;
            writeln!(text, "pub(crate) type {function}_fn = {signature};")?;
            writeln!(text, "pub(crate) const {constant}: Entry<{table}, {field}> = Entry::at({offset});")?;
            writeln!(list, "    (\"{table}\", \"{field}\", {constant}.offset),")?;
        }
    }
    Ok(format!("{text}#[cfg(test)]\npub(crate) const ALL: &[(&str, &str, usize)] = &[\n{list}];\n"))
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Result<&'a str> {
    let found = text.split_once(start).and_then(|(_, rest)| rest.split_once(end));
    Ok(found.ok_or_else(|| format!("bindgen's output for hsa_api_trace.h has no `{start}`"))?.0)
}
