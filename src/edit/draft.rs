//! One code object, with the changes that have been made to it so far.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::builder::{KernelBuilder, MetadataBuilder};
use super::change::{Change, ChangeKind, kernel_label};
use super::merge::merge;
use super::miss::Miss;
use super::path::{Action, End, Level, Spot, find};
use super::syntax::WHOLE;
use crate::base::name::Span;
use crate::code_object::CodeObject;
use crate::container::Entry;
use crate::error::{Error, Result};
use crate::format::descriptor::{Field, fields};
use crate::format::elf::{Elf, Identity};
use crate::format::metadata::{Document, FaultKind, KernelKey, Key, RootKey};
use crate::format::msgpack::{Tree, Value};
use crate::report::Purpose;
use crate::report::Subject;
use crate::verify::Verifier;

/// The sizes that both the metadata and the descriptor state, each in 32 bits there.
const SHARED_SIZES: [(KernelKey, Field); 3] = [
    (KernelKey::LdsSize, fields::LDS_SIZE),
    (KernelKey::ScratchSize, fields::SCRATCH_SIZE),
    (KernelKey::KernargSize, fields::KERNARG_SIZE),
];

pub(super) struct Draft<'a> {
    pub(super) entry: Entry<'a>,
    /// Its place among the members of the file.
    pub(super) index: usize,
    /// Its place in a scan, which also yields the BRIG modules inside members.
    pub(super) number: usize,
    pub(super) is_selected: bool,
    /// Whether a note cannot be decoded, or neither notes nor kernels were found.
    pub(super) is_damaged: bool,
    pub(super) changes: Vec<Change>,
    identity: Identity,
    notes: Vec<Tree>,
    kernel_names: Vec<Vec<u8>>,
    /// Where each descriptor starts, by its symbol.
    descriptors: HashMap<Vec<u8>, usize>,
    /// New 32-bit values for places in descriptors.
    patches: BTreeMap<usize, u32>,
}

impl<'a> Draft<'a> {
    /// `None` for anything but a code object of version 3 or later.
    pub(super) fn open(index: usize, number: usize, entry: Entry<'a>) -> Option<Self> {
        let bytes = entry.bytes();
        let contents = CodeObject::parse(bytes).ok().filter(|object| object.version() >= Some(3))?.contents;
        let is_malformed =
            contents.metadata.faults.iter().any(|fault| matches!(fault.kind, FaultKind::Malformed(_)));
        let kernels = contents.kernels.iter();
        Some(Self {
            index,
            number,
            is_selected: true,
            is_damaged: is_malformed || contents.metadata.notes.is_empty() && contents.kernels.is_empty(),
            changes: Vec::new(),
            identity: contents.identity,
            notes: contents.metadata.notes.iter().map(|note| Tree::new(&bytes[note.body.range()])).collect(),
            kernel_names: kernels.clone().map(|kernel| kernel.name.name(bytes).0.to_vec()).collect(),
            descriptors: kernels
                .filter_map(|kernel| {
                    Some((kernel.symbol.name(bytes).0.to_vec(), kernel.descriptor? as usize))
                })
                .collect(),
            patches: BTreeMap::new(),
            entry,
        })
    }

