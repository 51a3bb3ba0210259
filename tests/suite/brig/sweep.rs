//! Seeded mutants against HSAILasm. `BRIG_MUTANTS=N` sets how many different ones each sweep takes.

use std::collections::HashSet;

use fastrand::Rng;
use hsa_loader::Verifier;
use hsa_loader::brig::Module;

use super::{assemble, assert_same_mnemonics, is_valid, reference, section};
use crate::support::object::Object;
use crate::support::tools::source;

fn compare(usual_count: usize, mut mutant: impl FnMut(&mut Rng) -> Vec<u8>) {
    let count = std::env::var("BRIG_MUTANTS").map_or(usual_count, |count| count.parse().unwrap());
    let (mut rng, mut seen, mut differences) = (Rng::with_seed(1), HashSet::new(), Vec::new());
    let [mut valid, mut invalid, mut crashed] = [0; 3];
    while seen.len() < count {
        let module = mutant(&mut rng);
        if !seen.insert(module.clone()) {
            continue;
        }
        match (reference(&module), is_valid(&module)) {
            (Some(Ok(disassembly)), true) => {
                assert_same_mnemonics(&module, &disassembly);
                valid += 1;
            }
            (Some(Err(_)), false) => invalid += 1,
            (None, _) => crashed += 1,
            (Some(theirs), _) => {
                differences.push(format!(
                    "ours: {}theirs: {:?}",
                    Verifier::new().check(&module),
                    theirs.err()
                ));
            }
        }
    }
    println!("{valid} valid, {invalid} invalid, {crashed} crashed HSAILasm, {} differ", differences.len());
    assert!(differences.is_empty(), "{}", differences[..differences.len().min(30)].join("\n\n"));
    assert!(valid > count / 20 && invalid > count / 20 && crashed < count / 50);
}

/// Each line of `instructions.hsail` as a module of its own, in both machine models.
fn single_instructions() -> Vec<Vec<u8>> {
    let text = source("instructions.hsail");
    let (head, rest) = text.split_at(text.find("\tadd_u32").unwrap());
    let (body, tail) = rest.split_at(rest.find("@end:").unwrap());
    let in_both_models = |line: &str| {
        let narrow = line.replace("$d9", "$s9");
        let narrow =
            if line.ends_with("wide") { narrow.replace("64", "32").replace("$d", "$s") } else { narrow };
        // A signal's handle has 64 bits in either model.
        let narrow = match &narrow[1..8] {
            "signaln" => narrow.replace("$s0", "$d0"),
            "signal_" => narrow.replace("$s1", "$d1"),
            _ => narrow.replace("$s8;", "$d8;"),
        };
        [format!("{head}{line}\n{tail}"), format!("{}{narrow}\n{tail}", head.replace("$large", "$small"))]
    };
    body.lines()
        .flat_map(|line| in_both_models(&format!("{line:>8}")))
        .map(|code| assemble(&code, ""))
        .collect()
}

/// 0 to 3 for `$c`, `$s`, `$d` and `$q`, from a type's name.
fn register_kind(name: &str) -> u64 {
    let factors =
        name.trim_start_matches(char::is_alphabetic).split('x').map(|digits| digits.parse().unwrap_or(64));
    match factors.product::<u32>() {
        _ if name.starts_with("sig") => 2,
        1 => 0,
        ..=32 => 1,
        64 => 2,
        _ => 3,
    }
}

