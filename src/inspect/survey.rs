//! Reads every piece of device code in some inputs, for `inspect` and for `diff`.

use std::path::{Path, PathBuf};

use crate::code_object::{CodeObject, TritonLaunch};
use crate::error::Result;
use crate::input::{Inputs, Object, Outcome};
use crate::report::{ObjectKind, Subject};
use crate::target::{Target, target_name};
use crate::verify::Verifier;

/// Where a kernel's object lies, and what it is for.
#[derive(Clone, Debug)]
pub struct ObjectInfo {
    /// The name of the input that it is in.
    pub(super) input: PathBuf,
    pub(crate) source: PathBuf,
    pub(crate) subject: Subject,
}

impl ObjectInfo {
    /// The input's name, or in a directory the path of the file.
    pub fn source(&self) -> &Path {
        &self.source
    }

    /// The containers between that file and the object, outermost first. Not escaped.
    pub fn within(&self) -> &[String] {
        &self.subject.within
    }

    /// What the object was built for.
    pub fn target(&self) -> Option<Target> {
        self.subject.target
    }

    /// Its target, or the form of code that is for no processor in particular.
    pub(crate) fn target_name(&self) -> String {
        match self.subject.kind.filter(|kind| *kind != ObjectKind::CodeObject) {
            Some(kind) => self.subject.offload_arch().unwrap_or(kind.to_string()),
            None => target_name(self.target()),
        }
    }
}

/// What there is to read of one object.
pub(super) enum Code<'a> {
    Machine(&'a CodeObject<'a>, Result<Option<TritonLaunch>, String>),
    /// A module that is yet to be compiled for a device. Bitcode's kernels are not known.
    Intermediate {
        bytes: &'a [u8],
        kernel_names: Option<Vec<String>>,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Survey<T> {
    pub(crate) objects: Vec<(ObjectInfo, T)>,
    /// Objects that are not machine code, and of which the reader made nothing.
    pub(crate) passed_over: usize,
    /// The findings on what could not be read.
    pub(crate) outcome: Outcome,
}

impl<T: Send> Survey<T> {
    pub(super) fn of(inputs: &Inputs, read: impl Fn(&Subject, Code) -> Option<T> + Sync) -> Result<Self> {
        let verifier = Verifier::new();
        let visit = |object: &Object| {
            let mut subject = object.subject.clone();
            let (code, is_whole) = match object.entry.kind() {
                ObjectKind::CodeObject => {
                    subject.target = subject.target.or_else(|| object.code_object()?.target());
                    let code = object
                        .code_object()
                        .map(|code| Code::Machine(code, code.triton_launch(&object.entry)));
                    (code, !object.may_hide_kernels())
                }
                kind => {
                    let kernel_names = object.entry.kernel_names();
                    let is_whole = kernel_names.is_some() || kind == ObjectKind::Bitcode;
                    (is_whole.then(|| Code::Intermediate { bytes: object.bytes(), kernel_names }), is_whole)
                }
            };
            let contents = code.and_then(|code| read(&subject, code)).map(|contents| (subject, contents));
            // The checks say why something could not be read.
            (object.subject.clone(), (contents, (!is_whole).then(|| object.check(&verifier))))
        };
        let (mut objects, mut passed_over, mut outcome) = (Vec::new(), 0, Outcome::default());
        for input in inputs.walk(&verifier, visit)? {
            let name = input.name;
            input.add_to(&mut outcome, |(_, (contents, damage))| {
                passed_over += usize::from(contents.is_none() && damage.is_none());
                objects.extend(contents.map(|(mut subject, contents)| {
                    (ObjectInfo { input: name.into(), source: subject.take_source(name), subject }, contents)
                }));
                damage
            });
        }
        Ok(Self { objects, passed_over, outcome })
    }
}
