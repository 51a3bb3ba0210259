//! Any of the real HIP's calls that take only integers and pointers.

use libloading::Library;

use super::gpu::Rocr;

pub(crate) struct Hip(&'static Library);

/// Stands for a pointer that HIP writes its answer through.
pub(crate) fn out(answer: &mut usize) -> usize {
    std::ptr::from_mut(answer).expose_provenance()
}

impl Hip {
    pub(crate) fn open(rocr: Rocr) -> Self {
        // SAFETY: this is HIP, which is never unloaded.
        Self(Box::leak(Box::new(unsafe { Library::new(rocr.folder().join("libamdhip64.so")) }.unwrap())))
    }

    /// Gives the status.
    pub(crate) fn call(&self, name: &str, given: &[usize]) -> i32 {
        type Word = usize;
        type Call =
            unsafe extern "C" fn(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word) -> i32;
        let [a, b, c, d, e, f, g, h, i, j, k] = std::array::from_fn(|at| given.get(at).copied().unwrap_or(0));
        // SAFETY: each such argument takes one word, and the caller removes those that the function ignores.
        unsafe { self.0.get::<Call>(name).unwrap()(a, b, c, d, e, f, g, h, i, j, k) }
    }

    pub(crate) fn module(&self, object: &[u8]) -> usize {
        let (mut module, image) = (0, object.to_vec().leak().as_ptr().expose_provenance());
        assert_eq!(self.call("hipModuleLoadData", &[out(&mut module), image]), 0);
        module
    }

    pub(crate) fn function(&self, module: usize, name: &str) -> usize {
        let (mut function, name) = (0, format!("{name}\0"));
        assert_eq!(
            self.call(
                "hipModuleGetFunction",
                &[out(&mut function), module, name.as_ptr().expose_provenance()]
            ),
            0
        );
        function
    }
}
