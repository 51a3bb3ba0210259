//! The ioctls for dma-bufs, for IPC handles and for SVM. A buffer is shared only within this process.

use std::os::fd::{BorrowedFd, RawFd};
use std::slice;

use crate::driver::Driver;
use crate::memory::Buffer;
use crate::settings::SETTINGS;
use crate::system::Errno;
use crate::{kfd, topology};

pub(crate) fn buffer_behind(dmabuf: RawFd) -> Result<Buffer, Errno> {
    // SAFETY: it is not -1, and is only duplicated, which fails for one that is not open.
    let dmabuf = (dmabuf >= 0).then(|| unsafe { BorrowedFd::borrow_raw(dmabuf) });
    Driver::lock().memory.exported(dmabuf.ok_or(Errno::INVALID)?)
}

pub(crate) fn export_dmabuf(request: &mut kfd::ExportDmabuf) -> Result<(), Errno> {
    request.dmabuf = Driver::lock().memory.export(request.handle)?;
    Ok(())
}

pub(crate) fn describe_dmabuf(request: &mut kfd::DmabufInfo) -> Result<(), Errno> {
    let Buffer { size, gpu_id, flags, .. } = buffer_behind(request.dmabuf)?;
    *request = kfd::DmabufInfo { size, gpu_id, flags, metadata_bytes: 0, ..*request };
    Ok(())
}

pub(crate) fn import_dmabuf(request: &mut kfd::ImportDmabuf) -> Result<(), Errno> {
    let buffer = buffer_behind(request.dmabuf)?;
    request.handle = Driver::lock().memory.add(buffer, request.address);
    Ok(())
}

pub(crate) fn export_ipc(request: &mut kfd::ExportIpc) -> Result<(), Errno> {
    request.shared = [Driver::lock().memory.buffer(request.handle as u32)?.id, 0, 0, 0];
    Ok(())
}

pub(crate) fn import_ipc(request: &mut kfd::ImportIpc) -> Result<(), Errno> {
    let memory = &mut Driver::lock().memory;
    let buffer = memory.buffer(request.shared[0])?;
    request.mmap_offset = buffer.mmap_offset;
    request.handle = memory.add(buffer, request.address);
    Ok(())
}

/// Only the attributes for access have an effect, and a query leaves the values as they were passed.
///
/// # Safety
///
/// The request must be followed by its count of attributes.
pub(crate) unsafe fn svm(request: *const kfd::Svm) -> Result<(), Errno> {
    if !SETTINGS.gpus.iter().all(|gpu| gpu.has_svm) {
        return Err(Errno(libc::EPERM));
    }
    // SAFETY: the caller vouches for the request and what follows it.
    let (request, attributes) = unsafe {
        (
            &*request,
            slice::from_raw_parts(request.add(1).cast::<kfd::SvmAttribute>(), (*request).count as usize),
        )
    };
    let tables = &mut Driver::lock().memory.tables;
    for attribute in attributes.iter().filter(|_| request.operation == kfd::SVM_SET) {
        let (gpu, range) =
            (topology::gpu_index(attribute.value), request.start..request.start + request.size);
        match attribute.kind {
            kfd::SVM_ACCESS | kfd::SVM_ACCESS_IN_PLACE => tables.map(gpu?, range, None),
            kfd::SVM_NO_ACCESS => tables.unmap(gpu?, range),
            _ => {}
        }
    }
    Ok(())
}
