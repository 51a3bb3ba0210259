//! What the services work out once for each kernel, when they first need it.

use std::sync::OnceLock;

use goblin::elf::section_header::SHT_SYMTAB;

use crate::code_object::Kernel;
use crate::error::{Error, Result};
use crate::format::elf::Elf;
use crate::printf::PrintfDecoder;
use crate::runtime::dry_runs::KnownKernel;

#[derive(Debug, Default)]
pub(in crate::runtime) struct KernelServices {
    decoder: OnceLock<PrintfDecoder>,
    has_other_hostcall: OnceLock<bool>,
}

/// Device libraries that are built with `USE_NEW_HOSTCALL_IMPL` take the buffer for something else, and would hang on
/// ours. The metadata does not say so, but they have a static variable of this name.
fn has_other_hostcall(kernel: &Kernel) -> Option<bool> {
    let elf = Elf::read(kernel.object).ok()?;
    let table = elf.symbol_table(elf.last_section(SHT_SYMTAB)?)?;
    Some(table.iter().any(|symbol| table.is_named(&symbol, b"last_signal_time") && !symbol.is_exported()))
}

impl KnownKernel {
    pub(super) fn printf_decoder(&self) -> &PrintfDecoder {
        let formats = || self.object.metadata().into_iter().flat_map(|metadata| metadata.printf_formats());
        self.services.decoder.get_or_init(|| PrintfDecoder::new(formats()))
    }

    pub(super) fn check_hostcall_protocol(&self) -> Result<()> {
        if !self.services.has_other_hostcall.get_or_init(|| has_other_hostcall(&self.info()) == Some(true)) {
            return Ok(());
        }
        Err(Error::invalid_input(format!(
            "{} has the hostcall protocol of device libraries that were built with USE_NEW_HOSTCALL_IMPL, which this \
             library does not serve; build it with a release of ROCm, or supply 0 for `hostcall` if this launch never \
             uses printf, assert or malloc",
            self.info().quoted_name()
        )))
    }
}
