//! The structs of hip_runtime_api.h that describe a launch. They are the same in every release that has them.

use std::ffi::{c_int, c_uint};
use std::{ptr, slice};

use hsa_loader::Launch;
use hsa_loader::validation::{HipArguments, HipLaunch};

use crate::call::ArgumentSource;
use crate::hip::Request;

/// An integer, an enumeration or a pointer that is not looked at.
pub(super) type Word = usize;

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Dim3(pub(super) [c_uint; 3]);

/// `hipLaunchParams`.
#[repr(C)]
pub(super) struct LaunchParams {
    function: usize,
    grid: Dim3,
    block: Dim3,
    arguments: Word,
    lds: usize,
    stream: usize,
}

/// `hipFunctionLaunchParams`.
#[repr(C)]
pub(super) struct FunctionLaunchParams {
    function: usize,
    grid: Dim3,
    block: Dim3,
    lds: c_uint,
    stream: usize,
    arguments: Word,
}

/// The start of `hipLaunchConfig_t`, whose LDS is a `size_t`, and of `HIP_LAUNCH_CONFIG`, where it is `unsigned`.
#[repr(C)]
pub(super) struct LaunchConfig<Size> {
    grid: Dim3,
    block: Dim3,
    lds: Size,
    stream: usize,
}

/// `hipKernelNodeParams`.
#[repr(C)]
pub(super) struct KernelNodeParams {
    block: Dim3,
    extra: *const usize,
    function: usize,
    grid: Dim3,
    arguments: Word,
    lds: c_uint,
}

/// The start of `hipGraphNodeParams`.
#[repr(C)]
pub(super) struct NodeParams {
    kind: c_int,
    reserved: [c_int; 3],
    kernel: KernelNodeParams,
}

#[inline(always)]
pub(super) fn blocks(grid: Dim3, block: Dim3, lds: u64) -> Launch {
    Launch::blocks(grid.0.map(u64::from), block.0.map(u64::from)).dynamic_lds(lds)
}

#[inline(always)]
pub(super) fn work_items(grid: Dim3, block: Dim3, lds: u64) -> Launch {
    Launch::work_items(grid.0.map(u64::from), block.0.map(u64::from)).dynamic_lds(lds)
}

/// How a call gives the kernel its arguments, and where they are if that is known.
type Arguments = (HipArguments, Option<ArgumentSource>);

#[inline(always)]
pub(super) fn request(kernel: usize, launch: Launch, stream: usize, (how, arguments): Arguments) -> Request {
    Request { kernel, stream, launch: HipLaunch::new(launch, how), arguments }
}

#[inline(always)]
pub(super) fn listed(arguments: Word) -> Arguments {
    match arguments {
        0 => (HipArguments::Missing, None),
        _ => (HipArguments::Unsized, Some(ArgumentSource::List(ptr::with_exposed_provenance(arguments)))),
    }
}

/// HIP takes `extra` in only one order, and refuses any other by itself.
///
/// # Safety
/// `extra` must be null, or a list that ends in `HIP_LAUNCH_PARAM_END`.
#[inline(always)]
pub(super) unsafe fn listed_or_packed(arguments: Word, extra: *const usize) -> Arguments {
    const BUFFER_POINTER: usize = 1;
    const BUFFER_SIZE: usize = 2;
    /// Some releases never read the size, so a program gets away with passing it in place of its address.
    const LOWEST_ADDRESS: usize = 64 << 10;
    if arguments != 0 || extra.is_null() {
        return listed(arguments);
    }
    // SAFETY: each key has a value behind it, and that of the size is its address.
    unsafe {
        let has_size = *extra == BUFFER_POINTER && *extra.add(2) == BUFFER_SIZE;
        match has_size.then(|| *extra.add(3)).filter(|size| *size >= LOWEST_ADDRESS) {
            Some(_) if *extra.add(1) == 0 => (HipArguments::Missing, None),
            Some(size) => {
                let size = ptr::with_exposed_provenance::<u64>(size).read_unaligned();
                let buffer = ptr::with_exposed_provenance(*extra.add(1));
                (HipArguments::Buffer(size), Some(ArgumentSource::Buffer(buffer, size)))
            }
            None => (HipArguments::Unsized, None),
        }
    }
}

/// The launches of a call for several GPUs. HIP refuses more than it has GPUs before it reads them.
///
/// # Safety
/// `list` must be null, or have `count` items.
pub(super) unsafe fn requests<T>(
    list: *const T,
    count: c_int,
    request: impl Fn(&T) -> Request,
) -> Vec<Request> {
    match usize::try_from(count) {
        Ok(count) if !list.is_null() => {
            // SAFETY: the caller vouches for the list.
            unsafe { slice::from_raw_parts(list, count) }.iter().map(request).collect()
        }
        _ => Vec::new(),
    }
}

impl LaunchParams {
    pub(super) fn request(&self) -> Request {
        request(
            self.function,
            blocks(self.grid, self.block, self.lds as u64),
            self.stream,
            listed(self.arguments),
        )
    }
}

impl FunctionLaunchParams {
    pub(super) fn request(&self) -> Request {
        request(
            self.function,
            blocks(self.grid, self.block, self.lds.into()),
            self.stream,
            listed(self.arguments),
        )
    }
}

impl<Size: Copy + Into<u64>> LaunchConfig<Size> {
    pub(super) fn request(&self, kernel: usize, arguments: Arguments) -> Request {
        request(kernel, blocks(self.grid, self.block, self.lds.into()), self.stream, arguments)
    }
}

impl KernelNodeParams {
    /// # Safety
    /// As for [`listed_or_packed`].
    pub(super) unsafe fn request(&self) -> Request {
        // SAFETY: the caller vouches for `extra`.
        let (how, _) = unsafe { listed_or_packed(self.arguments, self.extra) };
        request(self.function, blocks(self.grid, self.block, self.lds.into()), 0, (how, None))
    }
}

impl NodeParams {
    pub(super) fn kernel(&self) -> Option<&KernelNodeParams> {
        const KERNEL_NODE: c_int = 0;
        (self.kind == KERNEL_NODE).then_some(&self.kernel)
    }
}

/// A C++ name starts with `_Z` and the length of the plain one.
pub(super) fn plain_name(name: &'static str) -> &'static str {
    let plain = |rest: &'static str| rest.get(2..2 + rest.get(..2)?.parse::<usize>().ok()?);
    name.strip_prefix("_Z").and_then(plain).unwrap_or(name)
}
