"""A scorecard's points, gains and reasons on shares, against the same computation in the clear."""

import numpy as np
import pytest

from scfe_joint.families.scorecard.shares.points import ScorecardShape
from scfe_joint.goal.shares.goal_check import Margins
from scfe_joint.notice.shares.scorecard_notices import SETTINGS, WHOLE, ReasonGoal, ScorecardNotices
from scfe_mpc.engine import BOTH, ClearEngine
from scfe_mpc.pseudorandom_stream import Stream
from tests.support.shares import run_as_pair, run_shared

ROWS = 6
SHAPE = ScorecardShape(alice=(2, 1), bob=(1, 2), classes=0)
TASK = ScorecardNotices(shape=SHAPE, rows=ROWS, alice=(0,), bob=(1,))
_stream = Stream.public(0, "scorecard notices")
VALUES = [
    _stream.words(*shape) >> 47
    for shape in (SHAPE.stored_shape, (2, ROWS, 3), (2, ROWS * SETTINGS, 2), (ROWS, 1))
]


def scorecard_notices(engine, weights, people, changes, outputs):
    """The goal is an output of at most zero, so some people are above it and some are not."""
    inputs = [
        blank._replace(
            people=engine.open(people[at], "input", (owner,)),
            changes=[engine.open(changes[at], "input", (owner,))],
            reason_weights=engine.constant(WHOLE * np.eye(*blank.reason_weights.shape)),
        )
        for at, (owner, blank) in enumerate(zip(BOTH, map(TASK.blank_inputs, BOTH), strict=True))
    ]
    goal = ReasonGoal(Margins(engine.constant([[0, -1]]), engine.constant([0, 0])), engine.constant([1, -1]))
    return np.concatenate(TASK.run(engine, weights, inputs, outputs, goal), axis=None)


@pytest.mark.parametrize("run", [run_shared, run_as_pair], ids=["helper", "pair"])
def test_the_shares_add_up_to_what_the_clear_twin_computes(run):
    clear = scorecard_notices(ClearEngine(), *VALUES)
    assert run(scorecard_notices, *VALUES).tolist() == clear.tolist()
    exists, columns = clear[-2 * ROWS * 4 :].reshape(2, ROWS, 4)
    assert exists[:, 0].all() and not exists.all() and len(set(columns[:, 0])) > 1
