"""A scorecard's points, gains and reasons on shares, against the same computation in the clear."""

from functools import partial

import numpy as np
import pytest

from scfe_joint.families.scorecard.shares.score_points import ScorecardInference, ScorecardShape
from scfe_joint.goal.shares.goal_check import Margins
from scfe_joint.notice.shares.scorecard_notices import SETTINGS, WHOLE, ScorecardGoals, ScorecardNotices
from scfe_mpc.engine_interface import BOTH, ClearEngine
from scfe_mpc.pseudorandom_stream import Stream
from tests.support.shares import rounds_of, run_as_pair, run_shared

ROWS = 6
SHAPE = ScorecardShape(alice=(2, 1), bob=(1, 2), classes=0)
TASK = ScorecardNotices(shape=SHAPE, rows=ROWS, alice=(0,), bob=(1,))
FOR_CLASSES = TASK.model_copy(update={"shape": SHAPE.model_copy(update={"classes": 2})})
_stream = Stream.public(0, "scorecard notices")
VALUES = [
    _stream.words(*shape) >> 47 for shape in (SHAPE.stored_shape, (2, ROWS, 3), (2, ROWS * SETTINGS, 2))
]
# With no base, and half of the people the opposite of the others, the logits lie on both sides of zero.
VALUES[0][0], VALUES[1][:, 3:] = 0, -VALUES[1][:, :3]


def notices(engine, weights, people, changes, task=TASK, pivot=0):
    """The goal is a logit near zero, so some people are above it and some are not."""
    inputs = [
        blank._replace(
            people=engine.open(people[at], "input", (owner,)),
            changes=[engine.open(changes[at], "input", (owner,))],
            reason_weights=engine.constant(WHOLE * np.eye(*blank.reason_weights.shape)),
        )
        for at, (owner, blank) in enumerate(zip(BOTH, map(task.blank_inputs, BOTH), strict=True))
    ]
    slopes = [[1, 0], [-1, 0]] if task.shape.classes else [[0, -1]]
    goals = ScorecardGoals(
        Margins(engine.constant(slopes), engine.constant([0, 0])), engine.constant([pivot])
    )
    return task.run(engine, weights, inputs, goals, engine.constant(np.arange(ROWS) == 0))


def scorecard_notices(engine, *shares, **options):
    return np.concatenate(notices(engine, *shares, **options), axis=None)


@pytest.mark.parametrize("task", [TASK, FOR_CLASSES], ids=["number", "classes"])
@pytest.mark.parametrize("run", [run_shared, run_as_pair], ids=["helper", "pair"])
def test_the_shares_add_up_to_what_the_clear_twin_computes(run, task):
    compute = partial(scorecard_notices, task=task)
    assert run(compute, *VALUES).tolist() == compute(ClearEngine(), *VALUES).tolist()


@pytest.mark.parametrize("task", [TASK, FOR_CLASSES], ids=["number", "classes"])
def test_a_notice_has_the_outputs_and_the_decision_of_a_prediction(task):
    found = notices(ClearEngine(), *VALUES, task=task)
    outputs = ScorecardInference(shape=task.shape, rows=ROWS).run(ClearEngine(), VALUES[0], *VALUES[1])
    assert np.array_equal(found.outputs, outputs)
    is_low = found.members.sum(axis=1) <= 0
    assert is_low[1:].any() and not is_low.all()
    assert found.is_met.tolist() == [0, *is_low[1:]]  # the first person is knocked out


def test_the_first_reason_is_the_column_that_pulls_furthest_from_the_pivot():
    weights, people, _ = VALUES
    products = np.hstack(people) * weights[1:].sum(axis=1)
    points = np.add.reduceat(products, [0, 2, 3, 4], axis=1)
    found = notices(ClearEngine(), *VALUES)
    expected = np.where(found.members.sum(axis=1) <= 0, points.argmin(axis=1), points.argmax(axis=1))
    assert found.reason_columns[:, 0].tolist() == expected.tolist()
    assert found.reason_exists[:, 0].all() and not found.reason_exists.all()


def test_the_reasons_take_no_round_beyond_those_of_the_decision():
    assert rounds_of(partial(scorecard_notices, task=FOR_CLASSES), *VALUES) <= 33
