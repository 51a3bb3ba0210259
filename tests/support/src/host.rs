//! Builds shared libraries for x86-64, as far as the dynamic loader reads them.

use super::object::*;

pub const PT_LOAD: u64 = 1;
pub const PT_GNU_STACK: u64 = 0x6474_e551;

/// The sample library, with or without its bundles, and with a dynamic section to order.
#[derive(Default)]
pub struct HostLibrary {
    /// Each with its tag.
    names: Vec<(u64, String)>,
    interpreter: Option<String>,
    has_code: bool,
    has_executable_stack: bool,
}

impl HostLibrary {
    pub fn new() -> Self {
        Self::default()
    }

    /// Two bundles, which both have code for gfx90a.
    pub fn with_code(self) -> Self {
        Self { has_code: true, ..self }
    }

    pub fn executable_stack(self, has_executable_stack: bool) -> Self {
        Self { has_executable_stack, ..self }
    }

    /// Makes it a program, which this dynamic loader starts.
    pub fn interpreter(self, path: &str) -> Self {
        Self { interpreter: Some(path.into()), ..self }
    }

    pub fn searching(mut self, runpath: &str) -> Self {
        self.names.push((29, runpath.into()));
        self
    }

    /// The older kind of search path, which a library's own dependencies inherit.
    pub fn with_rpath(mut self, rpath: &str) -> Self {
        self.names.push((15, rpath.into()));
        self
    }

    pub fn soname(mut self, name: &str) -> Self {
        self.names.push((14, name.into()));
        self
    }

    pub fn needing(mut self, names: &[&str]) -> Self {
        self.names.extend(names.iter().map(|name| (1, name.to_string())));
        self
    }

    pub fn built(self) -> Object {
        let mut file = Object::fixture("libhost.so");
        if !self.has_code {
            let bundles = file.contents(".hip_fatbin");
            file.0[bundles].fill(0);
            file = file.in_section(".hip_fatbin", SH_NAME, 0);
        }
        // The strings and the new dynamic section go into a segment of their own, in the place of `PT_GNU_RELRO`.
        let (start, address) = (file.0.len().next_multiple_of(4096), 0x10_0000);
        let (mut added, mut entries) = (vec![0], Vec::new());
        for (tag, name) in &self.names {
            entries.extend([*tag, added.len() as u64]);
            added.extend(name.bytes().chain([0]));
        }
        entries.extend([5, address, 10, added.len() as u64, 0, 0]);
        let table = added.len().next_multiple_of(8);
        added.resize(table, 0);
        added.extend(entries.iter().flat_map(|word| word.to_le_bytes()));
        file.0.resize(start, 0);
        file.0.extend(&added);

        let place = |file: Object, segment, at: usize| {
            let size = (added.len() - at) as u64;
            let fields = [
                (P_OFFSET, (start + at) as u64),
                (P_VADDR, address + at as u64),
                (P_FILESZ, size),
                (P_MEMSZ, size),
            ];
            fields.into_iter().fold(file, |file, (field, value)| file.put(segment, field, value))
        };
        let [dynamic, load, stack] = [2, 0x6474_e552, PT_GNU_STACK].map(|kind| file.segments(kind)[0]);
        let file =
            place(place(file, load, 0), dynamic, table).put(load, P_TYPE, PT_LOAD).put(load, P_ALIGN, 4096);
        let file = match &self.interpreter {
            Some(path) => with_interpreter(file, path),
            None => file,
        };
        // The loader writes into the dynamic section.
        file.put(load, P_FLAGS, 6).put(stack, P_FLAGS, 6 | u64::from(self.has_executable_stack))
    }
}

/// `PT_INTERP` takes the place of `PT_PHDR`.
fn with_interpreter(mut file: Object, path: &str) -> Object {
    let (segment, start) = (file.segments(6)[0], file.0.len() as u64);
    file.0.extend(path.bytes().chain([0]));
    file.put(segment, P_TYPE, 3).put(segment, P_OFFSET, start).put(segment, P_FILESZ, path.len() as u64 + 1)
}

/// Moves the last segment in memory, as a tool that patches a library does, and states this alignment for it.
pub fn with_last_segment_moved(file: Object, distance: u64, alignment: u64) -> Object {
    let load = *file.segments(PT_LOAD).last().unwrap();
    let address = file.get(load, P_OFFSET) + (1 << 21) + distance;
    file.put(load, P_VADDR, address).put(load, P_ALIGN, alignment)
}
