use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, io};

use crate::base::name::Name;
use crate::base::parse::ParseError;
use crate::report::{Finding, Report};
use crate::rule::Severity;

/// The result of whatever in this crate can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
///
/// `Debug` prints the same text as `Display`, so that `main` can return it.
///
/// ```
/// use hsa_loader::{Error, Rule, Verifier};
///
/// let error = Verifier::new().verify(b"not an object").unwrap_err();
/// assert!(matches!(error, Error::Rejected { .. }));
/// assert_eq!(error.findings().next().unwrap().rule(), Rule::ELF_HEADER_INVALID);
/// ```
#[non_exhaustive]
pub enum Error {
    /// A file could not be read.
    #[non_exhaustive]
    Io {
        /// The path as it was given.
        path: PathBuf,
        /// What the operating system said.
        source: io::Error,
    },
    /// A listing could not be written.
    #[non_exhaustive]
    Output {
        /// What the writer said.
        source: io::Error,
    },
    /// An object or a launch failed its checks, or the device cannot take the object.
    #[non_exhaustive]
    Rejected {
        /// A report on everything that was looked at. At least one holds an error.
        reports: Vec<Report>,
    },
    /// There is no GPU to use.
    Unavailable(Unavailable),
    /// No kernel, variable or metadata key has the name that was asked for.
    #[non_exhaustive]
    NotFound {
        /// What was asked for, and the nearest name that exists.
        message: String,
    },
    /// The caller passed something that cannot be right, such as text that is not a target.
    #[non_exhaustive]
    InvalidInput {
        /// What was passed, and what is expected.
        message: String,
    },
    /// A kernel has not finished in the time that was allowed.
    #[non_exhaustive]
    Timeout {
        /// That time.
        waited: Duration,
    },
    /// A call into ROCr failed, or a queue stopped.
    #[non_exhaustive]
    Runtime {
        /// The `hsa_status_t`.
        status: u32,
        /// What was being done, and what the status means.
        message: String,
    },
    /// A kernel's `assert` failed, which stops its queue.
    #[non_exhaustive]
    AssertionFailed {
        /// The kernel, and the assertion with its file, line and function.
        message: String,
    },
    /// A kernel asked for a host service that is not there or broke its protocol, or the callback for its output
    /// panicked. Its results cannot be trusted, nor those of later work in its queue, which takes no more.
    #[non_exhaustive]
    ServiceFailed {
        /// The kernel, and what went wrong.
        message: String,
    },
}

impl Error {
    pub(crate) fn io(path: &Path, source: io::Error) -> Self {
        Self::Io { path: path.into(), source }
    }

    pub(crate) fn rejected(report: Report) -> Self {
        Self::Rejected { reports: vec![report] }
    }

    pub(crate) fn invalid_input(message: String) -> Self {
        Self::InvalidInput { message }
    }

    pub(crate) fn not_found(what: &str, name: Name, nearest: Option<Name>) -> Self {
        Self::NotFound { message: name.is_no(what, nearest) }
    }

    /// The reports behind a [`Rejected`](Self::Rejected) error, and none for any other.
    pub fn reports(&self) -> &[Report] {
        if let Self::Rejected { reports } = self { reports } else { &[] }
    }

    /// The findings in [`reports`](Self::reports).
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.reports().iter().flat_map(Report::findings)
    }
}

fn write_errors(reports: &[Report], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    const SHOWN: usize = 5;
    let findings =
        reports.iter().flat_map(|report| report.findings().iter().map(move |found| (report, found)));
    let errors = findings.filter(|(_, finding)| finding.severity() == Severity::Error);
    for (index, (report, finding)) in errors.take(SHOWN).enumerate() {
        f.write_str(if index == 0 { "" } else { "\n" })?;
        write!(f, "{}", report.diagnostic(finding))?;
    }
    match reports.iter().map(Report::error_count).sum::<usize>().saturating_sub(SHOWN) {
        0 => Ok(()),
        more => write!(f, "\nand {more} more"),
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io { path, source } => {
                write!(f, "cannot read {}: {source}", Name(path.as_os_str().as_encoded_bytes()))
            }
            Self::Output { source } => write!(f, "cannot write the output: {source}"),
            Self::Rejected { reports } => write_errors(reports, f),
            Self::Timeout { waited } => write!(f, "the kernel has not finished after {waited:?}"),
            Self::Unavailable(unavailable) => write!(f, "{unavailable}; {}", unavailable.help()),
            Self::NotFound { message }
            | Self::InvalidInput { message }
            | Self::Runtime { message, .. }
            | Self::AssertionFailed { message }
            | Self::ServiceFailed { message } => f.write_str(message),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<ParseError> for Error {
    fn from(error: ParseError) -> Self {
        Self::invalid_input(error.0)
    }
}

impl From<Unavailable> for Error {
    fn from(unavailable: Unavailable) -> Self {
        Self::Unavailable(unavailable)
    }
}

/// Which of the things that a GPU needs is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Missing {
    /// ROCr's library was not found, or cannot be used.
    Runtime,
    /// The amdgpu kernel driver is not loaded, or a container does not see it.
    Driver,
    /// The user may not open the driver's device files.
    Permission,
    /// There is no GPU, or a variable or the runtime's age keeps the runtime from using one.
    Gpu,
}

/// `no-runtime`, `no-driver`, `no-permission` or `no-gpu`.
impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Runtime => "no-runtime",
            Self::Driver => "no-driver",
            Self::Permission => "no-permission",
            Self::Gpu => "no-gpu",
        })
    }
}

/// Why there is no GPU to use. `Display` gives it as a sentence.
///
/// ```
/// use hsa_loader::{Error, Missing, Runtime};
///
/// // SAFETY: there is no such library, so nothing of it runs.
/// let opened = unsafe { Runtime::open_library("/no/such/library.so") };
/// let Err(Error::Unavailable(why)) = opened else { panic!() };
/// assert_eq!(why.missing(), Missing::Runtime);
/// println!("{why}; {}", why.help());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unavailable {
    pub(crate) missing: Missing,
    pub(crate) detail: String,
    pub(crate) help: String,
}

impl Unavailable {
    pub(crate) fn no_runtime(detail: String) -> Self {
        let help = "install ROCm, and set ROCM_PATH to it or give the path of its libhsa-runtime64.so.1";
        Self { missing: Missing::Runtime, detail, help: help.into() }
    }

    /// For where the machine shows no cause.
    pub(crate) fn unexplained(missing: Missing, detail: String) -> Self {
        Self { missing, detail, help: "run `hsa-loader doctor`".into() }
    }

    /// What is missing.
    pub fn missing(&self) -> Missing {
        self.missing
    }

    /// How to get it.
    pub fn help(&self) -> &str {
        &self.help
    }
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Unavailable {}
