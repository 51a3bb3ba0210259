//! ROCm's variables in this process's environment.

use std::collections::BTreeMap;
use std::env;

use crate::base::text::shell_word;
use crate::target::OVERRIDE_VARIABLE;

/// Those that a bug report may hold. A prefix would not do, since a name like `HIP_TOKEN` is somebody's secret.
const NAMES: &str = "AMD_LOG_LEVEL AMD_SERIALIZE_COPY AMD_SERIALIZE_KERNEL CUDA_VISIBLE_DEVICES GPU_DEVICE_ORDINAL \
    GPU_MAX_HW_QUEUES HIPBLASLT_TENSILE_LIBPATH HIP_FORCE_DEV_KERNARG HIP_FORCE_SPIRV_CODEOBJECT HIP_LAUNCH_BLOCKING \
    HIP_PATH HIP_PLATFORM HIP_VISIBLE_DEVICES HSA_CU_MASK HSA_ENABLE_DXG_DETECTION HSA_ENABLE_INTERRUPT \
    HSA_ENABLE_IPC_MODE_LEGACY HSA_ENABLE_SDMA HSA_ENABLE_SRAMECC HSA_FORCE_FINE_GRAIN_PCIE HSA_NO_SCRATCH_RECLAIM \
    HSA_OVERRIDE_GFX_VERSION HSA_TOOLS_LIB HSA_USE_SVM HSA_XNACK ROCBLAS_TENSILE_LIBPATH ROCBLAS_USE_HIPBLASLT \
    ROCM_HOME ROCM_KPACK_PATH ROCM_KPACK_PATH_PREFIX ROCM_PATH ROCR_VISIBLE_DEVICES";

#[derive(Clone, Debug, Default)]
pub(crate) struct Variables(pub(crate) BTreeMap<String, String>);

/// Whether it is the override of one node, or a try at writing one.
pub(super) fn is_node_override(name: &str) -> bool {
    let suffix = name.strip_prefix(OVERRIDE_VARIABLE).and_then(|rest| rest.strip_prefix('_'));
    suffix.is_some_and(|it| !it.is_empty() && it.bytes().all(|digit| digit.is_ascii_digit()))
}

impl Variables {
    pub(super) fn read() -> Self {
        let all = env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        let ours = all.filter(|(name, _)| NAMES.split(' ').any(|it| it == name) || is_node_override(name));
        Self(ours.map(|(name, value)| (name, value.to_string_lossy().into())).collect())
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// `NAME=value`, for one that is set.
    pub(super) fn shown(&self, name: &str) -> String {
        format!("{name}={}", shell_word(self.get(name).unwrap_or_default()))
    }
}
