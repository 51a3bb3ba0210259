//! The findings on `HSA_OVERRIDE_GFX_VERSION`.

use super::gpu::{Gpu, described};
use super::libraries::RocmLibrary;
use super::variables::is_node_override;
use super::view::{Override, knows, takes_node_overrides};
use super::{Area, Machine, Notes, VisibleGpu};
use crate::base::group::grouped;
use crate::base::text::{some_of, with_commas};
use crate::report::Finding;
use crate::rule::{Rule, rules};
use crate::target::{Claim, OVERRIDE_VARIABLE, PciAddress, Processor, Target, override_variable};

rules! {
    OVERRIDE_INVALID {
        name: "override-invalid",
        severity: Error,
        problem: "`HSA_OVERRIDE_GFX_VERSION` is not three decimal numbers, and ROCr does not start. Or it names \
            no processor, and ROCr hides the GPU. An empty value is only a warning for a release after 7.2.",
        help: "unset it, or write a version such as 11.0.0 for gfx1100 or 9.0.10 for gfx90a",
        reference: "ROCr, libhsakmt/src/topology.c",
        evidence: "Each spelling in the tests' table was run on ROCr and HIP 5.2.3, 6.3.3 and 7.2.4.",
        example: Shell ["HSA_OVERRIDE_GFX_VERSION=gfx90a hsa-loader doctor"],
        #[ignore = "needs the command and ROCr"]
        cases: ["gfx1030", "10.3.0 ", "", "10.3.9"]
            .map(|wrong| command(wrong, "10.3.0", |value| doctor("gfx1031", &[("HSA_OVERRIDE_GFX_VERSION", value)]))),
    }

    OVERRIDE_UNSOUND {
        name: "override-unsound",
        severity: Error,
        problem: "`HSA_OVERRIDE_GFX_VERSION` makes a GPU pose as a processor whose code it cannot run unchanged. \
            With another major version, kernels fault or hang. It is a warning if GPU 0, the default, is not affected, \
            and within one major version, where many kernels work: only instructions, hazards or the number of \
            registers differ.",
        help: "unset it, or name a processor with the same instructions and registers",
        reference: "LLVM's AMDGPU guide, \"Processors\"",
        evidence: "ROCr 5.2.3, 6.3.3 and 7.2.4 load and dispatch the claimed processor's code (run). Each major \
            version has other encodings, by LLVM's tables.",
        example: Shell ["HSA_OVERRIDE_GFX_VERSION=10.3.0 hsa-loader doctor   # on a gfx90a"],
        #[ignore = "needs the command and ROCr"]
        cases: [
            command("gfx90a", "gfx1031", |gpus| doctor(gpus, &[("HSA_OVERRIDE_GFX_VERSION", "10.3.0")])),
            command("11.0.0", "11.0.2", |value| doctor("gfx1103", &[("HSA_OVERRIDE_GFX_VERSION", value)]))
                .says("1,024 VGPRs"),
        ],
    }
}

fn is_sound(real: Processor, claimed: Processor) -> bool {
    real == claimed || real.stand_ins().any(|it| it == claimed)
}

/// What may go wrong within one major version.
fn difference(real: Processor, claimed: Processor) -> String {
    let registers =
        |it: Processor| it.facts().map(|facts| facts.vgprs_per_simd(if facts.is_rdna() { 32 } else { 64 }));
    let is_same_family = real.family().is_some() && real.family() == claimed.family();
    match registers(real).zip(registers(claimed)).filter(|(has, needs)| has < needs && is_same_family) {
        Some((has, needs)) => {
            let [has, needs] = [has, needs].map(|it| with_commas(it.into()));
            format!(
                "it has {has} VGPRs in a SIMD and not {needs}, so a kernel that needs many fails to launch"
            )
        }
        None if is_same_family => {
            "they differ in a few instructions or hazards, so some kernels may go wrong".into()
        }
        None => "they have different instructions, so many kernels may fault or go wrong".into(),
    }
}

/// What an override does to one GPU.
#[derive(PartialEq, Eq, Hash)]
enum Pose {
    Itself,
    Sound,
    /// It would not be sound, but the GPU is not used.
    Hidden,
    /// Within one major version, with what differs.
    Risky(String),
    Foreign,
}

