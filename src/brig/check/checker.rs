//! What all the layers share: guarded access to the module, and the way that findings are made.

use std::cell::{Cell, RefCell};
use std::fmt;

use super::index::Index;

use crate::base::limits;
use crate::base::name::Name;
use crate::brig::layout::{Kind, executable};
use crate::brig::mnemonic::Mnemonic;
use crate::brig::sections::{Offsets, Raw, SectionId, Sections};
use crate::brig::slot::Slot;
use crate::brig::vocabulary::segment;
use crate::report::{Collector, Finding};
use crate::rule::{Rule, Severity};

/// A record, and perhaps the field at fault.
#[derive(Clone, Copy)]
pub(super) struct At<'a>(pub(super) Raw<'a>, pub(super) Option<Slot>);

impl<'a> From<Raw<'a>> for At<'a> {
    fn from(record: Raw<'a>) -> Self {
        Self(record, None)
    }
}

impl<'a> From<(Raw<'a>, Slot)> for At<'a> {
    fn from((record, slot): (Raw<'a>, Slot)) -> Self {
        Self(record, Some(slot))
    }
}

/// What the module and extension directives say.
#[derive(Default)]
pub(super) struct Settings {
    pub(super) is_base_profile: bool,
    pub(super) is_large_model: bool,
    pub(super) has_images: bool,
    pub(super) extensions: Vec<&'static str>,
}

pub(super) struct Checker<'a, 'c> {
    pub(super) sections: Sections<'a>,
    pub(super) index: [Index; 3],
    pub(super) directives: Vec<u32>,
    pub(super) executables: Vec<u32>,
    /// The module and extension directives.
    pub(super) preamble: Vec<u32>,
    pub(super) settings: Settings,
    /// No function can have too many registers unless the module as a whole does.
    pub(super) counts_registers: bool,

    has_damage: Cell<bool>,
    errors: Cell<usize>,
    warnings: Cell<usize>,
    most_faults: usize,
    /// Bytes of names and lists that may still be read. Any number of records may share one.
    budget: Cell<usize>,
    has_stopped: Cell<bool>,
    start: usize,
    collector: RefCell<&'a mut Collector<'c>>,
}

impl<'a, 'c> Checker<'a, 'c> {
    pub(super) fn new(
        sections: Sections<'a>,
        size: usize,
        start: usize,
        collector: &'a mut Collector<'c>,
    ) -> Self {
        Self {
            sections,
            index: Default::default(),
            directives: Vec::new(),
            executables: Vec::new(),
            preamble: Vec::new(),
            settings: Settings::default(),
            counts_registers: false,

            has_damage: Cell::new(false),
            errors: Cell::new(0),
            warnings: Cell::new(0),
            most_faults: limits::brig_faults(size),
            budget: Cell::new(size.saturating_mul(limits::OVERLAP_FACTOR).saturating_add(limits::BRIG_GRACE)),
            has_stopped: Cell::new(false),
            start,
            collector: RefCell::new(collector),
        }
    }

    pub(super) fn finish(self) {
        if self.has_damage.get() {
            self.not_checked("whatever depends on the damaged BRIG records".into());
        }
    }

