//! Compressed code that is known to be for other devices without being decompressed.

use std::io::Read;

use super::blob::Blob;
use super::entry::Entry;
use super::expand::{Checksum, Compressed};
use super::member::Content;
use super::open::{Closed, Node};
use super::unopened::{is_named_like_compressed_file, is_named_like_kernels};
use crate::format::elf::{HEADER_BYTES, Identity, is_amdgpu};
use crate::report::{ContainerKind, ObjectKind};
use crate::target::{Processor, Target};

const E_FLAGS_AT: usize = 48;

impl Closed<'_> {
    /// An entry with no bytes that stands for it, if it is compressed and for none of the devices.
    pub(super) fn unless_for(&self, devices: &[Target]) -> Option<Node<'static>> {
        devices.first()?;
        let place = &self.place;
        let is_compressed = matches!(self.content, Content::Compressed(_))
            || (matches!(self.content, Content::File(_) | Content::Stored(_))
                && place.file_name.as_deref().is_some_and(is_named_like_compressed_file));
        let target = match &place.label {
            _ if !is_compressed => None,
            Some(label) => label.target,
            None if place.origin.container != ContainerKind::File => None,
            None => named_processor(place.within[..place.origin.file_depth].last()?).map(Target::from),
        };
        let target = target.filter(|code| !devices.iter().any(|device| code.runs_on(*device)))?;
        let is_packed_again = place.file_name.as_deref().is_some_and(is_named_like_compressed_file);
        if let Content::Compressed(member @ Compressed { checksum: Checksum::Crc32(_), .. }) = &self.content
            && !is_packed_again
        {
            // A zip member's header is cheap to get at, so its name need not be trusted.
            let mut header = [0; HEADER_BYTES];
            member
                .method
                .decoder(&self.container[member.payload.clone()])
                .ok()?
                .read_exact(&mut header)
                .ok()?;
            (is_amdgpu(&header) && Processor::from_mach(header[E_FLAGS_AT]) == Some(target.processor))
                .then_some(())?;
        }
        let built = Identity { target: Some(target), ..Identity::default() };
        Some(Node::Entry(Box::new(Entry::new(
            Blob::Borrowed(&[]),
            ObjectKind::CodeObject,
            built,
            place.clone(),
        ))))
    }
}

/// The one processor in a kernel file's own name, or in the name of the folder that AOTriton has for it. Any other folder
/// may be named for the machine that built its files.
fn named_processor(path: &str) -> Option<Processor> {
    let mut names = path.rsplit(['/', std::path::MAIN_SEPARATOR]);
    let name = names.next().filter(|name| is_named_like_kernels(name) && !name.contains(".kpack"))?;
    let folder = names.find(|folder| name.ends_with(".aks2") && folder.starts_with("amd-gfx"));
    processor_in(folder.unwrap_or(name))
}

/// The processor that a file's name mentions, if it mentions exactly one.
pub(crate) fn processor_in(name: &str) -> Option<Processor> {
    let words = name.split(|it: char| !it.is_ascii_alphanumeric());
    let mut words = words.skip_while(|word| !word.starts_with("gfx"));
    let processor = Processor::from_name(words.next()?).filter(Processor::is_known)?;
    // As in `gfx90a_gfx942` or `gfx90a_942`.
    let is_another = |word: &str| {
        word.contains("gfx") || Processor::from_name(&format!("gfx{word}")).is_some_and(|it| it.is_known())
    };
    (!words.any(is_another)).then_some(processor)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_tells_the_processor_only_if_it_leaves_no_doubt() {
        for path in
            ["a/Kernels.so-000-gfx90a-xnack-.hsaco", "kernel_gfx90a.fatbin.zst", "amd-gfx90a/flash/k.aks2"]
        {
            assert_eq!(named_processor(path).unwrap().name(), "gfx90a", "{path}");
        }
        let unclear = "gfx90a/k.co libk_gfx90a.so k_gfx90a.kpack k_gfx90a_gfx942.co k_gfx90a_942.co k_gfx110X.co \
            k_gfx11-generic.co amd-gfx120x/flash/k.aks2";
        assert!(unclear.split(' ').all(|path| named_processor(path).is_none()));
    }
}
