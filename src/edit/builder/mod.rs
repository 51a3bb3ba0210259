//! A metadata document, put together from its parts.

mod argument;
mod kernel;
mod layout;

use std::collections::BTreeMap;

pub use argument::ArgumentBuilder;
pub use kernel::KernelBuilder;

use crate::code_object::CodeObject;
use crate::error::{Error, Result};
use crate::format::elf::{NEWEST_VERSION, metadata_record};
use crate::format::metadata::{Key, RootKey, target_text, version_for};
use crate::format::msgpack::Value;
use crate::target::Target;
use crate::verify::check_document;

/// The entries of one map, in the order in which LLVM writes them.
#[derive(Clone, Debug, Default)]
struct Entries(BTreeMap<String, Value>);

impl Entries {
    fn set(&mut self, key: impl Key, value: impl Into<Value>) {
        self.0.insert(key.name().into(), value.into());
    }

    /// A key of the user's. One of the schema's that lacks its dot gets it, since nothing would read it without.
    fn state<K: Key>(&mut self, key: String, value: Value) {
        let dotted = K::names().words.iter().find(|known| known.strip_prefix('.') == Some(&key));
        self.0.insert(dotted.map_or(key, |known| known.to_string()), value);
    }

    /// What was worked out gives way to what the user stated.
    fn set_default(&mut self, key: impl Key, value: impl Into<Value>) {
        self.0.entry(key.name().into()).or_insert(value.into());
    }

    fn number(&self, key: impl Key) -> Option<u32> {
        if let Value::Integer(number) = self.0.get(key.name())? { (*number).try_into().ok() } else { None }
    }
}

/// Builds the metadata of a code object, and gives it as MessagePack, a whole note or YAML.
///
/// Each of those checks the document against the schema first. Whether it suits the code is checked once an
/// [`Editor`](crate::Editor) has attached it.
///
/// ```
/// use hsa_loader::{ArgumentBuilder, KernelBuilder, MetadataBuilder};
///
/// let kernel = KernelBuilder::new("fill")
///     .argument(ArgumentBuilder::buffer().name("out"))
///     .argument(ArgumentBuilder::of::<f32>().name("value"))
///     .sgprs(12)
///     .vgprs(2);
/// let yaml = MetadataBuilder::new("gfx90a".parse()?, 5).kernel(kernel).to_yaml()?;
/// assert!(yaml.contains(".kernarg_segment_size: 12"));
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct MetadataBuilder {
    target: Target,
    version: u32,
    kernels: Vec<KernelBuilder>,
    printf: Vec<String>,
    entries: Entries,
}

impl MetadataBuilder {
    /// A document with no kernels, for a code object of version 3 to 6.
    pub fn new(target: Target, code_object_version: u32) -> Self {
        let (kernels, printf, entries) = Default::default();
        Self { target, version: code_object_version, kernels, printf, entries }
    }

    /// A document with no kernels, for the target and version of this object.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidInput`] if the object does not name a known target and version.
    pub fn for_object(object: &CodeObject) -> Result<Self> {
        let unknown = || Error::invalid_input("the object does not name a known target and version".into());
        Ok(Self::new(object.target().ok_or_else(unknown)?, object.version().ok_or_else(unknown)?))
    }

    /// Adds a kernel.
    pub fn kernel(mut self, kernel: KernelBuilder) -> Self {
        self.kernels.push(kernel);
        self
    }

    /// Adds the format of a `printf` call: the id that the code writes to the buffer, and the size in bytes of each
    /// argument after the format. The format is given as in the source, and escaped as compilers do it.
    ///
    /// ```
    /// # use hsa_loader::{MetadataBuilder, Value};
    /// let metadata = MetadataBuilder::new("gfx90a".parse()?, 5).printf(1, &[4, 8], "%d of %ld\n");
    /// assert_eq!(metadata.to_value()?.get("amdhsa.printf"), Some(&Value::from([r"1:2:4:8:%d of %ld\n"])));
    /// # Ok::<(), hsa_loader::Error>(())
    /// ```
    pub fn printf(mut self, id: u32, argument_sizes: &[u32], format: &str) -> Self {
        const ESCAPES: [(char, &str); 7] = [
            (':', "\\72"),
            ('\x07', "\\a"),
            ('\x08', "\\b"),
            ('\x0c', "\\f"),
            ('\n', "\\n"),
            ('\r', "\\r"),
            ('\x0b', "\\v"),
        ];
        let format =
            ESCAPES.iter().fold(format.to_string(), |text, (letter, escape)| text.replace(*letter, escape));
        let sizes: String = argument_sizes.iter().map(|size| format!("{size}:")).collect();
        self.printf.push(format!("{id}:{}:{sizes}{format}", argument_sizes.len()));
        self
    }

    /// Sets any key of the document, such as `vendor.build`. It wins over what the builder works out.
    pub fn entry(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.entries.state::<RootKey>(key.into(), value.into());
        self
    }

    /// The document as a tree of values.
    ///
    /// # Errors
    ///
    /// As [`to_msgpack`](Self::to_msgpack).
    pub fn to_value(&self) -> Result<Value> {
        self.build().map(|(document, _)| document)
    }

    /// The document as MessagePack: the body of a note.
    ///
    /// # Errors
    ///
    /// [`Error::Rejected`] if the document breaks the schema, as a kernel with no register counts does.
    /// [`Error::InvalidInput`] if the version is not 3 to 6, the arguments cannot be laid out, or MessagePack cannot hold
    /// a value.
    pub fn to_msgpack(&self) -> Result<Vec<u8>> {
        self.build().map(|(_, bytes)| bytes)
    }

    /// A whole ELF note record, with its header and padding: the contents of a `.note` section.
    ///
    /// # Errors
    ///
    /// As [`to_msgpack`](Self::to_msgpack).
    pub fn to_note(&self) -> Result<Vec<u8>> {
        self.build().map(|(_, bytes)| metadata_record(&bytes))
    }

    /// The text to put between `.amdgpu_metadata` and `.end_amdgpu_metadata`. The assembler rounds floats to 32 bits.
    ///
    /// # Errors
    ///
    /// As [`to_msgpack`](Self::to_msgpack), and [`Error::InvalidInput`] for what LLVM's YAML cannot hold: binary data,
    /// and a string key that spells a number or a boolean.
    pub fn to_yaml(&self) -> Result<String> {
        self.to_value()?.to_yaml()
    }

    fn build(&self) -> Result<(Value, Vec<u8>)> {
        let Self { target, version, .. } = *self;
        if !(3..=NEWEST_VERSION).contains(&version) {
            let message = format!(
                "metadata can be built for code object versions 3 to {NEWEST_VERSION}, not {version}"
            );
            return Err(Error::invalid_input(message));
        }
        let mut entries = self.entries.clone();
        let kernels = self.kernels.iter().map(|kernel| kernel.build(target, version));
        entries.set_default(RootKey::KernelList, kernels.collect::<Result<Value>>()?);
        entries.set_default(RootKey::Version, version_for(version));
        if version >= 4 {
            entries.set_default(RootKey::Target, target_text(target));
        }
        if !self.printf.is_empty() {
            entries.set_default(RootKey::Printf, self.printf.clone());
        }
        let document = Value::map(entries.0);
        let bytes = document.encode()?;
        let report = check_document(&bytes);
        if report.is_ok() { Ok((document, bytes)) } else { Err(Error::rejected(report)) }
    }
}
