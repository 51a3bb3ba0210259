use std::fmt;
use std::str::FromStr;

use crate::base::parse::ParseError;

/// A GPU's place on the PCI bus. It prints as `0000:03:00.0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct PciAddress {
    /// HIP's `pciDomainID`.
    pub domain: u32,
    /// HIP's `pciBusID`.
    pub bus: u8,
    /// HIP's `pciDeviceID`.
    pub device: u8,
    /// The partitions of one MI300 differ in this alone.
    pub function: u8,
}

impl PciAddress {
    /// `location` has the bus, the device and the function in 8, 5 and 3 bits.
    pub(crate) fn of(domain: u32, location: u32) -> Self {
        let [low, bus, ..] = location.to_le_bytes();
        Self { domain, bus, device: low >> 3, function: low & 7 }
    }
}

/// The reverse of `Display`, which is also what `hipDeviceGetPCIBusId` gives.
impl FromStr for PciAddress {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let numbers: Option<Vec<_>> =
            text.trim().split([':', '.']).map(|it| u32::from_str_radix(it, 16).ok()).collect();
        match numbers.as_deref() {
            Some(&[domain, bus @ ..256, device @ ..32, function @ ..8]) => {
                Ok(Self::of(domain, bus << 8 | device << 3 | function))
            }
            _ => Err(ParseError::of(text, "is no PCI address, such as 0000:03:00.0")),
        }
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04x}:{:02x}:{:02x}.{}", self.domain, self.bus, self.device, self.function)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_prints_as_lspci_does() {
        assert_eq!(PciAddress::of(1, 0xc1fa).to_string(), "0001:c1:1f.2");
        assert_eq!("0001:c1:1f.2".parse(), Ok(PciAddress::of(1, 0xc1fa)));
    }
}
