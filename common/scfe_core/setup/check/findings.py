"""What `check` has found. A problem is noted and the check goes on, so that one run shows them all."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from scfe_core.cli.console import show, show_json
from scfe_core.errors import ScfeError
from scfe_core.type_aliases import Record

Status = Literal["ok", "warning", "problem", "skipped"]
_STYLES: dict[Status, str] = {"ok": "", "warning": "yellow", "problem": "red", "skipped": "dim"}


class Finding(Record):
    status: Status
    subject: str
    message: str
    hint: str | None = None


class Findings:
    def __init__(self) -> None:
        self.all: list[Finding] = []
        self.exit_status = 0
        """This party's own faults (2) come before a peer's (3), since they are often the cause."""

    def add(self, status: Status, subject: str, message: str, hint: str | None = None) -> None:
        finding = Finding(status=status, subject=subject, message=message, hint=hint)
        if finding not in self.all:
            self.all.append(finding)

    def problem(self, subject: str, error: ScfeError) -> None:
        self.add("problem", subject, error.message, error.hint)
        self.exit_status = min(self.exit_status or error.exit_status, error.exit_status)

    @contextmanager
    def catching(self, subject: str) -> Iterator[None]:
        """Notes an expected error as a problem of `subject`, and goes on after the block."""
        try:
            yield
        except ScfeError as error:
            self.problem(subject, error)
        except OSError as error:
            self.problem(subject, ScfeError(f"cannot use {error.filename or 'it'}: {error.strerror}"))

    def show(self, *, as_json: bool) -> None:
        if as_json:
            findings = [finding.model_dump() for finding in self.all]
            show_json({"ok": not self.exit_status, "findings": findings})
            return
        width = max(len(finding.subject) for finding in self.all)
        for finding in self.all:
            lead = f"{finding.status:<8} {finding.subject:<{width}}  "
            text = finding.message + (f"\nhint: {finding.hint}" if finding.hint else "")
            show(lead + text.replace("\n", "\n" + " " * len(lead)), _STYLES[finding.status])
        problems = sum(finding.status == "problem" for finding in self.all)
        show(f"\n{problems or 'No'} problem{'' if problems == 1 else 's'} found.", "bold")
