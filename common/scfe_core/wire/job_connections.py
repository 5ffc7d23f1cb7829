"""One job's connections, seen from one party. Protocols are written as plain blocking code on its links.

Whoever waits on one link also serves the others, so any lost peer is noticed at once. A background thread
does the same while the job computes, and sends heartbeats: a long honest step never looks like silence.
A session that has failed stays failed.
"""

import select
import socket
import threading
import time
from collections.abc import Callable
from typing import Self, cast, get_args

from scfe_core.errors import PeerError, RefusalError
from scfe_core.type_aliases import Role
from scfe_core.wire.peer_link import Link
from scfe_core.wire.socket_channel import MAX_REFUSAL_LENGTH, Abort, Bye, Channel, Heartbeat, Observer

_TICK_SECONDS = 0.1
_HEARTBEAT_SECONDS = 0.3
_CLOSING_SECONDS = 0.5


class Session:
    def __init__(self, timeout: float, observer: Observer | None = None) -> None:
        self.links: dict[str, Link] = {}
        self.lock = threading.RLock()
        self._timeout = timeout
        self._observer = observer
        self._channels: list[Channel] = []
        self._is_closing = False
        self._closed = threading.Event()
        threading.Thread(target=self._keep_alive, daemon=True).start()

    def add(self, name: str, sock: socket.socket) -> Link:
        with self.lock:
            self._channels.append(Channel(name, sock, self._observer))
            self.links[name] = Link(self._channels[-1], self.lock, self.wait)
            return self.links[name]

    def check(self) -> None:
        """Raises if a peer has been lost. Long local steps call it, so that they stop early."""
        with self.lock:
            for channel in self._channels:
                if channel.failure:
                    raise self._root_cause(channel.failure)

    def poll(self) -> None:
        """As `check`, but reads the sockets first. The background thread may not have seen a loss yet."""
        with self.lock:
            self._pump(0)
            self.check()

    def wait(self, is_done: Callable[[], object], or_readable: socket.socket | None = None) -> None:
        with self.lock:
            self.check()
            while not is_done():
                is_readable = self._pump(_TICK_SECONDS, or_readable)
                self.check()
                if is_readable:
                    return

    def _root_cause(self, failure: PeerError) -> PeerError:
        """When one peer blames another, that other's own reason is usually about to arrive."""
        for channel in self._channels:
            if channel.name == failure.peer:
                self._linger(lambda: channel.is_closed)  # noqa: B023
                return channel.failure or failure
        return failure

    def _linger(self, is_done: Callable[[], object]) -> None:
        deadline = time.monotonic() + _CLOSING_SECONDS
        while not is_done() and time.monotonic() < deadline:
            self._pump(_TICK_SECONDS)

    def _pump(self, seconds: float, extra: socket.socket | None = None) -> bool:
        poller = select.poll()
        for channel in self._channels:
            if events := channel.events:
                poller.register(channel.socket, events)
        if extra:
            poller.register(extra, select.POLLIN)
        waiting = [channel for channel in self._channels if channel.has_decrypted_bytes]
        ready = dict(poller.poll(0 if waiting else seconds * 1000))
        now = time.monotonic()
        for channel in self._channels:
            if channel.socket.fileno() in ready or channel in waiting:
                channel.write()
                channel.read()
            if channel.is_full or (channel.has_said_bye and not channel.outbox):
                channel.last_heard = now
            if now - channel.last_heard > self._timeout and not channel.is_closed:
                channel.end(PeerError(channel.name, f"has been silent for {self._timeout:g} seconds"))
            if now - channel.last_sent > _HEARTBEAT_SECONDS and not (channel.outbox or self._is_closing):
                channel.put(Heartbeat())
        return extra is not None and extra.fileno() in ready

    def _keep_alive(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            if self.lock.acquire(blocking=False):  # else the job holds it, and is pumping
                try:
                    self._pump(0)
                finally:
                    self.lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with self.lock:
            self._is_closing = True
            try:
                if error is None:
                    self._say_bye()
                else:
                    self._abort(error)
            finally:
                self._closed.set()
                for channel in self._channels:
                    channel.end()

    def _say_bye(self) -> None:
        """Returns once every peer has finished too, so a job that ends well has ended well for all."""
        for channel in self._channels:
            channel.put(Bye())
        self.wait(lambda: all(c.has_said_bye and not c.outbox for c in self._channels))
        for channel in self._channels:
            if channel.inbox:
                raise PeerError(channel.name, "sent more than the protocol has")

    def _abort(self, error: BaseException) -> None:
        blamed = error.peer if isinstance(error, PeerError) and error.peer in get_args(Role) else None
        for channel in self._channels:
            refusal = None
            if isinstance(error, RefusalError) and channel.name != "helper":
                refusal = str(error)[:MAX_REFUSAL_LENGTH]
            channel.put(Abort(lost=cast(Role | None, blamed), refusal=refusal))
        # Closing at once, with unread bytes, would reset the connection and could lose the reason.
        self._linger(lambda: all(channel.is_closed for channel in self._channels))
