//! The module and extension directives, which say how everything else is to be judged (manual, 13.1 and 14.1).

use super::checker::{Checker, Settings};
use crate::brig::layout::{Kind, module};
use crate::brig::sections::SectionId;
use crate::brig::table;
use crate::brig::vocabulary::{MODEL, PROFILE, ROUNDING, rounding};
use crate::rule::Rule;

const UNKNOWN_EXTENSIONS_NAMED: usize = 8;

impl Checker<'_, '_> {
    /// Tells whether there is enough to go on with.
    pub(super) fn read_preamble(&mut self) -> bool {
        let Some(header) = self.each(&self.preamble).find(|directive| directive.kind == Kind::Module) else {
            let first = self.sections.extents[SectionId::Code as usize].first_entry as usize;
            let message = "there is no module directive".into();
            self.report(self.placed(Rule::BRIG_MISPLACED, SectionId::Code, first, message));
            self.stop("its profile and machine model are not known");
            return false;
        };
        let (major, minor, round) =
            (header.get(module::MAJOR), header.get(module::MINOR), header.get(module::ROUND));
        demand!(
            self,
            (major, minor) == (1, 0),
            BRIG_VERSION_UNSUPPORTED,
            (header, module::MAJOR),
            "is HSAIL {major}.{minor}, and only 1.0 is known"
        );
        demand!(
            self,
            matches!(round, rounding::DEFAULT | rounding::NEAR | rounding::ZERO) || !ROUNDING.has(round),
            BRIG_DIRECTIVE_INVALID,
            (header, module::ROUND),
            "has the rounding {}; expected default, near or zero",
            ROUNDING.word(round).unwrap_or_default()
        );
        let extensions = self.extensions();
        self.settings = Settings {
            is_base_profile: PROFILE.word(header.get(module::PROFILE)) == Some("base"),
            is_large_model: MODEL.word(header.get(module::MODEL)) != Some("small"),
            has_images: extensions.contains(&"IMAGE"),
            extensions,
        };
        true
    }

    fn extensions(&self) -> Vec<&'static str> {
        let (mut known, mut unknown, mut first_is_core) = (Vec::new(), 0, None);
        for directive in self.each(&self.preamble).filter(|directive| directive.kind == Kind::Extension) {
            let name = self.sections.name(directive);
            let is_core = name == "CORE";
            demand!(
                self,
                *first_is_core.get_or_insert(is_core) == is_core,
                BRIG_DIRECTIVE_INVALID,
                directive,
                "cannot stand beside the earlier one: CORE promises that there is no other"
            );
            match table::extensions().find(|extension| name == *extension) {
                Some(extension) if !known.contains(&extension) => known.push(extension),
                None if !is_core && unknown < UNKNOWN_EXTENSIONS_NAMED => {
                    unknown += 1;
                    self.not_checked(format!("the BRIG extension {}, which is not known", name.quoted()));
                }
                _ => {}
            }
        }
        known
    }
}