struct Posing<'m> {
    machine: &'m Machine,
    rocr: Option<&'m RocmLibrary>,
    /// The GPUs that a program will use, or would if they were not all hidden.
    in_use: &'m [PciAddress],
}

impl Machine {
    /// `seen` has the GPUs that a program sees, if there are any.
    pub(super) fn check_overrides(
        &self,
        rocr: Option<&RocmLibrary>,
        seen: &[&VisibleGpu],
        notes: &mut Notes,
    ) {
        let in_use = &Vec::from_iter(seen.iter().map(|gpu| gpu.address));
        let all = self.counted_gpus();
        let everywhere = Vec::from_iter(all.iter().map(|gpu| gpu.address));
        let posing =
            Posing { machine: self, rocr, in_use: if in_use.is_empty() { &everywhere } else { in_use } };
        let under_overrides = all.iter().filter_map(|gpu| Some((self.override_of(gpu, rocr)?, *gpu)));
        for (setting, gpus) in grouped(under_overrides) {
            posing.check(&setting, &gpus, !in_use.is_empty(), notes);
        }
        let ignored = |name: &&String| {
            is_node_override(name)
                && !all.iter().any(|gpu| self.override_of(gpu, rocr).is_some_and(|it| it.variable == **name))
        };
        for name in self.variables.0.keys().filter(|_| !all.is_empty()).filter(ignored) {
            notes.add(Area::Variables, posing.ignored(name, &all));
        }
    }
}

