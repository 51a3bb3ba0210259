//! What is inside some inputs, with nothing verified.

use std::path::{Path, PathBuf};

use super::{Inputs, Object, Outcome};
use crate::error::Result;
use crate::report::{ObjectKind, Subject};
use crate::target::Target;
use crate::verify::Verifier;

/// The objects in some [`Inputs`], as `hsa-loader list` gives them.
///
/// ```
/// let listing = hsa_loader::Inputs::new().path("tests/fixtures/libhost.so").list()?;
/// assert_eq!(listing.objects()[0].file_name(), "0000-gfx1030.hsaco");
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Listing {
    objects: Vec<Listed>,
    pub(crate) outcome: Outcome,
}

/// One object of a [`Listing`].
#[derive(Clone, Debug)]
pub struct Listed {
    /// Its index among all the objects of the inputs.
    row: usize,
    pub(crate) source: PathBuf,
    pub(crate) subject: Subject,
    pub(crate) label: Option<String>,
    pub(crate) bytes: usize,
    /// Its share of the file that holds it once its package is installed.
    pub(crate) stored_bytes: usize,
}

impl Inputs<'_> {
    /// Finds the objects, and verifies none of them.
    ///
    /// # Errors
    /// As for [`Verifier::check_inputs`].
    pub fn list(&self) -> Result<Listing> {
        Ok(self.list_with(&[], |_| ())?.0)
    }

    /// Lists the objects that one of `devices` can run, or with no device all, and hands each to `visit` while it is
    /// in memory, on any thread. The values come in the order of the objects. A device with no code is a finding.
    pub fn list_with<T: Send>(
        &self,
        devices: &[Target],
        visit: impl Fn(&Object) -> T + Sync,
    ) -> Result<(Listing, Vec<T>)> {
        let verifier = devices.iter().copied().fold(Verifier::new(), Verifier::target);
        let visit = |object: &Object| {
            let is_wanted =
                devices.is_empty() || devices.iter().any(|device| object.subject.runs_on(*device));
            (object.subject.clone(), is_wanted.then(|| (Listed::of(object), visit(object))))
        };
        let (mut found, mut outcome, mut rows) = (Vec::new(), Outcome::default(), 0..);
        for input in self.walk(&verifier, visit)? {
            input.add_to(&mut outcome, |(_, wanted)| {
                found.extend(rows.next().zip(wanted).map(|(row, (it, value))| (Listed { row, ..it }, value)));
                None
            });
        }
        let (objects, values) = found.into_iter().unzip();
        Ok((Listing { objects, outcome }, values))
    }
}

impl Listing {
    /// In the order of the inputs.
    pub fn objects(&self) -> &[Listed] {
        &self.objects
    }

    /// The findings on what could not be opened, and on inputs with no device code.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }
}

impl Listed {
    fn of(object: &Object) -> Self {
        let mut subject = Subject { kernels: object.kernel_count(), ..object.subject.clone() };
        let (source, label) = (subject.take_source(object.source()), object.entry.label().map(String::from));
        let bytes = object.bytes().len();
        Self { row: 0, source, subject, label, bytes, stored_bytes: object.entry.place.stored_size(bytes) }
    }

    /// The input's name, or in a directory the path of the file.
    pub fn source(&self) -> &Path {
        &self.source
    }

    /// The containers between that file and the object, outermost first. Not escaped.
    pub fn within(&self) -> &[String] {
        &self.subject.within
    }

    /// The target that HIP takes it to be for.
    pub fn target(&self) -> Option<Target> {
        self.subject.target
    }

    /// The number of its kernels.
    pub fn kernel_count(&self) -> usize {
        self.subject.kernels
    }

    /// The name under which `hsa-loader extract` writes it, such as `0002-gfx90a_xnack-.hsaco`. Nothing in it is text
    /// from the file: a target prints only as a processor and two features.
    pub fn file_name(&self) -> String {
        let target = self.subject.offload_arch().map_or("any".into(), |target| target.replace(':', "_"));
        let ending = match self.subject.kind {
            Some(ObjectKind::Brig) => "brig",
            Some(ObjectKind::Spirv) => "spv",
            Some(ObjectKind::Bitcode) => "bc",
            _ => "hsaco",
        };
        format!("{:04}-{target}.{ending}", self.row)
    }
}
