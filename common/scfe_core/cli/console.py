"""The terminal: results on standard output; progress, logs and errors on standard error.

Everything printed passes through `printable`, and rich's markup is off, so users' text stays text.
"""

import io
import json
import logging
import os
import queue
import signal
import sys
import threading
import time
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text
from typer.core import TyperGroup

from scfe_core.errors import ScfeError
from scfe_core.processes.parent_watch import follow_starter

if TYPE_CHECKING:
    from pydantic import BaseModel

    from scfe_core.type_aliases import Tick

_PIPE_WIDTH = 160
_QUIET_PROGRESS_SECONDS = 10
_WAITING_LOG_LINES = 1000
_LOG_FLUSH_SECONDS = 2
_PACKAGES = (
    "scfe",
    *(f"scfe_{name}" for name in ("core", "mpc", "joint", "alice", "bob", "helper", "sites")),
)
_UNSAFE_CATEGORIES = ("Cc", "Cf", "Cs")  # control, direction-changing and broken characters


def _console(*, stderr: bool) -> Console:
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if is_terminal else _PIPE_WIDTH
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def printable(text: str) -> str:
    return "".join(
        ascii(char)[1:-1] if char != "\n" and unicodedata.category(char) in _UNSAFE_CATEGORIES else char
        for char in text
    )


def show(text: str = "", style: str = "") -> None:
    """Prints a line of the result."""
    _console(stderr=False).print(Text(printable(text), style), soft_wrap=True)


def show_json(result: "BaseModel | Mapping[str, object]") -> None:
    """One line of ASCII, so that no control character of a cell reaches a terminal."""
    print(json.dumps(result if isinstance(result, Mapping) else result.model_dump(mode="json")), flush=True)


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        table.add_column(Text(printable(header)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    _console(stderr=False).print(table)


def tell(text: str = "", style: str = "") -> None:
    """Prints a line that is no part of the result."""
    _console(stderr=True).print(Text(printable(text), style), soft_wrap=True)


@contextmanager
def progress(title: str) -> Iterator["Tick"]:
    """A bar on a terminal; elsewhere, a line now and then."""
    console, started = _console(stderr=True), time.monotonic()
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    is_live = console.is_terminal
    bar = Progress(*columns, TimeElapsedColumn(), console=console, transient=True, refresh_per_second=4)
    task, last_line = bar.add_task(printable(title), total=1.0), started

    def tick(fraction: float) -> None:
        nonlocal last_line
        bar.update(task, completed=fraction)
        if not is_live and time.monotonic() - last_line > _QUIET_PROGRESS_SECONDS:
            last_line = time.monotonic()
            tell(f"{title}: {fraction:.0%}", "dim")

    if is_live:
        bar.start()
    try:
        yield tick
    finally:
        if is_live:
            bar.stop()
    tell(f"{title}: done in {time.monotonic() - started:.1f} s", "dim")


class _LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        is_warning = record.levelno >= logging.WARNING
        tell(("warning: " if is_warning else "") + self.format(record), "yellow" if is_warning else "")


class _ServerLog(logging.Handler):
    """Never keeps a job waiting: a thread writes the lines, and any that find its queue full are dropped."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str] = queue.Queue(_WAITING_LOG_LINES)
        self._dropped = 0
        threading.Thread(target=self._write, daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        now, level = time.strftime("%Y-%m-%d %H:%M:%S"), "warning: " * (record.levelno >= logging.WARNING)
        text = f"{level}{now} {self.format(record)}\n"
        if self._dropped:
            gap = f"{self._dropped:,} lines of this log were dropped, as nothing was reading it"
            text = f"warning: {now} {gap}\n{text}"
        try:
            self._lines.put_nowait(text)
            self._dropped = 0
        except queue.Full:
            self._dropped += 1

    def flush(self) -> None:
        deadline = time.monotonic() + _LOG_FLUSH_SECONDS
        while self._lines.unfinished_tasks and time.monotonic() < deadline:
            time.sleep(0.01)

    def _write(self) -> None:
        while True:
            # A thread that is stuck in `sys.stderr` would hold a lock that Python needs in order to exit.
            with suppress(OSError):  # its reader is gone, or its disk is full
                os.write(2, printable(self._lines.get()).encode())
            self._lines.task_done()


def _log_to(handler: logging.Handler) -> None:
    for logger in map(logging.getLogger, _PACKAGES):
        logger.setLevel(logging.INFO)
        logger.handlers, logger.propagate = [handler], False


@contextmanager
def serving() -> Iterator[None]:
    """Around a server's whole life. To be stopped is its usual end.

    Its log is read later or never, and the libraries' warnings take the same way.
    """
    handler = _ServerLog()
    _log_to(handler)
    logging.basicConfig(format="%(message)s", handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    with suppress(KeyboardInterrupt):
        yield


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        show(f"scfe {version('scfe')}")
        raise typer.Exit


def new_group(summary: str, jobs: Mapping[str, str] | None = None) -> typer.Typer:
    """A group of commands. `jobs` are the headings of its help, each with the names of its commands."""

    class Grouped(TyperGroup):
        def format_commands(self, ctx: Any, formatter: Any) -> None:
            listed = {job: names.split() for job, names in (jobs or {}).items()}
            rest = [name for name in self.commands if not any(name in own for own in listed.values())]
            for job, names in (listed | ({"Commands": rest} if rest else {})).items():
                with formatter.section(job):
                    formatter.write_dl(
                        [(name.ljust(9), self.commands[name].get_short_help_str(200)) for name in names]
                    )

    return typer.Typer(
        cls=Grouped,
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they would print local variables, which hold data
        rich_markup_mode=None,
    )


def new_app(summary: str, jobs: Mapping[str, str] | None = None) -> typer.Typer:
    app = new_group(summary, jobs)

    @app.callback()
    def options(
        _: Annotated[
            bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
        ] = False,
    ) -> None:
        pass

    return app


def run(app: typer.Typer, name: str) -> None:
    """Runs a command line. The one place where errors become messages and exit statuses."""
    _log_to(_LogHandler())
    # A node's arithmetic is single-threaded, and idle BLAS threads would only spin against its peers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up as Ctrl-C does
    follow_starter()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal's encoding may lack a name's characters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            app(prog_name=name)
        finally:
            for handler in logging.getLogger("scfe").handlers:  # so that an error is the last line
                handler.flush()
    except ScfeError as error:
        tell(f"error: {error.message}", "red")
        if error.hint:
            tell(f"hint: {error.hint}")
        sys.exit(error.exit_status)
    except OSError as error:
        tell(f"error: {error.filename or 'cannot write the output'}: {error.strerror or error}", "red")
        sys.exit(2)
