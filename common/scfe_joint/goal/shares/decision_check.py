"""The decision, on shares: whether a prediction meets Alice's goal and no knock-out rule applies."""

from pydantic import Field

from scfe_core.limits import MAX_CLASSES, MAX_IDS_PER_REQUEST
from scfe_core.type_aliases import Ints
from scfe_joint.goal.shares.goal_check import Margins, no_margins
from scfe_joint.goal.shares.goal_inequalities import is_any
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import Engine
from scfe_mpc.fixed_point import zeros


class DecisionCheck(Task):
    rows: int = Field(ge=1, le=MAX_IDS_PER_REQUEST)
    outputs: int = Field(ge=1, le=MAX_CLASSES)

    def deal(self, engine: Engine) -> None:
        self.run(engine, zeros(self.rows, self.outputs), no_margins(self.outputs), zeros(self.rows))

    def run(self, engine: Engine, outputs: Ints, margins: Margins, is_knocked_out: Ints) -> Ints:
        engine.announce(self)
        return meets_goal(engine, outputs, margins, is_knocked_out)


def meets_goal(engine: Engine, outputs: Ints, margins: Margins, is_knocked_out: Ints) -> Ints:
    """Shares of a one for each row that meets the goal and fails no rule, and of a zero for the others.

    Each party gives its own `is_knocked_out`, which is thereby its share of how many parties decline.
    """
    is_missed = margins.missed_by(engine, outputs)
    return engine.constant(1) - is_any(engine, is_missed.sum(axis=1) + is_knocked_out, is_missed.shape[1] + 2)
