"""Rehearsals of the housing table, and measurements of the real programs."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import psutil

from scfe import Rehearsal
from scfe_core.config.sections.data_and_columns import FileFormat
from scfe_core.tables.loading import read_cells

GOAL = "+10%..+15%"


class Run(NamedTuple):
    lines: list[dict[str, Any]]
    seconds: float
    peak_megabytes: dict[str, float]


def rehearsal_of(
    folder: Path,
    table: Path | pd.DataFrame,
    target: str = "median_house_value",
    bob: Sequence[str] = ("median_income",),
    *,
    file_format: FileFormat | None = None,
    **study: Any,
) -> Rehearsal:
    if folder.exists():
        return Rehearsal(folder)
    return Rehearsal.from_frame(
        folder,
        read_cells(table, file_format or FileFormat()) if isinstance(table, Path) else table,
        target=target,
        bob=bob,
        alice_settings={"study": study},
        bob_settings={"policy": {"allow_plain": True}},
    )


def megabytes(pid: int, without: Collection[int] = ()) -> float:
    """Resident memory of a node and its ranking workers."""
    try:
        node = psutil.Process(pid)
        return (
            sum(
                process.memory_info().rss
                for process in (node, *node.children())
                if process.pid not in without
            )
            / 1e6
        )
    except psutil.Error:
        return 0.0


def run_alice(rehearsal: Rehearsal, servers: dict[str, Any], verb: str, *arguments: str) -> Run:
    """One whole command, with each node's memory sampled ten times a second."""
    line = [sys.executable, "-m", "scfe_alice", verb, str(rehearsal.config("alice")), *arguments, "--json"]
    started = time.monotonic()
    with subprocess.Popen(line, stdout=subprocess.PIPE) as alice:
        nodes = {"alice": alice, **servers}
        peaks = dict.fromkeys(nodes, 0.0)
        while True:
            try:
                output, _ = alice.communicate(timeout=0.1)
                break
            except subprocess.TimeoutExpired:
                peaks = {name: max(peaks[name], megabytes(node.pid)) for name, node in nodes.items()}
    if alice.returncode:
        raise SystemExit(alice.returncode)
    return Run([json.loads(text) for text in output.splitlines()], time.monotonic() - started, peaks)


def children_cpu_seconds() -> float:
    """Of the programs that have ended. Unlike the clock, it hardly depends on the machine's load."""
    times = os.times()
    return times.children_user + times.children_system


def traffic(result: dict[str, Any]) -> str:
    return f"{result['traffic']['rounds']:,} rounds, {result['traffic']['bytes'] / 1e6:,.1f} MB Alice-Bob"


def memory(peaks: dict[str, float]) -> str:
    return ", ".join(f"{name} {size:,.0f} MB" for name, size in peaks.items())


def report(name: str, *figures: str) -> None:
    print(f"{name}: {'; '.join(figures)}", flush=True)
