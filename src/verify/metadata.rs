//! The metadata as a whole: that it is there, and that it agrees with the ELF header and with itself.

use super::schema::by_editing;
use super::{Capability, Check};
use crate::base::name::Name;
use crate::format::metadata::{Key, Note, RootKey, target_text, version_for};
use crate::report::Finding;
use crate::rule::Rule;
use crate::target::Target;

pub(super) fn check(check: &mut Check, version: u32, target: Target) {
    let notes = &check.contents.metadata.notes;
    let kernels = check.contents.kernels.len();
    if notes.is_empty() && kernels > 0 {
        if !check.has(Capability::MissingMetadata) && check.tables.notes.overruns.is_empty() {
            let message = "the object has kernels, but no metadata note (owner AMDGPU, type 32)";
            check.add(Finding::new(Rule::METADATA_MISSING, message));
        }
        check.not_checked("arguments and workgroup sizes: there is no metadata");
    }
    for note in notes {
        check_version(check, note, version, target);
        check_target(check, note, target);
    }
    check_merging(check);
}

fn at_key(finding: Finding, note: &Note, key: RootKey, object: &[u8]) -> Finding {
    finding.with_path(key.name().into()).at(note.root.position_of(key, object).unwrap_or(note.root.at))
}

fn check_version(check: &mut Check, note: &Note, version: u32, target: Target) {
    let object = check.tables.elf.bytes;
    let Some(found) = note.root.numbers::<2>(RootKey::Version, object) else { return };
    let expected = version_for(version);
    if found != expected {
        let message =
            format!("`amdhsa.version` is {found:?}, but code object version {version} has {expected:?}");
        let [major, minor] = expected;
        let help =
            format!("write {expected:?}{}", by_editing("amdhsa.version", &format!("[{major},{minor}]")));
        let finding = Finding::new(Rule::METADATA_VERSION_MISMATCH, message).with_help(help);
        check.add(at_key(finding, note, RootKey::Version, object));
    }
    let lacks_target = || {
        note.root.number(RootKey::Target).is_none()
            && note.root.position_of(RootKey::Target, object).is_none()
    };
    if found >= [1, 1] && check.contents.metadata.complete && lacks_target() {
        let finding = Finding::new(
            Rule::METADATA_TARGET_MISSING,
            format!("metadata version {found:?} needs `amdhsa.target`"),
        );
        check.add(at_key(finding.with_help(target_help(target)), note, RootKey::Target, object));
    }
}

fn target_help(target: Target) -> String {
    let text = target_text(target);
    format!("write `amdhsa.target: {text}`{}", by_editing("amdhsa.target", &text))
}

/// Nothing at run time reads the string, so one that leaves a feature or the whole target id out is fine.
pub(crate) fn target_text_agrees(text: Name, target: Target) -> bool {
    match Target::find_in(text) {
        Some(named) => named.processor == target.processor && named.features_hold_in(target),
        None => memchr::memmem::find(text.0, b"gfx").is_none(),
    }
}

fn check_target(check: &mut Check, note: &Note, target: Target) {
    let object = check.tables.elf.bytes;
    let Some(text) = note.root.text(RootKey::Target, object).map(|span| span.name(object)) else { return };
    if !target_text_agrees(text, target) {
        let message = format!("`amdhsa.target` is {}, but the ELF header says {target}", text.quoted());
        check.add(at_key(
            Finding::new(Rule::METADATA_TARGET_MISMATCH, message).with_help(target_help(target)),
            note,
            RootKey::Target,
            object,
        ));
    }
}

fn check_merging(check: &mut Check) {
    let object = check.tables.elf.bytes;
    let Some((first, later)) = check.contents.metadata.notes.split_first() else { return };
    let version = |note: &Note| note.root.numbers::<2>(RootKey::Version, object);
    let has_printf = |note: &Note| note.root.number(RootKey::Printf).is_some();
    let mut printf_seen = has_printf(first);
    for (note, number) in later.iter().zip(1..) {
        let mut conflict = |key, message: String| {
            check.add(at_key(Finding::new(Rule::METADATA_NOTES_CONFLICT, message), note, key, object));
        };
        if let Some((this, first)) = version(note).zip(version(first)).filter(|(this, first)| this != first) {
            conflict(
                RootKey::Version,
                format!("metadata note {number} has version {this:?}, but the first has {first:?}"),
            );
        }
        if has_printf(note) && std::mem::replace(&mut printf_seen, true) {
            conflict(
                RootKey::Printf,
                format!("metadata note {number} has printf formats, and so has an earlier one"),
            );
        }
    }
}
