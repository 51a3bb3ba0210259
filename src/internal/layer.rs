use hsa_sys::hsa_kernel_dispatch_packet_t as Packet;

pub use crate::runtime::attach_runtime;
use crate::*;

lend! {
    LayerReport for Report {
        fn for_launch_of(self: &Self, kernel: Name) -> Self;
    }
    InternalVerified for Verified {
        fn check_all_code(self: &Self) -> &Report;
        fn check_code<'a>(self: &'a Self, kernel: &Kernel) -> &'a Report;
    }
    LayerVerifier for Verifier {
        fn check_any_dispatch(self: &Self, checker: &LaunchChecker, is_hips: bool) -> Report;
        fn check_dispatch(self: &Self, checker: &LaunchChecker, packet: &Packet, kernarg: &[u8]) -> Report;
        fn defer_code(self: Self, defers: bool) -> Self;
        fn for_hip(self: Self) -> Self;
        fn for_plain_hsa(self: Self) -> Self;
        fn severity(self: &Self, rule: Rule) -> Option<Severity>;
    }
    InternalLaunchChecker for LaunchChecker {
        fn accepts(self: &Self, packet: &Packet, kernarg: &[u8]) -> bool;
        fn checked_kernarg(self: &Self) -> std::ops::Range<usize>;
    }
    InternalDevice for Device {
        fn admit(self: &Self, object: &Verified) -> Result<()>;
    }
}
