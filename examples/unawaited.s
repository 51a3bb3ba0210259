// A kernel for gfx90a with one mistake, which assembles and loads: it does not wait for its second load.
  .text
  .protected fill
  .globl fill
  .p2align 8
  .type fill,@function
fill:
  s_load_dwordx2 s[2:3], s[0:1], 0x0
  v_lshlrev_b32 v0, 2, v0
  s_waitcnt lgkmcnt(0)
  s_load_dword s4, s[0:1], 0x8
  v_mov_b32 v1, s4
  global_store_dword v0, v1, s[2:3]
  s_endpgm
  .size fill, .-fill

  .rodata
  .p2align 6
  .amdhsa_kernel fill
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size 12
    .amdhsa_next_free_vgpr 2
    .amdhsa_next_free_sgpr 5
    .amdhsa_accum_offset 4
  .end_amdhsa_kernel

  .amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: fill
    .symbol: fill.kd
    .kernarg_segment_size: 12
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .sgpr_count: 11
    .vgpr_count: 2
    .max_flat_workgroup_size: 256
    .args:
      - {.name: out, .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}
      - {.name: value, .offset: 8, .size: 4, .value_kind: by_value}
...
  .end_amdgpu_metadata
