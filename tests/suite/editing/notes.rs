//! Where a note goes in the ELF file, and how several become one.

use hsa_loader::{ChangeKind, CodeObject, Rule};
use rmpv::Value;

use super::{bare_fill, crowded_fill, edit, fill_metadata, try_fix};
use crate::support::metadata::{at, encode, list, remove};
use crate::support::object::*;
use crate::support::{assert_mentions, fixture, rules};

const PT_NOTE: u64 = 4;

/// HIP goes by the segment, and LLVM by the section.
#[track_caller]
fn assert_segment_follows_section(object: &Object) {
    let [segment] = object.segments(PT_NOTE)[..] else { panic!("there is not one note segment") };
    let start = object.get(segment, P_OFFSET) as usize;
    assert_eq!(start..start + object.get(segment, P_FILESZ) as usize, object.contents(".note"));
}

#[test]
fn a_note_that_fits_stays_and_one_that_grows_moves_alone() {
    let sample = Object::sample();
    let smaller = edit(&sample.0, |editor| editor.erase("amdhsa.target"));
    assert_eq!(
        (smaller.0.len(), smaller.contents(".note").start),
        (sample.0.len(), sample.contents(".note").start)
    );
    let larger = edit(&sample.0, |editor| editor.add("vendor.text", "x".repeat(1000)));
    assert!(larger.0[sample.contents(".note")].iter().all(|byte| *byte == 0));
    for edited in [&smaller, &larger] {
        assert_segment_follows_section(edited);
        let between = sample.contents(".note").end..sample.get(0, E_SHOFF) as usize;
        assert_eq!(edited.0[between.clone()], sample.0[between]);
    }
    let again = edit(&larger.0, |editor| editor.set("vendor.text", "x".repeat(2000)));
    assert_eq!(again.0.len(), larger.0.len() + 1000);
}

#[test]
fn other_notes_are_kept() {
    let sample = Object::sample();
    let other = b"\x04\0\0\0\x04\0\0\0\x03\0\0\0GNU\0abcd";
    let contents = [other, &sample.0[sample.contents(".note")], other].concat();
    let mixed = sample.with_contents(".note", &contents);
    let (segment, bytes) = (mixed.segments(PT_NOTE)[0], mixed.contents(".note"));
    let mixed = mixed.put(segment, P_OFFSET, bytes.start as u64).put(segment, P_FILESZ, bytes.len() as u64);
    let edited = edit(&mixed.0, |editor| editor.add("vendor.text", "x".repeat(99)));
    let notes = &edited.0[edited.contents(".note")];
    assert!(notes.starts_with(other) && notes.ends_with(other) && notes.len() > contents.len());
    assert_segment_follows_section(&edited);
}

#[test]
fn an_object_without_metadata_gets_a_section_and_a_segment() {
    let bare = bare_fill();
    let metadata = fill_metadata(&bare.0);
    for (object, more_segments) in [(bare, 0), (crowded_fill(), 1)] {
        let edited = edit(&object.0, |editor| editor.attach(&metadata));
        assert_eq!(edited.0[edited.contents(".note")], metadata.to_note().unwrap());
        assert_eq!(edited.get(0, E_PHNUM), object.get(0, E_PHNUM) + more_segments);
        assert_segment_follows_section(&edited);
    }
}

#[test]
fn fix_gives_the_note_that_the_compiler_wrote() {
    let quoted = Object::sample()
        .set("0/.args/2/.size", "0x8")
        .set("1/.uses_dynamic_stack", "false")
        .set("amdhsa.version/1", "2");
    let fixed = try_fix(&quoted.0).unwrap();
    assert_eq!(fixed.changes().len(), 3);
    assert_eq!(Object(fixed.into_bytes()).note(), Object::sample().note());
    let error = try_fix(&quoted.set("0/.vgpr_count", "many").0).unwrap_err();
    assert_eq!(rules(error.findings()), [Rule::METADATA_WRONG_TYPE]);
}

