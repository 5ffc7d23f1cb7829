"""The first step of `prepare` and `refresh`, and all of `link`: finding the people whom both hold."""

import hashlib
import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Self

from scfe_core.config.node_configs import DataPartyConfig, default_peer_rows
from scfe_core.config.sections.study_and_policy import Preparation
from scfe_core.errors import InputError, RefusalError
from scfe_core.state.folder import StateFolder
from scfe_core.tables.loading import read_people
from scfe_core.tables.table import Table
from scfe_core.type_aliases import Tick
from scfe_core.wire.frames import Message
from scfe_joint.data.erased_people import ErasedPeople
from scfe_joint.data.linkage.identifiers import Identifiers
from scfe_joint.data.linkage.multi_pass_matching import LinkOffer, Links, agreed_keys, link
from scfe_joint.data.own_table import read_for_refresh, read_matched_ids, read_own_table, training_settings
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.stored_rows import Linkage
from scfe_joint.model.storage.table_change_detection import Stamp, read_when_written, stamp_of
from scfe_joint.protocol.job_context import Party
from scfe_joint.protocol.messages import Ready
from scfe_mpc.psi import align_as_alice, align_as_bob

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AlignmentInputs:
    """What one party brings to the alignment."""

    stamp: Stamp
    table: Table
    identifiers: Identifiers | None
    """Where the parties share no ID."""
    matched: list[str] | None
    """The shared IDs, if the parties have found them elsewhere."""
    max_peer_rows: int | None
    """As in this party's config."""
    withheld: Collection[str] = ()
    """Bob's: the people who have opted out, or are erased."""
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """In `refresh`: by ID, why a row cannot be read as in training. It is aligned, but not stored."""

    def digest(
        self,
        config: DataPartyConfig,
        preparation: Preparation,
        effects: list[str],
        target: Table | None = None,
    ) -> str:
        """A keyed hash of all that shapes this party's part of a model. Only Alice has a `target`."""
        table, matched = self.table.digest().hex(), _digest_of(self.matched)
        if target:
            parts = [table, target.digest().hex(), matched]
        else:
            parts = [table, matched, _digest_of(set(self.withheld) & set(self.table.ids))]
        parts += [*effects, *training_settings(config)]
        if self.identifiers:
            parts.append(self.identifiers.digest())
        return (
            StateFolder(config.state, config.role).key("inputs", preparation.model_dump_json(), *parts).hex()
        )


def _digest_of(ids: Collection[str] | None) -> str:
    return "" if ids is None else hashlib.sha256("\n".join(sorted(ids)).encode()).hexdigest()


class Matching(Message):
    """How a party's config finds the shared people. Alice sends hers with her request."""

    link: LinkOffer | None
    has_matched_list: bool

    @classmethod
    def of(cls, own: AlignmentInputs) -> Self:
        offer = LinkOffer.of(own.identifiers, own.table.ids) if own.identifiers else None
        return cls(link=offer, has_matched_list=own.matched is not None)


def check_matching(hers: Matching, his: Matching) -> None:
    """Bob refuses configs that do not fit together, before he charges the alignment."""
    if bool(hers.link) != bool(his.link):
        owner = "Alice" if hers.link else "Bob"
        raise RefusalError(f"only {owner}'s config has `link`", "both must have it, or neither")
    if hers.has_matched_list != his.has_matched_list:
        giver = "Alice" if hers.has_matched_list else "Bob"
        raise RefusalError(f"only {giver} gives a list of matched IDs", "both must give it, or neither")
    if hers.link and his.link:
        agreed_keys(his.link, hers.link, RefusalError)


def read_inputs(
    config: DataPartyConfig, max_peer_rows: int | None, model: Model | None = None
) -> AlignmentInputs:
    """With a `model`, the table is read as that model's training rows were."""
    stamp = stamp_of(config.data)
    table, unreadable = read_for_refresh(config, model) if model else (read_own_table(config).table, {})
    matched, identifiers = read_matched_ids(config), read_identifiers(config)
    return AlignmentInputs(stamp, table, identifiers, matched, max_peer_rows, unreadable=unreadable)


def read_identifiers(config: DataPartyConfig) -> Identifiers | None:
    if config.link is None:
        return None
    data, erased = config.data, ErasedPeople(config).snapshot()
    return Identifiers.of(*read_when_written(data, lambda: read_people(data, without=erased)), config.link)


def align(party: Party, own: AlignmentInputs, tick: Tick) -> tuple[list[int], Linkage | None]:
    """The rows of this party's table that the peer holds too, in the order that both use from then on.

    Also how they were linked, unless that was by a shared ID.
    """
    ids, keys, _, _ = _find_links(party, own, tick)
    if not ids:
        cause = "no key matches anybody" if keys else "the two tables share no ID"
        hint = "IDs are text, so letter case and leading zeros count; without a shared ID, set `link`"
        error = InputError if party.side == "alice" else RefusalError
        raise error(f"there is no overlap: {cause}", "`check` counts the cells of no use" if keys else hint)
    linkage = Linkage(keys, {person: place for place, person in enumerate(ids)}) if keys else None
    return [own.table.row_of[person] for person in ids], linkage


def count_links(party: Party, own: AlignmentInputs) -> Links:
    """The whole of the job `link`, once Bob has charged it."""
    party.peer.pass_message(Ready, Ready() if party.side == "bob" else None)
    with party.step("align") as tick:
        return _find_links(party, own, tick)


def _find_links(party: Party, own: AlignmentInputs, tick: Tick) -> Links:
    peer, table, limit = party.peer, own.table, own.max_peer_rows or default_peer_rows(len(own.table.ids))
    if own.identifiers:
        links = link(peer, party.side, own.identifiers, set(table.ids).difference(own.withheld), limit, tick)
        if party.side == "bob":
            log.info("matched by key: %s; own rows that share a key: %s", links.by_key, links.ambiguous)
            log.info("%s", own.identifiers.describe_quality())
        return links
    if party.side == "alice":
        ids = align_as_alice(peer, table.ids, matched=own.matched, max_peer_rows=limit, tick=tick)
    else:
        ids = align_as_bob(
            peer, table.ids, matched=own.matched, max_peer_rows=limit, withheld=own.withheld, tick=tick
        )
    return Links(list(ids), (), {"id": len(ids)}, {})
