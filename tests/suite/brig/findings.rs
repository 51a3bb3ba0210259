//! Where findings are placed, and where we differ from HSAILasm. The fields' places are those of `Brig.h`.

use hsa_loader::Verifier;
use hsa_loader::brig::Module;

use super::{assemble, find, is_valid, reference, section};
use crate::support::assert_mentions;
use crate::support::object::Object;

#[test]
fn the_fixtures_pass() {
    for name in ["directives.brig", "instructions.brig"] {
        assert_eq!(Verifier::new().check(&Object::fixture(name).0).to_string(), "");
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