/// The sample with a note for each of its kernels.
fn split(first: &[(&str, Value)], second: &[(&str, Value)]) -> Object {
    let notes = [(first, "amdhsa.kernels/1"), (second, "amdhsa.kernels/0")].map(|(entries, other)| {
        let mut document = Object::sample().metadata();
        remove(&mut document, other);
        entries.iter().for_each(|(path, value)| *at(&mut document, path) = value.clone());
        encode(&document)
    });
    Object::sample().with_notes(&[&notes[0], &notes[1]])
}

fn notes_of(object: &[u8]) -> Vec<hsa_loader::Value> {
    CodeObject::parse(object).unwrap().metadata().unwrap().notes().map(Option::unwrap).collect()
}

#[test]
fn notes_are_merged() {
    let sample = Object::sample;
    let both = at(&mut sample().metadata(), "amdhsa.kernels").clone();
    let printf = |formats: &[&str]| [("amdhsa.printf", list(formats.iter().copied()))];
    for (object, expected) in [
        (split(&[], &[]), sample()),
        (split(&[("amdhsa.version", list([1, 0]))], &[("0/.wavefront_size", "64".into())]), sample()),
        (split(&[], &[("amdhsa.target", "amdgcn-amd-amdhsa-unknown-gfx90a".into())]), sample()),
        (split(&[], &[("amdhsa.kernels", both)]), sample()),
        (split(&[("a", 1.into())], &[("a", 1.into()), ("b", 2.into())]), sample().set("a", 1).set("b", 2)),
        (
            split(&printf(&["1:0:a", "0:0:c"]), &printf(&["1:0:a", "2:0:b", "0:0:d"])),
            sample().set("amdhsa.printf", list(["1:0:a", "0:0:c", "2:0:b", "0:0:d"])),
        ),
    ] {
        assert_eq!(notes_of(try_fix(&object.0).unwrap().bytes()), notes_of(&expected.0));
    }
    let linked = Object(try_fix(&fixture("two-notes.hsaco")).unwrap().into_bytes());
    assert_eq!(notes_of(&linked.0).len(), 1);
    assert_segment_follows_section(&linked);
}

#[test]
fn merging_says_which_value_of_an_unknown_key_it_drops() {
    let fixed = try_fix(&split(&[("a", 1.into())], &[("a", 2.into())]).0).unwrap();
    assert_eq!(notes_of(fixed.bytes()), notes_of(&Object::sample().set("a", 1).0));
    let dropped = &fixed.changes()[1];
    assert_eq!(
        (dropped.kind(), dropped.path(), dropped.old_value()),
        (ChangeKind::Erased, "a", Some(&2.into()))
    );
}

#[test]
fn notes_that_contradict_each_other_are_not_merged() {
    for (key, first, second) in [
        ("amdhsa.printf", list(["1:0:a"]), list(["1:0:b"])),
        ("amdhsa.target", "amdgcn-amd-amdhsa--gfx90a".into(), "amdgcn-amd-amdhsa--gfx900".into()),
    ] {
        let object = split(&[(key, first)], &[(key, second)]);
        let error = try_fix(&object.0).unwrap_err();
        assert_eq!(rules(error.findings()), [Rule::METADATA_NOTES_CONFLICT]);
        assert_mentions(&error.to_string(), &["error", key]);
        edit(&object.0, |editor| editor.erase(key)?.merge_notes());
    }
}

#[test]
fn an_edit_leaves_notes_apart_and_numbers_kernels_across_them() {
    let edited = edit(&split(&[], &[("b", 1.into())]).0, |editor| {
        editor.set("amdhsa.kernels[1].x", 1)?.set("amdhsa.version[1]", 1)?.set("a", 1)?.set("b", 2)
    });
    let version = ("amdhsa.version", list([1, 1]));
    let expected =
        split(&[version.clone(), ("a", 1.into())], &[version, ("0/.x", 1.into()), ("b", 2.into())]);
    assert_eq!(notes_of(&edited.0), notes_of(&expected.0));
}
