//! How much worse a kernel may get before that is a regression.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::base::parse::{ParseError, look_up};
use crate::inspect::Resource;

/// The keys of `inspect`'s JSON, and the columns of its table.
const NAMES: [(&str, &[Resource]); 11] = [
    ("vgprs", &[Resource::Vgprs]),
    ("agprs", &[Resource::Agprs]),
    ("sgprs", &[Resource::Sgprs]),
    ("lds", &[Resource::LdsBytes]),
    ("lds-bytes", &[Resource::LdsBytes]),
    ("scratch", &[Resource::ScratchBytes]),
    ("scratch-bytes", &[Resource::ScratchBytes]),
    ("spills", &[Resource::VgprSpills, Resource::SgprSpills]),
    ("vgpr-spills", &[Resource::VgprSpills]),
    ("sgpr-spills", &[Resource::SgprSpills]),
    ("occupancy", &[Resource::Occupancy]),
];

/// Percentages are kept in millionths of the whole, so that a change of exactly the threshold is within it.
const WHOLE: u64 = 1_000_000;

/// What `--threshold` takes: `sgprs=4` or `vgprs=10%`. With no name, it is for each resource that has none of its own,
/// except occupancy.
#[derive(Clone, Copy, Debug)]
pub struct Threshold {
    resources: Option<&'static [Resource]>,
    margin: Margin,
}

#[derive(Clone, Copy, Debug)]
enum Margin {
    Absolute(u64),
    Millionths(u64),
}

/// Collected from [`Threshold`]s. A change is tolerated if it is within any of those for its resource.
///
/// ```
/// use hsa_loader::Inputs;
/// use hsa_loader::inspect::Thresholds;
///
/// let thresholds: Thresholds = [Ok("sgprs=4".parse()?), "vgprs=10%".parse()].into_iter().collect::<Result<_, _>>()?;
/// let build = || Inputs::new().path("examples/saxpy.hsaco");
/// assert!(build().diff(&build())?.thresholds(&thresholds).fail_on_regression(true).is_ok());
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Thresholds(BTreeMap<Resource, Vec<Margin>>);

impl Threshold {
    pub(crate) fn of(resource: Option<&str>, amount: &str) -> Result<Self, ParseError> {
        let resources = resource.map(|name| look_up("resource", name, &NAMES)).transpose()?;
        let number = amount.trim().trim_start_matches('+').replace('_', "").to_lowercase();
        let margin = match (number.strip_suffix('%'), number.strip_prefix("0x")) {
            (Some(percent), _) => (percent.trim().parse::<f64>().ok())
                .filter(|percent| percent.is_finite() && *percent >= 0.0)
                .map(|percent| Margin::Millionths((percent * (WHOLE / 100) as f64).round() as u64)),
            (_, Some(digits)) => u64::from_str_radix(digits, 16).ok().map(Margin::Absolute),
            _ => number.parse().ok().map(Margin::Absolute),
        };
        let expected = "is no threshold; write a whole number or a percentage, as in sgprs=4 or vgprs=10%";
        Ok(Self { resources, margin: margin.ok_or_else(|| ParseError::of(amount, expected))? })
    }
}

impl FromStr for Threshold {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        text.split_once('=')
            .map_or_else(|| Self::of(None, text), |(name, amount)| Self::of(Some(name), amount))
    }
}

impl FromIterator<Threshold> for Thresholds {
    fn from_iter<I: IntoIterator<Item = Threshold>>(thresholds: I) -> Self {
        let (mut margins, mut general) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for Threshold { resources, margin } in thresholds {
            general.extend(resources.is_none().then_some(margin));
            resources.into_iter().flatten().for_each(|it| margins.entry(*it).or_default().push(margin));
        }
        // A lost wave is what the other resources are watched for.
        for resource in
            Resource::ALL.into_iter().filter(|it| *it != Resource::Occupancy && !general.is_empty())
        {
            margins.entry(resource).or_insert_with(|| general.clone());
        }
        Self(margins)
    }
}

impl Thresholds {
    pub(crate) fn overridden_by(mut self, later: Self) -> Self {
        self.0.extend(later.0);
        self
    }

    pub(super) fn tolerate(&self, resource: Resource, old: u32, new: u32) -> bool {
        let change = u64::from(old.abs_diff(new));
        self.0.get(&resource).into_iter().flatten().any(|margin| match *margin {
            Margin::Absolute(most) => change <= most,
            Margin::Millionths(share) => change * WHOLE <= share.saturating_mul(old.into()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn thresholds(list: &str) -> Thresholds {
        list.split(',').map(|text| text.parse::<Threshold>().unwrap()).collect()
    }

    #[test]
    fn a_change_of_exactly_the_threshold_is_within_it() {
        for (list, old, most) in [
            ("lds=4", 10, 14),
            (" LDS_Bytes = 0x10", 0, 16),
            ("lds=10%", 30, 33),
            ("lds=2.3 %", 1000, 1023),
            ("lds=1000%", 0, 0),
            ("lds=2,lds=10%", 10, 12),
            ("lds=2,lds=10%", 100, 110),
            ("50%", 10, 15),
            ("lds=0,50%", 10, 10),
            ("vgprs=9", 10, 10),
        ] {
            let tolerates = |new| thresholds(list).tolerate(Resource::LdsBytes, old, new);
            assert!((most == old || tolerates(most)) && !tolerates(most + 1), "{list}");
        }
    }

    #[test]
    fn occupancy_falls_only_within_a_threshold_of_its_own() {
        let tolerates = |list| thresholds(list).tolerate(Resource::Occupancy, 8, 7);
        assert_eq!(["99%", "occupancy=1", "occupancy=12%"].map(tolerates), [false, true, false]);
    }

    #[test]
    fn a_wrong_threshold_says_what_is_expected() {
        let message = |text: &str| text.parse::<Threshold>().unwrap_err().to_string();
        assert!(message("sgpr=1").contains("`sgprs`"));
        for text in ["", "sgprs", "sgprs=-1", "sgprs=1.5", "sgprs=nan%", "sgprs=-1%"] {
            assert!(message(text).contains("sgprs=4"), "{text}");
        }
    }
}
