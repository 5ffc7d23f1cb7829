"""The order of the messages of `inspect`, for both roles. Nothing is opened to either.

both           a validation, up to its sums
both           which columns may change; notices for synthetic people; each column's curve
Bob → Alice    his parts of the sample letters and of the report, sealed under the report's code
Bob → Alice    ReportCode, which is empty unless his policy hands her the code
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scfe_core.tables.table import Table
from scfe_core.type_aliases import Bools, Floats, Ints, Tick
from scfe_joint.families.family_by_name import model_outputs, predictor_of
from scfe_joint.goal.shares.decision_check import DecisionCheck
from scfe_joint.goal.shares.goal_check import Margins
from scfe_joint.goal.shares.personal_goal import GoalInput
from scfe_joint.jobs import validate
from scfe_joint.jobs.query.release_and_replay import Bytes
from scfe_joint.jobs.query.secure_computation import QueryInputs, Shares, compute_shares
from scfe_joint.model.shares.logits_to_outputs import logit_count
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.notice.format.access_code import Code
from scfe_joint.notice.format.encrypted_envelope import Subject, layout_of, part_size, seal_part
from scfe_joint.notice.format.notice_file import seal
from scfe_joint.notice.format.personal_facts import failed_rules
from scfe_joint.notice.model_fact_sheet import fact_sheet
from scfe_joint.notice.options_and_reasons import reasons
from scfe_joint.protocol.job_context import Party
from scfe_joint.protocol.messages import Granted, Inspect, Notice, ReportCode, answer_id
from scfe_joint.search.candidates.candidates_for_a_person import SearchInput
from scfe_joint.search.candidates.changeable_columns import ChangeableColumns, exchange_changeable
from scfe_joint.search.constraints.column_rules import Rules
from scfe_joint.validation.effect_curve_points import (
    PartyPoints,
    declared_ranks,
    own_points,
    point_count,
    points_room,
)
from scfe_joint.validation.shares.effect_curves import BACKGROUND_ROWS, EffectCurve, TrendCheck
from scfe_mpc.engine_interface import BOTH, Owner
from scfe_mpc.fixed_point import to_fixed, zeros

SAMPLES, _OPTIONS = 20, 10
_FEWEST_REASON_ROWS, _MOST_REASON_ROWS, _TRAINING_ROWS_FOR_EACH = 40, 100, 50
"""Reasons are found one person at a time, so a model that was quick to train gets fewer."""


class AlicesInputs(NamedTuple):
    validation: validate.AlicesInputs
    goal: GoalInput
    goal_pivot: Ints
    margins: Margins
    promising: Bools
    samples: Floats
    """Her half of the people of the sample letters. Bob's is his first synthetic rows."""
    contrast: Ints
    outcomes: Ints
    """As `EffectCurve` and `TrendCheck` take them."""


class BobsInputs(NamedTuple):
    grant: validate.BobsGrant
    code_of: Callable[[str], Code]
    hands_over_code: bool


@dataclass(frozen=True)
class Inspected:
    """What one party holds at the end."""

    request: str
    points: PartyPoints
    shares: dict[str, Ints]
    sealed: bytes
    samples: Model
    """With the people of the sample letters."""
    letters: Shares
    sealed_letters: Bytes
    query: Notice
    changeable: ChangeableColumns
    code: str | None


def inspect(party: Party, model: Model, request: Inspect, own: AlicesInputs | BobsInputs) -> Inspected:
    alice, bob = (own, None) if isinstance(own, AlicesInputs) else (None, own)
    peer, setup, config = party.peer, model.setup, party.config
    name, sums = validate.shared_sums(party, model, request, own[0])
    rules, changeable = exchange_changeable(party, model, Rules.of(config, model.people), declared_only=True)
    side, query = (
        _SyntheticPeople(party.side, rules, alice),
        Notice(model=model.id, count=SAMPLES, k=_OPTIONS, search=request.search),
    )
    samples = _with_synthetic_people(model, alice.samples if alice else model.pool[:SAMPLES])
    with party.step("letters"):
        letters = compute_shares(
            party, query, Granted(request=name), side, samples, list(range(SAMPLES)), (rules, changeable)
        )
    with party.step("reasons") as tick:
        shares = {"sums": sums} | _reasons(party, model, side, tick)
    points, values = own_points(party, model)
    with party.step("curves") as tick:
        shares |= _curves(party, model, values, alice, tick)

    code, his_letters, his_part, room = bob and bob.code_of(name), None, None, points_room(setup.bob)
    if code:
        facts, parts = fact_sheet(config, samples), b""
        for row, payload in enumerate(letters.payloads):
            subject = Subject(model=model.id, request=answer_id(name, row), id="")
            parts += seal(
                code,
                subject,
                facts.about(row, failed_rules(config.knock_outs, samples.people, row)),
                setup.bob,
                payload,
            )
        his_letters = np.frombuffer(parts, np.uint8).reshape(SAMPLES, -1)
        subject = Subject(model=model.id, request=name, id="")
        his_part = np.frombuffer(seal_part(code, subject, points, room, shares), np.uint8)
    sealed_letters = peer.pass_array("sealed part", np.uint8, (SAMPLES, letters.sealed_bytes), his_letters)
    sealed = peer.pass_array(
        "sealed part", np.uint8, (part_size(room, layout_of(shares)),), his_part
    ).tobytes()
    told = peer.pass_message(ReportCode, bob and ReportCode(code=code if bob.hands_over_code else None))
    return Inspected(
        name, points, shares, sealed, samples, letters, sealed_letters, query, changeable, told.code
    )


