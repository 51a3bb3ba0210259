//! From suspects to findings: one for each cause, on its worst access.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use amdgpu_isa::wave::{AccessKind, Dispatch, MemoryAccess};
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::base::Base;
use super::judge::{Problem, Suspect};
use super::runner::DryRunner;
use super::waves::Waves;
use super::words::{verb, work_item};
use super::{atomics, bad_pointer, lds, overrun};
use crate::base::limits;
use crate::base::text::exact_size;
use crate::code_object::{Kernel, Parameters};
use crate::memory::{AddressSpace, Allocation, PAGE_BYTES};
use crate::report::Finding;
use crate::rule::{Rule, Severity};

/// Further buffers that a finding on an overrun points at.
const OTHER_OVERRUNS: usize = 3;

pub(super) struct Verdict<'a> {
    pub(super) runner: &'a DryRunner,
    pub(super) kernel: &'a Kernel<'a>,
    pub(super) memory: &'a dyn AddressSpace,
    pub(super) waves: Waves<'a>,
    pub(super) warned: Option<&'a mut Warned>,
    pub(super) has_folded: bool,
    /// Whether a suspect was dropped because it was not confirmed.
    pub(super) has_doubts: bool,
}

/// The rule and the instruction of each warning that was given.
pub(super) type Warned = BTreeSet<(&'static str, usize)>;

/// What one change would mend.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cause {
    /// A wrong count or index overruns all of a kernel's buffers alike.
    Overrun,
    /// By its value.
    Pointer(u64),
    /// By its offset among the arguments.
    Null(Option<u32>),
    Lds,
    FineGrained(u64),
}

struct Charge {
    suspect: Suspect,
    base: Option<Base>,
    rule: Rule,
    cause: Cause,
}

/// What a rule's file words a finding from.
pub(super) struct Evidence<'a> {
    pub(super) suspect: &'a Suspect,
    pub(super) base: Option<Base>,
    pub(super) parameters: &'a Parameters<'a>,
    pub(super) dispatch: &'a Dispatch<'a>,
}

/// The end of the sentence "work-item 3 writes 4 bytes…" with its first space or comma, and help that is better than the rule's own.
pub(super) struct Wording {
    pub(super) place: String,
    pub(super) help: Option<String>,
}

impl Charge {
    fn new(suspect: Suspect, base: Option<Base>) -> Self {
        let by_kind = |read, write| if suspect.kind == AccessKind::Load { read } else { write };
        let cause = match base {
            Some(base) if base.buffer().is_some() => Cause::Overrun,
            Some(base) if base.pointer >= PAGE_BYTES => Cause::Pointer(base.pointer),
            _ => Cause::Null(base.map(|base| base.offset)),
        };
        let (rule, cause) = match suspect.problem {
            Problem::Unmapped(_) => (Rule::ACCESS_UNMAPPED, cause),
            Problem::Slack { freed: Some(_) } if cause != Cause::Overrun => (Rule::ACCESS_AFTER_FREE, cause),
            Problem::Slack { .. } | Problem::Strayed { into: None, .. } => {
                (by_kind(Rule::READ_OUTSIDE_BUFFER, Rule::WRITE_OUTSIDE_BUFFER), cause)
            }
            Problem::Strayed { .. } => (by_kind(Rule::READ_FROM_NEIGHBOUR, Rule::WRITE_TO_NEIGHBOUR), cause),
            Problem::HostAddress(buffer) => (Rule::HOST_ADDRESS_USED, Cause::Pointer(buffer.address)),
            Problem::PastLds => (Rule::LDS_OUT_OF_RANGE, Cause::Lds),
            Problem::DroppedAtomic(buffer) => {
                (Rule::FLOAT_ATOMIC_DROPPED, Cause::FineGrained(buffer.address))
            }
        };
        Self { suspect, base, rule, cause }
    }

    fn buffer(&self) -> Option<Allocation> {
        self.base?.buffer()
    }
}

