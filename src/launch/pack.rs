//! Lays arguments out in the kernarg segment, and fills the hidden ones as HIP does.

use hsa_sys::*;

use super::checker::Subject;
use super::layout::{Hidden, Parameter};
use super::shape::Shape;
use super::value::Payload;
use super::{ArgumentValue, Launch, LaunchChecker};
use crate::error::{Error, Result};
use crate::format::metadata::{Slot, ValueKind};
use crate::report::Finding;

/// Packets run one after another, and see and publish memory as the host does.
pub(crate) const fn packet_header(kind: hsa_packet_type_t) -> u16 {
    (kind.0
        | 1 << HSA_PACKET_HEADER_BARRIER.0
        | HSA_FENCE_SCOPE_SYSTEM.0 << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE.0
        | HSA_FENCE_SCOPE_SYSTEM.0 << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE.0) as u16
}

pub(super) struct Packer<'a> {
    pub(super) checker: &'a LaunchChecker,
    pub(super) kernarg: &'a mut [u8],
    /// Where the fixed LDS, and that of the arguments so far, ends.
    pub(super) lds: u64,
    pub(super) findings: Vec<Finding>,
}

impl LaunchChecker {
    /// Checks a launch and its arguments, and writes the first [`kernarg_bytes`](Self::kernarg_bytes) of `kernarg`.
    ///
    /// The packet that comes back lacks only `kernel_object`, `kernarg_address` and `completion_signal`. Its header
    /// has the barrier bit and system-scope fences.
    ///
    /// ```
    /// # let objects = hsa_loader::Verifier::new().verify_for(hsa_loader::scan_path("examples/saxpy.hsaco")?, "gfx942".parse()?)?;
    /// # let object = &objects[0];
    /// use hsa_loader::{DeviceLimits, Launch, Pointer, arguments};
    ///
    /// let checker = object.kernel("saxpy")?.launch_checker(&DeviceLimits::of("gfx942".parse()?)?);
    /// let mut kernarg = vec![0; checker.kernarg_bytes()];
    /// let arguments = arguments![2.0_f32, Pointer(0x1000), Pointer(0x2000), 1000_u32];
    /// let packet = checker.pack(&Launch::blocks([4], [256]), &arguments, &mut kernarg)?;
    /// assert_eq!(packet.grid_size_x, 1024);
    /// assert_eq!(kernarg[..4], 2.0_f32.to_le_bytes());
    /// # Ok::<(), hsa_loader::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Rejected`] with every finding on the launch and the arguments. [`Error::InvalidInput`] if `kernarg`
    /// is too short, the kernel needs [`Launch::on_queue`], or it runs in clusters, which this packet cannot ask for.
    #[inline]
    pub fn pack(
        &self,
        launch: &Launch,
        arguments: &[ArgumentValue],
        kernarg: &mut [u8],
    ) -> Result<hsa_kernel_dispatch_packet_t> {
        let room = kernarg.len();
        let kernarg = kernarg.get_mut(..self.kernarg_bytes()).ok_or_else(|| {
            Error::invalid_input(format!(
                "the kernarg buffer has {room} bytes, but the kernel needs {}",
                self.kernarg_bytes()
            ))
        })?;
        if self.reads_queue && launch.queue.is_none() {
            return Err(Error::invalid_input(
                "the kernel reads its queue's addresses; give them with `Launch::on_queue`".into(),
            ));
        }
        if self.cluster.is_some_and(|size| size != [1; 3]) {
            return Err(Error::invalid_input(
                "the kernel runs in clusters, which need AMD's extended dispatch packet; launch it through HIP".into(),
            ));
        }
        kernarg.fill(0);
        let mut packer = Packer::new(self, kernarg);
        packer.explicit(arguments);
        let subject = Subject::Launch(launch, packer.lds);
        let (shape, faults) = self.examine(subject);
        if faults.may_refuse() || !packer.findings.is_empty() {
            return Err(self.rejection([self.explain(subject), packer.findings].concat()));
        }
        packer.hidden(launch, &shape);
        // The check has shown that every size fits its field.
        Ok(hsa_kernel_dispatch_packet_t {
            header: packet_header(HSA_PACKET_TYPE_KERNEL_DISPATCH),
            setup: launch.dimensions.into(),
            workgroup_size_x: shape.workgroup[0] as u16,
            workgroup_size_y: shape.workgroup[1] as u16,
            workgroup_size_z: shape.workgroup[2] as u16,
            grid_size_x: shape.grid[0] as u32,
            grid_size_y: shape.grid[1] as u32,
            grid_size_z: shape.grid[2] as u32,
            private_segment_size: shape.scratch as u32,
            group_segment_size: shape.lds as u32,
            ..Default::default()
        })
    }
}

