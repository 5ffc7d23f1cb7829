"""The one codec. A frame is:

    u32 header length | u32 body length | header | body          (lengths big-endian)

The header is the message type's name, a space, and its fields as JSON. The body is raw bytes.
"""

import struct
from dataclasses import dataclass
from typing import TypeVar

from pydantic import ValidationError

from scfe_core.type_aliases import Record

MAX_HEADER_BYTES = 1 << 20
MAX_BODY_BYTES = 4 << 20
_PREFIX = struct.Struct(">II")


class Message(Record):
    """What may cross the wire. Its class name is its type on the wire, so it is never renamed."""


M = TypeVar("M", bound=Message)


class FrameError(Exception):
    """The bytes break the protocol. The text never quotes them."""


@dataclass(frozen=True)
class Frame:
    header: bytearray
    body: bytearray

    @property
    def size(self) -> int:
        return _PREFIX.size + len(self.header) + len(self.body)

    def holds(self, kind: type[Message]) -> bool:
        return self.header.startswith(kind.__name__.encode() + b" ")

    def parse(self, kind: type[M]) -> M:
        if not self.holds(kind):
            raise FrameError(f"sent another message where {kind.__name__} was due")
        try:
            return kind.model_validate_json(self.header[len(kind.__name__) + 1 :], strict=True)
        except ValidationError:
            raise FrameError(f"sent a malformed {kind.__name__}") from None


def encode(message: Message, body: bytes | memoryview = b"") -> bytes:
    header = f"{type(message).__name__} {message.model_dump_json()}".encode()
    if len(header) > MAX_HEADER_BYTES or len(body) > MAX_BODY_BYTES:
        raise ValueError(f"{type(message).__name__} is too large for one frame")
    return b"".join((_PREFIX.pack(len(header), len(body)), header, body))


class Decoder:
    """Reassembles frames without copying: read into `space`, then report the count to `advance`."""

    def __init__(self) -> None:
        self._parts = [bytearray(_PREFIX.size)]
        self._at = 0
        self._filled = 0

    @property
    def space(self) -> memoryview:
        return memoryview(self._parts[self._at])[self._filled :]

    def advance(self, count: int) -> Frame | None:
        self._filled += count
        while self._filled == len(self._parts[self._at]):
            if self._at == 0:
                header_size, body_size = _PREFIX.unpack(self._parts[0])
                if header_size > MAX_HEADER_BYTES or body_size > MAX_BODY_BYTES:
                    raise FrameError("sent an oversized message")
                self._parts += [bytearray(header_size), bytearray(body_size)]
            self._at, self._filled = (self._at + 1) % 3, 0
            if self._at == 0:
                prefix, header, body = self._parts
                self._parts = [prefix]
                return Frame(header, body)
        return None
