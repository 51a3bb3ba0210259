//! Makes a whole kernel of an example in assembly.

use test_support::tools::assemble;

const DIRECTIVES: &str = "\
.amdhsa_next_free_vgpr 8
.amdhsa_next_free_sgpr 16
.amdhsa_user_sgpr_kernarg_segment_ptr 1";

const KERNEL_KEYS: &str = "\
.name: k
.symbol: k.kd
.kernarg_segment_size: 16
.kernarg_segment_align: 8
.group_segment_fixed_size: 0
.private_segment_fixed_size: 0
.wavefront_size: 64
.sgpr_count: 8
.vgpr_count: 4
.max_flat_workgroup_size: 256";

/// The given lines, and those of the defaults whose first words they lack.
fn with_defaults(given: &[&str], defaults: &str, indent: &str) -> String {
    let first_word = |line: &str| line.split(' ').next().map(String::from);
    let kept = defaults.lines().filter(|line| given.iter().all(|own| first_word(own) != first_word(line)));
    kept.chain(given.iter().copied()).map(|line| format!("{indent}{line}\n")).collect()
}

/// The whole source around an example. One that has the label `k:` or `.amdhsa_kernel` lays that part out itself.
fn assembly_source(example: &str, processor: &str) -> String {
    let [mut code, mut directives, mut kernel_keys, mut root_keys] = [const { Vec::new() }; 4];
    let has_descriptor = example.contains(".amdhsa_kernel ");
    let mut part = &mut code;
    for line in example.lines().filter(|line| *line != "...") {
        let word = line.split(' ').next().unwrap();
        part = match word {
            "" => part,
            ".amdhsa_code_object_version" => &mut code,
            _ if word.starts_with(".amdhsa_") && !has_descriptor => &mut directives,
            _ if word.starts_with("amdhsa.") => &mut root_keys,
            _ if word.starts_with('.') && word.ends_with(':') => &mut kernel_keys,
            _ => &mut code,
        };
        part.push(line);
    }
    let has_label = code.iter().any(|line| line.starts_with("k:"));
    let (label, size) = if has_label { ("", "") } else { (".p2align 8\nk:", ".text\n.size k, .-k") };
    let has_instructions = code.iter().any(|line| line.trim_start().get(1..2) == Some("_"));
    let end = if has_instructions { "" } else { "s_endpgm" };
    let for_processor = match processor {
        "gfx90a" | "gfx942" | "gfx950" => ".amdhsa_accum_offset 8",
        _ if processor.starts_with("gfx1") => ".amdhsa_wavefront_size32 0",
        _ => "",
    };
    let directives =
        with_defaults(&directives, &format!("{DIRECTIVES}\n.amdhsa_kernarg_size 16\n{for_processor}"), "");
    let descriptor = match has_descriptor {
        true => String::new(),
        false => {
            format!(".rodata\n.p2align 6\n.amdhsa_kernel k\n{directives}.end_amdhsa_kernel")
        }
    };
    let kernels = match example.contains("amdhsa.kernels:") {
        true => String::new(),
        false => format!("amdhsa.kernels:\n  -\n{}", with_defaults(&kernel_keys, KERNEL_KEYS, "    ")),
    };
    let (code, root) = (code.join("\n"), with_defaults(&root_keys, "amdhsa.version: [1, 2]", ""));
    format!(
        ".text\n.globl k\n.protected k\n.type k,@function\n{label}\n{end}\n{code}\n{size}\n{descriptor}\n\
         .amdgpu_metadata\n---\n{root}{kernels}...\n.end_amdgpu_metadata\n"
    )
}

pub(crate) fn assembled(example: &str) -> Result<Vec<u8>, String> {
    let named = example.lines().find_map(|line| line.strip_prefix(".amdgcn_target \"amdgcn-amd-amdhsa--"));
    let processor = named.map_or("gfx90a", |rest| rest.split('"').next().unwrap());
    assemble(&assembly_source(example, processor), processor)
}
