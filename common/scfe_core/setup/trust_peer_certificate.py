"""`trust`: copies a peer's card to where the config expects it."""

import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from scfe_core.cli.console import show
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import NodeConfig, PeerCard
from scfe_core.errors import InputError
from scfe_core.setup.role_interface import Options, RoleSetup
from scfe_core.state.atomic_files import write_atomically
from scfe_core.wire.keys_and_certificates import Card, read_card

TWO_OWNERS = "only two data owners are supported, Alice and Bob, so a third organisation cannot join"


def trust(
    role: RoleSetup[Any],
    path: Path,
    source: Path,
    options: Options,
    fingerprint: str | None,
    *,
    replace: bool,
) -> None:
    """`path` is the config's and `source` the card's. The other arguments are the command's options."""
    config = load_config(path, role.kind)
    peer = role.peer_for(config, source, options)
    card = read_card(source, peer.role)
    if fingerprint is not None and _digits(fingerprint) != _digits(card.fingerprint):
        raise InputError(
            f"{source} does not have that fingerprint, so it is not trusted",
            "give all 64 digits; if they are right, ask its owner for the card again",
        )
    if card.days_left <= 0:
        raise InputError(f"the card {source} has expired", "its owner makes a new one with `init`")
    earlier = None
    with suppress(InputError):
        earlier = read_card(peer.path)
    if peer.path.exists() and earlier != card and not replace:
        raise _conflict(peer, earlier, card, is_pair=isinstance(config, NodeConfig))
    write_atomically(peer.path, card.pem)

    address = peer.address or card.address
    show(f"Trusted {peer.name}{f' at {address}' if address else ''}, until {card.expires:%Y-%m-%d}.")
    show(f"Fingerprint: {card.fingerprint}")
    if fingerprint is None:
        show("Compare it with its owner's, by another route than the card came.")
    if earlier not in (None, card) and role.job == "serve":
        show("Restart this node: while it runs, it trusts the earlier card.")
    program, typed = role.program, shlex.quote(str(path))
    lacking = [other.name for other in config.peer_cards.values() if not other.path.exists()]
    show(f"Next: {program} trust {typed} {lacking[0]}.card" if lacking else f"Next: {program} check {typed}")


def _conflict(peer: PeerCard, earlier: Card | None, new: Card, *, is_pair: bool) -> InputError:
    """Outside a federation of sites, a second card for Alice or Bob may be a third organisation's."""
    if is_pair and peer.role != "helper" and earlier and earlier.days_left > 0:
        return InputError(
            f"{TWO_OWNERS}, and another card is already trusted as {peer.role}'s: "
            f"{peer.path} has the fingerprint {earlier.fingerprint}",
            "if that same organisation has made a new key, the guide says how to renew its card",
        )
    held = f"has the fingerprint {earlier.fingerprint}" if earlier else "is damaged"
    other_name = ", or give this site its own --name" if peer.role == "site" else ""
    return InputError(
        f"another card is trusted as {peer.name}'s: {peer.path} {held}",
        f"confirm with its owner that the new one is {new.fingerprint}, then pass --replace{other_name}",
    )


def _digits(fingerprint: str) -> str:
    return re.sub(r"[\s:]", "", fingerprint).lower()
