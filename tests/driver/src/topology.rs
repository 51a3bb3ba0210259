//! The driver's sysfs tree. Node 0 is the CPU, and each GPU follows it.

use crate::settings::{Gpu, GpuIndex, SETTINGS};
use crate::system::Errno;

pub(crate) const ROOT: &str = "/sys/devices/virtual/kfd/kfd/topology";
pub(crate) const MEMORY_BYTES: u64 = 8 << 30;
pub(crate) const FIRST_RENDER_MINOR: usize = 128;

const FIRST_GPU_ID: u32 = 4242;
const HEAP_SYSTEM: u64 = 0;
/// Device memory that the host can map: a large BAR.
const HEAP_PUBLIC_VRAM: u64 = 1;
/// Device memory that the host cannot map: a small BAR.
const HEAP_PRIVATE_VRAM: u64 = 2;
const LINK_PCIE: u64 = 2;
const LINK_ENABLED: u64 = 1;
/// Neither of 32 nor of 64 bits.
const LINK_NO_ATOMICS: u64 = 1 << 2 | 1 << 3;
const CACHE_GPU_DATA: u64 = 9;
const CAPABILITY_32_BIT_DOORBELL: u64 = 1 << 12;
const CAPABILITY_64_BIT_DOORBELL: u64 = 2 << 12;
const CAPABILITY_SRAMECC: u64 = 1 << 26;
const CAPABILITY_SVM: u64 = 1 << 27;
/// Without it, ROCr 6.4 and later do not close the driver when they shut down, and cannot start again.
const CAPABILITY_DEBUG_FIRMWARE: u64 = 1 << 29;
const VENDOR_AMD: u64 = 0x1002;
/// A PCI id that the thunk knows would override `gfx_target_version`.
const UNKNOWN_DEVICE: u64 = 0xffff;

/// The number by which ioctls name a GPU.
pub(crate) fn gpu_id(gpu: GpuIndex) -> u32 {
    FIRST_GPU_ID + gpu as u32
}

pub(crate) fn gpu_index(gpu_id: u32) -> Result<GpuIndex, Errno> {
    let index = gpu_id.wrapping_sub(FIRST_GPU_ID) as usize;
    if index < SETTINGS.gpus.len() { Ok(index) } else { Err(Errno::INVALID) }
}

/// The names in a folder, given its path below [`ROOT`].
pub(crate) fn folder(path: &str) -> Option<Vec<String>> {
    (SETTINGS.access.has_module() && path.trim_matches('/') == "nodes")
        .then(|| (0..=SETTINGS.gpus.len()).map(|node| node.to_string()).collect())
}

/// Whether a path below [`ROOT`] is of a GPU that the control group withholds. Such a file opens, but gives `EPERM`.
pub(crate) fn is_withheld(path: &str) -> bool {
    let index = || path.strip_prefix("/nodes/")?.split('/').next()?.parse::<usize>().ok()?.checked_sub(1);
    index().and_then(|index| SETTINGS.gpus.get(index)).is_some_and(|gpu| gpu.refusal == Some(libc::EPERM))
}

pub(crate) fn pci_bus(gpu: GpuIndex) -> u64 {
    3 + gpu as u64
}

