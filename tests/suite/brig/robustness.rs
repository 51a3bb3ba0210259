//! No module panics, and none asks for more work than its size.

use hsa_loader::brig::{Module, Property};
use hsa_loader::internal::*;
use hsa_loader::{Rule, Verifier, scan};

use super::sweep::field_mutant;
use super::{find, is_valid, section};
use crate::support::object::Object;
use crate::support::{assert_mentions, fixture, rules};

#[test]
fn every_truncation_is_an_error() {
    let module = fixture("directives.brig");
    assert!((0..module.len()).all(|length| !is_valid(&module[..length])));
}

#[test]
fn damaged_modules_never_panic() {
    let mut rng = fastrand::Rng::with_seed(2);
    for (name, count) in [("directives.brig", 3000), ("instructions.brig", 100)] {
        let (sound, mut walked) = (fixture(name), 0);
        for _ in 0..count {
            let mutant = field_mutant(&sound, &mut rng);
            drop((
                Verifier::new().check(&mutant).to_string(),
                scan(&mutant).flatten().filter_map(|e| e.kernel_names()).count(),
            ));
            let Ok(module) = Module::parse(&mutant) else { continue };
            walked += 1;
            for record in module.records().flat_map(|record| record.operands().chain([record])) {
                drop(format!(
                    "{record:?} {:?} {:?}",
                    record.fields().collect::<Vec<_>>(),
                    record.symbols().count()
                ));
            }
            module
                .kernels()
                .for_each(|kernel| drop(format!("{} {}", kernel.arguments().count(), kernel.body().count())));
            if let Some(last) = module.instructions().last() {
                drop(module.clone().set(last.offset(), Property::Type, "u32"));
            }
        }
        assert!(walked > count / 2, "only {walked} mutants of {name} were walked");
    }
}

/// The fixture with more entries at the end of its data and its code.
fn extended(data: &[u8], code: &[u8]) -> Vec<u8> {
    let sound = Object::fixture("directives.brig");
    let mut module = Object(sound.0[..128].to_vec());
    for (index, more) in [data, code, &[]].into_iter().enumerate() {
        let (from, start) = (section(&sound, index), module.0.len());
        let size = sound.get(from, (0, 8)) as usize;
        module.0.extend([&sound.0[from..from + size], more].concat());
        module.0.resize(module.0.len().next_multiple_of(16), 0);
        module =
            module.put(104 + 8 * index, (0, 8), start as u64).put(start, (0, 8), (size + more.len()) as u64);
    }
    let size = module.0.len() as u64;
    module.put(0, (16, 8), size).0
}

#[test]
fn a_list_that_many_records_share_is_past_a_limit() {
    let sound = Object::fixture("directives.brig");
    let text = find(&Module::parse(&sound.0).unwrap(), "pragma").operands().next().unwrap().offset();
    let list =
        [400_000].into_iter().chain(vec![text; 100_000]).flat_map(u32::to_le_bytes).collect::<Vec<_>>();
    let pragma = [0x100c_0008, sound.get(section(&sound, 0), (0, 8)) as u32].map(u32::to_le_bytes).concat();
    assert_eq!(Verifier::new().check(&extended(&list, &pragma.repeat(4))).to_string(), "");
    let report = Verifier::new().check(&extended(&list, &pragma.repeat(100_000)));
    assert_eq!(rules(report.findings()), [Rule::LIMIT_EXCEEDED]);
}

#[test]
fn noise_is_given_up_on() {
    let unknown_record = 0x7777_0004_u32.to_le_bytes();
    for (records, errors) in [(200_000, 20_000), (3200, 100 + (2880 + 4 * 3200) / 32)] {
        let noise = extended(&[], &unknown_record.repeat(records));
        let report = Verifier::new().check(&noise);
        assert_eq!(report.error_count(), errors + 1);
        assert_mentions(&report.not_checked().join("\n"), &["too many faults"]);
        let allowed = Verifier::new().allow(Rule::BRIG_RECORD_MALFORMED).check(&noise);
        assert_eq!(rules(allowed.findings()), [Rule::LIMIT_EXCEEDED]);
    }
}
