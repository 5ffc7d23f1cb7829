"""`trust`: copies a peer's card to where the config expects it."""

import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from scfe_core.cli.console import show
from scfe_core.config.loading import load_config
from scfe_core.errors import InputError
from scfe_core.setup.role import Member, Options
from scfe_core.state.files import write_atomically
from scfe_core.type_aliases import Role
from scfe_core.wire.identity import Card, read_card

TWO_OWNERS = "only two data owners are supported, Alice and Bob, so a third organisation cannot join"


def trust(member: Member[Any], path: Path, source: Path, options: Options) -> None:
    config = load_config(path, member.kind)
    peer, fingerprint = member.place_of(config, source, options), options["fingerprint"]
    earlier = _trusted(peer.path)
    # A coordinator's card has Alice's role, but a federation has any number of data owners.
    is_one_of_two = peer.role in ("alice", "bob") and member.role != "site"
    card = install_card(
        source, peer.role, peer.path, fingerprint, replace=options["replace"], is_one_of_two=is_one_of_two
    )
    address = peer.address or card.address
    show(f"Trusted {peer.name}{f' at {address}' if address else ''}, until {card.expires:%Y-%m-%d}.")
    show(f"Fingerprint: {card.fingerprint}")
    if fingerprint is None:
        show("Compare it with its owner's, by another route than the card came.")
    if earlier not in (None, card) and member.job == "serve":
        show("Restart this node: while it runs, it trusts the earlier card.")
    program, typed = member.program, shlex.quote(str(path))
    lacking = [other.name for other in member.peers(config) if not other.path.exists()]
    show(f"Next: {program} trust {typed} {lacking[0]}.card" if lacking else f"Next: {program} check {typed}")


def install_card(
    source: Path,
    role: Role,
    destination: Path,
    fingerprint: str | None = None,
    *,
    replace: bool = False,
    is_one_of_two: bool = False,
) -> Card:
    """With `is_one_of_two`, the card is Alice's or Bob's, so a second one may be a third organisation's."""
    card, earlier = read_card(source, role), _trusted(destination)
    if fingerprint is not None and _digits(fingerprint) != _digits(card.fingerprint):
        raise InputError(
            f"{source} does not have that fingerprint, so it is not trusted",
            "give all 64 digits; if they are right, ask its owner for the card again",
        )
    if card.days_left <= 0:
        raise InputError(f"the card {source} has expired", "its owner makes a new one with `init`")
    if destination.exists() and earlier != card and not replace:
        if is_one_of_two and earlier and earlier.days_left > 0:
            raise InputError(
                f"{TWO_OWNERS}, and another card is already trusted as {role}'s: "
                f"{destination} has the fingerprint {earlier.fingerprint}",
                "if that same organisation has made a new key, the guide says how to renew its card",
            )
        held = f"has the fingerprint {earlier.fingerprint}" if earlier else "is damaged"
        other_name = ", or give this site its own --name" if role == "site" else ""
        raise InputError(
            f"another card is trusted as {destination.stem}'s: {destination} {held}",
            f"confirm with its owner that the new one is {card.fingerprint}, then pass --replace{other_name}",
        )
    write_atomically(destination, card.pem)
    return card


def _trusted(path: Path) -> Card | None:
    with suppress(InputError):
        return read_card(path)
    return None


def _digits(fingerprint: str) -> str:
    return re.sub(r"[\s:]", "", fingerprint).lower()
