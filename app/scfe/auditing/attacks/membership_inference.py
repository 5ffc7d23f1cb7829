"""Whether the model tells who was trained on, to someone who holds a person's whole row and outcome.

Alice and Bob know the split anyway. This concerns whoever else sees answers, or takes Bob's stored part.
Every attack gives each person a number, which should be smaller for those who were trained on.
"""

import numpy as np

from scfe.auditing.attacker.attacked_people_and_columns import (
    People,
    outcome_secret,
    predicted_by_others,
    scored_outcomes,
)
from scfe.auditing.attacker.scoring import membership_aucs
from scfe.auditing.result_types import Membership, Trace
from scfe.clear_twin import Twin
from scfe_core.type_aliases import Floats
from scfe_joint.families.family_by_name import family_of

_EACH = 2000
_FALSE_ALARMS = 0.01
_PROBE = 0.05
"""How far a value is moved each way, in standard deviations of its normal score."""
_MOST_PROBED = 8


def measure_membership(twin: Twin) -> list[Membership]:
    """The training rows are in random order. The first ones are in every part of a model."""
    table = twin.alice.rows
    rows = np.concatenate([table.training[:_EACH], table.held_out[:_EACH]])
    people = People.of(twin.alice, twin.bob, rows)
    whole, truth = people.whole, scored_outcomes(twin.alice)[rows]
    answers = _answers(twin, whole)
    # Some people are easy for any model, so the error is set against that of one that never saw them
    # (Watson et al., ICLR 2022).
    reference = predicted_by_others(twin.alice, twin.schema, twin.rows.values, rows)
    traces: dict[Trace, Floats | None] = {
        "error": np.linalg.norm(answers - truth, axis=1) - np.linalg.norm(reference - truth, axis=1),
        "bends": _straightness(twin, whole, answers),
        "landmarks": _distance_to_landmarks(twin, people.values["bob"]),
    }
    return [
        _figure(trace, values[people.is_member], values[~people.is_member])
        for trace, values in traces.items()
        if values is not None
    ]


def _answers(twin: Twin, whole: Floats) -> Floats:
    """On the scale of `scored_outcomes`."""
    outcome, numbers = twin.outcome, twin.numbers(whole)
    if outcome.classes:
        return numbers[:, outcome_secret(twin.alice).codes]
    return (numbers - outcome.centre) / outcome.scale


def _straightness(twin: Twin, whole: Floats, answers: Floats) -> Floats | None:
    """A kernel has a kink at each landmark, which second differences along Bob's numbers could find."""
    first, bends = twin.setup.columns_of("bob").start, []
    numbers = [(at, c) for at, c in enumerate(twin.bob.schema.columns, first) if c.kind != "category"]
    for at, column in numbers[:_MOST_PROBED]:
        scores, moved, bend = np.interp(whole[:, at], column.knots, column.scores), whole.copy(), -2 * answers
        for step in (_PROBE, -_PROBE):
            moved[:, at] = np.interp(scores + step, column.scores, column.knots)
            bend += _answers(twin, moved)
        bends.append(np.linalg.norm(bend, axis=1))
    return -np.sum(bends, axis=0) if bends else None


def _distance_to_landmarks(twin: Twin, his: Floats) -> Floats | None:
    """It reads them from Bob's state, so it finds what the best probing could."""
    nearness = family_of(twin.setup).nearest_landmark(twin.bob.parts, twin.bob.schema.encode(his))
    return None if nearness is None else -nearness.round(6)


def _figure(trace: Trace, members: Floats, held_out: Floats) -> Membership:
    found = np.mean(members < np.quantile(held_out, _FALSE_ALARMS, method="lower"))
    return Membership(trace=trace, found=found, **membership_aucs(members, held_out))
