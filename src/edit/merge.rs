//! Makes one note of the several that linking leaves.

use foldhash::HashSet;

use super::change::{Change, ChangeKind, kernel_label};
use super::syntax::{WHOLE, written};
use crate::base::group::grouped;
use crate::base::name::Name;
use crate::format::elf::Identity;
use crate::format::metadata::{KernelKey, Key, RootKey, version_for};
use crate::format::msgpack::{Token, Tree, Value};
use crate::report::Finding;
use crate::rule::Rule;
use crate::verify::target_text_agrees;

/// `None` if there is nothing to merge, or a note is damaged, which verification then reports.
pub(super) fn merge(notes: &[Tree], identity: Identity) -> Result<Option<(Tree, Vec<Change>)>, Finding> {
    if notes.len() < 2 {
        return Ok(None);
    }
    let mut all = Vec::new();
    for mut note in notes.iter().cloned() {
        let Tree::Map(entries) = note.open() else { return Ok(None) };
        all.extend(entries.drain(..).map(|(key, value)| (key.encode(), value)));
    }
    let [before, after] = [notes.len() as u64, 1].map(|count| Some(count.into()));
    let (mut entries, mut changes) =
        (Vec::new(), vec![Change::new(ChangeKind::Merged, WHOLE, before, after)]);
    for (key, values) in grouped(all) {
        let key = Tree::Encoded(key);
        let name = written(key.token(), true).unwrap_or_default();
        let merged = match &name {
            name if name == RootKey::KernelList.name() => lists(values).map(|it| kernels(it, &mut changes)),
            name if name == RootKey::Printf.name() => lists(values).map(printf_formats).transpose()?,
            name => Some(one_value(name, values, identity, &mut changes)?),
        };
        let Some(merged) = merged else { return Ok(None) };
        entries.push((key, merged));
    }
    Ok(Some((Tree::Map(entries), changes)))
}

fn lists(values: Vec<Tree>) -> Option<Vec<Vec<Tree>>> {
    let items = |mut value: Tree| {
        if let Tree::Array(items) = value.open() { Some(std::mem::take(items)) } else { None }
    };
    values.into_iter().map(items).collect()
}

/// A kernel that two objects both had is listed in both notes, and the linker kept the first's code.
fn kernels(lists: Vec<Vec<Tree>>, changes: &mut Vec<Change>) -> Tree {
    let identify = |kernel: &Tree| {
        let [name, symbol] = [KernelKey::Name, KernelKey::Symbol].map(|key| kernel.text_at(key.name()));
        Some((name?.to_vec(), symbol?.to_vec()))
    };
    let (mut merged, mut earlier) = (Vec::new(), HashSet::default());
    for list in lists {
        let start = merged.len();
        for kernel in list {
            let Some((name, _)) = identify(&kernel).filter(|identity| earlier.contains(identity)) else {
                merged.push(kernel);
                continue;
            };
            let path = format!("{}[{}]", RootKey::KernelList.name(), merged.len());
            changes.push(
                Change::new(ChangeKind::Erased, &path, Some(kernel.value()), None)
                    .in_kernel(Some(kernel_label(&name))),
            );
        }
        earlier.extend(merged[start..].iter().filter_map(identify));
    }
    Tree::Array(merged)
}

/// The ids are compiled into the code, so they cannot be renumbered.
fn printf_formats(lists: Vec<Vec<Tree>>) -> Result<Tree, Finding> {
    let (mut merged, mut texts, mut ids) = (Vec::new(), HashSet::default(), HashSet::default());
    for format in lists.iter().flatten().filter(|format| texts.insert(format.encode())) {
        let text = if let Token::Text(text) = format.token() { text } else { b"0" };
        let id = text.split(|byte| *byte == b':').next().unwrap_or_default();
        // HIP's buffered printf gives every format the id 0, and finds it by a hash.
        if id != b"0" && !ids.insert(id) {
            let message =
                format!("the notes cannot be merged: two printf formats have the id {}", Name(id).quoted());
            let help = "link the parts as bitcode (-flto), so that their printf calls are numbered together";
            return Err(conflict(RootKey::Printf, message).with_help(help));
        }
        merged.push(format.clone());
    }
    Ok(Tree::Array(merged))
}

fn one_value(
    name: &str,
    mut values: Vec<Tree>,
    identity: Identity,
    changes: &mut Vec<Change>,
) -> Result<Tree, Finding> {
    let first = values.remove(0);
    let (bytes, value) = (first.encode(), first.value());
    values.retain(|other| other.encode() != bytes && other.value() != value);
    let suits_the_header = |text: &Tree| match (text.token(), identity.target) {
        (Token::Text(text), Some(built)) => target_text_agrees(Name(text), built),
        _ => false,
    };
    if name == RootKey::Target.name() {
        let message = "the notes cannot be merged: they name different targets".into();
        let help = "make them agree first, with `hsa-loader edit --set amdhsa.target=…`";
        let agree = values.iter().all(suits_the_header);
        return if agree { Ok(first) } else { Err(conflict(RootKey::Target, message).with_help(help)) };
    }
    if name != RootKey::Version.name() || values.is_empty() {
        changes.extend(
            values.iter().map(|later| Change::new(ChangeKind::Erased, name, Some(later.value()), None)),
        );
        return Ok(first);
    }
    // A linker refuses to mix code object versions, so the header's is that of all the code.
    let version = Value::from(version_for(identity.version.unwrap_or_default()));
    let replaced = values.iter().map(Tree::value).chain([value]).filter(|old| *old != version);
    changes.extend(replaced.map(|old| Change::new(ChangeKind::Set, name, Some(old), Some(version.clone()))));
    Ok(Tree::of(&version).unwrap_or(first))
}

fn conflict(key: RootKey, message: String) -> Finding {
    Finding::new(Rule::METADATA_NOTES_CONFLICT, message).with_path(key.name().into())
}
