//! A GPU as ROCr describes it.

use std::ffi::CStr;
use std::fmt;
use std::sync::{Arc, OnceLock};

use hsa_sys::*;

use super::activity::Activity;
use super::gfx_override::gfx_override;
use super::session::Session;
use crate::base::name::Name;
use crate::error::Result;
use crate::launch::DeviceLimits;
use crate::target::{PciAddress, Target};

#[derive(Debug)]
pub(super) struct Agent {
    pub(super) session: Arc<Session>,
    /// The session's, asked for once.
    pub(super) interface_version: Option<[u16; 2]>,
    pub(super) handle: hsa_agent_t,
    /// All of ROCr's GPUs, and this one's place among them.
    pub(super) gpus: Vec<hsa_agent_t>,
    pub(super) index: usize,
    /// A CPU's agent, which stands for the host's memory in a copy.
    pub(super) host: hsa_agent_t,
    pub(super) name: String,
    pub(super) limits: DeviceLimits,
    pub(super) pci_address: PciAddress,
    /// `GPU-` and 16 hexadecimal digits, or `GPU-XX`.
    pub(super) uuid: String,
    pub(super) compute_units: u32,
    pub(super) wavefront_size: u32,
    /// Whether it runs code from the host's memory, as the first APUs did.
    pub(super) has_full_profile: bool,
    /// The device's own memory.
    pub(super) memory: Option<Pool>,
    /// The host's memory: coherent with the device, and for kernel arguments.
    pub(super) host_memory: Option<Pool>,
    pub(super) kernarg_memory: Option<Pool>,
    /// The host's memory that the device caches, and on which its atomics need none of PCIe's.
    pub(super) coarse_host_memory: Option<Pool>,
    /// Set at its first use.
    pub(super) activity: OnceLock<Arc<Activity>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Pool {
    pub(super) handle: hsa_amd_memory_pool_t,
    pub(super) size: usize,
    segment: hsa_amd_segment_t,
    flags: u32,
}

impl Pool {
    pub(super) fn has(&self, flag: hsa_amd_memory_pool_global_flag_t) -> bool {
        self.segment == HSA_AMD_SEGMENT_GLOBAL && self.flags & flag.0 != 0
    }
}

impl Session {
    pub(super) fn agents(&self, kind: hsa_device_type_t) -> Result<Vec<hsa_agent_t>> {
        // SAFETY: the callback's data goes straight through, and the attribute is a device type.
        unsafe {
            let mut agents =
                self.list("list its agents", |api, push, items| api.hsa_iterate_agents(push, items))?;
            agents.retain(|agent| {
                self.agent_info(*agent, HSA_AGENT_INFO_DEVICE.0).is_ok_and(|is: hsa_device_type_t| is == kind)
            });
            Ok(agents)
        }
    }

    /// # Safety
    /// `agent` must be this session's, and `T` the attribute's type.
    pub(super) unsafe fn agent_info<T>(&self, agent: hsa_agent_t, attribute: u32) -> Result<T> {
        // SAFETY: the caller vouches for the agent and the type.
        unsafe {
            self.query("describe a device", |api, answer: *mut T| {
                api.hsa_agent_get_info(agent, hsa_agent_info_t(attribute), answer.cast())
            })
        }
    }

    pub(super) fn pools(&self, agent: hsa_agent_t) -> Result<Vec<Pool>> {
        let doing = "describe a device's memory";
        // SAFETY: the handles are ROCr's own, and each attribute is asked for with its documented type.
        unsafe {
            let handles = self
                .list(doing, |api, push, items| api.hsa_amd_agent_iterate_memory_pools(agent, push, items))?;
            let describe = |handle| {
                let ask =
                    |attribute, answer| self.api.hsa_amd_memory_pool_get_info(handle, attribute, answer);
                Ok(Pool {
                    handle,
                    size: self.query(doing, |_, size: *mut usize| {
                        ask(HSA_AMD_MEMORY_POOL_INFO_SIZE, size.cast())
                    })?,
                    segment: self.query(doing, |_, segment: *mut hsa_amd_segment_t| {
                        ask(HSA_AMD_MEMORY_POOL_INFO_SEGMENT, segment.cast())
                    })?,
                    flags: self.query(doing, |_, flags: *mut u32| {
                        ask(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, flags.cast())
                    })?,
                })
            };
            handles.into_iter().map(describe).collect()
        }
    }

    pub(super) fn may_map(&self, gpu: hsa_agent_t, pool: Pool) -> bool {
        let attribute = HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS;
        // SAFETY: the handles are ROCr's own, and the attribute is a kind of access.
        let access = unsafe {
            self.query("describe a device's memory", |api, access: *mut hsa_amd_memory_pool_access_t| {
                api.hsa_amd_agent_memory_pool_get_info(gpu, pool.handle, attribute, access.cast())
            })
        };
        access.is_ok_and(|access| access != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED)
    }

    /// Only a link that ROCr describes as lacking atomics counts against the device.
    fn has_atomics(&self, agent: hsa_agent_t, pool: Pool) -> bool {
        // SAFETY: the handles are ROCr's own, and there is room for as many links as it counts.
        unsafe {
            let ask = |attribute, answer| {
                self.api.hsa_amd_agent_memory_pool_get_info(agent, pool.handle, attribute, answer)
            };
            let mut hops = 0_u32;
            ask(HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS, (&raw mut hops).cast());
            let mut links = vec![hsa_amd_memory_pool_link_info_t::default(); hops as usize];
            links.is_empty()
                || ask(HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO, links.as_mut_ptr().cast())
                    != HSA_STATUS_SUCCESS
                || (links[0].atomic_support_32bit && links[0].atomic_support_64bit)
        }
    }

