//! What the registers hold when a kernel starts: the AMDGPU guide's "Initial Kernel Execution State".

use std::fmt;

use amdgpu_isa::RegisterFile::{self, Exec, FlatScratch, Sgpr, Ttmp, Vgpr};
use amdgpu_isa::Registers;
use amdgpu_isa::wave::Input;

use super::{Argument, Kernel};
use crate::format::descriptor::{Descriptor, Field, fields};
use crate::target::Generation::{Gfx11, Gfx12, Gfx90a, Gfx94, Gfx125};

/// Registers that are filled before a kernel's first instruction. It prints as `s[0:1] kernarg pointer`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Filled<'a> {
    pub(crate) registers: Registers,
    pub(crate) content: Content<'a>,
    /// `None` for what a dry run does not know.
    pub(crate) input: Option<Input>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Content<'a> {
    Named(&'static str),
    /// The kernargs from this byte on, with the argument that they belong to if that is just one.
    Preloaded(u32, Option<Argument<'a>>),
}

/// The descriptor's bit, the number of SGPRs, and what they hold.
type SgprInput = (Field, u8, &'static str, Option<Input>);

/// In the order in which they are given registers, from `s0` on.
#[rustfmt::skip]
const USER_SGPRS: [SgprInput; 7] = [
    (fields::SEGMENT_BUFFER,    4, "private segment buffer", Some(Input::ScratchBuffer)),
    (fields::DISPATCH_POINTER,  2, "dispatch pointer",       Some(Input::DispatchPointer)),
    (fields::QUEUE_POINTER,     2, "queue pointer",          None),
    (fields::KERNARG_POINTER,   2, "kernarg pointer",        Some(Input::KernargPointer)),
    (fields::DISPATCH_ID,       2, "dispatch id",            None),
    (fields::FLAT_SCRATCH_INIT, 2, "flat scratch init",      None),
    (fields::SCRATCH_SIZE_SGPR, 1, "private segment size",   None),
];

/// These follow as many user SGPRs as the descriptor counts, which may be more than it enables.
#[rustfmt::skip]
const SYSTEM_SGPRS: [SgprInput; 4] = [
    (fields::WORKGROUP_ID_X, 1, "workgroup x",    Some(Input::WorkgroupId(0))),
    (fields::WORKGROUP_ID_Y, 1, "workgroup y",    Some(Input::WorkgroupId(1))),
    (fields::WORKGROUP_ID_Z, 1, "workgroup z",    Some(Input::WorkgroupId(2))),
    (fields::WORKGROUP_INFO, 1, "workgroup info", None),
];

impl<'a> Kernel<'a> {
    /// Every register that is filled at the entry: the SGPRs in order, then the other files. Empty if the descriptor
    /// cannot be read.
    pub(crate) fn entry_state(&self) -> Vec<Filled<'a>> {
        let Some(descriptor) = self.descriptor() else { return Vec::new() };
        let mut state = State { descriptor, filled: Vec::with_capacity(16) };
        let next = state.add_sgprs(0, &USER_SGPRS);
        state.add_preloaded(next, self);
        let next = state.add_workgroup_ids();
        state.add_scratch(next);
        state.add_work_item_ids();
        state.add(Exec, 0, (descriptor.wavefront_size() / 32) as u8, "active lanes", None);
        state.filled
    }
}

impl Descriptor {
    /// Whether the workgroup's ids are in `ttmp` registers, and not in SGPRs.
    pub(crate) fn has_workgroup_ids_in_ttmps(&self) -> bool {
        self.facts.generation >= Gfx12
    }

    /// Whether all the work-item's ids are in `v0`.
    pub(crate) fn packs_work_item_ids(&self) -> bool {
        matches!(self.facts.generation, Gfx90a | Gfx94) || self.facts.generation >= Gfx11
    }

    /// Whether the GPU sets `flat_scratch` up, so that no SGPR leads to scratch.
    pub(crate) fn has_architected_scratch(&self) -> bool {
        self.facts.generation == Gfx94 || self.facts.generation >= Gfx11
    }

    /// The directive that enables scratch.
    pub(crate) fn scratch_directive(&self) -> &'static str {
        match self.has_architected_scratch() {
            true => ".amdhsa_enable_private_segment",
            false => ".amdhsa_system_sgpr_private_segment_wavefront_offset",
        }
    }
}

struct State<'a> {
    descriptor: Descriptor,
    filled: Vec<Filled<'a>>,
}

impl<'a> State<'a> {
    fn has(&self, field: Field) -> bool {
        self.descriptor.bits(field) != 0
    }

