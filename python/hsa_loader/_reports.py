"""What the calls return."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ._records import DryRun, Finding, Kernel

TYPE_CHECKING = False  # Importing `typing` takes longer than all of this package.
if TYPE_CHECKING:
    from typing import Any, overload

    from . import _native


def _parsed(text: str) -> dict[str, Any]:
    import json

    document: dict[str, Any] = json.loads(text)
    return document


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


class _Printed:
    """Stands in for the library's report in one that is pickled."""

    def __init__(self, report: _native.Report) -> None:
        names = ["ok", "inconclusive", "has_findings", "not_checked", "text", "json", "whole_json", "sarif"]
        self.answers = {name: getattr(report, name)() for name in names}

    def __getattr__(self, name: str) -> object:
        if name not in vars(self).get("answers", ()):
            raise AttributeError(name)
        return lambda: self.answers[name]


class Report:
    """What a call found. `str()` gives what the command prints, and it is true if it is `ok`."""

    def __init__(self, report: _native.Report) -> None:
        self._report = report
        self._parsed: dict[str, Any] | None = None

    @property
    def _document(self) -> dict[str, Any]:
        if self._parsed is None:
            self._parsed = _parsed(self._report.json())
        return self._parsed

    @property
    def ok(self) -> bool:
        """Whether no error was found. There may be warnings, and parts that were not checked."""
        return self._report.ok()

    @property
    def inconclusive(self) -> bool:
        """Whether it is `ok` only because what matters was not looked at. The text says why."""
        return self._report.inconclusive()

    @property
    def findings(self) -> list[Finding]:
        """The errors and the warnings."""
        return [Finding(keys) for keys in self._document["findings"]] if self._report.has_findings() else []

    @property
    def errors(self) -> list[Finding]:
        """The findings that make it fail."""
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def warnings(self) -> list[Finding]:
        """The other findings."""
        return [finding for finding in self.findings if finding.severity == "warning"]

    @property
    def not_checked(self) -> list[str]:
        """What was not checked and why, a phrase each."""
        return self._report.not_checked()

    @property
    def dry_run(self) -> DryRun | None:
        """How far the dry run got, if `check_launch` was given `args`."""
        return DryRun(self._document["dry_run"]) if "dry_run" in self._document else None

    def raise_for_errors(self) -> None:
        """Raises `VerificationError` unless it is `ok`."""
        if not self.ok:
            raise VerificationError(self)

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--format json`."""
        return _parsed(self._report.whole_json())

    def to_sarif(self) -> dict[str, Any]:
        """The findings as SARIF 2.1.0."""
        return _parsed(self._report.sarif())

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self._report.text().rstrip("\n")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._verdict()}>"

    def __reduce__(self) -> tuple[type[Report], tuple[_Printed]]:
        return type(self), (_Printed(self._report),)

    def _verdict(self) -> str:
        counts = f"{_counted(len(self.errors), 'error')}, {_counted(len(self.warnings), 'warning')}"
        rules = ", ".join(dict.fromkeys(finding.rule for finding in self.errors + self.warnings))
        verdict = "failed" if not self.ok else "inconclusive" if self.inconclusive else "ok"
        return f"{verdict}: {counts}" + (f" ({rules})" if rules else "")


class Inspection(Report, Sequence[Kernel]):
    """A sequence of kernels. Its findings are on what could not be read, and with an error kernels may be missing."""

    def __len__(self) -> int:
        return len(self._document["kernels"])

    def __iter__(self) -> Iterator[Kernel]:
        return map(Kernel, self._document["kernels"])

    if TYPE_CHECKING:

        @overload
        def __getitem__(self, index: int) -> Kernel: ...
        @overload
        def __getitem__(self, index: slice) -> list[Kernel]: ...
        def __getitem__(self, index: int | slice) -> Kernel | list[Kernel]: ...

    else:

        def __getitem__(self, index):
            found = self._document["kernels"][index]
            return list(map(Kernel, found)) if isinstance(index, slice) else Kernel(found)

    def _verdict(self) -> str:
        return f"of {_counted(len(self), 'kernel')}, {super()._verdict()}"


class VerificationError(Exception):
    """A report has errors. The message is the report's text."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report
