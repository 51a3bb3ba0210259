use super::Rule;
use super::kernel::{ARGUMENT, DESCRIPTOR, KERNEL};

const PACKET: &str = "HSA Platform System Architecture Specification, \"Kernel dispatch packet\"";

rules! {
    PACKET_HEADER_INVALID = "packet-header-invalid", Error, PACKET,
        "The packet is not a kernel dispatch, or has a fence scope that does not exist. The queue aborts with \
         INVALID_PACKET_FORMAT.",
        "set the type to HSA_PACKET_TYPE_KERNEL_DISPATCH, and each fence scope to none, agent or system";

    DIMENSION_COUNT_INVALID = "dimension-count-invalid", Error, PACKET,
        "The packet has no dimensions, or a size other than 1 in a dimension that it does not count. The \
         queue aborts with INCOMPATIBLE_ARGUMENTS.",
        "set `setup` to 1, 2 or 3, and the sizes of the other dimensions to 1";

    DIMENSION_ZERO = "dimension-zero", Error, PACKET,
        "The grid or the workgroup is empty in some dimension.",
        "use 1 for a dimension that is not needed, and skip the launch when there is no work";

    GRID_TOO_LARGE = "grid-too-large", Error, PACKET,
        "The grid has more work-items in one dimension than 32 bits hold, or from gfx12 on more workgroups \
         in Y or Z than 16 bits can number. The count wraps, and only part of the grid runs, with no error.",
        "spread the grid over more dimensions or launches, or let each work-item loop";

    WORKGROUP_EXCEEDS_DEVICE = "workgroup-exceeds-device", Error, PACKET,
        "The workgroup is larger than the device allows. The queue aborts with INVALID_ARGUMENT.",
        "use a smaller workgroup";

    WORKGROUP_EXCEEDS_KERNEL = "workgroup-exceeds-kernel", Error, KERNEL,
        "The workgroup is larger than the kernel was compiled for. Plain HSA runs it, with wrong results.",
        "use a smaller workgroup, or raise __launch_bounds__ (.max_flat_workgroup_size)";

    REQUIRED_WORKGROUP_MISMATCH = "required-workgroup-mismatch", Error, KERNEL,
        "The kernel was compiled for one workgroup size, and is launched with another. It runs, with wrong \
         results.",
        "launch it with its .reqd_workgroup_size";

    WORKGROUP_EXCEEDS_REGISTERS = "workgroup-exceeds-registers", Error, DESCRIPTOR,
        "The workgroup's waves do not fit the vector register files together. The queue aborts with \
         INVALID_ISA or OUT_OF_REGISTERS.",
        "use a smaller workgroup, or compile with __launch_bounds__ of this size";

    GRID_NOT_UNIFORM = "grid-not-uniform", Error, KERNEL,
        "The kernel assumes that every workgroup is whole, and the grid is not a multiple of the workgroup.",
        "round the grid up to a multiple of the workgroup";

    TOO_MANY_WORKGROUPS = "too-many-workgroups", Error, KERNEL,
        "The launch has more workgroups than the kernel was compiled for.",
        "launch fewer, or raise amdgpu_max_num_work_groups";

    CLUSTER_INCOMPLETE = "cluster-incomplete", Error, "LLVM AMDGPU guide, \"Code Object V6 Metadata\"",
        "The kernel's workgroups run in clusters, and their count is not a multiple of the cluster.",
        "round the number of workgroups up to a multiple of .cluster_dims";

    PACKET_SEGMENT_TOO_SMALL = "packet-segment-too-small", Error, PACKET,
        "The packet gives the kernel less LDS or scratch than it uses. It runs, with wrong results or a fault.",
        "take group_segment_size and private_segment_size from the kernel, and add what is dynamic";

    KERNARG_ADDRESS_INVALID = "kernarg-address-invalid", Error, PACKET,
        "The packet's kernarg address is null although the kernel has arguments, or is not aligned.",
        "allocate the arguments from the kernarg pool, aligned to 16 bytes and to .kernarg_segment_align";

    KERNEL_OBJECT_INVALID = "kernel-object-invalid", Error, PACKET,
        "The packet's kernel_object is not a kernel that is loaded on the queue's device. The GPU faults, or \
         runs whatever lies there.",
        "take HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT for this agent after freezing, and keep the executable \
         until its kernels have finished";

    HIDDEN_ARGUMENT_MISMATCH = "hidden-argument-mismatch", Error, ARGUMENT,
        "The hidden arguments contradict the packet. From version 5 on a kernel reads its workgroup size and \
         count from them, so it runs with wrong indices.",
        "fill the hidden arguments from the same sizes as the packet, at the offsets in the metadata";

    HIDDEN_ARGUMENT_UNSET = "hidden-argument-unset", Warning, ARGUMENT,
        "Some hidden arguments agree with the packet, and others are left at zero. Compilers declare them all \
         together, so the kernel may never read those.",
        "fill every hidden argument that the metadata lists, with a count and a size of 1 in unused dimensions";

    KERNEL_EMPTY = "kernel-empty", Error, "LLVM AMDGPU guide, \"ELF Code Object: Symbols\"",
        "The kernel has no instructions, so the GPU would run whatever follows it. Compilers leave such \
         kernels for template instances that cannot be reached on a target.",
        "launch the instance that is meant for this GPU";

    ARGUMENT_COUNT_MISMATCH = "argument-count-mismatch", Error, ARGUMENT,
        "The launch leaves an argument out, gives one too many, or names one that the kernel does not have. \
         HIP cannot tell, and the kernel reads whatever lies there.",
        "pass each explicit argument once";

    ARGUMENT_SIZE_MISMATCH = "argument-size-mismatch", Error, ARGUMENT,
        "An argument, or a buffer of packed arguments, is not of the size that the kernel declares.",
        "pass the type that the kernel declares, and lay packed arguments out by the metadata's offsets";

    ARGUMENT_KIND_MISMATCH = "argument-kind-mismatch", Error, ARGUMENT,
        "A value is passed where the kernel takes a pointer or dynamic LDS, or the other way round.",
        "pass a buffer or a `Pointer` for a pointer, and `DynamicLds` for a pointer to LDS";

    SERVICE_MISSING = "service-missing", Error, ARGUMENT,
        "The kernel takes a pointer to a service of the host (hostcall, printf, heap, grid sync or device \
         enqueue), and the launch supplies none. It faults or hangs when it uses the service.",
        "launch it through HIP or OpenCL, or supply the pointer; supply 0 if this launch never uses it";

    HOSTCALL_UNSUPPORTED = "hostcall-unsupported", Error, ARGUMENT,
        "The kernel calls the host (for printf, assert or malloc), and the device has no atomics on host \
         memory. HIP reports that the operation cannot be performed in the present state.",
        "enable PCIe atomics, or build without those calls (-DNDEBUG, -mprintf-kind=buffered)";
}
