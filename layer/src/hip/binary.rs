//! A fat binary, module or library, which is opened and verified for a GPU when it is first needed there.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::{env, fs, slice};

use hsa_loader::validation::events::Action;
use hsa_loader::validation::{HipCode, HipImage, file_mapped_at};
use hsa_loader::{Report, Rocm, Rule};

use super::gpus::Gpus;
use crate::policy::{Policy, ProgramObject, first_error};
use crate::process::{self, Source};

const WRAPPER_BYTES: usize = 24;
/// More than kpack's reference can take.
const REFERENCE_BYTES: usize = 64 << 10;

/// What `__hipRegisterFatBinary` gets: a magic number, a version, the address of the image, and kpack's index.
#[derive(Clone, Copy)]
pub(super) struct Wrapper(pub(super) [u8; WRAPPER_BYTES]);

impl Wrapper {
    fn image(&self) -> usize {
        usize::from_le_bytes(self.0.as_chunks().0[1])
    }

    pub(super) fn is_fat_binary(&self) -> bool {
        self.0.starts_with(b"FPIH\x01\0\0\0")
    }

    /// Only its header is read. Versions 2 and 3 state their size.
    pub(super) fn is_compressed_and_cut_short(&self) -> bool {
        // SAFETY: the program has just handed HIP this address.
        let size = match *unsafe { process::bytes_at(self.image(), 16) } {
            [b'C', b'C', b'O', b'B', 2, 0, _, _, a, b, c, d, ..] => u32::from_le_bytes([a, b, c, d]) as usize,
            [b'C', b'C', b'O', b'B', 3, 0, _, _, ref size @ ..] => {
                size.try_into().map_or(usize::MAX, usize::from_le_bytes)
            }
            _ => return false,
        };
        // SAFETY: as above.
        unsafe { process::bytes_at(self.image(), size) }.len() < size
    }

    fn is_kpack(&self) -> bool {
        self.0.starts_with(b"HIPK")
    }
}

pub(super) enum Origin {
    Registered(Wrapper),
    /// It is no ordinary wrapper, and HIP has answered it with no handle.
    Rejected(Wrapper),
    Memory(usize),
    /// Of what was at this address, which the program may have freed since.
    Copy(usize, Box<[u8]>),
    File(PathBuf),
}

/// What a GPU gets from a binary.
#[derive(Clone)]
pub(super) enum Code {
    Object(Arc<ProgramObject>),
    /// The layer has not seen it, and will when HIP hands it to ROCr.
    LeftToHip,
    /// The same, once HIP has compiled it.
    Spirv,
    /// For an error that has been reported.
    Refused(Rule),
}

pub(super) struct Binary {
    pub(super) origin: Origin,
    /// For each of HIP's GPUs.
    codes: OnceLock<Box<[OnceLock<Code>]>>,
}

/// Where an error lies that keeps HIP from loading an image.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Obstacle {
    /// In a bundle, or in that the image is none of HIP's formats.
    Container,
    /// In what a sound code object is, or lacks.
    Object,
}

/// Reports the findings. The error is the rule that stops the load.
fn judge(policy: &Policy, report: &Report, source: &Source) -> Result<(), Rule> {
    let passes = policy.judge(slice::from_ref(report), source, Action::Refused);
    first_error(report).filter(|_| !passes).map_or(Ok(()), Err)
}

/// The same before any object is verified. What is refused then still counts as an object.
fn judge_image(policy: &Policy, report: &Report, source: &Source) -> Result<(), Rule> {
    judge(policy, report, source).inspect_err(|_| policy.journal.object(&Report::default()))
}

impl Binary {
    pub(super) fn new(origin: Origin) -> Arc<Self> {
        Arc::new(Self { origin, codes: OnceLock::new() })
    }

    pub(super) fn is_registered(&self) -> bool {
        matches!(self.origin, Origin::Registered(_) | Origin::Rejected(_))
    }

    pub(super) fn was_opened(&self) -> bool {
        self.codes.get().is_some()
    }

    fn slots(&self, gpus: &Gpus) -> &[OnceLock<Code>] {
        self.codes.get_or_init(|| gpus.devices.iter().map(|_| OnceLock::new()).collect())
    }

    /// Its findings are reported the first time.
    pub(super) fn code(&self, gpus: &Gpus, gpu: usize) -> &Code {
        self.code_unless(gpus, gpu, |_, _, _| false)
    }

    /// The same, but `takes` may take an error in place of its being reported. The code is then left to HIP.
    pub(super) fn code_unless(
        &self,
        gpus: &Gpus,
        gpu: usize,
        takes: impl FnMut(Obstacle, &Report, &Source) -> bool,
    ) -> &Code {
        self.slots(gpus)[gpu].get_or_init(|| {
            let verify = |image: &HipImage, source| self.verify(gpus, gpu, image, source, takes);
            let code = gpus.policy().checking("a fat binary", || self.with_image(gpus, gpu, verify));
            code.unwrap_or(Ok(None)).map_or_else(Code::Refused, |it| it.unwrap_or(Code::LeftToHip))
        })
    }

    /// Whether HIP can unpack it for all its GPUs, as it is about to. If not, that is reported.
    pub(super) fn can_be_unpacked(&self, gpus: &Gpus) -> bool {
        let (policy, targets) = (gpus.policy(), gpus.targets());
        let check = |image: &HipImage, source: Source| {
            let reports: Vec<_> = gpus
                .devices
                .iter()
                .map(|it| it.limits().explain_override(image.check_for(it.target())))
                .collect();
            let report = match reports.iter().position(Report::is_ok) {
                // Nothing is unpacked from these, and their launches fail in the ordinary way.
                _ if image.is_bare_object() => return Ok(()),
                Some(served) => &image.check_other_gpus(&targets, served),
                None => &reports[0],
            };
            if report.is_ok() { Ok(()) } else { judge_image(policy, report, &source) }
        };
        let Some(Err(rule)) = policy.checking("a fat binary", || self.with_image(gpus, 0, check)) else {
            return true;
        };
        self.slots(gpus).iter().for_each(|slot| _ = slot.set(Code::Refused(rule)));
        false
    }

