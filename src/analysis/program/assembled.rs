//! Runs kernels that are written by hand, for what compilers do not emit. The expected addresses follow from AMD's ISA
//! guides.

use amdgpu_isa::wave::{AccessKind, Dispatch, Interpreter, Space, Stop, WaveId};
use test_support::tools::assemble;

use crate::CodeObject;

const OUT: u64 = 0x7000_0000_0000;

#[derive(Debug, Default)]
struct Ran {
    /// The number of lanes, the offsets from `OUT` or in LDS of the first and the last byte, and whether it is confirmed.
    touched: Vec<(u32, i64, i64, bool)>,
    kinds: Vec<(Space, AccessKind)>,
    origins: Vec<Vec<u32>>,
    stop: Option<Stop>,
}

/// One wave of 32 work-items. `s[4:5]` is `OUT`, `s6` is 7, `s7` is unknown, `v0` is the work-item, and `v1` is four
/// times that.
#[track_caller]
fn run(processor: &str, code: &str) -> Ran {
    let extra = match processor {
        "gfx90a" | "gfx942" | "gfx950" => ".amdhsa_accum_offset 16",
        "gfx900" => "",
        _ => ".amdhsa_wavefront_size32 1",
    };
    let source = format!(
        ".globl k\n.protected k\n.p2align 8\n.type k,@function\nk:\ns_load_dwordx4 s[4:7], s[0:1], 0\nv_lshlrev_b32 v1, 2, v0\n{}\n\
         s_endpgm\n.rodata\n.p2align 6\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 16\n.amdhsa_next_free_sgpr 32\n\
         .amdhsa_user_sgpr_kernarg_segment_ptr 1\n{extra}\n.end_amdhsa_kernel\n",
        code.replace("; ", "\n")
    );
    let bytes = assemble(&source, processor).unwrap_or_else(|error| panic!("{error}"));
    let object = CodeObject::parse(&bytes).unwrap();
    let kernel = object.kernel_at(0);
    let (mut program, code) = (kernel.program().unwrap(), kernel.program_code());
    let kernarg = &[&OUT.to_le_bytes()[..], &7_u32.to_le_bytes()].concat();
    let size = [32, 1, 1];
    let dispatch =
        Dispatch { grid: size, workgroup: size, lds_bytes: 0, kernarg, unknown_kernarg: &[], steps: 500 };
    let (mut interpreter, mut ran, mut last_lanes) = (Interpreter::default(), Ran::default(), Vec::new());
    let stop = interpreter.run(&mut program, code, &dispatch, WaveId::default(), &mut |access| {
        let offset =
            |address: u64| address.wrapping_sub(if access.space == Space::Lds { 0 } else { OUT }) as i64;
        let last = offset(access.highest) + i64::from(access.bytes) - 1;
        ran.touched.push((access.lanes.count_ones(), offset(access.lowest), last, true));
        ran.kinds.push((access.space, access.kind));
        ran.origins.push(access.origins().collect());
        last_lanes.push((access.at, access.lanes.ilog2(), access.address(access.lanes.ilog2())));
    });
    for (touched, (at, lane, address)) in ran.touched.iter_mut().zip(last_lanes) {
        touched.3 = interpreter.confirm(&mut program, code, &dispatch, WaveId::default(), at, lane, address);
    }
    Ran { stop: Some(stop), ..ran }
}

#[track_caller]
fn touches(processor: &str, code: &str, expected: &[(u32, i64, i64)]) {
    let expected: Vec<_> = expected.iter().map(|&(lanes, first, last)| (lanes, first, last, true)).collect();
    assert_eq!(run(processor, code).touched, expected, "{processor}: {code}");
}

const STORE: &str = "global_store_dword v1, v0, s[4:5]";
const ALL: (u32, i64, i64) = (32, 0, 127);

