//! Builds of one library for several processors or ROCm releases, of which a program loads one. They are known by
//! their paths, which differ only in the processor or the release.

use std::ops::Range;

use super::Rocm;
use super::support::{Judged, Support};
use crate::base::group::grouped;
use crate::base::name::Name;
use crate::report::Subject;
use crate::target::Target;

/// A release as a path names it. `rocm7` has no minor number.
type Release = (u16, Option<u16>);

/// What may follow a processor or a family in the name of a build, as in `gfx110X-all` and `gfx90a-xnack+`.
const TARGET_ENDINGS: &[&str] =
    &["all", "dgpu", "dcgpu", "igpu", "generic", "xnack+", "xnack-", "1-generic", "3-generic", "4-generic"];

const SEPARATORS: [char; 3] = ['-', '_', '.'];

fn digits(text: &str) -> &str {
    &text[..text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len())]
}

/// The length of the target that `text` starts with.
fn target_at(text: &str) -> Option<usize> {
    let number = text.strip_prefix("gfx").filter(|number| !digits(number).is_empty())?;
    let rest = number.trim_start_matches(|letter: char| letter.is_ascii_hexdigit() || letter == 'x');
    let ending = rest
        .strip_prefix(SEPARATORS)
        .and_then(|after| TARGET_ENDINGS.iter().find_map(|ending| after.strip_prefix(ending)));
    Some(text.len() - ending.unwrap_or(rest).len())
}

/// The last release in a path, and where its number stands: `rocm64`, `rocm714`, `rocm-6.4.3`, `rocm_v7_2`.
fn release_in(path: &str) -> Option<(Release, Range<usize>)> {
    path.rmatch_indices("rocm").find_map(|(start, word)| {
        let after = &path[start + word.len()..];
        let after = after.strip_prefix(SEPARATORS).unwrap_or(after);
        let number = after.strip_prefix('v').unwrap_or(after);
        let (mut numbers, mut rest) = (vec![digits(number)], &number[digits(number).len()..]);
        while let Some(next) = rest.strip_prefix(SEPARATORS).filter(|next| !digits(next).is_empty()) {
            numbers.push(digits(next));
            rest = &next[digits(next).len()..];
        }
        // No ROCm 1 is left, so a leading 1 starts a major number of two digits.
        let (major, minor) = numbers[0].split_at_checked(if numbers[0].starts_with('1') { 2 } else { 1 })?;
        let minor = minor.parse().ok().or_else(|| numbers.get(1)?.parse().ok());
        Some(((major.parse().ok()?, minor), path.len() - number.len()..path.len() - rest.len()))
    })
}

/// A path with the targets and the release taken out.
struct Pattern {
    rest: String,
    targets: Vec<String>,
    release: Option<Release>,
}

impl Pattern {
    fn of(place: &Subject) -> Self {
        let mut steps: Vec<_> = place.library().iter().map(|step| step.to_ascii_lowercase()).collect();
        // A release in the name of an archive around it marks a package of its own, which must serve by itself.
        let release = steps.last_mut().and_then(|step| {
            let (release, number) = release_in(step)?;
            step.replace_range(number, "\0");
            Some(release)
        });
        let (path, mut rest, mut targets, mut done) = (steps.join("/"), String::new(), Vec::new(), 0);
        for (start, _) in path.match_indices("gfx") {
            let Some(length) = target_at(&path[start..]) else { continue };
            rest.extend([&path[done..start], "\0"]);
            done = start + length;
            targets.push(path[start..done].into());
        }
        Self { rest: rest + &path[done..], targets, release }
    }
}

/// The places that are alternatives to one another, by their indexes.
fn groups<'s>(places: impl Iterator<Item = &'s Subject>) -> impl Iterator<Item = Vec<(usize, Pattern)>> {
    let patterns = places.map(Pattern::of).enumerate().filter(|(_, pattern)| pattern.rest.contains('\0'));
    grouped(patterns.map(|it| (it.1.rest.clone(), it))).into_iter().map(|(_, group)| group)
}

/// The choice of bitsandbytes: within the major release, the newest build that is not too new, or else the oldest.
fn release_taken(group: &[(usize, Pattern)], rocm: Rocm) -> Option<Release> {
    let as_rocm = |(major, minor): Release| Rocm::new(major, minor.unwrap_or(0));
    let of_major =
        |release: &Release| (Rocm::new(release.0, 0)..=Rocm::new(release.0, u16::MAX)).contains(&rocm);
    let builds = group.iter().filter_map(|(_, pattern)| pattern.release).filter(of_major);
    builds.clone().filter(|release| as_rocm(*release) <= rocm).max().or(builds.min())
}

