//! The descriptor's layout, from the AMDGPU guide's "Kernel Descriptor" tables.
//!
//! A bit that no settable field covers on a generation is reserved there.

use crate::target::Generation::{self, *};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Field {
    pub(crate) name: &'static str,
    bit: u32,
    width: u32,
    first: Generation,
    last: Generation,
    /// `false` for what the command processor fills in, which the file must leave at zero.
    settable: bool,
}

impl Field {
    pub(crate) const fn exists_on(&self, generation: Generation) -> bool {
        self.first as u8 <= generation as u8 && generation as u8 <= self.last as u8
    }

    /// The first byte that holds part of the field.
    pub(crate) fn byte(&self) -> u32 {
        self.bit / 8
    }

    pub(super) fn covers(&self, bit: u32) -> bool {
        (self.bit..self.bit + self.width).contains(&bit)
    }

    const fn mask(&self) -> u64 {
        u64::MAX >> (64 - self.width)
    }

    #[inline]
    pub(super) fn read(&self, words: &[u64; 8]) -> u64 {
        words[self.bit as usize / 64] >> (self.bit % 64) & self.mask()
    }
}

/// Each row: a constant for the fields that checks read, the name, the first bit, the width, the generations.
macro_rules! fields {
    ($($($constant:ident)? $name:literal $bit:expr, $width:literal, $first:ident..=$last:ident, $settable:ident;)*) => {
        pub(super) const ALL: &[Field] = &[$(fields!(@row $name, $bit, $width, $first, $last, $settable)),*];
        $(fields!(@constant $($constant)? = fields!(@row $name, $bit, $width, $first, $last, $settable));)*
    };
    (@row $name:literal, $bit:expr, $width:literal, $first:ident, $last:ident, $settable:ident) => {
        Field { name: $name, bit: $bit, width: $width, first: $first, last: $last, settable: $settable }
    };
    (@constant $constant:ident = $field:expr) => { pub(crate) const $constant: Field = $field; };
    (@constant = $field:expr) => {};
}

const RSRC3: u32 = 352;
const RSRC1: u32 = 384;
const RSRC2: u32 = 416;
const PROPERTIES: u32 = 448;
const FREE: bool = true;
const ZERO: bool = false;