#[test]
#[ignore = "needs LLVM"]
fn each_kind_of_instruction_has_its_address_and_size() {
    touches("gfx900", "global_load_dwordx3 v[2:4], v1, s[4:5] offset:-8", &[(32, -8, 127)]);
    touches("gfx1100", "global_store_d16_hi_b8 v1, v0, s[4:5] offset:3", &[(32, 3, 127)]);
    touches("gfx942", "s_mov_b32 m0, 0; global_load_lds_dword v1, s[4:5] offset:4", &[(32, 4, 131)]);
    touches(
        "gfx90a",
        "v_mov_b32 v2, s4; v_mov_b32 v3, s5; flat_atomic_add_x2 v[2:3], v[0:1] offset:8",
        &[(32, 8, 15)],
    );
    // A vector offset is not signed, and a scalar load may have been widened.
    touches("gfx1201", "v_mov_b32 v2, -4; global_load_b32 v3, v2, s[4:5]", &[(32, 0xffff_fffc, 0xffff_ffff)]);
    touches("gfx900", "s_movk_i32 s8, 64; s_load_dwordx16 s[16:31], s[4:5], s8 offset:4", &[(1, 68, 71)]);
    touches("gfx1201", "s_load_u16 s8, s[4:5], 6", &[(1, 6, 7)]);
    touches("gfx1250", "global_load_b64 v[2:3], v0, s[4:5] scale_offset", &[(32, 0, 255)]);
    touches("gfx900", "ds_write2st64_b32 v1, v0, v0 offset0:1 offset1:2", &[(32, 256, 383), (32, 512, 639)]);
    touches("gfx1100", "ds_load_2addr_b64 v[2:5], v1 offset1:3", &[(32, 0, 131), (32, 24, 155)]);
    let in_lds = "s_mov_b64 s[8:9], src_shared_base; v_mov_b32 v2, s9; flat_store_dword v[1:2], v0 offset:8";
    touches("gfx900", in_lds, &[(32, 8, 135)]);
    // These touch no memory of the program's, or cannot fault.
    touches(
        "gfx900",
        "ds_bpermute_b32 v2, v1, v0; ds_write_b32 v1, v0 gds; global_load_dword v2, v1, s[0:1]",
        &[],
    );
    touches("gfx1250", "global_prefetch_b8 v1, s[4:5]; s_prefetch_data s[4:5], 0, null, 1", &[]);
    let atomics =
        "global_atomic_add_f32 v1, v0, s[4:5]; global_atomic_smax v1, v0, s[4:5]; ds_add_u32 v1, v0";
    assert_eq!(
        run("gfx90a", atomics).kinds,
        [
            (Space::Global, AccessKind::FloatAtomic),
            (Space::Global, AccessKind::Atomic),
            (Space::Lds, AccessKind::Atomic)
        ]
    );
}

#[test]
#[ignore = "needs LLVM"]
fn a_buffer_shows_only_what_its_range_check_lets_through() {
    let with = |high: u32, records: u32, flags: u32, access: &str| {
        format!(
            "s_mov_b32 s8, s4; s_or_b32 s9, s5, {high:#x}; s_mov_b32 s10, {records:#x}; s_mov_b32 s11, {flags:#x}; {access}"
        )
    };
    let load = "buffer_load_dword v2, v1, s[8:11], 8 offen offset:4";
    for (processor, flags) in [("gfx942", 0x2_0000), ("gfx1030", 0x3101_4000), ("gfx1100", 0x3100_4000)] {
        touches(processor, &with(0, !0, flags, load), &[(32, 12, 139)]);
        touches(processor, &with(0, 50, flags, load), &[(9, 12, 47)]);
        touches(processor, &with(0, 0, flags, load), &[]);
        // It is not bound, is swizzled, or adds the lane's number.
        touches(processor, &with(0, !0, flags & 0x3100_0000, load), &[]);
        touches(processor, &with(1 << 31, !0, flags, load), &[]);
        touches(processor, &with(0, !0, flags | 1 << 23, load), &[]);
        // Tensile switches a lane off with such an offset.
        touches(processor, &with(0, 1 << 31, flags, &format!("v_mov_b32 v1, -1; {load}")), &[]);
        touches(processor, &with(0, 64, 0, "s_buffer_load_dword s12, s[8:11], 60"), &[(1, 60, 63)]);
        touches(processor, &with(0, 64, 0, "s_buffer_load_dword s12, s[8:11], 64"), &[]);
    }
    let indexed = "buffer_store_dword v0, v0, s[8:11], 0 idxen offset:4";
    touches("gfx942", &with(16 << 16, 10, 0x2_0000, indexed), &[(10, 4, 151)]);
    touches(
        "gfx1201",
        &with(0, 64, 0x3000_4000, "buffer_load_b64 v[2:3], v1, s[8:11], null offen"),
        &[(15, 0, 63)],
    );
}

#[test]
#[ignore = "needs LLVM"]
fn only_lanes_that_are_certainly_on_count() {
    touches("gfx900", &format!("v_cmpx_gt_u32 vcc, s6, v0; {STORE}"), &[(7, 0, 27)]);
    touches("gfx1100", &format!("v_cmpx_le_u32 s6, v0; {STORE}"), &[(25, 28, 127)]);
    touches("gfx900", &format!("v_cmpx_gt_u32 vcc, s7, v0; {STORE}"), &[]);
    touches("gfx900", &format!("s_mov_b64 exec, -1; v_mov_b32 v1, 0; {STORE}"), &[(32, 0, 3)]);
    let either = "v_cmp_gt_u32 vcc, s7, v0; v_cmp_gt_u32 s[8:9], s6, v0; s_or_b64 exec, vcc, s[8:9]";
    touches("gfx900", &format!("{either}; {STORE}"), &[(7, 0, 27)]);
    // A lane that may have been on has either value.
    touches("gfx900", &format!("{either}; v_mov_b32 v1, 0; s_mov_b64 exec, -1; {STORE}"), &[(7, 0, 3)]);
}

