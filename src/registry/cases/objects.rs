//! The code objects that cases start from.

use test_support::object::*;

/// `sample.hip` for gfx90a. Kernel 0 is `saxpy`, and kernel 1 is `reverse`.
pub(crate) fn sample() -> Object {
    Object::sample()
}

/// The same for gfx11-generic.
pub(crate) fn generic() -> Object {
    Object::fixture("gfx11-generic.hsaco")
}

/// A field of one of the sample's loadable segments.
pub(crate) fn of_segment(index: usize, field: Field) -> u64 {
    sample().get(sample().segments(1)[index], field)
}

/// A field of one of the symbols in the sample's `.symtab`.
pub(crate) fn of_symbol(name: &str, field: Field) -> u64 {
    sample().get(sample().symbol(".symtab", name), field)
}

pub(crate) fn section_index(name: &str) -> u64 {
    sample().section_index(name).unwrap()
}

pub(crate) fn section_size(name: &str) -> u64 {
    sample().contents(name).len() as u64
}

/// The sample, with `width` bits of a word in the descriptor of `saxpy` set, from bit `first` on.
pub(crate) fn saxpy_bits(field: Field, first: u32, width: u32, value: u64) -> Object {
    sample().descriptor_bits("saxpy", field, first, width, value)
}

pub(crate) fn entry_moved(distance: u64) -> Object {
    sample().change_descriptor("saxpy", KD_ENTRY, |offset| offset.wrapping_add(distance))
}

/// The symbol `saxpy` loses its type, so no function says where the entry should be.
pub(crate) fn entry_moved_from_no_function(distance: u64) -> Object {
    entry_moved(distance).in_table(".symtab", "saxpy", ST_INFO, 0x10)
}

/// So many more declarations in `.dynsym`, all with one long name.
pub(crate) fn declarations_of_one_long_name(count: usize) -> Object {
    let object = Object::sample();
    let [symbols, names] = [".dynsym", ".dynstr"].map(|name| object.0[object.contents(name)].to_vec());
    let declaration = Object(vec![0; 24]).put(0, ST_NAME, names.len() as u64).put(0, ST_INFO, 0x15);
    object
        .with_contents(".dynstr", &[names, vec![b'a'; 100_000], vec![0]].concat())
        .with_contents(".dynsym", &[symbols, declaration.0.repeat(count)].concat())
}