fields! {
    LDS_SIZE          "group_segment_fixed_size"           0,               32, Gfx6..=Gfx13,    FREE;
    SCRATCH_SIZE      "private_segment_fixed_size"         32,              32, Gfx6..=Gfx13,    FREE;
    KERNARG_SIZE      "kernarg_size"                       64,              32, Gfx6..=Gfx13,    FREE;
    ENTRY_OFFSET      "kernel_code_entry_byte_offset"      128,             64, Gfx6..=Gfx13,    FREE;

    ACCUM_OFFSET      "accum_offset"                       RSRC3,            6, Gfx90a..=Gfx94,  FREE;
    TG_SPLIT          "tg_split"                           RSRC3 + 16,       1, Gfx90a..=Gfx94,  FREE;
    SHARED_VGPRS      "shared_vgpr_count"                  RSRC3,            4, Gfx101..=Gfx11,  FREE;
                      "inst_pref_size"                     RSRC3 + 4,        6, Gfx11..=Gfx11,   FREE;
                      "trap_on_start"                      RSRC3 + 10,       1, Gfx11..=Gfx11,   ZERO;
                      "trap_on_end"                        RSRC3 + 11,       1, Gfx11..=Gfx11,   ZERO;
                      "inst_pref_size"                     RSRC3 + 4,        8, Gfx12..=Gfx13,   FREE;
                      "glg_en"                             RSRC3 + 13,       1, Gfx12..=Gfx13,   FREE;
    NAMED_BARRIERS    "named_bar_cnt"                      RSRC3 + 14,       3, Gfx125..=Gfx13,  FREE;
    DYNAMIC_VGPRS_125 "enable_dynamic_vgpr"                RSRC3 + 17,       1, Gfx125..=Gfx13,  FREE;
                      "tcp_split"                          RSRC3 + 18,       3, Gfx125..=Gfx13,  FREE;
                      "enable_didt_throttle"               RSRC3 + 21,       1, Gfx125..=Gfx13,  FREE;
                      "image_op"                           RSRC3 + 31,       1, Gfx11..=Gfx13,   FREE;

    VGPR_BLOCKS       "granulated_workitem_vgpr_count"     RSRC1,            6, Gfx6..=Gfx13,    FREE;
    // Reserved from gfx10 on, but compilers set it and the GPU ignores it.
    SGPR_BLOCKS       "granulated_wavefront_sgpr_count"    RSRC1 + 6,        4, Gfx6..=Gfx13,    FREE;
                      "priority"                           RSRC1 + 10,       2, Gfx6..=Gfx13,    ZERO;
    ROUNDING_32       "float_round_mode_32"                RSRC1 + 12,       2, Gfx6..=Gfx13,    FREE;
    ROUNDING_16_64    "float_round_mode_16_64"             RSRC1 + 14,       2, Gfx6..=Gfx13,    FREE;
                      "float_denorm_mode_32"               RSRC1 + 16,       2, Gfx6..=Gfx13,    FREE;
                      "float_denorm_mode_16_64"            RSRC1 + 18,       2, Gfx6..=Gfx13,    FREE;
                      "priv"                               RSRC1 + 20,       1, Gfx6..=Gfx13,    ZERO;
                      "enable_dx10_clamp"                  RSRC1 + 21,       1, Gfx6..=Gfx11,    FREE;
                      "wg_rr_en"                           RSRC1 + 21,       1, Gfx12..=Gfx13,   FREE;
                      "debug_mode"                         RSRC1 + 22,       1, Gfx6..=Gfx13,    ZERO;
                      "enable_ieee_mode"                   RSRC1 + 23,       1, Gfx6..=Gfx11,    FREE;
                      "disable_perf"                       RSRC1 + 23,       1, Gfx12..=Gfx13,   ZERO;
                      "bulky"                              RSRC1 + 24,       1, Gfx6..=Gfx13,    ZERO;
                      "cdbg_user"                          RSRC1 + 25,       1, Gfx6..=Gfx13,    ZERO;
                      "fp16_ovfl"                          RSRC1 + 26,       1, Gfx9..=Gfx13,    FREE;
                      "flat_scratch_is_nv"                 RSRC1 + 27,       1, Gfx125..=Gfx13,  FREE;
    WGP_MODE          "wgp_mode"                           RSRC1 + 29,       1, Gfx101..=Gfx13,  FREE;
                      "mem_ordered"                        RSRC1 + 30,       1, Gfx101..=Gfx13,  FREE;
                      "fwd_progress"                       RSRC1 + 31,       1, Gfx101..=Gfx13,  FREE;

    SCRATCH_ENABLED   "enable_private_segment"             RSRC2,            1, Gfx6..=Gfx13,    FREE;
    USER_SGPRS        "user_sgpr_count"                    RSRC2 + 1,        5, Gfx6..=Gfx12,    FREE;
    USER_SGPRS_125    "user_sgpr_count"                    RSRC2 + 1,        6, Gfx125..=Gfx13,  FREE;
                      "enable_trap_handler"                RSRC2 + 6,        1, Gfx6..=Gfx11,    ZERO;
    DYNAMIC_VGPRS     "enable_dynamic_vgpr"                RSRC2 + 6,        1, Gfx12..=Gfx12,   FREE;
    WORKGROUP_ID_X    "enable_sgpr_workgroup_id_x"         RSRC2 + 7,        1, Gfx6..=Gfx13,    FREE;
    WORKGROUP_ID_Y    "enable_sgpr_workgroup_id_y"         RSRC2 + 8,        1, Gfx6..=Gfx13,    FREE;
    WORKGROUP_ID_Z    "enable_sgpr_workgroup_id_z"         RSRC2 + 9,        1, Gfx6..=Gfx13,    FREE;
    WORKGROUP_INFO    "enable_sgpr_workgroup_info"         RSRC2 + 10,       1, Gfx6..=Gfx13,    FREE;
    WORKITEM_ID       "enable_vgpr_workitem_id"            RSRC2 + 11,       2, Gfx6..=Gfx13,    FREE;
                      "enable_exception_address_watch"     RSRC2 + 13,       1, Gfx6..=Gfx13,    ZERO;
                      "enable_exception_memory"            RSRC2 + 14,       1, Gfx6..=Gfx13,    ZERO;
                      "granulated_lds_size"                RSRC2 + 15,       9, Gfx6..=Gfx13,    ZERO;
                      "enable_exceptions"                  RSRC2 + 24,       7, Gfx6..=Gfx13,    FREE;

    // These two pairs of rows leave out the generations with architected flat scratch.
    SEGMENT_BUFFER    "enable_sgpr_private_segment_buffer" PROPERTIES,       1, Gfx6..=Gfx90a,   FREE;
                      "enable_sgpr_private_segment_buffer" PROPERTIES,       1, Gfx101..=Gfx103, FREE;
    FLAT_SCRATCH_INIT "enable_sgpr_flat_scratch_init"      PROPERTIES + 5,   1, Gfx6..=Gfx90a,   FREE;
                      "enable_sgpr_flat_scratch_init"      PROPERTIES + 5,   1, Gfx101..=Gfx103, FREE;
    DISPATCH_POINTER  "enable_sgpr_dispatch_ptr"           PROPERTIES + 1,   1, Gfx6..=Gfx13,    FREE;
    QUEUE_POINTER     "enable_sgpr_queue_ptr"              PROPERTIES + 2,   1, Gfx6..=Gfx13,    FREE;
    KERNARG_POINTER   "enable_sgpr_kernarg_segment_ptr"    PROPERTIES + 3,   1, Gfx6..=Gfx13,    FREE;
    DISPATCH_ID       "enable_sgpr_dispatch_id"            PROPERTIES + 4,   1, Gfx6..=Gfx13,    FREE;
    SCRATCH_SIZE_SGPR "enable_sgpr_private_segment_size"   PROPERTIES + 6,   1, Gfx6..=Gfx13,    FREE;
    WAVE32            "enable_wavefront_size32"            PROPERTIES + 10,  1, Gfx101..=Gfx13,  FREE;
    DYNAMIC_STACK     "uses_dynamic_stack"                 PROPERTIES + 11,  1, Gfx6..=Gfx13,    FREE;

    PRELOAD_LENGTH    "kernarg_preload_spec_length"        464,              7, Gfx90a..=Gfx94,  FREE;
    PRELOAD_OFFSET    "kernarg_preload_spec_offset"        471,              9, Gfx90a..=Gfx94,  FREE;
                      "kernarg_preload_spec_length"        464,              7, Gfx125..=Gfx125, FREE;
                      "kernarg_preload_spec_offset"        471,              9, Gfx125..=Gfx125, FREE;
}

/// For each generation, the bits that must be zero.
pub(super) static RESERVED: [[u64; 8]; Generation::COUNT] = {
    let mut reserved = [[u64::MAX; 8]; Generation::COUNT];
    let mut row = 0;
    while row < ALL.len() {
        let field = &ALL[row];
        let mut generation = field.first as usize;
        while field.settable && generation <= field.last as usize {
            reserved[generation][field.bit as usize / 64] &= !(field.mask() << (field.bit % 64));
            generation += 1;
        }
        row += 1;
    }
    reserved
};