    fn add(&mut self, file: RegisterFile, first: u16, count: u8, name: &'static str, input: Option<Input>) {
        let registers = Registers { file, first, count };
        self.filled.push(Filled { registers, content: Content::Named(name), input });
    }

    /// Gives the SGPR after them.
    fn add_sgprs(&mut self, mut next: u16, inputs: &[SgprInput]) -> u16 {
        for &(field, count, name, input) in inputs {
            if self.has(field) {
                self.add(Sgpr, next, count, name, input);
                next += u16::from(count);
            }
        }
        next
    }

    fn add_preloaded(&mut self, first: u16, kernel: &Kernel<'a>) {
        let Some(bytes) = self.descriptor.preloaded_bytes() else { return };
        let arguments: Vec<_> = kernel.arguments().filter(|it| it.offset() < bytes.end).collect();
        for (index, byte) in bytes.step_by(4).enumerate() {
            let mut here = (arguments.iter().copied())
                .filter(|it| it.offset() < byte + 4 && byte < it.offset().saturating_add(it.size()));
            let argument = here.next().filter(|_| here.next().is_none());
            match (self.filled.last_mut(), argument) {
                (
                    Some(Filled { registers, content: Content::Preloaded(_, Some(last)), .. }),
                    Some(argument),
                ) if last.offset() == argument.offset() => registers.count += 1,
                _ => self.filled.push(Filled {
                    registers: Registers { file: Sgpr, first: first + index as u16, count: 1 },
                    content: Content::Preloaded(byte, argument),
                    input: Some(Input::Kernarg(byte)),
                }),
            }
        }
    }

    /// Gives the SGPR after them.
    fn add_workgroup_ids(&mut self) -> u16 {
        let first = self.descriptor.user_sgprs() as u16;
        if !self.descriptor.has_workgroup_ids_in_ttmps() {
            return self.add_sgprs(first, &SYSTEM_SGPRS);
        }
        let next = self.add_sgprs(first, &SYSTEM_SGPRS[3..]);
        let [x, y, z, _] = SYSTEM_SGPRS.map(|(field, ..)| self.has(field));
        // Where a launch has clusters, the registers of the workgroup's ids hold those of its cluster.
        let has_clusters = self.descriptor.facts.generation >= Gfx125;
        if has_clusters {
            self.add(Ttmp, 6, 1, "workgroup's place in its cluster", None);
        }
        let names = match has_clusters {
            false => ["workgroup x", "workgroup y", "workgroup y (bits 15:0) and z (31:16)"],
            true => [
                "workgroup or cluster x",
                "workgroup or cluster y",
                "workgroup or cluster y (bits 15:0) and z (31:16)",
            ],
        };
        if y || z {
            self.add(Ttmp, 7, 1, names[1 + usize::from(z)], Some(Input::WorkgroupIdsYZ(z)));
        }
        self.add(Ttmp, 8, 1, "wave in the workgroup (bits 29:25)", Some(Input::WaveId));
        if x {
            self.add(Ttmp, 9, 1, names[0], Some(Input::WorkgroupId(0)));
        }
        next
    }

    fn add_scratch(&mut self, next_sgpr: u16) {
        match (self.has(fields::SCRATCH_ENABLED), self.descriptor.has_architected_scratch()) {
            (false, _) => {}
            (true, false) => self.add(Sgpr, next_sgpr, 1, "scratch wave offset", Some(Input::ScratchOffset)),
            (true, true) => self.add(FlatScratch, 0, 2, "scratch address", None),
        }
    }

    fn add_work_item_ids(&mut self) {
        let last = self.descriptor.get(fields::WORKITEM_ID).min(2) as usize;
        if self.descriptor.packs_work_item_ids() {
            let names = [
                "work-item x",
                "work-item x (bits 9:0) and y (19:10)",
                "work-item x (bits 9:0), y (19:10) and z (29:20)",
            ];
            return self.add(Vgpr, 0, 1, names[last], Some(Input::PackedWorkItemIds(last + 1)));
        }
        for (vgpr, name) in (0..).zip(&["work-item x", "work-item y", "work-item z"][..=last]) {
            self.add(Vgpr, vgpr, 1, name, Some(Input::WorkItemId(vgpr.into())));
        }
    }
}

impl fmt::Display for Filled<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.registers, self.content)
    }
}

impl fmt::Display for Content<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Named(name) => f.write_str(name),
            Self::Preloaded(byte, None) => write!(f, "kernarg bytes {byte} to {}", byte + 3),
            Self::Preloaded(byte, Some(argument)) if byte > argument.offset() => {
                write!(f, "{} from its byte {}", argument.described(), byte - argument.offset())
            }
            Self::Preloaded(_, Some(argument)) => f.write_str(&argument.described()),
        }
    }
}
