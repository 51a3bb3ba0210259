"""What Triton itself compiles. The expected sizes are those that it gives its own launcher."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

import hsa_loader

pytestmark = pytest.mark.filterwarnings("ignore:TRITON_DEFAULT_FP_FUSION")


@pytest.fixture(autouse=True, scope="module")
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@triton.jit
def add(x, y, count):
    offsets = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(y + offsets, tl.load(x + offsets, offsets < count) + 1, offsets < count)


@triton.jit
def softmax(x, y, count):
    offsets = tl.arange(0, 1024)
    row = tl.load(x + offsets, offsets < count, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(y + offsets, powers / tl.sum(powers), offsets < count)


@triton.jit
def matmul(x, y, count, TILE: tl.constexpr, DEPTH: tl.constexpr):
    outer, inner = tl.arange(0, TILE), tl.arange(0, DEPTH)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, count, DEPTH):
        left = tl.load(x + outer[:, None] * 1024 + start + inner[None, :]).to(tl.float16)
        total += tl.dot(left, tl.load(x + (start + inner[:, None]) * 1024 + outer[None, :]).to(tl.float16))
    tl.store(y + outer[:, None] * 1024 + outer[None, :], total)


def compiled(function, target, **constants):
    element = "*fp16" if constants else "*fp32"
    signature = {"x": element, "y": "*fp32", "count": "i32"} | dict.fromkeys(constants, "constexpr")
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(3)}
    kernel = triton.compile(
        triton.compiler.ASTSource(function, signature, constants, aligned),
        target=GPUTarget("hip", target, 64 if target.startswith("gfx9") else 32),
        options={"num_warps": 8},
    )
    return kernel, Path(kernel.metadata_group[f"{kernel.name}.hsaco"])


def rules(report):
    return [finding.rule for finding in report.findings]


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250"])
def test_sound_kernels_have_no_finding(target):
    for function, constants in [(add, {}), (softmax, {}), (matmul, {"TILE": 64, "DEPTH": 32})]:
        kernel, path = compiled(function, target, **constants)
        assert rules(hsa_loader.verify(kernel.asm["hsaco"], target=target)) == []
        report = hsa_loader.verify(path.parent, target=target)
        assert (rules(report), [gap for gap in report.not_checked if "Triton" in gap]) == ([], [])
        assert rules(hsa_loader.check_launch(path, kernel=kernel.name, target=target, blocks=4)) == []
        (row,) = hsa_loader.inspect(path.parent)
        block = kernel.metadata.num_warps * kernel.metadata.warp_size
        assert (row.source, row.lds_bytes, row.block) == (str(path), kernel.metadata.shared, block)


def test_the_greedy_kernel_is_refused(command):
    kernel, path = compiled(matmul, "gfx942", TILE=128, DEPTH=256)
    assert kernel.metadata.shared == 128 << 10
    launch = {"kernel": "matmul", "target": "gfx942", "blocks": 1}
    for report in [
        hsa_loader.verify(path),
        hsa_loader.verify(path.parent),
        hsa_loader.verify(os.environ["TRITON_CACHE_DIR"], only="gfx942"),
        hsa_loader.check_launch(path.parent, **launch),
        hsa_loader.check_launch(kernel.asm["hsaco"], **launch, block=512, dynamic_lds=kernel.metadata.shared),
    ]:
        assert (report.ok, rules(report)) == (False, ["lds-limit-exceeded"])
    assert command("verify", path.parent).returncode == 1


def test_the_report_says_where_the_json_file_was_not_read(tmp_path):
    kernel, path = compiled(softmax, "gfx942")
    with zipfile.ZipFile(tmp_path / "cache.zip", "w") as archive:
        archive.write(path, path.name)
    (tmp_path / "k.hsaco").write_bytes(kernel.asm["hsaco"])
    (tmp_path / "k.json").write_text(path.with_suffix(".json").read_text()[:-1])
    for source, why in [
        (kernel.asm["hsaco"], "on disk"),
        (tmp_path / "cache.zip", "on disk"),
        (tmp_path / "k.hsaco", "damaged"),
    ]:
        for report in [hsa_loader.verify(source), hsa_loader.inspect(source)]:
            assert any("Triton" in gap and why in gap for gap in report.not_checked)
        assert hsa_loader.inspect(source, dynamic_lds=0).not_checked == []
    (tmp_path / "k.json").write_text(path.with_suffix(".json").read_text().replace('"num_warps": 8', '"num_warps": 2'))
    assert any("another build" in gap for gap in hsa_loader.verify(tmp_path / "k.hsaco").not_checked)


def test_a_dry_run_takes_the_arguments_that_the_kernel_was_written_with():
    _, path = compiled(add, "gfx942")
    for size, expected in [(8192, []), (8188, ["write-outside-buffer"])]:
        arguments = ["buffer:8192", f"buffer:{size}", 2048]
        report = hsa_loader.check_launch(path, kernel="add", target="gfx942", blocks=2, args=arguments)
        assert (rules(report), report.dry_run.proved_accesses > 0) == (expected, True)


def example(name):
    return subprocess.check_output([sys.executable, f"examples/{name}.py", "gfx942"], text=True)


def test_the_example_prunes_for_each_reason(monkeypatch):
    verdicts = example("triton_prune").splitlines()
    for line, words in zip(verdicts, ["kept", "kept", "occupancy is 1", "bytes of LDS", "spills"]):
        assert words in line
    assert len(verdicts) == 5

    class DriverWithNoGpu:
        get_current_target = staticmethod(lambda: GPUTarget("hip", "gfx942", 64))
        get_benchmarker = staticmethod(lambda: None)

    monkeypatch.setattr(triton.runtime.driver, "_active", DriverWithNoGpu())
    monkeypatch.syspath_prepend("examples")
    from triton_prune import CONFIGS, tuned_matmul

    tuner = tuned_matmul()
    tuner.nargs = {}
    assert tuner.prune_configs({}) == CONFIGS[:2]


def test_the_examples_hook_refuses_a_kernel_as_it_is_compiled_and_from_the_cache():
    for _ in range(2):
        assert "DEPTH=32: passed\nDEPTH=512: refused\nerror[lds-limit-exceeded]" in example("triton_hook")
