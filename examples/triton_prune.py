"""triton_prune.py TARGET: drops the autotuner's configurations that cannot launch, spill or leave the GPU idle.

It needs no GPU, so the short list can be made ahead of time. `prune_configs_by` does the same at the first launch.
"""

from __future__ import annotations

import sys
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

import hsa_loader

LEAST_OCCUPANCY = 2
SIGNATURE = {"a": "*fp16", "b": "*fp16", "c": "*fp32", "size": "i32"}
CONFIGS = [
    triton.Config({"TILE": 64, "DEPTH": 32}, num_warps=4),
    triton.Config({"TILE": 128, "DEPTH": 32}, num_warps=8),
    triton.Config({"TILE": 128, "DEPTH": 16}, num_warps=1),
    triton.Config({"TILE": 128, "DEPTH": 128}, num_warps=8),
    triton.Config({"TILE": 128, "DEPTH": 32}, num_warps=1),
]


@triton.jit  # type: ignore[untyped-decorator]
def matmul(a: tl.tensor, b: tl.tensor, c: tl.tensor, size: tl.tensor, TILE: tl.constexpr, DEPTH: tl.constexpr) -> None:
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, size, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        total += tl.dot(tl.load(a + rows * size + inner[None, :]), tl.load(b + inner[:, None] * size + columns))
    tl.store(c + rows * size + columns, total)


def compiled(config: triton.Config, target: str) -> str:
    """The path of the object in Triton's cache. The JSON file beside it has the LDS and the block size."""
    signature = SIGNATURE | dict.fromkeys(config.kwargs, "constexpr")
    # As Triton specialises a launch whose pointers and size are multiples of 16.
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(SIGNATURE))}
    kernel = triton.compile(
        triton.compiler.ASTSource(matmul, signature, config.kwargs, aligned),
        target=GPUTarget("hip", target, 64 if target.startswith("gfx9") else 32),
        options={"num_warps": config.num_warps, "num_stages": config.num_stages},
    )
    return str(kernel.metadata_group["matmul.hsaco"])


def objection(config: triton.Config, target: str) -> str | None:
    path = compiled(config, target)
    report = hsa_loader.check_launch(path, kernel="matmul", target=target, blocks=(8, 8))
    if not report.ok:
        return report.errors[0].message
    (kernel,) = hsa_loader.inspect(path)
    if kernel.vgpr_spills:
        return f"it spills {kernel.vgpr_spills} VGPRs"
    if kernel.occupancy is not None and kernel.occupancy < LEAST_OCCUPANCY:
        return f"its occupancy is {kernel.occupancy}, limited by {kernel.occupancy_limiter}"
    return None


def prune(configs: list[triton.Config], *_: Any, **__: Any) -> list[triton.Config]:
    target = triton.runtime.driver.active.get_current_target().arch
    return [config for config in configs if not objection(config, target)]


def tuned_matmul() -> Any:
    """The kernel to launch where there is a GPU."""
    return triton.autotune(CONFIGS, key=["size"], prune_configs_by={"early_config_prune": prune})(matmul)


if __name__ == "__main__":
    for config in CONFIGS:
        why = objection(config, sys.argv[1] if sys.argv[1:] else "gfx942")
        print(f"{config.kwargs}, num_warps={config.num_warps}: {f'dropped: {why}' if why else 'kept'}")
