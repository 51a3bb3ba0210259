//! The cases of the rules that a file alone can break. Limits come from the AMDGPU guide.

use hsa_loader::Rule;
use rmpv::Value;

use crate::support::archive::kpack;
use crate::support::bundle::{HOST, bundle, compressed};
use crate::support::metadata::{append, at, encode, list};
use crate::support::object::*;

pub(crate) struct Case {
    pub(crate) rule: Rule,
    pub(crate) failing: Vec<u8>,
    pub(crate) passing: Vec<u8>,
}

fn case(rule: Rule, failing: Object, passing: Object) -> Case {
    Case { rule, failing: failing.0, passing: passing.0 }
}

/// A case whose two objects differ in one value.
pub(super) fn edge<T>(rule: Rule, failing: T, passing: T, make: impl Fn(T) -> Object) -> Case {
    case(rule, make(failing), make(passing))
}

fn sample() -> Object {
    Object::sample()
}

pub(crate) fn cases() -> Vec<Case> {
    [containers(), header(), layout(), symbols(), metadata(), descriptors(), resources()]
        .into_iter()
        .flatten()
        .chain(super::followed::cases())
        .collect()
}

fn containers() -> Vec<Case> {
    let labelled = |id| Object(bundle(&[HOST, (id, &sample().0)]));
    let length = labelled("gfx90a").0.len();
    let nested = |depth| sample().set("custom", (0..depth).fold(Value::Nil, |inner, _| list([inner])));
    vec![
        case(Rule::NO_DEVICE_CODE, Object(bundle(&[HOST])), labelled("gfx90a")),
        edge(Rule::CONTAINER_DAMAGED, length - 1, length, |length| labelled("gfx90a").cut(length)),
        edge(Rule::CONTAINER_UNSUPPORTED, 2, 1, |version| {
            Object(kpack("gfx90a", &[0], false)).put(4, (0, 4), version)
        }),
        edge(Rule::BUNDLE_HASH_MISMATCH, 1, 0, |change| {
            let file = Object(compressed(&labelled("gfx90a").0, 3, 1));
            let hash = file.get(24, (0, 8));
            file.put(24, (0, 8), hash ^ change)
        }),
        edge(Rule::BUNDLE_VERSION_OBSOLETE, 1, 2, |version| {
            Object(compressed(&labelled("gfx90a").0, version, 1))
        }),
        // The list takes 32 bytes, and 55 for each of these entries.
        edge(Rule::BUNDLE_HEADER_TOO_LONG, 74, 73, |count| {
            Object(bundle(&vec![("gfx90a", &sample().0[..]); count]))
        }),
        edge(Rule::LIMIT_EXCEEDED, 65, 64, nested),
        edge(Rule::BUNDLE_LABEL_MISMATCH, "gfx908", "gfx90a:xnack+", labelled),
        edge(Rule::BUNDLE_LABEL_MISMATCH, "gfx90a", "gfx90a:xnack+", |id| {
            Object(bundle(&[(id, &sample().header(E_FLAGS, 0x73f).0)]))
        }),
    ]
}

fn header() -> Vec<Case> {
    let generic = || Object::fixture("gfx11-generic.hsaco");
    let length = sample().0.len();
    vec![
        edge(Rule::ELF_HEADER_INVALID, 62, 224, |machine| sample().header(E_MACHINE, machine)),
        edge(Rule::ELF_HEADER_INVALID, 32, 64, |size| sample().header((58, 2), size)),
        edge(Rule::ELF_TRUNCATED, length - 1, length, |length| sample().cut(length)),
        edge(Rule::OS_ABI_NOT_HSA, 65, 64, |abi| sample().header(EI_OSABI, abi)),
        edge(Rule::OBJECT_NOT_LINKED, 1, 3, |kind| sample().header(E_TYPE, kind)),
        edge(Rule::VERSION_OBSOLETE, 1, 2, |major| {
            Object::fixture("version-2.hsaco").in_first(".note", (16, 4), major)
        }),
        edge(Rule::VERSION_UNKNOWN, 5, 4, |abi| generic().header(EI_ABIVERSION, abi)),
        edge(Rule::PROCESSOR_MISSING, 0x500, 0x53f, |flags| sample().header(E_FLAGS, flags)),
        edge(Rule::PROCESSOR_UNKNOWN, 0x5f0, 0x53f, |flags| sample().header(E_FLAGS, flags)),
        // gfx1030 has no xnack. ROCr ignores "any", and refuses "off".
        edge(Rule::TARGET_FLAGS_INVALID, 0x236, 0x136, |flags| Object::rdna().header(E_FLAGS, flags)),
        edge(Rule::TARGET_FLAGS_INVALID, 0x54, 0x0100_0054, |flags| generic().header(E_FLAGS, flags)),
        edge(Rule::TARGET_FLAGS_INVALID, 3, 4, |abi| generic().header(EI_ABIVERSION, abi)),
    ]
}

