"""Deterministic linkage: one private set intersection for each key in turn, among those still unmatched.

    Alice -> Bob   LinkOffer
    Bob -> Alice   LinkOffer, or his refusal
    for each key   the intersection of the keys' hashes

A person who lacks a key, or shares it, enters that pass as a random value. So the size of every pass follows
from the row counts and the matches, and the limit on rows bounds it. No ID is sent.
"""

from collections import Counter
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

from pydantic import Field

from scfe_core.config.sections.link import Key, Keys, LinkField
from scfe_core.errors import InputError, RefusalError
from scfe_core.limits import MAX_ROWS
from scfe_core.randomness import random_bytes
from scfe_core.type_aliases import Tick
from scfe_core.wire.frames import Message
from scfe_core.wire.peer_link import Link
from scfe_joint.data.linkage.identifiers import Identifiers
from scfe_joint.data.linkage.match_keys import default_keys, fields_of, hashed, key_values, name_of
from scfe_joint.data.linkage.normalisation import RULES_VERSION
from scfe_mpc.engine_interface import Owner
from scfe_mpc.psi.intersection import intersect_as_alice, intersect_as_bob


class LinkOffer(Message):
    rules: int
    rows: int = Field(ge=0, le=MAX_ROWS)
    fields: tuple[LinkField, ...] = Field(max_length=8)
    keys: Keys | None

    @classmethod
    def of(cls, own: Identifiers, people: Collection[str]) -> "LinkOffer":
        return cls(
            rules=RULES_VERSION, rows=len(people), fields=tuple(sorted(own.texts)), keys=own.settings.keys
        )


class Links(NamedTuple):
    ids: list[str]
    """This party's own, in the same order of people as the peer's."""
    keys: Keys
    """Empty for a shared ID."""
    by_key: dict[str, int]
    ambiguous: dict[str, int]
    """By key, this party's rows that share it."""


def link(
    peer: Link, side: Owner, own: Identifiers, people: Collection[str], max_peer_rows: int, tick: Tick
) -> Links:
    """`people` are those of this party's IDs that may be matched."""
    offer = LinkOffer.of(own, people)
    if side == "alice":
        peer.send(offer)
    theirs = peer.receive(LinkOffer)
    error, other = (InputError, "Bob") if side == "alice" else (RefusalError, "Alice")
    if theirs.rows > max_peer_rows:
        raise error(
            f"{other} has {theirs.rows:,} rows, and {side.title()}'s `max_peer_rows` is {max_peer_rows:,}",
            f"each row could be a guess; if so many are expected, {side.title()} raises that limit",
        )
    keys = agreed_keys(offer, theirs, error)
    if side == "bob":
        peer.send(offer)
    intersect = intersect_as_alice if side == "alice" else intersect_as_bob
    unmatched, found, links, done = own.once(people), dict[str, str](), Links([], keys, {}, {}), 0
    for at, key in enumerate(keys):
        hashes, links.ambiguous[name_of(key)] = _hashes(own, key, unmatched)
        rows = len(people) - len(found)
        padding = random_bytes(16 * (rows - len(hashes)), "padding").hex(" ", 16).split()
        progress = partial(_report, tick, done, rows, len(keys) - at)
        shared = intersect(peer, [*hashes, *padding], theirs.rows - len(found), progress)
        found |= {own: hashes[own] for own in shared}
        unmatched -= {hashes[own] for own in shared}
        links.by_key[name_of(key)], done = len(shared), done + rows
    tick(1)
    return links._replace(ids=[found[own] for own in sorted(found)])


def _report(tick: Tick, done: int, rows: int, passes_left: int, fraction: float) -> None:
    tick((done + fraction * rows) / max(done + rows * passes_left, 1))


def link_in_the_clear(
    hers: Identifiers, his: Identifiers, her_people: Collection[str], his_people: Collection[str]
) -> list[tuple[str, str]]:
    """The pairs of IDs that `link` finds, in its order, for whoever may see both tables."""
    keys = agreed_keys(LinkOffer.of(hers, her_people), LinkOffer.of(his, his_people), InputError)
    unmatched, pairs = (hers.once(her_people), his.once(his_people)), {}
    for key in keys:
        alice, bob = (
            _hashes(own, key, people)[0] for own, people in zip((hers, his), unmatched, strict=True)
        )
        for shared in alice.keys() & bob.keys():
            pairs[shared] = alice[shared], bob[shared]
            unmatched[0].remove(alice[shared])
            unmatched[1].remove(bob[shared])
    return [pairs[own] for own in sorted(pairs)]


def agreed_keys(own: LinkOffer, theirs: LinkOffer, error: Callable[[str, str], Exception]) -> Keys:
    if own.rules != theirs.rules:
        raise error("the parties normalise names by different rules", "both must run the same release")
    if own.keys != theirs.keys:
        raise error("the parties' `link.keys` differ", "both list the same keys in the same order, or none")
    shared = set(own.fields) & set(theirs.fields)
    keys = own.keys or default_keys(shared)
    if not keys:
        raise error(
            f"no default key is safe with the fields that both have: {', '.join(sorted(shared)) or 'none'}",
            "add both names and a birth date, or a given name and an e-mail address; or list `link.keys`",
        )
    if lacking := set().union(*map(fields_of, keys)) - shared:
        raise error(f"`link.keys` needs {', '.join(sorted(lacking))}", "both must name that in `link.fields`")
    return keys


def _hashes(own: Identifiers, key: Key, people: Collection[str]) -> tuple[dict[str, str], int]:
    """The ID of each of the `people` by the hash of their key, and the number of rows that share their key.

    Those are left out. Whoever is matched or withheld counts too, or their twin would take their place.
    """
    values = key_values(own, key)
    counts = Counter(filter(None, values))
    unique = ((who, value) for who, value in zip(own.ids, values, strict=True) if counts[value] == 1)
    hashes = {hashed(key, value).hex(): person for person, value in unique if person in people}
    return hashes, sum(count for count in counts.values() if count > 1)
