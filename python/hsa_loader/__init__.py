"""Verifies AMDGPU code objects and checks their launches, with no GPU.

    report = hsa_loader.verify("kernel.hsaco", target="gfx942")
    report.raise_for_errors()

A source is a path, `bytes` or any other buffer. Each keyword is the flag of that name of the command `hsa-loader`.
Bad input is a finding. Wrong usage raises `TypeError` or `ValueError`, and a path that cannot be read `OSError`.
"""

from __future__ import annotations

from . import _native
from ._command import find_command
from ._records import Argument, DryRun, Finding, Kernel
from ._reports import Inspection, Report, VerificationError

TYPE_CHECKING = False  # Importing `typing` takes longer than all of this package.
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from os import PathLike
    from typing import SupportsIndex, Union

    from typing_extensions import Buffer

    _Path = Union[str, PathLike[str]]
    _Source = Union[_Path, Buffer]
    _Names = Union[str, Iterable[str], None]
    _Sizes = Union[SupportsIndex, Sequence[SupportsIndex], None]

__all__ = [
    "Argument",
    "DryRun",
    "Finding",
    "Inspection",
    "Kernel",
    "Report",
    "VerificationError",
    "check_launch",
    "disassemble",
    "doctor",
    "inspect",
    "verify",
]
__version__ = _native.VERSION


def verify(
    source: _Source | Sequence[_Source],
    *,
    target: _Names = None,
    only: _Names = None,
    rocm: str | None = None,
    spirv_env: str | None = None,
    exclude: _Path | Iterable[_Path] | None = None,
    baseline: _Path | None = None,
    no_baseline: bool = False,
    config: _Path | None = None,
    no_config: bool = False,
    show_all: bool = False,
    jobs: int | None = None,
    non_strict: bool = False,
    no_code: bool = False,
    no_flow: bool = False,
    allow: _Names = None,
    warn: _Names = None,
    deny: _Names = None,
    capability: _Names = None,
) -> Report:
    """Checks all the device code in a code object, a library, a package or a folder, or in a list of them.

    Args:
        target: Demand code for these devices, such as "gfx942", "MI300X" or "native".
        only: Look only at the code that these devices would run, and demand none.
        rocm: Demand that this release, such as "6.4", can load the code.
        spirv_env: What SPIR-V modules are meant for, such as "vulkan1.3".
        exclude: Leave out the files and folders that match these patterns.
        baseline: Fail only on the findings that this file does not have.
        no_baseline: Ignore the baseline that the settings name.
        config: The settings file. The default is the nearest one above the working folder.
        no_config: Read no settings file.
        show_all: Give every finding by itself, rather than each cause once.
        jobs: The most threads to use. The default is one for each core.
        non_strict: Read metadata strings that spell numbers or booleans as those.
        no_code: Skip the machine code.
        no_flow: Skip its data-flow analyses.
        allow: Drop the findings of these rules.
        warn: Make them warnings.
        deny: Make them errors. "warnings" stands for all warnings.
        capability: Accept these kinds of object, such as "relocatable".
    """
    return Report(_native.verify(locals()))


def inspect(
    source: _Source,
    *,
    kernel: str | None = None,
    target: str | None = None,
    sort: str | None = None,
    dynamic_lds: int | None = None,
    arguments: bool = False,
    instructions: bool = False,
    metadata: bool = False,
    show_all: bool = False,
    jobs: int | None = None,
) -> Inspection:
    """Gives the kernels, with their registers, LDS, spills, occupancy and arguments. It verifies nothing.

    Args:
        kernel: Only kernels with this in their name. `*` stands for anything.
        target: Only code that this device would run.
        sort: "name", "target", "vgprs", "agprs", "sgprs", "lds", "scratch", "spills" or "occupancy", worst first.
        dynamic_lds: Bytes to count on top of each kernel's fixed LDS. The default is a Triton kernel's own.
        arguments: Have the argument layouts in the text.
        instructions: Keep the instructions of BRIG kernels.
        metadata: Keep the metadata as it is stored, for `to_dict()` and the text.
        show_all: Have every kernel in the text, rather than the first 100.
        jobs: The most threads to use.

    Raises:
        ValueError: `kernel` or `target` matches nothing.
    """
    return Inspection(_native.inspect(locals()))


def check_launch(
    source: _Source,
    *,
    kernel: str,
    target: str,
    blocks: _Sizes = None,
    grid: _Sizes = None,
    block: _Sizes = None,
    dynamic_lds: int | None = None,
    args: Iterable[object] | None = None,
    arg_bytes: int | None = None,
    stack: int | None = None,
    service: _Names = None,
    within: str | None = None,
    non_strict: bool = False,
    no_code: bool = False,
    no_flow: bool = False,
    allow: _Names = None,
    warn: _Names = None,
    deny: _Names = None,
    capability: _Names = None,
) -> Report:
    """Verifies a kernel's object, and checks one launch of it. The keywords after `within` are those of `verify`.

    Args:
        kernel: Its name: as it is stored, demangled, or without its parameters.
        target: The device.
        blocks: The grid in blocks, as in HIP: a number, or up to three.
        grid: The grid in work-items, as in HSA. Give either this or `blocks`.
        block: The work-items in a block. Only a kernel in Triton's cache has a default.
        dynamic_lds: Bytes on top of the kernel's fixed LDS. The default is a Triton kernel's own, or 0.
        args: The explicit arguments, for a dry run that looks for memory faults. Each is a number, None for a null
            pointer, "buffer:BYTES", "lds:BYTES", "unknown", exact `bytes`, or a tuple of these for a struct.
        arg_bytes: The size of the explicit arguments.
        stack: Bytes of scratch for each work-item, if the kernel's stack is dynamic.
        service: All the host services that the launch supplies. The default is that HIP supplies them.
        within: Where several kernels have the name, the file, folder or bundle that holds this one.

    Raises:
        ValueError: No kernel has the name, or several that are launched differently.
    """
    return Report(_native.check_launch(locals()))


def disassemble(
    source: _Source,
    *,
    kernel: str | None = None,
    target: str | None = None,
    show_all: bool = False,
    jobs: int | None = None,
    non_strict: bool = False,
    no_code: bool = False,
    no_flow: bool = False,
    allow: _Names = None,
    warn: _Names = None,
    deny: _Names = None,
    capability: _Names = None,
) -> Report:
    """Gives a report whose text is the listing: instructions with labels, source lines and findings.

    Its `to_dict()` has the instructions under "functions". `kernel` and `target` are as for `inspect`, and the other
    keywords as for `verify`.

    Raises:
        ValueError: `kernel` or `target` matches nothing.
    """
    return Report(_native.disassemble(locals()))


def doctor(
    paths: _Path | Iterable[_Path] | None = None,
    *,
    exclude: _Path | Iterable[_Path] | None = None,
    no_start: bool = False,
    wait: float | None = None,
    show_all: bool = False,
    jobs: int | None = None,
    allow: _Names = None,
    warn: _Names = None,
    deny: _Names = None,
) -> Report:
    """Says why ROCm does not work on this machine, and whether some programs or packages will run on it.

    It loads no part of ROCm into this process. The keywords that are not described here are those of `verify`.

    Args:
        paths: Programs, libraries, packages or environments, such as `sys.prefix`. The default is the environment
            that is activated, if there is one.
        no_start: Only read files, and do not try in a child process whether the runtime starts.
        wait: The seconds that the runtime may take to start. The default is 20.
    """
    return Report(_native.doctor(locals(), None if no_start else find_command()))
