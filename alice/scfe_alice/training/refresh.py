"""Alice's side of `refresh`."""

import logging
from dataclasses import dataclass
from typing import Self

from scfe_alice.query.results.builders import Meter
from scfe_core.config.parties import AliceConfig
from scfe_core.errors import InputError
from scfe_joint.data.drift.gross_shifts import describe_ignored
from scfe_joint.data.own_table import read_for_refresh, read_matched_ids
from scfe_joint.jobs import prepare as job
from scfe_joint.jobs.alignment import AlignmentInputs, Matching, read_identifiers
from scfe_joint.model.storage.store import Model, new_alignment_id
from scfe_joint.model.storage.table_versions import stamp_of
from scfe_joint.protocol.messages import Refresh
from scfe_joint.protocol.party import Party
from scfe_joint.results import Refreshed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RefreshInputs:
    """All that Alice can read and check before she calls anyone."""

    model: Model
    own: AlignmentInputs
    request: Refresh

    @classmethod
    def of(cls, config: AliceConfig, model: Model) -> Self:
        if ignored := describe_ignored(config.columns, model):
            raise InputError(ignored, "run `prepare` for a model that does without")
        stamp = stamp_of(config.data)
        (table, unreadable), matched = read_for_refresh(config, model), read_matched_ids(config)
        own = AlignmentInputs(
            stamp, table, read_identifiers(config), matched, config.max_peer_rows, unreadable=unreadable
        )
        return cls(model, own, Refresh(model=model.id, alignment=new_alignment_id()))

    def run(self, party: Party, meter: Meter, *, accept_shift: bool) -> Refreshed:
        def accept(_: int, shift: str | None) -> None:
            if shift and not accept_shift:
                raise InputError(
                    shift,
                    "correct the table; if it is right, run `prepare`, or `refresh` with --accept-shift",
                )
            if shift:
                log.warning("%s", shift)

        model, before = self.model, set(self.model.people.ids)
        party.peer.send(Matching.of(self.own))
        after = set(job.refresh(party, self.request, model, self.own, accept))
        return Refreshed(
            model=model.id,
            aligned=len(after),
            added=len(after - before),
            removed=len(before - after),
            seconds=meter.lap(party.peer)["seconds"],
        )
