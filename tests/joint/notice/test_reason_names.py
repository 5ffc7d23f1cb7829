"""The names of the reasons, on shares and in the clear."""

import numpy as np

from scfe_joint.notice.shares.reason_names import ReasonNames
from scfe_mpc.engine_interface import ClearEngine
from tests.support.shares import run_as_pair, run_shared

NAMES = [1, 2, 3, 3, 0, 6, 7, 8]
"""The third and fourth columns state one fact, and the fifth is named as a knock-out."""
CASES = [
    (0, [1, 1, 0, 0], [7, 3, 0, 0], [0, 0, 0, 0], [8, 3, 0, 0]),
    (0, [1, 1, 1, 0], [0, 4, 2, 0], [5, 0, 0, 0], [5, 1, 3, 0]),
    (0, [1, 1, 1, 1], [6, 0, 1, 7], [5, 6, 0, 0], [5, 6, 7, 1]),
    (1, [1, 1, 1, 1], [6, 0, 1, 7], [5, 0, 0, 0], [5, 0, 0, 0]),
    (1, [1, 1, 1, 0], [6, 0, 1, 0], [0, 0, 0, 0], [0, 0, 0, 0]),
]


def test_knock_outs_come_first_with_no_gap_and_a_good_score_gives_no_reason():
    is_met, exists, places, first, expected = map(np.array, zip(*CASES, strict=True))
    run = ReasonNames(rows=len(CASES), columns=len(NAMES)).run
    inputs = is_met, exists, places, np.tile(NAMES, (len(CASES), 1)), first
    for result in (run(ClearEngine(), *inputs), run_shared(run, *inputs), run_as_pair(run, *inputs)):
        assert result.tolist() == expected.tolist()