impl Verdict<'_> {
    #[cold]
    pub(super) fn on(&mut self, suspects: Vec<Suspect>) -> Vec<Finding> {
        let charges = self.charges(suspects);
        let causes = self.causes(charges);
        if causes.is_empty() {
            return Vec::new();
        }
        let parameters = self.kernel.parameters();
        causes.iter().map(|charges| self.finding(charges, &parameters)).collect()
    }

    /// The worst come first, and those whose rule is allowed are left out.
    fn charges(&mut self, mut suspects: Vec<Suspect>) -> Vec<Charge> {
        let (verifier, dispatch) = (&self.runner.verifier, self.waves.dispatch);
        self.acquit_biased_bases(&mut suspects);
        if self.runner.device.may_reach_host_memory() {
            suspects.retain(|suspect| !matches!(suspect.problem, Problem::HostAddress(_)));
        }
        let is_lds = |suspect: &Suspect| matches!(suspect.problem, Problem::PastLds);
        if suspects.iter().any(is_lds) && lds::is_missing(self.kernel, dispatch, verifier) {
            suspects.retain(|suspect| !is_lds(suspect));
        }
        // An unrolled loop has many instructions with the same pointers, which need not be looked up again.
        let mut bases = HashMap::default();
        let charge = |suspect: Suspect| {
            let find = || Base::of(&suspect, self.kernel, dispatch.kernarg, self.memory);
            let key = (
                suspect.origins.clone(),
                suspect.address / PAGE_BYTES,
                matches!(suspect.problem, Problem::Strayed { .. }),
            );
            let base = if is_lds(&suspect) { None } else { *bases.entry(key).or_insert_with(find) };
            Charge::new(suspect, base)
        };
        let mut charges = Vec::from_iter(suspects.into_iter().map(charge));
        charges.retain(|charge| verifier.severity_of(charge.rule).is_some());
        charges.sort_by_cached_key(|Charge { rule, suspect, .. }| {
            let is_certain = !matches!(suspect.problem, Problem::Slack { .. });
            Reverse((
                verifier.severity_of(*rule),
                rule.severity(),
                suspect.kind != AccessKind::Load,
                is_certain,
            ))
        });
        charges
    }

    /// For each cause its worst charge, and for an overrun also those on other buffers.
    fn causes(&mut self, charges: Vec<Charge>) -> Vec<Vec<Charge>> {
        let (mut causes, mut folded) = (IndexMap::<_, Vec<Charge>>::new(), Vec::new());
        let mut replays = 0..limits::DRY_RUN_CONFIRMATIONS;
        for charge in charges {
            let (known, key) = (causes.get(&charge.cause), (charge.rule.name(), charge.suspect.at));
            if folded.contains(&charge.cause) {
                continue;
            } else if known.is_none() && self.warned.as_ref().is_some_and(|warned| warned.contains(&key)) {
                folded.push(charge.cause);
                continue;
            }
            let is_news = known.is_none_or(|known| {
                charge.cause == Cause::Overrun
                    && known.len() <= OTHER_OVERRUNS
                    && known.iter().all(|other| other.buffer() != charge.buffer())
            });
            if is_news && replays.next().is_some() && self.waves.confirms(&charge.suspect) {
                let is_warning = self.runner.verifier.severity_of(charge.rule) == Some(Severity::Warning);
                self.warned.iter_mut().for_each(|warned| warned.extend(is_warning.then_some(key)));
                causes.entry(charge.cause).or_default().push(charge);
            } else {
                self.has_doubts |= is_news;
            }
        }
        self.has_folded = !folded.is_empty();
        causes.into_values().collect()
    }

    /// Runs the waves again, since keeping what each instruction touches would slow every sound launch.
    fn acquit_biased_bases(&mut self, suspects: &mut Vec<Suspect>) {
        let home_of = |suspect: &Suspect| match suspect.problem {
            Problem::Strayed { home, .. } => Some((suspect.at, home)),
            _ => None,
        };
        let homes = HashMap::from_iter(suspects.iter().filter_map(home_of));
        if homes.is_empty() {
            return;
        }
        let mut been_home = HashSet::default();
        let visit = |_, access: &MemoryAccess| {
            let is_home =
                |home: &Allocation| access.each_lane().any(|lane| home.contains(access.address(lane)));
            been_home.extend(homes.get(&access.at).is_some_and(is_home).then_some(access.at));
        };
        self.waves.run(visit, |_| ());
        suspects.retain(|suspect| home_of(suspect).is_none_or(|(at, _)| been_home.contains(&at)));
    }

    fn finding(&self, charges: &[Charge], parameters: &Parameters) -> Finding {
        let (Charge { suspect, base, rule, .. }, dispatch) = (&charges[0], self.waves.dispatch);
        let evidence = Evidence { suspect, base: *base, parameters, dispatch };
        let Wording { place, help } = match (suspect.problem, base.zip(charges[0].buffer())) {
            (Problem::PastLds, _) => lds::wording(&evidence, self.kernel),
            (Problem::DroppedAtomic(buffer), _) => atomics::wording(&evidence, &buffer, &self.runner.device),
            (Problem::HostAddress(_), _) => bad_pointer::wording(&evidence),
            (_, Some((base, buffer))) => overrun::wording(&evidence, base, &buffer),
            (_, None) => bad_pointer::wording(&evidence),
        };
        let item =
            work_item(dispatch.work_item(suspect.wave, self.waves.wave_size, suspect.lane), dispatch.grid);
        let (name, does, size) = (self.kernel.name(), verb(suspect.kind), exact_size(suspect.bytes.into()));
        let message = format!("in {}, work-item {item} {does} {size}{place}", name.quoted());
        let mut finding = Finding::new(*rule, message).in_kernel(name).at(4 * suspect.at);
        finding = help.into_iter().fold(finding.labelled(format!("{does} here")), Finding::with_help);
        for Charge { suspect, base, .. } in &charges[1..] {
            let pointer = base.map(|base| parameters.pointer_at(base.offset)).unwrap_or_default();
            finding = finding.related(suspect.at, format!("also {} outside {pointer}", verb(suspect.kind)));
        }
        self.kernel.with_sites(finding)
    }
}

impl Evidence<'_> {
    /// " at 0x1000 through `x`, which", to go before "is null" or "points into …".
    pub(super) fn through_pointer(&self) -> String {
        let through = self.base.map(|base| format!(" through {}", self.parameters.pointer_at(base.offset)));
        format!(" at {:#x}{}, which", self.suspect.address, through.unwrap_or_default())
    }
}
