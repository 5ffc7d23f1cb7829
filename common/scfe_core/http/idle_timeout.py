"""A listening socket that cuts off idle connections, for which uvicorn has no option.

A connection is idle whenever the service waits for the client: for its TLS handshake, its request, or its
reading of the reply. Such connections would otherwise use up the file descriptors and hold up a stop.
"""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from scfe_core.wire.server import listen_on

IDLE_SECONDS, IDLE_SECONDS_WHEN_STOPPING = 30, 3
MAX_IDLE = 256
"""Past this, the oldest is cut off. With the longest default queue it fits a limit of 1,024 descriptors."""
Client = tuple[str, int]


class ListeningSocket(socket.socket):
    """It works with asyncio's own event loop, which calls `accept` and `close`."""

    def __init__(self, address: str) -> None:
        plain = listen_on(address)
        # asyncio turns Nagle's delay off only for sockets that name their protocol.
        super().__init__(plain.family, plain.type, socket.IPPROTO_TCP, plain.detach())
        self._idle: dict[Client, tuple[socket.socket, asyncio.TimerHandle]] = {}

    def accept(self) -> tuple[socket.socket, Any]:
        connection, address = super().accept()
        self._watch(address[:2], connection)
        return connection, address

    def close(self) -> None:
        super().close()
        with suppress(RuntimeError):  # the loop has ended
            for client, (connection, _) in list(self._idle.items()):
                self._watch(client, connection)

    @contextmanager
    def working_for(self, client: Client) -> Iterator[None]:
        """Stops the idle timer of this client's connection while the service works on its request."""
        connection = self._forget(client)
        try:
            yield
        finally:
            if connection:
                self._watch(client, connection)

    def _watch(self, client: Client, connection: socket.socket) -> None:
        for other in [client, *(other for other, (own, _) in self._idle.items() if own.fileno() < 0)]:
            self._forget(other)
        if len(self._idle) >= MAX_IDLE:
            self._cut_off(next(iter(self._idle)))
        seconds = IDLE_SECONDS if self.fileno() >= 0 else IDLE_SECONDS_WHEN_STOPPING
        self._idle[client] = connection, asyncio.get_running_loop().call_later(seconds, self._cut_off, client)

    def _forget(self, client: Client) -> socket.socket | None:
        if client not in self._idle:
            return None
        connection, timer = self._idle.pop(client)
        timer.cancel()
        return connection

    def _cut_off(self, client: Client) -> None:
        if connection := self._forget(client):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)  # its transport then sees the end, and closes it
