//! Every operand by itself, whether anything uses it or not (manual, 18.6).

use super::checker::Checker;
use crate::brig::layout::{Kind, address, constant, constant_list, image, sampler, variable, vector};
use crate::brig::sections::{Raw, SectionId};
use crate::brig::types::Type;
use crate::brig::vocabulary::{ADDRESSING, CHANNEL_ORDER, COORDINATES, GEOMETRY};
use crate::rule::rules;
use crate::rule::sources::HSAILASM;

rules! {
    BRIG_CONSTANT_INVALID {
        name: "brig-constant-invalid",
        severity: Error,
        problem: "A constant's bytes or elements do not match its type, or an image or sampler constant \
            contradicts itself.",
        help: "give the constant the size and properties that its type calls for",
        reference: "HSA Programmer's Reference Manual, 4.8, 7.1.7 and 7.1.8",
        evidence: HSAILASM,
        example: Hsail [
            r#"extension "IMAGE";"#,
            "// Only normalized coordinates can repeat.",
            "alloc(agent) global_samp &s = samp(coord = unnormalized, filter = linear, addressing = repeat);",
        ],
        cases: [
            brig::operand("variable &layers", 0, 36, 8, 0).says("2da with the array 0"),
            brig::operand("variable &ratio", 0, 4, 2, 10).says("8 bytes for a f32"),
        ],
    }
}

impl Checker<'_, '_> {
    #[inline(never)]
    pub(super) fn check_operands(&self, offsets: &[u32]) {
        for operand in offsets.iter().filter_map(|offset| self.record(SectionId::Operand, (*offset).into())) {
            self.check_operand(operand);
        }
    }

    #[inline(always)]
    fn check_operand(&self, operand: Raw) {
        let is_sound = match operand.kind {
            Kind::Address => {
                self.check_layout(&operand, Kind::Address.layout()) && self.check_address(operand)
            }
            Kind::Constant => {
                self.check_layout(&operand, Kind::Constant.layout()) && self.check_bytes(operand)
            }
            _ if !self.check_fields(&operand) => return,
            Kind::ConstantImage => self.check_image(operand),
            Kind::ConstantSampler => self.check_sampler(operand),
            Kind::ConstantList => self.check_constant_list(operand),
            Kind::Vector => {
                let is_scalar = |kind| matches!(kind, Kind::Register | Kind::Constant | Kind::Wavesize);
                let mut elements = self.list(operand, vector::ELEMENTS).iter();
                demand!(
                    self,
                    elements.all(|offset| self.leads_to(SectionId::Operand, offset, is_scalar)),
                    BRIG_OPERAND_INVALID,
                    operand,
                    "may hold only registers, constants and WAVESIZE"
                )
            }
            _ => true,
        };
        if !is_sound {
            self.mark_damaged(operand);
        }
    }

    #[inline(always)]
    fn check_address(&self, operand: Raw) -> bool {
        let (symbol, register) = (operand.get(address::SYMBOL), operand.get(address::REGISTER));
        let names = |slot, offset, section, kind: Kind| {
            demand!(
                self,
                offset == 0 || self.leads_to(section, offset, |found| found == kind),
                BRIG_OPERAND_INVALID,
                (operand, slot),
                "has a {} that is not a {}",
                slot.name,
                kind.name()
            )
        };
        if !(names(address::SYMBOL, symbol, SectionId::Code, Kind::Variable)
            & names(address::REGISTER, register, SectionId::Operand, Kind::Register))
        {
            return false;
        }
        let parts = self.code(symbol).zip(self.operand(register));
        parts.is_none_or(|(symbol, register)| {
            let (wanted, found) =
                (self.address_bits(symbol.get(variable::SEGMENT)), register.register_bits());
            demand!(
                self,
                wanted == found,
                BRIG_OPERAND_INVALID,
                (operand, address::REGISTER),
                "adds a {found}-bit register to the {wanted}-bit address of {}",
                self.subject(symbol)
            )
        })
    }