@dataclass(frozen=True)
class _SyntheticPeople(QueryInputs):
    """Gives a query's computation its inputs, so the sample letters are made as real ones are."""

    role: Owner
    rules: Rules
    alice: AlicesInputs | None

    def search_input(self, model: Model, row: int) -> SearchInput:
        return SearchInput(self.role, model, self.rules, row, self.alice.promising if self.alice else None)

    def decision_goal(self, model: Model) -> Margins:
        return self.alice.margins if self.alice else super().decision_goal(model)

    def notice_goal(self, model: Model) -> GoalInput:
        return self.alice.goal if self.alice else super().notice_goal(model)

    def goal_pivot(self, model: Model) -> Ints:
        return self.alice.goal_pivot if self.alice else super().goal_pivot(model)


def _with_synthetic_people(model: Model, values: Floats) -> Model:
    """A rare label stays pooled, since the table's own labels are those of real people."""
    pairs = zip(model.people.fields, model.schema.columns, strict=True)
    fields = tuple(field.model_copy(update={"labels": column.field.labels}) for field, column in pairs)
    return model.with_people(Table(tuple(f"sample {at + 1}" for at in range(len(values))), fields, values))


def _reasons(party: Party, model: Model, side: QueryInputs, tick: Tick) -> dict[str, Ints]:
    """What a letter would tell each of the first synthetic people, without its options."""
    count = min(
        max(model.setup.training_rows // _TRAINING_ROWS_FOR_EACH, _FEWEST_REASON_ROWS), _MOST_REASON_ROWS
    )
    view, scorer, found = _with_synthetic_people(model, model.pool[:count]), predictor_of(party, model), []
    outputs, goal = model_outputs(party, model, view.people.values), side.notice_goal(model).from_below
    is_met = DecisionCheck(rows=count, outputs=outputs.shape[1]).run(
        party.engine, outputs, side.decision_goal(model), is_knocked_out=zeros(count)
    )
    for row in range(count):
        tick(row / count)
        found.append(reasons(party.engine, scorer, [side.search_input(view, row)], goal))
    exists, columns = np.swapaxes(found, 0, 1)
    return {"present": outputs, "is_met": is_met, "reason_exists": exists, "reason_columns": columns}


def _curves(
    party: Party, model: Model, values: list[Floats], alice: AlicesInputs | None, tick: Tick
) -> dict[str, Ints]:
    setup, scorer, side, curves = model.setup, predictor_of(party, model), party.side, list[Ints]()
    contrast = alice.contrast if alice else zeros(logit_count(setup.classes))
    background = model.pool[:BACKGROUND_ROWS]
    unchanged = scorer.inputs(side, model.schema.encode(background))
    for owner in BOTH:
        for at, shape in enumerate(setup.own_columns(owner)):
            tick(len(curves) / setup.column_count)
            task = EffectCurve(shape=scorer.shape, owner=owner, points=point_count(shape))
            inputs = task.blank_inputs() | {side: unchanged}
            if owner == side:
                rows = np.repeat(background[:, None], task.points, axis=1)
                rows[:, : len(values[at]), at] = values[at]
                inputs[side] = scorer.inputs(side, model.schema.encode(np.concatenate(rows)))
            curves.append(task.run(party.engine, scorer.shared_weights, inputs, contrast))
    own = to_fixed(declared_ranks(party, model))
    ranks = zeros(setup.column_count, own.shape[1])
    ranks[setup.columns_of(side)] = own
    check = TrendCheck(rows=own.shape[1], columns=setup.column_count)
    is_contradicted = check.run(party.engine, ranks, alice.outcomes if alice else zeros(check.rows))
    return {"curves": np.hstack(curves), "is_contradicted": is_contradicted}
