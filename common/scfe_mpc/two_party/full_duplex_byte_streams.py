"""Bytes both ways at once, where the two directions differ in size. Every size is known in advance."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from scfe_core.wire.peer_link import Link
from scfe_mpc.engine_interface import MASKED

Bytes = NDArray[np.uint8]


def exchange(
    peer: Link, outgoing: Iterable[Bytes], sizes: Iterable[int], purpose: str = MASKED
) -> Iterator[Bytes]:
    """Sends each piece as soon as it is made, and yields the peer's. Run it to its end.

    What has arrived is taken before each send, or both inboxes could fill for ever.
    """
    due = deque(sizes)
    for piece in outgoing:
        while due and peer.has_message:
            yield peer.receive_array(purpose, np.uint8, (due.popleft(),))
        peer.send_array(purpose, piece.reshape(-1))
    for size in due:
        yield peer.receive_array(purpose, np.uint8, (size,))


def low_bytes(words: NDArray[np.int64], count: int) -> Bytes:
    """Each word without its high bytes."""
    spaced = np.ascontiguousarray(words).reshape(-1).view(_low_part(count))
    return spaced["low"].copy().view(np.uint8)


def from_low_bytes(data: Bytes, count: int) -> NDArray[np.int64]:
    words = np.zeros(len(data) // count, np.int64)
    words.view(_low_part(count))["low"] = data.view(f"V{count}")
    return words


def _low_part(count: int) -> np.dtype[np.void]:
    return np.dtype({"names": ["low"], "formats": [f"V{count}"], "itemsize": 8})