    pub(super) fn find<'p>(&mut self, path: &'p str, action: Action) -> (Vec<Spot>, Option<Miss<'p>>) {
        let mut blank = [Tree::Map(Vec::new())];
        let notes = if self.notes.is_empty() { &mut blank[..] } else { &mut self.notes };
        find(notes, path, action, &self.kernel_names)
    }

    /// Puts the value at each spot, or with none erases what is there.
    pub(super) fn apply(&mut self, spots: &[Spot], value: Option<&Tree>) -> Result<()> {
        if self.notes.is_empty() && !spots.is_empty() {
            self.notes.push(Tree::Map(Vec::new()));
        }
        let mut changes = Vec::new();
        // From the back, so that no change shifts a spot that is still to come.
        for spot in spots.iter().rev() {
            changes.extend(value.and_then(|value| self.follow_in_descriptor(spot, value)));
            changes.extend(self.apply_at(spot, value)?);
        }
        self.changes.extend(changes.into_iter().rev());
        Ok(())
    }

    fn parent_of(&mut self, spot: &Spot) -> Option<&mut Tree> {
        spot.trail
            .route
            .iter()
            .try_fold(self.notes.get_mut(spot.trail.note)?, |tree, index| tree.member(*index))
    }

    fn apply_at(&mut self, spot: &Spot, value: Option<&Tree>) -> Result<Option<Change>> {
        let Some(parent) = self.parent_of(spot) else { return Ok(None) };
        let old = match (&spot.end, parent, value.cloned()) {
            (End::Existing(index, _), parent, Some(value)) => match parent.member(*index) {
                Some(old) if old.encode() != value.encode() => Some(std::mem::replace(old, value)),
                _ => return Ok(None),
            },
            (End::Existing(index, _), Tree::Map(entries), None) => Some(entries.remove(*index).1),
            (End::Existing(index, _), Tree::Array(items), None) => Some(items.remove(*index)),
            (End::NewKey(key), Tree::Map(entries), Some(value)) => {
                entries.push((Tree::of(key)?, value));
                None
            }
            (End::NewList(key), Tree::Map(entries), Some(value)) => {
                entries.push((Tree::of(key)?, Tree::Array(vec![value])));
                None
            }
            (End::NewItem(index), Tree::Array(items), Some(value)) => {
                items.insert(*index, value);
                None
            }
            _ => return Ok(None),
        };
        Ok(Some(change(&spot.path, old.as_ref(), value).in_kernel(spot.trail.kernel.clone())))
    }

    fn follow_in_descriptor(&mut self, spot: &Spot, value: &Tree) -> Option<Change> {
        let (End::Existing(_, Some(Value::String(name))) | End::NewKey(Value::String(name))) = &spot.end
        else {
            return None;
        };
        let (key, field) =
            SHARED_SIZES.iter().find(|(key, _)| spot.trail.level == Level::Kernel && key.name() == name)?;
        let Value::Integer(size) = value.value() else { return None };
        let size = u32::try_from(size).ok()?;
        let symbol = self.parent_of(spot)?.text_at(KernelKey::Symbol.name())?.to_vec();
        let at = self.descriptors.get(&symbol)? + field.byte() as usize;
        let stored = u32::from_le_bytes(*self.entry.bytes()[at..].first_chunk()?);
        let old = self.patches.get(&at).copied().unwrap_or(stored);
        // A descriptor that leaves the kernarg size unstated agrees with any.
        if old == size || *key == KernelKey::KernargSize && stored == 0 {
            return None;
        }
        self.patches.insert(at, size);
        let change =
            Change::new(ChangeKind::SetInDescriptor, &spot.path, Some(old.into()), Some(size.into()));
        Some(change.in_kernel(spot.trail.kernel.clone()))
    }

    /// Puts one document, or none, in the place of all the notes.
    pub(super) fn replace(&mut self, document: Option<&Tree>) {
        let old = std::mem::replace(&mut self.notes, document.cloned().into_iter().collect());
        if !old.iter().map(Tree::encode).eq(document.map(Tree::encode)) {
            self.changes.extend(old.iter().skip(1).map(|later| change(WHOLE, Some(later), None)));
            self.changes.push(change(WHOLE, old.first(), document));
        }
        self.is_damaged = false;
    }

    /// All the notes one after another, and what they decode to.
    fn decode(&self) -> (Vec<u8>, Document) {
        let (mut bytes, mut bodies) = (Vec::new(), Vec::new());
        for body in self.notes.iter().map(Tree::encode) {
            bodies.push(Span::new(bytes.len(), body.len()));
            bytes.extend(body);
        }
        let document = Document::decode(&bytes, bodies.into_iter());
        (bytes, document)
    }

    pub(super) fn add_missing_kernels(&mut self) -> Result<()> {
        let (entry, (bytes, document)) = (self.entry.clone(), self.decode());
        let object = CodeObject::parse(entry.bytes())?;
        let Some((target, version)) = object.target().zip(object.version()) else { return Ok(()) };
        let symbols =
            document.kernels.iter().filter_map(|kernel| kernel.fields.text(KernelKey::Symbol, &bytes));
        let listed: foldhash::HashSet<_> = symbols.map(|symbol| symbol.name(&bytes)).collect();
        for kernel in object.kernels().filter(|kernel| !listed.contains(&kernel.symbol())) {
            let Ok(builder) = KernelBuilder::from_descriptor_of(&kernel) else { continue };
            if self.notes.is_empty() {
                self.replace(Some(&Tree::new(&MetadataBuilder::new(target, version).to_msgpack()?)));
            }
            let built = builder.build(target, version)?;
            let (mut spots, _) = self.find(&format!("{}[]", RootKey::KernelList.name()), Action::Add);
            spots.iter_mut().for_each(|spot| spot.trail.kernel = Some(kernel_label(kernel.name().0)));
            self.apply(&spots, Some(&Tree::of(&built)?))?;
        }
        Ok(())
    }

    pub(super) fn coerce(&mut self) {
        let (bytes, document) = self.decode();
        let Some(coerced) = document.coerce(&bytes) else { return };
        for (note, decoded) in self.notes.iter_mut().zip(&document.notes) {
            *note = Tree::new(&coerced[decoded.body.range()]);
        }
        let names = document.kernels.iter().map(|kernel| kernel.fields.text(KernelKey::Name, &bytes));
        let names: Vec<_> = names.map(|name| Some(kernel_label(name?.name(&bytes).0))).collect();
        for fault in &document.faults {
            let FaultKind::Coerced(new) = fault.kind else { continue };
            let old = Tree::new(&bytes[fault.at as usize..]).value();
            let name = fault.place.kernel.and_then(|index| names.get(index as usize)?.clone());
            let change = Change::new(ChangeKind::Coerced, &fault.place.path(), Some(old), Some(new.into()));
            self.changes.push(change.in_kernel(name));
        }
    }

    pub(super) fn merge_notes(&mut self) -> Result<()> {
        let merged = merge(&self.notes, self.identity).map_err(|conflict| {
            let verifier = Verifier::new().deny(conflict.rule());
            let subject = Subject { target: self.identity.target, ..self.entry.place.subject() };
            Error::rejected(verifier.report_on(subject, Purpose::Offline, [conflict]))
        })?;
        if let Some((note, changes)) = merged {
            self.notes = vec![note];
            self.changes.extend(changes);
        }
        Ok(())
    }

    /// The object with its changes, or `None` if its headers are too damaged to take them.
    pub(super) fn write(&self) -> Option<Vec<u8>> {
        let mut patched = self.entry.bytes().to_vec();
        for (at, size) in &self.patches {
            *patched[*at..].first_chunk_mut()? = size.to_le_bytes();
        }
        Elf::read(&patched).ok()?.with_metadata(&self.notes.iter().map(Tree::encode).collect::<Vec<_>>())
    }
}

fn change(path: &str, old: Option<&Tree>, new: Option<&Tree>) -> Change {
    let kind = match (old, new) {
        (None, _) => ChangeKind::Added,
        (_, None) => ChangeKind::Erased,
        _ => ChangeKind::Set,
    };
    Change::new(kind, path, old.map(Tree::value), new.map(Tree::value))
}
