//! The kernels that construct and destroy an object's globals. HIP runs them after a load and before an unload.

use std::sync::Arc;

use super::executable::Executable;
use super::module::Code;
use super::queue::PATIENCE;
use super::{Device, LoadedKernel};
use crate::base::limits;
use crate::error::Result;
use crate::launch::{AsArgument, Launch, Packed};

impl Code {
    /// Runs the kernels whose `.kind` is `init`, and keeps those of `fini` for the drop. Both are checked before any runs.
    pub(super) fn constructed(executable: Arc<Executable>) -> Result<Arc<Self>> {
        let bare = Self::bare(executable.clone());
        let of_kind = |kind| {
            let kernels = executable.object.kernels().filter(|kernel| kernel.kind() == Some(kind));
            kernels.map(|kernel| LoadedKernel::new(&bare, kernel.index())).collect::<Result<Vec<_>>>()
        };
        let (init, fini) = (of_kind("init")?, of_kind("fini")?);
        run(&init)?;
        Ok(Arc::new(Self { executable, fini }))
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        if let Err(error) = run(&self.fini) {
            log::error!("the destructors of an object's globals did not run to their end: {error}");
        }
    }
}

/// Each with one work-item, on a queue of their own. As in HIP, any arguments are zero.
fn run(kernels: &[LoadedKernel]) -> Result<()> {
    let Some(first) = kernels.first() else { return Ok(()) };
    let queue = Device(first.agent().clone()).queue_with_capacity(1)?;
    kernels.iter().try_for_each(|kernel| {
        let ends = kernel.info().explicit_arguments().map(|it| it.offset() as usize + it.size() as usize);
        let zeros = vec![0; ends.max().unwrap_or(0).min(limits::KERNARG_BYTES)];
        // SAFETY: it gets no memory but its object's own. As with a shared library's constructors, whoever loads an
        // object trusts them, and `Loader::init_and_fini` is for those who do not.
        unsafe {
            queue.dispatch(kernel, &Launch::work_items([1; 3], [1; 3]), &[Packed(&zeros).as_argument()])?
        }
        .wait(PATIENCE)
    })
}