#[test]
#[ignore = "needs LLVM"]
fn a_branch_on_data_proves_only_what_comes_after_both_ways() {
    let unless = |skipped: &str| format!("s_cmp_eq_u32 s7, 0; s_cbranch_scc1 1f; {skipped}; 1:; {STORE}");
    touches("gfx900", &unless("s_load_dword s8, s[4:5], 0x400"), &[ALL]);
    touches("gfx900", &unless("2:; s_add_u32 s7, s7, 1; s_cbranch_scc0 2b"), &[ALL]);
    for change in ["s_mov_b32 s4, 0", "v_mov_b32 v1, 0", "s_mov_b64 exec, 0", "v_movreld_b32 v9, 0"] {
        touches("gfx1030", &unless(change), &[]);
    }
    for leaves in ["s_endpgm", "s_trap 2", "s_swappc_b64 s[30:31], s[8:9]", "s_sethalt 1", ".long 0xffffffff"]
    {
        let ran = run("gfx900", &unless(leaves));
        assert_eq!((ran.touched, ran.stop), (vec![], Some(Stop::UnknownBranch)), "{leaves}");
    }
    assert_eq!(run("gfx900", "1:; s_branch 1b").stop, Some(Stop::Budget));
    assert_eq!(run("gfx900", &format!("s_trap 2; {STORE}")).stop, Some(Stop::Trap));
}

#[test]
#[ignore = "needs LLVM"]
fn what_is_not_modelled_is_unknown() {
    for (processor, code) in [
        ("gfx900", "v_mov_b32_dpp v1, v1 row_shr:1"),
        ("gfx900", "v_add_u32 v1, v1, v1 clamp"),
        ("gfx900", "v_swap_b32 v2, v1"),
        ("gfx900", "ds_read_b32 v1, v2"),
        ("gfx900", "s_set_gpr_idx_on s6, gpr_idx(DST); v_mov_b32 v2, 0"),
        ("gfx900", "s_setvskip 1, 0"),
        ("gfx900", "s_memtime s[4:5]"),
        ("gfx900", "v_mov_b32 v2, 0; global_store_dword v2, v0, s[0:1]"),
        ("gfx90a", "v_mfma_f32_4x4x1f32 v[0:3], v4, v5, 0"),
        ("gfx90a", "v_mov_b32 v2, 0; global_load_short_d16 v1, v2, s[0:1] offset:8"),
        ("gfx942", "v_mov_b32 v2, v1; v_mov_b32 v3, 0; v_lshl_add_u64 v[0:1], v[2:3], 5, 0"),
        ("gfx950", "v_permlane32_swap_b32 v2, v1"),
        ("gfx1030", "s_round_mode 1; v_cvt_f32_u32 v1, v1; v_cvt_u32_f32 v1, v1"),
        ("gfx1030", "v_mul_f32 v1, 1, 1.0"),
        ("gfx1100", "s_movreld_b32 s2, 0"),
        ("gfx1100", "v_dual_max_f32 v1, v0, v0 :: v_dual_mov_b32 v2, v1"),
        ("gfx1250", "s_set_vgpr_msb 1"),
    ] {
        touches(processor, &format!("{code}; {STORE}"), &[]);
    }
}

#[test]
#[ignore = "needs LLVM"]
fn the_address_of_the_code_serves_only_to_find_a_function() {
    for used in [
        "s_sub_u32 s8, s4, s8; v_mov_b32 v1, s8",
        "v_sub_u32 v1, s8, v1",
        "v_writelane_b32 v2, s8, 1; v_readlane_b32 s10, v2, 1; v_mov_b32 v1, s10",
        "s_cmp_eq_u64 s[8:9], s[4:5]; s_cselect_b32 s8, 0, 4; v_mov_b32 v1, s8",
        "v_mov_b32 v2, s8; v_cmpx_ne_u32 vcc, s4, v2",
        "s_sub_u32 s8, s4, s8; s_cbranch_scc0 1f; s_mov_b32 s4, 0; 1:",
    ] {
        touches("gfx900", &format!("s_getpc_b64 s[8:9]; {used}; {STORE}"), &[]);
    }
    let beside = "v_writelane_b32 v2, s8, 1; v_writelane_b32 v2, s4, 2; v_readlane_b32 s4, v2, 2";
    touches("gfx900", &format!("s_getpc_b64 s[8:9]; {beside}; {STORE}"), &[ALL]);
    let call =
        "s_getpc_b64 s[8:9]; s_add_u32 s8, s8, 16; s_addc_u32 s9, s9, 0; s_swappc_b64 s[30:31], s[8:9]";
    touches("gfx900", &format!("{call}; s_endpgm; {STORE}"), &[ALL]);
}

