//! Walking, editing and mnemonics.

use std::collections::{BTreeSet, HashSet};

use hsa_loader::brig::{Field, Mnemonic, Module, Property};
use hsa_loader::{Rule, Verifier};

use super::{assemble, find};
use crate::support::tools::source;
use crate::support::{assert_mentions, fixture, project_file, rules};

fn words(mnemonic: Mnemonic) -> String {
    let word = |field: Field| field.word().map_or(field.value().to_string(), String::from);
    mnemonic.fields().map(word).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_fixture_has_every_opcode_and_format_and_prints_as_its_source() {
    let (bytes, text) = (fixture("instructions.brig"), source("instructions.hsail"));
    let module = Module::parse(&bytes).unwrap();
    let opcodes: BTreeSet<_> =
        module.instructions().map(|found| found.get(Property::Opcode).unwrap().value()).collect();
    let formats: BTreeSet<_> = module.instructions().map(|found| found.kind()).collect();
    assert_eq!((opcodes.len(), formats.len()), (175, 18));
    let mut written = text.split([' ', '\t', ';']);
    for mnemonic in module.instructions().map(|found| found.mnemonic().unwrap()) {
        assert!(written.any(|word| word == mnemonic.to_string()), "{mnemonic}");
        assert_eq!(mnemonic.to_string().parse::<Mnemonic>().unwrap(), mnemonic);
    }
    let fields = module.instructions().flat_map(|found| found.fields());
    for property in fields.filter_map(|field| field.property()).collect::<HashSet<_>>() {
        for (value, word) in (0..256).chain(0x8000..0x8100).filter_map(|it| Some((it, property.word(it)?))) {
            assert_eq!(property.value(word).unwrap(), value, "{word} is the word of two values");
        }
    }
    for line in [
        "lda_group_u32 $s0, [&tile][$s1-4]",
        "max_s32 $s0, $s1, -1",
        "st_v4_equiv(255)_s8 (1, $s1, $s1, WAVESIZE), [$d9]",
    ] {
        assert!(text.contains(line) && find(&module, line).to_string() == line);
    }
}

#[test]
fn fields_and_operands_are_enumerated_by_name() {
    let bytes = fixture("instructions.brig");
    let module = Module::parse(&bytes).unwrap();
    let load = find(&module, "ld_global_align");
    let fields: Vec<_> =
        load.fields().filter(|field| field.property().is_some()).map(|f| f.to_string()).collect();
    assert_eq!(
        fields.join(", "),
        "opcode = ld, segment = global, align = 8, const = yes, equiv_class = 7, width = all, type = u64"
    );
    assert_eq!((load.get(Property::Align).unwrap().value(), load.get(Property::Round)), (4, None));
    let [register, address] = load.operands().collect::<Vec<_>>()[..] else { panic!("{load}") };
    assert_eq!(
        register.fields().map(|field| field.to_string()).collect::<Vec<_>>(),
        ["reg_kind = d", "reg_num = 0"]
    );
    assert_eq!(address.field("offset").unwrap().value(), 8);
    assert_eq!(address.symbols().next().unwrap().name().unwrap(), "&pair");
    assert_eq!(find(&module, "mul_f64").operands().last().unwrap().data(), Some(&2.0_f64.to_le_bytes()[..]));
}

#[test]
fn an_edit_changes_one_field_and_a_refused_one_nothing() {
    let bytes = fixture("instructions.brig");
    let mut module = Module::parse(&bytes).unwrap().into_owned();
    let (add, label) = (find(&module, "add_ftz_near_f32").offset(), find(&module, "label").offset());
    for (offset, property, value, why) in [
        (
            add,
            Property::Segment,
            "global",
            "the `mod` format has no segment; it has opcode, ftz, round, pack, type",
        ),
        (add, Property::Round, "neer", "did you mean `near`"),
        (add, Property::Ftz, "2", "no ftz is named `2`"),
        (add + 4, Property::Type, "u32", "no instruction starts"),
        (label, Property::Type, "u32", "no instruction starts"),
        (u32::MAX, Property::Type, "u32", "no instruction starts"),
    ] {
        assert_mentions(&module.set(offset, property, value).unwrap_err().to_string(), &[why]);
        assert_eq!(module.bytes(), bytes);
    }
    module.set(add, " Round".parse().unwrap(), "UP\r\n").unwrap();
    module.set(add, Property::Ftz, "no").unwrap();
    assert_eq!(find(&module, "add_up_f32").offset(), add);
    assert_eq!(module.bytes().iter().zip(&bytes).filter(|(new, old)| new != old).count(), 2);
    assert!(Verifier::new().check(module.bytes()).is_ok());
    module.set(add, "source-type".parse().unwrap(), "u32").unwrap_err();
    module.set(add, Property::Type, "u32").unwrap();
    assert_eq!(rules(Verifier::new().check(module.bytes()).findings()), [Rule::BRIG_INSTRUCTION_INVALID]);
}

const ATOMICS: [(&str, &str, &str); 6] = [
    ("atomic_add_rlx_wg_u32", "$s0, [$d0], 1", "atomic add flat rlx wg 0 u32"),
    ("atomicnoret_st_group_screl_wave_equiv(12)_b64", "[0], 1", "atomicnoret st group screl wave 12 b64"),
    ("amd_gcn_atomic_max_scar_wg_f64", "$d0, [0], $d1", "amd_gcn_atomic max region scar wg 0 f64"),
    (
        "amd_gcn_atomicNoRet_add_rlx_wave_equiv(3)_f32",
        "[0], $s1",
        "amd_gcn_atomicNoRet add region rlx wave 3 f32",
    ),
    ("amd_gcn_atomic_min_group_rlx_wg_f32", "$s0, [0], $s1", "amd_gcn_atomic min group rlx wg 0 f32"),
    ("amd_gcn_atomic_consume_u32", "$s0, [0]", "amd_gcn_atomic_consume region u32"),
];

#[test]
fn atomic_mnemonics_parse_with_their_defaults() {
    for (text, _, expected) in ATOMICS {
        assert_eq!(words(text.parse().unwrap()), expected);
        assert_eq!(format!(" {}\r\n", text.to_uppercase()).parse::<Mnemonic>().unwrap().to_string(), text);
    }
    for (text, why) in [
        ("atomic_add_wg_u32", "no memory_order"),
        ("atomic_rlx_wg_u32", "no operation"),
        ("atomic_add_rlx_wg", "no type"),
        ("atomic_add_rlx_wg_equiv(256)_u32", "`equiv(256)_u32`"),
        ("atomic_add_rlx_wg_u32_u32", "`u32`"),
        ("atomix_add", "no opcode"),
        ("é", "no opcode"),
    ] {
        assert_mentions(&text.parse::<Mnemonic>().unwrap_err().to_string(), &[why]);
    }
}

#[test]
#[ignore = "needs HSAILasm"]
fn atomic_mnemonics_parse_to_the_fields_that_hsailasm_stores() {
    for (text, operands, _) in ATOMICS {
        let code = format!(
            "module &m:1:0:$full:$large:$default; extension \"amd:gcn\"; kernel &k() {{ {text} {operands}; }};"
        );
        let bytes = assemble(&code, "-disable-validator");
        let stored = Module::parse(&bytes).unwrap().instructions().next().unwrap().mnemonic();
        assert_eq!(words(stored.unwrap()), words(text.parse().unwrap()));
    }
}

#[test]
#[ignore = "needs HSAILasm"]
fn the_fixtures_are_what_their_sources_assemble_to() {
    for name in ["instructions", "directives"] {
        assert!(
            assemble(&source(&format!("{name}.hsail")), "-enable-comments")
                == fixture(&format!("{name}.brig"))
        );
    }
    let example = |name| std::fs::read(project_file("examples").join(name)).unwrap();
    assert!(assemble(&String::from_utf8(example("scale.hsail")).unwrap(), "") == example("scale.brig"));
}
