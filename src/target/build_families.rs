//! The families for which TheRock builds ROCm, and which name its wheels: `gfx110X-all`, `gfx94X-dcgpu`.
//!
//! The members are those of its `cmake/therock_amdgpu_targets.cmake` in August 2026. The `gfx90X` families are gone from
//! there, but wheels still bear their names.

use super::Processor;
use crate::base::name::Name;

#[rustfmt::skip]
const FAMILIES: &[(&str, &str)] = &[
    ("gfx900-dgpu",   "900"),
    ("gfx906-dgpu",   "906"),
    ("gfx908-dcgpu",  "908"),
    ("gfx90a-dcgpu",  "90a"),
    ("gfx90c-igpu",   "90c"),
    ("gfx90X-all",    "906 908 90a"),
    ("gfx90X-dcgpu",  "906 908 90a"),
    ("gfx90X-dgpu",   "906"),
    ("gfx94X-all",    "942"),
    ("gfx94X-dcgpu",  "942"),
    ("gfx950-all",    "950"),
    ("gfx950-dcgpu",  "950"),
    ("gfx101X-all",   "1010 1011 1012"),
    ("gfx101X-dgpu",  "1010 1011 1012"),
    ("gfx103X-all",   "1030 1031 1032 1033 1034 1035 1036"),
    ("gfx103X-dgpu",  "1030 1031 1032 1034"),
    ("gfx103X-igpu",  "1033 1035 1036"),
    ("gfx110X-all",   "1100 1101 1102 1103"),
    ("gfx110X-dgpu",  "1100 1101 1102"),
    ("gfx110X-igpu",  "1103"),
    ("gfx115X-all",   "1150 1151 1152 1153"),
    ("gfx115X-igpu",  "1150 1151 1152 1153"),
    ("gfx120X-all",   "1200 1201"),
    ("gfx125X-all",   "1250"),
    ("gfx125X-dcgpu", "1250"),
    ("dcgpu-all",     "908 90a 942 950 1250"),
    ("dgpu-all",      "900 906 1010 1011 1012 1030 1031 1032 1034 1100 1101 1102 1200 1201"),
    ("igpu-all",      "90c 1033 1035 1036 1103 1150 1151 1152 1153"),
];

/// `None` if the text, which is in lower case, does not look like a family. The error ends a sentence about it.
pub(crate) fn members(text: &str) -> Option<Result<Vec<Processor>, String>> {
    // What comes before may be the start of a wheel's name.
    let name = text[text.find("gfx").unwrap_or(0)..].replace('_', "-");
    let name = if name.starts_with("gfx") && name.ends_with('x') { name + "-all" } else { name };
    if !["-all", "gpu"].iter().any(|ending| name.ends_with(ending)) || !name.contains('-') {
        return None;
    }
    let Some((_, numbers)) = FAMILIES.iter().find(|(family, _)| family.eq_ignore_ascii_case(&name)) else {
        let nearest = Name::from(&*name).nearest(FAMILIES.iter().map(|(family, _)| Name::from(*family)));
        let hint = nearest
            .map_or("write one like gfx110X-all".into(), |it| format!("did you mean {}?", it.quoted()));
        return Some(Err(format!("is none of TheRock's build families; {hint}")));
    };
    Some(Ok(numbers.split(' ').filter_map(|number| Processor::from_name(&format!("gfx{number}"))).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_member_is_a_known_processor_that_fits_its_familys_name() {
        for (family, numbers) in FAMILIES {
            let members = members(&family.to_lowercase()).unwrap().unwrap();
            assert_eq!(members.len(), numbers.split(' ').count(), "{family}");
            let start = family.split(['X', '-']).next().filter(|start| start.starts_with("gfx"));
            for member in members {
                assert!(member.name().starts_with(start.unwrap_or("gfx")), "{member} in {family}");
                let is_apu = member.facts().unwrap().is_apu();
                assert!(!family.contains("gpu") || is_apu == family.contains("igpu"), "{member} in {family}");
            }
        }
    }
}
