use hsa_loader::Runtime;

use crate::support::gpu::on_simulated;

#[test]
#[ignore = "needs ROCr"]
fn each_gpu_has_its_own_address_and_link() {
    on_simulated("gfx90a:no-atomics,gfx1030:large-bar,gfx90a:large-bar:no-atomics", |_| {
        let runtime = Runtime::open().unwrap();
        let devices = runtime.devices().iter();
        let found: Vec<_> =
            devices.map(|it| format!("{} {}", it.pci_address(), it.limits().has_host_atomics())).collect();
        assert_eq!(found, ["0000:03:00.0 false", "0000:04:00.0 true", "0000:05:00.0 false"]);
    });
}
