//! The lists of visible devices, read as ROCr and HIP read them.

use super::libraries::RocmLibrary;
use super::variables::Variables;
use crate::base::c_numbers::{is_space, whole_int};
use crate::coverage::Rocm;

pub(super) const ROCR_MASK: &str = "ROCR_VISIBLE_DEVICES";
pub(super) const HIP_MASK: &str = "HIP_VISIBLE_DEVICES";
pub(super) const CUDA_MASK: &str = "CUDA_VISIBLE_DEVICES";

/// What a list makes of some GPUs.
#[derive(Clone, Debug)]
pub(super) struct Mask {
    pub(super) variable: &'static str,
    /// How many GPUs it counts among.
    pub(super) offered: usize,
    /// Their indexes, in the new order.
    pub(super) picked: Vec<usize>,
    /// The entry at which the rest of the list is dropped.
    pub(super) stop: Option<String>,
}

/// The list that picks these: `1,0`.
pub(crate) fn mask_value(indexes: impl IntoIterator<Item = usize>) -> String {
    Vec::from_iter(indexes.into_iter().map(|index| index.to_string())).join(",")
}

/// A comma at the end starts no entry.
fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split_terminator(',')
}

impl Mask {
    /// ROCr's `RvdFilter`.
    pub(super) fn of_rocr(variables: &Variables, uuids: &[String]) -> Option<Self> {
        let mut mask = Self { variable: ROCR_MASK, offered: uuids.len(), picked: Vec::new(), stop: None };
        for entry in entries(variables.get(ROCR_MASK)?).take(uuids.len()) {
            let entry = entry.trim_matches(is_space);
            let index = match entry.starts_with(['G', 'g']) {
                true => only_uuid_starting_with(entry, uuids),
                false => whole_int(entry).and_then(|index| usize::try_from(index).ok()),
            };
            let Some(index) = index.filter(|it| *it < uuids.len() && !mask.picked.contains(it)) else {
                return Some(Self { stop: Some(entry.into()), ..mask });
            };
            mask.picked.push(index);
        }
        Some(mask)
    }

    /// ROCr takes the first character of each entry, and throws if there is none.
    pub(super) fn stops_rocr(&self) -> bool {
        self.variable == ROCR_MASK && self.stop.as_deref() == Some("")
    }

    /// HIP's `Device::init`. An unknown release is taken for a recent one.
    pub(super) fn of_hip(variables: &Variables, uuids: &[String], hip: Option<&RocmLibrary>) -> Option<Self> {
        let is_before = |major, minor| hip.is_some_and(|it| it.is_before(Rocm::new(major, minor)));
        let list = |variable| match variables.get(variable)? {
            "" => (!is_before(5, 4)).then_some((variable, "")),
            value => Some((variable, unquoted(value))).filter(|(_, list)| !list.is_empty()),
        };
        let (variable, list) = list(HIP_MASK).or_else(|| list(CUDA_MASK))?;
        let mut mask = Self { variable, offered: uuids.len(), picked: Vec::new(), stop: None };
        for entry in entries(list) {
            let index = match entry.contains("GPU-") && !is_before(6, 2) {
                true => uuids.iter().position(|uuid| uuid.contains(entry)),
                false => (0..uuids.len()).find(|index| index.to_string() == entry),
            };
            let Some(index) = index else { return Some(Self { stop: Some(entry.into()), ..mask }) };
            mask.picked.extend((!mask.picked.contains(&index)).then_some(index));
        }
        Some(mask)
    }
}

fn only_uuid_starting_with(entry: &str, uuids: &[String]) -> Option<usize> {
    let matches = |uuid: &String| {
        uuid != "GPU-XX" && uuid.get(..entry.len()).is_some_and(|it| it.eq_ignore_ascii_case(entry))
    };
    let mut found = (0..uuids.len()).filter(|index| entry.len() > "GPU-".len() && matches(&uuids[*index]));
    found.next().filter(|_| found.next().is_none())
}

/// HIP's `removeQuotes`.
fn unquoted(value: &str) -> &str {
    value.trim_matches(' ').strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(value)
}
