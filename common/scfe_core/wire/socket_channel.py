"""Moves frames over one non-blocking socket, and tracks whether the peer is still there."""

import contextlib
import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable

from pydantic import Field

from scfe_core.errors import PeerError, PeerRefusedError
from scfe_core.type_aliases import Role
from scfe_core.wire.frames import Decoder, Frame, FrameError, Message, encode

MAX_INBOX_BYTES = 48 << 20
MAX_REFUSAL_LENGTH = 2000
_FRAME_OVERHEAD = 256  # a frame's cost in memory, so that a flood of empty ones is bounded too
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)

Observer = Callable[[str, Frame], None]
"""Shown each frame that a party receives, with its sender's name. Audits and tests record with it."""


class Heartbeat(Message):
    pass


class Bye(Message):
    """The sender has finished its part, and sends nothing more."""


class Abort(Message):
    """The sender stops, because it lost `lost`, because it refuses, or else because it failed."""

    lost: Role | None = None
    refusal: str | None = Field(None, max_length=MAX_REFUSAL_LENGTH)


class Channel:
    """The buffers and the state of one connection. It is not thread-safe: its session's lock guards it."""

    def __init__(self, name: str, sock: socket.socket, observer: Observer | None) -> None:
        sock.setblocking(False)
        self.name = name
        self.socket = sock
        self.inbox: deque[Frame] = deque()
        self.outbox: deque[memoryview] = deque()
        self.bytes_moved = 0
        self.last_heard = self.last_sent = time.monotonic()
        self.has_said_bye = False
        self.is_closed = False
        self.failure: PeerError | None = None
        self._observer = observer
        self._decoder = Decoder()
        self._inbox_bytes = 0

    @property
    def is_full(self) -> bool:
        return self._inbox_bytes > MAX_INBOX_BYTES

    @property
    def events(self) -> int:
        if self.is_closed:
            return 0
        return (0 if self.is_full else select.POLLIN) | (select.POLLOUT if self.outbox else 0)

    @property
    def has_decrypted_bytes(self) -> bool:
        """Whether TLS holds bytes that are ready to read, which `poll` cannot see."""
        is_readable = isinstance(self.socket, ssl.SSLSocket) and self.events & select.POLLIN
        return bool(is_readable and self.socket.pending())  # type: ignore[attr-defined]

    def take(self) -> Frame:
        frame = self.inbox.popleft()
        self._inbox_bytes -= frame.size + _FRAME_OVERHEAD
        return frame

    def put(self, message: Message, body: bytes | memoryview = b"") -> None:
        if not self.is_closed:
            self.outbox.append(memoryview(encode(message, body)))
            self.last_sent = time.monotonic()
            self.write()

    def write(self) -> None:
        try:
            while self.outbox:
                count = self.socket.send(self.outbox[0])
                self.bytes_moved += count
                self.outbox[0] = self.outbox[0][count:]
                if not self.outbox[0]:
                    self.outbox.popleft()
        except _WOULD_BLOCK:
            pass
        except OSError:
            self.outbox.clear()  # reading finds the end, and the peer's reason if it gave one

    def read(self) -> None:
        try:
            while not self.is_full and not self.is_closed:
                count = self.socket.recv_into(self._decoder.space)
                if not count:
                    raise ConnectionError
                self.last_heard = time.monotonic()
                self.bytes_moved += count
                if frame := self._decoder.advance(count):
                    self._dispatch(frame)
        except _WOULD_BLOCK:
            pass
        except FrameError as error:
            self.end(PeerError(self.name, str(error)))
        except OSError:
            self.end(None if self.has_said_bye else PeerError(self.name, "dropped the connection"))

    def _dispatch(self, frame: Frame) -> None:
        if frame.holds(Heartbeat):
            return
        if self._observer:
            self._observer(self.name, frame)
        if frame.holds(Abort):
            self.end(self._explain(frame.parse(Abort)))
        elif frame.holds(Bye):
            self.has_said_bye = True
        else:
            self.inbox.append(frame)
            self._inbox_bytes += frame.size + _FRAME_OVERHEAD

    def _explain(self, abort: Abort) -> PeerError:
        if abort.refusal is not None:
            return PeerRefusedError(self.name, abort.refusal)
        if abort.lost:
            return PeerError(abort.lost, f"is absent or failed, says {self.name}")
        return PeerError(self.name, "stopped the job", "its operator sees the cause")

    def end(self, failure: PeerError | None = None) -> None:
        self.failure = self.failure or failure
        self.outbox.clear()
        self.is_closed = True
        with contextlib.suppress(OSError):
            self.socket.close()
