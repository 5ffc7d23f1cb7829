"""A node's side of the final ranking: warm MPyC workers, and the relay between them and the links."""

import socket
import struct
import subprocess
import sys
import threading
import time
from typing import Self

import numpy as np
from pydantic import Field

from scfe_core.errors import PeerError
from scfe_core.limits import MAX_K
from scfe_core.type_aliases import Ints
from scfe_core.wire.frames import MAX_BODY_BYTES, Message
from scfe_core.wire.job_connections import Session
from scfe_mpc.ranking.sort_keys import INDEX_BITS

PARTIES = ("alice", "bob", "helper")
"""In the order of their numbers in MPyC."""
FRAME = struct.Struct("<BI")
"""Between a node and its worker: a tag, which is a peer's number, JOB or RESULT, and a length."""
JOB, RESULT = 3, 4
JOB_HEADER = struct.Struct("<BH?")
_IDLE_WORKERS = 2
_STALL_SECONDS, _STALL_SECONDS_PER_ROW = 60, 0.1


class Final(Message):
    """Announces a ranking to the helper."""

    rows: int = Field(ge=1, le=1 << INDEX_BITS)
    k: int = Field(ge=1, le=MAX_K)
    as_in_paper: bool = False


class MpycBytes(Message):
    """The body is a part of MPyC's own stream."""


class MpycDone(Message):
    pass


class _Worker:
    def __init__(self) -> None:
        self.socket, far = socket.socketpair()
        with far:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "scfe_mpc.ranking.mpyc_worker"],
                stdin=far.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # MPyC's errors may quote shares
                start_new_session=True,  # its node ends it, also on Ctrl-C
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, tag: int, data: bytes | bytearray) -> None:
        self.socket.sendall(FRAME.pack(tag, len(data)) + data)

    def receive(self) -> tuple[int, bytes]:
        tag, size = FRAME.unpack(self._read(FRAME.size))
        return tag, self._read(size)

    def _read(self, size: int) -> bytes:
        data = self.socket.recv(size, socket.MSG_WAITALL) if size else b""
        if len(data) < size:
            raise ConnectionError
        return data

    def stop(self) -> None:
        self.socket.close()
        self._process.kill()
        self._process.wait()


class Workers:
    """Each ranking has a worker to itself. One that was interrupted is never used again."""

    def __init__(self) -> None:
        self._idle: list[_Worker] = []
        self._lock = threading.Lock()

    def warm(self) -> Self:
        with self._lock:
            self._idle = self._idle or [_Worker()]
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().stop()

    def rank(self, session: Session, final: Final, shares: Ints) -> list[int]:
        """All three parties call this: the winners' indices, best first, or nothing at the helper."""
        with self._lock:
            self._idle = [worker for worker in self._idle if worker.is_alive]
            worker = self._idle.pop() if self._idle else _Worker()
        try:
            result = _relay(worker, session, final, shares)
        except BaseException as error:
            worker.stop()
            if isinstance(error, OSError):
                raise PeerError("a peer", "broke off the ranking, or the MPyC worker was killed") from None
            raise
        with self._lock:
            self._idle.append(worker)
            if len(self._idle) > _IDLE_WORKERS:
                self._idle.pop(0).stop()
        return [int(ticket) - 1 for ticket in result if ticket]


def _relay(worker: _Worker, session: Session, final: Final, shares: Ints) -> Ints:
    busy = {PARTIES.index(name): link for name, link in session.links.items()}
    (own,) = set(range(len(PARTIES))) - set(busy)
    worker.send(JOB, JOB_HEADER.pack(own, final.k, final.as_in_paper) + shares.tobytes())
    # Heartbeats go on while MPyC waits for a message that never comes, so the ranking has its own deadline.
    patience = _STALL_SECONDS + _STALL_SECONDS_PER_ROW * final.rows
    result, deadline = None, time.monotonic() + patience

    def has_news() -> bool:
        if time.monotonic() > deadline:
            raise PeerError("a peer", "stalled the ranking")
        return any(link.has_message for link in busy.values())

    while result is None or busy:
        session.wait(has_news, or_readable=worker.socket)
        deadline = time.monotonic() + patience
        if not has_news():
            tag, data = worker.receive()
            if tag == RESULT:
                result = np.frombuffer(data, np.int64)
                for link in session.links.values():
                    link.send(MpycDone())
            else:
                for start in range(0, len(data), MAX_BODY_BYTES):
                    session.links[PARTIES[tag]].send(MpycBytes(), data[start : start + MAX_BODY_BYTES])
        for number, link in list(busy.items()):
            if link.has_message and link.next_is(MpycDone):
                busy.pop(number).receive(MpycDone)
            elif link.has_message:
                worker.send(number, link.receive_with_body(MpycBytes)[1])
    return result
