//! A set of addresses of bounded size, which may grow beyond what was added but never loses any.

use std::collections::BTreeMap;
use std::ops::Range;

const MOST_RANGES: usize = 4096;

/// From each range's start to its end. No two touch.
#[derive(Clone, Debug, Default)]
pub(super) struct Ranges(BTreeMap<u64, u64>);

impl Ranges {
    pub(super) fn contains(&self, address: u64) -> bool {
        self.0.range(..=address).next_back().is_some_and(|(_, end)| address < *end)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Range<u64>> {
        self.0.iter().map(|(start, end)| *start..*end)
    }

    pub(super) fn add(&mut self, Range { mut start, mut end }: Range<u64>) {
        while let Some((&other, &other_end)) = self.0.range(..=end).next_back().filter(|it| *it.1 >= start) {
            self.0.remove(&other);
            (start, end) = (start.min(other), end.max(other_end));
        }
        self.0.insert(start, end);
        if self.0.len() > MOST_RANGES {
            self.close_the_narrower_gaps();
        }
    }

    fn close_the_narrower_gaps(&mut self) {
        let mut gaps: Vec<_> =
            self.0.values().zip(self.0.keys().skip(1)).map(|(from, to)| *from..*to).collect();
        gaps.sort_by_key(|gap| gap.end - gap.start);
        gaps.into_iter().take(MOST_RANGES / 2).for_each(|gap| self.add(gap));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_that_touch_are_joined() {
        let mut ranges = Ranges::default();
        [10..20, 30..40, 50..60, 20..35].into_iter().for_each(|range| ranges.add(range));
        assert_eq!(Vec::from_iter(ranges.0), [(10, 40), (50, 60)]);
    }

    #[test]
    fn too_many_ranges_are_widened_and_none_is_lost() {
        let (mut ranges, mut random) = (Ranges::default(), fastrand::Rng::with_seed(1));
        let starts = Vec::from_iter((0..5 * MOST_RANGES).map(|_| random.u64(..1 << 40)));
        ranges.add(1 << 46..(1 << 46) + 1);
        for start in &starts {
            ranges.add(*start..start + 100);
            assert!(ranges.0.len() <= MOST_RANGES);
        }
        assert!(starts.iter().all(|start| ranges.contains(*start) && ranges.contains(start + 99)));
        assert!(!ranges.contains(1 << 45));
    }
}
