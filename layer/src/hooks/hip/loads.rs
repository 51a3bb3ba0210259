//! The calls that give HIP code: those of a compiler's constructors, and those for modules and libraries.

use std::ffi::{c_char, c_uint};
use std::ptr;

use super::hooks;
use super::types::Word;
use crate::hip::{HostSymbol, Image, Status};

hooks! {
    "__hipRegisterFatBinary" =>
    fn register_binary(wrapper: usize) -> usize = |call, forward| call.register_binary(wrapper, forward);

    "__hipUnregisterFatBinary" =>
    fn unregister_binary(binary: usize) = |call, _forward, next| call.unregister_binary(binary, |binary| next(binary));

    "__hipRegisterFunction" =>
    fn register_function(
        binary: usize, host: usize, device: Word, name: usize, limit: Word, thread: Word, block: Word, block_size: Word,
        grid_size: Word, wave_size: Word,
    )
    = |call, _forward, next| {
        let forward = move |it| next(it, host, device, name, limit, thread, block, block_size, grid_size, wave_size);
        call.register_symbol(binary, HostSymbol::Function { host, name: ptr::with_exposed_provenance(name) }, forward)
    };

    "__hipRegisterVar" =>
    fn register_variable(
        binary: usize, host: usize, host_name: Word, name: Word, is_extern: Word, size: Word, is_constant: Word,
        is_global: Word,
    )
    = |call, _forward, next| {
        let forward = move |it| next(it, host, host_name, name, is_extern, size, is_constant, is_global);
        call.register_symbol(binary, HostSymbol::Variable { host }, forward)
    };

    "__hipRegisterManagedVar" =>
    fn register_managed(binary: usize, host: usize, value: Word, name: Word, size: Word, alignment: Word)
    = |call, _forward, next| {
        let forward = move |it| next(it, host, value, name, size, alignment);
        call.register_symbol(binary, HostSymbol::Managed { host }, forward)
    };

    "__hipRegisterSurface" =>
    fn register_surface(binary: usize, host: Word, host_name: Word, name: Word, kind: Word, is_extern: Word)
    = |call, _forward, next| {
        call.register_symbol(binary, HostSymbol::Other, move |it| next(it, host, host_name, name, kind, is_extern))
    };

    "__hipRegisterTexture" =>
    fn register_texture(binary: usize, host: Word, host_name: Word, name: Word, kind: Word, norm: Word, is_extern: Word)
    = |call, _forward, next| {
        let forward = move |it| next(it, host, host_name, name, kind, norm, is_extern);
        call.register_symbol(binary, HostSymbol::Other, forward)
    };

    "hipModuleLoad" =>
    fn load_file(module: *const usize, path: *const c_char) -> Status
    = |call, forward| call.load_module(module, Image::Path(path), forward);

    "hipModuleLoadData" | "hipModuleLoadFatBinary" =>
    fn load_data(module: *const usize, image: usize) -> Status
    = |call, forward| call.load_module(module, Image::Data(image), forward);

    "hipModuleLoadDataEx" =>
    fn load_data_with_options(module: *const usize, image: usize, count: Word, options: Word, values: Word) -> Status
    = |call, forward| call.load_module(module, Image::Data(image), forward);

    "hipLibraryLoadFromFile" =>
    fn load_library_file(
        library: *const usize, path: *const c_char, jit: Word, jit_values: Word, jit_count: Word, options: Word,
        values: Word, count: Word,
    ) -> Status
    = |call, forward| call.load_library(library, Image::Path(path), forward);

    "hipLibraryLoadData" =>
    fn load_library_data(
        library: *const usize, image: usize, jit: Word, jit_values: Word, jit_count: Word, options: Word, values: Word,
        count: Word,
    ) -> Status
    = |call, forward| call.load_library(library, Image::Data(image), forward);

    "hipModuleUnload" | "hipLibraryUnload" =>
    fn unload(module: usize) -> Status = |call, forward| call.unload(module, forward);

    "hipModuleGetFunction" | "hipLibraryGetKernel" =>
    fn find_kernel(function: *const usize, module: usize, name: *const c_char) -> Status
    = |call, forward| call.find_kernel(function, module, name, forward);

    "hipLibraryGetKernelCount" =>
    fn count_kernels(count: Word, library: usize) -> Status
    = |call, forward| call.list_kernels(ptr::null(), 0, library, forward);

    "hipLibraryEnumerateKernels" =>
    fn list_kernels(kernels: *const usize, count: c_uint, library: usize) -> Status
    = |call, forward| call.list_kernels(kernels, count as usize, library, forward);

    // A program's first call is nearly always one of these. HIP 5 would abort in it, on an unusable fat binary.
    "hipInit" | "hipSetDevice" | "hipGetDeviceCount" =>
    fn start(argument: Word) -> Status = |call, forward| {
        call.start();
        forward()
    };

    "hipMalloc" =>
    fn allocate(address: Word, size: Word) -> Status = |call, forward| {
        call.start();
        forward()
    };

    "hipMallocAsync" =>
    fn allocate_later(address: *const u64, size: u64, stream: usize) -> Status
    = |call, forward| call.allocate_from_pool(address, size, stream, forward);

    "hipMallocFromPoolAsync" =>
    fn allocate_from_pool(address: *const u64, size: u64, pool: Word, stream: usize) -> Status
    = |call, forward| call.allocate_from_pool(address, size, stream, forward);

    "hipFreeAsync" =>
    fn free_later(address: u64, stream: usize) -> Status = |call, forward| call.free_to_pool(address, stream, forward);
}
