//! Works out the target of a call or a far jump, which compilers compute from the program counter:
//! `s_getpc_b64`, then a constant added to each half.

use amdgpu_isa::{Class, Decoder, File, Role};

/// The addresses in SGPRs along one straight run of code.
#[derive(Default)]
pub(super) struct Addresses {
    /// The first `s_getpc_b64` since the last call. Most runs never need its value, so it is worked out late.
    since: Option<usize>,
}

#[derive(Clone, Copy)]
struct Address {
    /// In bytes of the file.
    bytes: u64,
    /// What was added to the low half, while the high half has yet to follow.
    low: Option<u32>,
}

impl Addresses {
    pub(super) fn start_at(&mut self, at: usize) {
        self.since.get_or_insert(at);
    }

    /// The word whose address the pair from `register` on holds at `end`. All is forgotten afterwards, since a
    /// callee can change any register.
    pub(super) fn take(
        &mut self,
        decoder: &Decoder,
        code: &[[u8; 4]],
        register: u32,
        end: usize,
    ) -> Option<usize> {
        let (mut at, mut address) = (self.since.take()?, None::<Address>);
        while at < end {
            let (code, mut is_written) = (&code[at..], false);
            let instruction = decoder.decode(code, |named| {
                let overlaps = named.first < register + 2 && register < named.end();
                is_written |= named.file == File::Sgpr && named.role == Role::Written && overlaps;
            })?;
            at += instruction.length;
            if !is_written && instruction.class() != Class::Indexed {
                continue;
            }
            let (destination, source) = instruction.scalar_operands(code);
            let half = (destination == source).then(|| destination.wrapping_sub(register));
            address = match (instruction.class(), half, address, instruction.scalar_constant(code)) {
                (Class::GetPc, ..) => Some(Address { bytes: 4 * at as u64, low: None }),
                (Class::SignExtend, Some(1), ..) => address,
                (Class::AddLow, Some(0), Some(Address { bytes, low: None }), low @ Some(_)) => {
                    Some(Address { bytes, low })
                }
                (Class::AddHigh, Some(1), Some(Address { bytes, low: Some(low) }), Some(high)) => {
                    Some(Address {
                        bytes: bytes.wrapping_add(u64::from(high) << 32 | u64::from(low)),
                        low: None,
                    })
                }
                _ => None,
            };
        }
        let bytes = address.filter(|address| address.low.is_none() && address.bytes.is_multiple_of(4))?.bytes;
        usize::try_from(bytes / 4).ok()
    }
}
