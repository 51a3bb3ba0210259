//! Whether the environment and the module's version have the capabilities that it declares.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use spirv::Capability;

use super::SpirvEnvironment;
use super::environment::Api;
use super::grammar::rows;
use super::module::Module;
use crate::report::Collector;
use crate::rule::sources::SPIRV_VAL;
use crate::rule::{Rule, rules};

rules! {
    SPIRV_CAPABILITY_NOT_ALLOWED {
        name: "spirv-capability-not-allowed",
        severity: Error,
        problem: "A SPIR-V module declares a capability that its environment or its version of SPIR-V does \
            not have, and no extension that brings it.",
        help: "add the OpExtension, build without the feature, or name the right environment with \
            --spirv-env",
        reference: "SPIR-V, \"Capability\"",
        evidence: SPIRV_VAL,
        example: Spirv [r#"OpCapability SubgroupBallotKHR  ; with no OpExtension "SPV_KHR_shader_ballot""#],
        cases: spv::recipes(&[
            "vulkan TypeImage | +Kernel | +Int64",
            "opencl TypeImage | +Int64Atomics | +Float64",
            "shader TypeImage +GroupNonUniform | version=2 | version=3",
            "shader TypeImage +SubgroupBallotKHR | | extension=SPV_KHR_shader_ballot",
        ]),
    }
}

/// The capabilities that each extension, version of SPIR-V and environment brings. The table's head explains the names.
static BROUGHT_BY: LazyLock<HashMap<&str, Vec<u32>>> = LazyLock::new(|| {
    let mut table = HashMap::<_, Vec<_>>::default();
    rows(include_str!("capabilities.txt"))
        .for_each(|(name, numbers)| table.entry(name).or_default().extend(numbers));
    table
});

fn brings(name: &str, capability: Capability) -> bool {
    BROUGHT_BY.get(name).is_some_and(|numbers| numbers.contains(&(capability as u32)))
}

pub(super) fn check(module: &Module, environment: SpirvEnvironment, found: &mut Collector) {
    let is_known = |name: &&[u8]| str::from_utf8(name).is_ok_and(|name| BROUGHT_BY.contains_key(name));
    let (knows_extensions, mut seen) = (module.extensions.iter().all(is_known), HashSet::default());
    for declaration in module.capability_declarations.iter().filter(|it| seen.insert(it.word(1))) {
        let Some(capability) = Capability::from_u32(declaration.word(1)) else { continue };
        let mut extensions: Vec<_> = BROUGHT_BY
            .keys()
            .copied()
            .filter(|name| name.starts_with("SPV_") && brings(name, capability))
            .collect();
        if extensions.iter().any(|name| module.extensions.contains(name.as_bytes())) {
            continue;
        }
        let Some(mut problem) = lack(module, environment, capability, !extensions.is_empty()) else {
            continue;
        };
        if !extensions.is_empty() {
            // A vendor's capability often comes again in a later extension of Khronos.
            if !knows_extensions {
                found.not_checked("SPIR-V capabilities that an unknown extension may bring");
                continue;
            }
            extensions.sort_unstable();
            problem +=
                &format!(", and the module does not declare the extension {}", extensions.join(" or "));
        }
        let message = format!("the capability {capability:?} {problem}");
        found.add(declaration.finding(Rule::SPIRV_CAPABILITY_NOT_ALLOWED, message));
    }
}

/// Why the module cannot have the capability without an extension, if it cannot.
fn lack(
    module: &Module,
    environment: SpirvEnvironment,
    capability: Capability,
    has_extensions: bool,
) -> Option<String> {
    if environment.api != Api::Any && !brings(environment.name, capability) {
        if !brings(&format!("{environment}+images"), capability) {
            return Some(format!("is not part of {environment}"));
        } else if !module.has(Capability::ImageBasic) {
            return Some(format!("needs ImageBasic in {environment}"));
        }
    }
    match (0..=SpirvEnvironment::default().newest_minor)
        .find(|minor| brings(&format!("1.{minor}"), capability))
    {
        Some(minor) => (!module.is_at_least(minor))
            .then(|| format!("is newer than the module: it came in SPIR-V 1.{minor}")),
        None => has_extensions.then(|| "is not part of any version of SPIR-V".into()),
    }
}
