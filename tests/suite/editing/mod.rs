//! The builder, the editor, and the commands `edit` and `fix`.

mod builder;
mod bundles;
mod comgr;
mod commands;
mod files;
mod notes;
mod paths;
mod properties;
mod readers;

use hsa_loader::{
    ArgumentBuilder, CodeObject, Edited, Editor, KernelBuilder, MetadataBuilder, Result, Verifier,
};

use crate::support::object::{Object, P_TYPE};
use crate::support::project_file;

fn try_edit(
    file: &[u8],
    change: impl for<'e, 'a> FnOnce(&'e mut Editor<'a>) -> Result<&'e mut Editor<'a>>,
) -> Result<Edited> {
    change(&mut Editor::new(file)?)?.finish(&Verifier::new())
}

#[track_caller]
fn edit(
    file: &[u8],
    change: impl for<'e, 'a> FnOnce(&'e mut Editor<'a>) -> Result<&'e mut Editor<'a>>,
) -> Object {
    Object(try_edit(file, change).unwrap().into_bytes())
}

#[test]
fn the_editor_and_its_results_cross_threads() {
    let file = bare_fill().0;
    let (mut editor, metadata) = (Editor::new(&file).unwrap(), fill_metadata(&file));
    std::thread::scope(|scope| {
        let attached = scope.spawn(|| editor.attach(&metadata)).join().unwrap().unwrap();
        let shared = &*attached;
        let edited = scope.spawn(move || shared.finish(&Verifier::new())).join().unwrap().unwrap();
        assert_eq!(edited.changes().len(), 1);
    });
}

fn try_fix(file: &[u8]) -> Result<Edited> {
    try_edit(file, |editor| editor.coerce().merge_notes())
}

/// `examples/fill.s`, which has no metadata.
fn bare_fill() -> Object {
    Object(std::fs::read(project_file("examples/fill.hsaco")).unwrap())
}

/// With no `PT_PHDR` and no `PT_GNU_STACK`, so that no program header can be taken over.
fn crowded_fill() -> Object {
    [6, 0x6474_e551].into_iter().fold(bare_fill(), |object, kind| {
        let segment = object.segments(kind)[0];
        object.put(segment, P_TYPE, 0x6474_e552)
    })
}

fn fill_kernel(object: &[u8]) -> KernelBuilder {
    KernelBuilder::from_descriptor_of(&CodeObject::parse(object).unwrap().kernel("fill").unwrap())
        .unwrap()
        .argument(ArgumentBuilder::buffer())
        .argument(ArgumentBuilder::of::<f32>())
}

fn fill_metadata(object: &[u8]) -> MetadataBuilder {
    MetadataBuilder::for_object(&CodeObject::parse(object).unwrap()).unwrap().kernel(fill_kernel(object))
}