    /// The agent's own ISA is the first that it lists; newer runtimes add its generic family.
    fn target_of(&self, agent: hsa_agent_t) -> Result<Option<Target>> {
        let doing = "name a device's processor";
        // SAFETY: the handles are ROCr's own, and the name gets a buffer of the length that ROCr asks for.
        unsafe {
            let isas = self.list(doing, |api, push, items| api.hsa_agent_iterate_isas(agent, push, items))?;
            let Some(&isa) = isas.first() else { return Ok(None) };
            let length = self.query(doing, |api, length: *mut u32| {
                api.hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME_LENGTH, length.cast())
            })?;
            let mut name = vec![0_u8; length as usize + 1];
            self.check(
                self.api.hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, name.as_mut_ptr().cast()),
                doing,
            )?;
            Ok(Target::find_in(until_nul(&name)))
        }
    }
}

fn until_nul(bytes: &[u8]) -> Name<'_> {
    Name(CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes))
}

/// Tells two equal GPUs apart.
impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GPU {} ({} at {})", self.index, self.limits.target.processor, self.pci_address)
    }
}

impl Agent {
    /// A process may have two copies of ROCr, which know nothing of each other's handles and memory.
    pub(super) fn has_runtime_of(&self, other: &Self) -> bool {
        self.gpus.contains(&other.handle)
    }

    /// `None` for an agent whose ISA is not an AMDGPU target.
    pub(super) fn describe(session: &Arc<Session>, handle: hsa_agent_t) -> Result<Option<Self>> {
        let Some(target) = session.target_of(handle)? else { return Ok(None) };
        let pools = session.pools(handle)?;
        let lds = pools.iter().find(|pool| pool.segment == HSA_AMD_SEGMENT_GROUP);
        let global = |flag| pools.iter().find(|pool| pool.has(flag)).copied();
        let (gpus, cpus) = (session.agents(HSA_DEVICE_TYPE_GPU)?, session.agents(HSA_DEVICE_TYPE_CPU)?);
        let host_pools = cpus.iter().map(|cpu| session.pools(*cpu));
        let host_pools = host_pools.collect::<Result<Vec<_>>>()?;
        // Each NUMA node has its own pool, but ROCr lets any of them allocate as much as all have together.
        let host = |flag| {
            let of_node =
                |pools: &Vec<Pool>| pools.iter().find(|pool| pool.has(flag) && pool.size > 0).copied();
            host_pools
                .iter()
                .filter_map(of_node)
                .reduce(|first, next| Pool { size: first.size + next.size, ..first })
        };
        let host_memory = host(HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED);
        // SAFETY: the agent is this session's, and each attribute is asked for with its documented type.
        unsafe {
            let name: [u8; 64] = session.agent_info(handle, HSA_AMD_AGENT_INFO_PRODUCT_NAME.0)?;
            let uuid: [u8; 32] = session.agent_info(handle, HSA_AMD_AGENT_INFO_UUID.0)?;
            let max_workgroup: [u16; 3] = session.agent_info(handle, HSA_AGENT_INFO_WORKGROUP_MAX_DIM.0)?;
            let pci_address = PciAddress::of(
                session.agent_info(handle, HSA_AMD_AGENT_INFO_DOMAIN.0)?,
                session.agent_info(handle, HSA_AMD_AGENT_INFO_BDFID.0)?,
            );
            let node = session.agent_info(handle, HSA_AMD_AGENT_INFO_DRIVER_NODE_ID.0)?;
            let limits = DeviceLimits {
                target,
                gfx_override: gfx_override(target.processor, node, pci_address),
                max_workgroup_size: session.agent_info(handle, HSA_AGENT_INFO_WORKGROUP_MAX_SIZE.0)?,
                max_workgroup: max_workgroup.map(u32::from),
                lds_bytes: lds.map_or(0, |pool| pool.size.try_into().unwrap_or(u32::MAX)),
                host_atomics: host_memory.is_none_or(|pool| session.has_atomics(handle, pool)),
            };
            Ok(Some(Self {
                session: session.clone(),
                interface_version: session.interface_version(),
                handle,
                index: gpus.iter().position(|gpu| *gpu == handle).unwrap_or_default(),
                gpus,
                host: cpus.first().copied().unwrap_or(handle),
                name: until_nul(&name).to_string(),
                limits,
                pci_address,
                uuid: until_nul(&uuid).to_string(),
                has_full_profile: session.agent_info::<hsa_profile_t>(handle, HSA_AGENT_INFO_PROFILE.0)?
                    == HSA_PROFILE_FULL,
                host_memory,
                activity: OnceLock::new(),
                coarse_host_memory: host(HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED),
                kernarg_memory: host(HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT),
                compute_units: session.agent_info(handle, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT.0)?,
                wavefront_size: session.agent_info(handle, HSA_AGENT_INFO_WAVEFRONT_SIZE.0)?,
                memory: global(HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED)
                    .or(global(HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED)),
            }))
        }
    }
}
