"""Typed messages and arrays to and from one peer. The receiver always states what it expects."""

import math
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from scfe_core.errors import PeerError
from scfe_core.wire.frames import MAX_BODY_BYTES, Frame, FrameError, M, Message
from scfe_core.wire.socket_channel import Channel

Scalar = TypeVar("Scalar", bound=np.generic)
_BLOCKS_IN_FLIGHT = 4


class Block(Message):
    """A part of an array, little-endian in C order. The body is full in every part but the last."""

    purpose: str
    dtype: str
    shape: tuple[int, ...]


class Link:
    def __init__(self, channel: Channel, lock: threading.RLock, wait: Callable[[Callable[[], bool]], None]):
        """`lock` and `wait` are those of the session that moves this link's bytes."""
        self.name = channel.name
        self.rounds = 0
        """How often this party has waited for the peer after sending to it."""
        self._channel, self._lock, self._wait = channel, lock, wait
        self._has_sent = False

    @property
    def bytes_moved(self) -> int:
        return self._channel.bytes_moved

    @property
    def has_message(self) -> bool:
        return bool(self._channel.inbox) or self._channel.has_said_bye

    def fault(self, problem: str) -> PeerError:
        return PeerError(self.name, problem)

    def send(self, message: Message, body: bytes | memoryview = b"") -> None:
        with self._lock:
            self._channel.put(message, body)
            self._wait(lambda: not self._channel.outbox)
        self._has_sent = True

    def next_is(self, kind: type[Message]) -> bool:
        """Waits for the next message, and tells whether it is of this type."""
        return self._peek().holds(kind)

    def wait_for_message(self, meanwhile: Callable[[], None]) -> None:
        """Calls `meanwhile` several times a second while the peer is busy."""

        def has_arrived() -> bool:
            meanwhile()
            return self.has_message

        self._wait(has_arrived)

    def _peek(self) -> Frame:
        self._wait(lambda: self.has_message)
        if not self._channel.inbox:
            raise self.fault("ended the job early")
        return self._channel.inbox[0]

    def receive(self, kind: type[M]) -> M:
        return self.receive_with_body(kind)[0]

    def receive_with_body(self, kind: type[M]) -> tuple[M, bytearray]:
        self.rounds += self._has_sent
        self._has_sent = False
        with self._lock:
            self._peek()
            frame = self._channel.take()
        try:
            return frame.parse(kind), frame.body
        except FrameError as error:
            raise self.fault(str(error)) from None

    def send_array(self, purpose: str, array: NDArray[Any]) -> None:
        block = Block(purpose=purpose, dtype=array.dtype.name, shape=array.shape)
        for body in _bodies(array):
            self.send(block, body)

    def receive_array(self, purpose: str, dtype: type[Scalar], shape: tuple[int, ...]) -> NDArray[Scalar]:
        block = Block(purpose=purpose, dtype=np.dtype(dtype).name, shape=shape)
        return self._assemble(block, dtype, [])

    def pass_message(self, kind: type[M], message: M | None) -> M:
        """For code that both ends run: the one that has the message sends it, and the other receives it."""
        if message is None:
            return self.receive(kind)
        self.send(message)
        return message

    def pass_array(
        self, purpose: str, dtype: type[Scalar], shape: tuple[int, ...], array: NDArray[Scalar] | None
    ) -> NDArray[Scalar]:
        """As `pass_message`."""
        if array is None:
            return self.receive_array(purpose, dtype, shape)
        self.send_array(purpose, array)
        return array

    def swap_array(self, purpose: str, array: NDArray[Scalar]) -> NDArray[Scalar]:
        """Both sides send at once. Neither runs far ahead, or both inboxes would fill for ever."""
        block = Block(purpose=purpose, dtype=array.dtype.name, shape=array.shape)
        parts = []
        for sent, body in enumerate(_bodies(array)):
            self.send(block, body)
            if sent >= _BLOCKS_IN_FLIGHT:
                parts.append(self._receive_part(block, MAX_BODY_BYTES))
        return self._assemble(block, array.dtype.type, parts)

    def _assemble(self, block: Block, dtype: type[Scalar], parts: list[bytearray]) -> NDArray[Scalar]:
        size = math.prod(block.shape) * np.dtype(dtype).itemsize
        for start in range(len(parts) * MAX_BODY_BYTES, max(size, 1), MAX_BODY_BYTES):
            parts.append(self._receive_part(block, min(MAX_BODY_BYTES, size - start)))
        array = np.frombuffer(parts[0] if len(parts) == 1 else bytearray().join(parts), dtype)
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise self.fault(f"sent numbers that are not finite as {block.purpose}")
        return array.reshape(block.shape)

    def _receive_part(self, expected: Block, size: int) -> bytearray:
        block, body = self.receive_with_body(Block)
        if block != expected or len(body) != size:
            raise self.fault(f"sent another array where {expected.purpose} was due")
        return body


def _bodies(array: NDArray[Any]) -> Iterator[memoryview]:
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    for start in range(0, max(len(data), 1), MAX_BODY_BYTES):
        yield data[start : start + MAX_BODY_BYTES]
