#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| hsa_loader_fuzz::targets::triton(input));