impl<'a> Packer<'a> {
    #[inline(always)]
    pub(super) fn new(checker: &'a LaunchChecker, kernarg: &'a mut [u8]) -> Self {
        Self { checker, kernarg, lds: checker.lds.stated.larger().into(), findings: Vec::new() }
    }

    #[inline(always)]
    pub(super) fn explicit(&mut self, arguments: &[ArgumentValue]) {
        let parameters = &self.checker.layout.explicit;
        if arguments.len() != parameters.len() {
            return self.match_up(arguments, 0);
        }
        for (index, (value, parameter)) in arguments.iter().zip(parameters).enumerate() {
            if value.name.is_some() || matches!(value.payload, Payload::Packed(_)) {
                return self.match_up(arguments, index);
            }
            self.place(index, parameter, value.payload);
        }
    }

    #[inline(always)]
    pub(super) fn place(&mut self, index: usize, parameter: &Parameter, payload: Payload) {
        let slot = parameter.slot;
        let (by_value, takes_lds) =
            (slot.kind == ValueKind::BY_VALUE, slot.kind == ValueKind::DYNAMIC_SHARED_POINTER);
        match payload {
            Payload::Bytes(bytes) if by_value && bytes.len() == slot.size as usize => {
                self.write(slot.offset, bytes)
            }
            // A struct that holds one pointer is passed by value.
            Payload::Pointer(address, _) if !takes_lds && slot.size == 8 => {
                self.write(slot.offset, &address.to_le_bytes())
            }
            Payload::Lds(size) if takes_lds => {
                let start =
                    self.lds.checked_next_multiple_of(parameter.lds_alignment.into()).unwrap_or(u64::MAX);
                self.write_number(slot, start);
                self.lds = start.saturating_add(size);
            }
            _ => self.mismatch(index, parameter, payload),
        }
    }

    /// What lies past the segment is dropped: verification lets only padding be there, unless it was told not to.
    #[inline(always)]
    fn write(&mut self, offset: u32, bytes: &[u8]) {
        let Some(place) =
            self.kernarg.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..bytes.len()))
        else {
            return;
        };
        // A copy of a known size is a single move, and any other is a call.
        match bytes.len() {
            8 => place[..8].copy_from_slice(&bytes[..8]),
            4 => place[..4].copy_from_slice(&bytes[..4]),
            2 => place[..2].copy_from_slice(&bytes[..2]),
            1 => place[0] = bytes[0],
            length @ 9..=16 => {
                place[..8].copy_from_slice(&bytes[..8]);
                place[length - 8..][..8].copy_from_slice(&bytes[length - 8..][..8]);
            }
            _ => place.copy_from_slice(bytes),
        }
    }

    #[inline(always)]
    fn write_number(&mut self, slot: Slot, number: u64) {
        self.write(slot.offset, &number.to_le_bytes()[..slot.size.min(8) as usize]);
    }

    #[inline(always)]
    pub(super) fn hidden(&mut self, launch: &Launch, shape: &Shape) {
        let layout = &self.checker.layout;
        if let Some(offset) = layout.geometry_at {
            self.write(offset, shape.geometry_words().as_flattened());
        }
        let queue = launch.queue.unwrap_or_default();
        for (slot, source) in &layout.hidden {
            let value = match *source {
                Hidden::Geometry(index) => shape.geometry(index),
                Hidden::Dimensions => launch.dimensions.into(),
                Hidden::DynamicLds => launch.dynamic_lds,
                Hidden::Service(service) => launch.services[service as usize],
                Hidden::Queue => queue.queue,
                Hidden::SharedBase => queue.shared_base.into(),
                Hidden::PrivateBase => queue.private_base.into(),
            };
            self.write_number(*slot, value);
        }
    }
}
