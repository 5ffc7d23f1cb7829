"""Whether Bob grants `validate`, `inspect` and `synthetic`. Nothing is opened to him."""

from functools import partial
from typing import cast

import numpy as np

from scfe_bob.consent.notice_access_codes import report_code
from scfe_bob.policy.enforcement import PolicyGate
from scfe_bob.policy.opt_outs import opted_out
from scfe_bob.query.bob_steps import check_alignment
from scfe_core.config.node_configs import BobConfig
from scfe_core.errors import RefusalError
from scfe_core.type_aliases import Ints
from scfe_joint.data.erased_people import ErasedPeople
from scfe_joint.jobs import validate as job
from scfe_joint.jobs.model_report import BobsInputs, inspect
from scfe_joint.jobs.synthetic_export import bobs_synthetic_columns
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.protocol.job_context import Party
from scfe_joint.protocol.messages import Inspect, Validate
from scfe_joint.validation.select_people import Cohorts


def validate(party: Party, gate: PolicyGate, model: Model, request: Validate) -> None:
    grant = partial(_grant, party, gate, model, request)
    if isinstance(request, Inspect):
        code_of = partial(report_code, cast(BobConfig, party.config))
        inspect(party, model, request, BobsInputs(grant, code_of, gate.policy.allow_inspection))
    else:
        job.validate(party, model, request, grant)


def send_synthetic(party: Party, gate: PolicyGate, model: Model) -> None:
    gate.check_allowed("allow_synthetic", "exporting his synthetic columns")
    gate.check_study(model.setup.preparation)
    model.load_for_queries()
    gate.record()
    bobs_synthetic_columns(party, model)


def _grant(
    party: Party, gate: PolicyGate, model: Model, request: Validate, cohorts: Cohorts, newer: Ints
) -> job.Grant:
    if not isinstance(request, Inspect):  # which opens nothing
        gate.check_allowed("allow_validation", "validation")
    gate.check_study(model.setup.preparation)
    gate.check_training(model.setup)
    model.verify()
    check_alignment(model, request.alignment)
    named, present = set(cohorts.ids) - {""}, model.people.row_of.keys()
    withheld = named.intersection(opted_out(gate.policy, party.config.data, named | present).people)
    withheld |= ErasedPeople(party.config).among(named)
    # An unreadable row is no cause for a refusal, since no `refresh` would end that.
    unreadable = int(np.isin(newer, np.flatnonzero(model.places.is_unreadable)).sum())
    unexpected = len(withheld & present) + cohorts.newer.count("") - unreadable + model.erased_held_out
    whom = "newer people" if cohorts.newer else "the held-out people"
    # The refusal below is charged too, or Alice could search for free for whom it is about.
    gate.charge_validation(whom + ", by group" * request.has_groups)
    # From figures that she can read, Alice could tell whom he withheld, so he refuses those. For a report
    # that stays sealed, it is the refusal that would tell her something.
    is_readable = gate.policy.allow_inspection or not isinstance(request, Inspect)
    if is_readable and unexpected:
        raise RefusalError(
            "the people whom both hold have changed since the tables were last aligned",
            "run `refresh` or `prepare`, and try again",
        )
    return job.Grant(gate.request, withheld, 0 if is_readable else unexpected + unreadable)
