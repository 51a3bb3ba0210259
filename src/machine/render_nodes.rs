//! Each GPU's render node and its link to the CPU.

use super::device_file::{Access, forbidden};
use super::driver::{KERNEL_LOG, KFD};
use super::gpu::{Gpu, described};
use super::{Area, Machine, Notes, VisibleGpu};
use crate::base::group::grouped;
use crate::base::text::{counted, some_of};
use crate::report::Finding;
use crate::rule::{Rule, rules};

rules! {
    RENDER_NODE_MISSING {
        name: "render-node-missing",
        severity: Error,
        problem: "No GPU has a render node in `/dev/dri` that this process may use, as in a container that was \
            given `/dev/kfd` alone. A container that was given only some of the GPUs gets no finding.",
        help: "give the container `--device /dev/dri` too",
        reference: "ROCr, libhsakmt/src/topology.c",
        evidence: "Run on ROCr 5.2.3, 6.3.3 and 7.2.4: each passes over a GPU whose render node is missing.",
        example: Text ["docker run --device /dev/kfd rocm/pytorch"],
        #[ignore = "needs the command and ROCr"]
        cases: [
            command("gfx90a:no-render-node", "gfx90a:no-render-node,gfx90a", |gpus| doctor(gpus, &[])).says("renderD128"),
            command("gfx90a:withheld", "gfx90a:withheld,gfx90a", |gpus| doctor(gpus, &[])).says("control group"),
        ],
    }

    PCIE_ATOMICS_MISSING {
        name: "pcie-atomics-missing",
        severity: Warning,
        problem: "A GPU's link to the CPU has no atomics. HIP then refuses every kernel that calls the host, as \
            `printf`, `assert` and `malloc` do. Other kernels work.",
        help: "move the card to a slot that is wired to the CPU, or have the hypervisor pass atomics through; or \
            compile with `-DNDEBUG -mprintf-kind=buffered`",
        reference: "HIP, rocvirtual.cpp",
        example: Shell ["SIMULATED_GPUS=gfx90a:no-atomics hsa-loader doctor"],
        #[ignore = "needs the command and ROCr"]
        cases: [command("gfx90a:no-atomics", "gfx90a", |gpus| doctor(gpus, &[]))],
    }
}

impl Machine {
    pub(super) fn check_gpus(&self, notes: &mut Notes) {
        let Ok(topology) = &self.topology else { return };
        topology
            .unread
            .iter()
            .for_each(|why| notes.unknown(Area::Gpus, format!("a node of the topology: {why}")));
        let (counted_in, left_out): (Vec<_>, Vec<_>) = topology.gpus.iter().partition(|gpu| gpu.is_counted());
        let withheld =
            topology.withheld + left_out.iter().filter(|gpu| gpu.access == Access::Withheld).count();
        let missing = left_out.iter().filter(|gpu| gpu.access == Access::Missing);
        let missing = Vec::from_iter(missing.map(|gpu| &gpu.render_node));
        let reasons = [
            (!missing.is_empty()).then(|| format!("there is no {}", some_of(&missing))),
            (withheld > 0)
                .then(|| format!("this process's control group withholds {}", counted(withheld, "GPU"))),
        ];
        let reasons = Vec::from_iter(reasons.into_iter().flatten()).join(", and ");
        match (counted_in.is_empty() && topology.unread.is_empty(), &self.kfd) {
            _ if reasons.is_empty() => {}
            // The finding on that file asks for both.
            (true, Access::Missing | Access::Withheld) => {}
            (true, _) => notes.add(Area::Gpus, self.no_render_node(&reasons, missing.is_empty())),
            (false, _) => notes.fine(Area::Gpus, format!("some are not for this process: {reasons}")),
        }
        let refused =
            counted_in.iter().filter(|gpu| gpu.access == Access::Forbidden && self.kfd != Access::Forbidden);
        let refused = Vec::from_iter(refused.map(|gpu| &*gpu.render_node));
        forbidden(&refused, &self.host).into_iter().for_each(|finding| notes.add(Area::Gpus, finding));
        for gpu in &counted_in {
            if let Access::Failed(error) = &gpu.access {
                let message = format!("opening {} of {} gives {error}", gpu.render_node, described(&[gpu]));
                let finding = Finding::new(Rule::DRIVER_UNAVAILABLE, message);
                notes.add(Area::Gpus, finding.with_help(format!("read why with {KERNEL_LOG}")));
            }
        }
        let kind = |gpu: &Gpu| (gpu.processor, gpu.access == Access::Granted, gpu.has_atomics.clone());
        grouped(counted_in.into_iter().map(|gpu| (kind(gpu), gpu)))
            .iter()
            .for_each(|(_, alike)| check_alike(alike, notes));
    }

    pub(super) fn check_atomics(&self, seen: &[&VisibleGpu], notes: &mut Notes) {
        let lacking = self.gpus().iter().filter(|gpu| gpu.has_atomics == Ok(false));
        let with_views = lacking
            .filter_map(|gpu| Some((seen.iter().find(|it| it.address == gpu.address)?.is_integrated(), gpu)));
        for (is_integrated, gpus) in grouped(with_views) {
            let message = format!(
                "{} has no PCIe atomics, so a kernel with `printf` or `assert` cannot be launched",
                described(&gpus)
            );
            let finding = Finding::new(Rule::PCIE_ATOMICS_MISSING, message);
            let help = if is_integrated {
                "use a later kernel, which no longer says so of an integrated GPU"
            } else {
                Rule::PCIE_ATOMICS_MISSING.help()
            };
            notes.add(Area::Gpus, finding.with_help(help));
        }
    }

    fn no_render_node(&self, reasons: &str, is_withheld: bool) -> Finding {
        let help = match self.host.container {
            Some(container) => container.passing(&[KFD, "/dev/dri"]),
            None if is_withheld => "ask the scheduler for a GPU, as with `srun --gpus=1`".into(),
            None => {
                "give /dev/dri to the sandbox that this runs in; with none, run `sudo udevadm trigger`".into()
            }
        };
        Finding::new(Rule::RENDER_NODE_MISSING, format!("no GPU can be opened: {reasons}")).with_help(help)
    }
}

fn check_alike(gpus: &[&Gpu], notes: &mut Notes) {
    let (name, first) = (described(gpus), gpus[0]);
    let nodes = some_of(gpus.iter().map(|gpu| &gpu.render_node["/dev/dri/".len()..]));
    let facts = [
        first.processor.facts().is_some_and(|it| it.is_apu()).then(|| "integrated".into()),
        (first.access == Access::Granted)
            .then(|| format!("{nodes} open{}", if gpus.len() == 1 { "s" } else { "" })),
        (first.has_atomics == Ok(true)).then(|| "PCIe atomics".into()),
    ];
    notes.fine(
        Area::Gpus,
        Vec::from_iter([name.clone()].into_iter().chain(facts.into_iter().flatten())).join("; "),
    );
    if let Err(why) = &first.has_atomics {
        notes.unknown(Area::Gpus, format!("whether {name} has PCIe atomics: {why}"));
    }
}
