"""Exact private set intersection by Diffie-Hellman (Meadows 1986), as in openmined-psi's RAW mode.

With fresh keys a and b, Alice's n IDs x and Bob's m IDs y:

    Alice -> Bob   H(x)^a
    Bob -> Alice   H(y)^b, sorted, so that their order tells nothing
    Bob -> Alice   H(x)^ab, chunk by chunk; she removes a, and looks H(x)^b up among his
    Alice -> Bob   the shared IDs, sorted

She names the IDs, not their places in his set, and so can claim only people whose ID she knows.
Alice does 2n exponentiations and Bob n + m, both at once; 33 (2n + m) bytes cross, and then the IDs.
"""

import itertools
import operator
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from pydantic import Field

from scfe_core.type_aliases import Tick
from scfe_core.wire.frames import Message
from scfe_core.wire.peer_link import Link
from scfe_mpc.psi.cipher import POINT_BYTES, Cipher, NotOnCurveError, Points, as_bytes, as_points

CHUNK_POINTS = 2_000
"""A quarter of a second's work. Alice finishes one chunk after Bob, so a larger one only delays her."""
IDS_PER_MESSAGE = 500  # fits a frame's header even if every character of the longest IDs is escaped


class SharedIds(Message):
    """A part of a sorted list of IDs. The last part, and only that, is not full."""

    ids: tuple[str, ...] = Field(max_length=IDS_PER_MESSAGE)


class _Progress:
    """Counts exponentiations, and keeps ticking while the peer does its own."""

    def __init__(self, total: int, tick: Tick) -> None:
        self._total = max(total, 1)
        self._done = 0
        self._tick = tick

    def chunks(self, count: int) -> Iterator[slice]:
        for start in range(0, count, CHUNK_POINTS):
            stop = min(start + CHUNK_POINTS, count)
            yield slice(start, stop)
            self._done += stop - start
            self.report()

    def report(self) -> None:
        self._tick(self._done / self._total)


def intersect_as_alice(bob: Link, ids: Sequence[str], bob_rows: int, tick: Tick) -> list[str]:
    """`ids` are distinct."""
    progress = _Progress(2 * len(ids), tick)
    cipher = Cipher.fresh()
    bob.send_array("Alice's blinded IDs", _encrypt(cipher, ids, progress))

    his_points = as_bytes(_receive_points(bob, "Bob's encrypted IDs", bob_rows, progress))
    if not _is_increasing(his_points):
        raise bob.fault("sent encrypted IDs that are not sorted and distinct")
    his = set(his_points)

    unblind = cipher.inverse()
    shared = []
    for chunk in progress.chunks(len(ids)):
        answers = _receive_points(bob, "Bob's answers", chunk.stop - chunk.start, progress)
        points = as_bytes(reencrypt(unblind, answers, bob))
        shared += [person for person, point in zip(ids[chunk], points, strict=True) if point in his]
    shared.sort()
    send_ids(bob, shared)
    return shared


def intersect_as_bob(alice: Link, ids: Sequence[str], alice_rows: int, tick: Tick) -> list[str]:
    """`ids` are distinct. Exactly `alice_rows` points are answered: each is a guess at one of his IDs."""
    progress = _Progress(len(ids) + alice_rows, tick)
    cipher = Cipher.fresh()
    own = as_points(sorted(as_bytes(_encrypt(cipher, ids, progress))))

    blinded = _receive_points(alice, "Alice's blinded IDs", alice_rows, progress)
    alice.send_array("Bob's encrypted IDs", own)
    for chunk in progress.chunks(alice_rows):
        alice.send_array("Bob's answers", reencrypt(cipher, blinded[chunk], alice))

    alice.wait_for_message(progress.report)
    return receive_ids(alice, among=set(ids), at_most=alice_rows)


def send_ids(link: Link, ids: Sequence[str]) -> None:
    for start in range(0, len(ids) + 1, IDS_PER_MESSAGE):
        link.send(SharedIds(ids=tuple(ids[start : start + IDS_PER_MESSAGE])))


def receive_ids(link: Link, among: Collection[str], at_most: int) -> list[str]:
    ids: list[str] = []
    while True:
        part = link.receive(SharedIds).ids
        if len(ids) + len(part) > at_most:
            raise link.fault("reported more IDs than it announced")
        if not all(person in among for person in part):
            raise link.fault("reported an ID that is not shared")
        if not _is_increasing([*ids[-1:], *part]):
            raise link.fault("reported IDs that are not sorted and distinct")
        ids += part
        if len(part) < IDS_PER_MESSAGE:
            return ids


def _encrypt(cipher: Cipher, ids: Sequence[str], progress: _Progress) -> Points:
    points = np.empty((len(ids), POINT_BYTES), np.uint8)
    for chunk in progress.chunks(len(ids)):
        points[chunk] = cipher.encrypt(ids[chunk])
    return points


def reencrypt(cipher: Cipher, points: Points, sender: Link) -> Points:
    try:
        return cipher.reencrypt(points)
    except NotOnCurveError:
        raise sender.fault("sent a point that is not on the curve") from None


def _receive_points(link: Link, purpose: str, count: int, progress: _Progress) -> Points:
    link.wait_for_message(progress.report)
    return link.receive_array(purpose, np.uint8, (count, POINT_BYTES))


def _is_increasing(values: Sequence[str] | Sequence[bytes]) -> bool:
    return all(itertools.starmap(operator.lt, itertools.pairwise(values)))
