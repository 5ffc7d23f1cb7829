"""The order of the messages of `validate`, for both roles.

    Alice → Bob    Validate, and any newer people by their places in the last alignment
    Bob → Alice    Granted, once it is in his ledger
    both           the model's outputs for those people, and their sums, on shares
    Bob → Alice    his share of the sums

Bob learns no score, and not who has an outcome: Alice leaves people without one out on shares.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scfe_core.type_aliases import Ints
from scfe_joint.families.family_by_name import model_outputs
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.protocol.job_context import Party
from scfe_joint.protocol.messages import Granted, Validate
from scfe_joint.validation.select_people import Cohorts, held_out_people, newer_places, people_at
from scfe_joint.validation.shares.metric_sums import FEWEST, Known
from scfe_mpc.fixed_point import zeros


class AlicesInputs(NamedTuple):
    cohorts: Cohorts
    known: Known


class Grant(NamedTuple):
    request: str
    withheld: set[str]
    """Those for whom Bob enters a blank row."""
    unexpected: int
    """How many of his rows are blank without Alice's knowing. It is zero if she can read the figures."""


BobsGrant = Callable[[Cohorts, Ints], Grant]
"""Is also given the places of the newer people. It charges the request, or raises a refusal."""


def validate(
    party: Party, model: Model, request: Validate, own: AlicesInputs | BobsGrant
) -> tuple[str, Ints]:
    """Returns the request's ID, and the sums, which at Bob are zeros. `own` is this role's part."""
    name, sums = shared_sums(party, model, request, own)
    return name, party.engine.open(sums[:-1], "validation", ("alice",))


def shared_sums(
    party: Party, model: Model, request: Validate, own: AlicesInputs | BobsGrant
) -> tuple[str, Ints]:
    """As `validate`, but it returns this party's share, and opens nothing.

    One more word follows the sums: the number of people for whom Bob entered a blank row.
    """
    peer, alice = party.peer, own if isinstance(own, AlicesInputs) else None
    places = zeros(0)
    if request.newer:
        places = peer.pass_array("places", np.int64, (request.newer,), newer_places(model) if alice else None)
    cohorts = alice.cohorts if alice else Cohorts(people_at(model, places), held_out_people(model))
    if len(cohorts.held_out) < FEWEST or len(np.unique(places)) < len(places):
        raise peer.fault("named too few people, or one twice")  # who could then stand for thirty
    name, withheld, unexpected = own(cohorts, places) if callable(own) else Grant("", set(), 0)
    granted = peer.pass_message(Granted, Granted(request=name) if name else None)
    task = cohorts.task(model, has_groups=request.has_groups)
    with party.step("validate") as tick:
        outputs = model_outputs(party, model, cohorts.values(model, withheld), lambda done: tick(done / 2))
        sums = task.run(party.engine, outputs, alice.known if alice else task.nothing_known())
    return granted.request, np.append(sums, unexpected)
