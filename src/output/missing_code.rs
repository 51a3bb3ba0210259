//! Before the table, many findings on missing code are printed as one, with a line for each package.

use std::io::{self, Write};

use indexmap::IndexSet;

use super::Options;
use super::findings::Findings;
use crate::base::group::grouped;
use crate::base::text::{counted, escaped, shortened, with_commas};
use crate::input::{Gap, Package};
use crate::rule::Rule;

/// So many are printed in full.
const FEW_FINDINGS: usize = 3;
const PACKAGES_SHOWN: usize = 8;
const DEVICES_SHOWN: usize = 6;
const CLAUSES_SHOWN: usize = 3;
const NAME_WIDTH: usize = 44;

/// Each with the name of its package.
pub(super) struct MissingCode<'p>(Vec<(&'p str, &'p Gap)>);

impl<'p> MissingCode<'p> {
    /// Takes them out of the causes that are left to print, unless they are few or one is in no package.
    pub(super) fn take(findings: &mut Findings, packages: &'p [Package]) -> Self {
        let gaps = Vec::from_iter(packages.iter().flat_map(|it| it.gaps.iter().map(|gap| (&*it.name, gap))));
        let counts = findings.causes.iter().filter(|it| Gap::device_of(it.first.finding).is_some());
        let counts = Vec::from_iter(counts.map(|cause| cause.count));
        if findings.options.shows_all
            || counts.len() <= FEW_FINDINGS
            || counts.iter().sum::<usize>() != gaps.len()
        {
            return Self(Vec::new());
        }
        findings.causes.retain(|cause| Gap::device_of(cause.first.finding).is_none());
        Self(gaps)
    }

    pub(super) fn write(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let (palette, rule) = (options.palette(), Rule::TARGET_MISSING);
        let (guide, strong) = (palette.guide, palette.strong);
        for (severity, gaps) in grouped(self.0.iter().map(|it| (it.1.severity, *it))) {
            let packages = counted(IndexSet::<_>::from_iter(gaps.iter().map(|it| it.0)).len(), "package");
            let (color, count) = (palette.of(severity), counted(gaps.len(), "finding"));
            let message = format!("code is missing in {packages}; --show-all prints {count} in full");
            writeln!(output, "{color}{severity}[{rule}]{color:#}{strong}: {message}{strong:#}")?;
            // What has another cure has another cause.
            let cure = |gap: &Gap| gap.help.replace(gap.device.processor.name(), "gfxNNN");
            for (help, gaps) in grouped(gaps.into_iter().map(|it| (cure(it.1), it))) {
                let processors = IndexSet::<_>::from_iter(gaps.iter().map(|it| it.1.device.processor));
                let help = if processors.len() == 1 { &gaps[0].1.help } else { &help };
                let packages = grouped(gaps.iter().copied());
                for (name, gaps) in packages.iter().take(PACKAGES_SHOWN) {
                    writeln!(output, "  {guide}-->{guide:#} {}", line(name, gaps))?;
                }
                if packages.len() > PACKAGES_SHOWN {
                    let rest = counted(packages.len() - PACKAGES_SHOWN, "more package");
                    writeln!(output, "  {guide}-->{guide:#} and {rest}")?;
                }
                writeln!(output, "  {guide}help:{guide:#} {help}")?;
            }
            writeln!(output)?;
        }
        Ok(())
    }
}

/// Devices share a clause only if the same places lack as much for each, so that it is true of all that it names.
fn line(package: &str, gaps: &[&Gap]) -> String {
    let places = grouped(gaps.iter().map(|gap| ((gap.is_partial, gap.device), &*gap.place)));
    let clauses =
        grouped(places.into_iter().map(|((is_partial, device), places)| ((is_partial, places), device)));
    let and_more = |count: usize| match count {
        0 => String::new(),
        _ => format!(" and {} more", with_commas(count as u64)),
    };
    let mut shown = Vec::new();
    for ((is_partial, places), devices) in clauses.iter().take(CLAUSES_SHOWN) {
        let named = Vec::from_iter(devices.iter().take(DEVICES_SHOWN).map(ToString::to_string)).join(", ");
        let lacking = named + &and_more(devices.len().saturating_sub(DEVICES_SHOWN));
        let place = match places.len() == 1 && package.ends_with(places[0]) {
            true => String::new(),
            false => format!(" in {}{}", shortened(places[0], NAME_WIDTH), and_more(places.len() - 1)),
        };
        shown.push(format!("{} for {lacking}{place}", if *is_partial { "only some" } else { "none" }));
    }
    let rest: usize =
        clauses.iter().skip(CLAUSES_SHOWN).map(|((_, at), devices)| at.len() * devices.len()).sum();
    shown.extend((rest > 0).then(|| format!("and {}", counted(rest, "more finding"))));
    format!("{}: {}", escaped(package), shown.join("; "))
}
