//! Compiles an example in HIP, and checks its launch.

use test_support::tools::try_hip;

use crate::{CodeObject, DeviceLimits, Launch, Verifier};

const PRELUDE: &str = "#include \"prelude.h\"
#define __launch_bounds__(most) __attribute__((amdgpu_flat_work_group_size(1, most)))";

/// The last line is `k<<<BLOCKS, THREADS>>>(…)` or `k<<<BLOCKS, THREADS, LDS>>>(…)`, with plain numbers.
pub(super) fn launched(example: &str) -> Result<String, String> {
    let (code, launch) = example.rsplit_once("\nk<<<").unwrap();
    let numbers: Vec<u64> =
        launch.split('>').next().unwrap().split(", ").map(|number| number.parse().unwrap()).collect();
    let launch = Launch::blocks([numbers[0]], [numbers[1]]).dynamic_lds(numbers.get(2).copied().unwrap_or(0));
    let bytes = try_hip(22, &format!("{PRELUDE}\nextern \"C\" {{\n{code}\n}}"), "gfx90a", "")?;
    let limits = DeviceLimits::of("gfx90a".parse().unwrap()).unwrap();
    let checker = CodeObject::parse(&bytes).unwrap().kernel("k").unwrap().launch_checker(&limits);
    Ok(Verifier::new().check_launch(&checker, &launch).to_string())
}
