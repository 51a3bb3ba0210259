//! Every record's layout (manual, 18.5 and 18.6). What lies between the fields is reserved.

use super::property::Property::*;
use super::slot::Holds::*;
use super::slot::{Layout, Slot};
use super::vocabulary::{self as words, Vocabulary};

const TYPES: super::slot::Holds = Word(Vocabulary::Types);

/// A field is its name, its offset, and its size with what it holds, or the bit that it takes.
macro_rules! records {
    ($($record:ident { $($field:ident $name:literal $at:literal $shape:tt)* })*) => {
        $(pub(super) mod $record {
            use super::*;
            $(pub(in super::super) const $field: Slot = records!(@ $name $at $shape);)*
            pub(super) const SLOTS: &[Slot] = &[$($field),*];
        })*
    };
    (@ $name:literal $at:literal (bit $bit:literal)) => { Slot::flag($name, $at, $bit) };
    (@ $name:literal $at:literal ($bytes:literal $holds:expr)) => { Slot::new($name, $at, $bytes, $holds) };
}

records! {
    // Comments, extensions and labels. Every other directive with a name has it in the same place.
    named { NAME "name" 4 (4 Data) }
    control { CONTROL "control" 4 (2 Word(words::CONTROL))  OPERANDS "operands" 8 (4 Operands) }
    executable {
        NAME "name" 4 (4 Data)  OUTPUTS "out_arg_count" 8 (2 Number)  INPUTS "in_arg_count" 10 (2 Number)
        FIRST_INPUT "first_in_arg" 12 (4 Code)  BODY "first_code_block_entry" 16 (4 Code)
        END "next_module_entry" 20 (4 Code)  DEFINITION "definition" 24 (bit 0)
        LINKAGE "linkage" 25 (1 Word(words::LINKAGE))
    }
    fbarrier {
        NAME "name" 4 (4 Data)  DEFINITION "definition" 8 (bit 0)  CONST "const" 8 (bit 1)
        LINKAGE "linkage" 9 (1 Word(words::LINKAGE))
    }
    loc { FILE "filename" 4 (4 Data)  LINE "line" 8 (4 Number)  COLUMN "column" 12 (4 Number) }
    module {
        NAME "name" 4 (4 Data)  MAJOR "hsail_major" 8 (4 Number)  MINOR "hsail_minor" 12 (4 Number)
        PROFILE "profile" 16 (1 Word(words::PROFILE))  MODEL "machine_model" 17 (1 Word(words::MODEL))
        ROUND "default_float_round" 18 (1 Word(words::ROUNDING))
    }
    pragma { OPERANDS "operands" 4 (4 Operands) }
    variable {
        NAME "name" 4 (4 Data)  INIT "init" 8 (4 OptionalOperand)  TYPE "type" 12 (2 TYPES)
        SEGMENT "segment" 14 (1 Word(words::VARIABLE_SEGMENT))  ALIGN "align" 15 (1 Word(words::ALIGNMENT))
        DIM "dim" 16 (8 Number)  DEFINITION "definition" 24 (bit 0)  CONST "const" 24 (bit 1)
        LINKAGE "linkage" 25 (1 Word(words::LINKAGE))  ALLOCATION "allocation" 26 (1 Word(words::ALLOCATION))
    }

    address { SYMBOL "symbol" 4 (4 OptionalCode)  REGISTER "reg" 8 (4 OptionalOperand)  OFFSET "offset" 12 (8 Number) }
    align { ALIGN "align" 4 (1 Word(words::ALIGNMENT)) }
    code_list { ELEMENTS "elements" 4 (4 Directives) }
    code_ref { TARGET "ref" 4 (4 Code) }
    // Every kind of constant has its type in the same place.
    constant { TYPE "type" 4 (2 TYPES)  BYTES "bytes" 8 (4 Data) }
    constant_list { TYPE "type" 4 (2 TYPES)  ELEMENTS "elements" 8 (4 Operands) }
    image {
        TYPE "type" 4 (2 TYPES)  GEOMETRY "geometry" 6 (1 Word(words::GEOMETRY))
        ORDER "channel_order" 7 (1 Word(words::CHANNEL_ORDER))  CHANNEL "channel_type" 8 (1 Word(words::CHANNEL_TYPE))
        WIDTH "width" 12 (8 Number)  HEIGHT "height" 20 (8 Number)  DEPTH "depth" 28 (8 Number)
        LAYERS "array" 36 (8 Number)
    }
    register { KIND "reg_kind" 4 (2 Word(words::REGISTER))  NUMBER "reg_num" 6 (2 Number) }
    sampler {
        TYPE "type" 4 (2 TYPES)  COORD "coord" 6 (1 Word(words::COORDINATES))  FILTER "filter" 7 (1 Word(words::FILTER))
        ADDRESSING "addressing" 8 (1 Word(words::ADDRESSING))
    }
    string { TEXT "string" 4 (4 Data) }
    vector { ELEMENTS "elements" 4 (4 Operands) }
}

pub(super) const OPERANDS: Slot = Slot::new("operands", 8, 4, Operands);

/// An instruction's properties with their offsets, in the order that its mnemonic has them.
macro_rules! format_of {
    ($($property:ident $at:literal),*) => { &[Slot::of(Opcode, 4), $(Slot::of($property, $at),)* OPERANDS] };
}

