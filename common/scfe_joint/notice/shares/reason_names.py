"""What Alice learns of a notice's reasons under `release: reasons`: which facts they are, for a decline."""

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_COLUMNS, MAX_NOTICES_PER_PASS
from scfe_core.type_aliases import Ints
from scfe_joint.goal.shares.goal_inequalities import is_any
from scfe_joint.notice.shares.reason_codes import REASONS
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import Engine
from scfe_mpc.fixed_point import zeros


class ReasonNames(Task):
    """A name is one more than a place among both parties' columns, and zero stands for none."""

    rows: int = Field(ge=1, le=MAX_NOTICES_PER_PASS)
    columns: int = Field(ge=1, le=2 * MAX_COLUMNS)

    def deal(self, engine: Engine) -> None:
        four = zeros(self.rows, REASONS)
        self.run(engine, zeros(self.rows), four, four, zeros(self.rows, self.columns), four)

    def run(self, engine: Engine, is_met: Ints, exists: Ints, places: Ints, names: Ints, first: Ints) -> Ints:
        """For each person, the names of Bob's knock-outs in `first`, and then those of the model's reasons
        unless the score `is_met`. There are four with no gap, since a gap or a fifth would show a knock-out.

        `exists` and `places` are the results of `ReasonCodes`, and `names` gives each column's name.
        """
        engine.announce(self)
        places = places[..., None] - engine.constant(np.arange(self.columns))
        is_reached = engine.at_least_zero(places, self.columns.bit_length())
        named = engine.gate(is_reached, np.stack([np.diff(names, prepend=0)] * REASONS, axis=1)).sum(axis=2)
        is_given = engine.at_least_zero(exists - is_met[:, None] - engine.constant(1), 2)
        listed = np.hstack([first, engine.gate(is_given, named)])
        counts = np.cumsum(is_any(engine, listed, self.columns), axis=1)[:, None]
        has_enough = engine.at_least_zero(counts - engine.constant(np.arange(1, REASONS + 2)[:, None]), 4)
        is_place = -np.diff(has_enough.share, axis=1)
        return np.asarray(engine.keep(is_place, np.stack([listed] * REASONS, axis=1)).sum(axis=2))