#[test]
#[ignore = "needs LLVM"]
fn parts_of_registers_and_of_pairs_are_followed() {
    for (processor, code, expected) in [
        ("gfx1100", "v_dual_mov_b32 v2, v1 :: v_dual_mov_b32 v1, v2; v_mov_b32 v1, v2", ALL),
        ("gfx1100", "v_mov_b32 v2, 0; v_dual_mov_b32 v2, v1 :: v_dual_add_nc_u32 v1, v2, v0", (32, 0, 34)),
        (
            "gfx900",
            "v_mov_b32_sdwa v1, v0 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_0",
            (32, 0, 0x1f7f),
        ),
        (
            "gfx900",
            "v_mov_b32 v2, s7; v_mov_b32_sdwa v2, v1 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE; v_lshrrev_b32 v1, 16, v2",
            ALL,
        ),
        (
            "gfx1100",
            "v_mov_b32 v2, 0; global_load_d16_hi_b16 v3, v2, s[0:1] offset:8; v_lshrrev_b32 v1, 16, v3",
            (32, 7, 10),
        ),
        ("gfx900", "v_mov_b32 v2, v1; v_mad_u64_u32 v[1:2], vcc, s6, v0, v[2:3]", (32, 0, 344)),
        (
            "gfx900",
            "v_writelane_b32 v2, s6, 40; v_writelane_b32 v2, s7, 41; v_readlane_b32 s8, v2, 40; v_mov_b32 v1, s8",
            (32, 7, 10),
        ),
        ("gfx900", "v_cmpx_le_u32 vcc, s6, v0; v_readfirstlane_b32 s8, v1; v_mov_b32 v1, s8", (25, 28, 31)),
        (
            "gfx900",
            "s_mov_b32 s8, 0x55555555; v_mbcnt_lo_u32_b32 v1, s8, 0; v_mbcnt_hi_u32_b32 v1, -1, v1",
            (32, 0, 19),
        ),
        ("gfx900", "v_mov_b32 v2, 0x4d40; v_cvt_f32_f16 v2, v2; v_cvt_u32_f32 v1, v2", (32, 21, 24)),
        ("gfx900", "v_cvt_f64_u32 v[2:3], v0; v_cmpx_gt_f64 vcc, 4.0, v[2:3]", (4, 0, 15)),
        (
            "gfx1250",
            "v_dual_add_f64 v[2:3], v[4:5], v[6:7] :: v_dual_mov_b32 v8, v3; v_lshlrev_b32 v1, 2, v0",
            ALL,
        ),
        ("gfx1201", "s_bfe_u32 s8, ttmp8, 0x50019; v_add_nc_u32 v1, s8, v1", ALL),
        ("gfx942", "v_accvgpr_write_b32 a3, v1; v_mov_b32 v1, s7; v_accvgpr_read_b32 v1, a3", ALL),
        (
            "gfx942",
            "scratch_store_dword off, v1, off offset:8; v_mov_b32 v1, s7; scratch_load_dword v1, off, off offset:8",
            ALL,
        ),
    ] {
        touches(processor, &format!("{code}; {STORE}"), &[expected]);
    }
    // A store that may have gone there.
    for store in [
        "scratch_store_dword v2, v0, off",
        "flat_store_dword v[2:3], v0",
        "scratch_store_byte off, v2, off offset:9",
    ] {
        let code = format!(
            "scratch_store_dword off, v1, off offset:8; {store}; scratch_load_dword v1, off, off offset:8"
        );
        touches("gfx942", &format!("{code}; {STORE}"), &[]);
    }
}

#[test]
#[ignore = "needs LLVM"]
fn an_address_that_rests_on_a_reciprocals_last_bit_is_not_confirmed() {
    let divided = |number: u32| {
        format!(
            "v_cvt_f32_u32 v2, s6; v_rcp_iflag_f32 v2, v2; v_mul_f32 v2, {number}.0, v2; v_cvt_u32_f32 v1, v2; {STORE}"
        )
    };
    assert_eq!(run("gfx900", &divided(700)).touched, [(32, 100, 103, false)]);
    assert_eq!(run("gfx900", &divided(703)).touched, [(32, 100, 103, true)]);
}

#[test]
#[ignore = "needs LLVM"]
fn an_access_names_the_arguments_that_went_into_it() {
    let ran = run("gfx900", &format!("{STORE}; v_mul_lo_u32 v1, s6, v1; {STORE}"));
    assert_eq!(ran.origins, [vec![0], vec![0, 8]]);
}
