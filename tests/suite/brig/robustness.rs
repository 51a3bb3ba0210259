//! No module panics.

use hsa_loader::brig::Module;

use super::is_valid;
use super::sweep::field_mutant;
use crate::fuzzed::targets;
use crate::support::fixture;

#[test]
fn every_truncation_is_an_error() {
    let module = fixture("directives.brig");
    assert!((0..module.len()).all(|length| !is_valid(&module[..length])));
}

#[test]
fn damaged_modules_never_panic() {
    let mut rng = fastrand::Rng::with_seed(2);
    for (name, count) in [("directives.brig", 3000), ("instructions.brig", 100)] {
        let sound = fixture(name);
        let mutants: Vec<_> = (0..count).map(|_| field_mutant(&sound, &mut rng)).collect();
        mutants.iter().for_each(|mutant| targets::brig(mutant));
        let walked = mutants.iter().filter(|mutant| Module::parse(mutant).is_ok()).count();
        assert!(walked > count / 2, "only {walked} mutants of {name} were walked");
    }
}
