//! The calls that launch a kernel, or put one into a graph.

use std::ffi::{c_int, c_uint};

use hsa_loader::validation::HipArguments;

use super::hooks;
use super::types::*;
use crate::hip::{SUCCESS, Status, configure, take_configuration};

hooks! {
    "hipLaunchKernel" | "hipLaunchKernel_spt" =>
    fn launch(kernel: usize, grid: Dim3, block: Dim3, arguments: Word, lds: usize, stream: usize) -> Status
    = |call, forward| {
        call.launch(&[request(kernel, blocks(grid, block, lds as u64), stream, listed(arguments))], forward)
    };

    "hipLaunchCooperativeKernel" | "hipLaunchCooperativeKernel_spt" =>
    fn launch_cooperative(kernel: usize, grid: Dim3, block: Dim3, arguments: Word, lds: c_uint, stream: usize) -> Status
    = |call, forward| {
        call.launch(&[request(kernel, blocks(grid, block, lds.into()), stream, listed(arguments))], forward)
    };

    "hipExtLaunchKernel" =>
    fn launch_with_events(
        kernel: usize, grid: Dim3, block: Dim3, arguments: Word, lds: usize, stream: usize, start: Word, stop: Word,
        flags: Word,
    ) -> Status
    = |call, forward| {
        // Its one caller in HIP's headers, `hipExtLaunchKernelGGL`, returns nothing.
        call.expect_dropped_status();
        call.launch(&[request(kernel, blocks(grid, block, lds as u64), stream, listed(arguments))], forward)
    };

    "hipLaunchKernelExC" =>
    fn launch_with_config(config: *const LaunchConfig<u64>, kernel: usize, arguments: Word) -> Status
    = |call, forward| call.launch(config.as_ref().map(|it| it.request(kernel, listed(arguments))).as_slice(), forward);

    "hipLaunchCooperativeKernelMultiDevice" | "hipExtLaunchMultiKernelMultiDevice" =>
    fn launch_on_several(list: *const LaunchParams, count: c_int, flags: Word) -> Status
    = |call, forward| call.launch(&requests(list, count.min(call.gpu_count()), LaunchParams::request), forward);

    "__hipPushCallConfiguration" =>
    fn begin_chevrons(grid: Dim3, block: Dim3, lds: usize, stream: Word) -> Status
    = |call, forward| call.begin_launch(forward);

    "hipConfigureCall" =>
    fn configure_call(grid: Dim3, block: Dim3, lds: usize, stream: usize) -> Status
    = |_call, forward| {
        configure(blocks(grid, block, lds as u64), stream);
        forward()
    };

    // What `<<<>>>` compiles to with -fno-hip-new-launch-api.
    "hipLaunchByPtr" =>
    fn launch_configured(kernel: usize) -> Status
    = |call, forward| {
        call.expect_dropped_status();
        let configured =
            take_configuration().map(|(launch, stream)| request(kernel, launch, stream, (HipArguments::Unsized, None)));
        call.launch(configured.as_slice(), forward)
    };

    "hipModuleLaunchKernel" =>
    fn launch_function(
        kernel: usize, x: c_uint, y: c_uint, z: c_uint, width: c_uint, height: c_uint, depth: c_uint, lds: c_uint,
        stream: usize, arguments: Word, extra: *const usize,
    ) -> Status
    = |call, forward| {
        let launch = blocks(Dim3([x, y, z]), Dim3([width, height, depth]), lds.into());
        call.launch(&[request(kernel, launch, stream, listed_or_packed(arguments, extra))], forward)
    };

    "hipModuleLaunchCooperativeKernel" =>
    fn launch_function_cooperative(
        kernel: usize, x: c_uint, y: c_uint, z: c_uint, width: c_uint, height: c_uint, depth: c_uint, lds: c_uint,
        stream: usize, arguments: Word,
    ) -> Status
    = |call, forward| {
        let launch = blocks(Dim3([x, y, z]), Dim3([width, height, depth]), lds.into());
        call.launch(&[request(kernel, launch, stream, listed(arguments))], forward)
    };

    "hipExtModuleLaunchKernel"
    | "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j" =>
    fn launch_work_items_with_flags(
        kernel: usize, x: c_uint, y: c_uint, z: c_uint, width: c_uint, height: c_uint, depth: c_uint, lds: usize,
        stream: usize, arguments: Word, extra: *const usize, start: Word, stop: Word, flags: Word,
    ) -> Status
    = |call, forward| {
        let launch = work_items(Dim3([x, y, z]), Dim3([width, height, depth]), lds as u64);
        call.launch(&[request(kernel, launch, stream, listed_or_packed(arguments, extra))], forward)
    };

    "hipHccModuleLaunchKernel"
    | "_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_" =>
    fn launch_work_items(
        kernel: usize, x: c_uint, y: c_uint, z: c_uint, width: c_uint, height: c_uint, depth: c_uint, lds: usize,
        stream: usize, arguments: Word, extra: *const usize, start: Word, stop: Word,
    ) -> Status
    = |call, forward| {
        let launch = work_items(Dim3([x, y, z]), Dim3([width, height, depth]), lds as u64);
        call.launch(&[request(kernel, launch, stream, listed_or_packed(arguments, extra))], forward)
    };

    "hipDrvLaunchKernelEx" =>
    fn launch_function_with_config(
        config: *const LaunchConfig<c_uint>, kernel: usize, arguments: Word, extra: *const usize,
    ) -> Status
    = |call, forward| {
        let request = config.as_ref().map(|it| it.request(kernel, listed_or_packed(arguments, extra)));
        call.launch(request.as_slice(), forward)
    };

    "hipModuleLaunchCooperativeKernelMultiDevice" =>
    fn launch_functions_on_several(list: *const FunctionLaunchParams, count: c_int, flags: Word) -> Status
    = |call, forward| call.launch(&requests(list, count.min(call.gpu_count()), FunctionLaunchParams::request), forward);

    "hipGraphAddKernelNode" =>
    fn add_kernel_node(node: Word, graph: Word, before: Word, count: Word, kernel: *const KernelNodeParams) -> Status
    = |call, forward| call.launch(kernel.as_ref().map(|it| it.request()).as_slice(), forward);

    "hipGraphAddNode" =>
    fn add_node(node: Word, graph: Word, before: Word, count: Word, any: *const NodeParams) -> Status
    = |call, forward| match any.as_ref().and_then(NodeParams::kernel) {
        Some(kernel) => call.launch(&[kernel.request()], forward),
        None => forward(),
    };

    "hipGraphKernelNodeSetParams" =>
    fn set_kernel_node(node: Word, kernel: *const KernelNodeParams) -> Status
    = |call, forward| call.change_node(kernel.as_ref().map(|it| it.request()).as_slice(), forward);

    "hipGraphNodeSetParams" =>
    fn set_node(node: Word, any: *const NodeParams) -> Status
    = |call, forward| {
        call.change_node(any.as_ref().and_then(NodeParams::kernel).map(|it| it.request()).as_slice(), forward)
    };

    "hipGraphExecKernelNodeSetParams" =>
    fn update_kernel_node(graph: Word, node: Word, kernel: *const KernelNodeParams) -> Status
    = |call, forward| call.change_node(kernel.as_ref().map(|it| it.request()).as_slice(), forward);

    "hipGraphExecNodeSetParams" =>
    fn update_node(graph: Word, node: Word, any: *const NodeParams) -> Status
    = |call, forward| {
        call.change_node(any.as_ref().and_then(NodeParams::kernel).map(|it| it.request()).as_slice(), forward)
    };

    "hipGraphLaunch" | "hipGraphLaunch_spt" =>
    fn launch_graph(graph: Word, stream: Word) -> Status = |call, forward| {
        call.thread.note_graph_launch(graph);
        call.launch(&[], forward)
    };

    // These four are routed only so that `enter_graph_change` sees them.
    "hipGraphExecDestroy" =>
    fn destroy_graph(graph: Word) -> Status = |_call, forward| forward();

    "hipGraphExecMemcpyNodeSetParams" | "hipGraphExecMemsetNodeSetParams" | "hipGraphExecChildGraphNodeSetParams"
    | "hipGraphExecBatchMemOpNodeSetParams" | "hipGraphNodeSetEnabled" =>
    fn update_other_node(graph: Word, node: Word, value: Word) -> Status = |_call, forward| forward();

    "hipGraphExecUpdate" | "hipDrvGraphExecMemcpyNodeSetParams" | "hipDrvGraphExecMemsetNodeSetParams" =>
    fn update_graph(graph: Word, second: Word, third: Word, fourth: Word) -> Status = |_call, forward| forward();

    "hipGraphExecMemcpyNodeSetParams1D" =>
    fn update_copy_node(graph: Word, node: Word, to: Word, from: Word, size: Word, kind: Word) -> Status
    = |_call, forward| forward();

    "hipGetFuncBySymbol" =>
    fn function_of(function: *const usize, host: usize) -> Status
    = |call, forward| {
        let status = call.use_symbol(host, forward);
        if status == SUCCESS {
            call.note_alias(*function, host);
        }
        status
    };
}
