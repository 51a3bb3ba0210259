//! Gives every mutant that we pass to the real ROCr, many to a child process.
//!
//! Mutants come in families. Each descends from a recent one of its family that passed, so damage piles up in just the
//! ways that we tolerate.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use fastrand::Rng;
use hsa_loader::validation::{Caller, Validator};
use hsa_loader::{Capability, Device, Loader, Runtime, Verifier};

use super::bare::{Bare, watched, with_heap_checks};
use super::{most_lenient, sound};
use crate::support::gpu::*;
use crate::support::mutate::mutant;
use crate::support::object::*;

const FAMILY_SIZE: u64 = 20;
/// The file that holds what ROCr is being given.
const IN_HAND: &str = "in-hand";

/// `MUTANTS` sets how many are made, and `MUTANT_SEED` which.
#[test]
#[ignore = "needs ROCr and clang"]
fn no_mutant_that_we_pass_crashes_rocr() {
    if let Some(setup) = setup_of_this_child() {
        let [start, end, folder] = setup.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{setup}") };
        return Child::new(folder.into()).try_families(start.parse().unwrap()..end.parse().unwrap());
    }
    let setting = |name, default| env::var(name).map_or(default, |number| number.parse().unwrap());
    let (count, first): (u64, u64) = (setting("MUTANTS", 1680), setting("MUTANT_SEED", 0) << 32);
    let folder = tempfile::tempdir().unwrap();
    let objects = sound::objects();
    fs::create_dir(folder.path().join("sound")).unwrap();
    objects
        .iter()
        .for_each(|(name, bytes)| fs::write(folder.path().join("sound").join(name), bytes).unwrap());

    let (end, mut crashes) = (first + count.div_ceil(FAMILY_SIZE), Vec::new());
    for rocr in RUNTIMES {
        let mut tally = Tally::default();
        // Only the newer runtime can be told to read `.dynsym`.
        let last_third = end - (end - first) / 3;
        for (families, dynsym) in [(first..last_third, "0"), (last_third..end, "1")] {
            crashes.extend(run_children(rocr, dynsym, families, folder.path(), &mut tally));
        }
        println!("{rocr:?}: {} distinct mutants\n{:#?}", tally.seen.len(), tally.counts);
        let count_of = |what: &str| tally.counts.get(what).copied().unwrap_or(0);
        assert!(count_of("loaded") > count / 5 && count_of("module") > count / 50, "few were loaded");
        assert!(objects.iter().all(|(name, _)| count_of(&format!("passed, from {name}")) > 0));
        assert!(ways().iter().all(|(name, _)| count_of(&format!("passed as {name}")) > 0));
    }
    assert!(crashes.is_empty(), "{} crashes:\n{}", crashes.len(), crashes.join("\n"));
}

/// What the children say, for each mutant that is new.
#[derive(Default)]
struct Tally {
    seen: HashSet<String>,
    counts: BTreeMap<String, u64>,
}

/// Starts a new child after each crash, and keeps the mutant that caused it.
fn run_children(
    rocr: Rocr,
    dynsym: &str,
    mut families: Range<u64>,
    folder: &Path,
    tally: &mut Tally,
) -> Vec<String> {
    let mut crashes = Vec::new();
    while !families.is_empty() {
        let mut child = this_test_again(&format!("{} {} {}", families.start, families.end, folder.display()));
        let output = with_heap_checks(rocr, &mut child, sound::GPUS)
            .env("LOADER_USE_DYNSYM", dynsym)
            .output()
            .unwrap();
        let (before, mut is_new) = (families.start, false);
        for line in String::from_utf8_lossy(&output.stdout).lines() {
            match line.split_once(": ") {
                Some(("family", number)) => families.start = number.parse::<u64>().unwrap() + 1,
                Some(("mutant", hash)) => is_new = tally.seen.insert(hash.into()),
                Some(("count", what)) if is_new => *tally.counts.entry(what.into()).or_default() += 1,
                _ => {}
            }
        }
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(families.start > before, "the child did not start: {errors}");
        if !output.status.success() {
            let kept =
                Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{rocr:?}-{}.hsaco", families.start - 1));
            fs::copy(folder.join(IN_HAND), &kept).unwrap();
            crashes.push(format!("{}: {}: {:?}", kept.display(), output.status, errors.trim()));
        }
    }
    crashes
}

