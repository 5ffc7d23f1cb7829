"""Gives both parties the same sorted list of the IDs that they share.

They exchange row counts, then intersect their IDs privately. Parties that have matched their IDs
elsewhere each give that list instead, and intersect only its digest: sent bare, a digest would let the
peer test guesses at the list offline. Bob then names the listed people whom he withholds, so with a
list Alice learns who has opted out; without one they look like people whom he never held.

Bob raises whatever both must hear, since only a refusal's text reaches the peer.
"""

import hashlib
import json
import logging
from collections.abc import Collection, Sequence

from pydantic import Field

from scfe_core.errors import InputError, RefusalError
from scfe_core.limits import MAX_ROWS
from scfe_core.type_aliases import Tick
from scfe_core.wire.frames import Message
from scfe_core.wire.peer_link import Link
from scfe_mpc.psi.intersection import intersect_as_alice, intersect_as_bob, receive_ids, send_ids

log = logging.getLogger(__name__)


Ids = tuple[str, ...]
"""The shared IDs, sorted: the order of the rows in every later step."""


class AlignOffer(Message):
    rows: int = Field(ge=0, le=MAX_ROWS)


class AlignAccept(Message):
    rows: int = Field(ge=0, le=MAX_ROWS)


def align_as_alice(
    bob: Link, ids: Sequence[str], *, matched: Sequence[str] | None, max_peer_rows: int, tick: Tick
) -> Ids:
    own = set(ids)
    if matched is not None and (lacking := _describe_lacking(matched, own)):
        raise InputError(lacking, "list only people whom both tables hold, spelt as in the table")
    bob.send(AlignOffer(rows=len(own)))
    bob_rows = bob.receive(AlignAccept).rows
    if matched is None and bob_rows > max_peer_rows:
        raise InputError(
            f"Bob has {bob_rows:,} rows, and Alice's `max_peer_rows` allows {max_peer_rows:,}",
            "each of his rows could be a guessed ID; if you expect so many, raise that key in the config",
        )
    if matched is None:
        shared = intersect_as_alice(bob, list(own), bob_rows, tick)
    else:
        listed = set(matched)
        is_same_list = bool(intersect_as_alice(bob, [_digest(listed)], 1, lambda _: tick(0)))
        withheld = receive_ids(bob, among=listed, at_most=len(listed))  # or his refusal
        if not is_same_list:
            raise bob.fault("accepted a list of matched IDs that differs from his own")
        shared = sorted(listed.difference(withheld))
    tick(1)
    return tuple(shared)


def align_as_bob(
    alice: Link,
    ids: Sequence[str],
    *,
    matched: Sequence[str] | None,
    max_peer_rows: int,
    tick: Tick,
    withheld: Collection[str] = (),
) -> Ids:
    """The `withheld` IDs end outside the result on both sides, whether or not `ids` still holds them."""
    own = set(ids).difference(withheld)
    offer = alice.receive(AlignOffer)
    if offer.rows > max_peer_rows:
        raise RefusalError(
            f"Alice has {offer.rows:,} rows, and Bob's policy allows {max_peer_rows:,}",
            "if he expects so many, he raises `max_peer_rows`",
        )
    if matched is not None and (lacking := _describe_lacking(matched, own.union(withheld))):
        log.warning("%s", lacking)  # the entry's number would tell Alice whom he lacks
        raise RefusalError("Bob's list of matched IDs holds an ID that his table lacks", "his log says which")
    alice.send(AlignAccept(rows=len(own)))
    if matched is None:
        shared = intersect_as_bob(alice, list(own), offer.rows, tick)
    else:
        listed = set(matched)
        if not intersect_as_bob(alice, [_digest(listed)], 1, lambda _: tick(0)):
            raise RefusalError("the two lists of matched IDs differ", "both must list the same IDs")
        send_ids(alice, sorted(listed - own))
        shared = sorted(listed & own)
    tick(1)
    return tuple(shared)


def _describe_lacking(matched: Sequence[str], held: Collection[str]) -> str | None:
    entries = [number for number, person in enumerate(matched, 1) if person not in held]
    if not entries:
        return None
    return (
        f"the table lacks {len(entries):,} of the matched IDs; the first is entry {entries[0]:,} of the list"
    )


def _digest(ids: Collection[str]) -> str:
    return hashlib.sha256(json.dumps(sorted(ids)).encode()).hexdigest()
