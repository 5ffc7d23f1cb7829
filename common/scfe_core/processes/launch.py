"""Starts a rehearsal's node programs on this machine, and ends them."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from scfe_core.config.value_types import split_address
from scfe_core.errors import PeerError
from scfe_core.processes.parent_watch import LIFELINE_VARIABLE

_START_SECONDS = 120


@dataclass(frozen=True)
class NodeCommand:
    name: str
    arguments: Sequence[str]
    """What follows `python -m`."""
    address: str
    log: Path


def free_addresses(count: int) -> list[str]:
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]


def is_listening(address: str) -> bool:
    try:
        socket.create_connection(split_address(address), timeout=1).close()
    except OSError:
        return False
    return True


@contextmanager
def running(nodes: Sequence[NodeCommand]) -> Iterator[dict[str, subprocess.Popen[bytes]]]:
    """Yields once every node listens. A node that is running already is used, and left running."""
    processes: dict[str, subprocess.Popen[bytes]] = {}
    try:
        for node in nodes:
            if not is_listening(node.address):
                processes[node.name] = _start(node)
        for node in nodes:
            if node.name in processes:
                _await(node, processes[node.name])
        yield processes
    finally:
        for process in processes.values():
            process.terminate()
        for process in processes.values():
            try:
                process.communicate(timeout=10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait(10)


def _start(node: NodeCommand) -> subprocess.Popen[bytes]:
    with node.log.open("ab") as log:
        # -P keeps the working folder off the path, where a file such as `numpy.py` would win.
        return subprocess.Popen(
            [sys.executable, "-P", "-m", *node.arguments],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=os.environ | {LIFELINE_VARIABLE: "1"},
            start_new_session=True,  # an interrupted notebook cell must not take the nodes down
        )


def _await(node: NodeCommand, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while not is_listening(node.address):
        if process.poll() is not None or time.monotonic() > deadline:
            last_lines = node.log.read_text(errors="replace").splitlines()[-3:]
            raise PeerError(node.name, "did not start:\n" + "\n".join(last_lines), f"see {node.log}")
        time.sleep(0.05)
