//! The copies of ROCr in the process that have started the layer. It can serve one at a time.

#[derive(Debug, PartialEq)]
pub(crate) enum Start {
    /// No runtime uses the layer, so all that it kept for the last one can go.
    First,
    /// ROCr 5 starts and stops a tool as often as `HSA_TOOLS_LIB` names it.
    Repeated,
    BesideAnother,
}

#[derive(Default)]
pub(crate) struct Starts {
    running: usize,
    /// The address of the table that is known to hold the hooks.
    hooked: Option<usize>,
}

impl Starts {
    pub(crate) fn start(&mut self, table: usize) -> Start {
        self.running += 1;
        if self.running == 1 {
            self.hooked = Some(table);
            return Start::First;
        }
        if self.hooked == Some(table) { Start::Repeated } else { Start::BesideAnother }
    }

    /// ROCr does not say which copy it is that stops.
    pub(crate) fn stop(&mut self) {
        *self = Self { running: self.running.saturating_sub(1), hooked: None };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_copy_that_restarts_never_takes_the_layer_from_the_first() {
        let mut starts = Starts::default();
        assert_eq!(
            [1, 1, 2].map(|table| starts.start(table)),
            [Start::First, Start::Repeated, Start::BesideAnother]
        );
        starts.stop();
        assert_eq!(starts.start(2), Start::BesideAnother);
        (0..3).for_each(|_| starts.stop());
        assert_eq!(starts.start(2), Start::First);
    }
}
