//! The earliest step of a queue for which a service has failed, and why.

use std::sync::Mutex;

use crate::runtime::activity::lock;

#[derive(Debug, Default)]
pub(super) struct Failure(Mutex<Option<(u64, String)>>);

impl Failure {
    /// One that comes from an awaited queue may be heard of before that of an earlier step.
    pub(super) fn note(&self, step: u64, why: String) {
        let mut first = lock(&self.0);
        if first.as_ref().is_none_or(|(known, _)| step < *known) {
            *first = Some((step, why));
        }
    }

    /// Why, if it was for this step or an earlier one.
    pub(super) fn up_to(&self, step: u64) -> Option<String> {
        lock(&self.0).as_ref().filter(|(first, _)| *first <= step).map(|(_, why)| why.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_earliest_step_counts_whenever_it_is_heard_of() {
        let failure = Failure::default();
        for (step, why) in [(3, "awaited"), (2, "own"), (2, "again"), (4, "later")] {
            failure.note(step, why.into());
        }
        assert_eq!([1, 2, 5].map(|step| failure.up_to(step)), [None, Some("own".into()), Some("own".into())]);
    }
}