    #[inline(always)]
    fn check_bytes(&self, operand: Raw) -> bool {
        let of = operand.type_in(constant::TYPE);
        let size = self.sections.data(operand.get(constant::BYTES)).len() as u64;
        demand!(
            self,
            of.is_number() || of.element().is_signal(),
            BRIG_CONSTANT_INVALID,
            (operand, constant::TYPE),
            "has the type {of}; expected a number's or a signal's"
        ) && demand!(
            self,
            size == of.bytes() || (of.is_array() && size > 0 && size.is_multiple_of(of.bytes())),
            BRIG_CONSTANT_INVALID,
            (operand, constant::BYTES),
            "has {size} bytes for a {of}, and a {} takes {}",
            of.element(),
            of.bytes()
        )
    }

    fn check_image(&self, operand: Raw) -> bool {
        let geometry = GEOMETRY.word(operand.get(image::GEOMETRY)).unwrap_or_default();
        let order = CHANNEL_ORDER.word(operand.get(image::ORDER)).unwrap_or_default();
        demand!(
            self,
            geometry.ends_with("depth") == order.starts_with("depth"),
            BRIG_CONSTANT_INVALID,
            (operand, image::ORDER),
            "is {geometry} with the order {order}; depth geometries and orders go together"
        );
        let extents = [
            (image::WIDTH, true),
            (image::HEIGHT, !geometry.starts_with("1d")),
            (image::DEPTH, geometry == "3d"),
            (image::LAYERS, geometry.contains("da")),
        ];
        for (slot, is_needed) in extents {
            let (size, wanted) = (operand.get(slot), if is_needed { "at least 1" } else { "0" });
            demand!(
                self,
                (size > 0) == is_needed,
                BRIG_CONSTANT_INVALID,
                (operand, slot),
                "is {geometry} with the {} {size}; expected {wanted}",
                slot.name
            );
        }
        let of = operand.type_in(image::TYPE);
        demand!(
            self,
            of.is_image(),
            BRIG_CONSTANT_INVALID,
            (operand, image::TYPE),
            "has the type {of}; expected roimg, woimg or rwimg"
        )
    }

    fn check_sampler(&self, operand: Raw) -> bool {
        let addressing = ADDRESSING.word(operand.get(sampler::ADDRESSING)).unwrap_or_default();
        let is_normalized = COORDINATES.word(operand.get(sampler::COORD)) == Some("normalized");
        demand!(
            self,
            is_normalized || !addressing.ends_with("repeat"),
            BRIG_CONSTANT_INVALID,
            (operand, sampler::ADDRESSING),
            "has the addressing {addressing}, which needs normalized coordinates"
        );
        let of = operand.type_in(sampler::TYPE);
        demand!(
            self,
            of == Type::SAMPLER,
            BRIG_CONSTANT_INVALID,
            (operand, sampler::TYPE),
            "has the type {of}; expected samp"
        )
    }

    fn check_constant_list(&self, operand: Raw) -> bool {
        let (of, elements) =
            (operand.type_in(constant_list::TYPE), self.list(operand, constant_list::ELEMENTS));
        let belongs = |element: Raw| match element.kind {
            Kind::Constant | Kind::AlignRequest => of == Type::NONE,
            Kind::ConstantImage | Kind::ConstantSampler => {
                of == Type::NONE || element.type_in(constant::TYPE) == of.element()
            }
            _ => false,
        };
        let stranger =
            || elements.iter().position(|offset| self.operand(offset).is_some_and(|found| !belongs(found)));
        demand!(
            self,
            of == Type::NONE || (of.is_array() && of.element().needs_image_extension()),
            BRIG_CONSTANT_INVALID,
            (operand, constant_list::TYPE),
            "has the type {of}; expected none, or an array of images or samplers"
        ) && demand!(self, elements.len() > 0, BRIG_CONSTANT_INVALID, operand, "is empty")
            && demand!(
                self,
                stranger().is_none(),
                BRIG_CONSTANT_INVALID,
                (operand, constant_list::ELEMENTS),
                "has the type {of}, and its element {} does not belong in that",
                stranger().unwrap_or_default()
            )
    }
}
