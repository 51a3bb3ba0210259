//! What a device and its runtime demand of an object beyond being sound.

use std::ffi::CString;

use hsa_sys::hsa_isa_t;

use super::agent::Agent;
use super::{Device, host_memory};
use crate::base::name::Name;
use crate::coverage::{Rocm, target_missing};
use crate::error::{Error, Result};
use crate::format::elf::Elf;
use crate::format::elf::header_fields::E_TYPE;
use crate::report::{Finding, Report};
use crate::rule::sources::EXECUTABLE;
use crate::rule::{Rule, rules};
use crate::target::Target;
use crate::verify::{Verified, undefined_symbol};

rules! {
    IMAGE_EXCEEDS_MEMORY {
        name: "image-exceeds-memory",
        severity: Error,
        attributes: [AlwaysStopsLoading],
        problem: "The loaded object, with all its variables, is larger than the GPU's memory, or than what \
            the host or the process's control group has left for the copy that ROCr keeps.",
        help: "allocate large arrays at run time rather than as global variables",
        reference: EXECUTABLE,
        evidence: "Read in ROCr's loader, and run on 5.2.3, 6.3.3 and 7.2.4: it refuses an image larger than \
            the GPU's memory, and writes to all of a host copy of any other, for which Linux must kill a \
            process if there is no room.",
        example: Shell [
            "# 16 GiB of variables, on a GPU with 8 GiB:",
            "echo 'global char table[16UL << 30]; kernel void k() { table[0] = 1; }' >k.cl",
            "clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a -cl-std=CL2.0 k.cl -o k.hsaco",
            "hsa-loader load k.hsaco",
        ],
        #[ignore = "needs the command and ROCr"]
        cases: [
            // The device has 8 GiB.
            command(8 << 30, 20 << 20, |size| load(Rocr::V6_3_3, &sample().in_segment(3, P_MEMSZ, size).0, &[])),
        ],
    }
}

/// The version of AMD's extensions in ROCm 6.2, the first to load code object version 6. ROCm 6.1 has 1.4.
const FIRST_WITH_VERSION_6: [u16; 2] = [1, 5];

/// Up to here an image is not compared with the memory, since reading `/proc` would be a large part of its load.
const SMALL_IMAGE_BYTES: u64 = 16 << 20;

/// The name and the first value of a variable that the application defines.
pub(super) type Definition = (String, Vec<u8>);

/// What would keep an object from loading on any device.
pub(super) fn unresolved(object: &Verified, definitions: &[Definition]) -> Vec<Finding> {
    let is_defined = |name: Name| definitions.iter().any(|definition| name == *definition.0);
    let undefined =
        object.contents.undefined.iter().filter(|symbol| !is_defined(symbol.name.name(object.bytes())));
    let help = "link in what defines it, or have the program that loads the object define it first";
    undefined
        .map(|symbol| undefined_symbol(symbol, object.bytes(), Some(help)))
        .chain(unlinked(object))
        .collect()
}

fn unlinked(object: &Verified) -> Option<Finding> {
    (!object.contents.linked).then(|| {
        let finding =
            Finding::new(Rule::OBJECT_NOT_LINKED, "the object is not linked, so it has nothing to load");
        finding.with_help("link it with `ld.lld -shared`").at(E_TYPE)
    })
}

impl Device {
    /// Checks that the object is linked, that this device runs its target, that the runtime is new enough, and that
    /// there is memory for it. [`load`](Self::load) does so itself; this is for a program that hands the bytes to ROCr.
    ///
    /// # Errors
    /// [`Error::Rejected`], with the first of these that fails.
    pub fn check_load(&self, object: &Verified) -> Result<()> {
        let Some(finding) = unlinked(object).or_else(|| mismatch(&self.0, object)) else { return Ok(()) };
        Err(Error::rejected(Report::of_container(object.report().within().into(), finding)))
    }
}

/// What would keep an object from loading on this device.
pub(super) fn mismatch(agent: &Agent, object: &Verified) -> Option<Finding> {
    unsupported(agent, object).or_else(|| too_large(agent, object))
}

/// ROCr allocates the whole image on the device, and fills a copy of it on the host. What is free on the device is left
/// to ROCr, which asks for that first and fails cleanly.
fn too_large(agent: &Agent, object: &Verified) -> Option<Finding> {
    let image = Elf::read(object.bytes()).ok()?.image().filter(|image| image.end > SMALL_IMAGE_BYTES)?.end;
    let in_mib = |bytes: u64| bytes >> 20;
    let (limit, remedy) = match agent.memory.filter(|_| !agent.has_full_profile).map(|pool| pool.size as u64)
    {
        Some(memory) if image > memory => {
            (format!("the GPU has {} MiB", in_mib(memory)), "use a GPU with more memory")
        }
        _ => {
            let room = host_memory::room().filter(|room| image > room.bytes)?;
            let (place, remedy) = match &room.cgroup {
                Some(folder) => (
                    format!("the control group {}", Name(folder.as_os_str().as_encoded_bytes())),
                    "raise the memory limit of the container or job",
                ),
                None => ("the host".into(), "free some of the host's memory"),
            };
            (
                format!(
                    "ROCr keeps a copy in host memory, where {place} has at most {} MiB left",
                    in_mib(room.bytes)
                ),
                remedy,
            )
        }
    };
    let largest =
        object.variables().max_by_key(|variable| variable.size()).filter(|found| found.size() > image / 10);
    let share =
        largest.map(|found| format!(", {} of them for {}", in_mib(found.size()), found.name().quoted()));
    let message = format!(
        "the loaded object takes {} MiB{}, and {limit}",
        image.div_ceil(1 << 20),
        share.unwrap_or_default()
    );
    let help = format!("{}, or {remedy}", Rule::IMAGE_EXCEEDS_MEMORY.help());
    Some(Finding::new(Rule::IMAGE_EXCEEDS_MEMORY, message).with_help(help))
}

fn unsupported(agent: &Agent, object: &Verified) -> Option<Finding> {
    let device = agent.limits.target;
    // ROCr does not tell ROCm's number, so this is the newest release that it may be from.
    let release = match object.target() {
        Some(target) if !target.runs_on(device) => {
            let finding = target_missing("the object has", device, &target.to_string());
            return Some(
                agent.limits.blaming_override(finding.with_notes(agent.limits.override_advice(target))),
            );
        }
        _ if agent.interface_version < Some(FIRST_WITH_VERSION_6) => Rocm::LAST_WITHOUT_VERSION_6,
        Some(target) if target.processor.is_generic() && !knows_target(agent, target) => {
            Rocm::LAST_WITHOUT_GENERIC_TARGETS
        }
        _ => return None,
    };
    Some(
        release
            .obstacle(&object.report().subject, Some(device))?
            .finding("the object is", "and this runtime is older"),
    )
}

fn knows_target(agent: &Agent, target: Target) -> bool {
    let name = CString::new(format!("amdgcn-amd-amdhsa--{}", target.processor)).unwrap_or_default();
    // SAFETY: the name ends in a NUL, and the answer is an ISA handle.
    unsafe {
        agent.session.query::<hsa_isa_t>("find an ISA", |api, isa| api.hsa_isa_from_name(name.as_ptr(), isa))
    }
    .is_ok()
}
