//! Which bits of a kernel's arguments are the same in each run of a program.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::Path;

use hsa_loader::{Argument, CodeObject, ValueKind};

use crate::Result;

/// By the bytes of their descriptors, which is all that the driver knows of them.
#[derive(Default)]
pub(crate) struct Kernels(HashMap<Vec<u8>, Kernel>);

pub(crate) struct Kernel {
    pub(crate) name: String,
    /// The gaps between arguments are left out: HIP leaves stale bytes there.
    kernarg_mask: Vec<u8>,
    pointer_offsets: Vec<usize>,
}

/// Where Linux puts the `brk` heap of a program that is started through its dynamic loader.
const HEAP: Range<u64> = 0x5555_0000_0000..0x5700_0000_0000;

impl Kernel {
    pub(crate) fn keep_steady_bits(&self, kernarg: &mut [u8]) {
        // rocBLAS passes its handle to some kernels, and what `malloc` gives has no steady place in its page.
        for &offset in &self.pointer_offsets {
            let pointer = kernarg.get_mut(offset..).and_then(<[u8]>::first_chunk_mut);
            if let Some(pointer) = pointer.filter(|bytes| HEAP.contains(&u64::from_le_bytes(**bytes))) {
                pointer.fill(0);
            }
        }
        kernarg.iter_mut().zip(&self.kernarg_mask).for_each(|(byte, bits)| *byte &= bits);
    }
}

impl Kernels {
    pub(crate) fn in_folder(folder: &Path) -> Result<Self> {
        let mut kernels = Self::default();
        for file in fs::read_dir(folder)? {
            kernels.add(&CodeObject::parse(&fs::read(file?.path())?)?);
        }
        Ok(kernels)
    }

    pub(crate) fn add(&mut self, object: &CodeObject) {
        for kernel in object.kernels() {
            let Some(descriptor) = kernel.descriptor() else { continue };
            let mut mask = vec![0; descriptor.kernarg_bytes().unwrap_or(0) as usize];
            for argument in kernel.arguments() {
                let place = mask.iter_mut().skip(argument.offset() as usize);
                place.zip(steady_bits(&argument)).for_each(|(byte, bits)| *byte = *bits);
            }
            // Kernels of two objects can have equal descriptors.
            let new = || Kernel {
                name: kernel.name().to_string(),
                kernarg_mask: mask.clone(),
                pointer_offsets: Vec::new(),
            };
            let known = self.0.entry(descriptor.to_bytes().into()).or_insert_with(new);
            known.kernarg_mask.iter_mut().zip(&mask).for_each(|(byte, bits)| *byte &= bits);
            let pointers = kernel.arguments().filter(|it| it.kind() == ValueKind::GLOBAL_BUFFER);
            known.pointer_offsets.extend(pointers.map(|it| it.offset() as usize));
        }
    }

    pub(crate) fn with_descriptor(&self, descriptor: &[u8]) -> Option<&Kernel> {
        self.0.get(descriptor)
    }
}

fn steady_bits(argument: &Argument) -> &'static [u8] {
    match argument.size() as usize {
        _ if argument.kind() == ValueKind::HIDDEN_NONE => &[],
        // It may be an empty class, whose one byte nothing writes.
        1 => &[],
        size @ ..=4 => &[0xff; 4][..size],
        // It may be an address, of which only the place in its page is the same.
        8 => &[0xff, 0x0f],
        // A structure has gaps of its own.
        _ => &[],
    }
}
