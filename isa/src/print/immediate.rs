//! Writes the numbers that the assembler has a syntax for: waits, messages, hardware registers and the like.

use std::fmt;

use super::{Line, joined, short_number};
use crate::encoding::Family;
use crate::signature::ImmediateSyntax;

impl Line<'_, '_> {
    pub(super) fn immediate(&mut self, value: u32) -> fmt::Result {
        match self.instruction.details().immediate.unwrap_or(ImmediateSyntax::Number) {
            ImmediateSyntax::Number => write!(self.out, "{}", short_number(value)),
            ImmediateSyntax::Hex | ImmediateSyntax::SignedHex => write!(self.out, "{value:#x}"),
            ImmediateSyntax::Branch if let Some(label) = self.label => self.out.write_str(label),
            ImmediateSyntax::Optional | ImmediateSyntax::Branch => write!(self.out, "{value}"),
            ImmediateSyntax::Waitcnt => self.waitcnt(value),
            ImmediateSyntax::Depctr => self.depctr(value),
            ImmediateSyntax::Delay => self.delay(value),
            ImmediateSyntax::Message => self.message(value),
            ImmediateSyntax::HardwareRegister => self.hardware_register(value),
            ImmediateSyntax::GprIndex => self.gpr_index(value),
            ImmediateSyntax::Version => self.version(value),
            ImmediateSyntax::Parameter => match ["p10", "p20", "p0"].get(value as usize) {
                Some(name) => self.out.write_str(name),
                None => write!(self.out, "invalid_param_{value}"),
            },
        }
    }

    /// Each field has a name, a count and its highest count. Those that wait are written, or all if none does.
    fn counts(
        &mut self,
        prefix: &str,
        fields: impl Iterator<Item = (&'static str, u32, u32)> + Clone,
    ) -> fmt::Result {
        let none_waits = fields.clone().all(|(_, count, highest)| count == highest);
        let shown = fields.filter(move |(_, count, highest)| none_waits || count != highest);
        let texts = shown.map(|(name, count, _)| fmt::from_fn(move |f| write!(f, "{prefix}{name}({count})")));
        write!(self.out, "{}", joined(texts, " "))
    }

    fn waitcnt(&mut self, value: u32) -> fmt::Result {
        let fields = self.instruction.decoder.waitcnt_fields(value);
        self.counts("", fields.map(|(counter, count, highest)| (counter.name(), count, highest)).into_iter())
    }

    fn depctr(&mut self, value: u32) -> fmt::Result {
        let fields = self.instruction.decoder.depctr_fields().into_iter().filter(|(_, mask)| *mask != 0);
        if fields.clone().fold(value, |rest, (_, mask)| rest & !mask) != 0 {
            return write!(self.out, "{value:#x}");
        }
        let shifted = move |(name, mask): (_, u32)| {
            (name, (value & mask) >> mask.trailing_zeros(), mask >> mask.trailing_zeros())
        };
        self.counts("depctr_", fields.map(shifted))
    }

    fn delay(&mut self, value: u32) -> fmt::Result {
        #[rustfmt::skip]
        const CAUSES: &[&str] = &[
            "NO_DEP", "VALU_DEP_1", "VALU_DEP_2", "VALU_DEP_3", "VALU_DEP_4", "TRANS32_DEP_1", "TRANS32_DEP_2",
            "TRANS32_DEP_3", "FMA_ACCUM_CYCLE_1", "SALU_CYCLE_1", "SALU_CYCLE_2", "SALU_CYCLE_3",
        ];
        const SKIPS: &[&str] = &["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];
        let fields = [
            ("instid0", value & 15, CAUSES),
            ("instskip", value >> 4 & 7, SKIPS),
            ("instid1", value >> 7 & 15, CAUSES),
        ];
        if fields.iter().all(|field| field.1 == 0) {
            return self.out.write_str("0");
        }
        let texts = fields.into_iter().filter(|field| field.1 != 0).map(|(name, number, names)| {
            fmt::from_fn(move |f| match names.get(number as usize) {
                Some(text) => write!(f, "{name}({text})"),
                None => write!(f, "{name}(/* reserved {number} */)"),
            })
        });
        write!(self.out, "{}", joined(texts, " | "))
    }

    /// Before gfx11 a message has an operation and a stream. The table has each name as it is for stream 0.
    fn message(&mut self, value: u32) -> fmt::Result {
        let decoder = self.instruction.decoder;
        let (id, operation, stream) = if decoder.family() >= Family::Gfx11 {
            (value & 0xff, 0, 0)
        } else {
            (value & 15, value >> 4 & 7, value >> 8 & 3)
        };
        let name = decoder.name("sendmsg", id | operation << 4);
        match (name, name.and_then(|name| name.strip_suffix(", 0"))) {
            (_, Some(name)) => write!(self.out, "sendmsg({name}, {stream})"),
            (Some(name), None) if stream == 0 => write!(self.out, "sendmsg({name})"),
            _ if value == id | operation << 4 | stream << 8 => {
                write!(self.out, "sendmsg({id}, {operation}, {stream})")
            }
            _ => write!(self.out, "{value}"),
        }
    }

    fn hardware_register(&mut self, value: u32) -> fmt::Result {
        let (id, first_bit, width) = (value & 63, value >> 6 & 31, (value >> 11) + 1);
        match self.instruction.decoder.name("hwreg", id) {
            Some(name) => write!(self.out, "hwreg({name}")?,
            None => write!(self.out, "hwreg({id}")?,
        }
        if (first_bit, width) != (0, 32) {
            write!(self.out, ", {first_bit}, {width}")?;
        }
        self.out.write_str(")")
    }

    fn gpr_index(&mut self, value: u32) -> fmt::Result {
        if value > 15 {
            return write!(self.out, "{value:#x}");
        }
        let names = (0..).zip(["SRC0", "SRC1", "SRC2", "DST"]).filter(|(bit, _)| value >> bit & 1 == 1);
        write!(self.out, "gpr_idx({})", joined(names.map(|(_, name)| name), ","))
    }

    /// A version, and three flags in the top bits.
    fn version(&mut self, value: u32) -> fmt::Result {
        if value & 0x1f00 != 0 {
            return write!(self.out, "{value:#x}");
        }
        let flags = (13..).zip(["W64", "W32", "MDP"]).filter(|(bit, _)| value >> bit & 1 == 1);
        flags.clone().skip(1).try_for_each(|_| self.out.write_str("("))?;
        match self.instruction.decoder.name("version", value & 0xff) {
            Some(name) => self.out.write_str(name)?,
            None => write!(self.out, "{}", value & 0xff)?,
        }
        flags.enumerate().try_for_each(|(index, (_, name))| {
            write!(self.out, "{}|UC_VERSION_{name}_BIT", if index == 0 { "" } else { ")" })
        })
    }
}
