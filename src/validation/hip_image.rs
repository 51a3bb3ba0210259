//! A fat binary or a module, before HIP parses it.

use std::fmt;
use std::path::Path;

use super::object::CheckedObject;
use super::validator::{Caller, Validator};
use crate::container::{Damage, Entry, Found, open_hip_image, open_kpack_bundle};
use crate::coverage::{Candidate, Coverage, Rocm, check_compression};
use crate::report::{ContainerKind, Finding, ObjectKind, Purpose, Report, Subject};
use crate::rule::Rule;
use crate::target::Target;

/// Earlier releases abort, or fail every launch, if any GPU has no code.
const FIRST_TO_GO_ON: Rocm = Rocm::new(6, 0);
const FIRST_WITH_SHORT_HEADERS: Rocm = Rocm::new(6, 4);
const HIP_7: Rocm = Rocm::new(7, 0);

/// What a program gives HIP to load, opened as that release of HIP opens it.
///
/// ```
/// use hsa_loader::validation::{HipCode, Validator};
/// use hsa_loader::{Rocm, Rule, Verifier};
///
/// let (validator, file) = (Validator::new(Verifier::new()), std::fs::read("examples/saxpy.hsaco")?);
/// let image = validator.open_hip_image(&file, Rocm::new(7, 2));
/// assert_eq!(image.check_for("gfx803".parse()?).findings()[0].rule(), Rule::TARGET_MISSING);
/// assert!(image.check_for("gfx942".parse()?).is_ok());
/// let Some(HipCode::Object(object, _)) = image.code_for("gfx942".parse()?) else { panic!() };
/// assert!(object.report().is_ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct HipImage<'a> {
    validator: &'a Validator,
    release: Rocm,
    entries: Vec<Entry<'a>>,
    subjects: Vec<Subject>,
    damage: Vec<Damage>,
    /// Why there is nothing in it.
    emptiness: Option<Finding>,
    is_from_kpack: bool,
}

/// The part of an image that a GPU gets.
#[derive(Debug)]
pub enum HipCode {
    /// Machine code, and a report on what more HIP needs of it than ROCr does.
    Object(CheckedObject, Box<Report>),
    /// The report on SPIR-V, which HIP compiles.
    Spirv(Box<Report>),
}

impl Validator {
    /// Lists the entries of one code object or one offload bundle. None is verified yet.
    pub fn open_hip_image<'a>(&'a self, image: &'a [u8], release: Rocm) -> HipImage<'a> {
        match open_hip_image(image) {
            Ok(found) => self.hip_image(found, release),
            Err(why) => HipImage { emptiness: Some(why), ..self.hip_image(Vec::new(), release) },
        }
    }

    /// The same for a bundle that kpack has moved out of `library`, as far as this GPU is concerned. `wrapper` is the
    /// 24 bytes that the library registers, and `reference` the memory that they point to.
    ///
    /// HIP may look in more places, so a file that is not found is only a warning.
    pub fn open_kpack_image(
        &self,
        wrapper: &[u8],
        reference: &[u8],
        library: &Path,
        device: Target,
        release: Rocm,
    ) -> HipImage<'_> {
        let mut found = open_kpack_bundle(wrapper, reference, library, &[device]);
        if !found.iter().any(Result::is_ok) {
            found = open_kpack_bundle(wrapper, reference, library, &[]);
        }
        if found.iter().any(Result::is_ok) {
            found.pop();
        }
        HipImage { is_from_kpack: true, ..self.hip_image(found, release) }
    }

    /// For a wrapper that HIP has not taken. Only the releases after 7.2 know kpack's.
    pub fn explain_rejected_wrapper(&self, is_kpack: bool, release: Rocm) -> Report {
        let finding = if is_kpack {
            let message = format!("the library's code is in kpack archives, which HIP {release} cannot read");
            Finding::new(Rule::RUNTIME_TOO_OLD, message).with_help(
                "use the ROCm that the library was built for, and check LD_LIBRARY_PATH for an older one",
            )
        } else {
            Finding::new(
                Rule::CONTAINER_DAMAGED,
                format!("HIP {release} does not take the fat binary's wrapper"),
            )
        };
        self.report_on_hip(Subject::default(), finding)
    }

    fn hip_image<'a>(&'a self, found: Found<'a>, release: Rocm) -> HipImage<'a> {
        let (mut entries, mut damage) = (Vec::new(), Vec::new());
        for item in found {
            match item {
                Ok(entry) if entry.place.origin.container == ContainerKind::CodeObject => {}
                Ok(entry) => entries.push(entry),
                Err(lost) => damage.push(lost),
            }
        }
        let subjects = entries.iter().map(Entry::subject).collect();
        HipImage {
            validator: self,
            release,
            entries,
            subjects,
            damage,
            emptiness: None,
            is_from_kpack: false,
        }
    }
}

