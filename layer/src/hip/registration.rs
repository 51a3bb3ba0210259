//! The fat binaries that constructors register.
//!
//! HIP 6 and later bear a binary that they cannot use until it is used, so a registration is only noted. HIP 5 unpacks
//! them all as it starts, and aborts or crashes on such a one. So there the registrations are held back until HIP can say
//! what GPUs it has, and only those that it can unpack are passed on. The same is done for a compressed bundle that
//! is cut short, which HIP 6 expands as it starts, and HIP 7 if it is registered after that.

use std::ffi::c_char;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::{env, mem};

use hsa_loader::Rocm;
use indexmap::IndexMap;

use super::Call;
use super::binary::{Binary, Code, Origin, Wrapper};
use super::gpus::Gpus;
use super::kernels::Kernel;
use crate::panics::lock;

/// One of the `__hipRegister…` calls, which takes HIP's handle of the binary.
pub(crate) trait Forward: FnOnce(usize) + Send + 'static {}
impl<F: FnOnce(usize) + Send + 'static> Forward for F {}

/// What a binary has.
pub(crate) enum HostSymbol {
    Function {
        host: usize,
        name: *const c_char,
    },
    Variable {
        host: usize,
    },
    /// Before 7, HIP starts in order to allocate it.
    Managed {
        host: usize,
    },
    /// A texture or a surface, whose calls the layer does not see.
    Other,
}

/// With this, HIP loads each kernel as it is registered.
static LOADS_AT_ONCE: LazyLock<bool> = LazyLock::new(|| {
    env::var("HIP_ENABLE_DEFERRED_LOADING").is_ok_and(|it| it.trim().parse().unwrap_or(0) == 0)
});

enum State {
    /// With HIP's handle.
    Registered(usize),
    Held {
        register: Box<dyn FnOnce() -> usize + Send>,
        symbols: Vec<Box<dyn Forward>>,
    },
    /// HIP never hears of it.
    Dropped,
}

struct Registration {
    binary: Arc<Binary>,
    state: State,
}

impl Registration {
    fn pass_on(&mut self) {
        self.state = match mem::replace(&mut self.state, State::Dropped) {
            State::Held { register, symbols } => {
                let handle = register();
                symbols.into_iter().for_each(|forward| forward(handle));
                State::Registered(handle)
            }
            other => other,
        };
    }
}

#[derive(Default)]
pub(super) struct Registrations {
    /// By the handle that the program has, in the order of their arrival.
    all: Mutex<IndexMap<usize, Registration, foldhash::fast::RandomState>>,
    has_held: AtomicBool,
}

impl Call {
    /// Gives the handle for the program. It is HIP's own, if HIP has given one.
    ///
    /// # Safety
    /// `wrapper` must be the address of one.
    pub(crate) unsafe fn register_binary(
        &self,
        wrapper: usize,
        forward: impl FnOnce() -> usize + Send + 'static,
    ) -> usize {
        // SAFETY: the caller vouches for the wrapper.
        let wrapper = Wrapper(unsafe { *std::ptr::with_exposed_provenance(wrapper) });
        let registrations = &self.hip.registrations;
        let (origin, state) = if wrapper.is_fat_binary() && self.may_crash_hip(&wrapper) {
            (Origin::Registered(wrapper), State::Held { register: Box::new(forward), symbols: Vec::new() })
        } else {
            match forward() {
                0 if !wrapper.is_fat_binary() => (Origin::Rejected(wrapper), State::Registered(0)),
                handle => (Origin::Registered(wrapper), State::Registered(handle)),
            }
        };
        let binary = Binary::new(origin);
        let handle = match state {
            State::Registered(handle @ 1..) => handle,
            _ => Arc::as_ptr(&binary).addr(),
        };
        let is_held = matches!(state, State::Held { .. });
        let mut all = lock(&registrations.all);
        all.entry(handle).or_insert(Registration { binary, state });
        registrations.has_held.fetch_or(is_held, Ordering::Release);
        drop(all);
        if let Some(gpus) = self.hip.gpus.get() {
            self.release_held_binaries(gpus.as_ref());
        }
        handle
    }

