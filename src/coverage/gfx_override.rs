//! Whether `HSA_OVERRIDE_GFX_VERSION` would soundly give a device the code that it lacks. It holds for a whole process, so
//! what it gains in one library it may lose in another.

use foldhash::HashMap;

use super::support::{Judged, Support};
use super::{Coverage, Rocm};
use crate::base::text::counted;
use crate::report::Finding;
use crate::rule::Severity;
use crate::target::{Processor, Target};

fn would_serve(gpu: Processor, stand_in: Processor) -> Option<String> {
    let version = stand_in.override_version()?;
    Some(format!(
        "HSA_OVERRIDE_GFX_VERSION={version} would serve, since {gpu} runs {stand_in} code unchanged"
    ))
}

/// The note for a finding on missing code, if the device can pose as one for which that code `is_there`.
pub(crate) fn override_advice(device: Target, is_there: impl Fn(Target) -> bool) -> Option<String> {
    would_serve(device.processor, device.poses().find(|pose| is_there(*pose))?.processor)
}

/// Advice for the processor that a GPU poses as holds only if the `real` one has that stand-in too.
pub(crate) fn without_unsound_advice(finding: Finding, real: Processor, claimed: Processor) -> Finding {
    let unsound = || claimed.stand_ins().filter(|it| !real.stand_ins().any(|sound| sound == *it));
    finding.without_notes(|note| {
        unsound().filter_map(|it| would_serve(claimed, it)).any(|it| note.starts_with(&it))
    })
}

impl Judged {
    fn lacks_code(&self) -> bool {
        matches!(self.support, Support::Missing | Support::Partly { .. })
    }
}

impl Coverage<'_> {
    /// Tells each of `all`, the verdicts for the device, under which stand-ins it would run, and adds the best of them to
    /// its findings. `judge` gives the verdicts for another device.
    pub(crate) fn try_overrides(
        &self,
        all: &mut [Judged],
        device: Target,
        rocm: Option<Rocm>,
        judge: impl Fn(Target) -> Vec<Judged>,
    ) {
        let has_code = |pose: &Target| {
            let mut targets =
                self.code_sets.iter().flat_map(|set| set.candidates()).filter_map(|it| it.target());
            targets.any(|code| code.processor == pose.processor)
        };
        let is_known = |pose: &Target| rocm.is_none_or(|rocm| !rocm.lacks(pose.processor));
        let lacks_any = all.iter().any(Judged::lacks_code);
        // For each stand-in, how many parts have their code now, and would lack it.
        let mut losses = HashMap::<Processor, usize>::default();
        for pose in device.poses().filter(is_known).filter(|pose| lacks_any && has_code(pose)) {
            let (posing, mut runs) = (judge(pose), HashMap::default());
            for judged in &posing {
                let has_error = judged.findings.iter().any(|(_, it)| it.severity() == Severity::Error);
                *runs.entry(&judged.place.within).or_insert(true) &= !judged.lacks_code() && !has_error;
            }
            let is_lost =
                |it: &&Judged| it.support == Support::Runs && runs.get(&it.place.within) == Some(&false);
            losses.insert(pose.processor, all.iter().filter(is_lost).count());
            for judged in all.iter_mut().filter(|it| runs.get(&it.place.within) == Some(&true)) {
                judged.runs_as.push(pose.processor);
            }
        }
        for judged in all.iter_mut().filter(|it| it.lacks_code()) {
            let Some(best) = judged.runs_as.iter().min_by_key(|it| losses[*it]) else { continue };
            let Some(advice) = would_serve(device.processor, *best) else { continue };
            let but = match losses[best] {
                0 => String::new(),
                count => format!(", but then {} of this input would lack code", counted(count, "other part")),
            };
            if let Some((_, finding)) = judged.findings.first_mut() {
                *finding = finding.clone().with_notes([advice + &but]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rule::Rule;

    #[test]
    fn a_gpu_that_poses_as_another_does_not_inherit_its_stand_ins() {
        let named = |name| Processor::from_name(name).unwrap();
        let advice = override_advice(named("gfx1012").into(), |pose| pose.processor == named("gfx1010"));
        let finding = Finding::new(Rule::TARGET_MISSING, "no code").with_notes(advice);
        let notes =
            |real| without_unsound_advice(finding.clone(), named(real), named("gfx1012")).notes().len();
        // gfx1010 itself needs no override, and gfx1030 has another instruction set.
        assert_eq!(["gfx1011", "gfx1010", "gfx1030"].map(notes), [1, 0, 0]);
    }
}