impl HipImage<'_> {
    /// Whether it is a bundle, rather than a bare code object or nothing that HIP knows.
    pub fn is_bundle(&self) -> bool {
        self.subjects.first().is_some_and(|subject| subject.origin.is_labelled)
    }

    /// Whether it is a code object by itself.
    pub fn is_bare_object(&self) -> bool {
        !self.entries.is_empty() && !self.is_bundle()
    }

    /// Whether HIP finds an entry for this GPU.
    pub fn has_code_for(&self, device: Target) -> bool {
        self.chosen(device).is_some()
    }

    /// The first thing that keeps HIP from reaching code for this GPU: damage, a compression that it cannot read, or
    /// that there is none. It costs no verification.
    pub fn check_for(&self, device: Target) -> Report {
        let nothing = || Some((Subject::default(), self.emptiness.clone()?.warning_if(self.is_untested())));
        let missing = || {
            let (at, finding) = self.coverage().missing(device, |it| self.serves(it)).pop()?;
            Some((at, finding.warning_if(self.is_from_kpack)))
        };
        let damage = || {
            let graded = self.damage.iter().filter_map(|damage| self.grade(damage, device));
            graded.rev().max_by_key(|(_, finding)| finding.severity())
        };
        let mut problems = [nothing(), self.unreadable_compression(), damage()].into_iter().flatten();
        let problem = problems.next().or_else(missing);
        problem
            .map_or_else(Report::default, |(subject, finding)| self.validator.report_on_hip(subject, finding))
    }

    /// HIP unpacks a registered fat binary for all its GPUs in order, and gives up at one that has no code. `gpus` are
    /// those that the program sees, and `device` is the index of the one that it uses.
    pub fn check_other_gpus(&self, gpus: &[Target], device: usize) -> Report {
        let is_compressed = self.subjects.iter().any(|subject| subject.origin.compression.is_some());
        let is_hip_6 = (FIRST_TO_GO_ON..HIP_7).contains(&self.release);
        if !self.is_bundle() || self.is_from_kpack || is_hip_6 && is_compressed {
            return Report::default();
        }
        let lacks_code = |index: &usize| !self.has_code_for(gpus[*index]);
        let in_the_way = if self.release < FIRST_TO_GO_ON { 0..gpus.len() } else { 0..device };
        let Some(other) = in_the_way.into_iter().find(lacks_code) else { return Report::default() };
        let message = format!(
            "the file has code for GPU {device} ({}), but none for GPU {other} ({}), and HIP {} then drops both",
            gpus[device].processor, gpus[other].processor, self.release
        );
        let served: Vec<_> = (0..gpus.len()).filter(|it| !lacks_code(it)).map(|it| it.to_string()).collect();
        let help = format!(
            "hide GPU {other}, as HIP_VISIBLE_DEVICES={} does if no GPU is hidden yet, or rebuild with \
             --offload-arch={} too",
            served.join(","),
            gpus[other].processor
        );
        let is_proved = !self.is_untested() && (!is_hip_6 || self.release == Rocm::new(6, 3));
        let finding = Finding::new(Rule::TARGET_MISSING, message).with_help(help).warning_if(!is_proved);
        self.validator.report_on_hip(self.subjects[0].enclosing(), finding)
    }

    /// Verifies the entry that HIP picks for this GPU, if there is one.
    pub fn code_for(&self, device: Target) -> Option<HipCode> {
        let (entry, validator) = (&self.entries[self.chosen(device)?], self.validator);
        let verifier = &validator.for_hip_images;
        if entry.kind() != ObjectKind::CodeObject {
            return Some(HipCode::Spirv(Box::new(verifier.check_entry(entry))));
        }
        let object = validator.checked(entry.bytes(), verifier.verify_entry(entry), Caller::Hip);
        let has_no_metadata = object
            .verified()
            .is_some_and(|it| it.contents.metadata.notes.is_empty() && it.kernels().next().is_some());
        let is_named = object.report().findings().iter().any(|it| it.rule() == Rule::METADATA_MISSING);
        let needs = (has_no_metadata && !is_named).then(|| {
            let message = "the object has kernels, but no metadata note, and HIP cannot load it without one";
            validator.report_on_hip(entry.subject(), Finding::new(Rule::METADATA_MISSING, message))
        });
        Some(HipCode::Object(object, Box::new(needs.unwrap_or_default())))
    }

    fn is_untested(&self) -> bool {
        self.release > Rocm::NEWEST_TESTED
    }

    fn coverage(&self) -> Coverage<'_> {
        Coverage::new(self.subjects.iter())
    }

    fn serves(&self, candidate: &Candidate) -> bool {
        candidate.subject.kind == Some(ObjectKind::CodeObject)
            || candidate.subject.is_portable() && self.release >= FIRST_TO_GO_ON
    }

    fn chosen(&self, device: Target) -> Option<usize> {
        let coverage = self.coverage();
        let mut chosen = coverage.code_sets.iter().flat_map(|set| set.chosen(device));
        chosen.find(|candidate| self.serves(candidate)).map(|candidate| candidate.index)
    }

    fn unreadable_compression(&self) -> Option<(Subject, Finding)> {
        let (entry, subject) = self.entries.first().zip(self.subjects.first())?;
        if let Some(obstacle) = self.release.obstacle_in_bundle(subject) {
            let finding = obstacle.finding("the code is", &format!("but this is HIP {}", self.release));
            return Some((subject.enclosing(), finding));
        }

        let mut collector = self.validator.for_hip_calls.collector(Purpose::Offline, &entry.place);
        check_compression(&mut collector, Some(self.release));
        // HIP reads version 1 with zlib, and the GPU's code is still to be looked for.
        let error = collector.report.findings().first().filter(|_| !collector.report.is_ok())?;
        Some((subject.enclosing(), error.clone().warning_if(self.is_untested())))
    }

    fn grade(&self, damage: &Damage, device: Target) -> Option<(Subject, Finding)> {
        let (subject, finding) = (damage.report().subject, damage.finding().clone());
        let finding = match finding.rule() {
            Rule::BUNDLE_HEADER_TOO_LONG if self.release < FIRST_WITH_SHORT_HEADERS => return None,
            Rule::BUNDLE_HEADER_TOO_LONG => finding.warning_if(self.is_untested()),
            _ if !damage.concerns(device) => return None,
            // What is too new for us is too new for the releases that we know.
            Rule::CONTAINER_UNSUPPORTED if !self.is_untested() && !self.is_from_kpack => {
                let message = format!("{}, so HIP {} cannot read it", finding.message(), self.release);
                Finding::new(Rule::RUNTIME_TOO_OLD, message)
                    .with_help("update ROCm, or rebuild with --no-offload-compress")
            }
            _ => finding.warning_if(self.is_from_kpack),
        };
        Some((subject, finding))
    }
}