/// For each of these files, whether it is the build for another release, beside one that `rocm` would load instead.
pub(crate) fn are_for_other_releases(places: &[&Subject], rocm: Rocm) -> Vec<bool> {
    let mut are_others = vec![false; places.len()];
    for group in groups(places.iter().copied()) {
        let Some(taken) = release_taken(&group, rocm) else { continue };
        group.iter().for_each(|(index, pattern)| are_others[*index] = pattern.release != Some(taken));
    }
    are_others
}

/// Marks as not needed each build beside which there is one that serves the device better, or that `rocm` would load.
pub(super) fn set_aside(all: &mut [Judged], device: Target, rocm: Option<Rocm>) {
    let not_needed = |judged: &mut Judged| *judged = Judged::new(judged.place.clone(), Support::NotNeeded);
    let rank = |judged: &Judged| match judged.support {
        Support::Runs => 2,
        Support::Partly { .. } => 1,
        Support::Missing | Support::NotNeeded => 0,
    };
    for mut group in groups(all.iter().map(|judged| &judged.place)).collect::<Vec<_>>() {
        if let Some(taken) = rocm.and_then(|rocm| release_taken(&group, rocm)) {
            let others = group.extract_if(.., |(_, pattern)| pattern.release != Some(taken));
            others.for_each(|(index, _)| not_needed(&mut all[index]));
        }
        // A library's bundles and its embedded objects are judged apart, and are no alternatives to each other.
        let builds = grouped(group.into_iter().map(|(index, it)| ((it.targets, it.release), index)));
        let worst = |indexes: &[usize]| indexes.iter().map(|index| rank(&all[*index])).min();
        let ranks: Vec<_> = builds.iter().map(|(_, indexes)| worst(indexes)).collect();
        let best = ranks.iter().copied().max().flatten();
        let (serving, worse): (Vec<_>, Vec<_>) = builds.into_iter().zip(ranks).partition(|it| it.1 == best);
        let mut releases: Vec<_> = serving.iter().filter_map(|(((_, release), _), _)| *release).collect();
        releases.sort_unstable();
        releases.dedup();
        let mut depends_on_release = false;
        for (((targets, release), indexes), _) in worse {
            if !targets.iter().any(|name| name == device.processor.name()) {
                depends_on_release |= release.is_some_and(|it| releases.binary_search(&it).is_err());
                indexes.into_iter().for_each(|index| not_needed(&mut all[index]));
            }
        }
        if depends_on_release {
            let judged = &mut all[serving[0].0.1[0]];
            judged.not_checked.push(only_for(judged.short_name().unwrap_or_default(), &releases, device));
        }
    }
}

fn only_for(build: Name, releases: &[Release], device: Target) -> String {
    let name = |(major, minor): &Release| minor.map_or(major.to_string(), |minor| format!("{major}.{minor}"));
    let releases = releases.iter().map(name).collect::<Vec<_>>().join(", ");
    format!(
        "which build of {} gets loaded: only those for ROCm {releases} serve {device}, and --rocm names your release",
        build.quoted()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_read_as_packages_spell_it() {
        for (path, release) in [
            ("libbitsandbytes_rocm64.so", Some((6, Some(4)))),
            ("libbitsandbytes_rocm714.so", Some((7, Some(14)))),
            ("libbitsandbytes_rocm101.so", Some((10, Some(1)))),
            ("jax_rocm10_plugin/a.so", Some((10, None))),
            ("opt/rocm-6.4.3/lib/librocm_smi64.so.7", Some((6, Some(4)))),
            ("ollama/rocm_v7_2/a.so", Some((7, Some(2)))),
            ("opt/rocm/lib/librocm-core.so.1", None),
            ("rocm", None),
        ] {
            assert_eq!(release_in(path).map(|it| it.0), release, "{path}");
        }
    }

    #[test]
    fn a_target_ends_after_its_family_or_feature() {
        for (text, target) in [
            ("gfx90a.so", Some("gfx90a")),
            ("gfx110x_all/lib", Some("gfx110x_all")),
            ("gfx10-3-generic.so", Some("gfx10-3-generic")),
            ("gfx90a-xnack+/k", Some("gfx90a-xnack+")),
            ("gfx942_attention.so", Some("gfx942")),
            ("gfxlib", None),
        ] {
            assert_eq!(target_at(text).map(|length| &text[..length]), target);
        }
    }
}