fn layout() -> Vec<Case> {
    let object = sample();
    let data = object.segments(1)[3];
    let (in_memory, before_data) = (object.get(data, P_MEMSZ), object.get(object.segments(1)[2], P_VADDR));
    let (names, note) = (object.contents(".shstrtab").len() as u64, object.contents(".note").len() as u64);
    let dynsym = object.section_index(".dynsym").unwrap();
    vec![
        edge(Rule::SEGMENT_INVALID, in_memory + 1, in_memory, |size| sample().in_segment(3, P_FILESZ, size)),
        edge(Rule::SEGMENT_INVALID, 1, 0, |extra| {
            sample().in_segment(2, P_MEMSZ, object.get(data, P_VADDR) - before_data + extra)
        }),
        edge(Rule::IMAGE_BASE_NOT_ZERO, 16, 0, |start| {
            let object = sample().in_section(".rela.dyn", SH_SIZE, 0).in_segment(0, P_VADDR, start);
            object.in_segment(0, P_OFFSET, start)
        }),
        edge(Rule::EMPTY_VARIABLE_AT_END, 0, 1, |before| {
            sample().in_symbol("zeros", ST_SIZE, 0).in_symbol("zeros", ST_VALUE, object.image_end() - before)
        }),
        edge(Rule::SECTION_INVALID, names, names - 1, |name| sample().in_section(".comment", SH_NAME, name)),
        edge(Rule::SECTION_INVALID, 0, 1, |kind| sample().in_section(".comment", SH_TYPE, kind)),
        edge(Rule::SECTION_INVALID, 1, dynsym, |link| sample().in_section(".rela.dyn", SH_LINK, link)),
        edge(Rule::SECTION_INVALID, 23, 24, |size| sample().in_section(".rela.dyn", SH_SIZE, size)),
        edge(Rule::NOTE_INVALID, note - 19, note - 20, |size| sample().in_first(".note", N_DESCSZ, size)),
    ]
}

fn symbols() -> Vec<Case> {
    let object = sample();
    let end = object.image_end();
    let name_of = |name| object.get(object.symbol(".symtab", name), ST_NAME);
    let counter_at = object.get(object.symbol(".symtab", "counter"), ST_VALUE);
    let symbols = object.contents(".dynsym").len() as u64 / 24;
    vec![
        edge(Rule::SYMBOL_INVALID, end - 3, end - 4, |address| {
            sample().in_symbol("counter", ST_VALUE, address)
        }),
        edge(Rule::SYMBOL_INVALID, end, counter_at, |address| {
            sample().in_table(".dynsym", "counter", ST_VALUE, address)
        }),
        // Global and undefined, as an object and with no type.
        edge(Rule::SYMBOL_INVALID, 0x11, 0x10, |info| {
            sample().in_symbol("zeros", ST_SHNDX, 0).in_symbol("zeros", ST_INFO, info)
        }),
        edge(Rule::SYMBOL_DUPLICATE, 0x11, 0x01, |info| {
            sample().in_table(".symtab", "zeros", ST_INFO, info).in_table(
                ".symtab",
                "zeros",
                ST_NAME,
                name_of("counter"),
            )
        }),
        edge(Rule::SYMBOL_UNDEFINED, 48, 0, |size| {
            Object::fixture("external.hsaco").in_section(".rela.dyn", SH_SIZE, size)
        }),
        edge(Rule::OBJECT_STRIPPED, 1, 2, |kind| {
            let (symtab, name) = (object.section(".symtab"), object.get(object.section(".symtab"), SH_NAME));
            sample().put(symtab, SH_TYPE, kind).put(symtab, SH_NAME, if kind == 2 { name } else { 0 })
        }),
        edge(Rule::RELOCATION_INVALID, end - 7, end - 8, |address| {
            sample().in_first(".rela.dyn", R_OFFSET, address)
        }),
        edge(Rule::RELOCATION_INVALID, symbols, symbols - 1, |index| {
            sample().in_first(".rela.dyn", R_SYM, index)
        }),
        edge(Rule::RELOCATION_UNSUPPORTED, 4, 3, |kind| sample().in_first(".rela.dyn", R_TYPE, kind)),
        edge(Rule::KERNEL_SYMBOL_MISSING, "saxpy", "saxpy.kd", |symbol| sample().set("0/.symbol", symbol)),
        edge(Rule::KERNEL_SYMBOL_MISSING, 0x01, 0x21, |info| {
            sample().in_table(".dynsym", "saxpy.kd", ST_INFO, info)
        }),
        edge(Rule::KERNEL_SYMBOL_MISSING, "handle", "zeros", |symbol| {
            sample().set("0/.device_enqueue_symbol", symbol)
        }),
    ]
}

