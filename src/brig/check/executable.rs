//! The directive of a kernel, function or signature (manual, 4.3.2 to 4.3.4 and 18.5.1.5).

use super::checker::Checker;
use crate::brig::layout::Kind;
use crate::brig::layout::executable::{BODY, DEFINITION, END, FIRST_INPUT, INPUTS, LINKAGE, OUTPUTS};
use crate::brig::sections::{Raw, SectionId};
use crate::brig::vocabulary::linkage;

impl<'a> Checker<'a, '_> {
    /// The output, if there is one, and then the inputs. It ends early if the directive miscounts them.
    pub(super) fn formals(&self, owner: Raw) -> impl Iterator<Item = Raw<'a>> {
        let after = |record: &Raw| self.record(SectionId::Code, record.end());
        let following = std::iter::successors(after(&owner), after);
        let count = owner.get(OUTPUTS) + owner.get(INPUTS);
        following.take(count as usize).take_while(|formal| formal.kind == Kind::Variable)
    }

    /// Tells whether its offsets mark out its arguments and body.
    pub(super) fn check_executable(&self, owner: Raw) -> bool {
        self.check_own_name(owner, b'&');
        let is_signature = owner.kind == Kind::Signature;
        let linkages: &[u64] =
            if is_signature { &[linkage::NONE] } else { &[linkage::PROGRAM, linkage::MODULE] };
        self.demand_one_of(owner, LINKAGE, linkages, "for its kind");
        demand!(
            self,
            !is_signature || owner.is(DEFINITION),
            BRIG_DECLARATION_INVALID,
            (owner, DEFINITION),
            "is only declared, which a signature cannot be"
        );
        let (outputs, inputs, most) =
            (owner.get(OUTPUTS), owner.get(INPUTS), u64::from(owner.kind != Kind::Kernel));
        demand!(
            self,
            outputs <= most,
            BRIG_DECLARATION_INVALID,
            (owner, OUTPUTS),
            "has {outputs} output arguments, and can have {most}"
        );
        let (mut found, mut first_input, mut body) = (0, owner.end(), owner.end());
        for formal in self.formals(owner) {
            (found, body) = (found + 1, formal.end());
            first_input = if found <= outputs { body } else { first_input };
        }
        let points_at = |slot, offset: u64| {
            demand!(
                self,
                owner.get(slot) == offset,
                BRIG_OFFSET_INVALID,
                (owner, slot),
                "has {:#x} as its {}; after its arguments that is {offset:#x}",
                owner.get(slot),
                slot.name
            )
        };
        let may_have_body = owner.is(DEFINITION) && !is_signature;
        demand!(
            self,
            found == outputs + inputs,
            BRIG_DECLARATION_INVALID,
            (owner, INPUTS),
            "counts {} arguments, but {found} variables follow it",
            outputs + inputs
        ) && (points_at(FIRST_INPUT, first_input) & points_at(BODY, body))
            && demand!(
                self,
                owner.get(END) >= body,
                BRIG_OFFSET_INVALID,
                (owner, END),
                "ends at {:#x}, before its body starts at {body:#x}",
                owner.get(END)
            )
            && demand!(
                self,
                may_have_body || owner.get(END) == body,
                BRIG_DECLARATION_INVALID,
                (owner, END),
                "has a body, as only the definition of a kernel or function can"
            )
    }
}