impl Posing<'_> {
    /// `gpus` are all that the variable holds for.
    fn check(
        &self,
        Override { variable, claim }: &Override,
        gpus: &[&Gpu],
        is_any_seen: bool,
        notes: &mut Notes,
    ) {
        let (variables, setting) = (&self.machine.variables, self.machine.variables.shown(variable));
        let value = variables.get(variable).unwrap_or_default();
        let invalid = |problem: &str| {
            let meant = Target::parse_one(value).ok().map(|it| it.processor);
            Finding::new(Rule::OVERRIDE_INVALID, format!("{setting} {problem}"))
                .with_help(self.remedy(variable, meant, gpus))
        };
        let finding = match *claim {
            Claim::Nothing => return notes.fine(Area::Variables, format!("{setting} overrides nothing")),
            Claim::Malformed if value.is_empty() => {
                let may_ignore_it = self.rocr.and_then(RocmLibrary::is_after_tested) != Some(false);
                invalid("is empty but set, so a ROCr up to 7.2 does not start").warning_if(may_ignore_it)
            }
            Claim::Malformed => invalid("is not a version like 11.0.0, so ROCr does not start"),
            Claim::Processor(claimed)
                if claimed.is_known()
                    || knows(self.rocr, claimed)
                    || gpus.iter().all(|it| it.processor == claimed) =>
            {
                let by_pose = grouped(gpus.iter().map(|gpu| (self.pose(gpu, claimed), *gpu)));
                return by_pose
                    .into_iter()
                    .for_each(|(pose, alike)| self.report(pose, variable, claimed, &alike, gpus, notes));
            }
            _ => invalid("names no processor, so ROCr hides the GPU").warning_if(is_any_seen),
        };
        notes.add(Area::Variables, finding);
    }

    fn pose(&self, gpu: &Gpu, claimed: Processor) -> Pose {
        match gpu.processor {
            real if real == claimed => Pose::Itself,
            real if is_sound(real, claimed) => Pose::Sound,
            _ if !self.in_use.contains(&gpu.address) => Pose::Hidden,
            real if real.has_architecture_of(claimed) => Pose::Risky(difference(real, claimed)),
            _ => Pose::Foreign,
        }
    }

    /// Whether the GPU that programs use by default can run code.
    fn can_first_work(&self) -> bool {
        let first = self.machine.gpus().iter().find(|gpu| self.in_use.first() == Some(&gpu.address));
        let claimed =
            first.and_then(|gpu| Some((gpu, self.machine.override_of(gpu, self.rocr)?.claim.processor()?)));
        claimed.is_none_or(|(gpu, claimed)| self.pose(gpu, claimed) != Pose::Foreign)
    }

    /// For the variable of a node that is no GPU.
    fn ignored(&self, name: &str, gpus: &[&Gpu]) -> Finding {
        let (variables, is_read) = (&self.machine.variables, takes_node_overrides(self.rocr));
        let why = match is_read {
            false => "this ROCr is too old to read it".into(),
            true => format!(
                "its number counts the CPUs too, so a GPU has {}",
                some_of(gpus.iter().map(|gpu| gpu.number))
            ),
        };
        let claimed = variables.get(name).and_then(|value| Claim::parse(value).processor());
        let meant =
            name.rsplit('_').next().and_then(|index| gpus.get(index.parse::<usize>().ok()?)).zip(claimed);
        let instead = meant.filter(|(gpu, claimed)| is_read && is_sound(gpu.processor, *claimed)).and_then(
            |(gpu, claimed)| {
                Some(format!(
                    "; export {}={}",
                    override_variable(Some(gpu.number)),
                    claimed.override_version()?
                ))
            },
        );
        Finding::new(Rule::VARIABLE_IGNORED, format!("{} is ignored: {why}", variables.shown(name)))
            .with_help(format!("run `unset {name}{}`", instead.unwrap_or_default()))
    }

    fn report(
        &self,
        pose: Pose,
        variable: &str,
        claimed: Processor,
        alike: &[&Gpu],
        all: &[&Gpu],
        notes: &mut Notes,
    ) {
        let (name, setting) = (described(alike), self.machine.variables.shown(variable));
        let poses = format!("{setting} makes {name} pose as {claimed}");
        let (problem, is_harmless) = match pose {
            Pose::Itself => {
                return notes.fine(Area::Variables, format!("{setting} changes nothing for {name}"));
            }
            Pose::Sound => {
                return notes.fine(Area::Variables, format!("{poses}, whose code it runs unchanged"));
            }
            Pose::Hidden => return notes.fine(Area::Variables, format!("{poses}, but that GPU is hidden")),
            Pose::Risky(difference) => (difference, true),
            Pose::Foreign => (
                "that is another architecture, whose kernels fault or hang on it".into(),
                self.can_first_work(),
            ),
        };
        let finding = Finding::new(Rule::OVERRIDE_UNSOUND, format!("{poses}, but {problem}"));
        notes.add(
            Area::Variables,
            finding.with_help(self.remedy(variable, Some(claimed), all)).warning_if(is_harmless),
        );
    }

    /// Keeps the processor that is `meant` for the GPUs that can soundly pose as it. Where some are of another
    /// architecture, it is kept for all the others.
    fn remedy(&self, variable: &str, meant: Option<Processor>, gpus: &[&Gpu]) -> String {
        let version = meant.and_then(|it| it.override_version()).unwrap_or_default();
        let is_akin = |gpu: &&Gpu| meant.is_some_and(|it| it.has_architecture_of(gpu.processor));
        let is_served = |gpu: &&Gpu| match gpus.iter().all(is_akin) {
            true => meant.is_some_and(|it| is_sound(gpu.processor, it)),
            false => is_akin(gpu),
        };
        let (served, others): (Vec<&Gpu>, Vec<&Gpu>) = gpus.iter().copied().partition(is_served);
        let own = served.iter().filter(|gpu| Some(gpu.processor) != meant);
        let own = Vec::from_iter(own.map(|gpu| format!("{}={version}", override_variable(Some(gpu.number)))));
        let Some(other) = others.first() else { return format!("run `export {variable}={version}`") };
        if !own.is_empty() && variable == OVERRIDE_VARIABLE && takes_node_overrides(self.rocr) {
            return format!(
                "run `unset {variable}; export {}`, for only the GPU that it serves",
                own.join(" ")
            );
        }
        if own.is_empty() && !served.is_empty() {
            return format!("run `unset {variable}`: {} does not need it", described(&served));
        }
        let serves_all =
            |it: &Processor| knows(self.rocr, *it) && gpus.iter().all(|gpu| is_sound(gpu.processor, *it));
        let instead = other.processor.stand_ins().find(serves_all).and_then(|it| it.override_version());
        match instead {
            Some(version) if !knows(self.rocr, other.processor) => {
                format!("run `export {variable}={version}`")
            }
            Some(version) => format!(
                "run `unset {variable}`; if a library then has no code for {}, {version} is a sound value",
                other.processor
            ),
            None => {
                format!("run `unset {variable}`, and use packages that are built for {}", other.processor)
            }
        }
    }
}
