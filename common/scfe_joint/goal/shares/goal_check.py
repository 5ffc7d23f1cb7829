"""Checks the goal under shares. Every form of goal is a few linear margins that must not be negative."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_CLASSES
from scfe_core.type_aliases import Ints
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import Engine
from scfe_mpc.fixed_point import zeros
from scfe_mpc.ranking.sort_keys import INDEX_BITS


class Margins(NamedTuple):
    """`outputs @ slopes + offsets`. They are Alice's input: Bob's share of them is zero."""

    slopes: Ints
    offsets: Ints

    def missed_by(self, engine: Engine, outputs: Ints) -> Ints:
        """By (row, margin): shares of a one where it is negative."""
        is_met = engine.at_least_zero(engine.matmul(outputs, self.slopes) + self.offsets)
        return engine.constant(1) - is_met.share


def no_margins(outputs: int) -> Margins:
    """Their number depends on the model alone, so it does not tell the form of the goal."""
    return Margins(zeros(outputs, max(2, outputs)), zeros(max(2, outputs)))


class GoalCheck(Task):
    rows: int = Field(ge=1, le=1 << INDEX_BITS)
    outputs: int = Field(ge=1, le=MAX_CLASSES)

    def deal(self, engine: Engine) -> None:
        self.run(engine, zeros(self.rows, self.outputs), no_margins(self.outputs))

    def run(self, engine: Engine, outputs: Ints, margins: Margins) -> Ints:
        """Shares of how many margins each row misses."""
        engine.announce(self)
        return np.asarray(margins.missed_by(engine, outputs).sum(axis=1))
