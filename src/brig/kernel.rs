use super::layout::{Kind, executable, variable};
use super::record::Record;
use super::sections::{SectionId, alignment_bytes};
use crate::base::name::Name;

/// A kernel that a BRIG module defines.
///
/// ```
/// # let file = std::fs::read("examples/scale.brig")?;
/// # let module = hsa_loader::brig::Module::parse(&file)?;
/// let kernel = module.kernels().next().unwrap();
/// assert_eq!(kernel.name(), "&multiply");
/// assert_eq!(kernel.body().last().unwrap().to_string(), "ret");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Kernel<'a>(pub(super) Record<'a>);

impl<'a> Kernel<'a> {
    /// Its name, with the `&`.
    pub fn name(&self) -> Name<'a> {
        self.0.sections.name(self.0.raw)
    }

    /// Its arguments, laid out as in the kernarg segment (manual, 4.21).
    pub fn arguments(&self) -> impl Iterator<Item = Argument<'a>> + use<'a> {
        let variables = self.following().take_while(|record| record.raw.kind == Kind::Variable);
        variables.take(self.0.raw.get(executable::INPUTS) as usize).scan(0_u64, |end, variable| {
            let offset = end.checked_next_multiple_of(alignment_bytes(variable.raw.get(variable::ALIGN)))?;
            let size = variable.raw.variable_bytes()?;
            *end = offset.checked_add(size)?;
            Some(Argument { variable, offset, size })
        })
    }

    /// The directives and instructions between its braces.
    pub fn body(&self) -> impl Iterator<Item = Record<'a>> + use<'a> {
        let start = self.0.raw.get(executable::BODY);
        self.following().skip_while(move |record| u64::from(record.offset()) < start)
    }

    /// Ends at the next kernel or function whatever this one claims, so that no record is walked twice.
    fn following(&self) -> impl Iterator<Item = Record<'a>> + use<'a> {
        let Record { sections, raw: kernel } = self.0;
        (sections.records_from(SectionId::Code, kernel.end()))
            .take_while(move |raw| {
                u64::from(raw.offset) < kernel.get(executable::END) && !raw.kind.is_executable()
            })
            .map(move |raw| Record { sections, raw })
    }
}

/// One argument of a BRIG kernel.
///
/// ```
/// # let file = std::fs::read("examples/scale.brig")?;
/// # let module = hsa_loader::brig::Module::parse(&file)?;
/// let values = module.kernels().next().unwrap().arguments().last().unwrap();
/// assert_eq!(values.variable().name().unwrap(), "%values");
/// assert_eq!((values.offset(), values.size()), (8, 8));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Argument<'a> {
    variable: Record<'a>,
    offset: u64,
    size: u64,
}

impl<'a> Argument<'a> {
    /// The directive that declares it, with its name and type.
    pub fn variable(&self) -> Record<'a> {
        self.variable
    }

    /// Where it starts in the kernarg segment.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }
}
