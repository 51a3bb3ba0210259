//! What an instruction format is made of.

/// The words at an instruction, and whatever follows them.
pub type Window = [u32; 8];

/// A run of bits, counted through the instruction. None spans two words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bits {
    pub first: u8,
    pub width: u8,
}

impl Bits {
    #[inline]
    pub fn read(self, words: &Window) -> u32 {
        words[usize::from(self.first / 32)] >> (self.first % 32) & ((1 << self.width) - 1)
    }

    /// The low bits of a scalar register's number that a field of this width leaves out.
    pub fn scalar_scale(self) -> u8 {
        7_u8.saturating_sub(self.width)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    // Fields that can name registers, in the order of `OPERANDS`.
    Dst,
    Sdst,
    Src0,
    Src1,
    Src2,
    Addr,
    Data,
    Data1,
    Data2,
    Data3,
    Base,
    Sampler,
    Soffset,
    // Fields that change what those mean.
    /// The data is in AGPRs, from gfx90a on.
    Acc,
    /// An atomic operation returns the old value.
    Returns,
    /// A load goes to LDS, and to no register.
    Lds,
    /// A scratch address has a vector part.
    Sve,
    Offen,
    Idxen,
    /// A load returns a status after its data.
    Tfe,
    /// The components of an image or an export.
    Mask,
    Dim,
    A16,
    D16,
    /// An image's address registers are named one by one, in this many more words.
    Nsa,
    Compressed,
    Offset,
    /// On GCN, a scalar load's offset is a number rather than a register.
    Immediate,
    /// On GCN, a scalar load adds `Soffset`.
    Soe,
}

/// The fields that can name registers, with their names in the tables.
pub const OPERANDS: [(Field, &str); 13] = [
    (Field::Dst, "dst"),
    (Field::Sdst, "sdst"),
    (Field::Src0, "src0"),
    (Field::Src1, "src1"),
    (Field::Src2, "src2"),
    (Field::Addr, "addr"),
    (Field::Data, "data"),
    (Field::Data1, "data1"),
    (Field::Data2, "data2"),
    (Field::Data3, "data3"),
    (Field::Base, "base"),
    (Field::Sampler, "sampler"),
    (Field::Soffset, "soffset"),
];

/// Formats that are decoded alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Plain,
    /// Vector arithmetic, whose first source can announce an SDWA or DPP word.
    Vector,
    /// The two halves of a dual-issue pair.
    DualX,
    DualY,
    ScalarMemory,
    Lds,
    Flat,
    Buffer,
    Image,
    Export,
}

#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub name: &'static str,
    pub kind: Kind,
    /// The first word's top bits, as binary digits. The longest prefix that matches decides the format.
    pub prefix: &'static str,
    /// The length without a literal or other extension.
    pub words: u8,
    /// The opcode's low and high part.
    pub opcode: [Bits; 2],
    fields: [Bits; Field::Soe as usize + 1],
}

impl Format {
    pub const fn new(name: &'static str, kind: Kind, prefix: &'static str, words: u8) -> Self {
        let absent = Bits { first: 0, width: 0 };
        Self { name, kind, prefix, words, opcode: [absent; 2], fields: [absent; _] }
    }

    pub const fn name(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub const fn prefix(self, prefix: &'static str) -> Self {
        Self { prefix, ..self }
    }

    pub const fn opcode(mut self, first: u8, width: u8) -> Self {
        self.opcode[0] = Bits { first, width };
        self
    }

    pub const fn opcode_high(mut self, first: u8, width: u8) -> Self {
        self.opcode[1] = Bits { first, width };
        self
    }

    /// Places fields, each by its first bit and its width. A width of 0 removes one.
    pub const fn with(mut self, mut fields: &[(Field, u8, u8)]) -> Self {
        while let [(field, first, width), rest @ ..] = fields {
            self.fields[*field as usize] = Bits { first: *first, width: *width };
            fields = rest;
        }
        self
    }

    #[inline]
    pub fn bits(&self, field: Field) -> Bits {
        self.fields[field as usize]
    }

    /// A field's value, or 0 if the format lacks it.
    #[inline]
    pub fn get(&self, field: Field, words: &Window) -> u32 {
        self.bits(field).read(words)
    }

    pub fn opcodes(&self) -> usize {
        1 << (self.opcode[0].width + self.opcode[1].width)
    }

    /// The first word with only the prefix set.
    pub fn first_word(&self) -> u32 {
        let digits = self.prefix.bytes().fold(0, |word, digit| word << 1 | u32::from(digit == b'1'));
        digits << (32 - self.prefix.len())
    }
}
