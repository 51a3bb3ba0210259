use hsa_loader::{Name, Verifier};
use rmpv::Value;

use super::{assert_edge, verdict};
use crate::support::assembly::kernel;
use crate::support::assert_mentions;
use crate::support::command::Folder;
use crate::support::metadata::list;
use crate::support::object::*;
use crate::support::tools::assemble;

#[test]
fn the_loaded_image() {
    let sample = Object::sample();
    let last = *sample.segments(1).last().unwrap();
    let ending_at = |end: u64| verdict(&sample.clone().put(last, P_MEMSZ, end - sample.get(last, P_VADDR)).0);
    assert!(!ending_at(1 << 40).contains("segment-invalid"));
    assert_mentions(&ending_at((1 << 40) + 1), &["error[segment-invalid]", "must end by 0x10000000000"]);
}

#[test]
fn program_headers() {
    let with = |count| [Object::sample().header(E_PHNUM, count as u64).0, vec![0; 56 * 257]].concat();
    assert_edge(256, "the limit is 256", |count| verdict(&with(count)));
}

#[test]
fn tables_that_share_their_bytes() {
    let object = Object::sample().with_contents(".rela.dyn", &[0; 24 * 10_000]);
    assert_edge(16, "16 times its size", |count| {
        verdict(&object.clone().repeat_section(".rela.dyn", count).0)
    });
}

/// It makes up nearly all of an object.
fn long_name() -> Vec<u8> {
    [vec![b'a'; 1_000_000], vec![0]].concat()
}

#[test]
fn symbols_that_share_one_long_name() {
    let sample = Object::sample();
    let counter = [&[0; 4], &sample.0[sample.symbol(".symtab", "counter")..][4..24]].concat();
    let with = |count| {
        sample
            .clone()
            .with_contents(".strtab", &long_name())
            .with_contents(".symtab", &counter.repeat(count))
            .0
    };
    assert_edge(16, "16 times the object's size", |count| verdict(&with(count)));
    assert_mentions(&verdict(&with(200_000)), &["16 times the object's size"]);
}

#[test]
fn relocations_whose_name_rocr_would_copy_each_time() {
    let sample = Object::sample();
    let (names, relocation) = (&sample.0[sample.contents(".dynstr")], sample.contents(".rela.dyn"));
    let symbol = sample.contents(".dynsym").start + 24 * sample.get(relocation.start, R_SYM) as usize;
    let object = sample.clone().with_contents(".dynstr", &[names, &long_name()].concat()).put(
        symbol,
        ST_NAME,
        names.len() as u64,
    );
    let with =
        |count| object.clone().with_contents(".rela.dyn", &sample.0[relocation.clone()].repeat(count)).0;
    assert_edge(16, "16 times the object's size", |count| verdict(&with(count)));
}

#[test]
#[ignore = "needs LLVM 22"]
fn machine_code_that_kernels_share() {
    let body = ".text\n.type body,@function\nbody:\n.fill 100000, 4, 0xbf800001\ns_endpgm\n";
    let sharing = |count| {
        let kernels: String =
            (0..count).map(|index| kernel("gfx900", &format!("k{index}"), "s_branch body", &[])).collect();
        verdict(&assemble(&(kernels + body), "gfx900").unwrap())
    };
    // The walk that passes the limit is finished.
    assert!(!sharing(17).contains("16 times"));
    assert_mentions(&sharing(18), &["not checked", "16 times the object's size"]);
}

#[test]
fn nesting_in_the_metadata() {
    let nested =
        |depth| Object::sample().set("vendor", (0..depth).fold(Value::Nil, |inner, _| list([inner])));
    assert_edge(64, "more than 64 deep", |depth| verdict(&nested(depth).0));
}

#[test]
fn schema_faults() {
    let with = |count| Object::sample().set("0/.args", list(vec![Value::Nil; count])).0;
    assert_edge(20_000, "more than 20000 faults", |count| verdict(&with(count)));
}

#[test]
fn findings_of_one_rule() {
    let argument = Object::sample().metadata()["amdhsa.kernels"][1][".args"][0].clone();
    for errors in [20_000, 20_001] {
        let object = Object::sample().set("1/.args", list(vec![argument.clone(); errors + 1]));
        let report = Verifier::new().check(&object.0);
        assert_eq!((report.findings().len(), report.error_count()), (20_000, errors));
        assert_eq!(report.to_string().contains("also: 1 more"), errors > 20_000);
    }
}

#[test]
fn a_name_in_a_finding_and_in_its_message() {
    for (length, kept, is_cut) in
        [(120, 120, false), (121, 121, true), (4096, 4096, true), (4097, 4096, true)]
    {
        let object = Object::sample().set("0/.name", "n".repeat(length)).remove("0/.sgpr_count");
        let json = Folder::with(&[("file", &object.0)]).run_capped("verify file --format json", 100).json();
        let finding = &json["findings"][0];
        assert_eq!(finding["kernel"], "n".repeat(kept));
        let quoted = format!("`{}{}`", "n".repeat(120), if is_cut { "…" } else { "" });
        assert_mentions(finding["message"].as_str().unwrap(), &[&quoted]);
    }
}

#[test]
fn a_demangled_name() {
    let demangles =
        |length| !Name::from(&*format!("_Z{length}{}", "n".repeat(length))).demangled().starts_with("_Z");
    assert!(demangles(65_536) && !demangles(65_537));
}
