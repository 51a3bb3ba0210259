//! Occupancy against clang's own report.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::process::Command;

use hsa_loader::{CodeObject, Limiter};

use crate::support::object::{KD_LDS, KD_RSRC1, Object};
use crate::support::tools::run;

const KERNELS_PER_BUILD: usize = 200;

/// The processor, flags, and the most VGPRs, AGPRs and KiB of LDS to ask for.
const BUILDS: &[(&str, &str, u32, u32, u32)] = &[
    ("gfx600", "", 256, 0, 32),
    ("gfx700", "", 256, 0, 64),
    ("gfx802", "", 256, 0, 64),
    ("gfx803", "", 256, 0, 64),
    ("gfx900", "", 256, 0, 64),
    ("gfx906:xnack-", "", 256, 0, 64),
    ("gfx908", "", 256, 256, 64),
    ("gfx90a", "", 256, 256, 64),
    ("gfx942", "", 256, 256, 64),
    ("gfx950", "", 256, 256, 160),
    ("gfx1010", "", 256, 0, 64),
    ("gfx1010", "-mwavefrontsize64 -mcumode", 256, 0, 64),
    ("gfx1030", "", 256, 0, 64),
    ("gfx1030", "-mcumode", 256, 0, 64),
    ("gfx1030", "-mwavefrontsize64", 256, 0, 64),
    ("gfx1100", "", 256, 0, 64),
    ("gfx1100", "-mwavefrontsize64 -mcumode", 256, 0, 64),
    ("gfx1102", "", 256, 0, 64),
    ("gfx1102", "-mwavefrontsize64", 256, 0, 64),
    ("gfx1201", "-mcumode", 256, 0, 64),
    ("gfx1201", "-mwavefrontsize64", 256, 0, 64),
    ("gfx1250", "", 1024, 0, 320),
    ("gfx9-4-generic", "", 256, 256, 64),
    ("gfx11-generic", "", 256, 0, 64),
    ("gfx12-generic", "", 256, 0, 64),
];

/// Zero half of the time and small more often than large, so that each resource gets to be the limit.
fn amount(random: &mut fastrand::Rng, most: u32) -> u32 {
    let most = most >> random.u32(0..4);
    if random.bool() { 0 } else { random.u32(0..=most) }
}

fn kernel(random: &mut fastrand::Rng, index: usize, vgprs: u32, agprs: u32, lds_kib: u32) -> String {
    let size = match random.u32(0..3) {
        0 => random.u32(1..=1024),
        1 => 64 * random.u32(1..=16),
        _ => 32 << random.u32(0..6),
    };
    let attribute = match random.u32(0..8) {
        0 => String::new(),
        7 => format!("amdgpu_flat_work_group_size(1, {size}), amdgpu_waves_per_eu(1, {})", random.u32(1..=8)),
        1..4 => format!("reqd_work_group_size({size}, 1, 1)"),
        _ => format!("amdgpu_flat_work_group_size(1, {size})"),
    };
    let sgprs = if random.bool() { 0 } else { random.u32(40..=96) };
    let vgprs = amount(random, vgprs);
    let counts = [('v', if vgprs > 256 { 0 } else { vgprs }), ('a', amount(random, agprs)), ('s', sgprs)];
    let used = counts.into_iter().filter(|(_, count)| *count > 0);
    let mut body: String =
        used.map(|(bank, count)| format!("__asm volatile(\"\" ::: \"{bank}{}\");", count - 1)).collect();
    // Clang has no names for the registers past 256, so values that are alive together take them.
    if vgprs > 256 {
        let values = 0..vgprs / 16;
        body.extend(values.clone().map(|n| format!("int16 r{n}; __asm volatile(\"\" : \"=v\"(r{n}));")));
        body.extend(values.map(|n| format!("__asm volatile(\"\" :: \"v\"(r{n}));")));
    }
    let lds = amount(random, lds_kib * 1024) >> random.u32(0..3);
    if lds > 0 {
        body += &format!("local char tile[{lds}]; __asm volatile(\"\" :: \"s\"(tile));");
    }
    format!("kernel __attribute__(({attribute})) void k{index}() {{ {body} }}")
}

