"""What both parties compute on shares for the people of one pass. Nothing is opened here."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from scfe_core.limits import MAX_IDS_PER_REQUEST, MAX_NOTICES_PER_PASS
from scfe_core.randomness import random_bytes
from scfe_core.structure.knock_outs import KnockOuts
from scfe_core.type_aliases import Ints
from scfe_joint.families.family_by_name import family_of, model_outputs, predictor_of
from scfe_joint.families.scorecard.family import ScorecardScorer
from scfe_joint.goal.shares.decision_check import DecisionCheck
from scfe_joint.goal.shares.goal_check import Margins, no_margins
from scfe_joint.goal.shares.personal_goal import GoalInput, PersonalGoal, blank_goal_input
from scfe_joint.model.public_setup import Setup
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.notice.format.notice_file import AnyPayload, sealed_size
from scfe_joint.notice.options_and_reasons import find_payload
from scfe_joint.notice.reason_inputs import name_inputs
from scfe_joint.notice.scorecard.compute_payloads import for_each_person, scorecard_payloads
from scfe_joint.notice.shares.reason_names import ReasonNames
from scfe_joint.notice.shares.scorecard_notices import ScorecardGoals
from scfe_joint.protocol.job_context import Party
from scfe_joint.protocol.messages import (
    Granted,
    Notice,
    Predict,
    Query,
)
from scfe_joint.search.candidates.candidates_for_a_person import SearchInput
from scfe_joint.search.candidates.changeable_columns import ChangeableColumns
from scfe_joint.search.constraints.column_rules import Rules
from scfe_mpc.fixed_point import zeros
from scfe_mpc.pseudorandom_stream import KEY_BYTES, Stream

_PAIRS_PER_PASS = 250_000
Scope = tuple[Rules, ChangeableColumns]
"""Of a request's sparse search: this party's rules for advice, and the columns that both may change."""


class Shares(NamedTuple):
    """One party's, for each person of a pass."""

    opened: Ints
    """What Alice is to learn: the model's outputs, if Bob releases them, the decision, and any reasons."""
    payloads: Sequence[AnyPayload]
    """What only the person is to learn, in a notice."""
    sealed_bytes: int


class QueryInputs(ABC):
    """What one party enters into `compute_shares`. The defaults are for inputs that only Alice has."""

    @abstractmethod
    def search_input(self, model: Model, row: int) -> SearchInput: ...

    def decision_goal(self, model: Model) -> Margins:
        return no_margins(model.setup.outcome.width)

    def notice_goal(self, model: Model) -> GoalInput:
        return blank_goal_input(model.setup.classes)

    def goal_pivot(self, model: Model) -> Ints:
        return zeros(1)


def pass_size(query: Query, setup: Setup) -> int:
    """The most people who are computed, and then charged, together."""
    if isinstance(query, Notice) and family_of(setup).is_additive:  # its reasons compare all pairs of columns
        return max(1, min(MAX_NOTICES_PER_PASS, _PAIRS_PER_PASS // setup.column_count**2))
    return MAX_IDS_PER_REQUEST if isinstance(query, Predict) else 1


def compute_shares(
    party: Party,
    query: Query,
    granted: Granted,
    side: QueryInputs,
    model: Model,
    rows: list[int],
    scope: Scope | None,
) -> Shares:
    engine, values, goal = party.engine, model.people.values[rows], side.decision_goal(model)
    knock_outs = KnockOuts(party.config.knock_outs, model.people.fields)
    failed = knock_outs.failed(values)
    is_knocked_out = np.minimum(failed.sum(axis=1), 1)
    check = DecisionCheck(rows=len(rows), outputs=model.setup.outcome.width)
    payloads: Sequence[AnyPayload] = []
    if isinstance(query, Notice) and scope and family_of(model.setup).is_additive:
        outputs, is_met, payloads = _scorecard_notices(party, query, side, model, rows, scope, is_knocked_out)
    else:
        outputs = model_outputs(party, model, values)
        is_met = check.run(engine, outputs, goal, is_knocked_out)
        if isinstance(query, Notice) and scope:
            people = zip(rows, outputs, strict=True)
            payloads = [_searched_notice(party, query, side, model, *person, scope) for person in people]
    opened = [outputs, is_met] if granted.opens_prediction else [is_met]
    if payloads and granted.holder:
        is_enough = check.run(engine, outputs, goal, zeros(len(rows)))
        exists, places = np.stack([(own.reason_exists, own.reason_columns) for own in payloads], axis=1)
        own = name_inputs(side.search_input(model, rows[0]), knock_outs.columns, failed)
        task = ReasonNames(rows=len(rows), columns=model.setup.column_count)
        opened.append(task.run(engine, is_enough, exists, places, *own))
    return Shares(
        np.column_stack(opened), payloads, sealed_size(payloads[0], model.setup.bob) if payloads else 0
    )


def _searched_notice(
    party: Party, query: Notice, side: QueryInputs, model: Model, row: int, outputs: Ints, scope: Scope
) -> AnyPayload:
    engine, (rules, changeable) = party.engine, scope
    goal = PersonalGoal(classes=model.setup.classes).run(engine, side.notice_goal(model), outputs)
    inputs = [replace(side.search_input(model, row), rules=rules)]
    return find_payload(engine, predictor_of(party, model), inputs, changeable, goal, query.k, query.search)


def _scorecard_notices(
    party: Party,
    query: Notice,
    side: QueryInputs,
    model: Model,
    rows: list[int],
    scope: Scope,
    is_knocked_out: Ints,
) -> tuple[Ints, Ints, Sequence[AnyPayload]]:
    """The outputs, the decisions and the payloads, which one task computes in the same rounds."""
    scorer, (rules, changeable) = cast(ScorecardScorer, predictor_of(party, model)), scope
    is_alice = party.side == "alice"
    inputs = [replace(side.search_input(model, rows[0]), rules=rules)]
    goals = ScorecardGoals(side.decision_goal(model), side.goal_pivot(model))
    shares, is_met = scorecard_payloads(
        party.engine, scorer, inputs, rows, changeable, goals, is_knocked_out, query.search
    )
    key = np.frombuffer(random_bytes(KEY_BYTES, "mask key"), np.uint8) if is_alice else None
    masks = Stream(party.peer.pass_array("mask key", np.uint8, (KEY_BYTES,), key).tobytes())
    return shares.present, is_met, for_each_person(shares, masks, 1 if is_alice else -1)
