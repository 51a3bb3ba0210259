use super::service::{SERVICES, Service};

/// HIP's default for `hipLimitStackSize`.
const DEFAULT_STACK_BYTES: u64 = 1024;

/// How a kernel is to run: its grid, its workgroup and what else it is given.
///
/// HIP counts a grid in blocks and HSA in work-items, so each has its own constructor. Both take one to three
/// dimensions. Numbers are wide, so that a value too large for the GPU is reported rather than wrapped.
///
/// ```
/// use hsa_loader::Launch;
///
/// let as_in_hip = Launch::blocks([4096, 1, 1], [256, 1, 1]).dynamic_lds(1024);
/// let as_in_hsa = Launch::work_items([1920, 1080], [16, 8]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    pub(super) grid: [u64; 3],
    pub(super) counts_blocks: bool,
    pub(super) workgroup: [u64; 3],
    pub(super) dimensions: u8,
    pub(super) dynamic_lds: u64,
    pub(super) stack: u64,
    pub(super) argument_bytes: Option<u64>,
    pub(super) services: [u64; SERVICES.len()],
    /// A bit for each service that is supplied.
    pub(super) supplied: u8,
    pub(super) queue: Option<QueueAddresses>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct QueueAddresses {
    pub(super) queue: u64,
    pub(super) shared_base: u32,
    pub(super) private_base: u32,
}

impl Launch {
    /// So many blocks of so many work-items, as in HIP's `<<<blocks, block>>>`.
    #[inline]
    pub fn blocks<const N: usize>(blocks: [u64; N], block: [u64; N]) -> Self {
        Self { counts_blocks: true, ..Self::work_items(blocks, block) }
    }

    /// So many work-items in all, as in HSA and OpenCL. The last workgroup may be partial, if the kernel allows
    /// that. As in HIP, a workgroup that is larger than the whole grid shrinks to it.
    #[inline]
    pub fn work_items<const N: usize>(grid: [u64; N], workgroup: [u64; N]) -> Self {
        const { assert!(1 <= N && N <= 3, "a launch has one to three dimensions") };
        let padded = |sizes: [u64; N]| std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1));
        Self {
            grid: padded(grid),
            counts_blocks: false,
            workgroup: padded(workgroup),
            dimensions: N as u8,
            dynamic_lds: 0,
            stack: DEFAULT_STACK_BYTES,
            argument_bytes: None,
            services: [0; _],
            supplied: 0,
            queue: None,
        }
    }

    /// LDS for `extern __shared__`, on top of the kernel's fixed LDS.
    #[must_use]
    #[inline]
    pub fn dynamic_lds(self, bytes: u64) -> Self {
        Self { dynamic_lds: bytes, ..self }
    }

    /// The scratch that each work-item gets if the kernel's stack is dynamic, unless its fixed scratch is
    /// larger. The default is HIP's, 1,024 bytes.
    #[must_use]
    #[inline]
    pub fn stack(self, bytes: u64) -> Self {
        Self { stack: bytes, ..self }
    }

    /// The size of the explicit arguments, for a caller that packs them itself and wants the size checked.
    #[must_use]
    #[inline]
    pub fn argument_bytes(self, bytes: u64) -> Self {
        Self { argument_bytes: Some(bytes), ..self }
    }

    /// Supplies a service's pointer, in place of any that a queue would. Zero says that this launch never uses the service.
    #[must_use]
    #[inline]
    pub fn service(mut self, service: Service, address: u64) -> Self {
        self.services[service as usize] = address;
        self.supplied |= service.bit();
        self
    }

    pub(crate) fn service_unless_supplied(self, service: Service, address: u64) -> Self {
        if self.supplied & service.bit() == 0 { self.service(service, address) } else { self }
    }

    /// For a program that packs arguments for its own queue: the address of the `hsa_queue_t`, and the high
    /// halves of its group and private apertures. Code for gfx8 and older reads them from hidden arguments.
    #[must_use]
    #[inline]
    pub fn on_queue(self, queue: u64, shared_base: u32, private_base: u32) -> Self {
        Self { queue: Some(QueueAddresses { queue, shared_base, private_base }), ..self }
    }
}
