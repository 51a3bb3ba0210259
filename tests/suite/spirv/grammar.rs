//! Derives the tables in `src/spirv` from Khronos's grammar. With `UPDATE_DOCS=1` it rewrites them.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::support::assert_is_current;
use crate::support::tools::installed;

const SHAPES_HEAD: &str = "\
# A layout, then the opcodes that have it. Each letter is a word: R the result, i another id, n a number.
# What follows | is optional. At the end, * stands for any number of ids, and + for words that are not decoded.
";

const IMPLIED_HEAD: &str = "# A capability, then those that imply it.\n";

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(super) fn kind<'g>(grammar: &'g Value, name: &str) -> &'g Value {
    items(&grammar["operand_kinds"]).find(|kind| kind["kind"] == name).unwrap()
}

fn layout(grammar: &Value, instruction: &Value) -> String {
    let mut letters = String::new();
    for operand in items(&instruction["operands"]) {
        let name = operand["kind"].as_str().unwrap();
        let has_parameters = items(&kind(grammar, name)["enumerants"]).any(|it| it["parameters"].is_array());
        let word = match name {
            "IdResult" => "R",
            "ImageOperands" => "n*",
            "LiteralString" | "LiteralContextDependentNumber" | "LiteralSpecConstantOpInteger" => "n+",
            _ if has_parameters => "n+",
            _ if name.starts_with("Id") || name == "PairIdRefIdRef" => "i",
            _ => "n",
        };
        // The grammar calls all operands of an extended instruction ids, but some sets have literals there.
        let is_extended = instruction["opname"].as_str().unwrap().starts_with("OpExtInst");
        match operand["quantifier"].as_str() {
            Some("*") => letters += if word == "i" && !is_extended { "*" } else { "+" },
            Some(_) if !letters.contains('|') => letters += &format!("|{word}"),
            _ => letters += word,
        }
        if letters.ends_with(['*', '+']) {
            break;
        }
    }
    if letters.is_empty() { "|".into() } else { letters }
}

fn table<K: Ord + ToString>(head: &str, pairs: impl Iterator<Item = (K, u64)>) -> String {
    let origin = "# Generated from SPIRV-Headers' grammar by `UPDATE_DOCS=1 ci/test spirv::grammar`.\n";
    format!("{origin}{head}{}", rows(pairs))
}

pub(super) fn rows<K: Ord + ToString>(pairs: impl Iterator<Item = (K, u64)>) -> String {
    let mut rows = BTreeMap::<K, Vec<String>>::new();
    pairs.for_each(|(key, number)| rows.entry(key).or_default().push(number.to_string()));
    let lines = rows.iter().flat_map(|(key, numbers)| {
        numbers.chunks(20).map(|numbers| format!("{} {}\n", key.to_string(), numbers.join(" ")))
    });
    lines.collect()
}

pub(super) fn read() -> Value {
    let path = installed("spirv/headers/include/spirv/unified1/spirv.core.grammar.json");
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
#[ignore = "needs SPIRV-Headers"]
fn the_tables_are_current() {
    let grammar = read();
    let shapes =
        items(&grammar["instructions"]).map(|it| (layout(&grammar, it), it["opcode"].as_u64().unwrap()));
    let capabilities = &kind(&grammar, "Capability")["enumerants"];
    let number = |capability: &Value| capability["value"].as_u64().unwrap();
    let named = |name: &Value| {
        items(capabilities)
            .find(|it| it["enumerant"] == *name || items(&it["aliases"]).any(|alias| alias == name))
    };
    let implied = items(capabilities)
        .flat_map(|by| items(&by["capabilities"]).map(|name| (number(named(name).unwrap()), number(by))));
    for (name, text) in [("shapes", table(SHAPES_HEAD, shapes)), ("implied", table(IMPLIED_HEAD, implied))] {
        assert_is_current(&format!("src/spirv/{name}.txt"), &text);
    }
}
