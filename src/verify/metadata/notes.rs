//! The metadata as a whole: that it is there, and that it agrees with the ELF header and with itself.

use super::schema::by_editing;
use crate::base::name::Name;
use crate::format::metadata::{Key, Note, RootKey, target_text, version_for};
use crate::report::Finding;
use crate::rule::sources::METADATA;
use crate::rule::{Rule, rules};
use crate::target::Target;
use crate::verify::{Capability, Check};

rules! {
    METADATA_MISSING {
        name: "metadata-missing",
        severity: Error,
        attributes: [OnlyHipFails],
        problem: "The object, or one of its kernels, has no metadata. HIP cannot load or find the kernel, \
            and nothing says where its arguments go.",
        help: "describe the kernel in an .amdgpu_metadata block, or start its entry with `hsa-loader edit \
            --from-descriptors`; for plain HSA, use the capability `missing-metadata`",
        reference: METADATA,
        evidence: "HIP 6.3.3 and 7.2.4 refuse an object with no metadata, and abort when asked for a kernel \
            that it does not list. ROCr loads both (run).",
        example: Shell [
            "# fill.s has an .amdhsa_kernel block, and no .amdgpu_metadata.",
            "clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a fill.s -o fill.hsaco",
            "hsa-loader verify fill.hsaco",
        ],
        cases: [
            file(33, 32, |kind| sample().in_first(".note", N_TYPE, kind)),
            files(sample().remove("amdhsa.kernels/1"), sample()),
        ],
    }

    METADATA_VERSION_MISMATCH {
        name: "metadata-version-mismatch",
        severity: Warning,
        attributes: [OffByDefault],
        problem: "`amdhsa.version` is not the one that belongs to the ELF header's code object version. Most \
            of AITER's objects are so, and HIP launches them as any other.",
        help: "write [1, 0] for version 3, [1, 1] for version 4, and [1, 2] for versions 5 and 6",
        reference: METADATA,
        example: Assembly [
            ".amdhsa_code_object_version 5",
            "amdhsa.version: [1, 0]",
        ],
        cases: [file(0, 2, |minor| sample().set("amdhsa.version/1", minor))],
    }

    METADATA_TARGET_MISSING {
        name: "metadata-target-missing",
        severity: Warning,
        attributes: [OffByDefault],
        problem: "`amdhsa.target` is absent although the metadata's own version requires it. Tensile leaves \
            it out, and no runtime reads it.",
        help: "add amdhsa.target",
        reference: METADATA,
        example: Assembly ["amdhsa.version: [1, 2]  # and no amdhsa.target"],
        cases: [files(sample().remove("amdhsa.target"), Object::fixture("version-3.hsaco"))],
    }

    METADATA_TARGET_MISMATCH {
        name: "metadata-target-mismatch",
        severity: Warning,
        problem: "`amdhsa.target` names another processor or feature setting than the ELF header, so the \
            metadata may have been written for other code. No runtime reads it.",
        help: "make amdhsa.target agree with the target that the object is built for",
        reference: METADATA,
        example: Assembly [
            r#".amdgcn_target "amdgcn-amd-amdhsa--gfx942""#,
            "amdhsa.target: amdgcn-amd-amdhsa--gfx90a",
        ],
        cases: [
            file("amdgcn-amd-amdhsa--gfx908", "amdgpu9.0a-amd-amdhsa-unknown-gfx90a", |target| {
                sample().set("amdhsa.target", target)
            }),
            file(0x63f, 0x73f, |flags| {
                sample().set("amdhsa.target", "amdgcn--amdhsa-amdgiz-gfx90a:xnack+").header(E_FLAGS, flags)
            }),
        ],
    }

    METADATA_NOTES_CONFLICT {
        name: "metadata-notes-conflict",
        severity: Warning,
        problem: "The object has several metadata notes whose versions differ, or more than one with printf \
            formats. HIP silently loses the kernels of the later note.",
        help: "merge the notes with `hsa-loader fix`, or build the parts with one code object version, and \
            link them as bitcode (-flto) if they use printf",
        reference: "ROCm comgr, metadata merging",
        example: Shell [
            "# Each of the two has a kernel that calls printf.",
            "clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a -c first.cl second.cl",
            "ld.lld -shared first.o second.o -o kernel.hsaco",
            "hsa-loader verify kernel.hsaco",
        ],
        cases: [
            file(1, 2, |minor| {
                let second = sample().set("amdhsa.kernels", list::<u8>([])).set("amdhsa.version/1", minor);
                sample().with_notes(&[sample().note(), second.note()])
            }),
        ],
    }
}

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
