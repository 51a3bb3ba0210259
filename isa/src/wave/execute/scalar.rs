//! Scalar steps.

use super::super::meaning::{Logic, Partly};
use super::super::state::{Cell, KnownBits, SCC};
use super::super::step::{Scalar, Source, Target};
use super::Run;

const NOTHING: KnownBits = KnownBits { ones: 0, zeros: 0 };

impl Run<'_> {
    /// Its bits and its origins.
    #[inline(always)]
    fn bits(&self, [low, high]: Source) -> (KnownBits, u64) {
        let cells = [self.read(low), self.read(high)];
        (KnownBits::of(cells), cells[0].origins | cells[1].origins)
    }

    #[inline(always)]
    pub(super) fn copy(&mut self, [low, high]: Source, to: Target) {
        let high = self.read(high);
        self.state[to.first] = self.read(low);
        if to.is_pair {
            self.state[to.first + 1] = high;
        }
    }

    #[inline]
    pub(super) fn select(&mut self, sources: &[Source; 2], to: Target) {
        if let Some(scc) = self.state.condition() {
            return self.copy(sources[usize::from(!scc)], to);
        }
        let [(a, a_origins), (b, b_origins)] = sources.map(|source| self.bits(source));
        let shared = KnownBits { ones: a.ones & b.ones, zeros: a.zeros & b.zeros };
        self.state.set_bits(to.first, to.is_pair, shared, a_origins | b_origins);
    }

    #[inline]
    pub(super) fn logic(&mut self, logic: Logic, sources: &[Source; 2], to: Target) {
        let ((a, a_origins), (b, b_origins)) = (self.bits(sources[0]), self.bits(sources[1]));
        let result = logic.of(a, b);
        self.state.set_bits(to.first, to.is_pair, result, a_origins | b_origins);
        self.state.set_scc(result.any(if to.is_pair { !0 } else { u32::MAX.into() }), a_origins | b_origins);
    }

    #[inline]
    pub(super) fn scalar(&mut self, step: &Scalar) {
        let (mut values, mut unknown_bits, mut origins) = ([0; 3], 0, 0);
        for (value, source) in values.iter_mut().zip(&step.sources) {
            let [low, high] = source.map(|word| self.read(word));
            *value = u64::from(low.value) | u64::from(high.value) << 32;
            unknown_bits |= low.unknown_bits | high.unknown_bits;
            origins |= low.origins | high.origins;
        }
        let shape = step.meaning.shape;
        if unknown_bits != 0 || shape.has_floats {
            return self.partly_known(step);
        }
        let Some((result, flag)) = (step.meaning.one)(values[0], values[1], values[2]) else {
            return self.partly_known(step);
        };
        self.state.set_bits(
            step.to.first,
            step.to.is_pair,
            KnownBits { ones: result, zeros: !result },
            origins,
        );
        if step.sets_scc {
            self.state.set_scc(shape.has_flag.then_some(flag), origins);
        }
    }

    /// The same, for any sources.
    #[inline(never)]
    fn partly_known(&mut self, step: &Scalar) {
        let (mut values, mut unknown, mut origins) = ([0; 3], [0; 3], 0);
        for (place, source) in step.sources.iter().enumerate() {
            let (bits, its_origins) = self.bits(*source);
            (values[place], unknown[place]) = (bits.ones, !(bits.ones | bits.zeros));
            origins |= its_origins;
        }
        let (meaning, [a, b, c]) = (step.meaning, values);
        let any_unknown = unknown[0] | unknown[1] | unknown[2];
        let unknown_result = match meaning.partly {
            _ if meaning.shape.has_floats && !self.rounds_to_nearest => None,
            _ if any_unknown == 0 => Some(0),
            Partly::LowDword if any_unknown as u32 == 0 => Some(!0 << 32),
            Partly::MovedBits if unknown[1] == 0 => (meaning.one)(unknown[0], b, c).map(|(moved, _)| moved),
            _ => None,
        };
        let Some((unknown, (result, flag))) =
            unknown_result.and_then(|bits| Some((bits, (meaning.one)(a, b, c)?)))
        else {
            self.state.set_bits(step.to.first, step.to.is_pair, NOTHING, 0);
            if step.sets_scc {
                self.state[SCC] = Cell::UNKNOWN;
            }
            return;
        };
        let bits = KnownBits { ones: result & !unknown, zeros: !result & !unknown };
        self.state.set_bits(step.to.first, step.to.is_pair, bits, origins);
        if step.sets_scc {
            self.state.set_scc((meaning.shape.has_flag && unknown == 0).then_some(flag), origins);
        }
    }
}
