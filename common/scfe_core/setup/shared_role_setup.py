"""The set-up of the helper, and what Alice's and Bob's have in common."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import typer

from scfe_core.config.node_configs import DataPartyConfig, HelperConfig, NodeConfig, PeerCard
from scfe_core.errors import InputError
from scfe_core.limits import MAX_ROWS
from scfe_core.setup.check.keys_and_connections import NodeCheck
from scfe_core.setup.init.config_writer import Commented, example, merged
from scfe_core.setup.role_interface import Draft, Options, RoleSetup
from scfe_core.setup.trust_peer_certificate import TWO_OWNERS
from scfe_core.type_aliases import Role
from scfe_core.wire.keys_and_certificates import read_card

Config = TypeVar("Config", bound=NodeConfig)
PartyConfig = TypeVar("PartyConfig", bound=DataPartyConfig)
PEER_ROWS_NOTE = "each could be a guessed ID; null is twice your own rows, from 10,000 to 100,000"
_PEER_ROWS_QUESTION = (
    "At most how many rows does your partner's table have? (0 allows twice your own, from 10,000 to 100,000)"
)
_PEERS_NOTE = "`trust` puts the cards here. To dial another address than a card's, add `address: HOST:PORT`."
_HELPER_NOTE = "With no `helper` here, Alice and Bob compute alone. Both configs name one, or neither."
_REVEAL_NOTE = (
    "What the peer sees of your changes in a counterfactual: changed | direction | summary | values"
)
_LETTER_NOTE = "Who you are to the person, and where to have a fact corrected. A notice needs both."


class NodeSetup(RoleSetup[Config]):
    state_note = "unused: the helper stores nothing"

    def settings(self, listen: str | None, peers: Sequence[Role]) -> dict[str, Any]:
        """All that a config holds before any table is read. A rehearsal begins from these too."""
        cards = {peer: {"certificate": f"trusted/{peer}.card"} for peer in peers}
        own = self.common_settings(Commented(f"{self.name}-state", self.state_note), listen)
        notes = (_PEERS_NOTE, _HELPER_NOTE) if "helper" in self.kind.peer_roles else (_PEERS_NOTE,)
        return own | {"peers": Commented(cards, above=notes)}

    def draft(self, folder: Path, listen: str | None, options: Options) -> Draft:
        peers = self.kind.needed_peers() if options.get("no_helper") else self.kind.peer_roles
        return Draft(self.settings(listen, peers))

    def peer_for(self, config: Config, card: Path, options: Options) -> PeerCard:
        if (role := read_card(card).role) in config.peers:
            return config.peer_cards[role]
        if role in config.peer_roles:
            raise InputError(
                f"{card} is a helper's card, and this config names no helper",
                "to use one, both parties add `helper: {certificate: trusted/helper.card}` under `peers`",
            )
        second_owner = f", which is this party's: {TWO_OWNERS}" if role == config.role != "helper" else ""
        raise InputError(
            f"{card} is a card for the role {role}{second_owner}",
            f"{config.role} trusts the cards of {' and '.join(config.peers)}",
        )

    def check_further(self, node: NodeCheck, config: Config) -> None:
        for role in self.kind.needed_peers():
            if role not in getattr(config, "peers", {}):
                node.findings.add("skipped", f"{role}'s card", f"correct `peers.{role}` in the config first")


class DataPartySetup(NodeSetup[PartyConfig]):
    state_note = "models and the ledger: back it up"

    def settings(self, listen: str | None, peers: Sequence[Role]) -> dict[str, Any]:
        return super().settings(listen, peers) | {
            "data": {},
            "columns": {},
            "relations": [],
            "together": example([["a", "b"]], "Columns that change as one."),
            "letter": example({"name": "Example Ltd", "contact": "data@example.org"}, _LETTER_NOTE),
            "retention_days": example(400, "Older answers are deleted. Unset, none is."),
            "reveal": Commented(self.kind.model_fields["reveal"].default, above=(_REVEAL_NOTE,)),
        }

    def draft(self, folder: Path, listen: str | None, options: Options) -> Draft:
        from scfe_core.setup.init.table_settings import propose  # the helper has no reader of tables

        draft = super().draft(folder, listen, options)
        sections, draft.summary, draft.outcome = propose(folder, options)
        draft.settings |= sections
        draft.first_step = f"Review the columns and rules in {self.file(folder)}."
        letter = {key: text for key in ("name", "contact") if (text := options[f"letter_{key}"])}
        if letter:
            draft.settings = merged(draft.settings, {"letter": letter})
        if len(letter) < 2:
            draft.first_step += " Fill in `letter`, which every notice needs."
        return draft


def chosen_peer_rows(options: Options) -> int | None:
    """The limit on the partner's rows, for which a terminal asks. None leaves the default."""
    limit = options["max_peer_rows"]
    if limit is None and sys.stdin.isatty() and sys.stdout.isatty():
        limit = typer.prompt(_PEER_ROWS_QUESTION, default=0, type=int)
    if not 0 <= (limit or 0) <= MAX_ROWS:
        raise InputError(f"--max-peer-rows takes a number of rows up to {MAX_ROWS:,}")
    return limit or None


HELPER = NodeSetup(HelperConfig, "helper", "scfe-helper")
