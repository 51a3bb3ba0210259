use super::Rule;
use super::sources::{ARGUMENT, DESCRIPTOR, KERNEL};

const PACKET: &str = "HSA Platform System Architecture Specification, \"Kernel dispatch packet\"";

old_rules! {
    LAUNCHES:

    PACKET_HEADER_INVALID = "packet-header-invalid", Error, PACKET,
        "The packet is not a kernel dispatch. If its type is not defined, the queue aborts with \
         INVALID_PACKET_FORMAT. A fence scope that does not exist is a warning.",
        "set the type to HSA_PACKET_TYPE_KERNEL_DISPATCH, and each fence scope to none, agent or system",
        evidence: "hsa.h defines the types. A packet of another type runs no kernel, and ROCr 7.0 turns the GPU's \
         complaint about an unknown one into this status (read in its source).";

    DIMENSION_COUNT_INVALID = "dimension-count-invalid", Error, PACKET,
        "The packet counts no dimensions. The queue aborts with INCOMPATIBLE_ARGUMENTS. A size above 1 in a \
         dimension that it does not count is a warning.",
        "set `setup` to 1, 2 or 3, and the sizes of the other dimensions to 1",
        evidence: "hsa.h allows 1 to 3, and ROCr 7.0 turns the GPU's complaint about the dimensions into this \
         status (read in its source).";

    DIMENSION_ZERO = "dimension-zero", Error, PACKET,
        "The grid or the workgroup is empty in some dimension. In a packet, an empty grid is a warning.",
        "use 1 for a dimension that is not needed, and skip the launch when there is no work",
        evidence: "HIP 5.2.3 to 7.2.4 send no such launch (run). hsa.h forbids an empty workgroup, and ROCr 7.0 \
         divides by its sizes when it provides scratch (read in its source).";

    GRID_TOO_LARGE = "grid-too-large", Error, PACKET,
        "The grid has more work-items in one dimension than 32 bits hold, or from gfx12 on more workgroups \
         in Y or Z than 16 bits can number. The count wraps, and only part of the grid runs, with no error.",
        "spread the grid over more dimensions or launches, or let each work-item loop",
        evidence: "A packet has 32 bits for each dimension (hsa.h). For gfx12, clang 22's code takes the \
         workgroup's number in Y and Z from 16 bits of ttmp7 (seen in its output).";

    WORKGROUP_EXCEEDS_DEVICE = "workgroup-exceeds-device", Error, PACKET,
        "The workgroup is larger than the device allows. The queue aborts with INVALID_ARGUMENT.",
        "use a smaller workgroup",
        evidence: "HIP 5.2.3 to 7.2.4 refuse the launch (run), and ROCr 7.0 turns the GPU's complaint into this \
         status (read in its source).";

    WORKGROUP_EXCEEDS_KERNEL = "workgroup-exceeds-kernel", Error, KERNEL,
        "The workgroup is larger than the kernel was compiled for. HIP refuses it; plain HSA runs it, \
         and the results may be wrong.",
        "use a smaller workgroup, or raise __launch_bounds__ (.max_flat_workgroup_size)",
        evidence: "HIP 5.2.3 to 7.2.4 refuse the launch (run). ROCr sends it (run), and LLVM's guide leaves the \
         outcome undefined. In a packet for a hand-written kernel it is only a warning.";

    REQUIRED_WORKGROUP_MISMATCH = "required-workgroup-mismatch", Error, KERNEL,
        "The kernel was compiled for one workgroup size, and is launched with another. Plain HSA runs it, with \
         wrong results, and HIP changes the workgroup without a word.",
        "launch it with its .reqd_workgroup_size",
        evidence: "By LLVM's guide the dispatch must have that size, which the compiler builds into the code. HIP \
         5.2.3 to 7.2.4 send it in place of the one asked for, with no error (run).";

    WORKGROUP_EXCEEDS_REGISTERS = "workgroup-exceeds-registers", Error, DESCRIPTOR,
        "The workgroup's waves do not fit the vector register files together. The queue aborts with \
         INVALID_ISA or OUT_OF_REGISTERS.",
        "use a smaller workgroup, or compile with __launch_bounds__ of this size",
        evidence: "ROCr 7.0 turns the GPU's complaint about registers into these statuses (read in its source). \
         The sizes of the register files are LLVM's.";

    GRID_NOT_UNIFORM = "grid-not-uniform", Error, KERNEL,
        "The kernel assumes that every workgroup is whole, and the grid is not a multiple of the workgroup.",
        "round the grid up to a multiple of the workgroup",
        evidence: "HIP 6.3.3 and 7.2.4 refuse the launch (run). ROCr sends it (run), and many kernels \
         do not mind, so in a packet it is only a warning.";

    TOO_MANY_WORKGROUPS = "too-many-workgroups", Error, KERNEL,
        "The launch has more workgroups than the kernel was compiled for.",
        "launch fewer, or raise amdgpu_max_num_work_groups",
        evidence: "clang 22 builds the limit into the code: a count of at most 1 becomes the constant 1 (seen in \
         its output). HIP 6.3 does not check it (read in its source).";

    CLUSTER_INCOMPLETE = "cluster-incomplete", Error, "LLVM AMDGPU guide, \"Code Object V6 Metadata\"",
        "The kernel's workgroups run in clusters, and their count is not a multiple of the cluster.",
        "round the number of workgroups up to a multiple of .cluster_dims",
        evidence: "AMD's extended dispatch packet counts whole clusters, so it cannot express the launch (read in \
         upstream's source). No runtime that has clusters was run.";

    PACKET_SEGMENT_TOO_SMALL = "packet-segment-too-small", Error, PACKET,
        "The packet gives the kernel less LDS, scratch or arguments than it asks for. It runs, with wrong results \
         or a fault. It is a warning where that may still be enough: the descriptor and the metadata disagree, or \
         the rest is the compiler's guess at a stack, or the allocation is rounded up.",
        "take group_segment_size and private_segment_size from the kernel, and add what is dynamic",
        evidence: "hsa.h demands the kernel's sizes, and ROCr sends less without a word (run on 5.2.3 to 7.2.4). \
         HIP 6.3.3 cuts a dynamic stack to 16,384 bytes, whatever the kernel needs (run).";

    KERNARG_ADDRESS_INVALID = "kernarg-address-invalid", Error, PACKET,
        "The packet's kernarg address is null or not aligned. The GPU faults, or reads other bytes. It is a warning \
         if the kernel may read no argument, or the address is a multiple of 4.",
        "allocate the arguments from the kernarg pool, aligned to 16 bytes and to .kernarg_segment_align",
        evidence: "The kernel loads its arguments from that address (LLVM's guide, on the initial state), and ROCr \
         sends the packet without a word (run on 5.2.3 to 7.2.4).";

    KERNEL_OBJECT_INVALID = "kernel-object-invalid", Error, PACKET,
        "The packet's kernel_object is not a kernel that is loaded on the queue's device. The GPU faults, or \
         runs whatever lies there.",
        "take HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT for this agent after freezing, and keep the executable \
         until its kernels have finished",
        evidence: "The GPU reads the descriptor at that address (LLVM's guide). ROCr 5.2.3 to 7.2.4 send the \
         packet, and map a kernel on no other GPU than its own (run).";

    HIDDEN_ARGUMENT_MISMATCH = "hidden-argument-mismatch", Error, ARGUMENT,
        "The hidden arguments contradict the packet. From version 5 on a kernel reads its workgroup size and \
         count from them, so it runs with wrong indices. It is a warning where the kernel is not known to read \
         them.",
        "fill the hidden arguments from the same sizes as the packet, at the offsets in the metadata",
        evidence: "The kernel's code loads the value, or has no other reason to declare it. ROCr fills no hidden \
         argument (run on 5.2.3 to 7.2.4).";

    HIDDEN_ARGUMENT_UNSET = "hidden-argument-unset", Warning, ARGUMENT,
        "Some hidden arguments agree with the packet, and others are left at zero. Compilers declare them all \
         together, so the kernel may never read those.",
        "fill every hidden argument that the metadata lists, with a count and a size of 1 in unused dimensions";

    KERNEL_EMPTY = "kernel-empty", Error, "LLVM AMDGPU guide, \"ELF Code Object: Symbols\"",
        "The kernel has no instructions, so the GPU would run whatever follows it. Compilers leave such \
         kernels for template instances that cannot be reached on a target.",
        "launch the instance that is meant for this GPU",
        evidence: "The function has the size 0 in the object's own symbol table, and the GPU starts at the \
         descriptor's entry whatever lies there (LLVM's guide).";

    ARGUMENT_COUNT_MISMATCH = "argument-count-mismatch", Error, ARGUMENT,
        "The launch leaves an argument out, gives one too many, or names one that the kernel does not have. \
         HIP cannot tell, and the kernel reads whatever lies there.",
        "pass each explicit argument once",
        evidence: "HIP 6.3 takes as many values as the metadata lists, and has no count to compare (read in its \
         source).";

    ARGUMENT_SIZE_MISMATCH = "argument-size-mismatch", Error, ARGUMENT,
        "An argument, or a buffer of packed arguments, is not of the size that the kernel declares.",
        "pass the type that the kernel declares, and lay packed arguments out by the metadata's offsets",
        evidence: "HIP 6.3 copies each argument by the metadata's offset and size, so it reads past a shorter one \
         and drops the rest of a longer one (read in its source).";

    ARGUMENT_KIND_MISMATCH = "argument-kind-mismatch", Error, ARGUMENT,
        "A value is passed where the kernel takes a pointer or dynamic LDS, or the other way round.",
        "pass a buffer or an address for a pointer, and a size of dynamic LDS for a pointer to LDS",
        evidence: "By LLVM's guide the kernel uses the bytes as the metadata's kind says. Only hsa-loader's own \
         dispatch knows the kind of a value, so only it checks this.";

    SERVICE_MISSING = "service-missing", Error, ARGUMENT,
        "The kernel takes a pointer to a service of the host (hostcall, printf, heap, grid sync or device \
         enqueue), and the launch supplies none. It faults or hangs when it uses the service.",
        "launch it through HIP or OpenCL, or supply the pointer; supply 0 if this launch never uses it",
        evidence: "HIP fills these pointers and ROCr does not (read in the source of HIP 6.3; run on ROCr 5.2.3 to \
         7.2.4). The layer does not apply this rule.";

    HOSTCALL_UNSUPPORTED = "hostcall-unsupported", Error, ARGUMENT,
        "The kernel calls the host (for printf, assert or malloc), and the device has no atomics on host \
         memory. HIP reports that the operation cannot be performed in the present state.",
        "enable PCIe atomics, or build without those calls (-DNDEBUG, -mprintf-kind=buffered)",
        evidence: "HIP 6.3 drops the launch of any kernel that declares the buffer on such a device (read in its \
         source).";
}
