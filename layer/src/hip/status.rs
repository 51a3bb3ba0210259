//! The `hipError_t` for what the layer refuses: the one that HIP gives for it, or the nearest where HIP would crash or
//! not notice.

use std::ffi::c_int;

use hsa_loader::{Rocm, Rule};

use crate::policy::MEMORY_RULES;

pub(crate) type Status = c_int;

pub(crate) const SUCCESS: Status = 0;
pub(super) const INVALID_VALUE: Status = 1;
const OUT_OF_MEMORY: Status = 2;
const INVALID_CONFIGURATION: Status = 9;
const INVALID_DEVICE_FUNCTION: Status = 98;
const INVALID_IMAGE: Status = 200;
const NO_BINARY_FOR_GPU: Status = 209;
const ILLEGAL_STATE: Status = 401;
pub(super) const NOT_FOUND: Status = 500;
const ILLEGAL_ADDRESS: Status = 700;
const LAUNCH_OUT_OF_RESOURCES: Status = 701;
const LAUNCH_FAILURE: Status = 719;

pub(super) const HIP_6: Rocm = Rocm::new(6, 0);
pub(super) const HIP_7: Rocm = Rocm::new(7, 0);

pub(super) fn of_launch(rule: Rule) -> Status {
    match rule {
        Rule::DIMENSION_ZERO
        | Rule::GRID_TOO_LARGE
        | Rule::TOO_MANY_WORKGROUPS
        | Rule::WORKGROUP_EXCEEDS_DEVICE
        | Rule::REQUIRED_WORKGROUP_MISMATCH => INVALID_CONFIGURATION,
        Rule::GRID_NOT_UNIFORM
        | Rule::CLUSTER_INCOMPLETE
        | Rule::ARGUMENT_COUNT_MISMATCH
        | Rule::ARGUMENT_SIZE_MISMATCH => INVALID_VALUE,
        Rule::LDS_LIMIT_EXCEEDED
        | Rule::SCRATCH_LIMIT_EXCEEDED
        | Rule::WORKGROUP_EXCEEDS_REGISTERS
        | Rule::PACKET_SEGMENT_TOO_SMALL => LAUNCH_OUT_OF_RESOURCES,
        Rule::KERNEL_EMPTY | Rule::KERNEL_OBJECT_INVALID => INVALID_DEVICE_FUNCTION,
        Rule::TARGET_MISSING => NO_BINARY_FOR_GPU,
        Rule::HOSTCALL_UNSUPPORTED => ILLEGAL_STATE,
        _ if MEMORY_RULES.contains(&rule) => ILLEGAL_ADDRESS,
        _ => LAUNCH_FAILURE,
    }
}

pub(super) fn of_module(rule: Rule) -> Status {
    match rule {
        Rule::TARGET_MISSING | Rule::METADATA_MISSING | Rule::RUNTIME_TOO_OLD => NO_BINARY_FOR_GPU,
        Rule::IMAGE_EXCEEDS_MEMORY => OUT_OF_MEMORY,
        _ => INVALID_IMAGE,
    }
}

/// For a call that takes a function or a variable of a fat binary with this error.
pub(super) fn of_fat_binary(rule: Rule, release: Rocm) -> Status {
    match rule {
        Rule::KERNEL_NOT_FOUND => INVALID_DEVICE_FUNCTION,
        Rule::METADATA_MISSING if release >= HIP_6 => NO_BINARY_FOR_GPU,
        _ if release < HIP_7 => INVALID_DEVICE_FUNCTION,
        _ => of_module(rule),
    }
}