    pub(super) fn each(&self, offsets: &[u32]) -> impl Iterator<Item = Raw<'a>> {
        offsets.iter().filter_map(
            #[inline(always)]
            |offset| self.record(SectionId::Code, (*offset).into()),
        )
    }

    pub(super) fn mark_damaged(&self, record: Raw) {
        self.has_damage.set(true);
        self.index[record.section() as usize].mark_damaged(record.offset.into());
    }

    #[inline(always)]
    pub(super) fn is_sound(&self, record: &Raw) -> bool {
        self.index[record.section() as usize].sound_kind(record.offset.into()).is_some()
    }

    /// Damaged or not.
    #[inline(always)]
    pub(super) fn record(&self, section: SectionId, offset: u64) -> Option<Raw<'a>> {
        let kind = self.index[section as usize].kind(offset)?;
        self.sections.raw(section, offset, kind)
    }

    #[inline(always)]
    fn sound(&self, section: SectionId, offset: u64) -> Option<Raw<'a>> {
        let kind = self.index[section as usize].sound_kind(offset)?;
        self.sections.raw(section, offset, kind)
    }

    /// The record that a checked offset leads to, unless it is damaged, which has had its finding.
    #[inline(always)]
    pub(super) fn code(&self, offset: u64) -> Option<Raw<'a>> {
        self.sound(SectionId::Code, offset)
    }

    #[inline(always)]
    pub(super) fn operand(&self, offset: u64) -> Option<Raw<'a>> {
        self.sound(SectionId::Operand, offset)
    }

    /// Whether an offset leads to a record of some kind, damaged or not.
    #[inline(always)]
    pub(super) fn leads_to(&self, section: SectionId, offset: u64, is_kind: impl Fn(Kind) -> bool) -> bool {
        self.index[section as usize].kind(offset).is_some_and(is_kind)
    }

    #[inline]
    pub(super) fn list(&self, record: Raw, slot: Slot) -> Offsets<'a> {
        Offsets::of(self.data(record, slot))
    }

    #[inline]
    pub(super) fn name(&self, record: Raw) -> Name<'a> {
        Name(self.charged(self.sections.name(record).0))
    }

    #[inline]
    pub(super) fn data(&self, record: Raw, slot: Slot) -> &'a [u8] {
        self.charged(self.sections.data(record.get(slot)))
    }

    #[inline]
    pub(super) fn charged(&self, bytes: &'a [u8]) -> &'a [u8] {
        let Some(rest) = self.budget.get().checked_sub(bytes.len()) else {
            self.stop_at_limit();
            return &[];
        };
        self.budget.set(rest);
        bytes
    }

    #[cold]
    fn stop_at_limit(&self) {
        let factor = limits::OVERLAP_FACTOR;
        let message =
            format!("the names and lists, counted at each use, add up to over {factor} times the module");
        self.report(Finding::new(Rule::LIMIT_EXCEEDED, message));
        self.stop("it is past a limit");
    }

    pub(super) fn stop(&self, why: &str) {
        self.budget.set(0);
        if !self.has_stopped.replace(true) {
            self.not_checked(format!("the rest of the BRIG module: {why}"));
        }
    }

    #[inline]
    pub(super) fn has_stopped(&self) -> bool {
        self.has_stopped.get()
    }

    pub(super) fn error_count(&self) -> usize {
        self.errors.get()
    }

    pub(super) fn address_bits(&self, segment: u64) -> u64 {
        let is_wide =
            matches!(segment, segment::FLAT | segment::GLOBAL | segment::READONLY | segment::KERNARG);
        if is_wide && self.settings.is_large_model { 64 } else { 32 }
    }

    pub(super) fn not_checked(&self, what: String) {
        self.collector.borrow_mut().not_checked(what);
    }

    pub(super) fn report(&self, finding: Finding) {
        if self.has_stopped() {
            return;
        }
        self.errors.set(self.errors.get() + usize::from(finding.severity() == Severity::Error));
        self.collector.borrow_mut().add(finding.moved_by(self.start));
        if self.errors.get() == self.most_faults {
            // Even if the faults so far are allowed, the module has not passed.
            self.report(Finding::new(
                Rule::LIMIT_EXCEEDED,
                format!("the module has {} faults or more", self.most_faults),
            ));
            self.stop("it has too many faults");
        }
    }

    /// A finding at some offset of a section.
    pub(super) fn placed(&self, rule: Rule, section: SectionId, offset: usize, message: String) -> Finding {
        (Finding::new(rule, message).at(self.sections.extents[section as usize].start + offset))
            .with_path(format!("{}[{offset:#x}]", section.name()))
    }

    #[cold]
    #[inline(never)]
    pub(super) fn fault(&self, rule: Rule, At(record, slot): At, predicate: fmt::Arguments) {
        self.warnings.update(|count| count + usize::from(rule.severity() == Severity::Warning));
        if self.has_stopped()
            || (rule.severity() == Severity::Warning && self.warnings.get() > self.most_faults)
        {
            return;
        }
        let message = format!("{} {predicate}", self.subject(record));
        let mut finding = self.placed(rule, record.section(), record.offset as usize, message);
        if let Some(slot) = slot {
            let path = format!("{}.{}", finding.path().unwrap_or_default(), slot.name);
            finding = finding.with_path(path).moved_by(slot.at);
        }
        let owner = self.owner(record).map(|owner| self.sections.name(owner));
        self.report(finding.in_kernel(owner.unwrap_or_default()));
    }

    /// The kernel or function that a directive or instruction is part of.
    fn owner(&self, record: Raw) -> Option<Raw<'a>> {
        let earlier = &self.executables[..self.executables.partition_point(|start| *start <= record.offset)];
        let owner = self.sections.record(SectionId::Code, (*earlier.last()?).into())?;
        (!record.kind.is_operand() && u64::from(record.offset) < owner.get(executable::END)).then_some(owner)
    }

    pub(super) fn subject(&self, record: Raw) -> String {
        let (kind, name) = (record.kind.name().replace('_', " "), self.sections.name(record));
        match record.kind {
            _ if record.kind.is_instruction() => format!("`{}`", Mnemonic::of(self.sections, record)),
            _ if record.kind.is_operand() => format!("the {kind} operand"),
            _ if name.0.is_empty() || !self.index[0].starts_at(record.get(executable::NAME)) => {
                format!("the {kind} directive")
            }
            _ => format!("the {kind} {}", name.quoted()),
        }
    }
}

/// `a`, `a or b`, `a, b or c`.
pub(super) fn either<T: AsRef<str>>(choices: impl Iterator<Item = T>) -> String {
    let choices: Vec<_> = choices.collect();
    match choices.iter().map(T::as_ref).collect::<Vec<_>>().split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        only => only.map_or("", |(last, _)| last).into(),
    }
}
