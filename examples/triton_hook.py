"""triton_hook.py TARGET: checks each kernel as Triton compiles it, or finds it in its cache.

To do that in your own program, copy `check` and the line that installs it.
"""

from __future__ import annotations

import sys
import warnings
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.runtime.errors import OutOfResources

import hsa_loader


class Refused(OutOfResources):  # type: ignore[misc]
    """The autotuner passes over a configuration that raises `OutOfResources`, and stops at any other exception."""

    def __init__(self, report: hsa_loader.Report) -> None:
        super().__init__(0, 0, "")
        self.report = report

    def __str__(self) -> str:
        return str(self.report)

    def __reduce__(self) -> tuple[type[Refused], tuple[hsa_loader.Report]]:
        return Refused, (self.report,)


def check(*, metadata_group: dict[str, str], **_: Any) -> None:
    for path in metadata_group.values():
        if path.endswith(".hsaco"):
            # The project's settings are for what it ships, and may demand other targets than this kernel's.
            report = hsa_loader.verify(path, no_config=True)
            if report.errors and all(error.rule == "lds-limit-exceeded" for error in report.errors):
                raise Refused(report)
            report.raise_for_errors()
            if report.warnings:
                warnings.warn(str(report), stacklevel=2)


triton.knobs.compilation.listener = check


@triton.jit  # type: ignore[untyped-decorator]
def product(a: tl.tensor, b: tl.tensor, c: tl.tensor, TILE: tl.constexpr, DEPTH: tl.constexpr) -> None:
    outer, inner = tl.arange(0, TILE), tl.arange(0, DEPTH)
    left = tl.load(a + outer[:, None] * DEPTH + inner[None, :])
    right = tl.load(b + inner[:, None] * TILE + outer[None, :])
    tl.store(c + outer[:, None] * TILE + outer[None, :], tl.dot(left, right))


if __name__ == "__main__":
    arch = sys.argv[1] if sys.argv[1:] else "gfx942"
    signature = {"a": "*fp16", "b": "*fp16", "c": "*fp32", "TILE": "constexpr", "DEPTH": "constexpr"}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(3)}
    for depth in (32, 512):
        source = triton.compiler.ASTSource(product, signature, {"TILE": 128, "DEPTH": depth}, aligned)
        target = GPUTarget("hip", arch, 64 if arch.startswith("gfx9") else 32)
        try:
            triton.compile(source, target=target, options={"num_warps": 8})
            print(f"DEPTH={depth}: passed")
        except Refused as refusal:
            print(f"DEPTH={depth}: refused\n{refusal}")