fn metadata() -> Vec<Case> {
    let note = sample().note().to_vec();
    let with_second_note = |minor: u32| {
        let mut second = sample().metadata();
        *at(&mut second, "amdhsa.kernels") = list::<u8>([]);
        *at(&mut second, "amdhsa.version/1") = minor.into();
        sample().with_notes(&[&note, &encode(&second)])
    };
    vec![
        edge(Rule::METADATA_MISSING, 33, 32, |kind| sample().in_first(".note", N_TYPE, kind)),
        case(Rule::METADATA_MISSING, sample().remove("amdhsa.kernels/1"), sample()),
        edge(
            Rule::METADATA_MALFORMED,
            note[..note.len() - 1].to_vec(),
            [&note, &b"\xc1"[..]].concat(),
            |body| sample().with_notes(&[&body]),
        ),
        edge(Rule::METADATA_DUPLICATE_KEY, ".name", ".nickname", |key| {
            sample().edit(|root| append(root, "0", key, "saxpy"))
        }),
        edge(Rule::METADATA_MISSING_KEY, "0/.vgpr_count", "0/.agpr_count", |path| sample().remove(path)),
        edge(Rule::METADATA_WRONG_TYPE, Value::from(1), true.into(), |flag| {
            sample().set("0/.args/1/.is_const", flag)
        }),
        edge(Rule::METADATA_WRONG_TYPE, 2, 3, |length| {
            sample().set("0/.workgroup_size_hint", list(vec![4; length]))
        }),
        edge(Rule::METADATA_WRONG_TYPE, Value::Nil, 0.into(), |count| sample().set("0/.agpr_count", count)),
        edge(Rule::METADATA_UNKNOWN_VALUE, "start", "init", |kind| sample().set("0/.kind", kind)),
        edge(Rule::METADATA_OUT_OF_RANGE, 1025, 1024, |size| {
            sample().set("0/.max_flat_workgroup_size", size)
        }),
        edge(Rule::METADATA_OUT_OF_RANGE, -1, 0, |count| sample().set("0/.sgpr_spill_count", count)),
        edge(Rule::METADATA_OUT_OF_RANGE, 3, 4, |alignment| {
            sample().set("0/.kernarg_segment_align", alignment)
        }),
        edge(Rule::METADATA_OUT_OF_RANGE, 0, 1, |count| sample().set("0/.max_num_workgroups_y", count)),
        edge(Rule::METADATA_COERCED, Value::from("64"), 64.into(), |size| {
            sample().set("0/.wavefront_size", size)
        }),
        edge(Rule::METADATA_VERSION_MISMATCH, 0, 2, |minor| sample().set("amdhsa.version/1", minor)),
        case(
            Rule::METADATA_TARGET_MISSING,
            sample().remove("amdhsa.target"),
            Object::fixture("version-3.hsaco"),
        ),
        edge(
            Rule::METADATA_TARGET_MISMATCH,
            "amdgcn-amd-amdhsa--gfx908",
            "amdgpu9.0a-amd-amdhsa-unknown-gfx90a",
            |target| sample().set("amdhsa.target", target),
        ),
        edge(Rule::METADATA_TARGET_MISMATCH, 0x63f, 0x73f, |flags| {
            sample().set("amdhsa.target", "amdgcn--amdhsa-amdgiz-gfx90a:xnack+").header(E_FLAGS, flags)
        }),
        edge(Rule::METADATA_NOTES_CONFLICT, 1, 2, with_second_note),
        case(Rule::KERNEL_DUPLICATE, sample().set("1/.name", "saxpy"), sample().with_notes(&[&note, &note])),
    ]
}

