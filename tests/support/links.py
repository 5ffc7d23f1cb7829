"""Runs a protocol's parties in one process, over the real wire code but without TLS."""

import itertools
import socket
import threading
from collections.abc import Callable
from typing import TypeVar

from scfe_core.wire.job_connections import Session
from scfe_core.wire.socket_channel import Observer

T = TypeVar("T")


def run_parties(
    parties: dict[str, Callable[[Session], T]],
    observers: dict[str, Observer] | None = None,
    timeout: float = 20,
) -> dict[str, T]:
    """Runs each party in a thread; `session.links[NAME]` reaches every other one.

    Returns what each returned, or raises the error that came first: the others only follow from it.
    Parties that all wait for each other still send heartbeats, so the run also fails when no message
    has moved for `timeout` seconds.
    """
    moved = threading.Event()
    sessions = {name: Session(timeout, _noting(moved, (observers or {}).get(name))) for name in parties}
    for one, other in itertools.combinations(parties, 2):
        near, far = socket.socketpair()
        sessions[one].add(other, near)
        sessions[other].add(one, far)
    results: dict[str, T] = {}
    errors: list[BaseException] = []

    def play(name: str) -> None:
        try:
            with sessions[name] as session:
                try:
                    results[name] = parties[name](session)
                except BaseException as error:
                    errors.append(error)  # before leaving the session tells the peers
                    raise
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=play, args=(name,), name=name, daemon=True) for name in parties]
    for thread in threads:
        thread.start()
    for thread in threads:
        while thread.is_alive():
            moved.clear()
            thread.join(timeout)
            if thread.is_alive() and not moved.is_set():
                raise errors[0] if errors else TimeoutError(f"no message moved for {timeout:g} seconds")
    if errors:
        raise errors[0]
    return {name: results[name] for name in parties}


def _noting(moved: threading.Event, observer: Observer | None) -> Observer:
    def observe(sender, frame):
        moved.set()
        if observer:
            observer(sender, frame)

    return observe
