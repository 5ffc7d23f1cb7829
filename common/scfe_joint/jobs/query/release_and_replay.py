"""Bob's last message about the people of a pass, and its replay after a crash.

Alice stores her shares before he charges, and he stores his as he charges. A replay sends those again and
computes nothing, so a paid answer is not lost, and changed inputs cannot buy a second one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scfe_core.type_aliases import Ints
from scfe_core.wire.peer_link import Link
from scfe_joint.protocol.messages import (
    Replay,
    Saved,
    pass_ids,
)

Bytes = NDArray[np.uint8]


class Status(IntEnum):
    ANSWERED = 0
    WITHHELD = 1
    """A token that is not valid, an opt-out, an unknown person and an unreadable row all look alike."""
    SPENT = 2
    """She has had all the answers about this person that he allows. With a token, it is `WITHHELD`."""
    ABANDONED = 3
    """It was not charged, and now never will be."""


class Release(NamedTuple):
    """All that Bob sends about the people of a pass. Beside any status but `ANSWERED` it is zeros.

    Where `SamePerson` decides, he cannot know who is answered. He then sends `ANSWERED` for everyone, with
    random bytes for those whom he withholds, and Alice finds out from the sum of the shares.
    """

    statuses: Bytes
    opened: Ints
    """His shares."""
    sealed: Bytes


class Retry(NamedTuple):
    """Alice's side of a replay."""

    names: list[str]
    """Of the answers that were cut off."""
    combine: Callable[[Release], None]


class ReleaseStore(ABC):
    """Bob's side of a replay."""

    @abstractmethod
    def replayed(self, names: Sequence[str], request: Replay) -> Release:
        """Whichever of these he has not charged is abandoned, in the same transaction."""

    @abstractmethod
    def delete(self, names: Sequence[str]) -> None: ...


def run_replay(peer: Link, request: Replay, side: Retry | ReleaseStore) -> None:
    alice, bob = (side, None) if isinstance(side, Retry) else (None, side)
    names = pass_ids(peer, request.count, alice and alice.names)
    if len(names) != request.count:
        raise peer.fault("named fewer answers than announced")
    sizes = request.count, request.words, request.sealed_bytes
    release = pass_release(
        peer, sizes, bob.replayed(names, request) if bob else None, request.opens_prediction
    )
    if alice:
        alice.combine(release)
    peer.pass_message(Saved, alice and Saved())
    if bob:
        bob.delete(names)


def pass_release(
    peer: Link, sizes: tuple[int, int, int], release: Release | None, is_prediction: bool
) -> Release:
    count, words, sealed_bytes = sizes
    purpose = "predictions" if is_prediction else "decisions"
    statuses = peer.pass_array("statuses", np.uint8, (count,), release and release.statuses)
    if statuses.max() > max(Status):
        raise peer.fault("sent an unknown status")
    opened = peer.pass_array(purpose, np.int64, (count, words), release and release.opened)
    sealed = np.zeros((count, 0), np.uint8)
    if sealed_bytes:
        sealed = peer.pass_array("sealed part", np.uint8, (count, sealed_bytes), release and release.sealed)
    return Release(statuses, opened, sealed)
