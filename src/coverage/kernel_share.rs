//! How many of the kernels in a folder of side files, or embedded in a binary, exist for a device. Nothing says which
//! of them a program needs, so the other processors are the only measure.

use foldhash::HashSet;

use super::code_set::{Candidate, CodeSet};
use super::support::{Judged, Owner, Support};
use super::targets::listed;
use crate::base::group::grouped;
use crate::base::text::{counted, with_commas};
use crate::report::{Finding, KernelId};
use crate::rule::{Rule, rules};
use crate::target::{Processor, Target, target_order};

rules! {
    TARGET_INCOMPLETE {
        name: "target-incomplete",
        severity: Warning,
        problem: "A folder of side files, or the objects embedded in a binary, have far fewer kernels for the \
            device than for other processors, or lack one that all the others have. An operation that needs \
            one of those fails or takes a slower path.",
        help: "build the other kernels for the device, or check that your program needs none of them",
        reference: "docs/packages.md, \"Other side files and embedded objects\"",
        example: Shell [
            "# Three files were built for gfx90a, and one of them for gfx1030.",
            "ls kernels/gfx90a/{add,scale,sum}.co kernels/gfx1030/add.co",
            "hsa-loader verify kernels --target gfx1030",
        ],
        cases: [
            findings(["a", "b"].as_slice(), &["a", "b", "c", "d"], |names| {
                let files = |processor: &str, names: &[&str]| -> Vec<_> {
                    let file = |pair: &[&str; 2]| side_files::kernels(processor, *pair);
                    names.as_chunks().0.iter().map(|pair| (format!("{processor}/{}.co", pair[0]), file(pair))).collect()
                };
                let files = [files("gfx90a", &["a", "b", "c", "d", "e", "f"]), files("gfx1030", names)].concat();
                on_disk(for_device("gfx1030"), side_files::folder(&files), "")
            })
            .says("2 of 6 kernels exist for gfx1030, where gfx90a has 6")
            .alone(),
        ],
    }
}

/// `None` if the kernels of one are not known.
fn kernels<'r>(objects: impl IntoIterator<Item = Candidate<'r>>) -> Option<HashSet<KernelId>> {
    let mut all = HashSet::default();
    for object in objects {
        all.extend(object.subject.kernel_ids.as_deref()?);
    }
    Some(all)
}

impl Judged {
    /// For sets that each have some code for the device.
    pub(super) fn count_kernels(&mut self, sets: &[&CodeSet], device: Target) {
        let Some(own) = kernels(sets.iter().flat_map(|set| set.chosen(device))) else { return };
        let for_others = sets.iter().flat_map(|set| set.candidates()).filter_map(|object| {
            let target = object.target().filter(|target| !target.serves(device.processor))?;
            object.subject.kernel_ids.is_some().then_some((target.processor, *object))
        });
        let others = grouped(for_others).into_iter();
        let mut others: Vec<_> = others.filter_map(|(it, objects)| Some((it, kernels(objects)?))).collect();
        others.sort_by_cached_key(|(it, kernels)| (kernels.len(), target_order(Some((*it).into()))));
        let all: HashSet<_> = others.iter().flat_map(|(_, kernels)| kernels).chain(&own).collect();
        let (have, of) = (own.len(), all.len());
        if have == of {
            return;
        }
        let verb = if have == 1 { "exists" } else { "exist" };
        let share = format!("{} of {} {verb} for {device}", with_commas(have as u64), counted(of, "kernel"));
        // The middle one, since one processor often has many more than the rest.
        let (typical, its_kernels) = &others[(others.len() - 1) / 2];
        let is_alone = others.len() > 1 && others[0].1.len() == of;
        if 2 * have < its_kernels.len() || is_alone {
            let message = format!("{share}, where {typical} has {}", with_commas(its_kernels.len() as u64));
            let lacking = all.into_iter().filter(|id| !own.contains(*id)).map(|id| id.as_part());
            self.add(Finding::new(Rule::TARGET_INCOMPLETE, message).standing_for_each(lacking.collect()));
            self.support = Support::Partly { have, of };
        } else {
            let what = self.short_name().map_or("the input".into(), |name| name.quoted());
            self.not_checked.push(format!("whether other processors' kernels are needed: {share} in {what}"));
        }
    }
}

/// AITER has kernels for each of its processors, and beside them a cache of kernels that only one processor can have.
/// Where side files in the same archive serve both that processor and the device, such a cache only warns.
pub(super) fn excuse_extras(owners: &[(Owner, Vec<&CodeSet>)], all: &mut [Judged], device: Target) {
    fn build<'r>(object: &Candidate<'r>) -> (Vec<&'r str>, Option<Processor>) {
        (object.subject.archive_names().collect(), object.target().map(|target| target.processor))
    }
    let is_lacking_cache =
        |owner: &Owner, it: &Judged| matches!(owner, Owner::Cache(_)) && it.support == Support::Missing;
    if !owners.iter().zip(&*all).any(|((owner, _), judged)| is_lacking_cache(owner, judged)) {
        return;
    }
    let folders =
        owners.iter().filter(|(owner, _)| matches!(owner, Owner::Folder(_))).flat_map(|(_, sets)| sets);
    let serving = folders.filter(|set| set.chosen(device).next().is_some());
    let builds: HashSet<_> = serving.flat_map(|set| set.candidates()).map(build).collect();
    for ((owner, sets), judged) in owners.iter().zip(all) {
        let objects = || sets.iter().flat_map(|set| set.candidates());
        if is_lacking_cache(owner, judged) && objects().all(|object| builds.contains(&build(object))) {
            let offered = listed(objects().map(|object| (object.target(), object.describe())));
            let message = format!(
                "{} of side files have no code for {device}, only {offered}",
                counted(sets.len(), "folder")
            );
            judged.findings.clear();
            judged.add(Finding::new(Rule::TARGET_INCOMPLETE, message).standing_for(sets.len()));
        }
    }
}