impl fmt::Debug for HipImage<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HipImage").field(&self.entries).field(&self.damage).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::registry::cases::*;
    use crate::rule::Severity::{self, Error, Warning};

    fn graded(report: &Report) -> Vec<(Rule, Severity)> {
        report.findings().iter().map(|finding| (finding.rule(), finding.severity())).collect()
    }

    fn target(name: &str) -> Target {
        name.parse().unwrap()
    }

    /// The suite runs the releases that this calls errors or passes. The others are not proved.
    #[test]
    fn a_gpu_that_can_pose_as_a_bundles_processor_is_told_so() {
        let file = test_support::bundle::bundle(&[("gfx1030", &Object::rdna().0)]);
        let validator = Validator::new(Verifier::new());
        let report = validator.open_hip_image(&file, Rocm::new(7, 2)).check_for(target("gfx1032"));
        assert!(report.to_string().contains("HSA_OVERRIDE_GFX_VERSION=10.3.0 would serve"), "{report}");
    }

    #[test]
    fn a_gpu_with_no_code_is_in_the_way_as_each_release_has_it() {
        let (validator, plain) = (Validator::new(Verifier::new()), labelled("gfx90a").0);
        let verdict = |file: &[u8], (major, minor), gpus: [&str; 2]| {
            let image = validator.open_hip_image(file, Rocm::new(major, minor));
            let report = image.check_other_gpus(&gpus.map(target), usize::from(gpus[1] == "gfx90a"));
            report.findings().first().map(Finding::severity)
        };
        let (before, after) = (["gfx1036", "gfx90a"], ["gfx90a", "gfx1036"]);
        let releases = [(5, 2), (6, 3), (6, 4), (7, 2), (10, 0)];
        let (error, warning) = (Some(Error), Some(Warning));
        assert_eq!(releases.map(|it| verdict(&plain, it, before)), [error, error, warning, error, warning]);
        assert_eq!(releases.map(|it| verdict(&plain, it, after)), [error, None, None, None, None]);
        assert_eq!([(6, 3), (7, 2)].map(|it| verdict(&compressed(&plain, 2, 1), it, before)), [None, error]);
    }

    #[test]
    fn a_format_that_is_new_to_us_is_an_error_only_for_a_hip_that_we_know() {
        let newer = Object(compressed(&labelled("gfx90a").0, 3, 1)).put(4, (0, 2), 4).0;
        let validator = Validator::new(Verifier::new());
        let on = |major| {
            graded(&validator.open_hip_image(&newer, Rocm::new(major, 0)).check_for(target("gfx90a")))
        };
        assert_eq!(
            [7, 10].map(on),
            [[(Rule::RUNTIME_TOO_OLD, Error)], [(Rule::CONTAINER_UNSUPPORTED, Warning)]]
        );
    }

    #[test]
    fn a_kpack_wrapper_leads_to_its_own_bundle_for_the_gpu() {
        let (validator, folder) = (Validator::new(Verifier::new()), split_library(&[("gfx90a", &[1])]));
        let library = folder.0.path().join("lib/libk.so");
        let file = fs::read(&library).unwrap();
        // The reference is a map of two keys, and other data follows it in memory.
        let reference = &file[memchr::memmem::find(&file, b"\x82\xb2kpack_search_paths").unwrap()..];
        let open = |index: u64, device| {
            let wrapper = [*b"HIPK\x01\0\0\0", [0; 8], index.to_le_bytes()].concat();
            let image =
                validator.open_kpack_image(&wrapper, reference, &library, target(device), Rocm::new(10, 0));
            (image.check_for(target(device)), image.code_for(target(device)))
        };
        let (report, Some(HipCode::Object(object, _))) = open(1, "gfx90a") else { panic!("no object") };
        assert_eq!((graded(&report), object.bytes()), (vec![], &sample().0[..]));
        let (report, None) = open(1, "gfx1100") else { panic!("an object") };
        assert_eq!(graded(&report), [(Rule::TARGET_MISSING, Warning)]);
        assert!(report.findings()[0].message().ends_with("gfx1100, only gfx90a"), "{report}");
        assert_eq!(graded(&open(0, "gfx90a").0), [(Rule::KPACK_ARCHIVE_MISSING, Warning)]);
    }
}
