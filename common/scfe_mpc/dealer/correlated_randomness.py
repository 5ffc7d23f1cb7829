"""Correlated randomness from the helper.

The helper gives Alice and Bob a fresh key each. A random value's shares are the next words of the two
key streams, so it costs no traffic. To share a value that it has computed from such values, the helper
takes Alice's share from her stream and sends Bob the rest. Nothing flows back to the helper.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from scfe_core.randomness import random_bytes
from scfe_core.type_aliases import Ints
from scfe_core.wire.frames import MAX_BODY_BYTES, Message
from scfe_core.wire.peer_link import Link
from scfe_mpc.engine_interface import Owner
from scfe_mpc.fixed_point import zeros
from scfe_mpc.pseudorandom_stream import KEY_BYTES, Stream

Shape = tuple[int, ...]
_BATCH_BYTES = 1 << 18


class StreamKey(Message):
    """The body is the key."""


class Corrections(Message):
    """The body is Bob's next shares, as little-endian words."""


class Supply(ABC):
    """Alice and Bob get shares, which add up, or with `xor` combine bitwise. The helper gets the value."""

    @abstractmethod
    def random(self, shape: Shape, *, xor: bool = False) -> Ints: ...

    @abstractmethod
    def share(self, shape: Shape, value: Callable[[], Ints], *, xor: bool = False) -> Ints:
        """Only the helper calls `value`."""

    @abstractmethod
    def known_to(self, owner: Owner, shape: Shape) -> Ints:
        """A random value of which `owner` gets the whole, and the other a share of zeros."""


class HelperSupply(Supply):
    def __init__(self, alice: Link, bob: Link) -> None:
        self._alice, self._bob = _send_key(alice), _send_key(bob)
        self._to_bob = bob
        self._pending = bytearray()

    def random(self, shape: Shape, *, xor: bool = False) -> Ints:
        hers, his = self._alice.words(*shape), self._bob.words(*shape)
        return hers ^ his if xor else hers + his

    def share(self, shape: Shape, value: Callable[[], Ints], *, xor: bool = False) -> Ints:
        whole, hers = value(), self._alice.words(*shape)
        self._pending += np.ascontiguousarray(whole ^ hers if xor else whole - hers).data
        if len(self._pending) >= _BATCH_BYTES:
            self.flush()
        return whole

    def known_to(self, owner: Owner, shape: Shape) -> Ints:
        return (self._alice if owner == "alice" else self._bob).words(*shape)

    def flush(self) -> None:
        pending, self._pending = memoryview(self._pending), bytearray()
        for start in range(0, len(pending), MAX_BODY_BYTES):
            self._to_bob.send(Corrections(), pending[start : start + MAX_BODY_BYTES])


class _PartySupply(Supply):
    side: Owner

    def __init__(self, helper: Link) -> None:
        _, key = helper.receive_with_body(StreamKey)
        if len(key) != KEY_BYTES:
            raise helper.fault("sent a broken key")
        self._stream, self._helper = Stream(bytes(key)), helper

    def random(self, shape: Shape, *, xor: bool = False) -> Ints:
        return self._stream.words(*shape)

    def known_to(self, owner: Owner, shape: Shape) -> Ints:
        return self._stream.words(*shape) if owner == self.side else zeros(*shape)


class AliceSupply(_PartySupply):
    side = "alice"

    def share(self, shape: Shape, value: Callable[[], Ints], *, xor: bool = False) -> Ints:
        return self._stream.words(*shape)


class BobSupply(_PartySupply):
    side = "bob"
    _received = zeros(0)

    def share(self, shape: Shape, value: Callable[[], Ints], *, xor: bool = False) -> Ints:
        count = math.prod(shape)
        parts, held = [self._received], len(self._received)
        while held < count:
            _, body = self._helper.receive_with_body(Corrections)
            if not body or len(body) % 8:
                raise self._helper.fault("sent a broken share")
            parts.append(np.frombuffer(body, np.int64))
            held += len(parts[-1])
        words = np.concatenate(parts) if len(parts) > 1 else parts[0]
        self._received = words[count:]
        return words[:count].reshape(shape)


def _send_key(link: Link) -> Stream:
    key = random_bytes(KEY_BYTES, "helper key")
    link.send(StreamKey(), key)
    return Stream(key)
