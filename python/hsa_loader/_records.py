"""The parts of a report. Their attributes are the keys of the command's JSON."""

from __future__ import annotations

TYPE_CHECKING = False  # Importing `typing` takes longer than all of this package.
if TYPE_CHECKING:
    from typing import Any, Literal


class Record:
    def __init__(self, keys: dict[str, Any]) -> None:
        self.__dict__ = keys

    def to_dict(self) -> dict[str, Any]:
        """Its part of the command's JSON."""
        from copy import deepcopy

        return deepcopy(vars(self))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        return self._repr(*vars(self))

    def _repr(self, *keys: str) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={vars(self)[key]!r}' for key in keys)})"


class Finding(Record):
    """One cause of trouble. `count` says how often it was found, and `also` lists other places."""

    rule: str
    severity: Literal["error", "warning"]
    message: str
    help: str
    source: str | None
    within: list[str]
    object: int | None
    kernel: str | None
    path: str | None
    offset: int | None
    address: int | None
    instruction: str | None
    file: str | None
    line: int | None
    column: int | None
    related: list[dict[str, Any]]
    count: int
    also: list[dict[str, Any]]

    @property
    def notes(self) -> list[str]:
        """Further facts that may lead to the cause."""
        return list(vars(self).get("notes", ()))

    def __str__(self) -> str:
        return f"{self.severity}[{self.rule}]: {self.message}"

    def __repr__(self) -> str:
        return self._repr("rule", "severity", "kernel", "message")


class Argument(Record):
    """One of a kernel's arguments. `kind` is its `.value_kind`."""

    offset: int
    size: int
    kind: str
    name: str | None
    type: str | None


class Kernel(Record):
    """One kernel's resources. A value that the file does not tell is None."""

    name: str
    demangled: str
    source: str
    within: list[str]
    kind: str
    target: str | None
    wavefront_size: int | None
    vgprs: int | None
    agprs: int | None
    sgprs: int | None
    lds_bytes: int | None
    dynamic_lds_bytes: int | None
    block: int | None
    triton_file: str | None
    scratch_bytes: int | None
    vgpr_spills: int | None
    sgpr_spills: int | None
    occupancy: int | None
    occupancy_limiter: str | None
    vgprs_used: int | None
    vgprs_allocated: int | None
    agprs_used: int | None
    agprs_allocated: int | None
    sgprs_used: int | None
    sgprs_allocated: int | None
    used_is_complete: bool | None

    @property
    def arguments(self) -> list[Argument] | None:
        """The explicit arguments and the hidden ones."""
        arguments = vars(self)["arguments"]
        return None if arguments is None else [Argument(keys) for keys in arguments]

    @property
    def instructions(self) -> list[str] | None:
        """Those of a BRIG kernel, if they were asked for."""
        return vars(self).get("instructions")

    def __repr__(self) -> str:
        return self._repr("name", "target", "vgprs", "sgprs", "lds_bytes", "scratch_bytes", "occupancy")


class DryRun(Record):
    """How far a dry run got. If it is `inconclusive`, a report that is ok says little of the memory accesses."""

    waves: int
    finished_waves: int
    proved_accesses: int
    inconclusive: bool
