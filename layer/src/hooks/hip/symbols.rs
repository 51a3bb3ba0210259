//! The other calls that take a host function or variable, and so make HIP load its fat binary.

use super::hooks;
use super::types::Word;
use crate::hip::Status;

/// Each line has the symbol's place among arguments that are only passed on.
macro_rules! symbol_hooks {
    ($($($name:literal)|+ => $hook:ident($($before:ident),* [$symbol:ident] $($after:ident),*);)+) => {
        hooks! {$(
            $($name)|+ => fn $hook($($before: Word,)* $symbol: usize $(, $after: Word)*) -> Status
            = |call, forward| call.use_symbol($symbol, forward);
        )+}
    };
}

symbol_hooks! {
    "hipFuncGetAttributes" | "hipGetSymbolAddress" | "hipGetSymbolSize" => ask(answer [symbol]);
    "hipFuncSetAttribute" => set_attribute([function] attribute, value);
    "hipOccupancyMaxActiveBlocksPerMultiprocessor" | "hipOccupancyAvailableDynamicSMemPerBlock" =>
        occupancy(answer [function] first, second);
    "hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags" =>
        occupancy_with_flags(answer [function] block, lds, flags);
    "hipOccupancyMaxPotentialBlockSize" => best_block(grid, block [function] lds, limit);
    "hipMemcpyToSymbol" | "hipMemcpyToSymbol_spt" => copy_to([symbol] from, size, offset, kind);
    "hipMemcpyToSymbolAsync" | "hipMemcpyToSymbolAsync_spt" => copy_to_later([symbol] from, size, offset, kind, stream);
    "hipMemcpyFromSymbol" | "hipMemcpyFromSymbol_spt" => copy_from(to [symbol] size, offset, kind);
    "hipMemcpyFromSymbolAsync" | "hipMemcpyFromSymbolAsync_spt" =>
        copy_from_later(to [symbol] size, offset, kind, stream);
    "hipGraphAddMemcpyNodeToSymbol" => add_copy_to(node, graph, before, count [symbol] from, size, offset, kind);
    "hipGraphAddMemcpyNodeFromSymbol" => add_copy_from(node, graph, before, count, to [symbol] size, offset, kind);
    "hipGraphMemcpyNodeSetParamsToSymbol" => set_copy_to(node [symbol] from, size, offset, kind);
    "hipGraphMemcpyNodeSetParamsFromSymbol" => set_copy_from(node, to [symbol] size, offset, kind);
    "hipGraphExecMemcpyNodeSetParamsToSymbol" => update_copy_to(graph, node [symbol] from, size, offset, kind);
    "hipGraphExecMemcpyNodeSetParamsFromSymbol" => update_copy_from(graph, node, to [symbol] size, offset, kind);
}