    fn may_crash_hip(&self, wrapper: &Wrapper) -> bool {
        match self.hip.queries.major {
            5 => true,
            7 if self.hip.gpus.get().is_none() => false,
            _ => wrapper.is_compressed_and_cut_short(),
        }
    }

    /// # Safety
    /// A function's name must be a string.
    pub(crate) unsafe fn register_symbol(&self, handle: usize, symbol: HostSymbol, forward: impl Forward) {
        let starts_hip = match symbol {
            HostSymbol::Function { .. } => *LOADS_AT_ONCE,
            HostSymbol::Managed { .. } => self.hip.queries.major < 7 || *LOADS_AT_ONCE,
            HostSymbol::Variable { .. } | HostSymbol::Other => false,
        };
        let gpus = starts_hip.then(|| self.start()).flatten();
        let (kernels, mut all) = (&self.hip.kernels, lock(&self.hip.registrations.all));
        let Some(registration) = all.get_mut(&handle) else {
            drop(all);
            return forward(handle);
        };
        match symbol {
            // SAFETY: the caller vouches for the name.
            HostSymbol::Function { host, name } => unsafe {
                kernels.add_function(host, &registration.binary, name)
            },
            HostSymbol::Variable { host } => kernels.add_variable(host, &registration.binary, false),
            HostSymbol::Managed { host } => kernels.add_variable(host, &registration.binary, true),
            HostSymbol::Other => registration.pass_on(),
        }
        let handle = match &mut registration.state {
            State::Registered(handle) => *handle,
            State::Held { symbols, .. } => return symbols.push(Box::new(forward)),
            State::Dropped => return,
        };
        drop(all);
        if let (Some(gpus), HostSymbol::Function { host, .. }) = (gpus, symbol) {
            let is_refused = |gpu| self.with_kernel(gpus, host, gpu, |it| matches!(it, Kernel::Refused(_)));
            // HIP would abort. The program gets the error when it launches the kernel.
            if gpus.policy().checking("a kernel", || gpus.distinct().any(is_refused)) == Some(true) {
                return;
            }
        }
        forward(handle);
    }

    pub(crate) fn unregister_binary(&self, handle: usize, forward: impl FnOnce(usize)) {
        let Some(registration) = lock(&self.hip.registrations.all).swap_remove(&handle) else {
            return forward(handle);
        };
        let would_abort = self.cannot_be_unregistered(&registration.binary);
        self.hip.kernels.remove(&registration.binary);
        if let (State::Registered(handle), false) = (registration.state, would_abort) {
            forward(handle);
        }
    }

    /// HIP 6.3 loads a binary on every GPU in order to free its managed variables, and aborts if that fails.
    fn cannot_be_unregistered(&self, binary: &Arc<Binary>) -> bool {
        let Some(Some(gpus)) = self.hip.gpus.get() else { return false };
        gpus.release == Rocm::new(6, 3)
            && self.hip.kernels.has_managed_variables(binary)
            && gpus.distinct().any(|gpu| matches!(binary.code(gpus, gpu), Code::Refused(_)))
    }

    /// Other threads wait for this, since they are about to use those binaries.
    #[inline(always)]
    pub(super) fn release_held_binaries(&self, gpus: Option<&Gpus>) {
        let registrations = &self.hip.registrations;
        if !registrations.has_held.load(Ordering::Acquire) {
            return;
        }
        let mut all = lock(&registrations.all);
        for registration in all.values_mut().filter(|it| matches!(it.state, State::Held { .. })) {
            match gpus.is_none_or(|gpus| registration.binary.can_be_unpacked(gpus)) {
                true => registration.pass_on(),
                false => registration.state = State::Dropped,
            }
        }
        registrations.has_held.store(false, Ordering::Release);
    }
}
