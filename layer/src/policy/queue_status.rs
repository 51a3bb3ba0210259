//! The status with which a GPU stops a queue for each kind of error, or the nearest where a GPU would not notice.
//!
//! The GPU's causes and their statuses are those of `AqlQueue::ExceptionHandler` in ROCr.

use hsa_loader::Rule;
use hsa_loader::sys::*;

/// Those of the dry run.
pub(crate) const MEMORY_RULES: &[Rule] = &[
    Rule::ACCESS_UNMAPPED,
    Rule::ACCESS_AFTER_FREE,
    Rule::HOST_ADDRESS_USED,
    Rule::WRITE_OUTSIDE_BUFFER,
    Rule::READ_OUTSIDE_BUFFER,
    Rule::WRITE_TO_NEIGHBOUR,
    Rule::READ_FROM_NEIGHBOUR,
    Rule::LDS_OUT_OF_RANGE,
    Rule::FLOAT_ATOMIC_DROPPED,
];

const STATUSES: [(hsa_status_t, &[Rule]); 9] = [
    (HSA_STATUS_ERROR_MEMORY_FAULT, MEMORY_RULES),
    (
        HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS,
        &[
            Rule::DIMENSION_ZERO,
            Rule::DIMENSION_COUNT_INVALID,
            Rule::GRID_TOO_LARGE,
            Rule::GRID_NOT_UNIFORM,
            Rule::TOO_MANY_WORKGROUPS,
            Rule::CLUSTER_INCOMPLETE,
            Rule::HIDDEN_ARGUMENT_MISMATCH,
            Rule::HIDDEN_ARGUMENT_UNSET,
        ],
    ),
    (HSA_STATUS_ERROR_INVALID_ALLOCATION, &[Rule::LDS_LIMIT_EXCEEDED, Rule::PACKET_SEGMENT_TOO_SMALL]),
    (HSA_STATUS_ERROR_OUT_OF_RESOURCES, &[Rule::SCRATCH_LIMIT_EXCEEDED]),
    (HSA_STATUS_ERROR_INVALID_PACKET_FORMAT, &[Rule::PACKET_HEADER_INVALID]),
    (
        HSA_STATUS_ERROR_INVALID_ARGUMENT,
        &[Rule::WORKGROUP_EXCEEDS_DEVICE, Rule::WORKGROUP_EXCEEDS_KERNEL, Rule::REQUIRED_WORKGROUP_MISMATCH],
    ),
    (HSA_STATUS_ERROR_INVALID_ISA, &[Rule::WORKGROUP_EXCEEDS_REGISTERS]),
    (
        HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION,
        &[Rule::KERNARG_ADDRESS_INVALID, Rule::KERNARG_SIZE_MISMATCH, Rule::LOAD_OUTSIDE_KERNARGS],
    ),
    (
        HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION,
        &[
            Rule::INSTRUCTION_UNSUPPORTED,
            Rule::INSTRUCTION_UNKNOWN,
            Rule::BRANCH_OUTSIDE_CODE,
            Rule::BRANCH_INTO_INSTRUCTION,
            Rule::CODE_RUNS_OFF_END,
        ],
    ),
];

/// Every other rule is about the kernel itself.
pub(super) fn status_for(rule: Rule) -> hsa_status_t {
    let listed = STATUSES.iter().find(|(_, rules)| rules.contains(&rule));
    listed.map_or(HSA_STATUS_ERROR_INVALID_CODE_OBJECT, |(status, _)| *status)
}