fn descriptors() -> Vec<Case> {
    let moved =
        |by: i64| sample().change_descriptor("saxpy", KD_ENTRY, |offset| offset.wrapping_add_signed(by));
    let unnamed = |by| moved(by).in_table(".symtab", "saxpy", ST_INFO, 0x10);
    let code = sample().contents(".text").len() as i64;
    let bits = |field, first, width, value| sample().descriptor_bits("saxpy", field, first, width, value);
    let preloading =
        |offset: u64| bits(KD_RSRC2, 1, 5, 16).in_descriptor("saxpy", KD_PRELOAD, offset << 7 | 2);
    vec![
        edge(Rule::DESCRIPTOR_MISPLACED, 32, 64, |size| sample().in_symbol("saxpy.kd", ST_SIZE, size)),
        edge(Rule::DESCRIPTOR_MISPLACED, 64, 0, |offset| sample().in_segment(0, P_OFFSET, offset)),
        edge(Rule::DESCRIPTOR_FIELD_INVALID, 28, 26, |bit| bits(KD_RSRC1, bit, 1, 1)),
        edge(Rule::DESCRIPTOR_FIELD_INVALID, 3, 2, |dimensions| bits(KD_RSRC2, 11, 2, dimensions)),
        case(
            Rule::DESCRIPTOR_FIELD_INVALID,
            bits(KD_RSRC3, 6, 1, 1),
            Object::rdna().descriptor_bits("saxpy", KD_RSRC1, 6, 4, 15),
        ),
        edge(Rule::ENTRY_MISALIGNED, 4, 256, unnamed),
        edge(Rule::ENTRY_OUTSIDE_CODE, code + 256, code, unnamed),
        edge(Rule::ENTRY_SYMBOL_MISMATCH, 256, 0, moved),
        edge(Rule::KERNARG_SIZE_MISMATCH, 4, 0, |size| sample().in_descriptor("saxpy", KD_KERNARG, size)),
        edge(Rule::LDS_SIZE_MISMATCH, 260, 256, |size| sample().in_descriptor("reverse", KD_LDS, size)),
        edge(Rule::SCRATCH_SIZE_MISMATCH, 4, 0, |size| sample().set("0/.private_segment_fixed_size", size)),
        edge(Rule::WAVEFRONT_SIZE_MISMATCH, 64, 32, |size| Object::rdna().set("0/.wavefront_size", size)),
        case(
            Rule::DYNAMIC_STACK_MISMATCH,
            sample().set("0/.uses_dynamic_stack", true),
            bits(KD_PROPERTIES, 11, 1, 1).remove("0/.uses_dynamic_stack"),
        ),
        edge(Rule::WGP_MODE_MISMATCH, 0, 1, |mode| Object::rdna().set("0/.workgroup_processor_mode", mode)),
        // Only the private segment buffer and the kernarg pointer, which take 4 and 2.
        edge(Rule::USER_SGPR_COUNT_INVALID, 5, 6, |count| {
            bits(KD_RSRC2, 1, 5, count).in_descriptor("saxpy", KD_PROPERTIES, 9)
        }),
        edge(Rule::PRELOAD_OUTSIDE_SEGMENT, 288 / 4 - 1, 288 / 4 - 2, preloading),
        edge(Rule::KERNARG_POINTER_DISABLED, 1, 9, |enabled| {
            sample().in_descriptor("saxpy", KD_PROPERTIES, enabled)
        }),
        edge(Rule::SCRATCH_DISABLED, "reverse", "saxpy", |kernel| {
            sample().descriptor_bits(kernel, KD_RSRC2, 0, 1, 0)
        }),
    ]
}

fn resources() -> Vec<Case> {
    let blocks = |first, width, count| sample().descriptor_bits("saxpy", KD_RSRC1, first, width, count);
    let lds = |size| sample().in_descriptor("reverse", KD_LDS, size).set("1/.group_segment_fixed_size", size);
    let scratch =
        |size| sample().in_descriptor("reverse", KD_SCRATCH, size).set("1/.private_segment_fixed_size", size);
    let required = |size: [u32; 3]| sample().set("1/.reqd_workgroup_size", list(size));
    let rdna = |blocks| Object::rdna().descriptor_bits("reverse", KD_RSRC1, 0, 6, blocks);
    vec![
        edge(Rule::VGPRS_EXCEED_ALLOCATION, 9, 8, |count| blocks(0, 6, 0).set("0/.vgpr_count", count)),
        edge(Rule::VGPRS_EXCEED_ALLOCATION, 5, 4, |count| blocks(0, 6, 0).set("0/.agpr_count", count)),
        edge(Rule::VGPRS_EXCEED_ALLOCATION, 2, 1, |offset| {
            blocks(0, 6, 0).in_descriptor("saxpy", KD_RSRC3, offset)
        }),
        edge(Rule::SGPRS_EXCEED_ALLOCATION, 33, 32, |count| blocks(6, 4, 2).set("0/.sgpr_count", count)),
        edge(Rule::REGISTER_LIMIT_EXCEEDED, 32, 31, rdna),
        edge(Rule::REGISTER_LIMIT_EXCEEDED, 14, 13, |count| blocks(6, 4, count)),
        edge(Rule::LDS_LIMIT_EXCEEDED, 65537, 65536, lds),
        edge(Rule::SCRATCH_LIMIT_EXCEEDED, 131_057, 131_056, scratch),
        edge(Rule::REQUIRED_WORKGROUP_INVALID, [13, 5, 1], [4, 4, 4], required),
        edge(Rule::REQUIRED_WORKGROUP_INVALID, [64, 0, 0], [0, 0, 0], required),
        // 1,024 work-items are 4 waves on each SIMD, which has 512 registers.
        edge(Rule::MAX_WORKGROUP_EXCEEDS_REGISTERS, 128 / 8, 128 / 8 - 1, |count| blocks(0, 6, count)),
    ]
}
