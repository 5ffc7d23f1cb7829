"""Alice's side of `refresh`."""

import logging

from scfe_alice.connection import Connect
from scfe_alice.query.results.result_builders import Meter
from scfe_core.config.node_configs import AliceConfig
from scfe_core.errors import InputError
from scfe_joint.data.drift.gross_shifts import describe_ignored
from scfe_joint.jobs import training_and_refresh as job
from scfe_joint.jobs.alignment import Matching, read_inputs
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.stored_rows import new_alignment_id
from scfe_joint.protocol.messages import Refresh
from scfe_joint.result_types import Refreshed

log = logging.getLogger(__name__)


def refresh(config: AliceConfig, model: Model, connect: Connect, *, accept_shift: bool) -> Refreshed:
    def accept(shift: str | None) -> None:
        if shift and not accept_shift:
            hint = "correct the table; if it is right, run `prepare`, or `refresh` with --accept-shift"
            raise InputError(shift, hint)
        if shift:
            log.warning("%s", shift)

    if ignored := describe_ignored(config.columns, model):
        raise InputError(ignored, "run `prepare` for a model that does without")
    meter, own, before = Meter(), read_inputs(config, config.max_peer_rows, model), set(model.people.ids)
    request = Refresh(model=model.id, alignment=new_alignment_id())
    with connect(request) as party:
        party.peer.send(Matching.of(own))
        after = set(job.refresh(party, request, model, own, accept))
    return Refreshed(
        model=model.id,
        aligned=len(after),
        added=len(after - before),
        removed=len(before - after),
        seconds=meter.lap(party.peer)["seconds"],
    )