/// Changes up to three properties, and mostly resizes the registers to match, so that many mutants stay valid.
fn instruction_mutant(seeds: &[Vec<u8>], rng: &mut Rng) -> Vec<u8> {
    let original = Module::parse(rng.choice(seeds).unwrap()).unwrap();
    let instruction = original.instructions().next().unwrap();
    let relatives =
        rng.choose_multiple(seeds.iter(), 40).into_iter().map(|seed| Module::parse(seed).unwrap());
    let relatives: Vec<_> =
        relatives.filter(|m| m.instructions().next().unwrap().kind() == instruction.kind()).collect();
    let fields: Vec<_> = instruction.fields().filter_map(|field| Some((field.property()?, field))).collect();
    let (mut module, mut resized) = (original.clone(), Vec::new());
    for (property, old) in
        (0..rng.usize(1..=3)).map(|_| rng.fork().choice(&fields).unwrap()).collect::<Vec<_>>()
    {
        let borrowed = rng.choice(&relatives).and_then(|other| other.instructions().next()?.get(*property));
        let known: Vec<_> =
            (0..256).chain(0x8000..0x8030).filter(|value| property.word(*value).is_some()).collect();
        let any =
            rng.choice(known.iter().filter(|value| **value <= 128 || **value >= 0x8000).collect::<Vec<_>>());
        let value = borrowed
            .filter(|_| rng.bool())
            .map(|field| field.value())
            .or(any.copied())
            .unwrap_or(rng.u64(..3));
        let word = property.word(value).map_or(value.to_string(), String::from);
        module.set(instruction.offset(), *property, &word).unwrap();
        if property.name().ends_with("type") && rng.u8(..4) > 0 {
            resized.push([old.word(), property.word(value)].map(|name| register_kind(name.unwrap())));
        }
    }
    let mut mutant = Object(module.bytes().to_vec());
    let (data, code, operands) = (section(&mutant, 0), section(&mutant, 1), section(&mutant, 2));
    for [old, new] in resized {
        let (all, first) = (rng.bool(), rng.usize(..2));
        let chosen =
            instruction.operands().enumerate().filter(|(index, _)| all || (*index == 0) == (first == 0));
        for register in chosen
            .flat_map(|(_, found)| found.operands().filter(move |_| found.kind() != "address").chain([found]))
        {
            let at = operands + register.offset() as usize;
            if register.kind() == "register" && mutant.get(at, (4, 2)) == old {
                mutant = mutant.put(at, (4, 2), new);
            }
        }
    }
    let header = code + original.records().next().unwrap().offset() as usize;
    let extension = original.records().nth(rng.usize(1..=4)).unwrap().fields().next().unwrap().value();
    match rng.u8(..20) {
        0..4 => mutant.put(header, (16, 1), 0),
        4 => mutant.put(header, (17, 1), rng.u64(..2)),
        5 => mutant.put(data + extension as usize, (4, 1), b'x'.into()),
        _ => mutant,
    }
    .0
}

#[test]
#[ignore = "needs HSAILasm"]
fn opcodes_types_and_modifiers_get_the_verdict_of_hsailasm() {
    let seeds = single_instructions();
    assert!(seeds.iter().all(|seed| is_valid(seed)));
    compare(4000, |rng| instruction_mutant(&seeds, rng));
}

/// One or two places get a small number, a neighbour's value or the offset of another record.
pub(super) fn field_mutant(sound: &[u8], rng: &mut Rng) -> Vec<u8> {
    let module = Module::parse(sound).unwrap();
    let code: Vec<_> = module.records().map(|record| record.offset()).collect();
    let operands: Vec<_> =
        module.records().flat_map(|record| record.operands()).map(|found| found.offset()).collect();
    let mut mutant = Object(sound.to_vec());
    let records = section(&mutant, 1);
    for _ in 0..rng.usize(1..=2) {
        let at = if rng.u8(..8) == 0 { rng.usize(..records) } else { rng.usize(records..sound.len()) };
        let (word, other) = (at & !3, rng.usize(records..sound.len()) & !3);
        let (at, size, value) = match rng.u8(..7) {
            0 => (word, 4, rng.choice(&code).copied().unwrap().into()),
            1 => (word, 4, rng.choice(&operands).copied().unwrap().into()),
            2 => (word, 4, mutant.get(other, (0, 4))),
            3 => (at, 1, mutant.get(at, (0, 1)) ^ 1 << rng.u8(..8)),
            4 => (word + 2, 1, rng.u64(..18)),
            _ => (at, 1, rng.u64(..10)),
        };
        mutant = mutant.put(at, (0, size), value);
    }
    mutant.0
}

#[test]
#[ignore = "needs HSAILasm"]
fn damaged_directives_and_operands_get_the_verdict_of_hsailasm() {
    let sound = Object::fixture("directives.brig").0;
    compare(2000, |rng| field_mutant(&sound, rng));
}