macro_rules! kinds {
    ($($kind:ident $number:literal $name:literal $slots:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) enum Kind {
            $($kind,)*
        }

        impl Kind {
            pub(super) const ALL: &[Self] = &[$(Self::$kind),*];

            pub(super) const fn number(self) -> u16 {
                [$($number),*][self as usize]
            }

            /// The numbers run from 0x1000, 0x2000 and 0x3000, fewer than 32 from each.
            #[inline(always)]
            pub(super) fn of(number: u16) -> Option<Self> {
                const fn index(number: u16) -> usize {
                    (number >> 7 & 0x60 | number & 0x1f) as usize
                }
                static KINDS: [Option<Kind>; 128] = {
                    let mut kinds = [None; 128];
                    $(kinds[index($number)] = Some(Kind::$kind);)*
                    kinds
                };
                KINDS[index(number)].filter(|_| number & !0x301f == 0)
            }

            #[inline(always)]
            pub(super) fn layout(self) -> &'static Layout {
                const SLOTS: &[&[Slot]] = &[$($slots),*];
                const LAYOUTS: &[Layout] = &[$(Layout::new($name, SLOTS[Kind::$kind as usize])),*];
                &LAYOUTS[self as usize]
            }
        }
    };
}

kinds! {
    BlockEnd 0x1000 "arg_block_end" &[];
    BlockStart 0x1001 "arg_block_start" &[];
    Comment 0x1002 "comment" named::SLOTS;
    Control 0x1003 "control" control::SLOTS;
    Extension 0x1004 "extension" named::SLOTS;
    Fbarrier 0x1005 "fbarrier" fbarrier::SLOTS;
    Function 0x1006 "function" executable::SLOTS;
    IndirectFunction 0x1007 "indirect_function" executable::SLOTS;
    Kernel 0x1008 "kernel" executable::SLOTS;
    Label 0x1009 "label" named::SLOTS;
    Loc 0x100a "loc" loc::SLOTS;
    Module 0x100b "module" module::SLOTS;
    Pragma 0x100c "pragma" pragma::SLOTS;
    Signature 0x100d "signature" executable::SLOTS;
    Variable 0x100e "variable" variable::SLOTS;

    Addr 0x2000 "addr" format_of![Segment 12, Type 6];
    Atomic 0x2001 "atomic" format_of![Operation 15, Segment 12, MemoryOrder 13, MemoryScope 14, EquivClass 16, Type 6];
    Basic 0x2002 "basic" format_of![Type 6];
    Br 0x2003 "br" format_of![Width 12, Type 6];
    Cmp 0x2004 "cmp" format_of![Compare 15, Ftz 14, Pack 16, Type 6, SourceType 12];
    Cvt 0x2005 "cvt" format_of![Ftz 14, Round 15, Type 6, SourceType 12];
    Image 0x2006 "image" format_of![Geometry 16, EquivClass 17, Type 6, ImageType 12, CoordType 14];
    Lane 0x2007 "lane" format_of![Width 14, Type 6, SourceType 12];
    Mem 0x2008 "mem" format_of![Segment 12, Align 13, Const 16, EquivClass 14, Width 15, Type 6];
    MemFence 0x2009 "mem_fence" format_of![MemoryOrder 12, MemoryScope 13, GroupScope 14, ImageScope 15, Type 6];
    // The manual lists `pack` before `round`. The header that ships with every toolchain has them this way.
    Mod 0x200a "mod" format_of![Ftz 12, Round 13, Pack 14, Type 6];
    QueryImage 0x200b "query_image" format_of![Geometry 14, ImageQuery 15, Type 6, ImageType 12];
    QuerySampler 0x200c "query_sampler" format_of![SamplerQuery 12, Type 6];
    Queue 0x200d "queue" format_of![Segment 12, MemoryOrder 13, Type 6];
    Seg 0x200e "seg" format_of![Segment 12, Type 6];
    SegCvt 0x200f "seg_cvt" format_of![Segment 14, Nonull 15, Type 6, SourceType 12];
    Signal 0x2010 "signal" format_of![Operation 15, MemoryOrder 14, Type 6, SignalType 12];
    WithSource 0x2011 "source_type" format_of![Type 6, SourceType 12];

    Address 0x3000 "address" address::SLOTS;
    AlignRequest 0x3001 "align" align::SLOTS;
    CodeList 0x3002 "code_list" code_list::SLOTS;
    CodeRef 0x3003 "code_ref" code_ref::SLOTS;
    Constant 0x3004 "constant_bytes" constant::SLOTS;
    ConstantImage 0x3006 "constant_image" image::SLOTS;
    ConstantList 0x3007 "constant_operand_list" constant_list::SLOTS;
    ConstantSampler 0x3008 "constant_sampler" sampler::SLOTS;
    Vector 0x3009 "operand_list" vector::SLOTS;
    Register 0x300a "register" register::SLOTS;
    Text 0x300b "string" string::SLOTS;
    Wavesize 0x300c "wavesize" &[];
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        self.layout().name
    }

    pub(super) fn is_directive(self) -> bool {
        self < Self::Addr
    }

    pub(super) fn is_instruction(self) -> bool {
        !self.is_directive() && !self.is_operand()
    }

    pub(super) fn is_operand(self) -> bool {
        self >= Self::Address
    }

    pub(super) fn is_function(self) -> bool {
        matches!(self, Self::Function | Self::IndirectFunction)
    }

    pub(super) fn is_executable(self) -> bool {
        self.is_function() || matches!(self, Self::Kernel | Self::Signature)
    }

    pub(super) fn has_name(self) -> bool {
        self.is_executable()
            || matches!(self, Self::Extension | Self::Fbarrier | Self::Label | Self::Module | Self::Variable)
    }
}
