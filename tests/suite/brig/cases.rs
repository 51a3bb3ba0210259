//! A case for each BRIG rule: one field of `directives.brig`, changed. The fields' places are those of `Brig.h`.

use hsa_loader::brig::Module;
use hsa_loader::{Rule, Verifier};

use super::{assemble, find, is_valid, reference, section};
use crate::support::object::Object;
use crate::support::{assert_mentions, findings, rules};

/// The rule, the failing module, and what the message must say.
pub(crate) type Case = (Rule, Vec<u8>, &'static str);

pub(crate) fn cases() -> Vec<Case> {
    let sound = || Object::fixture("directives.brig");
    let bytes = sound().0;
    let module = Module::parse(&bytes).unwrap();
    let [data, code, operands] = [0, 1, 2].map(|index| section(&sound(), index));
    let offset = |start| u64::from(find(&module, start).offset());
    let operand_offset = |start, index| find(&module, start).operands().nth(index).unwrap().offset();
    let anywhere = |at, size, value| sound().put(at, (0, size), value).0;
    let record = |start, at, size, value| anywhere(code + offset(start) as usize + at, size, value);
    let operand = |start, index, at, size, value| {
        anywhere(operands + operand_offset(start, index) as usize + at, size, value)
    };
    let name_of = |start| sound().get(code + offset(start) as usize, (4, 4));
    let letter =
        |start, index, letter: u8| anywhere(data + name_of(start) as usize + 4 + index, 1, letter.into());
    let definition =
        |name| module.records().filter(|found| found.to_string() == name).last().unwrap().offset();
    vec![
        (Rule::BRIG_HEADER_INVALID, anywhere(16, 8, 4096), "states 4096 bytes"),
        (Rule::BRIG_HEADER_INVALID, anywhere(92, 4, 2), "needs at least 3"),
        (Rule::BRIG_HEADER_INVALID, anywhere(code + 16, 1, b'x'.into()), "named `xsa_code`"),
        (Rule::BRIG_VERSION_UNSUPPORTED, anywhere(12, 4, 1), "BRIG 1.1"),
        (Rule::BRIG_VERSION_UNSUPPORTED, record("module", 8, 4, 2), "HSAIL 2.0"),
        (Rule::BRIG_RECORD_MALFORMED, record("loc", 0, 2, 12), "at least 16"),
        (Rule::BRIG_RECORD_MALFORMED, record("loc", 2, 2, 0x300a), "0x300a is no kind"),
        (Rule::BRIG_RECORD_MALFORMED, letter("label @done", 5, 1), "padding"),
        (Rule::BRIG_OFFSET_INVALID, record("add_up", 8, 4, 2), "no entry of hsa_data"),
        (Rule::BRIG_OFFSET_INVALID, record("kernel &first", 16, 4, offset("loc")), "first_code_block_entry"),
        (Rule::BRIG_FIELD_INVALID, record("add_up", 13, 1, 22), "22 as its round"),
        (Rule::BRIG_FIELD_INVALID, record("add_up", 12, 1, 2), "reserved bits set in its byte 12"),
        (Rule::BRIG_FIELD_INVALID, record("variable &tile", 14, 1, 128), "128 as its segment"),
        (
            Rule::BRIG_INSTRUCTION_INVALID,
            record("add_up", 13, 1, 6),
            "expected default, near, zero, up or down",
        ),
        (Rule::BRIG_INSTRUCTION_INVALID, record("add_up", 4, 2, 71), "its opcode takes `mem`"),
        (Rule::BRIG_OPERAND_INVALID, operand("add_up", 0, 4, 2, 2), "`$d0` as operand 0; a f32 takes a $s"),
        (Rule::BRIG_OPERAND_INVALID, operand("add_up", 2, 4, 2, 3), "of type u32; expected f32"),
        (Rule::BRIG_OPERAND_INVALID, record("ld_global", 12, 1, 3), "in the global segment, for a readonly"),
        (Rule::BRIG_OPERAND_INVALID, record("add_up", 4, 2, 9), "3 operands; expected 4"),
        (
            Rule::BRIG_ACCESS_OUTSIDE_VARIABLE,
            operand("ld_global", 1, 12, 8, 29),
            "4 bytes at offset 29 of a variable of 32",
        ),
        (Rule::BRIG_ACCESS_OUTSIDE_VARIABLE, operand("st_v2", 1, 12, 8, 1), "4 bytes at offset 1"),
        (Rule::BRIG_CONSTANT_INVALID, operand("variable &layers", 0, 36, 8, 0), "2da with the array 0"),
        (Rule::BRIG_CONSTANT_INVALID, operand("variable &ratio", 0, 4, 2, 10), "8 bytes for a f32"),
        (Rule::BRIG_EXTENSION_MISSING, letter("extension", 0, b'i'), "needs `extension \"IMAGE\"`"),
        (Rule::BRIG_EXTENSION_MISSING, record("add_up", 4, 2, 0x801d), "needs `extension \"amd:gcn\"`"),
        (Rule::BRIG_OUTSIDE_PROFILE, record("module", 16, 1, 0), "must have ftz"),
        (Rule::BRIG_OUTSIDE_PROFILE, record("module", 17, 1, 0), "sig64, which the small model lacks"),
        (Rule::BRIG_NAME_INVALID, letter("variable &tile", 0, b'%'), "must start with `&`"),
        (Rule::BRIG_NAME_INVALID, letter("label @done", 2, 0x1b), "`@d\\u{1b}ne`"),
        (
            Rule::BRIG_DECLARATION_INVALID,
            record("variable &tile", 15, 1, 2),
            "aligned to 2, and a u8x4 needs 4",
        ),
        (
            Rule::BRIG_DECLARATION_INVALID,
            record("fbarrier %local", 9, 1, 1),
            "expected function in a code block",
        ),
        (Rule::BRIG_DECLARATION_INVALID, record("variable &tile", 24, 1, 0), "this module must define it"),
        (
            Rule::BRIG_INITIALIZER_INVALID,
            record("variable &mixed", 16, 8, 5),
            "takes 20 bytes, and its initializer has 16",
        ),
        (Rule::BRIG_INITIALIZER_INVALID, record("variable &ratio", 8, 4, 0), "has no initializer"),
        (Rule::BRIG_DIRECTIVE_INVALID, record("loc", 8, 4, 0), "line 0"),
        (Rule::BRIG_DIRECTIVE_INVALID, record("control", 4, 2, 6), "3 operands; expected 1"),
        (Rule::BRIG_MISPLACED, record("comment", 2, 2, 0x1009), "outside every kernel and function"),
        (Rule::BRIG_MISPLACED, record("arg_block_end", 2, 2, 0x1001), "inside another"),
        (Rule::BRIG_SYMBOL_CONFLICT, record("label @done", 4, 4, name_of("label @inner")), "defined already"),
        (Rule::BRIG_SYMBOL_CONFLICT, record("variable &late", 16, 8, 7), "differs in dim"),
        (Rule::BRIG_SYMBOL_NOT_VISIBLE, operand("br", 0, 4, 4, offset("label @done")), "into or out of"),
        (
            Rule::BRIG_SYMBOL_NOT_VISIBLE,
            operand("ld_global", 1, 4, 4, offset("variable &late")),
            "neither the definition",
        ),
        (Rule::BRIG_CALL_INVALID, operand("call", 1, 4, 4, offset("indirect_function")), "has 0 and 0"),
        (
            Rule::BRIG_CALL_INVALID,
            anywhere(code + definition("variable %index") as usize + 15, 1, 4),
            "differs in align",
        ),
        (Rule::BRIG_TOO_MANY_REGISTERS, operand("cbr", 0, 6, 2, 128), "129 $c"),
        (Rule::BRIG_TOO_MANY_REGISTERS, operand("sbr", 0, 6, 2, 2048), "2049 words"),
        (Rule::BRIG_NONCONFORMING, record("variable &tile", 14, 1, 1), "no segment"),
    ]
}

#[test]
fn each_case_fails_by_its_rule_and_the_fixture_passes() {
    for name in ["directives.brig", "instructions.brig"] {
        assert_eq!(Verifier::new().check(&Object::fixture(name).0).to_string(), "");
    }
    for (rule, module, message) in cases() {
        let found = findings(&Verifier::new().check_all(&module));
        let of_rule: Vec<_> =
            found.iter().filter(|finding| finding.rule() == rule).map(|f| f.message()).collect();
        assert!(!of_rule.is_empty(), "{rule} ({message}) is not among {:?}", rules(&found));
        assert_mentions(&of_rule.join("\n"), &[message]);
    }
}

#[test]
#[ignore = "needs HSAILasm"]
fn hsailasm_refuses_each_error_and_lets_each_warning_pass() {
    for (rule, module, message) in cases() {
        assert_eq!(
            reference(&module).map(|verdict| verdict.is_ok()),
            Some(rule == Rule::BRIG_NONCONFORMING),
            "{message}"
        );
    }
}

#[test]
fn every_fault_is_found_and_placed() {
    let sound = Object::fixture("directives.brig");
    let (code, module) = (section(&sound, 1), Module::parse(&sound.0).unwrap());
    let [tile, loc, add] =
        ["variable &tile", "loc", "add_up"].map(|start| find(&module, start).offset() as usize);
    let faulty = Object(sound.0.clone()).put(code + tile, (25, 1), 9).put(code + loc, (12, 4), 0).put(
        code + add,
        (14, 1),
        1,
    );
    let report = Verifier::new().check(&faulty.0);
    let places: Vec<_> =
        report.findings().iter().map(|f| (f.kernel(), f.path().unwrap(), f.offset().unwrap())).collect();
    assert_eq!(
        places,
        [
            (None, &format!("hsa_code[{tile:#x}].linkage")[..], (code + tile + 25) as u64),
            (Some("&first"), &format!("hsa_code[{loc:#x}].column"), (code + loc + 12) as u64),
            (Some("&sum"), &format!("hsa_code[{add:#x}].pack"), (code + add + 14) as u64),
        ]
    );
    assert_mentions(
        &report.to_string(),
        &["`add_up_pp_f32` has the pack pp", "not checked: whatever depends"],
    );
}

/// Those that `docs/brig.md` lists.
#[test]
#[ignore = "needs HSAILasm"]
fn the_deliberate_differences_are_real() {
    let code =
        "module &m:1:0:$full:$large:$default; global_u32 &array[1]; kernel &k() { @end: ret; }; pragma &k;";
    let bytes = assemble(code, "");
    let (sound, module) = (|| Object(bytes.clone()), Module::parse(&bytes).unwrap());
    let [data, code, operands] = [0, 1, 2].map(|index| section(&sound(), index));
    let named = find(&module, "pragma").operands().next().unwrap().offset() as usize;
    for (changed, passes_here) in [
        (sound().put(data, (8, 4), 24), true),
        (sound().put(code + find(&module, "variable").offset() as usize, (16, 8), 3 << 61), false),
        (sound().put(operands + named, (4, 4), find(&module, "label").offset().into()), false),
    ] {
        assert_eq!(
            (is_valid(&changed.0), reference(&changed.0).unwrap().is_ok()),
            (passes_here, !passes_here)
        );
    }
}