    /// Names it for a finding that is not about its bytes.
    pub(super) fn source(&self) -> Source {
        match &self.origin {
            Origin::Registered(wrapper) | Origin::Rejected(wrapper) => {
                Source::memory(wrapper.image() as u64, &[])
            }
            Origin::Memory(address) => Source::memory(*address as u64, &[]),
            Origin::Copy(address, bytes) => Source::memory(*address as u64, bytes),
            Origin::File(path) => Source::file(path.display().to_string()),
        }
    }

    /// `Ok(None)` if there is nothing to open, which HIP will say.
    fn with_image<T>(
        &self,
        gpus: &Gpus,
        gpu: usize,
        work: impl FnOnce(&HipImage, Source) -> Result<T, Rule>,
    ) -> Result<Option<T>, Rule> {
        let (policy, release) = (gpus.policy(), gpus.release);
        let address = match &self.origin {
            Origin::Rejected(wrapper) if !wrapper.is_kpack() || release <= Rocm::NEWEST_TESTED => {
                let report = policy.validator.explain_rejected_wrapper(wrapper.is_kpack(), release);
                return judge_image(policy, &report, &self.source()).map(|()| None);
            }
            Origin::Registered(wrapper) | Origin::Rejected(wrapper) if wrapper.is_kpack() => {
                let Some(library) = library_of_reference(wrapper) else { return Ok(None) };
                // SAFETY: a library stays loaded while its kernels are used.
                let reference = unsafe { process::bytes_at(wrapper.image(), REFERENCE_BYTES) };
                let target = gpus.devices[gpu].target();
                let image =
                    policy.validator.open_kpack_image(&wrapper.0, reference, &library, target, release);
                return work(&image, Source::file(library.display().to_string())).map(Some);
            }
            Origin::File(path) => {
                // HIP maps the file, so it must be a regular one.
                let Some(Ok(file)) = path.is_file().then(|| fs::read(path)) else { return Ok(None) };
                return work(&policy.validator.open_hip_image(&file, release), self.source()).map(Some);
            }
            Origin::Copy(_, bytes) => {
                return work(&policy.validator.open_hip_image(bytes, release), self.source()).map(Some);
            }
            Origin::Registered(wrapper) if wrapper.is_fat_binary() => wrapper.image(),
            // A later HIP has taken a kind of wrapper that is new to us.
            Origin::Registered(_) | Origin::Rejected(_) => return Ok(None),
            Origin::Memory(address) => *address,
        };
        // SAFETY: HIP is about to read the same memory.
        let bytes = &*unsafe { process::image_at(address) };
        work(&policy.validator.open_hip_image(bytes, release), Source::memory(address as u64, bytes))
            .map(Some)
    }

    fn verify(
        &self,
        gpus: &Gpus,
        gpu: usize,
        image: &HipImage,
        source: Source,
        mut takes: impl FnMut(Obstacle, &Report, &Source) -> bool,
    ) -> Result<Code, Rule> {
        let (policy, device) = (gpus.policy(), &gpus.devices[gpu]);
        let mut is_taken = |obstacle, report: &Report| !report.is_ok() && takes(obstacle, report, &source);
        let outermost = if image.is_bare_object() { Obstacle::Object } else { Obstacle::Container };
        let report = device.limits().explain_override(image.check_for(device.target()));
        if is_taken(outermost, &report) {
            return Ok(Code::LeftToHip);
        }
        judge_image(policy, &report, &source)?;
        if self.is_registered() && image.has_code_for(device.target()) {
            judge_image(policy, &image.check_other_gpus(&gpus.targets(), gpu), &source)?;
        }
        if image.is_bundle() && is_set("HIP_FORCE_SPIRV_CODEOBJECT") {
            return Ok(Code::LeftToHip);
        }
        let (object, needs) = match image.code_for(device.target()) {
            Some(HipCode::Object(object, needs)) => (object, needs),
            Some(HipCode::Spirv(report)) => {
                return judge_image(policy, &report, &source).map(|()| Code::Spirv);
            }
            None => return Ok(Code::LeftToHip),
        };
        if !policy.admits(&object, &source) {
            return Err(first_error(object.report()).unwrap_or(Rule::CONTAINER_DAMAGED));
        }
        let unfit = object.verified().and_then(|object| device.check_load(object).err());
        for report in unfit.iter().flat_map(|error| error.reports()).chain([&*needs]) {
            if is_taken(Obstacle::Object, report) {
                break;
            }
            judge(policy, report, &source)?;
        }
        Ok(Code::Object(policy.announce(object, source)))
    }
}

fn is_set(variable: &str) -> bool {
    env::var(variable).is_ok_and(|value| !matches!(value.as_str(), "" | "0" | "false"))
}

/// `None` if the user has sent kpack elsewhere, where the layer does not follow.
fn library_of_reference(wrapper: &Wrapper) -> Option<PathBuf> {
    let is_redirected = ["ROCM_KPACK_PATH", "ROCM_KPACK_PATH_PREFIX"].into_iter().any(is_set);
    file_mapped_at(wrapper.image() as u64).filter(|_| !is_redirected).map(|(path, _)| path)
}
