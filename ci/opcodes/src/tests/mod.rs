//! Holds the decoder against `llvm-objdump-22`.

mod opcodes;
mod packages;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use crate::llvm::Machine;
use crate::probe::registers;
use amdgpu_isa::{Class, Decoder, InstructionSet, Role, Watch};

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Whether the skim stops at an instruction wherever the full decoder would find something in it.
fn skims_rightly(decoder: &Decoder, code: &[[u8; 4]]) -> bool {
    let skim_to = |limits, unset, load_offsets| {
        let mut watch = Watch { limits, load_offsets, unset, written: 0 };
        let mut branches = Vec::new();
        (decoder.skimmer().skim(code, &mut [0], 0, &mut watch, &mut branches), watch.written, branches.len())
    };
    let skim = |limits, unset| skim_to(limits, unset, u32::MAX);
    let (mut written, mut stops) = (0, true);
    let decoded = decoder.decode(code, |named| {
        let mut limits = [u32::MAX; 3];
        limits[named.file as usize] = named.end() - 1;
        stops &= skim(limits, 0).0 == 0;
        match (named.role, named.low_sgprs()) {
            (Role::Written, mask) => written |= mask,
            (_, 0) => {}
            (_, mask) => stops &= skim([u32::MAX; 3], 1 << mask.ilog2()).0 == 0,
        }
    });
    let load = decoded.filter(|instruction| instruction.class() == Class::ScalarLoad);
    if let Some((_, offset)) = load.and_then(|load| decoder.scalar_load(load, code)) {
        stops &= skim_to([u32::MAX; 3], 0, offset).0 == 0;
    }
    let plain = [Class::Plain, Class::SignExtend, Class::AddLow, Class::AddHigh, Class::ScalarLoad];
    let passed = decoded
        .filter(|instruction| plain.contains(&instruction.class()) || instruction.class() == Class::Branch)
        .map(|passed| (passed.length, written, usize::from(passed.class() == Class::Branch)));
    stops && [Some((0, 0, 0)), passed].contains(&Some(skim([u32::MAX; 3], 0)))
}

#[derive(Default)]
struct Comparison {
    instructions: usize,
    /// One example for each mnemonic.
    differences: BTreeMap<String, String>,
}

impl Comparison {
    /// Compares the length, the mnemonic and every register of each instruction that LLVM finds in an object.
    fn add(&mut self, machine: Machine, object: &Path) {
        let output =
            Command::new("llvm-objdump-22").arg("-d").args(machine.flags()).arg(object).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let listing = String::from_utf8(output.stdout).unwrap();
        // A line is `text // address: words`, and may end in a branch's target.
        let (mut code, mut lines) = (Vec::new(), Vec::new());
        for (text, comment) in listing.lines().filter_map(|line| line.split_once("// ")) {
            let start = code.len();
            let words = comment.split(' ').skip(1).map_while(|word| u32::from_str_radix(word, 16).ok());
            code.extend(words.map(u32::to_le_bytes));
            lines.push((text.trim(), start, code.len() - start));
        }
        let decoder = InstructionSet::of(machine.processor).unwrap().decoder(machine.wave_size);
        for (text, start, length) in lines.into_iter().filter(|line| !line.0.starts_with('.')) {
            // On an image, `a16` is a modifier.
            let operands = if text.starts_with("image_") {
                text.rsplit_once(']').map_or(text, |parts| parts.0)
            } else {
                text
            };
            let theirs: BTreeSet<_> = (registers(operands))
                .flat_map(|(file, first, count, _)| (first..first + count).map(move |number| (file, number)))
                .collect();
            let mut ours = BTreeSet::new();
            let decoded = decoder.decode(&code[start..], |named| {
                ours.extend(
                    (named.first..named.end()).map(|number| (['s', 'v', 'a'][named.file as usize], number)),
                );
            });
            let decoded = decoder.name(&code[start..]).zip(decoded.map(|instruction| instruction.length));
            let mnemonic = text.split(' ').next().unwrap();
            let agrees = |(name, words): &(String, usize)| {
                let printed = text.replace("mfma_scale_", "mfma_");
                *words == length
                    && printed
                        .split(" :: ")
                        .zip(name.split(" :: "))
                        .all(|(half, name)| half.starts_with(name))
            };
            self.instructions += 1;
            if ours != theirs
                || !skims_rightly(decoder, &code[start..])
                || !decoded.as_ref().is_some_and(agrees)
            {
                let (processor, wave_size) = (machine.processor, machine.wave_size);
                let example = format!("{processor}/{wave_size}: {text} ({length}), but {decoded:?} {ours:?}");
                self.differences.entry(mnemonic.into()).or_insert(example);
            }
        }
    }

    fn assert_no_difference(&self) {
        println!("{} instructions compared", self.instructions);
        assert!(
            self.differences.is_empty(),
            "{}",
            self.differences.values().cloned().collect::<Vec<_>>().join("\n")
        );
    }
}