/// The text of a file, given its path below [`ROOT`].
pub(crate) fn file(path: &str) -> Option<String> {
    if !SETTINGS.access.has_module() {
        return None;
    }
    match path.strip_prefix('/')? {
        "generation_id" => Some("1\n".to_owned()),
        "system_properties" => Some(lines(&[("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)])),
        path => {
            let (node, name) = path.strip_prefix("nodes/")?.split_once('/')?;
            match node.parse::<usize>().ok()?.checked_sub(1) {
                None => cpu_file(name),
                Some(index) => gpu_file(index, SETTINGS.gpus.get(index)?, name),
            }
        }
    }
}

fn cpu_file(name: &str) -> Option<String> {
    // SAFETY: `sysconf` has no preconditions.
    let cores = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
    // The driver links the CPU only to GPUs with a large BAR, and that is how HIP tells them.
    let mut linked = SETTINGS.gpus.iter().zip(1..).filter(|(gpu, _)| gpu.has_large_bar);
    Some(match name {
        "gpu_id" => "0\n".to_owned(),
        "properties" => lines(&[
            ("cpu_cores_count", cores as u64),
            ("simd_count", 0),
            ("mem_banks_count", 1),
            ("caches_count", 0),
            ("io_links_count", linked.count() as u64),
            ("cpu_core_id_base", 0),
            ("max_engine_clk_ccompute", 2000),
        ]),
        "mem_banks/0/properties" => memory_bank(HEAP_SYSTEM),
        _ => {
            let place = name.strip_prefix("io_links/")?.strip_suffix("/properties")?.parse().ok()?;
            let (gpu, node) = linked.nth(place)?;
            link(gpu, 0, node)
        }
    })
}

fn gpu_file(index: GpuIndex, gpu: &Gpu, name: &str) -> Option<String> {
    Some(match name {
        "gpu_id" => format!("{}\n", gpu_id(index)),
        "properties" => gpu_properties(index, gpu),
        "mem_banks/0/properties" if gpu.has_large_bar => memory_bank(HEAP_PUBLIC_VRAM),
        "mem_banks/0/properties" => memory_bank(HEAP_PRIVATE_VRAM),
        "caches/0/properties" => lines(&[
            ("processor_id_low", first_simd_id(index)),
            ("level", 1),
            ("size", 16),
            ("cache_line_size", 64),
            ("type", CACHE_GPU_DATA),
        ]),
        "io_links/0/properties" => link(gpu, index as u64 + 1, 0),
        _ => return None,
    })
}

fn link(gpu: &Gpu, from: u64, to: u64) -> String {
    let flags = LINK_ENABLED | if gpu.has_pcie_atomics { 0 } else { LINK_NO_ATOMICS };
    lines(&[("type", LINK_PCIE), ("node_from", from), ("node_to", to), ("weight", 20), ("flags", flags)])
}

fn gpu_properties(index: GpuIndex, gpu: &Gpu) -> String {
    const COMPUTE_UNITS: u64 = 8;
    let (simds_per_unit, waves_per_simd, wave_size) = if gpu.major >= 10 { (2, 16, 32) } else { (4, 8, 64) };
    let has_sramecc = matches!((gpu.major, gpu.minor, gpu.stepping), (9, 0, 6 | 8 | 10) | (9, 4.., _));
    let sramecc = if has_sramecc { CAPABILITY_SRAMECC } else { 0 };
    let svm = if gpu.has_svm { CAPABILITY_SVM } else { 0 };
    let doorbell = if gpu.major < 9 { CAPABILITY_32_BIT_DOORBELL } else { CAPABILITY_64_BIT_DOORBELL };
    let lds_kib = if (gpu.major, gpu.minor) == (9, 5) { 160 } else { 64 };
    lines(&[
        ("cpu_cores_count", 0),
        ("simd_count", COMPUTE_UNITS * simds_per_unit),
        ("mem_banks_count", 1),
        ("caches_count", 1),
        ("io_links_count", 1),
        ("simd_id_base", first_simd_id(index)),
        ("max_waves_per_simd", waves_per_simd),
        ("lds_size_in_kb", lds_kib),
        ("wave_front_size", wave_size),
        ("array_count", 2),
        ("simd_arrays_per_engine", 1),
        ("cu_per_simd_array", COMPUTE_UNITS / 2),
        ("simd_per_cu", simds_per_unit),
        ("max_slots_scratch_cu", 32),
        ("gfx_target_version", (gpu.major * 10_000 + gpu.minor * 100 + gpu.stepping).into()),
        ("vendor_id", VENDOR_AMD),
        ("device_id", UNKNOWN_DEVICE),
        ("location_id", pci_bus(index) << 8),
        ("domain", 0),
        ("drm_render_minor", (FIRST_RENDER_MINOR + index) as u64),
        ("num_sdma_engines", 2),
        ("num_sdma_xgmi_engines", 0),
        ("num_sdma_queues_per_engine", 8),
        ("num_cp_queues", 24),
        ("num_gws", 64),
        ("max_engine_clk_fcompute", 1700),
        ("local_mem_size", 0),
        ("fw_version", 500),
        ("sdma_fw_version", 50),
        ("capability", doorbell | CAPABILITY_DEBUG_FIRMWARE | sramecc | svm),
        ("unique_id", index as u64 + 1),
        ("num_xcc", 1),
    ])
}

fn first_simd_id(gpu: GpuIndex) -> u64 {
    0x8000_1000 + 0x1000 * gpu as u64
}

fn memory_bank(heap: u64) -> String {
    lines(&[
        ("heap_type", heap),
        ("size_in_bytes", MEMORY_BYTES),
        ("flags", 0),
        ("width", 64),
        ("mem_clk_max", 1600),
    ])
}

fn lines(properties: &[(&str, u64)]) -> String {
    properties.iter().map(|(name, value)| format!("{name} {value}\n")).collect()
}