/// Every way to the runtime. The last lets through all that any of them does.
fn ways() -> Vec<(String, Verifier)> {
    let with = |capability: Capability| (capability.to_string(), Verifier::new().capability(capability));
    [("strict".into(), Verifier::new()), ("non-strict".into(), Verifier::new().strict(false))]
        .into_iter()
        .chain(Capability::all().map(with))
        .chain([
            ("all allowed".into(), most_lenient().strict(true)),
            ("all allowed, non-strict".into(), most_lenient()),
            (
                "all allowed, in the layer".into(),
                Validator::new(most_lenient()).verifier(Caller::PlainHsa).clone(),
            ),
        ])
        .collect()
}

struct Child {
    folder: PathBuf,
    devices: Vec<Device>,
    ways: Vec<(String, Verifier)>,
    bare: Bare,
    in_hand: File,
}

impl Child {
    fn new(folder: PathBuf) -> Self {
        let devices = Runtime::open().unwrap().devices().to_vec();
        let in_hand = File::create(folder.join(IN_HAND)).unwrap();
        Self { folder, bare: Bare::new(&devices), devices, ways: ways(), in_hand }
    }

    fn try_families(mut self, families: Range<u64>) {
        let mut paths: Vec<_> =
            self.folder.join("sound").read_dir().unwrap().map(|file| file.unwrap().path()).collect();
        paths.sort();
        for family in families {
            // The harness has left its line open.
            println!("\nfamily: {family}");
            let path = &paths[family as usize % paths.len()];
            let (mut parents, mut rng) = (vec![Object(fs::read(path).unwrap())], Rng::with_seed(!family));
            for seed in family * FAMILY_SIZE..(family + 1) * FAMILY_SIZE {
                let parent = &parents[rng.usize(..parents.len()).max(rng.usize(..parents.len()))];
                let object = Object(mutant(parent, seed));
                let is_new = parents.iter().all(|known| known.0 != object.0);
                if is_new && watched(|| self.passes(&object.0, seed, path)) && can_breed(&object, parent) {
                    parents.push(object);
                }
            }
        }
    }

    fn passes(&mut self, bytes: &[u8], seed: u64, ancestor: &Path) -> bool {
        let mut hasher = DefaultHasher::new();
        bytes.hash(&mut hasher);
        let mut said = format!("mutant: {:x}\n", hasher.finish());
        self.in_hand.set_len(bytes.len() as u64).unwrap();
        self.in_hand.write_all_at(bytes, 0).unwrap();
        let ways = &self.ways[hasher.finish() as usize % self.ways.len()..];
        let mut own_then_last = ways.first().into_iter().chain(ways[1..].last());
        let passed =
            own_then_last.find_map(|(name, verifier)| Some((name, verifier, verifier.verify(bytes).ok()?)));
        let mut count = |what: &str| said += &format!("count: {what}\n");
        if let Some((way, verifier, verified)) = &passed {
            count("passed");
            count(&format!("passed as {way}"));
            count(&format!("passed, from {}", ancestor.file_name().unwrap().display()));
            // As the validation layer does it, and for some also as the library does, which refuses more.
            if let Some(device) = self.devices.iter().find(|device| device.check_load(verified).is_ok()) {
                let is_external = verified.undefined_symbols().any(|name| name == "scale");
                count(if self.bare.load(device, verified.bytes(), is_external) {
                    "loaded"
                } else {
                    "refused by ROCr"
                });
                if seed.is_multiple_of(4) && use_as_module(device, verifier, bytes) {
                    count("module");
                }
            }
        }
        io::stdout().write_all(said.as_bytes()).unwrap();
        passed.is_some()
    }
}

fn use_as_module(device: &Device, verifier: &Verifier, bytes: &[u8]) -> bool {
    let loader = Loader::new().device(device).verifier(verifier.clone()).define("scale", [0; 4]);
    let Ok(module) = loader.load_bytes(bytes).and_then(|loaded| loaded.into_module()) else { return false };
    for kernel in module.objects().flat_map(|object| object.kernels()) {
        drop(module.kernel(&kernel.name().to_string_lossy()));
    }
    for variable in module.objects().flat_map(|object| object.variables()) {
        if let Ok(global) = module.global(&variable.name().to_string_lossy()) {
            global.write(&global.read().unwrap()).unwrap();
        }
    }
    true
}

/// Not if ROCr would turn all its descendants away at the door: for their target, or for their size.
fn can_breed(object: &Object, parent: &Object) -> bool {
    [EI_OSABI, EI_ABIVERSION, E_FLAGS].iter().all(|field| object.get(0, *field) == parent.get(0, *field))
        && (object.segments(1).is_empty() || object.image_end() < 1 << 18)
}