/// The linked object, and the occupancy that clang reports for each kernel.
fn compile(code: &str, processor: &str, flags: &str) -> (Vec<u8>, HashMap<String, u32>) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in.cl"), code).unwrap();
    let line = format!(
        "--target=amdgcn-amd-amdhsa -mcpu={processor} {flags} -cl-std=CL2.0 -nogpulib -O1 -w \
         -fno-caret-diagnostics -Rpass-analysis=kernel-resource-usage -c in.cl"
    );
    let output =
        Command::new("clang-22").args(line.split_whitespace()).current_dir(&folder).output().unwrap();
    let remarks = String::from_utf8(output.stderr).unwrap();
    let errors: Vec<_> = remarks.lines().filter(|line| line.contains("error")).take(5).collect();
    assert!(output.status.success(), "{processor} {flags}: {errors:#?}");
    run(Command::new("ld.lld-22").args(["-shared", "in.o", "-o", "out"]).current_dir(&folder));
    let values = |label| remarks.split(label).skip(1).map(|rest| rest.split_whitespace().next().unwrap());
    let waves = values("Occupancy [waves/SIMD]:").map(|waves| waves.parse().unwrap());
    (
        fs::read(folder.path().join("out")).unwrap(),
        values("Function Name:").map(String::from).zip(waves).collect(),
    )
}

#[test]
#[ignore = "needs clang 22"]
fn equals_what_clang_reports() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut mismatches, mut limiters) = (Vec::new(), BTreeSet::new());
    for &(processor, flags, vgprs, agprs, lds_kib) in BUILDS {
        let sources: Vec<_> =
            (0..KERNELS_PER_BUILD).map(|index| kernel(&mut random, index, vgprs, agprs, lds_kib)).collect();
        let (bytes, reported) = compile(&sources.join("\n"), processor, flags);
        let object = CodeObject::parse(&bytes).unwrap();
        for (index, source) in sources.iter().enumerate() {
            let name = format!("k{index}");
            let occupancy = object.kernel(&name).unwrap().occupancy().unwrap();
            limiters.insert(occupancy.limiter().to_string());
            if occupancy.waves_per_simd() != reported[&name] {
                mismatches
                    .push(format!("{processor} {flags}: {occupancy:?}, not {}: {source}", reported[&name]));
            }
        }
    }
    assert!(mismatches.is_empty(), "{} differ:\n{}", mismatches.len(), mismatches.join("\n"));
    assert_eq!(Vec::from_iter(limiters), ["hardware", "lds", "sgprs", "vgprs", "workgroup"]);
}

fn occupancy_of_reverse(object: Object) -> (u32, Limiter) {
    let occupancy = CodeObject::parse(&object.0).unwrap().kernel("reverse").unwrap().occupancy().unwrap();
    (occupancy.waves_per_simd(), occupancy.limiter())
}

/// A gfx90a CU has 64 KiB of LDS and four SIMDs, each with 512 VGPRs and 8 slots. `reverse` is one wave.
#[test]
fn names_the_limiter() {
    assert_eq!(occupancy_of_reverse(Object::sample()), (8, Limiter::Hardware));
    assert_eq!(
        occupancy_of_reverse(Object::sample().in_descriptor("reverse", KD_LDS, 8192)),
        (2, Limiter::Lds)
    );
    let reserving_128 = Object::sample().descriptor_bits("reverse", KD_RSRC1, 0, 6, 15);
    assert_eq!(occupancy_of_reverse(reserving_128), (4, Limiter::Vgprs));
    assert_eq!(occupancy_of_reverse(Object::sample().set("1/.sgpr_count", 102)), (7, Limiter::Sgprs));
}

#[test]
fn absurd_counts_give_one_wave() {
    let object = Object::sample().in_descriptor("reverse", KD_LDS, u32::MAX.into());
    let keys = ["1/.vgpr_count", "1/.sgpr_count", "1/.max_flat_workgroup_size"];
    let object = keys.into_iter().fold(object, |object, key| object.set(key, u32::MAX));
    assert_eq!(occupancy_of_reverse(object), (1, Limiter::Lds));
}
