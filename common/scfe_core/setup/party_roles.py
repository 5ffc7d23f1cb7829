"""Alice, Bob and the helper as members: each names its peers under `peers`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from scfe_core.config.parties import DataPartyConfig, NodeConfig
from scfe_core.errors import InputError
from scfe_core.setup.check.node import NodeCheck, PeerCard
from scfe_core.setup.init.config_writer import Noted, merged
from scfe_core.setup.init.default_settings import sharing_settings
from scfe_core.setup.role import Draft, Member, Options
from scfe_core.setup.trust import TWO_OWNERS
from scfe_core.type_aliases import Role
from scfe_core.wire.identity import read_card

Config = TypeVar("Config", bound=NodeConfig)
PartyConfig = TypeVar("PartyConfig", bound=DataPartyConfig)
_PEERS_NOTE = "`trust` puts the cards here. To dial another address than a card's, add `address: HOST:PORT`."
_HELPER_NOTE = "With no `helper` here, Alice and Bob compute alone. Both configs name one, or neither."


class Node(Member[Config]):
    state_note = "unused: the helper stores nothing"

    def __init__(self, kind: type[Config]) -> None:
        self.kind, self.role, self.name, self.program = kind, kind.role, kind.role, f"scfe-{kind.role}"

    def settings(self, listen: str | None, peers: Sequence[Role]) -> dict[str, Any]:
        """All that a config holds before any table is read. A rehearsal begins from these too."""
        cards = {peer: {"certificate": f"trusted/{peer}.card"} for peer in peers}
        own = self.own_settings(Noted(f"{self.role}-state", self.state_note), listen)
        notes = (_PEERS_NOTE, _HELPER_NOTE) if "helper" in self.kind.peer_roles else (_PEERS_NOTE,)
        return own | {"peers": Noted(cards, above=notes)}

    def draft(self, folder: Path, listen: str | None, options: Options) -> Draft:
        peers = self.kind.needed_peers() if options.get("no_helper") else self.kind.peer_roles
        return Draft(self.settings(listen, peers), recipients=" and ".join(peers))

    def peers(self, config: Config) -> list[PeerCard]:
        named = getattr(config, "peers", {})
        return [
            PeerCard(role, role, own.certificate, own.address, own.replicas) for role, own in named.items()
        ]

    def place_of(self, config: Config, card: Path, options: Options) -> PeerCard:
        role = read_card(card).role
        for peer in self.peers(config):
            if peer.role == role:
                return peer
        if role in self.kind.peer_roles:
            raise InputError(
                f"{card} is a helper's card, and this config names no helper",
                "to use one, both parties add `helper: {certificate: trusted/helper.card}` under `peers`",
            )
        is_second_owner = role == self.role != "helper"
        raise InputError(
            f"{card} is a card for the role {role}"
            + f", which is this party's: {TWO_OWNERS}" * is_second_owner,
            f"{self.role} trusts the cards of {' and '.join(config.peers)}",
        )

    def check(self, node: NodeCheck, config: Config) -> None:
        for role in self.kind.needed_peers():
            if role not in getattr(config, "peers", {}):
                node.findings.add("skipped", f"{role}'s card", f"correct `peers.{role}` in the config first")


class DataParty(Node[PartyConfig]):
    state_note = "models and the ledger: back it up"

    def settings(self, listen: str | None, peers: Sequence[Role]) -> dict[str, Any]:
        return (
            super().settings(listen, peers)
            | {"data": {}, "columns": {}, "relations": []}
            | sharing_settings()
        )

    def draft(self, folder: Path, listen: str | None, options: Options) -> Draft:
        from scfe_core.setup.init.table_settings import propose  # the helper has no reader of tables

        draft, (found, summary) = super().draft(folder, listen, options), propose(folder, options)
        review = f"Review the columns and rules in {self.file(folder)}."
        settings = {**draft.settings, **found}
        letter = {key: text for key in ("name", "contact") if (text := options.get(f"letter_{key}"))}
        if letter:
            settings = merged(settings, {"letter": letter})
        if len(letter) < 2:
            review += " Fill in `letter`, which every notice needs."
        return replace(draft, settings=settings, summary=summary, first_step=review)
